"""A sweep in which some runs fail reports the others, names the failures and fails."""

import pandas as pd
import pytest

from coop_envs import RunFailed
from coop_studies import sweep
from tests.helpers import TINY, coop, sets

pytestmark = pytest.mark.usefixtures("undrawn")
LATTICE = {"size": 4, "steps": 50, "seeds": 2, "workers": 1}


@pytest.fixture
def fails_at_b_of_one_fifth(monkeypatch):
    from coop_envs.running import late

    run_in_detail = late.run_in_detail

    def failing(population, steps):
        if population.game.b == 0.2:
            raise RunFailed("no fish")
        return run_in_detail(population, steps)

    monkeypatch.setattr(late, "run_in_detail", failing)


def test_the_finished_runs_of_a_population_are_reported(tmp_path, fails_at_b_of_one_fifth):
    grid = {"b": [0.1, 0.2, 0.3], "epsilon": [0.1, 0.2]}
    with pytest.raises(
        RunFailed, match=r"(?s)4 of 12 runs failed.*b=0.2, epsilon=0.1 failed with seeds 0, 1: no"
    ):
        sweep("lattice-pd", tmp_path / "gaps", grid=grid, **LATTICE)
    sweep("lattice-pd", tmp_path / "whole", grid=grid | {"b": [0.1, 0.3]}, **LATTICE)
    for name in ("results.csv", "series.csv"):
        assert (tmp_path / "gaps" / name).read_text() == (tmp_path / "whole" / name).read_text()
    report = (tmp_path / "gaps/report.html").read_text()
    assert "b=0.2, epsilon=0.2 failed with seeds 0, 1: no fish" in report
    assert "come from a release" not in report


def test_a_larger_grid_with_a_failure_leaves_the_whole_result(tmp_path, fails_at_b_of_one_fifth):
    before = sweep("lattice-pd", tmp_path, grid={"b": [0.1]}, **LATTICE).report.read_text()
    with pytest.raises(RunFailed, match="2 of 6 runs failed") as failure:
        sweep("lattice-pd", tmp_path, grid={"b": [0.1, 0.2, 0.3]}, resume=True, workers=1)
    assert str(tmp_path / ".extension/report.html") in str(failure.value)
    assert (tmp_path / "report.html").read_text() == before
    assert len(sweep("lattice-pd", tmp_path, grid={"b": [0.1, 0.3]}, resume=True, workers=1).table) == 4


def test_resuming_runs_the_failed_ones_again(tmp_path, fails_at_b_of_one_fifth, monkeypatch):
    with pytest.raises(RunFailed, match="^no fish$"):
        sweep("lattice-pd", tmp_path / "all", grid={"b": [0.2]}, **LATTICE)
    with pytest.raises(RunFailed):
        sweep("lattice-pd", tmp_path / "some", grid={"b": [0.1, 0.2]}, **LATTICE)
    monkeypatch.undo()
    result = sweep("lattice-pd", tmp_path / "some", resume=True, workers=1)
    assert len(result.table) == 4
    assert "failed" not in result.report.read_text()


@pytest.mark.slow
def test_the_finished_runs_of_ppo_are_reported(tmp_path, ray_started):
    done = coop(
        "sweep", "matrix-game", *sets(TINY["matrix-game"]), "--grid", "lr=1e30,0.01", "--out", tmp_path
    )
    assert done.returncode == 1
    assert "lr=1e+30 failed with seed 0" in done.stderr
    assert "turned NaN" in (tmp_path / "report.html").read_text()
    assert pd.read_csv(tmp_path / "results.csv")["lr"].tolist() == [0.01]
