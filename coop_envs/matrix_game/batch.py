"""Many episodes of the matrix game at once."""

import functools
from collections import deque

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

from coop_envs.core.arrays import Array
from coop_envs.game.batched_game import BatchedGame, Spaces, Step
from coop_envs.game.spaces import ACTION_MASK
from coop_envs.matrix_game import render
from coop_envs.matrix_game.settings import COOPERATE, Game


@functools.cache
def _one_hots(size: int) -> Array:
    return np.eye(size, dtype=np.float32)


class MatrixBatch(BatchedGame[Game]):
    """Many episodes of the matrix game at once. Its arguments are those of `BatchedGame`.

    `outcomes` holds the last round as each seat saw it, indexed [episode, seat]. Do not write to it. With n actions
    it is `n * own action + other's action`, and `n * n` before the first round.
    """

    event_names = ("cooperated",)
    checked = False
    frames_per_second = 2

    @staticmethod
    def spaces(game: Game) -> Spaces:
        rows, columns = np.shape(game.matrix)
        actions = max(rows, columns)
        seen = Box(0, 1, (actions**2 + 1 + (0 if game.symmetric else 2),), np.float32)
        masked = Dict({"observation": seen, ACTION_MASK: MultiBinary(actions)})
        return Spaces(2, seen if rows == columns else masked, Discrete(actions))

    def begin(self) -> None:
        self._payoffs = self.game.bimatrix
        self._choices = np.array(self._payoffs.shape[:2])
        self._cooperates = np.array([name == COOPERATE for name in self.game.action_names], np.uint8)
        self._width = len(self._cooperates)
        self._shows_seat = not self.game.symmetric
        self.outcomes: Array = np.full((self.episodes, 2), self._width**2)
        self._recent: deque[Array] = deque(maxlen=render.SHOWN_ROUNDS)

    def advance(self, actions: Array) -> Step:
        if self.game.noise:
            slips = self.rng.random(actions.shape) < self.game.noise
            actions = (actions + slips * self.rng.integers(1, self._choices, actions.shape)) % self._choices
        if self.any_terminated:  # The actions in an episode that has ended need not respect the mask.
            actions = actions % self._choices
        self.outcomes = self._width * actions + actions[:, ::-1]
        self._recent.append(actions.astype(np.uint8))
        ends = self.rng.random(self.episodes) < self.game.end_chance if self.game.end_chance else None
        rewards = self._payoffs[actions[:, 0], actions[:, 1]]
        return Step(rewards, {"cooperated": self._cooperates[actions]}, ends)

    def observe(self) -> Array | dict[str, Array]:
        seen = _one_hots(self._width**2 + 1).take(self.outcomes, axis=0)
        if self._shows_seat:
            seen = np.dstack([seen, np.broadcast_to(_one_hots(2), (self.episodes, 2, 2))])
        if not isinstance(self.observation_space, Dict):
            return seen
        allowed = np.arange(self._width) < self._choices[:, None]
        return {"observation": seen, ACTION_MASK: np.tile(allowed, (self.episodes, 1, 1))}

    def text(self, episode: int) -> str:
        return render.text(self.game, self.cycle, self._recent_rounds(episode))

    def frame(self, episode: int) -> Array:
        return render.frame(self.game, self.cycle, self._recent_rounds(episode))

    def _recent_rounds(self, episode: int) -> list[list[int]]:
        return [actions[episode].tolist() for actions in self._recent]
