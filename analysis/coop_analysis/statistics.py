"""Intervals over replicates: seeds, pairs or episodes, and never time steps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    """The 95% interval, or None where there are too few replicates for one."""
    n: int


def mean_interval(values: ArrayLike) -> Estimate:
    """The mean of independent replicates, with Student's 95% interval."""
    sample = np.asarray(values, float).ravel()
    if not len(sample) or not np.isfinite(sample).all():
        raise ValueError("a mean needs at least one value, and all must be finite")
    mean = float(sample.mean())
    if len(sample) < 2:
        return Estimate(mean, None, 1)
    half = float(margin(sample))
    return Estimate(mean, (mean - half, mean + half), len(sample))


def margin(replicates: np.ndarray) -> np.ndarray:
    """Half the width of Student's 95% interval for the mean along the first axis."""
    count = len(replicates)
    return np.asarray(special.stdtrit(count - 1, 0.975) * replicates.std(axis=0, ddof=1) / np.sqrt(count))
