"""`coop/GroupPD-v0`: the PettingZoo face of the rules."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.utils import parallel_to_aec

from coop_envs.compiled import Array
from coop_envs.group_pd import render, rules
from coop_envs.group_pd.settings import Game
from coop_envs.parallel import GameEnv


def player_spaces(game: Game) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    low, high = np.array([[0, 0, -game.cost, 0], [1, 1, game.gain, 1]], np.float32)
    return spaces.Box(low, high), spaces.Box(0, 1, (1,), np.float32)


class GroupPDEnv(GameEnv):
    metadata: ClassVar[dict[str, Any]] = {**GameEnv.metadata, "name": "GroupPD-v0", "render_fps": 10}

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self.game = game = Game(**settings)
        super().__init__(game.agents, *player_spaces(game), game.max_cycles, render_mode)
        own = self.observation_space("agent_0")
        limits = [[*own.low, 0], [*own.high, game.agents // game.group_size]]  # type: ignore[attr-defined]
        low, high = np.tile(np.array(limits, np.float32), game.agents)
        self.state_space = spaces.Box(low, high)

    @property
    def groups(self) -> Array:
        """The agents' indices, one group a row, as they will play the next game."""
        return self._hall.seats.reshape(-1, self.game.group_size).astype(int)

    def _begin(self, rng: np.random.Generator, options: Mapping[str, Any]) -> None:
        self._hall, self._seen = rules.make_hall(self.game, rng), rules.first_observations(self.game)
        self._last_game = self._seen[self.groups, rules.LEVEL]

    def _advance(self, actions: list[Any]) -> list[float]:
        levels, payoffs = np.array(actions, float), np.empty(len(actions))
        self._last_game = levels[self.groups]
        rules.play(self._hall, self.cycle, levels, self._seen, payoffs)
        return list(payoffs.tolist())

    def observations(self) -> Array:
        return self._seen.copy()

    def _state(self) -> Array:
        group_of = np.argsort(self._hall.seats) // self.game.group_size
        return np.column_stack([self._seen, group_of]).astype(np.float32).ravel()

    def _text(self) -> str:
        return render.text(self._last_game)

    def _frame(self) -> Array:
        return render.frame(self._last_game, self.cycle)


parallel_env = GroupPDEnv


def aec_env(**settings: Any) -> AECEnv:
    return parallel_to_aec(GroupPDEnv(**settings))
