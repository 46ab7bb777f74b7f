"""The nose-poke task's scripted players. They read the true state."""

from typing import ClassVar

import numpy as np

from coop_envs.core.arrays import Array, Record
from coop_envs.game.players import Player, Seats
from coop_envs.jit.kernels import kernel
from coop_envs.nose_poke.rules import DOWN, LEFT, NO_POKE, RIGHT, STAY, UP, port_distance
from coop_envs.nose_poke.settings import NAME
from coop_envs.scoring.rollout import play


class Hasty(Player):
    """Walks a shortest path, columns first, to its water if that is ready, and otherwise to its poke port.

    On the port with no water ready, it steps off to poke again.
    """

    patient: ClassVar[bool] = False

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        batch = seats.batch
        return _walk(batch.sides, self.patient, batch.game.window, batch.game.rows)[seats.places], None


class Waiter(Hasty):
    """Plays as `Hasty`, but stays one tile short of the port until its partner has poked or can in time."""

    patient = True


class Replayed(Player):
    """Pokes when a waiter did in another episode, if it is beside its port by then. It never sees its partner."""

    def start(self, seats: Seats, rng: np.random.Generator) -> Array:
        """Returns whether a waiter poked in another episode, indexed [step, seat]. That is the memory."""
        return play(NAME, [Waiter()] * 2, len(seats), game=seats.batch.game, seed=rng).events["poked"][..., 0]

    def act(self, seats: Seats, memory: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        sides = seats.take(seats.batch.sides)
        distance = sum(np.abs(sides[axis].astype(int) - sides[f"poke_{axis}"]) for axis in ("row", "col"))
        waits = ~sides["water_ready"] & (distance == 1) & ~memory[seats.batch.cycle]
        return np.where(waits, STAY, Hasty().act(seats, None, rng)[0]), memory


@kernel
def _toward(side: Record, row: int, col: int) -> int:
    """Returns the move that takes a side's agent towards a tile, along the columns first."""
    if side.col != col:
        return RIGHT if side.col < col else LEFT
    return DOWN if side.row < row else UP


@kernel
def _choose(side: Record, partner: Record, patient: bool, window: int, rows: int) -> int:
    """Returns the action of the agent on `side`. A `patient` one waits beside its port for the partner."""
    if side.water_ready:
        arrived = side.row == side.water_row and side.col == side.water_col
        return STAY if arrived else _toward(side, side.water_row, side.water_col)
    if port_distance(side) == 0:
        return DOWN if side.row < rows - 1 else UP
    in_time = not partner.water_ready and port_distance(partner) + partner.pause <= window
    if patient and port_distance(side) == 1 and partner.poke_age == NO_POKE and not in_time:
        return STAY
    return _toward(side, side.poke_row, side.poke_col)


@kernel
def _walk(sides: Array, patient: bool, window: int, rows: int) -> Array:
    """Returns the scripted action of every seat of every episode, laid flat."""
    actions = np.empty(sides.size, np.int64)
    for episode in range(len(sides)):
        for seat in range(2):
            side, partner = sides[episode, seat], sides[episode, 1 - seat]
            actions[2 * episode + seat] = _choose(side, partner, patient, window, rows)
    return actions
