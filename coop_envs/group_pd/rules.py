"""The rules of the group dilemma, compiled."""

from typing import NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.group_pd.settings import Game
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.native import at
from coop_envs.jit.streams import below

LEVEL, MEAN, PAYOFF, PROGRESS = range(4)
"""An observation: own last level, the group's last mean, own last payoff, and the share of games played."""


class Groups(NamedTuple):
    """The rules' constants, and who sits with whom."""

    key: np.uint64
    group_size: int
    games: int
    gain: float
    cost: float
    start_level: float
    carry_over: bool
    seats: Array
    """The agents, group after group."""


def make_groups(game: Game, key: np.uint64) -> Groups:
    constants = (game.group_size, game.games, game.gain, game.cost, game.start_level, game.carry_over)
    groups = Groups(key, *constants, np.empty(game.agents, np.uint32))
    regroup(key, groups.seats, 0)
    return groups


def first_observations(game: Game) -> Array:
    return np.tile(np.array([game.start_level, game.start_level, 0, 0], np.float32), (game.agents, 1))


@kernel
def regroup(key: np.uint64, seats: Array, time_step: int) -> None:
    """A Fisher-Yates shuffle that depends on the time step alone."""
    for agent in range(len(seats)):
        place = below(key, time_step * len(seats) + agent, agent + 1)
        seats[agent] = seats[place]
        seats[place] = agent


@inlined
def group_means(size: int, levels: Array, means: Array) -> None:
    """Each seat's group's mean level. Both arrays are in the order of the seats."""
    given = at(levels.ctypes.data, np.float64)
    shared = at(means.ctypes.data, np.float64)
    for first in range(0, len(levels), size):
        total = 0.0
        for seat in range(first, first + size):
            total += given[seat]
        for seat in range(first, first + size):
            shared[seat] = total / size


@inlined
def payoff_of(groups: Groups, level: float, mean: float) -> float:
    return groups.gain * mean - groups.cost * level


@inlined
def part(groups: Groups, observations: Array) -> None:
    """What the agents see when their groups have played their last game."""
    for agent in range(0 if groups.carry_over else len(observations)):
        observations[agent, LEVEL] = observations[agent, MEAN] = groups.start_level
        observations[agent, PAYOFF] = 0


@kernel
def play_episodes(
    groups: Groups, keys: Array, seats: Array, round_: int, levels: Array, observations: Array, payoffs: Array
) -> None:
    """One game in every group of each episode, which has its own key and seats.

    The arrays are indexed by episode first. After a group's last game, the seats and observations are those
    of the next groups.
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
            part(groups, observations[episode])
