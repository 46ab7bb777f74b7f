"""Harvest's scripted players."""

from dataclasses import dataclass

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.settings import check_count
from coop_envs.game.players import Player, Seats
from coop_envs.orchard.players import forage


class Greedy(Player):
    """Takes a shortest path to the nearest apple."""

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        return forage(seats, rng), None


@dataclass(frozen=True)
class Restrained(Player):
    """Eats only apples that have at least `near` others within two steps, and walks around the rest."""

    near: int = 3

    def __post_init__(self) -> None:
        check_count("near", self.near, 0, 12)

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        return forage(seats, rng, near=int(self.near)), None
