"""The joint Gymnasium environment of any task, in which one call plays every agent, as EPyMARL expects."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import gymnasium
from gymnasium.spaces import Tuple

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.tasks.registry import TaskLike
from coop_envs.wrappers.parallel import ByAgent, make_scenario, parallel_env
from coop_envs.wrappers.social import SOCIAL_SETTINGS, SocialRewards
from coop_envs.wrappers.substrate import RENDER_MODES


class JointEnv(gymnasium.Env[Any, Any]):
    """A Gymnasium environment whose observations and actions are tuples, and its rewards a list, in the agents' order.

    EPyMARL logs only an episode's last info, and adds up its values. So the info holds each event's total over the
    agents and the steps so far. Its `episode_limit` tells EPyMARL that an episode was truncated, and not terminated.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        scenario: A scenario whose focal seats the agents take. By default they take every seat.
        render_mode: `rgb_array` or `ansi`.
        settings: Settings of the game, of the scenario, or of `SocialRewards`.
    """

    metadata = {"render_modes": list(RENDER_MODES)}  # noqa: RUF012

    def __init__(
        self, task: TaskLike, scenario: str | None = None, render_mode: str | None = None, **settings: Any
    ) -> None:
        social = {name: settings.pop(name) for name in SOCIAL_SETTINGS if name in settings}
        if scenario is None:
            env = parallel_env(task, render_mode, **settings)
        else:
            env = make_scenario(task, scenario, render_mode=render_mode, **settings)
        self.parallel = SocialRewards(env, **social) if social else env
        self.metadata = dict(env.metadata)
        self.render_mode = render_mode
        self.n_agents = len(env.possible_agents)
        self.observation_space = Tuple(env.observation_spaces.values())
        self.action_space = Tuple(env.action_spaces.values())
        # There is no `state_size`: EPyMARL would take it for the size of the joined observations, which are its state.
        self.state_space = env.state_space
        self._totals: Counter[str] = Counter()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        super().reset(seed=seed)
        self.parallel.unwrapped.np_random = self.np_random
        observations, infos = self.parallel.reset(options=options)
        self._totals.clear()
        return tuple(observations.values()), self._info(infos, truncated=False)

    def step(self, action: Sequence[Any] | Array) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        try:
            actions = dict(zip(self.parallel.possible_agents, action, strict=True))
        except (TypeError, ValueError):
            raise InputError(
                f"give a sequence with an action for each of the {self.n_agents} agents"
            ) from None
        observations, rewards, terminated, truncated, infos = self.parallel.step(actions)
        info = self._info(infos, truncated["agent_0"])
        return (
            tuple(observations.values()),
            [*rewards.values()],
            terminated["agent_0"],
            truncated["agent_0"],
            info,
        )

    def state(self) -> Array:
        """Returns the game's global state, which lies in `state_space`."""
        return self.parallel.state()

    def render(self) -> Any:
        return self.parallel.render()

    def _info(self, infos: ByAgent, truncated: bool) -> dict[str, Any]:
        """Adds the agents' infos of one step to the episode's totals, and returns the joint info."""
        for info in infos.values():
            self._totals.update(info)
        return {**self._totals, "episode_limit": truncated}
