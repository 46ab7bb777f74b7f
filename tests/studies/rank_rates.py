"""Measures how often the intervals of the interquartile mean and of the probability of improvement hold the truth.

`python -m tests.studies.rank_rates` prints the figures that the manual gives. It also gives three seeds the intervals
that they do not get in a comparison, and adds a percentile bootstrap for contrast.
"""

import numpy as np
from scipy import stats

from coop_studies.measuring import comparison_statistics
from coop_studies.measuring.comparison_statistics import improvement, independent
from tests.studies.interval_rates import share_holding

SCORES = {
    "Normal": lambda rng, size: rng.normal(size=size),
    "Skewed (log-normal)": lambda rng, size: rng.lognormal(size=size),
    "0 or 1, 70% of them 1": lambda rng, size: 1.0 * (rng.random(size) < 0.7),
    "About 0 or about 1, half each": lambda rng, size: rng.normal(rng.random(size) < 0.5, 0.05),
    "About 0 or about 1, 70% of them 1": lambda rng, size: rng.normal(rng.random(size) < 0.7, 0.05),
}
PAIRS = {
    "Equal methods": (0, 1),
    "One is a deviation better": (1, 1),
    "The same, with four times the spread": (1, 4),
}


def sample(scores, bounds=None):
    return independent(scores[:, None], bounds)


def iqm_coverage(name, seeds, repeats=1000):
    """The coverage of our interval, and that of a percentile bootstrap."""
    rng = np.random.default_rng(seeds)
    truth = stats.trim_mean(SCORES[name](rng, 200_000), 0.25)
    draws = SCORES[name](rng, (repeats, seeds))
    ours = [sample(scores, (0, 1) if name.startswith("0") else None).iqm_interval for scores in draws]
    resampled = stats.trim_mean(draws[:, rng.integers(seeds, size=(500, seeds))], 0.25, axis=-1)
    bootstrap = np.quantile(resampled, [0.025, 0.975], axis=1).T.tolist()
    return share_holding(ours, truth), share_holding(bootstrap, truth)


def improvement_coverage(name, seeds, repeats=1000):
    """The coverage of our interval, and that of a percentile bootstrap."""
    rng = np.random.default_rng(seeds)
    gap, spread = PAIRS[name]
    truth = stats.norm.cdf(gap / np.hypot(1, spread))
    ours, bootstrap = [], []
    for _ in range(repeats):
        first, second = rng.normal(gap, spread, seeds), rng.normal(size=seeds)
        found = improvement(sample(first), sample(second))
        ours.append((found["improvement_low"], found["improvement_high"]))
        wins = rng.choice(first, (500, seeds, 1)) > rng.choice(second, (500, 1, seeds))
        bootstrap.append(np.quantile(wins.mean(axis=(1, 2)), [0.025, 0.975]).tolist())
    return share_holding(ours, truth), share_holding(bootstrap, truth)


if __name__ == "__main__":
    comparison_statistics.LEAST_SEEDS_FOR_RANKS = 3
    for coverage, names in ((iqm_coverage, SCORES), (improvement_coverage, PAIRS)):
        for name in names:
            cells = ["{:.0%} ({:.0%})".format(*coverage(name, seeds)) for seeds in (3, 5, 10)]
            print("|", " | ".join([name, *cells]), "|", flush=True)
