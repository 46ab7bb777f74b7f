"""Cleanup's scripted players."""

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.game.players import Player, Seats
from coop_envs.orchard.players import clean, forage

START_CLEANING, STOP_CLEANING = 0.3, 0.1


class FreeRider(Player):
    """Takes a shortest path to the nearest apple, waits in the orchard while there is none, and never cleans."""

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        return forage(seats, rng, wait_in_orchard=True), None


class Cleaner(Player):
    """Cleans if its beam covers dirt. Otherwise it turns towards dirt within reach, or walks to the nearest dirt."""

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        return clean(seats, rng), None


class Helper(Player):
    """Plays as `Cleaner` from when the dirty share passes 0.3 until it is down to 0.1, and otherwise as `FreeRider`.

    Its memory is whether it is cleaning.
    """

    def start(self, seats: Seats, rng: np.random.Generator) -> Array:
        return np.zeros(len(seats), bool)

    def act(self, seats: Seats, memory: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        batch = seats.batch
        dirty_share = batch.world.dirt[seats.episode] / batch.board.water_cells
        cleaning = dirty_share > np.where(memory, STOP_CLEANING, START_CLEANING)
        actions = np.empty(len(seats), np.int64)
        actions[cleaning] = clean(Seats(batch, seats.places[cleaning]), rng)
        actions[~cleaning] = forage(Seats(batch, seats.places[~cleaning]), rng, wait_in_orchard=True)
        return actions, cleaning
