"""The cross-play matrix, which holds each agent's mean return beside each partner."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.game.players import Player
from coop_envs.game.teams import focal_seat, with_teammates
from coop_envs.scoring.cross_play import cross_play
from coop_envs.scoring.intervals import episode_interval
from coop_envs.tasks.task import Task

STEPS_PER_MEETING = 5000
"""Unless told how many episodes, an agent plays about so many steps with a partner, in ten episodes or more."""


class CrossPlay(NamedTuple):
    """Each agent's return beside each of the agents."""

    names: list[str]
    returns: Array
    """Indexed [agent, partner, (mean, low, high)], with the ends of the 95% interval. NaN was not played."""
    game: Any
    """The game that was played."""
    episodes: int
    """The number of episodes that each agent played with each partner."""
    steps: int
    """The length of episode to which the returns are scaled."""


def cross_play_matrix(
    task: Task,
    agents: Mapping[str, Player],
    seed: int,
    game: Any,
    episodes: int | None = None,
    on_row: Callable[[], None] = lambda: None,
) -> CrossPlay:
    """Plays each of the named agents beside each. `on_row` is called when an agent has met all its partners."""
    played, count, steps = meeting(task, game, episodes)
    seats = task.rules.checked_spaces(game).seats
    teams = with_teammates(list(agents.values()), game, seats)
    estimates = np.full((len(agents), len(agents), 3), np.nan)  # NaN stays where a seat lacks an agent
    for row, agent in zip(estimates, agents.values(), strict=True):
        other_seats = set(range(seats)) - {focal_seat(agent, game)}
        whole = [i for i, team in enumerate(teams) if game.symmetric or all(map(team.suits, other_seats))]
        # Meetings that are played apart have the same luck. A pool's are many and small, so they share a batch.
        batches = [[index] for index in whole] if episodes else [whole]
        for batch in filter(None, batches):
            (returns,) = cross_play(task, [agent], [teams[index] for index in batch], count, played, seed)
            row[batch] = [(by_episode.mean(), *episode_interval(by_episode)) for by_episode in returns]
        on_row()
    return CrossPlay(list(agents), estimates * steps / played.max_cycles, played, count, steps)


def mean_returns(task: Task, agents: Sequence[Player], partners: Sequence[Player], seed: int) -> Array:
    """Returns the mean return in an episode of the task's standard length, indexed [agent, partner]."""
    played, episodes, steps = meeting(task, task.settings())
    returns = cross_play(task, agents, partners, episodes, played, seed)
    return np.asarray(returns.mean(axis=2) * steps / played.max_cycles)


def meeting(task: Task, game: Any, episodes: int | None = None) -> tuple[Any, int, int]:
    """Returns the game that an agent plays with a partner, the episodes, and the steps that returns are scaled to.

    A task's long episodes take the place of its standard ones, but not of a length that the user has set.
    """
    steps = game.max_cycles
    if task.long_episode and steps == task.settings().max_cycles:
        game = game.changed({"max_cycles": task.long_episode})
    return game, episodes or max(STEPS_PER_MEETING // game.max_cycles, 10), steps
