"""Where the seats differ, the partners of learning agents keep those that they trained in."""

import json

import pandas as pd
import pytest

import coop_envs
import coop_studies
from coop_envs.learning.plan import Plan
from coop_envs.running.recipes import completed, resolve
from tests.seat_games import SEATS, TRADES, among, save_team, worker


def workers_beside_an_idler(plan):
    return [coop_envs.cross_play(TRADES, ["idler"], [partner], 1).item() for partner in plan.fixed_players()]


@pytest.mark.parametrize("role", ["scenario", "pool_partners"])
def test_fixed_partners_keep_their_seats_but_an_older_run_goes_on_with_clones(tmp_path, role):
    crew = save_team(tmp_path / "crew")
    task, settings = among(crew), {role: "crew" if role == "scenario" else crew}
    assert workers_beside_an_idler(Plan(*resolve(task, settings))) == [3] * SEATS
    older = completed(task, settings, "fast")
    assert workers_beside_an_idler(Plan(*resolve(task, older))) == [0, 1, 1, 1]


@pytest.mark.slow
def test_a_background_at_a_relative_path_trains(tmp_path, monkeypatch, ray_started, undrawn):
    monkeypatch.chdir(tmp_path)
    save_team(tmp_path / "runs/crew")
    settings = {"scenario": "crew", "focal": [1, 2], "share_parameters": True}
    coop_studies.train(among("runs/crew"), "runs/new", **settings)
    assert json.loads((tmp_path / "runs/new/summary.json").read_text())["background_return"] >= 152
    assert pd.read_csv("runs/new/metrics.csv")["return"].min() >= 152
    (agent,) = coop_envs.load_agents("runs/new")
    assert [agent.suits(seat) for seat in range(SEATS)] == [False, True, True, False]
    assert worker(3).identity in agent.notes["met"]
