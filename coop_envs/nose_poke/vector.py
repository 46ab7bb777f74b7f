"""The native vector environment behind `gymnasium.make_vec("coop/NosePoke-v0")`."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from coop_envs.compiled import Array
from coop_envs.errors import InputError
from coop_envs.nose_poke import render
from coop_envs.nose_poke.batch import MAX_EPISODES, NosePokeBatch, checked_actions
from coop_envs.nose_poke.rules import EVENTS
from coop_envs.scenario import make_scenario
from coop_envs.settings import check_count


class NosePokeVectorEnv(VectorEnv[Any, Any, Any]):
    """The focal seats of many episodes, which all end together and start again at the next step."""

    def __init__(
        self,
        num_envs: int = 1,
        task: str = "nose-poke",
        scenario: str | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        single: Any = make_scenario(task, scenario, render_mode=render_mode, **settings)
        if len(single.focal) != 1:
            raise InputError("a Gymnasium environment has one focal seat. For both, use NosePokeBatch")
        self.num_envs, self.render_mode = check_count("num_envs", num_envs, 1, MAX_EPISODES), render_mode
        self.metadata = {**single.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = single.observation_space("agent_0")
        self.single_action_space = single.action_space("agent_0")
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._game, self._seat, self._partners = single.whole.game, single.focal[0], single.background.players
        self._batch: NosePokeBatch | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if not isinstance(seed, int | None) or "reset_mask" in (options or {}):
            raise InputError(
                'these episodes start together, from one seed. For more freedom, use vectorization_mode="sync"'
            )
        super().reset(seed=seed)
        rng = self.np_random
        self._batch = batch = NosePokeBatch(self._game, self.num_envs, rng, options)
        drawn = rng.integers(len(self._partners), size=self.num_envs)
        places = [2 * np.flatnonzero(drawn == index) + 1 - self._seat for index in range(len(self._partners))]
        self._seated = [
            (p, own, p.start(batch, own, rng))
            for p, own in zip(self._partners, places, strict=True)
            if len(own)
        ]
        return batch.observations[:, self._seat], self._infos(batch)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        batch, both = self._started(), np.empty((self.num_envs, 2), np.int64)
        both[:, self._seat] = checked_actions(actions, (self.num_envs,))
        if batch.cycle == self._game.max_cycles:
            self.reset()
            batch = self._started()
        else:
            for partner, places, memory in self._seated:
                both.reshape(-1)[places] = partner.act(batch, places, memory)
            batch.step_unchecked(both)
        never, over = (
            np.zeros(self.num_envs, bool),
            np.full(self.num_envs, batch.cycle == self._game.max_cycles),
        )
        return (
            batch.observations[:, self._seat],
            batch.rewards[:, self._seat],
            never,
            over,
            self._infos(batch),
        )

    def render(self) -> Any:
        draw = render.text if self.render_mode == "ansi" else render.frame
        return tuple(draw(self._game, pair) for pair in self._started().sides) if self.render_mode else None

    def _started(self) -> NosePokeBatch:
        if self._batch is None:
            raise InputError("call reset() first")
        return self._batch

    def _infos(self, batch: NosePokeBatch) -> dict[str, Any]:
        present = {f"_{event}": np.ones(self.num_envs, bool) for event in EVENTS}
        return {event: batch.sides[event][:, self._seat].astype(int) for event in EVENTS} | present
