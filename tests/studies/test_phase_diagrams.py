"""Sweeps as physicists run them: ranges, growing grids, and what the tables say of the late window."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from coop_envs import TASKS, InputError
from coop_envs.lattice_pd import q_learning_on, simulate
from coop_studies import sweep
from coop_studies.reporting import sweep_figures, sweep_report
from coop_studies.store.axes import as_axes
from coop_studies.store.grids import make_grid
from tests.helpers import coop

SMALL = {"size": 5, "steps": 100, "workers": 1}


def test_a_range_gives_the_numbers_that_a_user_would_type():
    assert as_axes({"b": "0:0.4:21"})["b"] == [hundredths / 100 for hundredths in range(0, 41, 2)]
    assert as_axes({"b": ["0", "0.001:1:4:log"]})["b"] == ["0", 0.001, 0.01, 0.1, 1]
    assert as_axes({"b": "-0.1:0.2:4"})["b"] == [-0.1, 0, 0.1, 0.2]


@pytest.mark.parametrize(
    "text", ["0:1", "0:1:0.1", "0:1:1", "1:1:3", "0:1:1e9", "0:1:3:log", "0::3", "0:1:2:3"]
)
def test_what_is_no_range_is_refused(text):
    with pytest.raises(InputError, match="range"):
        as_axes({"b": [text]})


def test_resuming_can_add_points_and_keeps_the_finished_ones(tmp_path):
    sweep("lattice-pd", tmp_path, grid={"b": "0:0.4:3", "shares": [[0.2, 0.8]]}, **SMALL)
    finished = {path: path.stat().st_mtime_ns for path in (tmp_path / "jobs").iterdir()}
    grid = ("--grid", "b=0:0.4:5", "--grid", "shares=0.5+0.5,0.2+0.8")
    done = coop("sweep", "lattice-pd", *grid, "--resume", "--workers", 1, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    table = sweep("lattice-pd", tmp_path, resume=True, workers=1).table
    assert len(table) == len(list((tmp_path / "jobs").iterdir())) == 10
    for row in table.itertuples():
        assert row.cooperation == simulate(100, size=5, b=row.b, shares=row.shares).final_cooperation
    with pytest.raises(InputError, match="all its old values"):
        sweep("lattice-pd", tmp_path, grid={"b": "0:0.4:9"}, resume=True)


def test_a_point_keeps_its_number_and_so_its_folder_as_the_grid_grows():
    stored, numbers = {}, {}
    for windows, sizes in (([1, 3], [8]), ([1, 2, 3], [4, 8]), ([5, 3, 2, 1], [4, 6, 8])):
        grid = make_grid(TASKS["nose-poke"], {"window": windows, "hidden_size": sizes}, {}, "fast", 1, stored)
        stored = json.loads(json.dumps(grid.manifest() | {"recipe": "fast"}))
        now = {tuple(point.labels.values()): point.number for point in grid.points}
        assert numbers.items() <= now.items()
        assert sorted(now.values()) == list(range(len(now)))
        numbers = now


def test_the_tables_describe_the_late_window_and_the_course(tmp_path):
    model = {"rules": "fermi,defect,tit_for_tat", "mixing": "adaptive", "action_noise": 0.1}
    row = sweep("lattice-pd", tmp_path, grid={"b": [0.1]}, **model, **SMALL).table.iloc[0]
    run = simulate(100, size=5, record_every=1, **model)
    late = pd.DataFrame(run.measures[80:]).drop(columns="step").mean()
    assert row[late.index].tolist() == pytest.approx(late.tolist())
    assert row["cooperation_variance"] == pytest.approx(run.cooperation[80:].var())
    assert row["drift"] == pytest.approx(run.cooperation[80:].mean() - run.cooperation[60:80].mean())
    series = pd.read_csv(tmp_path / "series.csv")
    assert list(series) == ["b", "seed", "step", "cooperation"]
    parts = np.split(run.cooperation, series["step"][:-1])
    assert series["cooperation"].tolist() == pytest.approx([part.mean() for part in parts])


def test_a_run_that_has_not_settled_is_flagged(tmp_path):
    model = {"rules": "fermi", "size": 40, "b": 0.3, "start": 0.98}
    result = sweep("lattice-pd", tmp_path, grid={"steps": [20, 500]}, workers=1, **model)
    assert result.table["settled"].tolist() == [False, True]
    assert "1 of 2 runs had not settled" in result.notes[0]


@pytest.mark.parametrize(
    ("values", "scale"),
    [(np.linspace(0.002, 0.4, 200), "linear"), ([1, 3, 10, 30], "log"), ([0, 0.01, 0.1, 1], "symlog")],
)
def test_an_axis_is_logarithmic_where_its_values_are(values, scale):
    ax = Figure().subplots()
    sweep_figures._scale(ax, np.array(values))
    assert ax.get_xscale() == scale


def test_a_larger_grid_that_was_never_finished_can_be_given_up(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    sweep("lattice-pd", tmp_path, grid={"b": [0, 0.1]}, **SMALL)
    finished = (tmp_path / "results.csv").read_text()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(sweep_report, "write_sweep_report", interrupt)
        sweep("lattice-pd", tmp_path, grid={"b": [0, 0.1, 20]}, resume=True, workers=1)
    assert (tmp_path / "results.csv").read_text() == finished
    result = sweep("lattice-pd", tmp_path, grid={"b": [0, 0.1, 0.2]}, resume=True, workers=1)
    assert result.table["b"].tolist() == [0, 0.1, 0.2]


def test_a_sweep_does_not_resume_with_a_rule_that_has_changed(tmp_path):
    def rule(most):
        return q_learning_on(lambda me: min(me.cooperators, most), 5, "mine")

    sweep("lattice-pd", tmp_path, grid={"b": [0.1]}, rules=[rule(2)], **SMALL)
    assert len(sweep("lattice-pd", tmp_path, rules=[rule(2)], resume=True, seeds=2, workers=1).table) == 2
    with pytest.raises(InputError, match="cannot resume"):
        sweep("lattice-pd", tmp_path, rules=[rule(3)], resume=True)


def test_an_axis_keeps_its_values_beside_a_measure_of_its_name(tmp_path):
    table = sweep("lattice-pd", tmp_path, grid={"tft_share": [0.1, 0.9]}, seeds=2, **SMALL).table
    assert table["tft_share"].tolist() == [0.1, 0.1, 0.9, 0.9]
    assert set(pd.read_csv(tmp_path / "series.csv")["tft_share"]) == {0.1, 0.9}
    drawn = [
        simulate(1, row.seed, size=5, tft_share=row.tft_share).population.tft for row in table.itertuples()
    ]
    assert table["measured_tft_share"].tolist() == pytest.approx(np.mean(drawn, axis=1))


def test_an_axis_that_changes_nothing_gets_a_note(tmp_path):
    grid = {"rules": ["tit_for_tat", "win_stay_lose_shift"], "b": [0.1, 0.2]}
    result = sweep("lattice-pd", tmp_path, grid=grid, **SMALL)
    assert ["values of b gave" in note for note in result.notes if "very same" in note] == [True]
    assert "values of b gave" in result.report.read_text()
    assert result.table.columns.str.startswith("last_").tolist() == [False] * 16 + [True] * 7


def test_a_rule_is_checked_before_the_first_run(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("def kind(me):\n    return 1\n")
    monkeypatch.setattr("coop_studies.jobs.sweep._simulate", None)
    with pytest.raises(InputError, match="reads me.alpha"):
        sweep("lattice-pd", tmp_path / "a", grid={"alpha": [0.1, 0.2]}, rules=f"{tmp_path}/mine.py:kind")


def test_labels_near_a_threshold_keep_the_digits_that_tell_them_apart(tmp_path):
    report = sweep("lattice-pd", tmp_path, grid={"temptation": "1.035:1.036:3"}, **SMALL).report
    assert "<td>1.0355</td>" in report.read_text()
    assert sweep_figures._short([1.035, 1.0355, 1.036]) == ["1.035", "1.0355", "1.036"]
    assert sweep_figures._short([0.01, 0.0316227766017, "none"]) == ["0.01", "0.03162", "none"]
