"""The scripted players' returns, the metrics and the scenarios."""

import numpy as np
import pytest

import coop_envs
from coop_envs import TASKS, InputError
from coop_envs.scoring.rollout import mean_scores

# Returns by the number of other cooperators, from an independent implementation, over 56 episodes each.
REFERENCE_EPISODES = 56
RESTRAINED = [8.3, 8.1, 7.8, 7.9, 7.7, 8.2, 74.7]
GREEDY = [9.4, 9.7, 10.0, 11.1, 12.4, 16.7, 29.9]


def returns_of(task, players, episodes):
    return coop_envs.play(task, players, episodes).totals()["return"]


@pytest.mark.slow
@pytest.mark.parametrize("cooperators", range(8))
def test_harvest_s_scripted_returns_agree_within_3_per_cent_or_two_standard_errors(cooperators):
    episodes = 200
    returns = returns_of("harvest", ["restrained"] * cooperators + ["greedy"] * (7 - cooperators), episodes)
    groups = [
        (returns[:, :cooperators], RESTRAINED, cooperators - 1),
        (returns[:, cooperators:], GREEDY, cooperators),
    ]
    for group, expected, others in groups:
        if group.size:
            error_of_difference = group.mean(axis=1).std(ddof=1) * np.sqrt(
                1 / episodes + 1 / REFERENCE_EPISODES
            )
            assert group.mean() == pytest.approx(expected[others], rel=0.03, abs=2 * error_of_difference)


@pytest.mark.parametrize(
    ("task", "players", "apples"),
    [
        ("harvest", [coop_envs.harvest.Restrained(near=4)], 540),
        ("cleanup", ["cleaner"] * 2 + ["free_rider"] * 5, 2970),
        ("cleanup", ["helper"], 7 * 272),
        ("cleanup", ["free_rider"], 0),
    ],
)
def test_scripted_teams_eat_the_reference_s_apples(task, players, apples):
    assert returns_of(task, players, 20).sum(axis=1).mean() == pytest.approx(apples, rel=0.03)


def test_the_metrics_come_from_each_episode_and_leave_out_those_without_apples():
    task = TASKS["cleanup"]
    totals = {
        "return": [[3, 1], [0, 0], [8, 0]],
        "apple_steps": [[30, 10], [0, 0], [160, 0]],
        "was_hit": [[1, 2], [0, 0], [0, 3]],
        "cleaned": [[0, 0], [4, 5], [0, 0]],
    }
    totals = task.with_episode_metrics({name: np.array(values, float) for name, values in totals.items()})
    np.testing.assert_equal(totals["equality"][:, 0], [0.75, np.nan, 0.5])
    np.testing.assert_equal(totals["sustainability"][:, 0], [10, np.nan, 20])
    expected = {
        "team_apples": 4,
        "equality": 0.625,
        "sustainability": 15,
        "players_hit": 2,
        "cells_cleaned": 3,
    }
    assert expected.items() <= mean_scores(task, totals).items()


@pytest.mark.parametrize("task", ["harvest", "cleanup"])
@pytest.mark.parametrize("agents", [3, 12])
def test_every_scenario_plays_with_other_numbers_of_players(task, agents):
    game = TASKS[task].settings(agents=agents, max_cycles=3)
    scores = coop_envs.evaluate(task, "random", episodes=2, game=game)
    assert list(scores) == [scenario.name for scenario in TASKS[task].scenarios]


def test_a_mixed_scenario_is_refused_where_its_players_do_not_fit():
    with pytest.raises(InputError, match="two_cleaners needs at least 3 seats"):
        coop_envs.make_scenario("cleanup", "two_cleaners", agents=2)
