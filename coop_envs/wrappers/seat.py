"""The Gymnasium environment of a task: one focal seat in a scenario."""

from typing import Any

import gymnasium

from coop_envs.core.errors import InputError
from coop_envs.tasks.registry import TaskLike
from coop_envs.wrappers.parallel import GameEnv, make_scenario
from coop_envs.wrappers.substrate import RENDER_MODES


def one_seat(
    task: TaskLike, scenario: str | None, render_mode: str | None, settings: dict[str, Any]
) -> GameEnv:
    """Returns the scenario's parallel environment, and refuses settings that give it several focal seats."""
    env = make_scenario(task, scenario, render_mode=render_mode, **settings)
    if len(env.focal) != 1:
        raise InputError("a Gymnasium environment has one focal seat. For more, use coop_envs.make_scenario")
    return env


class SeatEnv(gymnasium.Env[Any, Any]):
    """A Gymnasium environment in which the agent plays one seat, and a scenario plays the others."""

    metadata = {"render_modes": list(RENDER_MODES)}  # noqa: RUF012

    def __init__(
        self, task: TaskLike, scenario: str | None = None, render_mode: str | None = None, **settings: Any
    ) -> None:
        self.parallel = one_seat(task, scenario, render_mode, settings)
        self.metadata = dict(self.parallel.metadata)
        self.render_mode = render_mode
        self.observation_space = self.parallel.observation_space("agent_0")
        self.action_space = self.parallel.action_space("agent_0")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._np_random is not None:
            self.parallel.np_random = self._np_random
        observations, infos = self.parallel.reset(seed, options)
        super().reset(seed=seed)
        self._np_random = self.parallel.np_random
        return observations["agent_0"], infos["agent_0"]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        results = self.parallel.step({"agent_0": action})
        observation, reward, terminated, truncated, info = (by_agent["agent_0"] for by_agent in results)
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        return self.parallel.render()
