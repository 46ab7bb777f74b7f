"""Intervals and paired tests over replicates: seeds, pairs or episodes, and never time steps."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # It loads scipy.stats, which is slow, only when that is used.
from numpy.typing import ArrayLike

from coop_analysis.errors import DataError, NotEnoughData

FEWEST_PAIRS = 6
MOST_FOR_EXACT = 200


class Estimate(NamedTuple):
    """A mean `value` over `n` replicates, with its 95% `interval`, which is None for a single replicate."""

    value: float
    interval: tuple[float, float] | None
    n: int


def mean_interval(values: ArrayLike) -> Estimate:
    """Returns the mean of independent replicates, with Student's 95% interval.

    Args:
        values: One number for each replicate, such as a seed or a pair.

    Example:
        >>> mean_interval([1, 2, 3]).value
        2.0
    """
    sample = _finite(values).ravel()
    if not len(sample):
        raise NotEnoughData("there are no replicates")
    mean = float(sample.mean())
    if len(sample) < 2:
        return Estimate(mean, None, 1)
    half = float(margin(sample))
    return Estimate(mean, (mean - half, mean + half), len(sample))


def margin(replicates: np.ndarray) -> np.ndarray:
    """Returns half the width of Student's 95% interval for the mean along the first axis."""
    count = len(replicates)
    quantile = scipy.special.stdtrit(count - 1, 0.975)
    return np.asarray(quantile * replicates.std(axis=0, ddof=1) / np.sqrt(count))


def difference_interval(first: ArrayLike, second: ArrayLike) -> tuple[float, tuple[float, float], float]:
    """Returns the difference of two independent samples' means, Welch's 95% interval, and the two-sided p.

    Args:
        first: One number for each replicate of the first group.
        second: The same for the group whose mean is subtracted.
    """
    from statsmodels.stats.weightstats import CompareMeans  # SciPy's test warns about a constant sample.

    samples = [_finite(first).ravel(), _finite(second).ravel()]
    if min(map(len, samples)) < 2:
        raise NotEnoughData("a difference's interval needs two replicates on each side")
    difference = float(samples[0].mean() - samples[1].mean())
    welch = CompareMeans.from_data(*samples)
    rounding = 1e-12 * max(np.abs(sample).max() for sample in samples)
    if welch.std_meandiff_separatevar <= rounding:  # As in a game without chance, where t would be NaN.
        return difference, (difference, difference), float(abs(difference) <= rounding)
    low, high = map(float, welch.tconfint_diff(usevar="unequal"))
    return difference, (low, high), float(welch.ttest_ind(usevar="unequal")[1])


def paired_test(first: ArrayLike, second: ArrayLike = 0) -> float:
    """Returns the two-sided p of Wilcoxon's signed rank test, which is exact for up to 200 pairs, also with ties.

    Args:
        first: One number for each pair.
        second: The matching numbers, or one number for all. Pairs that do not differ are left out.
    """
    differences = np.subtract(first, second, dtype=float)
    if np.size(differences) < FEWEST_PAIRS:
        raise NotEnoughData(f"p < 0.05 takes {FEWEST_PAIRS} pairs, not {np.size(differences)}")
    differences = _finite(differences)[differences != 0]
    if len(differences) > MOST_FOR_EXACT:
        return float(scipy.stats.wilcoxon(differences).pvalue)
    ranks = _doubled_ranks(np.abs(differences))
    ways = np.zeros(ranks.sum() + 1)  # How many choices of signs give each sum of the positive ranks.
    ways[0] = 1
    for rank in ranks:
        ways[rank:] = ways[rank:] + ways[:-rank]
    return _two_sided(ways, ranks[differences > 0].sum())


def unpaired_test(first: ArrayLike, second: ArrayLike) -> float:
    """Returns the two-sided p of the Mann-Whitney test, which is exact for up to 200 values, also with ties.

    Args:
        first: One number for each member of the first group.
        second: The same for the other group.
    """
    if min(np.size(first), np.size(second)) < 4:
        raise NotEnoughData("each of the two groups needs four members")
    smaller, larger = sorted([_finite(first).ravel(), _finite(second).ravel()], key=len)
    if len(smaller) + len(larger) > MOST_FOR_EXACT:
        return float(scipy.stats.mannwhitneyu(smaller, larger).pvalue)
    # SciPy's exact method ignores ties, and its permutations would take years for a cohort.
    ranks = _doubled_ranks(np.r_[smaller, larger])
    ways = np.zeros((len(smaller) + 1, ranks.sum() + 1))  # Counts subsets by their size and sum of ranks.
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] = ways[1:, rank:] + ways[:-1, :-rank]
    return _two_sided(ways[-1], ranks[: len(smaller)].sum())


def _doubled_ranks(values: np.ndarray) -> np.ndarray:
    """Returns twice the ranks, which are whole numbers even where ties share a rank."""
    return np.asarray(2 * scipy.stats.rankdata(values), int)


def _two_sided(ways: np.ndarray, observed: int) -> float:
    """Returns twice the smaller tail at `observed`, where `ways` counts the outcomes with each value of a statistic."""
    return float(min(2 * min(ways[: observed + 1].sum(), ways[observed:].sum()) / ways.sum(), 1))


def repeated_measures_anova(values: ArrayLike, factors: Sequence[str]) -> dict[str, float]:
    """Returns the p of each factor, and of each interaction under a name such as `day x condition`.

    Args:
        values: The measurements, indexed [subject, first factor, second factor, ...].
        factors: The factors' names, in the order of the axes.
    """
    import pandas as pd
    from statsmodels.stats.anova import AnovaRM

    table = _checked_repeated_measures(values, len(factors))
    names = [f"factor_{axis}" for axis in range(len(factors))]
    long = pd.DataFrame(np.indices(table.shape).reshape(table.ndim, -1).T, columns=["subject", *names])
    fitted = AnovaRM(long.assign(value=table.ravel()), "value", "subject", names).fit().anova_table
    labels = dict(zip(names, factors, strict=True))
    terms = [" x ".join(labels[name] for name in term.split(":")) for term in fitted.index]
    return dict(zip(terms, fitted["Pr > F"].tolist(), strict=True))


def tukey_test(values: ArrayLike) -> dict[tuple[int, int], float]:
    """Returns the p of Tukey's test for each two conditions' indices, with the repeated-measures error.

    Args:
        values: The measurements, indexed [subject, condition].
    """
    table = _checked_repeated_measures(values, 1)
    subjects, conditions = table.shape
    means = table.mean(axis=0)
    freedom = (subjects - 1) * (conditions - 1)
    residuals = table - table.mean(axis=1, keepdims=True) - means + means.mean()
    error = np.sqrt(np.square(residuals).sum() / freedom / subjects)
    return {
        (a, b): float(scipy.stats.studentized_range.sf(abs(means[a] - means[b]) / error, conditions, freedom))
        for a, b in itertools.combinations(range(conditions), 2)
    }


def _finite(values: ArrayLike) -> np.ndarray:
    if not np.isfinite(numbers := np.asarray(values, float)).all():
        raise DataError("every value must be finite")
    return numbers


def _checked_repeated_measures(values: ArrayLike, factors: int) -> np.ndarray:
    table = _finite(values)
    if table.ndim != 1 + factors:
        raise DataError(f"values must have one axis of subjects and {factors} of conditions")
    if len(table) < 3 or min(table.shape) < 2 or not np.ptp(table - table.mean(axis=0), axis=1).any():
        raise NotEnoughData("this test needs three subjects who differ, and two conditions")
    return table
