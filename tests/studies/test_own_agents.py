"""The analysis and the cross-play of any policies in a user's own game, without training."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

import coop_envs
import coop_studies
from coop_envs import InputError, Player, Step
from coop_envs.learning.plan import Plan
from coop_envs.running.recipes import resolve
from coop_envs.running.run import edited_task_notes
from coop_studies.measuring.agent_analysis import Subject, analyze
from coop_studies.measuring.run_scores import held_out_return
from coop_studies.reporting.agent_analysis import write_analysis
from tests.own_tasks import COUNTDOWN, Rounds, with_rules


class Tosser(Player):
    """Acts at random. Its first unit is its action, and the others are noise that starts high."""

    def __init__(self, silent=()):
        self.silent = list(silent)

    def start(self, seats, rng):
        return None

    def act(self, seats, memory, rng):
        units = rng.normal(size=(len(seats), 100)) + (3 if memory is None else 0)
        units[:, 0] = rng.integers(2, size=len(seats))
        units[:, self.silent] = 0
        return units[:, 0].astype(int), units

    def activity(self, memory):
        return memory

    def silenced(self, units):
        return Tosser(units)


def analysed(task, game, out, plan=None):
    subject = Subject(task, "tosser", None, [([Tosser()], game)], plan)
    summary = write_analysis(out, subject, analyze(subject, 0))
    return summary, pd.read_csv(out / "units.csv")


def test_units_that_only_mark_the_start_do_not_follow_the_last_reward(tmp_path):
    _, units = analysed(COUNTDOWN, Rounds(max_cycles=40), tmp_path)
    assert (units[units["variable"] == "last reward"]["sign"] != 0).mean() < 0.12


def test_a_unit_that_follows_the_action_is_found_in_a_one_shot_game(tmp_path, monkeypatch):
    monkeypatch.setattr("coop_studies.measuring.agent_analysis.STEPS", 200)
    summary, units = analysed(COUNTDOWN, Rounds(max_cycles=1), tmp_path)
    assert units[units["unit"] == 0]["sign"].tolist() == [1, 1, 1]
    assert "second step" in summary["not_enough_data"]["agent_0's units and last reward"]


def test_agents_that_trained_in_a_scenario_are_analysed_in_their_seats_among_its_background(tmp_path):
    def advance(self, actions):
        others_waited = (actions == 0).sum(axis=1, keepdims=True) - (actions == 0)
        return Step(others_waited * np.array([1, 10, 100]), {"waited": actions == 0})

    task = with_rules(advance=advance)
    plan = Plan(*resolve(task, {"scenario": "patient", "focal": [2]}))
    summary, units = analysed(task, plan.game, tmp_path, plan)
    assert summary["return"] == 2 * 100 * 10
    assert set(units["agent"]) == {2}
    assert set(pd.read_csv(tmp_path / "ablation.csv")["action_units"]) == {2000}


@pytest.mark.parametrize("count", [2, 4])
def test_analyze_takes_a_policy_for_each_seat_and_drops_none(tmp_path, count):
    with pytest.raises(InputError, match=f"takes 3 players, or one for all seats, not {count}"):
        coop_studies.analyze(["patient"] * count, tmp_path / "out", task=COUNTDOWN)


def test_analyze_refuses_a_recording_of_another_task(tmp_path):
    with pytest.raises(InputError, match="a recording of countdown, and not of coin-game"):
        coop_studies.analyze(coop_envs.record(COUNTDOWN, ["patient"]), tmp_path / "out", task="coin-game")


def test_cross_play_of_episodes_that_end_early_is_not_called_a_return_per_so_many_steps(tmp_path):
    coop_studies.evaluate(["patient", "random"], tmp_path / "out", task=COUNTDOWN, episodes=500)
    table = pd.read_csv(tmp_path / "out/cross_play.csv")
    assert table["return_per_episode"][0] == pytest.approx(4, abs=0.2)


def test_held_out_agents_keep_their_own_seats_where_three_seats_differ():
    class Expert(Player):
        """Waits in its own seat alone."""

        def __init__(self, own):
            self.own = own

        def start(self, seats, rng):
            return None

        def act(self, seats, memory, rng):
            return seats.seat != self.own, None

    def advance(self, actions):
        all_waited = (actions == 0).all(axis=1, keepdims=True)
        return Step(all_waited * np.array([1, 2, 6]), {"waited": actions == 0})

    plan = Plan(*resolve(with_rules(advance=advance), {"pairs": 3, "held_out_pairs": 1}))
    agents = [Expert(index % 3) for index in range(9)]
    assert held_out_return(plan, agents, agents, 0) == 3 * 10


def test_a_run_that_plays_in_an_edited_file_s_game_gets_a_note(tmp_path):
    trained = "/games/mine.py:TASK@0123456789ab"
    manifest = {"command": "train", "task": trained, "recipe": "fast", "seed": 0, "settings": {}}
    for name in ("run.json", "summary.json"):
        (tmp_path / name).write_text(json.dumps({"format_version": 1, **manifest}))
    moved = dataclasses.replace(COUNTDOWN, source="/elsewhere/mine.py:TASK@0123456789ab")
    edited = dataclasses.replace(COUNTDOWN, source="/games/mine.py:TASK@ba9876543210")
    assert edited_task_notes([tmp_path, "patient"], moved) == []
    assert f"trained in {trained}" in edited_task_notes([tmp_path, "patient"], edited)[0]
