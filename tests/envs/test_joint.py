"""The joint Gymnasium environments, in which one call plays every agent."""

from collections import Counter

import gymnasium
import pettingzoo
import pytest
from gymnasium.utils.env_checker import data_equivalence

import coop_envs
from coop_envs.tasks.registry import built_in_tasks, find_task
from tests.own_tasks import COUNTDOWN


@pytest.mark.parametrize("task", [*built_in_tasks(), COUNTDOWN], ids=lambda task: getattr(task, "name", task))
def test_it_plays_the_parallel_environment_s_episodes_and_totals_their_events(task):
    env_id = find_task(task).env_id
    joint = gymnasium.make(env_id.replace("-v", "-joint-v"), max_cycles=8)
    parallel = pettingzoo.make("parallel", env_id, max_cycles=8)
    assert joint.unwrapped.n_agents == len(parallel.possible_agents)
    joint.action_space.seed(0)
    for seed in (3, None):
        assert data_equivalence(joint.reset(seed=seed)[0], tuple(parallel.reset(seed)[0].values()))
        totals = Counter()
        while parallel.agents:
            actions = joint.action_space.sample()
            observations, rewards, terminated, truncated, info = joint.step(actions)
            expected = parallel.step(dict(zip(parallel.agents, actions, strict=True)))
            assert observations in joint.observation_space
            assert data_equivalence(observations, tuple(expected[0].values()))
            assert rewards == [*expected[1].values()]
            assert (terminated, truncated) == (expected[2]["agent_0"], expected[3]["agent_0"])
            assert data_equivalence(joint.unwrapped.state(), parallel.state())
            for events in expected[4].values():
                totals.update(events)
            assert info == {**totals, "episode_limit": truncated}


def test_it_takes_social_rewards_and_totals_the_game_s_own():
    env = gymnasium.make("coop/MatrixGame-joint-v0", team_reward=True)
    env.reset(seed=0)
    env.step([0, 1])
    _, rewards, _, _, info = env.step([0, 1])
    assert rewards == [-1.5, -1.5]
    assert info["game_reward"] == -6


def test_a_scenario_leaves_only_its_focal_seats_open():
    env = gymnasium.make("coop/LatticePD-joint-v0", scenario="defectors", focal=[0, 1], size=3)
    env.reset(seed=0)
    assert env.step([0, 1])[1] == pytest.approx([1.1, -0.4])


@pytest.mark.parametrize("actions", [0, [0], [0, 1, 0]])
def test_the_wrong_number_of_actions_is_refused(actions):
    env = gymnasium.make("coop/MatrixGame-joint-v0")
    env.reset(seed=0)
    with pytest.raises(coop_envs.InputError, match="each of the 2 agents"):
        env.step(actions)
