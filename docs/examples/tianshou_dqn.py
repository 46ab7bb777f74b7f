"""Tianshou: an independent DQN in each seat of the prisoner's dilemma, on the parallel environment.

Tianshou's own `PettingZooEnv` takes the AEC form, and credits an agent only with the reward that directly follows its
move. Here rewards come after the last seat's move, so it would leave the other seats without any.
"""

import sys

import numpy as np
import pettingzoo
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, ReplayBuffer
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import coop_envs  # noqa: F401 (it registers the environments)

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1  # below 1 for a brief run
EPSILON = 0.1
torch.set_num_threads(1)
torch.manual_seed(0)
rng = np.random.default_rng(0)

env = pettingzoo.make("parallel", "coop/MatrixGame-v0")
learners = {}
buffers = {}
for agent in env.possible_agents:
    actions = env.action_space(agent)
    network = Net(state_shape=env.observation_space(agent).shape, action_shape=actions.n, hidden_sizes=[32])
    policy = DiscreteQLearningPolicy(model=network, action_space=actions)
    learners[agent] = DQN(
        policy=policy, optim=AdamOptimizerFactory(lr=0.003), gamma=0.5, target_update_freq=50
    )
    buffers[agent] = ReplayBuffer(size=10_000)


def explore(agent, observation):
    if rng.random() < EPSILON:
        return int(rng.integers(env.action_space(agent).n))
    return learners[agent].policy.compute_action(observation)


returns = np.zeros(max(round(100 * scale), 2))
for episode in range(len(returns)):
    observations, _ = env.reset(seed=episode)
    while env.agents:
        actions = {agent: explore(agent, observations[agent]) for agent in env.agents}
        following, rewards, terminated, truncated, _ = env.step(actions)
        for agent, dqn in learners.items():
            step = Batch(
                obs=observations[agent],
                act=actions[agent],
                rew=rewards[agent],
                terminated=terminated[agent],
                truncated=truncated[agent],
                obs_next=following[agent],
                info={},
            )
            buffers[agent].add(step)
            with policy_within_training_step(dqn.policy):
                dqn.update(buffers[agent], sample_size=64)
        observations = following
        returns[episode] += np.mean(list(rewards.values()))
for agent, buffer in buffers.items():
    print(f"{agent} cooperated in {buffer.act[: len(buffer)][-160:].mean():.0%} of its last rounds")
print(f"return: {returns[0]:.1f} -> {returns[-10:].mean():.1f}")
