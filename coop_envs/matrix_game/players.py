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
        first: The chance in the first round.
        cc: After both cooperated.
        cd: After it cooperated and the other defected.
        dc: After it defected and the other cooperated.
        dd: After both defected.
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


TIT_FOR_TAT = MemoryOne(first=1, cc=1, cd=0, dc=1, dd=0)
"""Cooperates first, and then does what the other did last (Rapoport, in Axelrod, 1980)."""
WIN_STAY_LOSE_SHIFT = MemoryOne(first=1, cc=1, cd=0, dc=0, dd=1)
"""Cooperates first, repeats its action after R or T, and changes it after S or P (Nowak and Sigmund, 1993)."""
DEFECTOR = Constant(DEFECT)
"""ALL D (Axelrod and Hamilton, 1981)."""
COOPERATOR = Constant(COOPERATE)
"""ALL C (Nowak and Sigmund, 1993)."""

PLAYERS = {
    "tit_for_tat": TIT_FOR_TAT,
    "defector": DEFECTOR,
    "cooperator": COOPERATOR,
    "grim": Grim(),
    "win_stay_lose_shift": WIN_STAY_LOSE_SHIFT,
}
