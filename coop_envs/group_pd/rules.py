"""The rules of the group dilemma, compiled."""

from typing import NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.group_pd.settings import Game
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.native import at
from coop_envs.jit.streams import below

LEVEL, MEAN, PAYOFF, PROGRESS = range(4)
"""An observation holds the agent's last level, its group's last mean, its last payoff and the share of games played."""


class Groups(NamedTuple):
    """The game's settings in the form that the kernels read, and the present division into groups."""

    key: np.uint64
    group_size: int
    games: int
    gain: float
    cost: float
    start_level: float
    carry_over: bool
    seats: Array  # the agents' indices, one group after another


def make_groups(game: Game, key: np.uint64) -> Groups:
    constants = (game.group_size, game.games, game.gain, game.cost, game.start_level, game.carry_over)
    return Groups(key, *constants, seats=np.arange(game.agents, dtype=np.uint32))


def first_observations(game: Game) -> Array:
    return np.tile(np.array([game.start_level, game.start_level, 0, 0], np.float32), (game.agents, 1))


@kernel
def regroup(key: np.uint64, seats: Array, time_step: int) -> None:
    """Fills `seats` with a random order of the agents, by a Fisher-Yates shuffle of the key and time step alone."""
    for agent in range(len(seats)):
        place = below(key, time_step * len(seats) + agent, agent + 1)
        seats[agent] = seats[place]
        seats[place] = agent


@inlined
def group_means(size: int, levels: Array, means: Array) -> None:
    """Writes the mean level of each seat's group into `means`. Each `size` seats in a row form a group."""
    seat_levels = at(levels.ctypes.data, np.float64)
    seat_means = at(means.ctypes.data, np.float64)
    for first in range(0, len(levels), size):
        total = 0.0
        for seat in range(first, first + size):
            total += seat_levels[seat]
        for seat in range(first, first + size):
            seat_means[seat] = total / size


@inlined
def payoff_of(groups: Groups, level: float, mean: float) -> float:
    """Returns the payoff of an agent who played `level` in a group whose mean level was `mean`."""
    return groups.gain * mean - groups.cost * level


@inlined
def reset_observations(groups: Groups, observations: Array) -> None:
    """Resets the observations to those before a group's first game, unless the last game is carried over."""
    if groups.carry_over:
        return
    for agent in range(len(observations)):
        observations[agent, LEVEL] = observations[agent, MEAN] = groups.start_level
        observations[agent, PAYOFF] = 0


@kernel
def play_episodes(
    groups: Groups, keys: Array, seats: Array, round_: int, levels: Array, observations: Array, payoffs: Array
) -> None:
    """Plays one game in every group of each episode, and writes the agents' observations and payoffs.

    The arrays are indexed by episode first. After a group's last game, the episode's `seats` are shuffled anew.
    """
    played = (round_ + 1) % groups.games
    progress = played / groups.games
    seated = np.empty(seats.shape[1])
    means = np.empty(seats.shape[1])
    for episode in range(len(keys)):
        for seat in range(len(seated)):
            seated[seat] = levels[episode, seats[episode, seat]]
        group_means(groups.group_size, seated, means)
        seen = at(observations[episode].ctypes.data, np.float32)
        for seat in range(len(seated)):
            agent = seats[episode, seat]
            payoffs[episode, agent] = payoff = payoff_of(groups, seated[seat], means[seat])
            seen[4 * agent + LEVEL] = seated[seat]
            seen[4 * agent + MEAN] = means[seat]
            seen[4 * agent + PAYOFF] = payoff
            seen[4 * agent + PROGRESS] = progress
        if played == 0:
            regroup(keys[episode], seats[episode], (round_ + 1) // groups.games)
            reset_observations(groups, observations[episode])
