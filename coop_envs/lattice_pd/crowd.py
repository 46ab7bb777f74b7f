"""Lattices that play side by side in the episodes of an environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.lattice_pd import players
from coop_envs.lattice_pd.arrays import Link
from coop_envs.population.population import Crowd

ROUNDS_BETWEEN_CHECKS = 50


class Lattices(Crowd):
    """Lattices that play side by side, each in its own episode. Users' rules are read when an episode begins."""

    def __init__(self, populations: Sequence[Any]) -> None:
        super().__init__(populations)
        self._links: list[Link] = []
        self._rounds = populations[0].rounds

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_links": []}

    def begin(self, observations: Array) -> None:
        for lattice, seen in zip(self.populations, observations, strict=True):
            lattice.note_actions(seen)
            lattice.see(lattice.game.as_numbers(seen))
        self._links = []

    def act(self) -> Array:
        actions = np.empty((len(self.populations), self.populations[0].size), np.int64)
        self._run(players.act, actions)
        return actions

    def learn(self, observations: Array, rewards: Array) -> None:
        if self.populations[0].many:
            for lattice, seen in zip(self.populations, observations, strict=True):
                lattice.note_actions(seen)
        self.learn_from_numbers(self.populations[0].game.as_numbers(observations), rewards)

    def learn_from_numbers(self, observations: Array, rewards: Array) -> None:
        """Learns from observations that are numbers, even in a game that gives one-hot vectors."""
        self._run(players.learn, observations, rewards)
        self._rounds += 1
        if self._rounds % ROUNDS_BETWEEN_CHECKS == 0:
            for lattice in self.populations:
                lattice.refuse_nan()

    def _run(self, kernel: Any, *arrays: Array) -> None:
        """Calls a kernel on all the lattices at once, and raises an error if a rule was at fault."""
        if not self._links:
            self._links = [lattice.linked() for lattice in self.populations]
            self._addresses = np.array([link.address for link in self._links])
        self._links[0].refuse_fault(kernel(self._addresses, self._rounds, *arrays))
