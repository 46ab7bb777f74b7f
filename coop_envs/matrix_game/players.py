"""The matrix game's scripted players."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.players import Player, Seats
from coop_envs.matrix_game.settings import COOPERATE, DEFECT, Game


def _numbers(game: Game, *names: str) -> list[int]:
    """Returns the numbers of the actions with these names. Refuses a game in which a seat lacks one of them."""
    common = game.action_names[: min(np.shape(game.matrix))] if game.table else game.action_names
    if missing := [name for name in names if name not in common]:
        raise InputError(
            f"a scripted player here needs an action named {missing[0]}, but both seats have only "
            f"{', '.join(common)}. Name the table's actions, as in actions=cooperate+defect"
        )
    return [common.index(name) for name in names]


class _Reciprocal(Player):
    """A player that answers cooperation and defection, and so fits only a game of those two actions."""

    def check_fits(self, game: Any, observation_space: Any, action_space: Any) -> None:
        _numbers(game, DEFECT, COOPERATE)
        if action_space.n > 2:
            raise InputError(
                f"{self.label} answers only cooperate and defect, but this table has more actions"
            )

    def start(self, seats: Seats, rng: np.random.Generator) -> Any:
        self.check_fits(seats.batch.game, seats.batch.observation_space, seats.batch.action_space)


@dataclass(frozen=True)
class Always(Player):
    """Always takes the action with this name."""

    action: str

    def check_fits(self, game: Any, observation_space: Any, action_space: Any) -> None:
        _numbers(game, self.action)

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        return np.full(len(seats), _numbers(seats.batch.game, self.action)[0]), None


@dataclass(frozen=True, kw_only=True)
class MemoryOne(_Reciprocal):
    """A memory-one strategy, whose probability of cooperating depends on the last round alone.

    Args:
        first: The probability of cooperating in the first round.
        cc: The probability after both cooperated.
        cd: The probability after it cooperated and the other defected.
        dc: The probability after it defected and the other cooperated.
        dd: The probability after both defected.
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
        defect, cooperate = _numbers(seats.batch.game, DEFECT, COOPERATE)
        after = [self.dd, self.dc, self.cd, self.cc] if cooperate else [self.cc, self.cd, self.dc, self.dd]
        chances = np.array([*after, self.first])[seats.take(seats.batch.outcomes)]
        return np.where(rng.random(len(seats)) < chances, cooperate, defect), None


class Grim(_Reciprocal):
    """Cooperates until its partner has defected once, and then always defects (Friedman, 1971)."""

    def start(self, seats: Seats, rng: np.random.Generator) -> Array:
        super().start(seats, rng)
        return np.zeros(len(seats), bool)

    def act(self, seats: Seats, memory: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        defect, cooperate = _numbers(seats.batch.game, DEFECT, COOPERATE)
        triggered = memory | ((seats.batch.cycle > 0) & (seats.take(seats.batch.outcomes) % 2 == defect))
        return np.where(triggered, defect, cooperate), triggered


PLAYERS = {
    "tit_for_tat": MemoryOne(first=1, cc=1, cd=0, dc=1, dd=0),  # Rapoport, in Axelrod (1980)
    "defector": Always(DEFECT),  # ALL D in Axelrod and Hamilton (1981)
    "cooperator": Always(COOPERATE),  # ALL C in Nowak and Sigmund (1993)
    "grim": Grim(),
    "win_stay_lose_shift": MemoryOne(first=1, cc=1, cd=0, dc=0, dd=1),  # Nowak and Sigmund (1993)
}
