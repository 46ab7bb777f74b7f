"""The Coin Game's scripted players. They choose at random between equally good moves."""

import numpy as np

from coop_envs.coin_game.rules import NEXT_TILE, SIDE, TILES
from coop_envs.core.arrays import Array
from coop_envs.game.players import Player, Seats

_COORDINATES = np.column_stack(np.divmod(np.arange(TILES), SIDE))
_GAPS = np.abs(_COORDINATES[:, None] - _COORDINATES)
DISTANCES = np.minimum(_GAPS, SIDE - _GAPS).sum(axis=2)
"""The number of moves between two tiles of the torus, indexed [tile, tile]."""


class Cooperator(Player):
    """Takes a shortest path to a coin of its own, and otherwise the move that ends farthest from the coin.

    It is Always Cooperate in the league of Duque et al. (2025).
    """

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        return _move(seats, _owns_coin(seats), rng), None


class Defector(Player):
    """Takes a shortest path to any coin. It is Always Defect in the league of Duque et al. (2025)."""

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        return _move(seats, np.ones(len(seats), bool), rng), None


class Reciprocator(Player):
    """Plays as `Defector` while it has lost more coins to the other than it has taken back, else as `Cooperator`.

    It is this project's own form of Tit-for-Tat. Its memory is the number of coins that it is owed.
    """

    def start(self, seats: Seats, rng: np.random.Generator) -> Array:
        return np.zeros(len(seats), int)

    def act(self, seats: Seats, memory: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        events = seats.batch.events
        owed = memory + seats.take(events["lost"]) - seats.take(events["took_other"])
        return _move(seats, _owns_coin(seats) | (owed > 0), rng), owed


def _owns_coin(seats: Seats) -> Array:
    return np.asarray(seats.batch.boards["owner"][seats.episode] == seats.seat)


def _move(seats: Seats, wants_coin: Array, rng: np.random.Generator) -> Array:
    """Returns each seat's move: the one that ends nearest to the coin if it wants it, and otherwise farthest."""
    boards = seats.batch.boards
    ends = NEXT_TILE[seats.take(boards["tiles"])]
    distances = DISTANCES[ends, boards["coin"][seats.episode, None]]
    merits = np.where(wants_coin[:, None], -distances, distances)
    tie_breaks = rng.random(merits.shape)
    return np.asarray((merits + tie_breaks).argmax(axis=1))
