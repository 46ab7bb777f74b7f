"""Social rewards as a wrapper of parallel environments."""

import pickle

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import parallel_api_test

from coop_envs import InputError, SocialRewards
from coop_envs.learning.batch import Batch
from coop_envs.learning.run_methods import RunMethods
from coop_envs.running.recipes import resolve


def matrix_game():
    return pettingzoo.make("parallel", "coop/MatrixGame-v0")


class Leaving(pettingzoo.ParallelEnv):
    """An outside environment in which `c` leaves after one step, and the rewards are not in the agents' order."""

    def __init__(self):
        self.possible_agents = ["a", "b", "c"]
        self.infos = {agent: {"note": 1} for agent in "abc"}

    def reset(self, seed=None, options=None):
        self.agents = ["c", "b", "a"]
        return dict.fromkeys(self.agents, 0), self.infos

    def step(self, actions):
        rewards = {agent: {"a": 0, "b": 3, "c": 6}[agent] for agent in self.agents}
        self.agents = ["b", "a"]
        ended = {agent: agent == "c" for agent in rewards}
        return dict.fromkeys(rewards, 0), rewards, ended, dict.fromkeys(rewards, False), self.infos


@pytest.mark.parametrize(
    "settings",
    [
        {"team_reward": True},
        {"reward_sharing": 0.3},
        {"envy": 2, "guilt": 0.5},
        {"svo_weight": 1, "svo_angle": 70, "svo_origin": -1, "reward_smoothing": 0.5},
        {"reward_sharing": 0.2, "guilt": 1, "svo_weight": 2, "svo_origin": 0},
    ],
    ids=str,
)
def test_its_rewards_are_those_that_ppo_learns_from_in_whole_episodes(settings):
    env = SocialRewards(pettingzoo.make("parallel", "coop/LatticePD-v0", size=3), **settings)
    rng = np.random.default_rng(0)
    given, of_game = np.zeros((2, 3, 12, 9))
    for episode in range(3):
        env.reset(seed=episode)
        for step in range(12):
            _, rewards, _, _, infos = env.step({agent: rng.integers(2) for agent in env.agents})
            given[episode, step] = [*rewards.values()]
            of_game[episode, step] = [info["game_reward"] for info in infos.values()]
            assert np.array_equal(of_game[episode, step], env.unwrapped.batch.rewards[0])
    training = resolve("lattice-pd", {"size": 3, **settings}, "ppo").training
    assert np.array_equal(given, RunMethods(training).rewards(Batch.of(of_game)))
    assert not np.allclose(given, of_game)


def test_an_agent_that_has_left_counts_with_no_reward_and_gets_none():
    inner = Leaving()
    env = SocialRewards(inner, reward_sharing=1)
    assert env.reset()[1]["a"] == {"note": 1, "game_reward": 0}
    assert env.step({})[1] == {"a": 4.5, "b": 3, "c": 1.5}
    _, rewards, _, _, infos = env.step({})
    assert rewards == {"a": 1.5, "b": 0}
    assert infos["b"] == {"note": 1, "game_reward": 3}
    assert inner.infos["b"] == {"note": 1}


def test_a_pickled_copy_passes_pettingzoo_s_test():
    parallel_api_test(pickle.loads(pickle.dumps(SocialRewards(matrix_game(), envy=1))), num_cycles=20)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"envi": 1}, "envy"),
        ({"lr": 0.1}, "unknown social reward setting"),
        ({"reward_sharing": 2}, "reward_sharing=2"),
        ({"svo_angle": 90}, "svo_angle has no effect without svo_weight"),
        ({"reward_sharing": 0.5, "reward_smoothing": 0}, "reward_smoothing has no effect"),
        ({"team_reward": True, "guilt": 1}, "guilt would be added to the team reward"),
        ({"svo_weight": 1}, "svo_weight needs svo_origin"),
    ],
)
def test_settings_that_cannot_act_as_given_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        SocialRewards(matrix_game(), **settings)


def test_an_aec_environment_and_a_lone_agent_are_refused():
    with pytest.raises(InputError, match="aec_to_parallel"):
        SocialRewards(pettingzoo.make("aec", "coop/MatrixGame-v0"), envy=1)
    lone = Leaving()
    lone.possible_agents = ["a"]
    with pytest.raises(InputError, match="one agent"):
        SocialRewards(lone, envy=1)
