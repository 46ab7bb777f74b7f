"""Mixed backgrounds, several focal seats, and metrics of each episode."""

import dataclasses
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import coop_envs
from coop_envs import Metric, Scenario, evaluate
from coop_envs.core.errors import InputError
from coop_envs.game.players import Constant, Random
from coop_envs.game.seating import scaled_counts
from coop_envs.scoring.rollout import default_episodes, play_on, play_seated, play_totals, seat_table
from tests.many_seats import VILLAGE, Village
from tests.seat_games import TRADES, worker

MIXED, MAJORITY, _ = VILLAGE.scenarios


def test_a_mixed_background_has_its_counts_and_baselines_fill_the_same_focal_seats():
    scores = evaluate(VILLAGE, "keeper", 4)
    mixed, majority = scores["mixed"], scores["majority"]
    assert (mixed.mean, mixed.background, mixed.events["gifts"], mixed.scripted.mean) == (2, 1, 2, 0)
    assert majority.focal == (0, 1, 2, 3, 4)
    assert (majority.scripted.mean, majority.scripted.background, majority.scripted.events["gifts"]) == (
        2,
        5,
        5,
    )


def test_the_episode_is_the_unit_of_an_interval_however_many_seats_are_focal():
    score = evaluate(VILLAGE, "giver", 30, scenarios=["majority"], game=Village(weather=1))["majority"]
    assert score.returns.shape == (30,)
    assert score.interval == pytest.approx(stats.ttest_1samp(score.returns, 0).confidence_interval())


@pytest.mark.parametrize(
    ("scenario", "seats", "lineup"),
    [
        (MIXED, 7, "1 focal, 2 giver, 4 keeper"),
        (MIXED, 13, "1 focal, 4 giver, 8 keeper"),
        (MIXED, 3, "1 focal, 1 giver, 1 keeper"),
        (MAJORITY, 14, "10 focal, 4 keeper"),
        (MAJORITY, 2, "1 focal, 1 keeper"),
    ],
)
def test_counts_scale_with_the_seats(scenario, seats, lineup):
    assert scenario.lineup(seats) == lineup
    score = evaluate(VILLAGE, "giver", 2, scenarios=[scenario], game=Village(villagers=seats))[scenario.name]
    assert score.events["gifts"] == seats - int(lineup.split()[-2])


def test_counts_that_fit_are_never_changed():
    for counts in np.random.default_rng(0).integers(1, 9, (200, 3)):
        assert scaled_counts(counts, counts.sum()).tolist() == counts.tolist()


def test_a_scenario_that_does_not_fit_is_left_out_unless_it_is_named():
    assert list(evaluate(VILLAGE, "giver", 2, game=Village(villagers=2))) == ["majority", "keepers"]
    with pytest.raises(InputError, match="mixed needs at least 3 seats"):
        evaluate(VILLAGE, "giver", 2, scenarios=["mixed"], game=Village(villagers=2))


def test_focal_takes_the_place_of_each_scenarios_own_number():
    scores = evaluate(VILLAGE, "giver", 2, focal=4)
    assert [score.events["gifts"] for score in scores.values()] == [5, 4, 4]
    assert list(evaluate(VILLAGE, "giver", 2, focal=6)) == ["majority", "keepers"]


def test_a_composed_scenario_leaves_the_other_seats_to_the_focal_players():
    (score,) = evaluate(VILLAGE, "keeper", 2, scenarios=["giver:erratic=0:3+keeper:2"]).values()
    assert (score.focal, score.mean) == ((0, 1), 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"scenarios": ["giver:3,keeper:4"]}, "needs at least 8 seats"),
        ({"scenarios": ["giver:0"]}, "greater than 0"),
        ({"scenarios": ["giver:2,keeper"]}, "its number of seats"),
        ({"scenarios": ["giver:2"], "focal": 2}, "do not add up"),
        ({"focal": 7}, "from 1 to 5"),
        ({"focal": 0}, "from 1 to 5"),
    ],
)
def test_counts_that_cannot_be_seated_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(VILLAGE, "giver", 2, **arguments)


def test_agents_in_a_mix_keep_their_seats_and_are_skipped_by_those_who_know_them():
    crew, other_crew = (tuple(worker(seat, mark=mark) for seat in range(4)) for mark in (0, 1))
    scenario = Scenario("some", seats={"idler": 1, crew: 2})
    assert evaluate(TRADES, other_crew[0], 2, scenarios=[scenario])["some"].mean == 3
    with pytest.raises(InputError, match="trained with everyone"):
        evaluate(TRADES, crew[2], 2, scenarios=[scenario], seat=0)


def test_a_mean_leaves_out_the_episodes_in_which_a_metric_is_undefined():
    score = evaluate(VILLAGE, "keeper", 40, scenarios=["keepers"])["keepers"]
    assert np.isnan(score.events["givers_return"])
    assert 0 < np.isnan(score.random.episode_metrics["givers_return"]).sum() < 40
    assert score.random.events["givers_return"] == -2


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda totals: totals["gave"].sum(axis=0), "must have the shape"),
        (lambda t: 1 / t["gave"], "infinite"),
    ],
)
def test_a_metric_with_wrong_values_is_refused(function, cause):
    task = dataclasses.replace(VILLAGE, metrics=[Metric("odd", "Odd", from_episode=function)])
    with pytest.raises(InputError, match=cause):
        coop_envs.play(task, ["keeper"], 3).totals()


def test_totals_are_the_same_whether_the_steps_are_kept_or_played_in_parts():
    def seated():
        return (
            VILLAGE,
            Village(max_cycles=9, weather=1),
            [Random()],
            np.zeros((3, 7), int),
            np.random.default_rng(0),
        )

    whole = play_seated(*seated()).totals()
    np.testing.assert_equal(play_totals(*seated()), whole)
    table = seat_table(*seated())
    first, second = (play_on(VILLAGE, table, 5).sums() for _ in range(2))
    for name in ("return", "steps", "gave"):
        np.testing.assert_allclose(first[name] + second[name], whole[name])


def test_the_memory_of_totals_does_not_grow_with_the_steps():
    def peak(steps):
        tracemalloc.start()
        seating = np.zeros((100, 7), int)
        play_totals(VILLAGE, Village(max_cycles=steps), [Constant(1)], seating, np.random.default_rng(0))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(200) < 2 * peak(5)


def test_the_memory_check_counts_the_observations():
    with pytest.raises(InputError, match="GB of memory"):
        coop_envs.play(VILLAGE, ["giver"], 1_000_000, game=Village(view=100_000))


def test_large_episodes_are_fewer_by_default():
    for name in ("nose-poke", "lattice-pd", "group-pd", "matrix-game", "coin-game"):
        assert default_episodes(coop_envs.TASKS[name], 200) == 200

    class Wide(Village):
        max_cycles: int = 1000
        view: int = 121

    assert default_episodes(dataclasses.replace(VILLAGE, settings=Wide), 200) == 40
