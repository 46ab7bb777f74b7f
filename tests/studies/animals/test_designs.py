"""Epochs that repeat, and marked trials, in one session."""

import json

import numpy as np
import pandas as pd
import pytest

from coop_studies.animals.loading.description import describe
from coop_studies.animals.loading.experiment import Experiment
from tests.helpers import assert_refused, coop

pytestmark = pytest.mark.usefixtures("undrawn")
REPEATING = "[epochs]\nclear = [[0, 200], [600, 900]]\nopaque = [200, 600]\n"
LIGHT = '[stimulation.light]\nstimulated = "Laser"\nsham = "sham"\nwithin = 3\n'


def analyze(folder, settings, marks=(), *options):
    """A pokes every 10 s. B answers, except from 200 to 600 s."""
    rows = [(time, "A", "poke") for time in range(5, 900, 10)]
    rows += [(time + (4 if 200 < time < 600 else 0.25), "B", "poke") for time in range(5, 900, 10)]
    table = pd.DataFrame([*rows, *marks], columns=["time", "animal", "event"])
    table.sort_values("time").to_csv(folder / "a.csv", index=False)
    (folder / "s.toml").write_text(f'shuffles = 39\n[events]\nfile = "a.csv"\n{settings}')
    return coop("analyze", folder / "s.toml", "--out", folder / "out", *options)


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ((), [200] * 3),
        (("--set", "epoch_seconds=100"), [100] * 3),
        (("--set", "epoch_seconds=whole"), [200, 400, 300]),
    ],
)
def test_the_periods_of_an_epoch_are_cut_to_one_length(tmp_path, options, seconds):
    assert analyze(tmp_path, REPEATING, (), *options).returncode == 0
    table = pd.read_csv(tmp_path / "out/sessions.csv")
    assert list(table["period"]) == ["clear 1", "opaque", "clear 2"]
    assert list(table["condition"]) == ["clear", "opaque", "clear"]
    assert list(60 * table["minutes"]) == pytest.approx(seconds)
    assert list(table["correct"]) == [seconds[0] // 10, 0, seconds[2] // 10]
    assert list(table["missed"]) == [0, seconds[1] // 5, 0]


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        (REPEATING, ("--set", "epoch_seconds=250"), "clear 1 lasts only 200 s"),
        (REPEATING, ("--set", "epoch_seconds=half"), "shortest or whole"),
        ("", ("--set", "epoch_seconds=100"), "needs [epochs]"),
        ("[epochs]\nclear = [[0, 200], [100, 300]]", (), "overlap"),
        ("[epochs]\nclear = [0, 200, 600, 900]", (), "list of those"),
        (LIGHT, (), "stimulation.light.stimulated 'Laser'"),
    ],
)
def test_a_design_that_does_not_fit_is_refused(tmp_path, settings, options, cause):
    assert_refused(analyze(tmp_path, settings, [(1, "", "sham")], *options), cause)


def test_a_mark_is_for_the_next_trial_alone(tmp_path):
    trains = [(start + pulse, "", "laser") for start in range(203, 263, 10) for pulse in np.arange(0, 1, 0.1)]
    shams = [(time, animal, "sham") for time in range(4, 64, 10) for animal in "AB"]
    unanswered = [(106, "", "sham")]
    overtaken = [(122.5, "", "sham"), (124, "", "laser")]
    assert analyze(tmp_path, LIGHT, trains + shams + unanswered + overtaken).returncode == 0
    sham, stimulated = json.loads((tmp_path / "out/summary.json").read_text())["stimulation"]
    assert [sham[key] for key in ("marks", "trials", "followed", "success")] == [8, 6, 0.75, 1]
    assert [stimulated[key] for key in ("marks", "trials", "correct")] == [7, 7, 1]
    trials = pd.read_csv(tmp_path / "out/trials.csv").groupby("stimulation:light")["start"]
    assert list(trials.get_group("stimulated")) == [125, *range(205, 265, 10)]


def test_a_drink_type_that_passes_the_check_is_found(tmp_path):
    rows = "".join(
        f"{10 * n},A,poke\n{10 * n + 0.2},B,poke\n{10 * n + 3},A,l\u00e8che\n" for n in range(1, 7)
    )
    (tmp_path / "a.csv").write_text("time,animal,event\n" + rows, encoding="utf-8")
    experiment = Experiment(*describe(tmp_path / "a.csv", {"drink": "le\u0300che"}))
    experiment.check_types()
    assert len(experiment.drinks(0)) == 6
