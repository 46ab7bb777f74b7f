import contextlib
import dataclasses

import pandas as pd
import pytest

import coop_envs
import coop_studies
from coop_envs.nose_poke import load_agent, save_agent
from tests.helpers import assert_refused, coop, nose_poke_network, random_network


def test_agents_get_scores_beside_baselines_and_a_cross_play_matrix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_agent(load_agent("pool_varied"), "=<b>$x$.safetensors")
    assert coop("evaluate", "pair_0", "=<b>$x$.safetensors", "--episodes", 5, "--out", "out").returncode == 0
    results = pd.read_csv("out/results.csv").set_index(["agent", "scenario"])
    expected = coop_envs.evaluate("nose-poke", "pair_0/agent_1", 5)["hasty"]
    assert results.loc["pair_0/agent_1", "hasty-v0"][["return", "low", "high"]].tolist() == pytest.approx(
        [expected.mean, *expected.interval]
    )
    assert {"scripted baseline", "random baseline", "'=<b>$x$.safetensors"} <= set(results.index.levels[0])
    assert len(pd.read_csv("out/cross_play.csv")) == 9
    assert "<b>" not in (tmp_path / "out/report.html").read_text()


def test_a_user_s_function_is_scored_on_any_task(tmp_path):
    (tmp_path / "mine.py").write_text("def saint(observation, state):\n    return 1, state\n")
    options = ("--task", "lattice-pd", "--scenario", "defectors", "--episodes", 2, "--out", tmp_path / "out")
    header, own, *_ = coop("evaluate", f"{tmp_path}/mine.py:saint", *options).stdout.splitlines()
    assert header.split() == ["defectors"]
    assert own.endswith(" -80.0")


def test_an_agent_that_cannot_play_is_refused_and_leaves_nothing(tmp_path):
    save_agent(nose_poke_network(random_network().weights, rows="7", columns="5"), tmp_path / "small")
    (tmp_path / "cut").write_bytes((tmp_path / "small").read_bytes()[:100])
    assert_refused(
        coop("evaluate", tmp_path / "small", "--out", tmp_path / "out"), "trained with rows=7, columns=5"
    )
    assert_refused(coop("evaluate", tmp_path / "cut", "--out", tmp_path / "out"), "truncated")
    assert not (tmp_path / "out").exists()


def test_each_agent_has_its_line_and_one_from_another_game_gets_a_note(tmp_path, undrawn):
    done = coop(
        "evaluate",
        "blind_0/agent_0",
        "pool_varied",
        "--scenario",
        "waiter",
        "--episodes",
        5,
        "--out",
        tmp_path,
    )
    note = "blind_0/agent_0 trained with see_partner=false, but is scored here with see_partner=true."
    assert done.stdout.splitlines()[0] == f"Note: {note}"
    assert note in (tmp_path / "report.html").read_text()
    for line, row in zip(
        done.stdout.splitlines()[2:6], pd.read_csv(tmp_path / "results.csv").to_dict("records"), strict=True
    ):
        assert line.rsplit(maxsplit=1) == [row["agent"], f"{row['return']:.1f}"]


def test_a_policy_that_crashes_leaves_nothing_and_resuming_nothing_says_so(tmp_path, undrawn):
    (tmp_path / "mine.py").write_text(
        "def saint(observation, state):\n    return int(observation) and 1, state\n"
    )
    command = ("evaluate", f"{tmp_path}/mine.py:saint", "--episodes", 2, "--out", tmp_path / "out")
    failed = coop(*command)
    assert failed.returncode == 1
    assert "mine.py, line 2" in failed.stderr
    assert not (tmp_path / "out").exists()
    done = coop(*command, "--task", "lattice-pd", "--scenario", "defectors", "--resume")
    assert done.returncode == 0
    assert "holds nothing to resume" in done.stderr


def test_the_bar_covers_the_cross_play_matrix_which_can_be_skipped(tmp_path, monkeypatch, undrawn):
    shown = []

    @contextlib.contextmanager
    def bar(*_):
        yield lambda done: shown.append((done, (tmp_path / "a/cross_play.csv").exists()))

    monkeypatch.setattr("coop_studies.cli.terminal.Bars.progress", bar)
    options = ("pair_0", "pair_1", "--episodes", 2, "--scenario", "waiter")
    assert coop("evaluate", *options, "--out", tmp_path / "a").returncode == 0
    assert shown[3][0] < 0.1
    assert [written for done, written in shown if done >= 1] == [True]
    assert coop("evaluate", *options, "--no-cross-play", "--out", tmp_path / "b").returncode == 0
    assert not (tmp_path / "b/cross_play.csv").exists()


def test_another_game_and_a_foreign_seat_are_noted(tmp_path, undrawn):
    from tests.studies.test_comparison_scores import ESTATES

    class InSeatOne(coop_envs.Player):
        seat = 1

        def act(self, seats, memory, rng):
            return [0] * len(seats), memory

    task = dataclasses.replace(ESTATES, scenarios=[coop_envs.Scenario("keeper", "Keeps", partners="keeper")])
    result = coop_studies.evaluate(InSeatOne(), tmp_path, task=task, focal=2, episodes=2, max_cycles=2)
    for note in ("With max_cycles=2, this is not the standard game", "seats that it did not train in"):
        assert note in " ".join(result.notes)
        assert note in result.report.read_text()
