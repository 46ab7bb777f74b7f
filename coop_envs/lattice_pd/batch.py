"""Many episodes of the lattice dilemma at once."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from coop_envs.core.arrays import Array
from coop_envs.game.batched_game import BatchedGame, Spaces, Step
from coop_envs.lattice_pd import render, rules
from coop_envs.lattice_pd.settings import Game


class LatticeBatch(BatchedGame[Game]):
    checked = False
    frames_per_second = 10

    @staticmethod
    def spaces(game: Game) -> Spaces:
        """Every player has the observation space of the one with the most neighbours that any can have."""
        if game.graph_varies:
            most = game.degree if game.graph == "random_regular" else game.nodes - 1
        elif edges := rules.edges_of(game, None):
            most = int(np.bincount(edges.array.ravel()).max())
        else:
            most = 8 if game.neighbourhood == "moore" else 4
        return Spaces(game.players, Discrete(2 * (most + 1)), Discrete(2))

    @classmethod
    def state_space(cls, game: Game) -> Box:
        return Box(0, 1, (game.players,), np.float32)

    def begin(self) -> None:
        self._edges = rules.edges_of(self.game, self.rng)
        self._board = rules.make_board(self.game, self._edges)
        self.degrees = self._board.degrees
        self._seen = np.empty((self.episodes, self.seats), np.uint32)
        for actions, seen in zip(
            rules.first_actions(self.game, self.rng, self.episodes), self._seen, strict=True
        ):
            rules.observe(self._board, actions, seen)
        self._noise_keys = rules.noise_keys(self.game, self.rng, self.episodes)

    def advance(self, actions: Array) -> Step:
        payoffs = np.empty(self._seen.shape)
        played = actions.astype(np.uint8, order="C")
        rules.play_episodes(self._board, self._noise_keys, self.cycle, played, self._seen, payoffs)
        return Step(payoffs)

    def observe(self) -> Array:
        return self._seen.astype(np.int64)

    def state(self, episode: int) -> Array:
        return np.asarray(self._seen[episode] & 1, np.float32)

    def text(self, episode: int) -> str:
        return render.text(self._seen[episode] & 1)

    def frame(self, episode: int) -> Array:
        return render.frame(self._edges, self._seen[episode] & 1, self.cycle)
