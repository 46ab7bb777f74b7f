"""How often the neural analyses find what is not there, and what is. No test or tuning used these seeds."""

import numpy as np
import pandas as pd

from coop_studies.animals.examples import simulation
from coop_studies.animals.results import analyze_session
from tests.benchmarks.measure import row
from tests.studies.animals import self_tuned

SEEDS = range(1000, 1020)
CELLS = 20
HIGHEST_RATE = 0.08


def _analyzed(scratch, session, activity, **options):
    return analyze_session(self_tuned.experiment(scratch, session, activity, **options)).signals["spikes"]


def partner_cells(scratch):
    """Odd seeds have spikes, and even seeds calcium traces of cells that are tuned three times as strongly."""
    for pair in self_tuned.PAIRS:
        shares = []
        for seed in SEEDS:
            session = self_tuned.pair(pair, seed)
            spikes = self_tuned.mixed_population(
                session, CELLS, np.random.default_rng(seed), 3 if seed % 2 else 9
            )
            tunings = _analyzed(scratch, session, spikes if seed % 2 else self_tuned.calcium(spikes)).tunings
            for test in (
                "distance of partner",
                "distance of partner, uncontrolled",
                "distance between noses",
                "interaction, controlled",
            ):
                passed = (tunings[test].sign != 0).reshape(-1, CELLS).mean(axis=1)
                shares.append([test, *passed])
        means = pd.DataFrame(shares, columns=["test", *self_tuned.TUNINGS, "planted"]).groupby("test").mean()
        for test, found in means.iterrows():
            unplanted = found.drop("planted")
            value = f"{unplanted.mean():.1%}, at most {unplanted.max():.1%} ({unplanted.idxmax()})"
            if test.endswith("uncontrolled"):
                row(f"{pair}: {test}", value)
            else:
                row(f"{pair}: {test}", value, "8%", unplanted.max() <= HIGHEST_RATE)
        row(f"{pair}: planted cells found", f"{means.loc['distance of partner', 'planted']:.0%}")


def partner_variance(scratch):
    """Populations whose cells all follow their own animal alone."""
    for pair in self_tuned.PAIRS:
        p = []
        for seed in SEEDS:
            session = self_tuned.pair(pair, seed)
            spikes = self_tuned.mixed_population(session, 8, np.random.default_rng(seed))[:, :-8]
            p += [
                period["partner_p"]
                for period in _analyzed(scratch, session, self_tuned.calcium(spikes)).variance
            ]
        rate = np.mean(np.array(p, float) <= 0.05)
        row(f"{pair}: the partner adds variance", f"{rate:.1%} of {len(p)} tests", "8%", rate <= HIGHEST_RATE)


def pure_noise(scratch):
    above = []
    alarms = 0
    for seed in range(1000, 1110):
        session = self_tuned.pair("trials", seed, trials=30)
        spikes = simulation.spikes_of(np.zeros((len(session.poses), 40)), np.random.default_rng(seed))
        found = _analyzed(scratch, session, self_tuned.calcium(spikes, decay=1.5))
        above += [
            period["total_p"] <= 0.05 for period in found.variance if period["period"] == "before pokes"
        ]
        alarms += len(found.notes("spikes"))
    value = f"{sum(above)} of {len(above)}"
    row("Noise: variance above chance before pokes", value, "8%", np.mean(above) <= HIGHEST_RATE)
    row("Noise: notes on the clock", f"{alarms} of {len(above)}")


BENCHMARKS = [partner_cells, partner_variance, pure_noise]
