"""Tests over a cohort of animals. The unit is the pair, since its two animals and its days are not independent.

Values come as a Series with one entry for each animal, or for each pair, whose index has a level named `pair`.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from coop_analysis.errors import NotEnoughData
from coop_analysis.segments import Array
from coop_analysis.shifts import ALPHA
from coop_analysis.statistics import difference_interval, margin, paired_test, unpaired_test

FEWEST_PAIRS = 3
FEWEST_FOR_CORRELATION = 4
ROUNDING = 1e-12


@dataclass(frozen=True)
class GroupTest:
    """Where there is too little data for a number it is None, and `note` says why."""

    test: str
    n: int
    """How many pairs the test rests on."""
    effect: float | None = None
    """The difference of the means, other less control, or Pearson's r."""
    low: float | None = None
    """With `high`, the effect's 95% interval."""
    high: float | None = None
    p: float | None = None
    """Two-sided unless `test` says otherwise, and not corrected."""
    rank_p: float | None = None
    """Of Wilcoxon's or Mann and Whitney's test on the same pairs, as Jiang et al. use them."""
    control_mean: float | None = None
    other_mean: float | None = None
    note: str = ""


def pair_means(values: pd.Series) -> pd.Series:
    return values.dropna().groupby(level="pair", sort=False).mean()


def compare_groups(control: pd.Series, other: pd.Series) -> GroupTest:
    """A paired t test of the pairs that are in both groups, or Welch's between those that are in one alone.

    Where there are both kinds, it takes the one with more pairs on its smaller side, and the note names the rest.
    """
    both = pd.concat([control, other], axis=1).dropna().groupby(level="pair", sort=False).mean()
    groups = [pair_means(control), pair_means(other)]
    shared = groups[0].index.intersection(groups[1].index)
    alone = [group.drop(shared) for group in groups]
    if len(both) >= min(map(len, alone)):
        first, second = both.to_numpy().T
        found = _within_pairs("paired t", first, second)
        left_out = groups[0].index.union(groups[1].index).difference(both.index)
        why = "not in both groups"
    else:
        found = _between_pairs(alone[0].to_numpy(), alone[1].to_numpy())
        left_out = shared
        why = "in both groups"
    return _noted(found, f"left out, as {why}: {', '.join(map(str, left_out))}") if len(left_out) else found


def compare_with_zero(values: pd.Series) -> GroupTest:
    """A t test of the pairs' means, for a measure from which chance is already taken off."""
    means = pair_means(values).to_numpy()
    return _within_pairs("one-sample t", np.zeros(len(means)), means)


def count_passes(passed: pd.Series) -> GroupTest:
    """A one-sided binomial test of whether more pairs pass a test at the 5% level than chance would let pass.

    `passed` has a truth value for each pair. The effect is their share minus 5%, with its exact interval.
    """
    from scipy import stats

    name = "binomial, one-sided"
    count = int(passed.sum())
    pairs = len(passed)
    if pairs < FEWEST_PAIRS:
        return _noted(GroupTest(name, pairs), NotEnoughData(f"a test needs {FEWEST_PAIRS} pairs"))
    interval = stats.binomtest(count, pairs).proportion_ci()
    return GroupTest(
        name,
        pairs,
        effect=count / pairs - ALPHA,
        low=interval.low - ALPHA,
        high=interval.high - ALPHA,
        p=float(stats.binomtest(count, pairs, ALPHA, alternative="greater").pvalue),
        control_mean=ALPHA,
        other_mean=count / pairs,
        note=f"{count} of {pairs} pairs pass",
    )


def correlate_pairs(x: pd.Series, y: pd.Series) -> GroupTest:
    """Pearson's r between the pairs' means, with Fisher's interval. The note has r over single animals."""
    animals = pd.concat([x, y], axis=1).dropna()
    means = animals.groupby(level="pair", sort=False).mean().to_numpy()
    found = GroupTest("Pearson's r", len(means))
    if len(means) < FEWEST_FOR_CORRELATION:
        return _noted(found, NotEnoughData(f"a correlation needs {FEWEST_FOR_CORRELATION} pairs"))
    if not all(map(_varies, means.T)):
        return _noted(found, NotEnoughData("all pairs have the same value"))
    r = float(np.clip(np.corrcoef(means.T)[0, 1], ROUNDING - 1, 1 - ROUNDING))
    reach = special.ndtri(0.975) / np.sqrt(len(means) - 3)
    low, high = np.tanh(np.arctanh(r) + np.array([-reach, reach])).tolist()
    freedom = len(means) - 2
    p = _two_sided(r * np.sqrt(freedom / (1 - r**2)), freedom)
    found = replace(found, effect=r, low=low, high=high, p=p)
    if len(animals) == len(means):
        return found
    return _noted(found, f"over the {len(animals)} animals, r is {np.corrcoef(animals.T)[0, 1]:.2f}")


def holm(p: ArrayLike) -> Array:
    """Holm's correction. That of statsmodels runs the garbage collector, which takes longer than all the tests."""
    values = np.asarray(p, float)
    order = np.argsort(values)
    stepped = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.asarray(stepped.clip(max=1)[np.argsort(order)])


def _within_pairs(name: str, control: Array, other: Array) -> GroupTest:
    found = _means(name, len(other), control, other)
    if len(other) < FEWEST_PAIRS:
        return _noted(found, NotEnoughData(f"a test needs {FEWEST_PAIRS} pairs"))
    differences = other - control
    found = replace(found, rank_p=_rank_p(paired_test, other, control))
    if not _varies(differences):
        return _noted(found, NotEnoughData("all pairs have the same difference"))
    effect = float(differences.mean())
    half = float(margin(differences))
    p = _two_sided(effect / differences.std(ddof=1) * np.sqrt(len(other)), len(other) - 1)
    return replace(found, low=effect - half, high=effect + half, p=p)


def _between_pairs(control: Array, other: Array) -> GroupTest:
    found = _means("Welch's t", len(control) + len(other), control, other)
    found = _noted(found, f"{len(control)} and {len(other)} pairs")
    if min(len(control), len(other)) < FEWEST_PAIRS:
        return _noted(found, NotEnoughData(f"each group needs {FEWEST_PAIRS} pairs"))
    found = replace(found, rank_p=_rank_p(unpaired_test, other, control))
    if not (_varies(control) or _varies(other)):
        return _noted(found, NotEnoughData("within each group, all pairs have the same value"))
    _, (low, high), p = difference_interval(other, control)
    return replace(found, low=low, high=high, p=p)


def _means(name: str, n: int, control: Array, other: Array) -> GroupTest:
    if not (len(control) and len(other)):
        return GroupTest(name, n)
    first, second = float(control.mean()), float(other.mean())
    return GroupTest(name, n, second - first, control_mean=first, other_mean=second)


def _rank_p(test: Callable[[Array, Array], float], first: Array, second: Array) -> float | None:
    with contextlib.suppress(NotEnoughData):
        return test(first, second)
    return None


def _two_sided(t: float, freedom: int) -> float:
    return float(2 * special.stdtr(freedom, -abs(t)))


def _varies(values: Array) -> bool:
    return bool(np.ptp(values) > ROUNDING * max(np.abs(values).max(), 1))


def _noted(found: GroupTest, note: object) -> GroupTest:
    return replace(found, note="; ".join(filter(None, (found.note, str(note)))))
