"""Many episodes of the group dilemma at once."""

import numpy as np
from gymnasium.spaces import Box

from coop_envs.core.arrays import Array
from coop_envs.game.batched_game import BatchedGame, Spaces, Step
from coop_envs.group_pd import render, rules
from coop_envs.group_pd.settings import Game
from coop_envs.jit.streams import draw_keys


def _observation_bounds(game: Game) -> Array:
    """Returns a row of the lowest and a row of the highest values of an observation's four numbers."""
    return np.array([[0, 0, -game.cost, 0], [1, 1, game.gain, 1]], np.float32)


class GroupBatch(BatchedGame[Game]):
    """Many episodes of the group dilemma at once. Its arguments are those of `BatchedGame`."""

    checked = False
    event_names = ("cooperated",)
    frames_per_second = 10

    @staticmethod
    def spaces(game: Game) -> Spaces:
        return Spaces(game.agents, Box(*_observation_bounds(game)), Box(0, 1, (1,), np.float32))

    @classmethod
    def state_space(cls, game: Game) -> Box:
        bounds = np.column_stack([_observation_bounds(game), [0, game.agents // game.group_size]])
        return Box(*np.tile(bounds.astype(np.float32), game.agents))

    def begin(self) -> None:
        self._keys = draw_keys(self.rng, self.episodes)
        self._groups = rules.make_groups(self.game, self._keys[0])
        self._seats = np.empty((self.episodes, self.seats), np.uint32)
        for key, seats in zip(self._keys, self._seats, strict=True):
            rules.regroup(key, seats, 0)
        self._seen = np.tile(rules.first_observations(self.game), (self.episodes, 1, 1))
        self._last_seats = self._seats.copy()
        self._last_levels = self._seen[..., rules.LEVEL].copy()

    def advance(self, actions: Array) -> Step:
        self._last_seats = self._seats.copy()
        self._last_levels = levels = actions.reshape(self._seats.shape)
        payoffs = np.empty(self._seats.shape)
        rules.play_episodes(self._groups, self._keys, self._seats, self.cycle, levels, self._seen, payoffs)
        return Step(payoffs, {"cooperated": levels})

    def observe(self) -> Array:
        return self._seen.copy()

    def state(self, episode: int) -> Array:
        group_of = np.argsort(self._seats[episode]) // self.game.group_size
        return np.column_stack([self._seen[episode], group_of]).astype(np.float32).ravel()

    def text(self, episode: int) -> str:
        return render.text(self._last_game(episode))

    def frame(self, episode: int) -> Array:
        return render.frame(self._last_game(episode), self.cycle)

    def _last_game(self, episode: int) -> Array:
        """Returns the levels that were played in an episode's last game, indexed [group, member]."""
        seated_levels: Array = self._last_levels[episode, self._last_seats[episode]]
        return seated_levels.reshape(-1, self.game.group_size)
