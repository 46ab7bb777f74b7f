import json

import pytest

from coop_envs.lattice_pd import load, simulate
from coop_studies import progress_bars
from coop_studies.papers.sheng import experiments
from coop_studies.work import simulations
from coop_studies.work.workers import Job, JobStore, Workers
from tests.helpers import coop


def test_a_small_study_draws_every_figure_and_finds_what_is_quick_to_show(tmp_path, monkeypatch):
    small = experiments.Scale(
        12, 20_000, seeds=3, phase_size=6, phase_steps=2000, phase_points=3, phase_seeds=3, tft_seeds=30
    )
    monkeypatch.setattr(experiments, "DEFAULT", small)
    done = coop("reproduce", "lattice-pd", "--workers", 1, "--out", tmp_path)
    assert done.returncode == 0
    assert done.stdout.startswith("Estimated time")
    assert sorted(int(path.name[3:5]) for path in tmp_path.glob("fig*.pdf")) == [*range(1, 9), 10, 11, 12]
    claims = json.loads((tmp_path / "claims.json").read_text())["claims"]
    assert all({"claim", "source", "value", "interval", "verdict"} <= claim.keys() for claim in claims)
    verdicts = {claim["claim"]: claim["verdict"] for claim in claims}
    assert verdicts["Adaptive mixing gives nearly full cooperation"] == "reproduced"
    # So short a run cannot show this one.
    assert verdicts["Q-learners alone come to prefer defection in every state"] == "not reproduced"


def test_the_estimate_is_from_processor_time_and_not_from_a_busy_machine_s_clock(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(simulations, "TIMED_MOVES", 1600)
    monkeypatch.setattr("time.thread_time", iter([0, 1]).__next__)
    jobs = [Job(print, {}, cost=1600 * 60 * 20)]
    with progress_bars():
        simulations.announce_estimate("lattice-pd", {"size": 4}, jobs, JobStore(tmp_path), Workers(2))
    assert capsys.readouterr().out == "Estimated time for lattice-pd: 10 min on 2 free cores.\n"


def test_coop_train_gives_the_numbers_of_simulate(tmp_path, trained_here):
    (tmp_path / "a.toml").write_text('size = 6\nmixing = "adaptive"\nsteps = 1e3\n')
    done = coop(
        "train", "lattice-pd", "--seed", 2, "--config", tmp_path / "a.toml", "--out", tmp_path / "run"
    )
    assert done.returncode == 0, done.stderr
    expected = simulate(1000, 2, size=6, mixing="adaptive")
    assert load(tmp_path / "run").cooperation == pytest.approx(expected.cooperation, abs=0)
    assert (
        json.loads((tmp_path / "run/summary.json").read_text())["cooperation"] == expected.final_cooperation
    )
    assert coop("render", tmp_path / "run", "--out", tmp_path / "a.gif").returncode == 0
