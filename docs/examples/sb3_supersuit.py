"""Stable-Baselines3 through SuperSuit: one shared policy for both nose-poke agents, on a small grid."""

import sys

import numpy as np
import pettingzoo
import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecMonitor

import coop_envs  # noqa: F401 (it registers the environments)

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1  # below 1 for a brief run
torch.set_num_threads(1)
set_random_seed(0)  # PPO(seed=0) fails on SuperSuit's vector class

env = pettingzoo.make("parallel", "coop/NosePoke-v0", rows=4, columns=2, max_cycles=50)
env = supersuit.frame_stack_v1(env, 2)  # a little memory, since ready water cannot be seen
env = supersuit.concat_vec_envs_v1(
    supersuit.pettingzoo_env_to_vec_env_v1(env), 8, base_class="stable_baselines3"
)
model = PPO(
    "MlpPolicy", VecMonitor(env), n_steps=100, batch_size=400, n_epochs=4, learning_rate=3e-3, gamma=0.9
)


def learn(steps):
    model.learn(steps, reset_num_timesteps=False)
    return np.mean([episode["r"] for episode in model.ep_info_buffer])


print(f"return: {learn(1600):.1f} -> {learn(int(150_000 * scale)):.1f}")
