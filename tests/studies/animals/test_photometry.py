"""A slow signal with one channel, in a crossover with a drug."""

import numpy as np
import pandas as pd
import pytest

from coop_studies.animals.examples import simulation
from coop_studies.animals.loading.description import describe
from coop_studies.animals.loading.experiment import Experiment
from tests.helpers import coop

FPS, SECONDS = 10, 400
SETTINGS = """shuffles = 99
decoding_runs = 1
decoding_shuffles = 1
duration = {seconds}
[events]
file = "{name}_events.csv"
drink = "MagEntry"
[signals.a]
file = "{name}_dff.csv"
animal = "A"
times = "Timestamp"
kind = "ACC"
"""


def write_session(folder, name, rng, correct=3.0, missed=1.5, answered=0.5, gap=8):
    """A's signal is raised by `correct` or `missed` from 0.5 to 1.5 s after each poke. Its noise has an s.d. of 0.3."""
    pokes = np.arange(5, SECONDS - 10, gap)
    pokes = pokes + rng.integers(0, 30, len(pokes)) / FPS + 0.05
    is_correct = rng.permutation(len(pokes)) < answered * len(pokes)
    events = [(time, "A", "poke") for time in pokes]
    events += [(time + 0.3, "B", "poke") for time in pokes[is_correct]]
    events += [(time, "B", "poke") for time in rng.choice(pokes, 10, replace=False) + 3]
    events += [(1, "A", "MagEntry"), (2, "", "Pellet")]
    simulation.write_events(folder / f"{name}_events.csv", sorted(events))
    times = np.arange(SECONDS * FPS) / FPS
    signal = (abs(times[:, None] - pokes - 1) < 0.5) @ np.where(is_correct, correct, missed)
    table = pd.DataFrame({"Timestamp": times, "ACC": signal + rng.normal(0, 0.3, len(times))})
    table.to_csv(folder / f"{name}_dff.csv", index=False)


def write_cohort(folder, pairs, seed=0, **drug):
    rng = np.random.default_rng(seed)
    for pair in range(pairs):
        write_session(folder, f"P{pair}_1_saline", rng)
        write_session(folder, f"P{pair}_2_drug", rng, **drug)
    name = "{pair}_{day}_{condition}"
    source = folder / "cohort.toml"
    settings = SETTINGS.format(name=name, seconds=SECONDS) + "decode = false\n"
    source.write_text(f'sessions = "{name}_events.csv"\ncontrol = "saline"\n{settings}')
    return source


@pytest.fixture
def session(tmp_path):
    write_session(tmp_path, "one", np.random.default_rng(0))
    source = tmp_path / "session.toml"
    source.write_text(SETTINGS.format(name="one", seconds=SECONDS).replace('kind = "ACC"', ""))
    return source


def test_only_events_that_nothing_uses_are_called_unscored(session):
    notes = Experiment(*describe(session, {})).notes
    assert [note for note in notes if "not scored" in note] == ["1 events of type 'Pellet' are not scored."]


@pytest.mark.parametrize("clock", ["", "fps = 10"])
def test_an_unnamed_time_column_is_refused_once_with_what_to_type(tmp_path, clock):
    source = write_cohort(tmp_path, pairs=2)
    source.write_text(source.read_text().replace('times = "Timestamp"', clock))
    error = coop("analyze", source, "--out", tmp_path / "out", "--workers", 1).stderr
    assert error.count('Add times = "Timestamp"') == 1
    assert "and 1 more: " in error
    assert ("remove fps" in error) == bool(clock)
