"""What a nose-poke player is, and the scripted ones."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from coop_envs.compiled import Array, Record, kernel
from coop_envs.nose_poke.batch import NosePokeBatch
from coop_envs.nose_poke.rules import DOWN, LEFT, NO_POKE, RIGHT, STAY, UP


class Player(Protocol):
    """Plays some places of a batch, where a place is `2 * episode + seat`. The caller holds the memory."""

    def start(self, batch: NosePokeBatch, places: Array, rng: np.random.Generator) -> Any:
        """The memory with which these episodes begin."""

    def act(self, batch: NosePokeBatch, places: Array, memory: Any) -> Array:
        """One action for each place. Updates `memory` in place."""


@dataclass(frozen=True)
class Hasty:
    """Walks a shortest path, columns first, to its water if that is ready, and otherwise to its poke port.

    On the port with no water ready, it steps off to poke again. It reads the true state.
    """

    def start(self, batch: NosePokeBatch, places: Array, rng: np.random.Generator) -> None:
        return None

    def act(self, batch: NosePokeBatch, places: Array, memory: None) -> Array:
        patient = isinstance(self, Waiter)
        return _walk(batch.sides, patient, batch.game.window, batch.game.rows)[places]

    def actions(self, env: Any) -> dict[str, int]:
        """This player's action for each agent of a PettingZoo environment."""
        chosen = self.act(env.unwrapped.batch, np.arange(2), None)
        return dict(zip(env.possible_agents, chosen.tolist(), strict=True))


class Waiter(Hasty):
    """Plays as `Hasty`, but stays one tile short of the port until its partner has poked or can in time."""


@kernel
def _port_distance(side: Record) -> int:
    return int(abs(side.row - side.poke_row) + abs(side.col - side.poke_col))


@kernel
def _toward(side: Record, row: int, col: int) -> int:
    if side.col != col:
        return RIGHT if side.col < col else LEFT
    return DOWN if side.row < row else UP


@kernel
def _choose(own: Record, partner: Record, patient: bool, window: int, rows: int) -> int:
    if own.water_ready:
        arrived = own.row == own.water_row and own.col == own.water_col
        return STAY if arrived else _toward(own, own.water_row, own.water_col)
    if _port_distance(own) == 0:
        return DOWN if own.row < rows - 1 else UP
    in_time = not partner.water_ready and _port_distance(partner) + partner.pause <= window
    if patient and _port_distance(own) == 1 and partner.poke_age == NO_POKE and not in_time:
        return STAY
    return _toward(own, own.poke_row, own.poke_col)


@kernel
def _walk(sides: Array, patient: bool, window: int, rows: int) -> Array:
    actions = np.empty(sides.size, np.int64)
    for episode in range(len(sides)):
        for seat in range(2):
            own, partner = sides[episode, seat], sides[episode, 1 - seat]
            actions[2 * episode + seat] = _choose(own, partner, patient, window, rows)
    return actions
