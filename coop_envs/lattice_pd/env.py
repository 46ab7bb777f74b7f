"""`coop/LatticePD-v0`: the PettingZoo face of the rules."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.utils import parallel_to_aec

from coop_envs.compiled import Array
from coop_envs.lattice_pd import render, rules
from coop_envs.lattice_pd.settings import Game
from coop_envs.parallel import GameEnv


def player_spaces(game: Game) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    """Every player has the observation space of the one with the most neighbours."""
    most = 4 if game.graph is None else int(np.bincount(np.ravel(game.graph)).max())
    return spaces.Discrete(2 * (most + 1)), spaces.Discrete(2)


class LatticePDEnv(GameEnv):
    metadata: ClassVar[dict[str, Any]] = {**GameEnv.metadata, "name": "LatticePD-v0", "render_fps": 10}

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self.game = game = Game(**settings)
        super().__init__(game.players, *player_spaces(game), game.max_cycles, render_mode)
        self.state_space = spaces.Box(0, 1, (game.players,), np.float32)
        self._board = rules.make_board(game)
        self._seen = np.zeros(game.players, np.uint32)

    def _begin(self, rng: np.random.Generator, options: Mapping[str, Any]) -> None:
        rules.observe(self._board, rules.first_actions(rng, len(self._seen)), self._seen)

    def _advance(self, actions: list[Any]) -> list[float]:
        payoffs = np.empty(len(actions))
        rules.observe(self._board, np.array(actions, np.uint8), self._seen)
        rules.pay(self._board, self._seen, payoffs)
        return list(payoffs.tolist())

    def observations(self) -> Array:
        return self._seen.astype(np.int64)

    def _state(self) -> Array:
        return (self._seen & 1).astype(np.float32)

    def _text(self) -> str:
        return render.text(self.game, self._seen & 1)

    def _frame(self) -> Array:
        return render.frame(self.game, self._seen & 1, self.cycle)


parallel_env = LatticePDEnv


def aec_env(**settings: Any) -> AECEnv:
    return parallel_to_aec(LatticePDEnv(**settings))
