"""PettingZoo parallel environments as RLlib sees them."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pettingzoo
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from coop_envs.learning.plan import ScenarioChoice, chosen_scenario
from coop_envs.tasks.task import Task
from coop_envs.wrappers.parallel import ByAgent, make_scenario, parallel_env


class RLlibEnv(MultiAgentEnv):
    """Wraps a PettingZoo environment for RLlib, and keeps the agents' order, `render()` and `state()`.

    Args:
        env: A PettingZoo parallel environment.
    """

    def __init__(self, env: pettingzoo.ParallelEnv) -> None:
        super().__init__()
        self.par_env = env
        self.possible_agents = list(env.possible_agents)
        self.agents = list(env.possible_agents)
        self.observation_spaces = {agent: env.observation_space(agent) for agent in self.agents}
        self.action_spaces = {agent: env.action_space(agent) for agent in self.agents}
        self.render_mode = env.render_mode

    @property
    def np_random(self) -> Any:
        return self.par_env.unwrapped.np_random

    @np_random.setter
    def np_random(self, rng: Any) -> None:
        self.par_env.unwrapped.np_random = rng

    def reset(self, *, seed: int | None = None, options: Mapping[str, Any] | None = None) -> Any:
        return self.par_env.reset(seed=seed, options=options)

    def step(self, action_dict: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        observations, rewards, terminated, truncated, infos = self.par_env.step(action_dict)
        terminated = {**terminated, "__all__": all(terminated.values())}
        truncated = {**truncated, "__all__": all(truncated.values())}
        return observations, rewards, terminated, truncated, infos

    def state(self) -> Any:
        return self.par_env.state()

    def render(self) -> Any:
        return self.par_env.render()

    def close(self) -> None:
        self.par_env.close()


class TaskEnv(RLlibEnv):
    """A task's environment, with RLlib's `env_config` as the game's settings. `task_env` makes its subclasses."""

    task: ClassVar[Task]
    scenario: ClassVar[ScenarioChoice | None]
    focal: ClassVar[Sequence[int]]

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__(self.make(**(config or {})))

    @classmethod
    def make(cls, **settings: Any) -> pettingzoo.ParallelEnv:
        if cls.scenario is None:
            return parallel_env(cls.task, **settings)
        return make_scenario(cls.task, chosen_scenario(cls.task, *cls.scenario), focal=cls.focal, **settings)


def task_env(task: Task, scenario: ScenarioChoice | None = None, focal: Sequence[int] = ()) -> type[TaskEnv]:
    """Returns the class of the environment of all seats, or of a scenario's focal seats."""
    return type(TaskEnv.__name__, (TaskEnv,), {"task": task, "scenario": scenario, "focal": focal})


def is_task_env(env: Any) -> bool:
    """Whether `env` came from `task_env`, and holds no code of the user's."""
    return isinstance(env, type) and env.__bases__ == (TaskEnv,)
