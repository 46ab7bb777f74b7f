"""Social rewards, Advantage Alignment and the league, against cases worked on paper."""

import numpy as np
import pytest

from coop_envs import (
    InputError,
    align_advantages,
    inequity_aversion,
    play,
    share_rewards,
    social_value_orientation,
)
from coop_envs.agents.policies import make_player
from coop_envs.learning.method import Batch
from coop_envs.learning.run_methods import RunMethods
from coop_envs.running.recipes import resolve
from coop_envs.scoring.league import equality, teams, visit
from coop_envs.tasks.registry import find_task
from tests.helpers import BUILT_IN, random_network
from tests.own_tasks import COUNTDOWN


def episode(*steps):
    return np.array([steps], float)


def reward_hook(training):
    return lambda rewards: RunMethods(training).rewards(Batch.of(rewards))


def advantage_hook(training, decayed=0):
    return lambda values: RunMethods(training).advantages(
        Batch(values, np.zeros(len(values)), 0, decayed), values
    )


def hook(**settings):
    return reward_hook(resolve(COUNTDOWN, settings).training)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (share_rewards(episode((1, -2)), 0.5), [(-0.5, -0.5)]),
        (share_rewards(episode((4, 2, 0)), 0.25), [(3.25, 2, 0.75)]),
        (inequity_aversion(episode((1, 0)), envy=0, guilt=1), [(0, 0)]),
        (inequity_aversion(episode((1, 0)), envy=5, guilt=0.05), [(0.95, -5)]),
        (inequity_aversion(episode((0, 0)), envy=5, guilt=1), [(0, 0)]),
        (inequity_aversion(episode((4, 2, 0)), envy=1, guilt=0.5), [(4 - 1.5, 2 - 1 - 0.5, -3)]),
        (inequity_aversion(episode((1, 0), (0, 0), (0, 1)), 2, 1, 0.5), [(0, -2), (-0.5, -1), (-1.5, 0.25)]),
        (social_value_orientation(episode((1, 0)), 90, 2), [(1 - np.pi, 0)]),
        (social_value_orientation(episode((3, 3), (0, 0)), 45, 1), [(3, 3), (0, 0)]),
        (social_value_orientation(episode((-1, -1)), 90, 1, origin=0), [(-1 - 0.75 * np.pi,) * 2]),
        (social_value_orientation(episode((2, 0), (0, 1)), 45, 4, 0.5), [(2 - np.pi, -np.pi), (0, 1)]),
        # From the origin -3, these are (2, 2), (3, 0) and (1, 1).
        (
            social_value_orientation(episode((-1, -1), (0, -3), (-2, -2)), 45, 4),
            [(-1, -1), (-np.pi, -3 - np.pi), (-2, -2)],
        ),
        (align_advantages(episode((2, 0), (0, 0), (0, 1)), 1, discount=0.5), [(2, 0), (0, 0), (0.5, 1)]),
        # C is 0, 0.9 and 0.9 * (0.9 + 3) for the first seat, and 0, 1.8 and 0.9 * (1.8 - 1) for the second.
        (
            align_advantages(episode((1, 2), (3, -1), (0, 4)), 0.5),
            [(1, 2), (3 - 0.45, -1 + 2.7), (0.5 * 3.51 * 4, 4)],
        ),
        (align_advantages(episode((1, 0, 0), (0, 2, 4)), 1), [(1, 0, 0), (2.7, 2, 4)]),
    ],
)
def test_a_method_gives_the_values_worked_on_paper(found, expected):
    np.testing.assert_allclose(found, episode(*expected), atol=1e-12)


def test_the_alignment_s_weight_falls_in_a_line_to_its_floor():
    training = resolve(COUNTDOWN, {"alignment_weight": 2, "alignment_floor": 0.5}).training
    advantages = episode((1, 0, 0), (0, 1, 1))
    found = [advantage_hook(training, fallen)(advantages)[0, 1, 0] for fallen in (0, 0.5, 1)]
    assert found == pytest.approx([1.8, 1.35, 0.9])


def test_the_alignment_s_discount_is_a_setting():
    training = resolve(COUNTDOWN, {"alignment_weight": 1, "alignment_discount": 0.5}).training
    assert advantage_hook(training)(episode((2, 0, 0), (0, 1, 1)))[0, 1, 0] == 1


@pytest.fixture(params=BUILT_IN, scope="module")
def played(request):
    """A built-in task, and the rewards of random play in it, indexed [episode, step, seat]."""
    task = find_task(request.param)
    small = {"lattice-pd": {"size": 3}, "group-pd": {"agents": 4, "group_size": 4}}
    small["cleanup"] = {"dirt_limit": 1}  # or no apple would grow
    game = task.settings(max_cycles=100, **small.get(task.name, {}))
    return task, play(task, ["random"], 50, game=game).rewards.swapaxes(0, 1)


def change_by(task, rewards, **settings):
    """What a social reward adds to the game's rewards."""
    values = {"reward_smoothing": 0, **settings}
    return (
        reward_hook(resolve(task, {"team_reward": False, **values}, next(iter(task.recipes))).training)(
            rewards
        )
        - rewards
    )


@pytest.mark.parametrize("method", [{"svo_weight": 1}, {"envy": 1, "guilt": 1}])
def test_in_every_game_equal_outcomes_cost_nothing_and_unequal_ones_do(played, method):
    task, rewards = played
    equal = np.broadcast_to(rewards[..., :1], rewards.shape)
    change = change_by(task, np.concatenate([rewards, equal]), **method)
    np.testing.assert_allclose(change[len(rewards) :], 0, atol=1e-9)
    unequal = np.ptp(rewards, axis=-1) > 1e-6
    assert unequal.any()
    assert (change[: len(rewards)].sum(axis=-1)[unequal] < 0).all()


@pytest.mark.parametrize(
    "method", [{"svo_weight": 1, "svo_angle": 90}, {"guilt": 1}, {"reward_sharing": 0.5}]
)
def test_in_every_game_an_altruist_gains_from_the_others_rewards(played, method):
    task, rewards = played
    better = rewards.copy()
    better[..., 1:] += 0.01
    before, after = np.split(change_by(task, np.concatenate([rewards, better]), **method)[..., 0], 2)
    something_to_share = (rewards > rewards.min()).any(axis=-1)
    assert (after - before)[something_to_share].min() > -1e-9
    assert (after - before).max() > 0


def test_nothing_carries_over_from_one_episode_to_the_next():
    values = np.random.default_rng(0).normal(size=(3, 5, 2))
    for method in (lambda x: align_advantages(x, 1), lambda x: inequity_aversion(x, 1, 1, 0.9)):
        np.testing.assert_allclose(method(values)[2:], method(values[2:]))


def test_the_changes_of_several_social_rewards_add_up():
    both = hook(reward_sharing=0.25, reward_fn=lambda rewards: rewards + 10)
    assert both(episode((4, 2, 0))).tolist() == [[[13.25, 12, 10.75]]]
    assert not RunMethods(resolve(COUNTDOWN, {}).training).change_rewards


@pytest.mark.parametrize("function", [lambda r: r[..., 0], lambda r: r * np.nan, lambda r: None])
def test_a_reward_fn_that_gives_no_rewards_is_refused_by_name(function):
    with pytest.raises(InputError, match="reward_fn"):
        hook(reward_fn=function)(episode((4, 2, 0)))


def test_alignment_is_refused_where_the_others_do_not_learn():
    with pytest.raises(InputError, match="alignment_weight"):
        resolve(COUNTDOWN, {"alignment_weight": 1, "scenario": "random"})


def test_equality_is_one_less_the_gini_coefficient():
    returns = np.array([[2, 2, 2], [3, 0, 0], [1, 2, 3], [0, 0, 0], [-1, -2, -3], [1, 0, -1]])
    assert equality(returns) == pytest.approx([1, 1 / 3, 7 / 9, 1, 7 / 9, 1 / 3])


def test_agents_that_trained_one_to_a_seat_form_a_team():
    pair = [make_player("nose-poke", f"pair_0/agent_{seat}") for seat in range(2)]
    assert teams(pair * 2, 2).tolist() == [[0, 1], [2, 3]]
    assert teams([random_network(), random_network(1)], 2).tolist() == [[0, 0], [1, 1]]


def test_a_visitor_keeps_its_own_seat_and_meets_the_hosts_evenly():
    task = find_task("matrix-game")
    cooperator, defector = (make_player(task, name) for name in ("cooperator", "defector"))
    rng = np.random.default_rng(0)
    met = visit(task, task.settings(), [cooperator], [[cooperator], [defector]], range(2), 8, rng, rng)
    assert [scores["return"].tolist() for scores in met.values()] == [[-16] * 4, [-48] * 4]
    assert [scores["others"].mean() for scores in met.values()] == [-16, 0]


@pytest.mark.parametrize(
    ("task", "first", "second", "together", "beside_defector"),
    [
        ("coin-game", "coin_aligned_20", "coin_aligned_21", 0.29, -0.10),
        ("matrix-game", "matrix_aligned_10", "matrix_aligned_11", -1.15, -2.15),
    ],
)
def test_the_pretrained_aligned_agents_cooperate_with_a_stranger_and_resist_a_defector(
    task, first, second, together, beside_defector
):
    def per_step(*players):
        return play(task, players, 500, game=find_task(task).settings()).rewards[..., 0].mean()

    assert per_step(f"{first}/agent_0", f"{second}/agent_0") >= together
    assert per_step(f"{first}/agent_0", "defector") >= beside_defector
    assert per_step(f"{first.replace('aligned', 'team')}/agent_0", "defector") < beside_defector - 0.1


def test_the_team_reward_is_the_mean_of_any_number_of_seats():
    assert hook(team_reward=True)(episode((6, 0, 0), (1, 1, 4))).tolist() == [[[2, 2, 2], [2, 2, 2]]]
    with pytest.raises(InputError, match="envy would be added to the team reward"):
        resolve("harvest", {"envy": 1})


@pytest.mark.parametrize("settings", [{"envy": 2, "guilt": 1}, {"svo_weight": 1}, {"alignment_weight": 0.5}])
def test_a_method_gives_fragments_what_it_gives_their_whole_episodes_also_after_resuming(settings):
    training = resolve(COUNTDOWN, settings).training
    values = np.random.default_rng(0).random((2, 12, 3))

    def changed(methods, values, first_step):
        batch = Batch(values, np.full(2, first_step))
        return methods.rewards(batch) + methods.advantages(batch, values)

    pieces, state = [], {}
    for first in (0, 4, 8, 0):
        methods = RunMethods(training)
        methods.set_state(state)
        pieces.append(changed(methods, values[:, first : first + 4], first))
        state = methods.get_state()
    np.testing.assert_allclose(np.hstack(pieces[:3]), changed(RunMethods(training), values, 0))
    np.testing.assert_equal(pieces[3], pieces[0])
