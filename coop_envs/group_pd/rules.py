"""The rules of the group dilemma, compiled."""

from typing import NamedTuple

import numpy as np

from coop_envs.compiled import Array, kernel
from coop_envs.group_pd.settings import Game
from coop_envs.streams import below, draw_keys

LEVEL, MEAN, PAYOFF, PROGRESS = range(4)
"""An observation: own last level, the group's last mean, own last payoff, and the share of games played."""


class Hall(NamedTuple):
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


def make_hall(game: Game, rng: np.random.Generator) -> Hall:
    constants = (game.group_size, game.games, game.gain, game.cost, game.start_level, game.carry_over)
    hall = Hall(draw_keys(rng), *constants, np.empty(game.agents, np.uint32))
    regroup(hall, 0)
    return hall


def first_observations(game: Game) -> Array:
    return np.tile(np.array([game.start_level, game.start_level, 0, 0], np.float32), (game.agents, 1))


@kernel
def regroup(hall: Hall, time_step: int) -> None:
    """A Fisher-Yates shuffle that depends on the time step alone."""
    seats = hall.seats
    for agent in range(len(seats)):
        place = below(hall.key, time_step * len(seats) + agent, agent + 1)
        seats[agent] = seats[place]
        seats[place] = agent


@kernel
def play(hall: Hall, round_: int, levels: Array, observations: Array, payoffs: Array) -> None:
    """One game in every group. After a group's last, the observations are those of the next groups."""
    seats, size, played = hall.seats, hall.group_size, (round_ + 1) % hall.games
    progress = played / hall.games
    for group in range(len(seats) // size):
        members, total = seats[group * size : (group + 1) * size], 0.0
        for agent in members:
            total += levels[agent]
        mean = total / size
        for agent in members:
            payoffs[agent] = payoff = hall.gain * mean - hall.cost * levels[agent]
            observations[agent, LEVEL], observations[agent, MEAN] = levels[agent], mean
            observations[agent, PAYOFF], observations[agent, PROGRESS] = payoff, progress
    if played == 0:
        regroup(hall, (round_ + 1) // hall.games)
        for agent in range(0 if hall.carry_over else len(seats)):
            observations[agent, LEVEL] = observations[agent, MEAN] = hall.start_level
            observations[agent, PAYOFF] = 0
