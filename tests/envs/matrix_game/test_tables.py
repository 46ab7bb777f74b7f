import numpy as np
import pytest

import coop_envs
from coop_envs.core.errors import InputError
from coop_envs.matrix_game import Always, Game, MatrixBatch, MemoryOne

TASK = "matrix-game"
AXELROD = {"table": "3 0/5 1", "actions": "cooperate+defect"}
ROCK = {"table": "0 -1 1/1 0 -1/-1 1 0", "actions": "rock+paper+scissors"}


def totals(players, episodes=4, **settings):
    return coop_envs.play(TASK, players, episodes, game=Game(**settings)).totals()


def test_a_table_is_the_same_typed_or_listed():
    listed = Game(table=[[3, 0], [5, 1.0]], actions=["cooperate", "defect"])
    assert listed == Game(**AXELROD) == Game(**listed.as_json())


@pytest.mark.parametrize("player", ["tit_for_tat", "grim", "win_stay_lose_shift", "cooperator"])
@pytest.mark.parametrize("partner", ["defector", MemoryOne(first=1, cc=0, cd=1, dc=1, dd=1)])
def test_scripted_players_follow_the_actions_names(player, partner):
    named = totals([player, partner], reward=3, sucker=0, temptation=5, punishment=1)
    for name, values in totals([player, partner], **AXELROD).items():
        assert np.array_equal(values, named[name])


def test_press_and_dysons_extortioner_beside_a_cooperator():
    extortioner = MemoryOne(first=1, cc=11 / 13, cd=1 / 2, dc=7 / 26, dd=0)
    returns = totals([extortioner, "cooperator"], 400, max_cycles=1000, **AXELROD)["return"]
    assert returns.mean(axis=0) / 1000 == pytest.approx([41 / 11, 21 / 11], abs=0.02)


def test_an_asymmetric_table_pays_each_seat_and_shows_it_its_seat():
    game = Game(table="1 2 3/4 5 6", column_table="10 20 30/40 50 60")
    batch = MatrixBatch(game, 1)
    batch.step([[1, 2]])
    assert not game.symmetric
    assert batch.rewards.tolist() == [[6, 60]]
    assert batch.observations["action_mask"].tolist() == [[[1, 1, 0], [1, 1, 1]]]
    assert [np.flatnonzero(seen).tolist() for seen in batch.observations["observation"][0]] == [
        [5, 10],
        [7, 11],
    ]
    assert Game(table="3 0/5 1", column_table="3 5/0 1").symmetric


def test_noise_replaces_an_action_by_each_other_one_alike():
    batch = MatrixBatch(Game(noise=0.3, **ROCK), 20_000, seed=0)
    batch.step(np.zeros((20_000, 2), int))
    assert np.bincount(batch.outcomes.ravel() // 3) / 40_000 == pytest.approx([0.7, 0.15, 0.15], abs=0.01)
    assert np.array_equal(batch.rewards[:, 0], np.ravel(batch.game.matrix)[batch.outcomes[:, 0]])


def test_a_random_end_gives_geometric_lengths():
    played = totals(["cooperator"], 4000, end_chance=0.25, max_cycles=100)
    assert played["steps"].mean() == pytest.approx(4, abs=0.15)
    assert np.array_equal(played["return"], -played["steps"])
    assert "cuts 19%" in Game(end_chance=0.1).warnings()[0]


def test_scenarios_and_baselines_that_mean_nothing_are_left_out():
    scores = coop_envs.evaluate(TASK, Always("rock"), 4, game=Game(**ROCK))
    assert list(scores) == ["random"]
    assert scores["random"].scripted is None


@pytest.mark.parametrize(
    ("player", "settings", "cause"),
    [
        ("tit_for_tat", {"table": "3 0/5 1"}, "needs an action named defect"),
        ("grim", ROCK | {"actions": "cooperate+defect+leave"}, "has more actions"),
        ("matrix_team_10/agent_0", AXELROD, "was trained with action_names"),
        ("random", {"table": "3 0/5"}, "rows and columns of numbers"),
        ("random", {"table": "3 0/5 nan"}, "should hold payoffs"),
        ("random", {"table": "1 2 3/4 5 6"}, "needs agent_1's payoffs"),
        ("random", AXELROD | {"reward": 2}, "reward has no effect"),
        ("random", ROCK | {"actions": "a+b"}, "each of the table's 3 actions"),
    ],
)
def test_refusals_name_their_cause(player, settings, cause):
    with pytest.raises(InputError, match=cause):
        totals([player], **settings)
