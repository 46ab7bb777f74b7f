"""Many episodes of the lattice dilemma at once."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from coop_envs.core.arrays import Array
from coop_envs.core.resources import check_memory
from coop_envs.game.batched_game import BatchedGame, Spaces, Step
from coop_envs.game.spaces import observation_bytes
from coop_envs.lattice_pd import render, rules
from coop_envs.lattice_pd.game_settings import Game


class LatticeBatch(BatchedGame[Game]):
    """Many episodes of the lattice dilemma at once. Its arguments are those of `BatchedGame`."""

    checked = False
    event_names = ("cooperated",)
    frames_per_second = 10

    @staticmethod
    def spaces(game: Game) -> Spaces:
        """Returns the spaces. All players share the observation space that suits the highest possible degree."""
        if game.graph_varies:
            max_degree = game.degree if game.graph == "random_regular" else game.nodes - 1
        elif edges := rules.edges_of(game, None):
            max_degree = int(np.bincount(edges.array.ravel()).max())
        else:
            max_degree = 8 if game.neighbourhood == "moore" else 4
        if game.strategies > 2:
            highest = np.array([game.strategies - 1, *[max_degree] * game.strategies], np.float32)
            return Spaces(game.players, Box(np.zeros_like(highest), highest), Discrete(game.strategies))
        count = 2 * (max_degree + 1)
        observation = Box(0, 1, (count,), np.float32) if game.one_hot else Discrete(count)
        return Spaces(game.players, observation, Discrete(2))

    @classmethod
    def state_space(cls, game: Game) -> Box:
        return Box(0, game.strategies - 1, (game.players,), np.float32)

    def begin(self) -> None:
        if isinstance(self.observation_space, Box):
            size = self.episodes * self.seats * observation_bytes(self.observation_space)
            check_memory(f"{'one_hot' if self.game.one_hot else 'table'} with {self.seats:,} players", size)
        self._edges = rules.edges_of(self.game, self.rng)
        self._board = rules.make_board(self.game, self._edges)
        self.degrees = self._board.degrees
        self._seen = np.empty((self.episodes, self.seats), np.uint32)
        self._played = rules.first_actions(self.game, self.rng, self.episodes)
        for actions, seen in zip((self._played == 1).view(np.uint8), self._seen, strict=True):
            rules.observe(self._board, actions, seen)
        self._noise_keys = rules.noise_keys(self.game, self.rng, self.episodes)

    def advance(self, actions: Array) -> Step:
        payoffs = np.empty(self._seen.shape)
        self._played = actions.astype(np.uint8, order="C")
        rules.play_episodes(self._board, self._noise_keys, self.cycle, self._played, self._seen, payoffs)
        return Step(payoffs, {"cooperated": self._played == rules.COOPERATE})

    def observe(self) -> Array:
        if self.game.strategies > 2:
            around = self._played[:, self._board.neighbours]
            counts = [
                np.add.reduceat(around == strategy, self._board.first_edges, axis=1, dtype=np.float32)
                for strategy in range(self.game.strategies)
            ]
            return np.stack([self._played, *counts], axis=-1)
        if not self.game.one_hot:
            return self._seen.astype(np.int64)
        (count,) = self.observation_space.shape or ()
        return np.asarray(self._seen[..., None] == np.arange(count), np.float32)

    def state(self, episode: int) -> Array:
        return np.asarray(self._played[episode], np.float32)

    def text(self, episode: int) -> str:
        return render.text(self._played[episode])

    def frame(self, episode: int) -> Array:
        return render.frame(self._edges, self._played[episode], self.cycle)
