"""Plays teams by themselves, and with a visitor in one seat. A team has a player for every seat of the game."""

import math
from collections.abc import Sequence

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.settings import GameSettings
from coop_envs.game.players import Player
from coop_envs.game.seating import OPEN
from coop_envs.game.teams import group_by_seat, player_for
from coop_envs.scoring.rollout import Totals, play_totals
from coop_envs.tasks.task import Task


def teams(players: Sequence[Player], seats: int, symmetric: bool = False) -> Array:
    """Returns the teams that these players form, as indices by [team, seat].

    Agents that trained one to a seat stay together. Others that suit every seat each fill a team alone. Where the
    seats differ, one that no member of a team trained in is `OPEN`.
    """
    rows: list[list[int]] = []
    first = 0
    for team in group_by_seat(players):
        indices = {id(member): first + place for place, member in enumerate(team)}
        is_whole = {member.seat for member in team} == set(range(seats))
        suit_all = symmetric or all(member.suits(seat) for member in team for seat in range(seats))
        if suit_all and not is_whole:
            rows += [[index] * seats for index in indices.values()]
        else:
            rows.append([indices.get(id(player_for(team, seat)), OPEN) for seat in range(seats)])
        first += len(team)
    return np.array(rows, int).reshape(-1, seats)


def whole_teams(players: Sequence[Player], seats: int, symmetric: bool) -> Array:
    """Returns those of the `teams` that have a player for every seat."""
    formed = teams(players, seats, symmetric)
    return np.asarray(formed[(formed != OPEN).all(axis=1)])


def play_within_teams(
    task: Task, game: GameSettings, players: Sequence[Player], episodes: int, rng: np.random.Generator
) -> Totals:
    """Plays the whole teams that these players form in turn, without strangers, and returns each episode's totals."""
    formed = whole_teams(players, task.rules.checked_spaces(game).seats, game.symmetric)
    return play_totals(task, game, players, formed[np.arange(episodes) % len(formed)], rng)


def in_whole_rounds(episodes: int, per_round: int) -> int:
    """Returns the number of episodes, rounded up to two or more whole rounds of `per_round` episodes."""
    return per_round * max(math.ceil(episodes / per_round), 2)


def visit(
    task: Task,
    game: GameSettings,
    visitors: Sequence[Player],
    hosts: Sequence[Sequence[Player]],
    seats: Sequence[int],
    episodes: int,
    seating_rng: np.random.Generator,
    game_rng: np.random.Generator,
) -> dict[int, dict[str, Array]]:
    """Plays episodes in each of which one of the `visitors` takes one of the `seats` in a team of one of the `hosts`.

    Each host is a list of players that form whole teams. `seating_rng` draws who sits where, and `game_rng` the rest.
    Where the seats differ, the episodes are rounded up to two or more rounds, each with a visit to every seat.

    Returns:
        By the index of each host that was met: the visitor's `return`, the mean return of the `others`, and the
        `steps`, for each episode. Where the seats differ, each entry is the mean over a round.
    """
    seat_count = task.rules.checked_spaces(game).seats
    everyone = list(visitors)
    host_teams = []
    for host in hosts:
        host_teams.append(len(everyone) + whole_teams(host, seat_count, game.symmetric))
        everyone += host
    host_of_team = np.repeat(np.arange(len(hosts)), list(map(len, host_teams)))
    visiting_teams = teams(visitors, seat_count, game.symmetric)
    visiting_teams = visiting_teams[(visiting_teams[:, seats] != OPEN).all(axis=1)]

    per_round = 1 if game.symmetric else len(seats)
    rows = np.arange(in_whole_rounds(episodes, per_round))
    seat = seating_rng.permutation(seats)[rows % len(seats)]
    team = seating_rng.permutation(len(host_of_team))[rows // len(seats) % len(host_of_team)]
    seating = np.concatenate(host_teams)[team]
    seating[rows, seat] = seating_rng.choice(visiting_teams, len(rows))[rows, seat]

    totals = play_totals(task, game, everyone, seating, game_rng)
    returns = totals["return"][rows, seat]
    others = (totals["return"].sum(axis=1) - returns) / (seat_count - 1)
    scores = {"return": returns, "others": others, "steps": totals["steps"][rows, seat]}
    by_host = {}
    for index in np.unique(host_of_team[team]).tolist():
        rounds = rows[host_of_team[team] == index].reshape(-1, per_round)
        by_host[index] = {name: values[rounds].mean(axis=1) for name, values in scores.items()}
    return by_host


def equality(returns: Array) -> Array:
    """Returns one minus the Gini coefficient over the last axis (Perolat et al. 2017).

    It divides by the returns' absolute values, so that it lies between 1 / seats and 1 where some are negative.
    """
    seats = returns.shape[-1]
    gaps = np.sort(returns) @ (2 * np.arange(seats) - seats + 1)
    size = seats * np.abs(returns).sum(axis=-1)
    return np.asarray(1 - gaps / np.where(size > 0, size, 1))
