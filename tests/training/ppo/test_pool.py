import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from coop_envs import InputError
from coop_envs.learning.plan import Plan
from coop_envs.nose_poke import load_agents
from coop_envs.running.recipes import resolve
from coop_training import nose_poke_config
from coop_training.ppo.learning.schedules import clock
from tests.training.ppo.test_algorithm import FeedForward, tiny, trained, weights

FROM_THE_THIRD_STAGE = {"independent_iterations": None, "cooperative_iterations": None, "pool_iterations": 1}


@given(st.integers(2, 9), st.integers(0, 2), st.integers(0, 3), st.integers(1, 30), st.integers(0, 99))
def test_every_learner_plays_as_often_and_meets_its_partners_evenly(pairs, held_out, fixed, episodes, seed):
    partners = {"pool_partners": ["waiter"] * fixed} if fixed else {}
    sizes = {"train_batch_size": 200 * episodes, "minibatch_size": 200}
    plan = Plan(
        *resolve("nose-poke", {"pairs": pairs + held_out, "held_out_pairs": held_out, **sizes, **partners})
    )
    seating, first_fixed = plan.pool_seating(np.random.default_rng(seed)), 2 * (pairs + held_out)
    assert (
        np.bincount(seating.ravel(), minlength=first_fixed)[:first_fixed].tolist()
        == [episodes] * 2 * pairs + [0] * 2 * held_out
    )
    for learner in range(2 * pairs):
        seat = learner % 2
        met = np.bincount(seating[seating[:, seat] == learner, 1 - seat], minlength=first_fixed + fixed)
        assert met.sum() == episodes
        assert np.ptp(met[1 - seat : 2 * pairs : 2]) <= 1
        assert not fixed or np.ptp(met[first_fixed:]) <= 1


def test_a_pool_trains_its_members_only_and_resumes_exactly(ray_started, tmp_path):
    config = tiny(pairs=3, held_out_pairs=1, pool_iterations=3, pool_partners="waiter:idle=0.1,hasty")
    algorithm = config.build_algo()
    for _ in range(5):
        algorithm.train()
    algorithm.save_to_path(tmp_path / "midway")
    trained(config, algorithm).save_to_path(tmp_path / "end")
    assert [row["stage"] for row in algorithm.history] == ["independent"] * 2 + ["cooperative"] * 2 + [
        "pool"
    ] * 3
    assert not np.array_equal(
        *(algorithm.sample(clock(algorithm.plan, iteration)).seating for iteration in (4, 5))
    )
    before, after = (load_agents(tmp_path / "end" / folder) for folder in ("agents/cooperative", "agents"))
    changed = [
        not np.array_equal(a.weights["input.bias"], b.weights["input.bias"])
        for a, b in zip(before, after, strict=True)
    ]
    assert changed == [True] * 4 + [False] * 2
    resumed = config.build_algo()
    resumed.restore_from_path(tmp_path / "midway")
    assert trained(config, resumed).history == algorithm.history


def test_a_pool_starts_from_existing_pairs(ray_started):
    algorithm = tiny(pool_from="pair_3,pair_4", hidden_size=256, **FROM_THE_THIRD_STAGE).build_algo()
    np.testing.assert_equal(
        algorithm.env_runner.module["agent_3"].get_state(), load_agents("pair_4")[1].weights
    )
    assert algorithm.train()["stage"] == "pool"
    with pytest.raises(InputError, match="with 256 units, and does not fit"):
        tiny(pool_from="pair_3,pair_4", **FROM_THE_THIRD_STAGE).build_algo()


def test_a_changed_config_grows_a_pool_of_a_user_s_modules(ray_started):
    config = tiny().training(pairs=2, pool_iterations=1).rl_module(rl_module_spec=RLModuleSpec(FeedForward))
    algorithm = trained(config)
    assert algorithm.history[-1]["stage"] == "pool"
    assert [list(own) for own in weights(algorithm).values()] == [["layer.weight", "layer.bias"]] * 4


def test_an_agent_trained_blind_stays_blind_in_its_file(ray_started, tmp_path):
    trained(tiny(see_partner=False)).save_to_path(tmp_path)
    assert (
        load_agents(tmp_path / "agents")[0].weights["input.weight"].any(axis=0).tolist()
        == [True] * 36 + [False] * 24
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pairs": 2, "held_out_pairs": 1}, "leave no pool"),
        ({"pool_iterations": 5}, "no effect without pairs"),
        ({"pairs": 2, "pool_partner_share": 0.1}, "no effect without pool_partners"),
        ({"pairs": 2, "runner": "stock"}, 'needs runner="batched"'),
        ({"pool_from": "pair_0,pair_1", "pairs": 2}, "takes the place of pairs"),
        ({"pool_from": "pair_0,pool_varied"}, "whole pairs"),
        ({"pool_partners": "waiter:idle=2"}, "should read like"),
        ({"pool_partners": "waitor"}, "unknown run, agent file or pretrained name"),
    ],
)
def test_an_impossible_pool_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        nose_poke_config(**settings)
