"""From the scores of a comparison's seeds to its intervals and verdicts.

All runs are scored on the same episodes, so their spread leaves out the luck that they share. That luck is estimated
from blocks of episodes, and is added to the variance of each mean and of each difference.
"""

import functools
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

from coop_envs.core.arrays import Array
from coop_envs.scoring.intervals import CONFIDENCE, Interval, binomial_interval, hull, student_interval
from coop_envs.scoring.means import mean_where_defined

LEAST_SEEDS = 3
"""A verdict on two methods needs this many seeds of each."""
LEAST_SEEDS_AS_PARTNERS = 5
"""Play among seeds needs more, since a few too often share a convention by chance, which hides a mismatch."""
LEAST_SEEDS_FOR_RANKS = 5
"""With fewer seeds, the interquartile mean and the probability of improvement get no interval."""
TRIMMED = 0.25
"""The share of the seeds that the interquartile mean leaves out at each end, rounded down to whole seeds."""
BLOCKS = 20

Jackknifed = Array
"""A score from all episodes, followed by the same score without each block of episodes in turn."""
FromMeans = Callable[[dict[str, float]], Mapping[str, float]]
"""A function that derives scores from the means of the episodes' totals, both by name."""


def jackknife(totals: Mapping[str, Array], scores: FromMeans, blocks: int) -> dict[str, Jackknifed]:
    """Computes `scores` from the means of `totals` over all episodes, and again without each block of episodes.

    `totals` holds, by name, a number for each episode, or NaN where it is undefined. With 0 `blocks`, the episodes'
    luck is not estimated.
    """
    table = np.column_stack(list(totals.values()))
    left_out = np.array_split(np.arange(len(table)), min(blocks, len(table))) if blocks else []
    means = [
        mean_where_defined(kept, 0) for kept in (table, *(np.delete(table, block, 0) for block in left_out))
    ]
    rows = [scores(dict(zip(totals, row.tolist(), strict=True))) for row in means]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


@dataclass(frozen=True)
class Sample:
    """One method's scores in one measure, with what is known of the uncertainty of their mean."""

    seeds: Array
    """The score of each run."""
    replicates: int
    """The number of independent seeds that the mean rests on."""
    variance: float = 0
    """The variance of the mean that follows from the spread of the seeds."""
    luck: Array | float = 0
    """Each block's effect on the mean, scaled so that their squares add up to the variance from scoring."""
    counted_luck: float = 0
    """The part of that variance which differs from run to run, and so is in their spread already."""
    are_partners: bool = False
    """Whether the runs were scored beside each other."""
    bounds: Interval | None = None

    @property
    def mean(self) -> float:
        return float(self.seeds.mean())

    @property
    def least_seeds(self) -> int:
        """The number of seeds that a verdict needs."""
        return LEAST_SEEDS_AS_PARTNERS if self.are_partners else LEAST_SEEDS

    @functools.cached_property
    def interval(self) -> Interval | None:
        """The mean's 95% interval, or None if the seeds are too few or have no spread to judge by."""
        if self.replicates < (self.least_seeds if self.are_partners else 2):
            return None
        outcomes = _two_outcomes(self.seeds, self.bounds)
        if not outcomes and _all_alike(self.seeds):
            return None
        interval = student_interval(self.mean, *_variance([self], self.luck))
        if outcomes:
            interval = hull(interval, binomial_interval(self.seeds, outcomes))
        return self._within_bounds(interval)

    @property
    def iqm(self) -> float:
        """The interquartile mean of the seeds."""
        return float(stats.trim_mean(self.seeds, TRIMMED))

    @property
    def has_rank_intervals(self) -> bool:
        """Whether the seeds are independent, and enough for an interval that rests on their order."""
        return not self.are_partners and self.replicates >= LEAST_SEEDS_FOR_RANKS

    @functools.cached_property
    def iqm_interval(self) -> Interval | None:
        """The interquartile mean's 95% interval, which is Tukey and McLaughlin's with the episodes' luck added.

        That alone is too short where the middle seeds agree by chance, so it also holds the median's exact interval.
        """
        if not (self.has_rank_intervals and self.interval):
            return None
        ordered, count = np.sort(self.seeds), len(self.seeds)
        cut = int(TRIMMED * count)
        kept = count - 2 * cut
        winsorized = np.clip(ordered, ordered[cut], ordered[-1 - cut])
        variance = float(winsorized.var() * count / (kept * (kept - 1)))
        middle = replace(self, variance=variance, replicates=kept)
        interval = student_interval(self.iqm, *_variance([middle], self.luck))
        outside = max(int(stats.binom.ppf((1 - CONFIDENCE) / 2, count, 0.5)) - 1, 0)
        interval = hull(interval, (ordered[outside], ordered[-1 - outside]))
        if outcomes := _two_outcomes(self.seeds, self.bounds):  # It then follows from the mean.
            quartiles = np.quantile(outcomes, [TRIMMED, 1 - TRIMMED])
            low, high = np.interp(self.interval, quartiles, outcomes)
            interval = hull(interval, (low, high))
        return self._within_bounds(interval)

    def _within_bounds(self, interval: Interval) -> Interval:
        low, high = np.clip(interval, *(self.bounds or (-np.inf, np.inf))).tolist()
        return low, high


def independent(runs: Sequence[Jackknifed], bounds: Interval | None = None) -> Sample:
    """Returns the sample of runs that were each scored by themselves. Runs that scored NaN are left out."""
    scores = np.array([run for run in runs if not np.isnan(run[0])])
    if len(scores) < 2:
        return Sample(scores[:, 0] if len(scores) else scores, len(scores))
    seeds, without_block = scores[:, 0], scores[:, 1:]
    blocks = max(without_block.shape[1], 1)
    centred = without_block - without_block.sum(axis=1, keepdims=True) / blocks
    effects = np.nan_to_num(centred) * np.sqrt(1 - 1 / blocks)
    counted_luck = float(effects.var(axis=0, ddof=1).sum() / len(seeds))
    variance = float(seeds.var(ddof=1) / len(seeds))
    return Sample(seeds, len(seeds), variance, effects.mean(axis=0), counted_luck, bounds=bounds)


def league_sample(meetings: Mapping[tuple[int, int], Jackknifed]) -> Sample:
    """Returns the sample of one method beside another, from the meetings by the seeds of the run and its host.

    A run is also the partner of others, so the runs' means are not independent. The variance is the jackknife's,
    which leaves out each seed in turn, on both sides. That misses how well particular pairs get on, which is all
    that varies between equally common conventions, so the variance over pairs is added.
    """
    if not meetings:
        return independent([])
    visitors, hosts = np.array(list(meetings)).T
    scores = np.array(list(meetings.values()))

    def means_by(side: Array, kept: Array | slice = slice(None)) -> list[Jackknifed]:
        """Returns the mean of the `kept` meetings for each seed of one side, the visitors or the hosts."""
        return [scores[kept][side[kept] == seed].mean(axis=0) for seed in np.unique(side[kept])]

    if len(set(visitors)) == 1 or len(set(hosts)) == 1:  # A lone run is taken as given.
        return independent(means_by(visitors if len(set(hosts)) == 1 else hosts))
    sample = replace(independent(means_by(visitors)), are_partners=True)
    sample = replace(sample, replicates=min(sample.replicates, len(set(hosts))))
    if sample.replicates < sample.least_seeds:
        return sample
    others = [(visitors != seed) & (hosts != seed) for seed in np.union1d(visitors, hosts)]
    without_seed = np.array([np.mean(means_by(visitors, kept), axis=0)[0] for kept in others])
    pairs = len(set(map(frozenset, meetings)))
    variance = (len(without_seed) - 1) * without_seed.var() + scores[:, 0].var(ddof=1) / pairs
    return replace(sample, variance=float(variance))


def differences(samples: Mapping[str, Mapping[str, Sample]], failed: Collection[str]) -> pd.DataFrame:
    """Returns a row for each measure and pair of methods, with Holm's correction over the pairs of a measure.

    `samples` are keyed by measure and then by method. The `failed` methods lack a run, and get no verdict.
    """
    rows = []
    for measure, by_method in samples.items():
        scored = [method for method, sample in by_method.items() if len(sample.seeds)]
        pairs = [
            {"measure": measure, "method": second, "other": first}
            | difference(by_method[second], by_method[first])
            | improvement(by_method[second], by_method[first])
            for first, second in itertools.combinations(scored, 2)
        ]
        tested = [pair for pair in pairs if "p" in pair]
        corrected = [pair["p"] for pair in tested]
        if len(tested) > 1:
            corrected = multipletests(corrected, method="holm")[1]
        for pair, p in zip(tested, corrected, strict=True):
            pair["p_holm"] = p
        rows += [pair | {"verdict": _verdict(pair, failed)} for pair in pairs]
    names = ["measure", "method", "other", "difference", "low", "high", "p", "p_holm", "verdict"]
    return pd.DataFrame(rows, columns=[*names, "improvement", "improvement_low", "improvement_high"])


def estimates(samples: Mapping[str, Mapping[str, Sample]]) -> pd.DataFrame:
    """Returns a row for each measure and method, with the mean, the interquartile mean and their intervals."""
    missing = (np.nan, np.nan)
    rows = []
    for measure, by_method in samples.items():
        for method, sample in by_method.items():
            if len(sample.seeds):
                mean = (sample.mean, *(sample.interval or missing))
                iqm = (sample.iqm, *(sample.iqm_interval or missing))
                rows.append((measure, method, len(sample.seeds), *mean, *iqm))
    names = ["measure", "method", "seeds", "mean", "low", "high", "iqm", "iqm_low", "iqm_high"]
    return pd.DataFrame(rows, columns=names)


def improvement(first: Sample, second: Sample) -> dict[str, float]:
    """Returns the probability that a seed of the first method scores above one of the second. A tie counts half."""
    signs = np.sign(np.subtract.outer(first.seeds, second.seeds))
    probability = float(signs.mean() + 1) / 2
    if not (first.has_rank_intervals and second.has_rank_intervals):
        return {"improvement": probability}
    low = _lowest_probability(probability, *signs.shape)
    high = 1 - _lowest_probability(1 - probability, *signs.shape)
    return {"improvement": probability, "improvement_low": low, "improvement_high": high}


@functools.cache
def _lowest_probability(observed: float, first_seeds: int, second_seeds: int) -> float:
    """Returns the lower end of Newcombe's score interval for a probability of improvement.

    Its variance is that at the end itself, so unlike a bootstrap it does not vanish when one method wins every pair.
    """
    others = (first_seeds + second_seeds) / 2 - 1
    quantile = stats.norm.isf((1 - CONFIDENCE) / 2)

    def excess(p: float) -> float:
        variance = (
            p * (1 - p) * (1 + others * ((1 - p) / (2 - p) + p / (1 + p))) / (first_seeds * second_seeds)
        )
        return float(observed - p - quantile * np.sqrt(variance))

    return float(optimize.brentq(excess, 0, min(observed, 1 - 1e-9))) if observed else 0.0


def difference(first: Sample, second: Sample) -> dict[str, Any]:
    """Returns the first mean minus the second, with Welch's interval and p, or with the seeds that those need.

    If the seeds had only two outcomes between them, an exact test of their shares must agree.
    """
    gap = first.mean - second.mean
    for least_seeds in (LEAST_SEEDS, first.least_seeds, second.least_seeds):
        if min(first.replicates, second.replicates) < least_seeds:
            return {"difference": gap, "least_seeds": least_seeds}
    seeds = np.concatenate([first.seeds, second.seeds])
    outcomes = _two_outcomes(seeds, first.bounds)
    if not outcomes and _all_alike(seeds):
        return {"difference": gap, "p": 1.0}
    samples = [first, second]
    # Seeds that share a convention by chance have no spread, so the larger spread counts for both.
    if first.are_partners:
        spread = max(sample.variance * sample.replicates for sample in samples)
        samples = [replace(sample, variance=spread / sample.replicates) for sample in samples]
    variance, freedom = _variance(samples, first.luck - second.luck)
    interval = student_interval(gap, variance, freedom)
    p = float(2 * stats.t.sf(abs(gap), freedom, scale=np.sqrt(variance))) if variance else 0.0
    if outcomes:
        counts = [(int(np.sum(side.seeds > np.mean(outcomes))), len(side.seeds)) for side in (first, second)]
        (low, high), exact_p = _difference_of_shares(*counts[0], *counts[1])
        size = outcomes[1] - outcomes[0]
        interval = hull(interval, (low * size, high * size))
        p = max(p, exact_p)
    return {"difference": gap, "low": interval[0], "high": interval[1], "p": p}


def _variance(samples: Sequence[Sample], luck: Array | float) -> tuple[float, float]:
    """Returns the variance of one sample's mean, or of two samples' difference, and Satterthwaite's freedom.

    It adds up the seeds' spread and the `luck` of the episodes that they share, which no library's test allows for.
    """
    shared_luck = max(float(np.sum(np.square(luck))) - sum(sample.counted_luck for sample in samples), 0)
    variances = np.array([*(sample.variance for sample in samples), shared_luck])
    freedoms = np.array([*(sample.replicates - 1 for sample in samples), max(np.size(luck) - 1, 1)])
    total = float(variances.sum())
    return total, float(1 / np.sum((variances / total) ** 2 / freedoms)) if total else 1.0


@functools.cache
def _difference_of_shares(first: int, of_first: int, second: int, of_second: int) -> tuple[Interval, float]:
    """Returns Newcombe's interval and Boschloo's exact p, from two counts of successes and of seeds."""
    low, high = confint_proportions_2indep(first, of_first, second, of_second, method="newcomb")
    if first * of_second == second * of_first:
        return (float(low), float(high)), 1.0
    test = stats.boschloo_exact([[first, second], [of_first - first, of_second - second]])
    return (float(low), float(high)), float(test.pvalue)


def _all_alike(values: Array) -> bool:
    return bool(np.allclose(values, values[0], rtol=1e-12, atol=0))


def _two_outcomes(values: Array, bounds: Interval | None) -> Interval | None:
    """Returns the values' extremes, or else their bounds, if each value is one of those two. Otherwise returns None."""
    extremes = [] if _all_alike(values) else [(float(values.min()), float(values.max()))]
    for outcomes in [*extremes, *([bounds] if bounds and np.isfinite(bounds).all() else [])]:
        if np.isclose(values[:, None], outcomes, rtol=1e-12, atol=0).any(axis=1).all():
            return outcomes
    return None


def _verdict(pair: dict[str, Any], failed: Collection[str]) -> str:
    """Returns the words for a row of `differences`: whether its method scored higher or lower than the other."""
    if pair["method"] in failed or pair["other"] in failed:  # the runs that finished may be the lucky ones
        return "none: runs are missing"
    if "p" not in pair:
        return f"none: fewer than {pair['least_seeds']} seeds"
    if pair["p_holm"] >= 0.05:
        return "not shown to differ"
    return "higher" if pair["difference"] > 0 else "lower"
