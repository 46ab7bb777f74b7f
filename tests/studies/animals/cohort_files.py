"""Small cohorts, written as a lab would keep them."""

import numpy as np

from coop_studies.animals.cohort.cohort_file import read_cohort
from coop_studies.animals.cohort.sessions import Sessions
from coop_studies.animals.cohort.tables import Gatherer
from coop_studies.animals.examples import cohort as example
from coop_studies.work.workers import Workers


def write_events(path, rng, answered=0.0, rates=(0.2, 0.2), seconds=600, animals="AB", marks=()):
    """The second animal pokes by itself, and also answers a share of the first's pokes."""
    a, b = (rng.uniform(0, seconds, rng.poisson(rate * seconds)) for rate in rates)
    answers = a[rng.random(len(a)) < answered]
    b = np.r_[b[rng.random(len(b)) >= answered], answers + rng.uniform(0.05, 0.7, len(answers))]
    rows = [(time, name, "poke") for name, times in zip(animals, (a, b), strict=True) for time in times]
    if marks:
        rows += [(time, "", rng.choice(marks)) for time in np.arange(1, seconds, 8)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "time,animal,event\n" + "".join(f"{t:.3f},{who},{what}\n" for t, who, what in sorted(rows))
    )


def write_crossover(folder, pairs=4, days=1, seed=0):
    """Each pair gets saline and, on as many later days, a drug that stops it answering."""
    rng = np.random.default_rng(seed)
    for pair, day in np.ndindex(pairs, 2 * days):
        condition, answered = ("saline", 0.6) if day < days else ("drug", 0)
        write_events(folder / f"data/P{pair + 1}/day{day + 1}_{condition}.csv", rng, answered)
    source = folder / "cohort.toml"
    source.write_text(
        'sessions = "data/{pair}/day{day}_{condition}.csv"\ncontrol = "saline"\nshuffles = 39\n'
    )
    return source


def write_null(folder, seed):
    """Independent animals, each with its own rate, in every design that events allow."""
    rng = np.random.default_rng(seed)
    for pair in range(11):
        rates = rng.uniform(0.12, 0.35) * rng.uniform(0.7, 1.3, 2)
        for day, condition in enumerate(["trained", "trained", "drug"] if pair < 6 else ["others"], 1):
            marks = ("light", "sham") if condition == "drug" else ()
            path = folder / f"P{pair}_{day}_{condition}.csv"
            write_events(path, rng, 0, rates * rng.uniform(0.8, 1.2), 900, marks=marks)
    source = folder / "cohort.toml"
    source.write_text(
        'sessions = "{pair}_{day}_{condition}.csv"\ncontrol = "trained"\nshuffles = 99\n'
        '[stimulation.light]\nstimulated = "light"\nsham = "sham"\nwithin = 4\n'
        "[conditions.others.epochs]\nclear = [[0, 300], [600, 900]]\nopaque = [300, 600]\n"
    )
    return source


def write_imaging(folder, pairs, seed, gain):
    """The example's day of imaging alone, with one round of decoding."""
    rng = np.random.default_rng(seed)
    rows = [
        example.write_imaging(folder, f"P{pair}", 1, rng.uniform(0.4, 0.7), rng, gain)
        for pair in range(pairs)
    ]
    streams = example.COHORT_FILE[
        example.COHORT_FILE.index("[events]") : example.COHORT_FILE.index("[stimulation")
    ]
    settings = 'sessions = "sessions.csv"\nshuffles = 199\n'
    settings += "decoding_runs = 1\ndecoding_shuffles = 1\ndecoding_bouts = 10\n"
    return example.write_lists(folder, rows, settings + streams)


def measured(source, out):
    """The cohort and its tables, with no report."""
    cohort = read_cohort(source, {})
    cohort.faults.refuse()
    sessions = Sessions(cohort, out, seed=0)
    sessions.run(Workers(1))
    return cohort, Gatherer().gather(sessions.records())
