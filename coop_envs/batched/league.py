"""Teams by themselves and beside each other. A team is a player for every seat, as a pair that trained together."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from coop_envs.batched.players import Player
from coop_envs.batched.rollout import Totals, play_totals
from coop_envs.batched.seating import OPEN, evenly
from coop_envs.batched.teams import group_by_seat, player_for
from coop_envs.core.compiled import Array
from coop_envs.core.settings import GameSettings

if TYPE_CHECKING:
    from coop_envs.tasks import Task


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


def own_play(task: "Task", game: GameSettings, players: Sequence[Player], episodes: int, seed: int) -> Totals:
    """Returns the totals of each of these players' whole teams by itself, in turn."""
    formed = whole_teams(players, task.rules.checked_spaces(game).seats, game.symmetric)
    seating = formed[np.arange(episodes) % len(formed)]
    return play_totals(task, game, players, seating, np.random.default_rng(seed))


def visit(
    task: "Task",
    game: GameSettings,
    visitors: Sequence[Player],
    hosts: Sequence[Player],
    seats: Sequence[int],
    episodes: int,
    seed: int,
) -> dict[str, Array]:
    """Plays episodes in each of which one visitor takes its seat in a team of the hosts.

    Args:
        task: The task.
        game: Its settings.
        visitors: The players that are scored.
        hosts: Players that form whole teams.
        seats: The seats that the visitors take, in turn.
        episodes: How many. Where the seats differ, they are rounded up to two or more rounds of all `seats`.
        seed: The game's luck follows from it alone, whoever plays.

    Returns:
        The visitor's `return`, the mean return of the `others`, and the `steps`, for each episode. Where the seats
        differ, each entry is the mean over a round, so that all entries are alike.
    """
    count = task.rules.checked_spaces(game).seats
    per_round = 1 if game.symmetric else len(seats)
    rows = np.arange(per_round * max(-(-episodes // per_round), 2))
    draws = np.random.default_rng([seed, 1])
    seat = draws.permutation(seats)[rows % len(seats)]
    host_teams = len(visitors) + whole_teams(hosts, count, game.symmetric)
    seating = host_teams[evenly(len(host_teams), len(rows), draws)]
    visiting_teams = teams(visitors, count, game.symmetric)
    for taken in np.unique(seat):
        candidates = visiting_teams[visiting_teams[:, taken] != OPEN, taken]
        seating[seat == taken, taken] = candidates[evenly(len(candidates), np.sum(seat == taken), draws)]
    totals = play_totals(task, game, [*visitors, *hosts], seating, np.random.default_rng(seed))
    returns = totals["return"][rows, seat]
    others = (totals["return"].sum(axis=1) - returns) / (count - 1)
    by_episode = {"return": returns, "others": others, "steps": totals["steps"][rows, seat]}
    return {name: values.reshape(-1, per_round).mean(axis=1) for name, values in by_episode.items()}


def equality(returns: Array) -> Array:
    """Returns one minus the Gini coefficient over the last axis (Perolat et al. 2017).

    It divides by the returns' absolute values, so that it lies between 1 / seats and 1 where some are negative.
    """
    seats = returns.shape[-1]
    gaps = np.sort(returns) @ (2 * np.arange(seats) - seats + 1)
    size = seats * np.abs(returns).sum(axis=-1)
    return np.asarray(1 - gaps / np.where(size > 0, size, 1))
