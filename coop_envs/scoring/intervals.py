"""The 95% interval of a mean over episodes."""

import numpy as np
from scipy import stats

from coop_envs.core.arrays import Array

CONFIDENCE = 0.95
Interval = tuple[float, float]


def student_interval(mean: float, variance: float, freedom: float) -> Interval:
    """Returns Student's interval around a mean, given the variance of that mean and its degrees of freedom."""
    if not variance:
        return mean, mean
    low, high = stats.t.interval(CONFIDENCE, freedom, mean, np.sqrt(variance))
    return float(low), float(high)


def binomial_interval(values: Array, outcomes: Interval) -> Interval:
    """Returns Clopper and Pearson's interval for the mean of values that are each one of two outcomes."""
    worse, better = outcomes
    successes = int(np.sum(values > (worse + better) / 2))
    low, high = stats.binomtest(successes, len(values)).proportion_ci(CONFIDENCE)
    return float(worse + low * (better - worse)), float(worse + high * (better - worse))


def episode_interval(returns: Array) -> Interval:
    """Returns the interval of the mean of independent episodes.

    It is the exact binomial one for returns of 0 or 1. Otherwise it is Student's, which is widened to hold the
    binomial one if there were only two outcomes.
    """
    outcomes = np.unique(returns).tolist()
    if set(outcomes) <= {0, 1}:
        return binomial_interval(returns, (0, 1))
    if len(outcomes) == 1:
        return outcomes[0], outcomes[0]
    student = student_interval(float(returns.mean()), float(stats.sem(returns)) ** 2, len(returns) - 1)
    if len(outcomes) == 2:
        return hull(student, binomial_interval(returns, (outcomes[0], outcomes[1])))
    return student


def hull(first: Interval, second: Interval) -> Interval:
    """Returns the shortest interval that holds both."""
    return min(first[0], second[0]), max(first[1], second[1])
