"""Whether a run has settled, judged by its trend over logarithmic time against the noise around that trend.

Populations slow down as they go, so equal factors of time bring changes of like size, and equal spans do not.
"""

import math
from typing import NamedTuple

import numpy as np

from coop_envs.core.arrays import Array

BLOCKS_PER_DOUBLING = 10
LEAST_BLOCKS = 5
STANDARD_ERRORS = 3
"""A slope within this many standard errors of zero is taken for noise."""
MOST_TREND = 0.02
"""Cooperation that changes by less than this for each tenfold of time counts as level."""
MOST_VALUE_TREND = 0.1
"""Learned values count as level if each tenfold of time moves them by less than this share of their total change."""


class Trend(NamedTuple):
    """A least-squares slope for each tenfold of time, and its standard error. Both are NaN for too few points."""

    slope: float
    error: float

    def is_level(self, tolerance: float) -> bool:
        """Whether the slope is within the tolerance, or too noisy to tell from zero."""
        return abs(self.slope) <= max(tolerance, STANDARD_ERRORS * self.error)


def block_edges(steps: int, doublings: int) -> Array:
    """Returns the steps that divide a run's last `doublings` of time into blocks of equal logarithmic length."""
    edges = np.geomspace(steps / 2**doublings, steps, doublings * BLOCKS_PER_DOUBLING + 1)
    return np.unique(edges.round().astype(int))


def cooperation_trend(cooperation: Array, doublings: int = 1) -> Trend:
    """Returns the trend of cooperation over the last half of a run or, with 2 doublings, its last three quarters."""
    edges = block_edges(len(cooperation), doublings)
    return _fit(edges[1:], np.add.reduceat(cooperation, edges[:-1]) / np.diff(edges))


def value_trend(steps: Array, changes: Array) -> Trend:
    """Returns the trend of the learned values, given their change since the start at each of these steps."""
    return _fit(steps, changes / (np.abs(changes).max() or 1))


def is_level(cooperation: Array, window: int) -> bool:
    """Whether cooperation shows no trend, or stayed at 0 or 1 throughout the last `window` steps.

    The last half of the run shows a change that has just begun, and the last three quarters a slow one.
    """
    late = cooperation[-window:]
    if late.max() == 0 or late.min() == 1:
        return True
    return all(cooperation_trend(cooperation, doublings).is_level(MOST_TREND) for doublings in (1, 2))


def _fit(steps: Array, values: Array) -> Trend:
    """Returns the least-squares trend of the values against log10 of the steps."""
    if len(steps) < LEAST_BLOCKS:
        return Trend(math.nan, math.nan)
    (slope, _), covariance = np.polyfit(np.log10(steps), values, 1, cov=True)
    return Trend(float(slope), math.sqrt(covariance[0, 0]))
