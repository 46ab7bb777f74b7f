import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
import supersuit
from gymnasium.utils.env_checker import check_env

from coop_envs import TASKS, InputError, make_scenario, scenarios
from coop_envs.wrappers.seat import SeatVectorEnv
from tests.contract.test_environments import random_actions
from tests.helpers import python

JOINT_SUCCESS = {"start": [[1, 0], [2, 0]], "trials": [[[0, 0, 1, 0, 0]]] * 2}


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_every_id_builds_passes_check_env_and_is_its_default_scenario(task):
    env, parallel = (
        gymnasium.make(task.env_id, render_mode="rgb_array"),
        make_scenario(task.name, scenarios(task.name)[0].name),
    )
    check_env(env.unwrapped)
    assert np.array_equal(env.reset(seed=3)[0], parallel.reset(seed=3)[0]["agent_0"])
    rng = np.random.default_rng(0)
    while parallel.agents:
        actions = random_actions(parallel, rng)
        np.testing.assert_equal(
            env.step(actions["agent_0"]), [part["agent_0"] for part in parallel.step(actions)]
        )
    assert pickle.loads(pickle.dumps(env.unwrapped)).reset(seed=1)[0] in env.observation_space


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_vectorised_copies_differ_and_a_seed_repeats_them(task):
    names = [scenario.name for scenario in scenarios(task.name)]
    with_chance = "random" if "random" in names else names[-1]

    def play(seed):
        envs = gymnasium.make_vec(task.env_id, 4, scenario=with_chance)
        seen = [
            envs.reset(seed=seed)[0],
            *(envs.step(np.ones_like(envs.action_space.sample()))[0] for _ in range(20)),
        ]
        assert all(observations in envs.observation_space for observations in seen)
        return np.stack(seen, axis=1).reshape(4, -1).tolist()

    assert play(0) == play(0) != play(9)
    assert len(set(map(tuple, play(0)))) > 1


def test_a_kept_step_does_not_keep_the_other_seats_in_memory():
    envs = gymnasium.make_vec("coop/GroupPD-v0", 4)
    envs.reset(seed=0)
    observations, rewards, *_ = envs.step(envs.action_space.sample())
    assert observations.base is None
    assert rewards.base is None


def test_a_joint_success_gives_the_hand_computed_return_through_every_adapter():
    from torchrl.envs import PettingZooWrapper

    from coop_training import RLlibEnv

    def make(kind="parallel"):
        return pettingzoo.make(kind, "coop/NosePoke-v0")

    moves, expected = [(0, 0), (4, 0), (2, 2)], [-0.1, 2, 2]
    single, vector, rllib = (
        gymnasium.make("coop/NosePoke-v0"),
        gymnasium.make_vec("coop/NosePoke-v0", 3),
        RLlibEnv(make()),
    )
    suit, aec, torchrl = (
        supersuit.pettingzoo_env_to_vec_env_v1(make()),
        make("aec"),
        PettingZooWrapper(make()),
    )
    for env in (single, vector, rllib, suit, aec):
        env.reset(seed=0, options=JOINT_SUCCESS)
    data = torchrl.reset(options=JOINT_SUCCESS)
    for (first, second), reward in zip(moves, expected, strict=True):
        aec.step(first)
        aec.step(second)
        data["agent", "action"] = data["agent", "done"].new_tensor([first, second], dtype=int)
        found = [
            single.step(first)[1],
            *vector.step([first] * 3)[1],
            *suit.step([first, second])[1],
            *aec.rewards.values(),
        ]
        found += [*rllib.step({"agent_0": first, "agent_1": second})[1].values()]
        found += torchrl.step(data)["next", "agent", "reward"].ravel().tolist()
        assert found == pytest.approx([reward] * 12)


def test_the_native_vector_environment_resets_on_the_step_after_the_last():
    envs = gymnasium.make_vec("coop/NosePoke-v0", 5, max_cycles=2, render_mode="ansi")
    assert isinstance(envs, SeatVectorEnv)
    with pytest.raises(InputError, match="call reset"):
        envs.step(np.zeros(5, int))
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    envs.reset(seed=0)
    with pytest.raises(InputError, match="actions must be from 0 to 4"):
        envs.step(np.full(5, 5))
    steps = [envs.step(np.full(5, 4)) for _ in range(5)]
    assert [truncated.all() for *_, truncated, _ in steps] == [False, True, False, False, True]
    assert (steps[2][1].tolist(), steps[4][4]["episode"]["l"].tolist()) == ([0] * 5, [2] * 5)
    assert len(envs.render()) == 5


def test_importing_the_package_is_enough_for_a_new_process():
    assert (
        python("import gymnasium; print(gymnasium.make('coop_envs:coop/GroupPD-v0').action_space.shape)")
        == "(1,)\n"
    )
