import json
import warnings

import numpy as np
import pandas as pd
import pytest

from coop_studies.reporting.report import Report
from tests.analysis import simulated_pairs as pairs
from tests.helpers import assert_refused, coop


def write(path, sessions):
    """`sessions` holds two animals' times by pair, session and condition."""
    rows = [
        (round(time, 3), animal, *labels)
        for labels, times in sessions.items()
        for animal, own in zip("AB", times, strict=True)
        for time in own
    ]
    pd.DataFrame(rows, columns=["time", "animal", "pair", "session", "condition"]).to_csv(path, index=False)
    return path


def analyze(source, *options):
    done = coop("analyze", source, "--out", source.parent / "out", "--set", "shuffles=99", *options)
    assert done.returncode == 0, done.stderr
    return json.loads((source.parent / "out/summary.json").read_text())


@pytest.fixture
def figures(monkeypatch):
    drawn = {}
    monkeypatch.setattr(Report, "figure", lambda _, name, figure, *__, **___: drawn.update({name: figure}))
    return drawn


def test_each_condition_has_its_curves_at_the_sessions_own_numbers(tmp_path, figures):
    rng = np.random.default_rng(0)
    days = {"early": [1, 2, 3, 5], "late": [3, 4, 5]}
    cohort = {
        (pair, f"day {day}", condition): pairs.answering(rng, share)
        for pair, own in days.items()
        for day in own
        for condition, share in (("clear", 0.5), ("opaque", 0))
    }
    analyze(write(tmp_path / "a.csv", cohort))
    clear, opaque = figures["learning"].axes[::3]
    for ax, title in ((clear, "clear"), (opaque, "opaque")):
        assert ax.get_title() == f"{title}, n = 2 pairs"
        assert [list(line.get_xdata()) for line in ax.lines] == list(days.values())
    assert min(clear.lines[0].get_ydata()) > 0.1 > max(opaque.lines[0].get_ydata())


def test_names_in_any_script_reach_the_figures_without_a_warning(tmp_path):
    rng = np.random.default_rng(0)
    cohort = {
        (pair, day, condition): pairs.answering(rng, 0.3)
        for pair in ("_first", "第二")
        for day, condition in enumerate(("透明", "_opaque"))
    }
    with warnings.catch_warnings(action="error", category=UserWarning):
        analyze(write(tmp_path / "a.csv", cohort))


def test_the_options_and_the_session_file_s_keys_are_the_same(tmp_path, undrawn):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"x": [1]}).to_excel(book, sheet_name="raw")
        log = {"AbsTime": [1000, 1200, 9000, 30_000], "Lever": [1, 2, 1, 2]}
        pd.DataFrame(log).to_excel(book, sheet_name="2026", index=False)
    options = ("--sheet", "2026", "--columns", "time=AbsTime,animal=Lever")
    assert_refused(coop("analyze", tmp_path / "a.xlsx", "--out", tmp_path / "out", *options), "time_unit=ms")
    typed = analyze(tmp_path / "a.xlsx", *options, "--set", "time_unit=ms")
    assert (typed["correct"], typed["missed"]) == (1, 2)
    for n, columns in enumerate(['{time = "AbsTime", animal = "Lever"}', '"time=AbsTime,animal=Lever"']):
        (folder := tmp_path / str(n)).mkdir()
        (folder / "a.toml").write_text(
            f'[events]\nfile = "../a.xlsx"\nsheet = 2026\ncolumns = {columns}\ntime_unit = "ms"'
        )
        assert analyze(folder / "a.toml") == typed
