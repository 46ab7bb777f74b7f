"""Batches and the reward scale in a game whose episodes end long before `max_cycles`."""

import numpy as np
import pytest

from coop_envs.running.recipes import completed, resolve
from coop_training import task_config
from coop_training.ppo.learning.schedules import clock
from tests.own_tasks import COUNTDOWN, Countdown, with_rules
from tests.training.ppo.test_algorithm import trained

pytestmark = pytest.mark.usefixtures("ray_started")
SMALL = {"train_batch_size": 1000, "unpaid_iterations": 0, "paid_iterations": 2, "hidden_size": 8}


@pytest.mark.parametrize(
    ("settings", "pairs"),
    [
        ({"max_cycles": 25}, 1),
        ({"max_cycles": 1000}, 1),
        ({"max_cycles": 500, "runner": "stock", "past_self_share": 0.5, "alignment_weight": 1}, 1),
        ({"max_cycles": 500, "num_env_runners": 2, "envy": 1, "alignment_weight": 1}, 1),
        ({"max_cycles": 1000, "pairs": 3, "pool_iterations": 1}, 3),
    ],
)
def test_a_batch_holds_train_batch_size_steps(settings, pairs):
    algorithm = trained(task_config(COUNTDOWN, **SMALL, **settings))
    algorithm.stop()
    steps = np.diff([0, *(row["env_steps"] for row in algorithm.history)]) / pairs
    assert (steps >= 1000).all()
    assert (steps < 1030).all()


@pytest.mark.parametrize("settings", [{}, {"runner": "stock"}, {"num_env_runners": 2}])
def test_the_reward_hook_is_called_once_an_iteration_with_all_its_episodes(settings):
    totals = []

    def keep(rewards):
        totals.append(rewards.sum(axis=1))
        return rewards

    algorithm = task_config(COUNTDOWN, **SMALL, **settings, reward_scale=1, reward_fn=keep).build_algo()
    sample = algorithm.sample(clock(algorithm.plan, 0))
    algorithm.stop()
    np.testing.assert_equal(totals, [sample.totals["return"]])


def test_what_a_reward_hook_gives_after_an_episode_s_end_is_unused():
    def learned(after_the_end):
        def hook(rewards):
            return np.where(rewards == 0, after_the_end, rewards)

        algorithm = trained(task_config(always_paid, **SMALL, reward_fn=hook))
        return algorithm.reward_scale, algorithm.history

    always_paid = with_rules(advance=pay_every_step)
    assert learned(100) == learned(0)


def pay_every_step(self, actions):
    step = Countdown.advance(self, actions)
    return step._replace(rewards=step.rewards + 1)


def test_a_run_from_before_batches_were_filled_keeps_its_number_of_episodes():
    stored = resolve(COUNTDOWN, SMALL).flat()
    del stored["count_unplayed_steps"]
    algorithm = task_config(COUNTDOWN, **completed(COUNTDOWN, stored)).build_algo()
    assert len(algorithm.sample(clock(algorithm.plan, 0)).seating) == 100
