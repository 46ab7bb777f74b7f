"""Tests over a cohort of animals. The unit is the pair, since its two animals and its days are not independent.

Values come as a Series with one entry for each animal, or for each pair, whose index has a level named `pair`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from coop_analysis.errors import NotEnoughData
from coop_analysis.segments import Array
from coop_analysis.shifts import ALPHA
from coop_analysis.statistics import difference_interval, paired_test, unpaired_test

FEWEST_PAIRS = 3
FEWEST_FOR_CORRELATION = 4
ROUNDING = 1e-12
BINOMIAL = "binomial, one-sided"


@dataclass(frozen=True)
class GroupTest:
    """The result of a test over pairs. Where there is too little data for a number it is None, and `note` says why."""

    test: str
    n: int
    """The number of pairs that the test rests on."""
    effect: float | None = None
    """The other group's mean minus the control's, or Pearson's r. `low` and `high` are its 95% interval."""
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """The uncorrected p, which is two-sided unless the name in `test` says otherwise."""
    rank_p: float | None = None
    """The p of the Wilcoxon or Mann-Whitney test on the same pairs, which Jiang et al. use."""
    control_mean: float | None = None
    other_mean: float | None = None
    note: str = ""


def pair_means(values: pd.Series) -> pd.Series:
    return values.dropna().groupby(level="pair", sort=False).mean()


def compare_groups(control: pd.Series, other: pd.Series) -> GroupTest:
    """Returns a paired t test of the pairs that are in both groups, or Welch's test of those that are in only one.

    Where both are possible, it takes the test with more pairs on its smaller side. The note names the rest.

    Args:
        control: The control group's values, whose index has a level named `pair`.
        other: The other group's values, indexed likewise.
    """
    both = pd.concat([control, other], axis=1).dropna().groupby(level="pair", sort=False).mean()
    groups = [pair_means(control), pair_means(other)]
    shared = groups[0].index.intersection(groups[1].index)
    alone = [group.drop(shared).to_numpy() for group in groups]
    if len(both) >= min(map(len, alone)):
        result = _within_pairs("paired t", *both.to_numpy().T)
        left_out = groups[0].index.union(groups[1].index).difference(both.index)
        why = "not in both groups"
    else:
        result = _between_pairs(*alone)
        left_out = shared
        why = "in both groups"
    note = f"left out, as {why}: {', '.join(map(str, left_out))}"
    return _with_note(result, note) if len(left_out) else result


def compare_with_zero(values: pd.Series) -> GroupTest:
    """Returns a one-sample t test of the pairs' means against 0.

    Args:
        values: A measure from which chance is already subtracted, whose index has a level named `pair`.
    """
    means = pair_means(values).to_numpy()
    return _within_pairs("one-sample t", np.zeros(len(means)), means)


def count_passes(passed: pd.Series) -> GroupTest:
    """Returns a one-sided binomial test of whether more than 5% of the pairs passed a test at the 5% level.

    `passed` has a truth value for each pair. The effect is their share minus 5%, with its exact interval.
    """
    count, pairs = int(passed.sum()), len(passed)
    result = GroupTest(BINOMIAL, pairs)
    if pairs < FEWEST_PAIRS:
        return _with_note(result, NotEnoughData(f"a test needs {FEWEST_PAIRS} pairs"))
    low, high = (limit - ALPHA for limit in stats.binomtest(count, pairs).proportion_ci())
    p = float(stats.binomtest(count, pairs, ALPHA, alternative="greater").pvalue)
    result = replace(result, effect=count / pairs - ALPHA, control_mean=ALPHA, other_mean=count / pairs)
    return replace(result, low=low, high=high, p=p, note=f"{count} of {pairs} pairs pass")


def correlate_pairs(x: pd.Series, y: pd.Series) -> GroupTest:
    """Returns Pearson's r between the pairs' means, with Fisher's interval. The note gives r over single animals.

    Args:
        x: One measure, whose index has a level named `pair`.
        y: Another measure of the same animals or pairs.
    """
    animals = pd.concat([x, y], axis=1).dropna()
    means = animals.groupby(level="pair", sort=False).mean().to_numpy()
    result = GroupTest("Pearson's r", len(means))
    if len(means) < FEWEST_FOR_CORRELATION:
        return _with_note(result, NotEnoughData(f"a correlation needs {FEWEST_FOR_CORRELATION} pairs"))
    if not all(map(_varies, means.T)):
        return _with_note(result, NotEnoughData("all pairs have the same value"))
    pearson = stats.pearsonr(*means.T)
    low, high = map(float, pearson.confidence_interval())
    result = replace(result, effect=float(pearson.statistic), low=low, high=high, p=float(pearson.pvalue))
    if len(animals) == len(means):
        return result
    return _with_note(result, f"over the {len(animals)} animals, r is {np.corrcoef(animals.T)[0, 1]:.2f}")


def holm(p: ArrayLike) -> Array:
    """Returns p values under Holm's correction. Statsmodels' version runs the garbage collector, which is too slow."""
    values = np.asarray(p, float)
    order = np.argsort(values)
    stepped = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.asarray(stepped.clip(max=1)[np.argsort(order)])


def _within_pairs(name: str, control: Array, other: Array) -> GroupTest:
    """Returns a paired t test, called `name`, of two arrays with one value for each pair."""
    result = _means(name, len(other), control, other)
    if len(other) < FEWEST_PAIRS:
        return _with_note(result, NotEnoughData(f"a test needs {FEWEST_PAIRS} pairs"))
    differences = other - control
    result = replace(result, rank_p=_rank_p(paired_test, other, control))
    if not _varies(differences):
        return _with_note(result, NotEnoughData("all pairs have the same difference"))
    t_test = stats.ttest_1samp(differences, 0)
    low, high = map(float, t_test.confidence_interval())
    return replace(result, low=low, high=high, p=float(t_test.pvalue))


def _between_pairs(control: Array, other: Array) -> GroupTest:
    """Returns Welch's t test between two groups of different pairs."""
    result = _means("Welch's t", len(control) + len(other), control, other)
    result = _with_note(result, f"{len(control)} and {len(other)} pairs")
    if min(len(control), len(other)) < FEWEST_PAIRS:
        return _with_note(result, NotEnoughData(f"each group needs {FEWEST_PAIRS} pairs"))
    result = replace(result, rank_p=_rank_p(unpaired_test, other, control))
    if not (_varies(control) or _varies(other)):
        return _with_note(result, NotEnoughData("within each group, all pairs have the same value"))
    _, (low, high), p = difference_interval(other, control)
    return replace(result, low=low, high=high, p=p)


def _means(name: str, n: int, control: Array, other: Array) -> GroupTest:
    """Returns a result that holds only the two groups' means and their difference."""
    if not (len(control) and len(other)):
        return GroupTest(name, n)
    first, second = float(control.mean()), float(other.mean())
    return GroupTest(name, n, second - first, control_mean=first, other_mean=second)


def _rank_p(test: Callable[[Array, Array], float], first: Array, second: Array) -> float | None:
    try:
        return test(first, second)
    except NotEnoughData:
        return None


def _varies(values: Array) -> bool:
    return bool(np.ptp(values) > ROUNDING * max(np.abs(values).max(), 1))


def _with_note(result: GroupTest, note: object) -> GroupTest:
    return replace(result, note="; ".join(filter(None, (result.note, str(note)))))
