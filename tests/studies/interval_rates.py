"""Measures how often intervals hold the truth, and how often equal methods get a verdict.

`python -m tests.studies.interval_rates` prints the figures that the manual gives.
"""

import numpy as np

from coop_envs.scoring.intervals import episode_interval
from coop_studies.measuring.comparison import MOST_HOSTS
from coop_studies.measuring.comparison_statistics import (
    BLOCKS,
    difference,
    differences,
    independent,
    league_sample,
)

EPISODES = 200
REPEATS = 2000


def jackknifed(returns):
    """What `jackknife` gives for a plain mean over the last axis, for many runs at once."""
    blocks = returns.reshape(*returns.shape[:-1], BLOCKS, -1).mean(axis=-1)
    mean = blocks.mean(axis=-1, keepdims=True)
    return np.concatenate([mean, (BLOCKS * mean - blocks) / (BLOCKS - 1)], axis=-1)


def alone(returns, bounds=None):
    """Two methods' samples, from returns indexed [method, seed, episode]."""
    return [independent(runs, bounds) for runs in jackknifed(returns)]


def as_partners(returns):
    """Two methods' samples, from returns indexed [method, seed, host, episode]."""
    seeds = returns.shape[1]
    met = [(seed, (seed + step) % seeds) for seed in range(seeds) for step in range(1, seeds)[:MOST_HOSTS]]
    return [league_sample({pair: scores[pair] for pair in met}) for scores in jackknifed(returns)]


def normal(rng, seeds):
    return alone(rng.normal(size=(2, seeds, 1)) + rng.normal(size=(2, seeds, EPISODES))), 0


def random_end(rng, seeds):
    return alone(rng.normal(2.4, 0.015, (2, seeds, 1)) * rng.geometric(0.01, EPISODES)), 240


def end_by_play(rng, seeds):
    return alone(rng.normal(2.4, 0.015, (2, seeds, 1)) * rng.geometric(0.01, (2, seeds, EPISODES))), 240


def successes(chance, noise=0):
    def draw(rng, seeds):
        succeeds = rng.random((2, seeds, 1)) < chance
        returns = succeeds + noise * rng.normal(size=(2, seeds, EPISODES))
        return alone(returns, None if noise else (0, 1)), chance

    return draw


def skills(rng, seeds):
    skill = rng.normal(size=(2, seeds, 1, 1))
    return as_partners(skill + skill.swapaxes(1, 2) + rng.normal(size=(2, seeds, seeds, EPISODES))), 0


def conventions(share):
    def draw(rng, seeds):
        convention = rng.random((2, seeds, 1, 1)) < share
        agree = convention == convention.swapaxes(1, 2)
        returns = agree + 0.1 * rng.normal(size=(2, seeds, seeds, EPISODES))
        return as_partners(returns), share**2 + (1 - share) ** 2

    return draw


def conventions_of_two_methods(rng, seeds):
    agree = rng.integers(2, size=(2, seeds, 1, 1)) == rng.integers(2, size=(2, 1, seeds, 1))
    return as_partners(agree + 0.1 * rng.normal(size=(2, seeds, seeds, EPISODES))), 0.5


COMPARISONS = {
    "Normal seeds": normal,
    "A random end, shared by all runs": random_end,
    "A random end that differs between runs": end_by_play,
    "Seeds score 0 or 1, half each": successes(0.5),
    "Seeds score 0 or 1, 80% of them 1": successes(0.8),
    "Seeds score about 0 or about 1, half each": successes(0.5, noise=0.1),
    "Beside other seeds: normal skills": skills,
    "Beside other seeds: two conventions, half each": conventions(0.5),
    "Beside other seeds: two conventions, 70% and 30%": conventions(0.7),
    "Beside another method: two conventions, half each": conventions_of_two_methods,
}
EPISODE_RETURNS = {
    "Normal returns": (lambda rng, count: rng.normal(size=count), 0),
    "A random end": (lambda rng, count: rng.geometric(0.01, count), 100),
    "0 or 1, half each": (lambda rng, count: rng.random(count) < 0.5, 0.5),
    "0 or 1, with 1% of ones": (lambda rng, count: rng.random(count) < 0.01, 0.01),
}


def share_holding(intervals, truth):
    given = [low <= truth <= high for low, high in filter(None, intervals)]
    return np.mean(given) if given else np.nan


def comparison_rates(draw, seeds, repeats=REPEATS):
    """The coverage of the intervals that a mean and a difference get, and the share of false verdicts."""
    rng = np.random.default_rng(seeds)
    of_means, of_differences, verdicts = [], [], []
    for _ in range(repeats):
        (first, second), truth = draw(rng, seeds)
        found = difference(first, second)
        of_means.append(first.interval)
        of_differences.append((found["low"], found["high"]) if "low" in found else None)
        verdicts.append(found.get("p", 1) < 0.05)
    return share_holding(of_means, truth), share_holding(of_differences, 0), np.mean(verdicts)


def false_verdicts_among_three(draw, seeds, repeats=REPEATS):
    """The share of comparisons of three equal methods in which any pair gets a verdict."""
    rng = np.random.default_rng(seeds)
    tables = (
        differences(
            {"return": dict(zip("abc", [*draw(rng, seeds)[0], *draw(rng, seeds)[0]], strict=False))}, ()
        )
        for _ in range(repeats)
    )
    return np.mean([table["verdict"].isin(["higher", "lower"]).any() for table in tables])


def episode_coverage(name, episodes, repeats=REPEATS):
    draw, truth = EPISODE_RETURNS[name]
    rng = np.random.default_rng(episodes)
    return share_holding([episode_interval(draw(rng, episodes).astype(float)) for _ in range(repeats)], truth)


if __name__ == "__main__":
    for name, draw in COMPARISONS.items():
        cells = [" / ".join(f"{100 * rate:.1f}" for rate in comparison_rates(draw, n)) for n in (3, 5, 10)]
        print(" | ".join([name, *cells]), flush=True)
    for name in (
        "Normal seeds",
        "Seeds score 0 or 1, half each",
        "Seeds score about 0 or about 1, half each",
    ):
        rates = [f"{100 * false_verdicts_among_three(COMPARISONS[name], n):.1f}" for n in (3, 5)]
        print(" | ".join([f"Three methods. {name}", *rates]), flush=True)
    for name in EPISODE_RETURNS:
        print(
            " | ".join([name, *(f"{100 * episode_coverage(name, n):.1f}" for n in (10, 100, 2000))]),
            flush=True,
        )
