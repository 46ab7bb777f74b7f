import json

import pytest

from coop_envs.group_pd import Game, load, simulate
from coop_studies.papers.birk import experiments
from tests.helpers import assert_refused, coop


def test_a_small_study_judges_the_variants_side_by_side(tmp_path, monkeypatch):
    monkeypatch.setattr(experiments, "DEFAULT", experiments.Scale(runs=5, map_seeds=2, steps=300))
    assert coop("reproduce", "group-pd", "--workers", 1, "--out", tmp_path).returncode == 0
    claims = {claim["claim"]: claim for claim in json.loads((tmp_path / "claims.json").read_text())["claims"]}
    plain, sharp = (claims[f"It reaches 80 to 90% (sharpness {wheel})"] for wheel in ("1", "inf"))
    assert plain["verdict"] == "not reproduced"
    product = claims["It reaches 80 to 90% (product reading)"]
    assert len({plain["value"], sharp["value"], product["value"]}) == 3
    assert len(list(tmp_path.glob("*.pdf"))) == 6


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({}, None),
        ({"cost": 10}, "nothing tempts"),
        ({"group_size": 1}, "nothing tempts"),
        ({"cost": 100}, "no better off"),
    ],
)
def test_a_game_that_is_no_dilemma_is_named(settings, reason):
    assert [reason in warning for warning in Game(**settings).warnings()] == ([True] if reason else [])


def test_a_sweep_s_report_names_a_game_that_is_no_dilemma(tmp_path):
    grid = ("--grid", "cost=5,75", "--grid", "sharpness=1,inf")
    assert (
        coop("sweep", "group-pd", *grid, "--set", "steps=20", "--workers", 1, "--out", tmp_path).returncode
        == 0
    )
    assert (tmp_path / "report.html").read_text().count("is no dilemma") == 1


def test_coop_train_runs_a_user_s_strategy_and_says_that_the_game_is_no_dilemma(
    tmp_path, monkeypatch, trained_here
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "def half(level, mean, payoff, progress, chance):\n    return (mean + 1) / 2\n"
    )
    settings = (
        "--set",
        "strategies=NA,mine.py:half",
        "--set",
        "cost=5",
        "--set",
        "sharpness=inf",
        "--set",
        "steps=50",
    )
    done = coop("train", "group-pd", *settings, "--out", "run")
    assert done.returncode == 0, done.stderr
    expected = simulate(50, strategies=["NA", f"{tmp_path}/mine.py:half"], cost=5, sharpness="inf")
    assert (
        load(tmp_path / "run/agents/population.safetensors").cooperation.tolist()
        == expected.cooperation.tolist()
    )
    assert "is no dilemma" in (tmp_path / "run/report.html").read_text()
    assert_refused(coop("render", tmp_path / "run", "--out", tmp_path / "a.gif"), "does not execute")


@pytest.mark.parametrize("command", [("train",), ("sweep", "--grid", "q=0.1,0.2")])
def test_a_strategy_that_returns_nan_is_refused_and_leaves_no_folder(
    tmp_path, monkeypatch, ray_started, command
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "def bad(level, mean, payoff, progress, chance):\n    return mean / level\n"
    )
    done = coop(*command, "group-pd", "--set", "strategies=mine.py:bad", "--out", "run")
    assert_refused(done, "bad returned NaN")
    assert not (tmp_path / "run").exists()
