"""The matrix game's scripted players."""

from dataclasses import dataclass

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.players import Constant, Player, Seats
from coop_envs.matrix_game.batch import START
from coop_envs.matrix_game.settings import COOPERATE, DEFECT


@dataclass(frozen=True, kw_only=True)
class MemoryOne(Player):
    """Cooperates with a chance that depends on the last round alone.

    Args:
        first: The chance of cooperating in the first round.
        cc: The chance after both cooperated.
        cd: The chance after it cooperated and the other defected.
        dc: The chance after it defected and the other cooperated.
        dd: The chance after both defected.
    """

    first: float
    cc: float
    cd: float
    dc: float
    dd: float

    def __post_init__(self) -> None:
        for name, chance in vars(self).items():
            if not 0 <= chance <= 1:
                raise InputError(f"{name} is a chance, from 0 to 1, unlike {chance}")

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        by_outcome = np.array([self.dd, self.dc, self.cd, self.cc, self.first])
        chances = by_outcome[seats.take(seats.batch.outcomes)]
        return np.where(rng.random(len(seats)) < chances, COOPERATE, DEFECT), None


class Grim(Player):
    """Cooperates until the other has defected once, and never again (Friedman, 1971)."""

    def start(self, seats: Seats, rng: np.random.Generator) -> Array:
        return np.zeros(len(seats), bool)

    def act(self, seats: Seats, memory: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        outcomes = seats.take(seats.batch.outcomes)
        triggered = memory | ((outcomes != START) & (outcomes % 2 == DEFECT))
        return np.where(triggered, DEFECT, COOPERATE), triggered


PLAYERS = {
    "tit_for_tat": MemoryOne(first=1, cc=1, cd=0, dc=1, dd=0),  # Rapoport, in Axelrod (1980)
    "defector": Constant(DEFECT),  # ALL D in Axelrod and Hamilton (1981)
    "cooperator": Constant(COOPERATE),  # ALL C in Nowak and Sigmund (1993)
    "grim": Grim(),
    "win_stay_lose_shift": MemoryOne(first=1, cc=1, cd=0, dc=0, dd=1),  # Nowak and Sigmund (1993)
}
