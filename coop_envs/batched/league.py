"""Teams by themselves and beside each other. A team is a player for every seat, as a pair that trained together."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from coop_envs.batched.network import Network
from coop_envs.batched.players import Player
from coop_envs.batched.rollout import Totals, play_totals
from coop_envs.core.compiled import Array
from coop_envs.core.settings import GameSettings

if TYPE_CHECKING:
    from coop_envs.tasks import Task


class Meeting(NamedTuple):
    """Means over a visitor's episodes with one host."""

    own: float
    others: float
    """The return of each of the other seats."""
    steps: float


def teams(players: Sequence[Player], seats: int) -> Array:
    """Indices of players, by [team, seat]. Those that did not train one to a seat each fill a team alone."""
    indices = np.arange(len(players))
    trained_in = [getattr(player, "seat", None) for player in players]
    if len(players) % seats == 0 and trained_in == (indices % seats).tolist():
        return indices.reshape(-1, seats)
    return np.repeat(indices[:, None], seats, axis=1)


def fits_every_seat(player: Player) -> bool:
    """Whether it is one network for all seats, or a policy that names no seat."""
    return player.notes.get("shared") == "true" if isinstance(player, Network) else player.seat is None


def in_seat(player: Player, seat: int) -> Player:
    """A copy whose own seat is this one."""
    seated: Any = copy.copy(player)
    seated.seat = seat
    return cast(Player, seated)


def own_play(
    task: "Task", game: GameSettings, players: Sequence[Player], episodes: int, rng: np.random.Generator
) -> Totals:
    """Each of these players' teams by itself, in turn."""
    own = teams(players, task.rules.checked_spaces(game).seats)
    return play_totals(task, game, players, own[np.arange(episodes) % len(own)], rng)


def visit(
    task: "Task",
    game: GameSettings,
    players: Sequence[Player],
    hosts: Sequence[Sequence[Player]],
    episodes: int,
    rng: np.random.Generator,
) -> dict[int, Meeting]:
    """In each episode, one of `players` takes its own seat in a team of one of the `hosts`.

    Where the seats differ, `episodes` is rounded up, so that each host is met equally often in every seat.
    The result is by the index of each host that was met.
    """
    seats = task.rules.checked_spaces(game).seats
    if not game.symmetric:
        episodes += -episodes % seats
    everyone = list(players)
    host_teams = []
    for host in hosts:
        host_teams.append(len(everyone) + teams(host, seats))
        everyone += host
    host_of_team = np.repeat(np.arange(len(hosts)), list(map(len, host_teams)))
    rows = np.arange(episodes)
    seat = rng.permutation(seats)[rows % seats]
    team = rng.permutation(len(host_of_team))[rows // seats % len(host_of_team)]
    seating = np.concatenate(host_teams)[team]
    seating[rows, seat] = rng.choice(teams(players, seats), episodes)[rows, seat]
    totals = play_totals(task, game, everyone, seating, rng)
    own = totals["return"][rows, seat]
    others = (totals["return"].sum(axis=1) - own) / (seats - 1)
    scores = np.column_stack([own, others, totals["steps"][rows, seat]])
    met = host_of_team[team]
    return {index: Meeting(*scores[met == index].mean(axis=0).tolist()) for index in np.unique(met).tolist()}


def equality(returns: Array) -> Array:
    """One less the Gini coefficient over the last axis (Perolat et al. 2017).

    It divides by the returns' absolute values, so that it lies between 1 / seats and 1 where some are negative.
    """
    seats = returns.shape[-1]
    gaps = np.sort(returns) @ (2 * np.arange(seats) - seats + 1)
    size = seats * np.abs(returns).sum(axis=-1)
    return np.asarray(1 - gaps / np.where(size > 0, size, 1))
