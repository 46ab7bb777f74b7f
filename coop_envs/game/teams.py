"""Teams of agents, in which each keeps the seat that it trained in."""

import functools
import logging
from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Space

from coop_envs.core.arrays import Array
from coop_envs.core.settings import GameSettings, check_count
from coop_envs.game.players import Player, Seats
from coop_envs.game.seating import OPEN, Table, scaled_counts

_warn_once = functools.cache(logging.getLogger(__name__).warning)


def group_by_seat(players: Sequence[Player]) -> list[list[Player]]:
    """Splits a list of players into teams, as the agents of several runs are listed one run after another.

    A new team begins with each player whose seat is taken already. A player without a seat is a team by itself.
    """
    teams: list[list[Player]] = []
    for player in players:
        taken = [member.seat for member in teams[-1]] if teams else [None]
        if player.seat is None or None in taken or player.seat in taken:
            teams.append([])
        teams[-1].append(player)
    return teams


def player_for(team: Sequence[Player], seat: int) -> Player | None:
    """Returns the member that trained in this seat, or else the first that suits it, or else None."""
    suitable = [member for member in team if member.suits(seat)]
    return min(suitable, key=lambda member: member.seat != seat, default=None)


def focal_seat(player: Player, game: GameSettings) -> int:
    """Returns the seat in which a player is scored: the one that it trained in, unless all seats are alike."""
    return 0 if game.symmetric else check_count(f"{player.label}'s seat", player.seat or 0, 0, 10**6)


def with_teammates(partners: Sequence[Player], game: GameSettings, seats: int) -> list[Player]:
    """Returns, for each partner, a player that can take all the seats which a focal player leaves.

    That is the partner itself if it suits every seat, and otherwise its `Team` among these partners.
    """
    return [
        partner if game.symmetric or all(map(partner.suits, range(seats))) else Team(partner, team)
        for team in group_by_seat(partners)
        for partner in team
    ]


def warn_of_other_seats(player: Player, seats: Collection[int]) -> None:
    """Logs a warning if the user has put an agent in a seat that it did not train in."""
    if others := [seat for seat in seats if not player.suits(seat)]:
        _warn_once(
            f"An agent that trained in seat {player.seat} plays in seat {others[0]}, although the seats differ. "
            "Give the agents of all seats. If the seats are alike, let the game's `symmetric` return true."
        )


class _Group(Player):
    """Plays several seats as one player, by handing each to one of its `members`."""

    members: Sequence[Player]

    @abstractmethod
    def _assign(self, seats: Seats) -> Array:
        """Returns the index of the member who takes each of these seats."""

    def check_fits(self, game: GameSettings, observation_space: Space[Any], action_space: Space[Any]) -> None:
        for member in self.members:
            member.check_fits(game, observation_space, action_space)

    def start(self, seats: Seats, rng: np.random.Generator) -> Table:
        return self.restart(seats, None, rng)

    def restart(self, seats: Seats, memory: Table | None, rng: np.random.Generator) -> Table:
        """Returns a table at which the members hold the group's seats. It is the group's memory."""
        seating = np.full(seats.batch.rewards.size, OPEN)
        seating[seats.places] = self._assign(seats)
        return Table(seats.batch, self.members, seating, [rng] * len(self.members), memory)

    def act(self, seats: Seats, memory: Table, rng: np.random.Generator) -> tuple[Array, Table]:
        return seats.take(memory.actions()), memory

    def activity(self, memory: Table) -> Array | None:
        return _joined(memory, [sitter.player.activity(sitter.memory) for sitter in memory.sitters.values()])

    def values(self, memory: Table) -> Array | None:
        return _joined(memory, [sitter.player.values(sitter.memory) for sitter in memory.sitters.values()])


class Team(_Group):
    """Hands each seat to the one of its `members` that trained in it.

    `partner` is the member that was drawn for the episode. It stands in where no member suits a seat.
    """

    def __init__(self, partner: Player, members: Sequence[Player]) -> None:
        self.partner = partner
        self.members = members

    def _member(self, seat: int) -> Player:
        return player_for(self.members, seat) or self.partner

    def suits(self, seat: int) -> bool:
        return self._member(seat).suits(seat)

    def identities(self, seats: Collection[int]) -> set[str]:
        return {identity for seat in seats for identity in self._member(seat).identities([seat])}

    def _assign(self, seats: Seats) -> Array:
        assigned = np.full(len(seats), OPEN)
        team_seats = np.unique(seats.seat).tolist()
        for index, member in enumerate(self.members):
            taken = [seat for seat in team_seats if self._member(seat) is member]
            warn_of_other_seats(member, taken)
            assigned[np.isin(seats.seat, taken)] = index
        return assigned


class Mixture(_Group):
    """Shares out its seats of each episode among its `members`, in their order and in proportion to `counts`."""

    def __init__(self, members: Sequence[Player], counts: Sequence[int]) -> None:
        self.members = members
        self.counts = counts

    def identities(self, seats: Collection[int]) -> set[str]:
        return {identity for member in self.members for identity in member.identities(seats)}

    def _assign(self, seats: Seats) -> Array:
        _, sizes = np.unique(seats.episode, return_counts=True)
        members = np.arange(len(self.members))
        by_size = {size: members.repeat(scaled_counts(self.counts, size)) for size in set(sizes)}
        return np.concatenate([by_size[size] for size in sizes])


def _joined(table: Table, arrays: list[Any]) -> Array | None:
    """Returns the members' arrays as one, in the order of the team's seats, if all have one of the same width."""
    if any(array is None for array in arrays) or len({np.shape(array)[1:] for array in arrays}) > 1:
        return None
    order = np.argsort(np.concatenate([sitter.seats.places for sitter in table.sitters.values()]))
    return np.asarray(np.concatenate(arrays)[order])
