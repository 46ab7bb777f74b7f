"""What the population tasks' reports say and draw follows from their runs."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from coop_envs import TASKS
from coop_envs.core.files import read_tensors, write_tensors
from coop_envs.lattice_pd import q_learning_on
from coop_envs.running.recipes import resolve
from coop_envs.running.run import Run
from coop_envs.running.simulation import simulate
from coop_studies.papers.hooks import add_to_report
from coop_studies.reporting.population_report import write_report
from coop_studies.reporting.report import Report
from tests.helpers import DATA, assert_refused, coop, sets

pytestmark = pytest.mark.usefixtures("undrawn")
BLINKING = {"steps": 10_000, "mixing": "probabilistic", "tft_share": 0.65, "b": 0.15}


def report_of(folder, task, add=add_to_report, **settings):
    simulation = simulate(TASKS[task].population, 0, 50, settings)
    simulation.save(folder / "agents/population.safetensors")
    pd.DataFrame(simulation.measures).to_csv(folder / "metrics.csv")
    run = Run(TASKS[task], "paper", resolve(task, settings).flat(), 0, folder)
    write_report(run, add)
    return (folder / "report.html").read_text()


@pytest.fixture
def figures(monkeypatch):
    drawn = []
    monkeypatch.setattr(Report, "figure", lambda self, name, figure, *_, **__: drawn.append(figure))
    return drawn


def test_only_a_run_that_stays_low_with_the_paper_s_settings_is_said_to(tmp_path):
    assert "plain roulette wheel" in report_of(tmp_path, "group-pd", steps=100)
    assert "plain roulette wheel" not in report_of(tmp_path, "group-pd", steps=100, strategies="JS")


def test_a_lattice_report_names_a_chequerboard_and_no_slowness_that_the_run_lacks(tmp_path):
    assert "ended as a chequerboard" in report_of(tmp_path, "lattice-pd", size=12, **BLINKING)
    assert "chequerboard" not in report_of(tmp_path, "lattice-pd", size=13, **BLINKING)
    assert "shows little" not in report_of(tmp_path, "lattice-pd", size=5, steps=100, tft_share=1)


def test_a_user_s_rule_named_q_learning_is_not_drawn_as_the_built_in_one(tmp_path, figures):
    own = q_learning_on(lambda me: me.action, 2, "q_learning")
    for rules in ([own, "fermi"], ["fermi", "q_learning"]):
        report_of(tmp_path, "lattice-pd", size=4, steps=50, rules=rules)
    curves = figures[::2]  # each report also has a snapshot
    assert [len(figure.axes) for figure in curves] == [2, 3]


def test_a_sweep_s_table_and_figure_mark_a_chequerboard(tmp_path, figures):
    done = coop(
        "sweep", "lattice-pd", "--grid", "size=13,12", *sets(BLINKING), "--workers", 1, "--out", tmp_path
    )
    assert "1 of 2 runs ended as a chequerboard" in done.stdout
    assert pd.read_csv(tmp_path / "results.csv")["last_unlike_neighbours"].round().tolist() == [0, 1]
    assert figures[0].axes[0].collections[-1].get_offsets()[:, 0].tolist() == [12]


def test_a_heat_map_is_sorted(tmp_path, figures):
    grid = ("--grid", "sharpness=inf,1,10", "--grid", "cost=75,20,50")
    coop("sweep", "group-pd", *grid, "--set", "steps=20", "--workers", 1, "--out", tmp_path)
    ax = figures[0].axes[1]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "10", "Infinity"]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["20", "50", "75"]
    table = pd.read_csv(tmp_path / "results.csv").pivot(
        index="cost", columns="sharpness", values="cooperation"
    )
    np.testing.assert_allclose(ax.images[0].get_array(), table)


def test_error_bars_stay_within_the_possible_values(tmp_path, figures):
    options = ("--grid", "mixing=structural,adaptive", *sets({"size": 3, "steps": 20}), "--seeds", 2)
    coop("sweep", "lattice-pd", *options, "--workers", 1, "--out", tmp_path)
    ends = np.array(figures[0].axes[0].containers[0].lines[2][0].get_segments())[..., 1]
    assert 0 <= ends.min() < 0.1
    assert 0.9 < ends.max() <= 1
    assert f"<td>{ends.min():.3g} to" in (tmp_path / "report.html").read_text()


def test_render_runs_a_population_file_s_strategy_only_when_it_is_named(tmp_path):
    out, file = shutil.copytree(DATA / "format_1/group-pd", tmp_path / "run"), tmp_path / "theirs.py"
    file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nf = lambda a, b, c, d, e: 1\n")
    tensors, notes = read_tensors(out / "agents/population.safetensors")
    settings = json.loads(notes["settings"])
    settings["strategies"][-1] = f"{file}:f"
    write_tensors(out / "agents/population.safetensors", tensors, notes | {"settings": json.dumps(settings)})
    render = ("render", out, "--out", tmp_path / "a.png")
    assert_refused(coop(*render), "theirs.py:f", "--set strategies=")
    assert not (tmp_path / "ran").exists()
    assert coop(*render, "--set", f"strategies={file}:f").returncode == 0
    assert (tmp_path / "ran").exists()


def test_what_a_task_s_report_returns_joins_a_population_s_summary(tmp_path):
    page = report_of(tmp_path, "lattice-pd", lambda *_: {"largest_cluster": 17}, size=3, steps=100)
    assert "largest_cluster" in page
