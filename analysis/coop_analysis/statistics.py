"""Intervals and paired tests over replicates: seeds, pairs or episodes, and never time steps."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from coop_analysis.errors import DataError, NotEnoughData

FEWEST_PAIRS = 6
MOST_FOR_EXACT = 200


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    """The 95% interval, or None where there are too few replicates for one."""
    n: int


def mean_interval(values: ArrayLike) -> Estimate:
    """The mean of independent replicates, with Student's 95% interval."""
    sample = np.asarray(values, float).ravel()
    if not len(sample):
        raise NotEnoughData("there are no replicates")
    mean = float(_finite(sample).mean())
    if len(sample) < 2:
        return Estimate(mean, None, 1)
    half = float(margin(sample))
    return Estimate(mean, (mean - half, mean + half), len(sample))


def margin(replicates: np.ndarray) -> np.ndarray:
    """Half the width of Student's 95% interval for the mean along the first axis."""
    count = len(replicates)
    return np.asarray(special.stdtrit(count - 1, 0.975) * replicates.std(axis=0, ddof=1) / np.sqrt(count))


def difference_interval(first: ArrayLike, second: ArrayLike) -> tuple[float, tuple[float, float], float]:
    """The difference of two independent samples' means, with Welch's 95% interval and two-sided p."""
    from statsmodels.stats.weightstats import CompareMeans

    samples = [_finite(np.asarray(sample, float).ravel()) for sample in (first, second)]
    if min(map(len, samples)) < 2:
        raise NotEnoughData("a difference's interval needs two replicates on each side")
    difference = float(samples[0].mean() - samples[1].mean())
    means = CompareMeans.from_data(*samples)
    rounding = 1e-12 * max(np.abs(sample).max() for sample in samples)
    if means.std_meandiff_separatevar <= rounding:  # as in a game without chance, where the test gives NaN
        return difference, (difference, difference), float(abs(difference) <= rounding)
    low, high = means.tconfint_diff(usevar="unequal")
    return difference, (float(low), float(high)), float(means.ttest_ind(usevar="unequal")[1])


def paired_test(first: ArrayLike, second: ArrayLike = 0) -> float:
    """The two-sided p of Wilcoxon's matched-pairs signed rank test of `first` against `second`.

    Pairs that do not differ are left out. It is exact, also with ties, for up to 200 pairs.
    """
    from scipy import stats

    differences = np.subtract(first, second, dtype=float)
    if np.size(differences) < FEWEST_PAIRS:
        raise NotEnoughData(f"p < 0.05 takes {FEWEST_PAIRS} pairs, not {np.size(differences)}")
    differences = _finite(differences)[differences != 0]
    if len(differences) > MOST_FOR_EXACT:
        return float(stats.wilcoxon(differences).pvalue)
    ranks = _doubled_ranks(np.abs(differences))
    ways = np.zeros(ranks.sum() + 1)  # to give signs so that the positive ranks have this sum
    ways[0] = 1
    for rank in ranks:
        ways[rank:] = ways[rank:] + ways[:-rank]
    return _two_sided(ways, ranks[differences > 0].sum())


def unpaired_test(first: ArrayLike, second: ArrayLike) -> float:
    """The two-sided p of the Mann-Whitney test between the groups `first` and `second`.

    It is exact, also with ties, for up to 200 values in all. Beyond that it is SciPy's.
    """
    from scipy import stats

    if min(np.size(first), np.size(second)) < 4:
        raise NotEnoughData("each of the two groups needs four members")
    smaller, larger = sorted(
        (_finite(np.asarray(group, float)).ravel() for group in (first, second)), key=len
    )
    if len(smaller) + len(larger) > MOST_FOR_EXACT:
        return float(stats.mannwhitneyu(smaller, larger).pvalue)
    # SciPy's exact method ignores ties, and its permutations would take years for a cohort.
    ranks = _doubled_ranks(np.r_[smaller, larger])
    ways = np.zeros((len(smaller) + 1, ranks.sum() + 1))  # to choose so many values, with this sum of ranks
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] = ways[1:, rank:] + ways[:-1, :-rank]
    return _two_sided(ways[-1], ranks[: len(smaller)].sum())


def _doubled_ranks(values: np.ndarray) -> np.ndarray:
    """Twice the ranks, which are whole numbers even where ties share a rank."""
    from scipy import stats

    return np.asarray(2 * stats.rankdata(values), int)


def _two_sided(ways: np.ndarray, observed: int) -> float:
    """Twice the smaller tail, from the number of ways to each value of a statistic."""
    return float(min(2 * min(ways[: observed + 1].sum(), ways[observed:].sum()) / ways.sum(), 1))


def repeated_measures_anova(values: ArrayLike, factors: Sequence[str]) -> dict[str, float]:
    """The p of each factor and interaction in `values[subject, first factor, second factor, ...]`."""
    import pandas as pd
    from statsmodels.stats.anova import AnovaRM

    table = _subjects(values, len(factors))
    names = [f"factor_{axis}" for axis in range(len(factors))]
    long = pd.DataFrame(np.indices(table.shape).reshape(table.ndim, -1).T, columns=["subject", *names])
    fitted = AnovaRM(long.assign(value=table.ravel()), "value", "subject", names).fit().anova_table
    labels = dict(zip(names, factors, strict=True))
    return {
        " x ".join(map(labels.__getitem__, term.split(":"))): float(p) for term, p in fitted["Pr > F"].items()
    }


def tukey_test(values: ArrayLike) -> dict[tuple[int, int], float]:
    """The p of each two conditions of `values[subject, condition]`, with the repeated-measures error."""
    from scipy import stats

    table = _subjects(values, 1)
    (subjects, conditions), means = table.shape, table.mean(axis=0)
    freedom = (subjects - 1) * (conditions - 1)
    error = np.sqrt(
        np.square(table - table.mean(axis=1, keepdims=True) - means + means.mean()).sum() / freedom / subjects
    )
    return {
        (a, b): float(stats.studentized_range.sf(abs(means[a] - means[b]) / error, conditions, freedom))
        for a, b in itertools.combinations(range(conditions), 2)
    }


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise DataError("every value must be finite")
    return values


def _subjects(values: ArrayLike, factors: int) -> np.ndarray:
    table = _finite(np.asarray(values, float))
    if table.ndim != 1 + factors:
        raise DataError(f"values must have one axis of subjects and {factors} of conditions")
    if len(table) < 3 or min(table.shape) < 2 or not np.ptp(table - table.mean(axis=0), axis=1).any():
        raise NotEnoughData("this test needs three subjects who differ, and two conditions")
    return table
