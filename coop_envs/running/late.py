"""Measures the end of a population's run for a sweep: how it varies, drifts and splits by rule."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.population import settling
from coop_envs.population.population import Population
from coop_envs.running.simulation import Simulation

LATE_SAMPLES = 200
SERIES_POINTS = 100


def run_in_detail(population: Population, steps: int) -> dict[str, Any]:
    """Plays a new population, and returns its summary, its mean measures in the late window and a thinned series."""
    cooperation = np.empty(steps)
    window = math.ceil(steps * population.late_share)
    values = {0: population.learned_values()}
    for step in settling.block_edges(steps, 1).tolist():
        if 0 < step <= steps - window:
            population.advance_into(cooperation[population.steps : step])
            values[step] = population.learned_values()
    population.advance_into(cooperation[population.steps : steps - window])
    # An odd stride, so that a pattern that blinks is seen in both its phases.
    rows = population.advance_measuring(cooperation[-window:], window // LATE_SAMPLES | 1)
    values[steps] = population.learned_values()
    samples = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if name != "step":
                samples[name].append(value)
    edges = _series_edges(steps)
    return {
        **Simulation(cooperation, population, []).summary(),
        **{name: math.fsum(values) / len(values) for name, values in samples.items()},
        **_steadiness(cooperation, window, values),
        "series_steps": edges[1:],
        "series": np.add.reduceat(cooperation, edges[:-1]) / np.diff(edges),
    }


def _steadiness(cooperation: Array, window: int, values: dict[int, float]) -> dict[str, float]:
    """Returns how cooperation varies and drifts in its last `window` steps, and whether the run has settled.

    `values` holds the sum of the players' learned values by step, from step 0.
    """
    late = cooperation[-window:]
    before = cooperation[-2 * window : -window]
    drift = float(late.mean() - before.mean()) if len(before) else math.nan
    columns = {
        "cooperation_variance": float(late.var()),
        "drift": drift,
        "trend": settling.cooperation_trend(cooperation).slope,
    }
    settled = settling.is_level(cooperation, window)
    steps, sums = np.array(list(values.items())).T
    # Learners can hold cooperation level for a long time, while their values move towards a change of mind.
    if np.ptp(sums):
        learning = settling.value_trend(steps[1:], sums[1:] - sums[0])
        columns["value_trend"] = learning.slope
        settled = settled and learning.is_level(settling.MOST_VALUE_TREND)
    return columns | {"settled": float(settled)}


def _series_edges(steps: int) -> Array:
    """Returns the steps that bound the thinned series' bins: half evenly spaced, half logarithmically for the start."""
    half = SERIES_POINTS // 2
    return np.unique(np.r_[np.geomspace(1, steps, half), np.linspace(0, steps, half + 1)].round().astype(int))
