"""The measures of a whole group's episode, after Perolat et al. (2017). Totals are indexed [episode, seat]."""

from collections.abc import Mapping

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.scoring import league
from coop_envs.tasks.task import Metric


def team_apples(totals: Mapping[str, Array]) -> Array:
    return np.asarray(totals["return"].sum(axis=1))


def equality(totals: Mapping[str, Array]) -> Array:
    """Returns one minus the Gini coefficient of the players' apples, or NaN if nobody ate."""
    return np.where(team_apples(totals) > 0, league.equality(totals["return"]), np.nan)


def sustainability(totals: Mapping[str, Array]) -> Array:
    """Returns the mean step at which the episode's apples were eaten, or NaN if nobody ate."""
    return np.asarray(totals["apple_steps"].sum(axis=1) / team_apples(totals))


def players_hit(totals: Mapping[str, Array]) -> Array:
    return np.asarray(totals["was_hit"].sum(axis=1))


def cells_cleaned(totals: Mapping[str, Array]) -> Array:
    return np.asarray(totals["cleaned"].sum(axis=1))


_NOT_NEGATIVE = (0.0, np.inf)
METRICS = (
    Metric("team_apples", "Apples of the team", _NOT_NEGATIVE, from_episode=team_apples),
    Metric("equality", "Equality", (0.0, 1.0), from_episode=equality),
    Metric("sustainability", "Mean step of eating", _NOT_NEGATIVE, from_episode=sustainability),
    Metric("players_hit", "Players hit", _NOT_NEGATIVE, from_episode=players_hit, headline=False),
)
CELLS_CLEANED = Metric(
    "cells_cleaned", "Cells cleaned by the team", _NOT_NEGATIVE, from_episode=cells_cleaned
)
