"""The Gymnasium environments of a task: one focal seat in a scenario, in one episode or in a vector of many."""

import copy
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_count
from coop_envs.game import checks
from coop_envs.game.batched_game import MAX_EPISODES
from coop_envs.game.spaces import as_dict
from coop_envs.tasks.registry import TaskLike
from coop_envs.wrappers.parallel import GameEnv, make_scenario
from coop_envs.wrappers.substrate import RENDER_MODES, Substrate


def _one_seat(task: TaskLike, scenario: str | None, render_mode: str | None, **settings: Any) -> GameEnv:
    """Returns the scenario's parallel environment, and refuses settings that give it several focal seats."""
    env = make_scenario(task, scenario, render_mode=render_mode, **settings)
    if len(env.focal) != 1:
        raise InputError(
            f"a Gymnasium environment has one focal seat, not {len(env.focal)}. "
            "Pass focal=[0], or use coop_envs.make_scenario"
        )
    return env


class SeatEnv(gymnasium.Env[Any, Any]):
    """A Gymnasium environment in which the agent plays one seat, and a scenario plays the others."""

    metadata = {"render_modes": list(RENDER_MODES)}  # noqa: RUF012

    def __init__(
        self, task: TaskLike, scenario: str | None = None, render_mode: str | None = None, **settings: Any
    ) -> None:
        self.parallel = _one_seat(task, scenario, render_mode, **settings)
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


@dataclass
class _Group:
    """Episodes that began together, and so share one batch."""

    substrate: Substrate
    envs: Array
    """The index of the sub-environment to which each episode belongs."""
    live: Array
    """Whether each episode is still its sub-environment's current one."""


class SeatVectorEnv(VectorEnv[Any, Any, Any]):
    """A Gymnasium vector environment of one focal seat in many episodes. One that ends restarts at the next step.

    Episodes that begin together share a batch, so it is fastest where all are truncated together.
    """

    def __init__(
        self,
        task: TaskLike,
        num_envs: int = 1,
        scenario: str | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        single = _one_seat(task, scenario, render_mode, **settings)
        self.num_envs = check_count("num_envs", num_envs, 1, MAX_EPISODES)
        self.render_mode = render_mode
        self.metadata = {**single.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = single.observation_space("agent_0")
        self.single_action_space = single.action_space("agent_0")
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._blank = single.substrate
        self._seat = single.focal[0]
        self._groups: list[_Group] = []
        self._ended: Array = np.zeros(self.num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if not isinstance(seed, int | None) or "reset_mask" in (options or {}):
            raise InputError(
                'these episodes start together, from one seed. For more freedom, use vectorization_mode="sync"'
            )
        super().reset(seed=seed)
        self._begin(np.ones(self.num_envs, bool), options)
        self._ended = np.zeros(self.num_envs, bool)
        observations, *_, infos = self._outcome()
        return observations, infos

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        self._require_reset()
        checked = checks.actions("actions", actions, (self.num_envs,), self.single_action_space)
        restarting = self._ended.any()
        for group in self._groups:
            if not restarting or (group.live & ~self._ended[group.envs]).any():
                group.substrate.step(checked[group.envs, None])
        if restarting:
            self._begin(self._ended, None)
        observations, rewards, terminated, truncated, infos = self._outcome()
        self._ended = terminated | truncated
        return observations, rewards, terminated, truncated, infos

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._require_reset()
        pictures = {
            group.envs[episode]: group.substrate.render(episode)
            for group in self._groups
            for episode in np.flatnonzero(group.live).tolist()
        }
        return tuple(pictures[env] for env in range(self.num_envs))

    def _require_reset(self) -> None:
        if not self._groups:
            raise InputError("call reset() first")

    def _begin(self, starting: Array, options: dict[str, Any] | None) -> None:
        """Starts new episodes, as one group, in the sub-environments that the mask `starting` marks."""
        envs = np.flatnonzero(starting)
        # The same environments again keep their substrate, so that a background goes on learning.
        same = [group.substrate for group in self._groups if np.array_equal(group.envs, envs)]
        substrate = same[0] if same else copy.copy(self._blank)
        substrate.begin(len(envs), self.np_random, options)
        for group in self._groups:
            group.live &= ~starting[group.envs]
        self._groups = [group for group in self._groups if group.live.any()]
        self._groups.append(_Group(substrate, envs, np.ones(len(envs), bool)))

    def _outcome(self) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        """Returns what `step` returns, gathered from all the groups in the order of the sub-environments."""
        by_group = [self._columns(group) for group in self._groups]
        columns = by_group[0]
        if len(by_group) > 1:
            live = np.concatenate([group.live for group in self._groups])
            envs = np.concatenate([group.envs for group in self._groups])
            rows = np.flatnonzero(live)[np.argsort(envs[live])]
            columns = [np.concatenate(column)[rows] for column in zip(*by_group, strict=True)]
        observations, rewards, terminated, truncated, *events = columns
        infos = {}
        for name, values in zip(self._blank.info_names, events, strict=True):
            infos[name] = values if values.dtype.kind == "f" else values.astype(int)
            infos[f"_{name}"] = np.ones(self.num_envs, bool)
        return as_dict(observations), rewards, terminated, truncated, infos

    def _columns(self, group: _Group) -> list[Array]:
        """Returns the focal seat's observations, rewards, terminations, truncations and events in one group."""
        batch = group.substrate.batch
        truncated = ~batch.terminated & (batch.cycle >= batch.game.max_cycles)
        infos = group.substrate.infos
        by_seat = [batch.observations, batch.rewards, *(infos[name] for name in self._blank.info_names)]
        # These are copies, or a caller who keeps them would keep every other seat's too.
        observations, rewards, *events = (array[:, self._seat].copy() for array in by_seat)
        return [observations, rewards, batch.terminated.copy(), truncated, *events]
