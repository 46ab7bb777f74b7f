"""Many episodes of the matrix game at once."""

from collections import deque

import numpy as np
from gymnasium.spaces import Box, Discrete

from coop_envs.core.arrays import Array
from coop_envs.game.batched_game import BatchedGame, Spaces, Step
from coop_envs.matrix_game import render
from coop_envs.matrix_game.settings import Game

START = 4
"""The outcome before the first round. After a round it is `2 * own action + other's action`."""
ONE_HOT = np.eye(START + 1, dtype=np.float32)


class MatrixBatch(BatchedGame[Game]):
    """Many episodes of the matrix game at once. Its arguments are those of `BatchedGame`.

    `outcomes` holds the last round as each seat saw it, indexed [episode, seat]. Do not write to it.
    """

    event_names = ("cooperated",)
    checked = False
    frames_per_second = 2

    @staticmethod
    def spaces(game: Game) -> Spaces:
        return Spaces(2, Box(0, 1, (len(ONE_HOT),), np.float32), Discrete(2))

    def begin(self) -> None:
        self.outcomes: Array = np.full((self.episodes, 2), START)
        self._payoffs = np.array(self.game.matrix, float).ravel()
        self._recent: deque[Array] = deque(maxlen=render.SHOWN_ROUNDS)

    def advance(self, actions: Array) -> Step:
        self.outcomes = 2 * actions + actions[:, ::-1]
        self._recent.append(actions.astype(np.uint8))
        return Step(self._payoffs[self.outcomes], {"cooperated": actions.astype(np.uint8)})

    def observe(self) -> Array:
        return ONE_HOT.take(self.outcomes, axis=0)

    def text(self, episode: int) -> str:
        return render.text(self.cycle, self._recent_rounds(episode))

    def frame(self, episode: int) -> Array:
        return render.frame(self.game, self.cycle, self._recent_rounds(episode))

    def _recent_rounds(self, episode: int) -> list[list[int]]:
        return [actions[episode].tolist() for actions in self._recent]
