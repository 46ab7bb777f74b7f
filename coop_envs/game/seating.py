"""Who sits where. A seating is indexed [episode, seat], and holds each seat's index into a list of players."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_count
from coop_envs.game.batched_game import BatchedGame
from coop_envs.game.players import Player, Seats, checked_actions

OPEN = -1
"""In a seating, this marks a seat that no player holds, so its actions come from the caller."""


@dataclass
class Sitter:
    """One player at a table, with the seats that it holds, its generator and its present memory."""

    player: Player
    seats: Seats
    rng: np.random.Generator
    memory: Any


class Table:
    """Players at their seats of one batch, with their memories and generators.

    `seating` holds an index into `players` for each [episode, seat], and `rngs` a generator for each player.
    With `last`, the table of an environment's previous episode, players may keep what they have learned.
    """

    def __init__(
        self,
        batch: BatchedGame[Any],
        players: Sequence[Player],
        seating: Array,
        rngs: Sequence[np.random.Generator],
        last: "Table | None" = None,
    ) -> None:
        self.batch = batch
        self.sitters: dict[int, Sitter] = {}
        for index, (player, rng) in enumerate(zip(players, rngs, strict=True)):
            seats = Seats(batch, np.flatnonzero(seating == index))
            if not len(seats):
                continue
            if last and index in last.sitters:
                memory = player.restart(seats, last.sitters[index].memory, rng)
            else:
                memory = player.start(seats, rng)
            self.sitters[index] = Sitter(player, seats, rng, memory)

    def actions(self) -> Array:
        """Lets every player act, and returns the checked actions, indexed [episode, seat]. Open seats get 0."""
        actions = self.batch.no_actions()
        width = actions[0, 0].size
        flat = actions.reshape(-1) if width == 1 else actions.reshape(-1, width)  # one axis is indexed faster
        for sitter in self.sitters.values():
            answer = sitter.player.act(sitter.seats, sitter.memory, sitter.rng)
            if not isinstance(answer, tuple) or len(answer) != 2:
                raise InputError(f"{sitter.player.label}.act() must return (actions, memory)")
            chosen, sitter.memory = answer
            checked = checked_actions(sitter.player, chosen, sitter.seats)
            flat[sitter.seats.places] = checked.reshape(-1, *flat.shape[1:])
        return actions


def seating_with_partners(partners: Array, seats: int, focal: Sequence[int], focal_players: Any) -> Array:
    """Returns a seating with `focal_players` in the `focal` seats, and `partners[episode]` in all the others."""
    seating = np.repeat(partners[:, None], seats, axis=1)
    seating[:, list(focal)] = focal_players
    return seating


def balanced_draws(choices: int, count: int, rng: np.random.Generator) -> Array:
    """Returns `count` shuffled integers below `choices`, in which all come equally often, within one."""
    rounds = [rng.permutation(choices) for _ in range(math.ceil(count / choices))]
    return np.array(rounds, int).ravel()[:count]


def scaled_counts(counts: Sequence[int], seats: int) -> Array:
    """Shares out the seats in proportion to the counts, and gives each count at least one.

    This is Webster's method of apportionment, which returns the counts themselves if they add up to `seats`.
    """
    if seats < len(counts):
        raise InputError(f"{len(counts)} kinds of player do not fit into {seats} seats")
    priorities = np.divide.outer(counts, np.arange(1, seats) + 0.5)
    winners = np.argsort(-priorities, axis=None, kind="stable")[: seats - len(counts)]
    return 1 + np.bincount(winners // max(seats - 1, 1), minlength=len(counts))


def checked_focal(focal: Sequence[int], seats: int) -> list[int]:
    """Returns the focal seats as a list, and refuses repeats and seats that the game does not have."""
    chosen = [check_count("a focal seat", seat, 0, seats - 1) for seat in focal]
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"focal must list one or more different seats, not {chosen}")
    return chosen
