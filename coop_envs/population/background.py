"""A population that learns online, as the player of a scenario's background seats."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.settings import MAX_SEED
from coop_envs.game.players import Player, Seats
from coop_envs.population.population import Crowd, Population

MOST_KEPT_BYTES = 64 * 2**20
_WARMED: dict[Hashable, dict[str, Array]] = {}
"""A cache of the latest states after a warm-up, since an evaluation's policies and baselines all meet the same ones."""


@dataclass
class _Memory:
    crowd: Crowd
    """It holds a population for each episode, with a player for every seat. Those of the focal seats are overruled."""
    episodes: Array | slice
    places: Array
    """The background's seats, as flat indices into [episode, seat] of these `episodes` alone."""
    batch: Any
    learned: int = 0
    """The number of steps of `batch` that the populations have learned from."""

    def catch_up(self) -> None:
        """Lets the populations learn from the batch's last step, unless they have already."""
        if self.learned < self.batch.cycle:
            self.crowd.learn(self.batch.observations[self.episodes], self.batch.rewards[self.episodes])
            self.learned = self.batch.cycle


@dataclass(frozen=True)
class PopulationPlayer(Player):
    """In each episode, a population that first plays `warm_up` steps by itself, and then learns from the real game."""

    population_class: type[Population]
    settings: Any
    warm_up: int

    def start(self, seats: Seats, rng: np.random.Generator) -> _Memory:
        seeds = [int(rng.integers(MAX_SEED)) for _ in np.unique(seats.episode)]
        populations = [self._warmed(seats.batch.game, seed) for seed in seeds]
        return self._begun(self.population_class.crowd(populations), seats)

    def restart(self, seats: Seats, memory: _Memory, rng: np.random.Generator) -> _Memory:
        memory.catch_up()
        return self._begun(memory.crowd, seats)

    def act(self, seats: Seats, memory: _Memory, rng: np.random.Generator) -> tuple[Array, _Memory]:
        memory.catch_up()
        actions = memory.crowd.act()
        return actions.reshape(-1, *actions.shape[2:]).take(memory.places, axis=0), memory

    def _begun(self, crowd: Crowd, seats: Seats) -> _Memory:
        """Shows the crowd the first observations of its episodes, and returns the memory that holds it."""
        indices, rows = np.unique(seats.episode, return_inverse=True)
        episodes = slice(None) if len(indices) == seats.batch.episodes else indices
        crowd.begin(seats.batch.observations[episodes])
        return _Memory(crowd, episodes, rows * seats.batch.seats + seats.seat, seats.batch)

    def _warmed(self, game: Any, seed: int) -> Population:
        """Returns the population of this seed after its warm-up, from the cache if it is there."""
        population = self.population_class(game, self.settings, seed)
        if not self.warm_up:
            return population
        settings = game.model_dump_json(), self.settings.model_dump_json()
        key = self.population_class, settings, self.warm_up, seed, population.code_key()
        if key in _WARMED:
            population.set_state(_WARMED[key])
            return population
        population.advance(self.warm_up)
        state = _WARMED[key] = population.get_state()
        size = sum(array.nbytes for array in state.values()) + sum(map(len, settings)) + 2000
        while len(_WARMED) > MOST_KEPT_BYTES // size:
            del _WARMED[next(iter(_WARMED))]  # the oldest
        return population
