"""The native vector environment behind `gymnasium.make_vec`."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_count
from coop_envs.game import checks
from coop_envs.game.batched_game import MAX_EPISODES
from coop_envs.tasks.registry import TaskLike
from coop_envs.wrappers.seat import one_seat
from coop_envs.wrappers.substrate import Substrate


@dataclass
class _Cohort:
    """Episodes that began together."""

    substrate: Substrate
    envs: Array
    """The environment of each episode."""
    live: Array
    """Which episodes are still their environment's."""


class SeatVectorEnv(VectorEnv[Any, Any, Any]):
    """The focal seats of many episodes. One that ends starts again at the next step.

    Episodes that begin together share a batch. So it is fastest where all are truncated together.
    """

    def __init__(
        self,
        task: TaskLike,
        num_envs: int = 1,
        scenario: str | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        single = one_seat(task, scenario, render_mode, settings)
        self.num_envs = check_count("num_envs", num_envs, 1, MAX_EPISODES)
        self.render_mode = render_mode
        self.metadata = {**single.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = single.observation_space("agent_0")
        self.single_action_space = single.action_space("agent_0")
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._blank = single.substrate
        self._seat = single.focal[0]
        self._cohorts: list[_Cohort] = []
        self._ended: Array = np.zeros(self.num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if not isinstance(seed, int | None) or "reset_mask" in (options or {}):
            raise InputError(
                'these episodes start together, from one seed. For more freedom, use vectorization_mode="sync"'
            )
        super().reset(seed=seed)
        self._begin(np.ones(self.num_envs, bool), options)
        self._ended = np.zeros(self.num_envs, bool)
        observations, *_, infos = self._outcome()
        return observations, infos

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self._require_reset()
        checked = checks.actions("actions", actions, (self.num_envs,), self.single_action_space)
        restarting = self._ended.any()
        for cohort in self._cohorts:
            if not restarting or (cohort.live & ~self._ended[cohort.envs]).any():
                cohort.substrate.step(checked[cohort.envs, None])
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
            cohort.envs[episode]: cohort.substrate.render(episode)
            for cohort in self._cohorts
            for episode in np.flatnonzero(cohort.live).tolist()
        }
        return tuple(pictures[env] for env in range(self.num_envs))

    def _require_reset(self) -> None:
        if not self._cohorts:
            raise InputError("call reset() first")

    def _begin(self, starting: Array, options: dict[str, Any] | None) -> None:
        envs = np.flatnonzero(starting)
        # The same environments again keep their substrate, so that a background goes on learning.
        same = [cohort.substrate for cohort in self._cohorts if np.array_equal(cohort.envs, envs)]
        substrate = same[0] if same else copy.copy(self._blank)
        substrate.begin(len(envs), self.np_random, options)
        for cohort in self._cohorts:
            cohort.live &= ~starting[cohort.envs]
        self._cohorts = [cohort for cohort in self._cohorts if cohort.live.any()]
        self._cohorts.append(_Cohort(substrate, envs, np.ones(len(envs), bool)))

    def _outcome(self) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        parts = [self._columns(cohort) for cohort in self._cohorts]
        columns = parts[0]
        if len(parts) > 1:
            live = np.concatenate([cohort.live for cohort in self._cohorts])
            envs = np.concatenate([cohort.envs for cohort in self._cohorts])
            rows = np.flatnonzero(live)[np.argsort(envs[live])]
            columns = [np.concatenate(column)[rows] for column in zip(*parts, strict=True)]
        observations, rewards, terminated, truncated, *events = columns
        infos = {}
        for name, values in zip(self._blank.task.rules.event_names, events, strict=True):
            infos[name] = values if values.dtype.kind == "f" else values.astype(int)
            infos[f"_{name}"] = np.ones(self.num_envs, bool)
        return observations, rewards, terminated, truncated, infos

    def _columns(self, cohort: _Cohort) -> list[Array]:
        batch = cohort.substrate.batch
        truncated = ~batch.terminated & (batch.cycle >= batch.game.max_cycles)
        events = [batch.events[name][:, self._seat] for name in batch.event_names]
        # Copies, or a caller who keeps them would keep every other seat's too.
        seen = batch.observations[:, self._seat].copy()
        return [seen, batch.rewards[:, self._seat].copy(), batch.terminated.copy(), truncated, *events]
