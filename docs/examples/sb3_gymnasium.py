"""Stable-Baselines3 through Gymnasium: PPO among snobs, and then its scores in every scenario of the task."""

import sys

import gymnasium
import torch
from stable_baselines3 import PPO

import coop_envs

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1  # below 1 for a brief run
torch.set_num_threads(1)
SCALES = [1, 1, 100, 1]  # the third observation is a payoff

env = gymnasium.make("coop/GroupPD-v0", scenario="snobs")
env = gymnasium.wrappers.TransformObservation(env, lambda seen: seen / SCALES, env.observation_space)
model = PPO(
    "MlpPolicy",
    gymnasium.wrappers.TransformReward(env, lambda reward: reward / 100),
    gamma=0.9,
    n_steps=500,
    batch_size=100,
    seed=0,
)


def policy(observation, state):
    return model.predict(observation / SCALES)[0], state


episodes = max(round(10 * scale), 2)
before = coop_envs.evaluate("group-pd", policy, episodes, scenarios=["snobs"])["snobs"]
model.learn(int(20_000 * scale))
scores = coop_envs.evaluate("group-pd", policy, episodes)
for name, score in scores.items():
    print(f"{name}: {score.mean:.0f} (scripted {score.scripted.mean:.0f}, random {score.random.mean:.0f})")
print(f"return: {before.mean:.1f} -> {scores['snobs'].mean:.1f}")
