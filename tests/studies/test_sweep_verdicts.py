"""A sweep's intervals and labels mean what they say."""

import shutil

import numpy as np
import pytest
from scipy import stats

from coop_envs import lattice_pd
from coop_envs.lattice_pd import render as pictures
from coop_envs.tasks.task import COOPERATION
from coop_studies import render, sweep
from tests.helpers import DATA

pytestmark = pytest.mark.usefixtures("undrawn")


def settled(folder, task, grid, **settings):
    return sweep(task, folder, grid=grid, workers=1, **settings).table["settled"].tolist()


def test_a_plateau_on_which_the_learners_values_still_rise_has_not_settled(tmp_path):
    """Cooperation stays at 0.5 for 10,000 steps, and then rises to 0.85."""
    assert (
        settled(tmp_path, "lattice-pd", {"tft_share": [0.5]}, size=41, steps=10_000, seeds=3) == [False] * 3
    )


@pytest.mark.slow
def test_the_default_run_of_q_learners_has_not_settled(tmp_path):
    assert settled(tmp_path, "lattice-pd", {"tft_share": [0]}, seed=1) == [False]


def test_a_slow_rise_has_not_settled_and_a_noisy_level_has(tmp_path):
    rising = settled(tmp_path / "a", "group-pd", {"sharpness": [10]}, steps=1000, agents=500, seeds=5)
    assert sum(rising) <= 1
    noisy = {"rules": "tit_for_tat", "size": 10, "steps": 5000}
    assert sum(settled(tmp_path / "b", "lattice-pd", {"action_noise": [0.01]}, seeds=40, **noisy)) >= 35


def test_runs_that_were_never_judged_are_not_counted_as_settled(tmp_path):
    out = shutil.copytree(DATA / "format_1/sweep", tmp_path / "sweep")
    result = sweep("lattice-pd", out, resume=True, seeds=6, workers=1)
    unsettled = result.table["settled"].eq(False).sum()
    assert f"{unsettled} of 10 runs had not settled" in " ".join(result.notes)
    assert "2 runs come from a release that did not judge" in " ".join(result.notes)


def test_no_fixation_has_a_binomial_interval_and_is_called_extinction(tmp_path):
    model = {"rules": "fermi", "size": 4, "start": "single_cooperator", "steps": 100}
    result = sweep("lattice-pd", tmp_path, grid={"b": [0.5]}, seeds=20, workers=1, **model)
    page = result.report.read_text()
    assert "0 to 0.168" in page
    assert "absorbed at 0" in page
    assert "extinct in 20 of 20 runs" in " ".join(result.notes)


@pytest.mark.parametrize(("fixed", "seeds"), [(0, 200), (1, 2), (3, 5), (7, 7)])
def test_outcomes_of_0_and_1_get_the_exact_binomial_interval(fixed, seeds):
    from coop_studies.measuring.seed_intervals import seed_interval

    exact = stats.binomtest(fixed, seeds).proportion_ci()
    assert seed_interval(np.arange(seeds) < fixed, COOPERATION) == pytest.approx(tuple(exact))


def test_the_interval_covers_the_mean_where_most_runs_die_out():
    from coop_studies.measuring.seed_intervals import seed_interval

    rng = np.random.default_rng(0)
    samples = (rng.random((500, 4)) < 0.25) * rng.normal(0.35, 0.03, (500, 4))
    low, high = np.array([seed_interval(seeds, COOPERATION) for seeds in samples]).T
    assert ((low <= 0.0875) & (high >= 0.0875)).mean() >= 0.95


def test_the_report_says_how_the_players_updated(tmp_path):
    result = sweep("lattice-pd", tmp_path, grid={"b": [0.1]}, rules="fermi", size=4, steps=20, workers=1)
    assert "With updating=synchronous" in result.report.read_text()
    assert "results of fermi are for updating=asynchronous" in result.report.read_text()


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_run_is_drawn_up_to_its_last_step(tmp_path, monkeypatch, name):
    run = DATA / "format_1/lattice-pd"
    drawn = []
    frame = pictures.frame
    monkeypatch.setattr(pictures, "frame", lambda *arguments: drawn.append(arguments) or frame(*arguments))
    render(run, tmp_path / name)
    population = lattice_pd.load(run).population
    _, actions, round_, _ = drawn[-1]
    assert round_ == population.steps
    assert np.array_equal(actions, population.actions)
    assert (len(drawn) > 1) == (name == "a.gif")
