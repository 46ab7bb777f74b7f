"""PPO learns the same from its own social rewards as from those of the wrapper."""

import numpy as np
import pytest
from pettingzoo import ParallelEnv

from coop_envs import SocialRewards
from tests.training.ppo.test_methods import learned


class Replay(ParallelEnv):
    """Pays stored rewards, indexed [step, seat]."""

    def __init__(self, rewards):
        self.possible_agents = list(range(rewards.shape[1]))
        self.steps = iter(rewards)

    def step(self, actions):
        return {}, dict(enumerate(next(self.steps))), {}, {}, {}


@pytest.mark.usefixtures("ray_started")
def test_the_wrapper_s_rewards_give_the_weights_of_ppo_s_own_settings():
    social = {"reward_sharing": 0.25, "envy": 2, "guilt": 0.5, "svo_weight": 1, "svo_origin": -1}

    def wrapped(rewards):
        envs = [SocialRewards(Replay(episode), **social) for episode in rewards]
        return np.array([[[*env.step({})[1].values()] for _ in range(rewards.shape[1])] for env in envs])

    np.testing.assert_equal(learned(reward_fn=wrapped)[0], learned(**social)[0])
