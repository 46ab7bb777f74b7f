"""`coop/NosePoke-v0`: the PettingZoo face of the rules."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.utils import parallel_to_aec

from coop_envs.compiled import Array
from coop_envs.nose_poke import render, rules
from coop_envs.nose_poke.batch import MAX_PAUSE, NosePokeBatch
from coop_envs.nose_poke.settings import Game
from coop_envs.parallel import GameEnv


class NosePokeEnv(GameEnv):
    metadata: ClassVar[dict[str, Any]] = {**GameEnv.metadata, "name": "NosePoke-v0", "render_fps": 5}
    batch: NosePokeBatch
    """The episode under way, as a batch of one."""

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self.game = game = Game(**settings)
        side_limits = [*[1] * 3 * (game.rows + game.columns), 1, 1, MAX_PAUSE, max(game.window, 1)]
        super().__init__(
            agents=2,
            observation_space=spaces.Box(0, 1, (game.observation_size,), np.float32),
            action_space=spaces.Discrete(rules.ACTIONS),
            max_cycles=game.max_cycles,
            render_mode=render_mode,
        )
        self.state_space = spaces.Box(0, np.array([*side_limits, *side_limits, 1], np.float32))

    def _begin(self, rng: np.random.Generator, options: Mapping[str, Any]) -> None:
        self.batch = NosePokeBatch(self.game, 1, rng, options)

    def _advance(self, actions: list[Any]) -> list[float]:
        self.batch.step_unchecked(np.array([actions], np.int64))
        return list(self.batch.sides["reward"].tolist()[0])

    def _observations(self) -> tuple[Array, Array]:
        observations = self.batch.observations
        return observations[0, 0], observations[0, 1]

    def _infos(self) -> list[dict[str, Any]]:
        # The events are the last fields of a side.
        sides = self.batch.sides.tolist()[0]
        return [dict(zip(rules.EVENTS, map(int, side[-5:]), strict=True)) for side in sides]

    def _state(self) -> Array:
        own_tiles = 3 * (self.game.rows + self.game.columns)
        parts: list[Any] = []
        for side, observation in zip(self.batch.sides[0], self.batch.observations[0], strict=True):
            steps_to_answer = 0 if side["poke_age"] == rules.NO_POKE else self.game.window - side["poke_age"]
            parts += [*observation[:own_tiles], side["water_ready"], side["on_port"]]
            parts += [side["pause"], steps_to_answer]
        return np.array([*parts, self.cycle / self.max_cycles], np.float32)

    def _text(self) -> str:
        return render.text(self.game, self.batch.sides[0])

    def _frame(self) -> Array:
        return render.frame(self.game, self.batch.sides[0])


parallel_env = NosePokeEnv


def aec_env(**settings: Any) -> AECEnv:
    return parallel_to_aec(NosePokeEnv(**settings))
