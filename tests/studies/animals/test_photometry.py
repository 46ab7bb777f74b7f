"""A slow signal with one channel, in a crossover with a drug."""

import numpy as np
import pandas as pd
import pytest

import coop_studies
from coop_envs import InputError
from coop_studies.animals.examples import simulation
from coop_studies.animals.groups import figures
from coop_studies.animals.loading.description import describe
from coop_studies.animals.loading.experiment import Experiment
from coop_studies.animals.neural import amplitudes
from coop_studies.animals.results import analyze_session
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


def write_session(folder, name, rng, correct=3.0, missed=1.5, gap=8):
    """A's signal is raised by `correct` or `missed` from 0.5 to 1.5 s after each poke. Its noise has an s.d. of 0.3."""
    pokes = np.arange(5, SECONDS - 10, gap)
    pokes = pokes + rng.integers(0, 30, len(pokes)) / FPS + 0.05
    is_correct = rng.permutation(len(pokes)) < len(pokes) / 2
    events = [(time, "A", "poke") for time in pokes]
    events += [(time + 0.3, "B", "poke") for time in pokes[is_correct]]
    events += [(time, "B", "poke") for time in rng.choice(pokes, 10, replace=False) + 3]
    events += [(1, "A", "MagEntry"), (2, "", "Pellet")]
    simulation.write_events(folder / f"{name}_events.csv", sorted(events))
    times = np.arange(SECONDS * FPS) / FPS
    signal = (abs(times[:, None] - pokes - 1) < 0.5) @ np.where(is_correct, correct, missed)
    table = pd.DataFrame({"Timestamp": times, "ACC": signal + rng.normal(0, 0.3, len(times))})
    table.to_csv(folder / f"{name}_dff.csv", index=False)


def write_cohort(folder, pairs, **drug):
    rng = np.random.default_rng(0)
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


def signal_of(source, **settings):
    return analyze_session(Experiment(*describe(source, settings))).signals["a"]


def test_a_late_response_is_found_in_its_own_window_alone(session):
    default, late = signal_of(session), signal_of(session, response_window="0.5,1.5")
    for test in ("correct poke", "correct against missed poke"):
        assert default.tunings[test].value[0] == pytest.approx(0.5, abs=0.3)
        assert (late.tunings[test].value[0], late.tunings[test].sign[0]) == (pytest.approx(1, abs=0.01), 1)
    assert default.tunings["correct poke"].sign[0] <= 0
    assert default.decoding[0]["score"] < 0.8 < 0.99 < late.decoding[0]["score"]
    assert late.summary["amplitudes"] == pytest.approx({"correct poke": 3, "missed poke": 1.5}, abs=0.1)
    for window in ([1, 0.5], "1.5"):
        with pytest.raises(InputError, match="response_window"):
            describe(session, {"response_window": window})


def test_a_late_response_shows_with_default_settings(session, tmp_path, undrawn):
    curve = signal_of(session).responses["correct poke"].curve
    assert curve[abs(amplitudes.TIMES - 1) < 0.4] == pytest.approx(3, abs=0.2)
    assert curve[abs(amplitudes.TIMES - 1) > 0.6] == pytest.approx(0, abs=0.2)
    result = coop_studies.analyze(session, tmp_path / "out")
    means = result.summary["signals"]["a"]["amplitudes"]  # The response fills two thirds of their window.
    assert means == pytest.approx({"correct poke": 2, "missed poke": 1}, abs=0.1)
    assert any("activate 0%" in text and "-0.15 to 0.15 s" in text for text in result.summary["findings"])
    assert "average_0" in result.figures


@pytest.mark.parametrize(
    ("drug", "effects"),
    [
        ({"correct": 1.5}, [-1, 0, -1]),
        ({"correct": 1.5, "missed": 0.75}, [-1, -0.5, -0.5]),  # Z-scores would hide most of this,
        ({"gap": 16}, [0, 0, 0]),  # and would make an effect of this.
    ],
)
def test_amplitudes_are_compared_between_conditions(tmp_path, monkeypatch, undrawn, drug, effects):
    drawn = {}
    monkeypatch.setattr(
        figures, "draw", lambda finding: drawn.update({finding.name: finding}) or figures.Figure()
    )
    summary = coop_studies.analyze(write_cohort(tmp_path, 4, **drug), tmp_path / "out", workers=1).summary
    tests = [row for row in drawn["conditions_cells_saline"].rows() if row["family"] == "ACC:amplitudes"]
    assert [row["effect"] for row in tests] == pytest.approx(effects, abs=0.1)
    assert [row["p_corrected"] <= 0.05 for row in tests] == [effect != 0 for effect in effects]
    assert drawn["amplitudes_acc_saline"].panels[0].groups["correct poke"].mean().max() == pytest.approx(
        3, abs=0.2
    )
    findings = " ".join(summary["findings"])
    assert ("correct minus missed pokes (ACC) is lower in drug than in saline" in findings) == any(effects)
    assert "In saline, the amplitude (ACC) is higher at correct pokes than at missed pokes" in findings
    assert "from -0.15 to 0.15 s" in findings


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
