"""The 95% interval of a mean over seeds, also where runs end in all or nothing."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from coop_analysis import mean_interval
from coop_envs.tasks.task import Metric

WIDEST_SINGLE_OUTCOME = 0.25
"""Seeds that spread over more of the possible range may have ended in different states."""


def seed_interval(values: ArrayLike, metric: Metric) -> tuple[float, float] | None:
    """Returns the 95% interval of a metric's mean over seeds, or None if the seeds say nothing of their spread.

    Student's interval holds for seeds that scatter around one outcome. It fails where a run can end in a state
    that these few seeds have rarely met, such as fixation. A bounded metric then gets Gaffke's interval.
    Seeds in which the metric is undefined, and so NaN, are left out.
    """
    sample = np.asarray(values, float)
    sample = sample[~np.isnan(sample)]
    student = mean_interval(sample).interval if len(sample) else None
    if student is None:
        return None
    low, high = metric.bounds or (-math.inf, math.inf)
    if math.isfinite(high - low):
        shares = np.clip((sample - low) / (high - low), 0, 1)
        if shares.min() == 0 or shares.max() == 1 or np.ptp(shares) > WIDEST_SINGLE_OUTCOME:
            return high - (high - low) * _upper_limit(1 - shares), low + (high - low) * _upper_limit(shares)
    return (max(student[0], low), min(student[1], high)) if np.ptp(sample) else None


def absorbed_counts(cooperation: ArrayLike) -> tuple[int, int]:
    """Counts the runs in whose late window no one cooperated, and those in which everyone did."""
    means = np.asarray(cooperation)
    return int((means == 0).sum()), int((means == 1).sum())


def _upper_limit(shares: np.ndarray) -> float:
    """Returns Gaffke's upper limit for the mean of values between 0 and 1.

    It is a quantile of the mean, with uniform random weights, of the sample and one more value of 1. We take that
    of the beta distribution with this mean's expectation and variance, which is exact for shares of 0 and 1.
    """
    extended = np.append(shares, 1)
    mean = extended.mean()
    variance = extended.var() / (len(extended) + 1)
    if mean == 1:
        return 1.0
    concentration = mean * (1 - mean) / variance - 1
    return float(special.betaincinv(mean * concentration, (1 - mean) * concentration, 0.975))
