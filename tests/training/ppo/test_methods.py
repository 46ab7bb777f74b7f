"""Social rewards, the hook on the advantages and past selves, in PPO on both runners."""

import numpy as np
import pytest

from coop_envs import align_advantages, inequity_aversion, share_rewards, social_value_orientation
from coop_training import task_config
from coop_training.ppo.learning.schedules import clock
from tests.own_tasks import AIM, COUNTDOWN
from tests.training.ppo.test_algorithm import trained, weights

pytestmark = pytest.mark.usefixtures("ray_started")
BOTH_RUNNERS = pytest.mark.parametrize("runner", ["batched", "stock"])
TINY = {"train_batch_size": 100, "minibatch_size": 50, "unpaid_iterations": 0, "hidden_size": 8}


def learned(**settings):
    algorithm = trained(task_config(COUNTDOWN, **TINY | settings))
    return weights(algorithm), algorithm.history


@BOTH_RUNNERS
def test_at_weight_0_each_method_gives_plain_ppo_s_weights(runner):
    def no_social_rewards(rewards):
        return social_value_orientation(inequity_aversion(share_rewards(rewards, 0), 0, 0, 0.9), 45, 0, 0.9)

    plain = learned(runner=runner)
    hooks = {"reward_fn": no_social_rewards, "advantage_fn": lambda values: align_advantages(values, 0)}
    np.testing.assert_equal(learned(runner=runner, **hooks), plain)


@BOTH_RUNNERS
def test_our_methods_are_those_of_the_public_hooks_and_logs_keep_the_game_s_returns(runner):
    ours, history = learned(runner=runner, envy=2, alignment_weight=0.5)
    hooks = {
        "reward_fn": lambda rewards: inequity_aversion(rewards, 2, 0, 0.9),
        "advantage_fn": lambda advantages: align_advantages(advantages, 0.5),
    }
    np.testing.assert_equal(learned(runner=runner, **hooks)[0], ours)
    assert [row["return"] for row in history] == [row["waited"] for row in history]


@BOTH_RUNNERS
def test_agents_learn_from_the_rewards_that_the_hook_gives_their_seats(runner):
    config = task_config(
        COUNTDOWN,
        **TINY | {"paid_iterations": 12, "lr": 0.03},
        network="mlp",
        runner=runner,
        reward_fn=lambda rewards: rewards * [1, -1, 1],
    )
    algorithm = trained(config)
    returns = algorithm.sample(clock(algorithm.plan, 0, 0)).totals["return"].mean(axis=0)
    assert returns[1] < 1
    assert min(returns[0], returns[2]) > 3


@pytest.mark.parametrize(
    "settings", [{"runner": "batched"}, {"runner": "stock", "share_parameters": True}, {"num_env_runners": 2}]
)
def test_the_advantage_hook_sees_each_episode_step_and_seat_in_its_place(settings):
    """With no discount and huge rewards, an advantage is the reward that marks its place, less a constant."""
    seen = []

    def marked(rewards):
        episode, step, seat = np.indices(rewards.shape)
        return 1e3 * (100 * episode + 10 * step + seat)

    def keep(advantages):
        seen.append(advantages)
        return advantages

    exact = {"gamma": 0, "reward_scale": 1, "advantage_scaling": "centre", "past_self_share": 0.5}
    learned(**exact, **settings, paid_iterations=1, reward_fn=marked, advantage_fn=keep)
    (advantages,) = seen
    played = advantages != 0
    assert (played == played[..., :1]).all()
    assert 2 <= played[..., 0].sum(axis=1).min() < played[..., 0].sum(axis=1).max() <= 6
    np.testing.assert_allclose(np.diff(advantages, axis=1)[played[:, 1:]], 1e4, atol=10)


@pytest.mark.parametrize("runner", ["batched", "stock"])
def test_past_selves_keep_their_weights_and_resume_exactly(tmp_path, runner):
    settings = {"past_self_share": 0.5, "past_self_every": 1, "past_selves": 2, "alignment_weight": 1}
    config = task_config(AIM, **settings, runner=runner, iterations=4, train_batch_size=100, hidden_size=8)
    algorithm = config.build_algo()
    first = weights(algorithm)
    algorithm.train()
    algorithm.train()
    np.testing.assert_equal(algorithm.past[0], first)
    seating = algorithm.sample(clock(algorithm.plan, 0, 0)).seating
    assert sorted((seating >= 2).sum(axis=1)) == [0] * 5 + [1] * 5
    algorithm.save_to_path(tmp_path)
    expected = list(trained(config, algorithm).history), weights(algorithm)
    assert len(algorithm.past) == 2
    resumed = config.build_algo()
    resumed.restore_from_path(tmp_path)
    np.testing.assert_equal((trained(config, resumed).history, weights(resumed)), expected)


@BOTH_RUNNERS
def test_a_terminal_end_counts_no_value_after_the_last_step(runner):
    """Rewards of 0 leave only the critic's values in an advantage, and at a terminal end only its last one."""
    ends = {}
    for end in ("never", "always"):
        seen = []
        settings = {
            "gamma": 1,
            "lambda_": 1,
            "iterations": 1,
            "reward_scale": 1,
            "advantage_scaling": "centre",
        }
        hooks = {
            "reward_fn": np.zeros_like,
            "advantage_fn": lambda values, seen=seen: seen.append(values) or values,
        }
        trained(task_config(AIM, **settings, **hooks, runner=runner, terminal_end=end, train_batch_size=100))
        ends[end] = seen[0]
    last_value = ends["never"] - ends["always"]
    np.testing.assert_allclose(last_value, np.broadcast_to(last_value[:, :1], last_value.shape), atol=1e-5)
    assert last_value[:, 0].std() > 1e-3


def test_recipe_paper_ends_the_episodes_of_both_stages_as_terminal():
    def ends(**settings):
        plan = task_config("nose-poke", "paper", **settings).plan()
        return [plan.ends_terminal(stage) for stage in ("independent", "cooperative")]

    assert ends() == [True, True]
    assert ends(terminal_end="last_stage") == [False, True]
