"""The error rates of the verdict on cooperation, and the cost of a long event table."""

import numpy as np
import pandas as pd

from coop_analysis import cooperation_index
from coop_analysis.cohort import pooled_index
from coop_envs.nose_poke import load_agents, record
from tests.analysis import simulated_pairs as pairs
from tests.benchmarks.measure import command, row

SEED = 2027
"""The method was chosen on other seeds."""
PAIRS = 200
RECORDINGS = 100


def error_rates(_):
    for case, (name, simulate) in enumerate(pairs.INDEPENDENT.items()):
        share, text = _rates(simulate, [SEED, case])
        row(f"Independent pairs that share: {name}", text, "8%", share <= 0.08)
    for case, (name, simulate) in enumerate(pairs.MISLEADING.items(), 100):
        row(f"Independent pairs that fool the test: {name}", _rates(simulate, [SEED, case])[1])


def power(_):
    for case, (name, simulate) in enumerate(pairs.COORDINATED.items(), 200):
        share, text = _rates(simulate, [SEED, case])
        row(
            f"Coordinated pairs: {name}",
            text,
            *(("90%", share >= 0.9) if simulate is pairs.answering else ()),
        )


def agents(_):
    for name in ("pair_0", "blind_0", "pair_0_independent"):
        found = []
        for seed in range(SEED, SEED + RECORDINGS):
            recording = record(load_agents(name), seed=seed)
            pokes = map(np.flatnonzero, recording.flat("poked").T)
            found.append(cooperation_index(*pokes, recording.game.window, recording.bounds, shuffles=1))
        share = np.mean([one.above_chance for one in found])
        text = f"{share:.0%} shown, median hazard ratio {np.median([one.hazard_ratio for one in found]):.3g}"
        target = ("100%", share == 1) if name == "pair_0" else ("10%", share <= 0.1)
        row(f"{RECORDINGS} recordings of {name}", text, *target)


def million_events(scratch):
    rng = np.random.default_rng(SEED)
    times = rng.exponential(4, 1_000_000).cumsum().round(3)
    table = pd.DataFrame({"time": times, "animal": rng.choice(["ash", "elm"], len(times)), "event": "poke"})
    table.to_csv(scratch / "events.csv", index=False)
    time, memory = command("analyze", scratch / "events.csv", "--out", scratch / "out")
    row("A million events", f"{time:.0f} s, {memory:.2f} GB", "1 GB", memory < 1)


def _rates(simulate, seed):
    """The share of pairs that pass over five sessions, and all of the table's row as text."""
    rng = np.random.default_rng(seed)
    outcomes = []
    for _ in range(PAIRS):
        sessions = [pairs.session(*simulate(rng)) for _ in range(5)]
        pooled = pooled_index(sessions, pairs.WINDOW, shuffles=39)
        first = pooled_index(sessions[:1], pairs.WINDOW, shuffles=1)
        outcomes.append((pooled.above_chance, first.above_chance, pooled.period_p <= 0.05))
    five, one, paper = np.mean(outcomes, axis=0)
    return five, f"{five:.1%} of five sessions, {one:.1%} of one; {paper:.1%} by the paper's shuffle"


BENCHMARKS = [error_rates, power, agents, million_events]
