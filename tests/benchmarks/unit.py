"""The unit of training time: one iteration of unmodified RLlib PPO at the paper's settings."""

import statistics
import time

import pettingzoo
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune import register_env

import coop_training


def stock_config():
    """PPO's defaults are the paper's settings."""
    register_env(
        "nose-poke", lambda _: ParallelPettingZooEnv(pettingzoo.make("parallel", "coop/NosePoke-v0"))
    )
    return (
        PPOConfig()
        .environment("nose-poke")
        .env_runners(num_env_runners=0)
        .multi_agent(policies={"agent_0", "agent_1"}, policy_mapping_fn=lambda agent, *_, **__: agent)
        .rl_module(
            rl_module_spec=RLModuleSpec(coop_training.RecurrentAgent, model_config={"max_seq_len": 10})
        )
    )


def iteration_seconds(config, iterations=3):
    """The median wall time of an iteration, after one that warms up."""
    coop_training.start_ray()
    algorithm = config.build_algo()
    times = []
    for _ in range(iterations + 1):
        start = time.perf_counter()
        algorithm.train()
        times.append(time.perf_counter() - start)
    algorithm.stop()
    return statistics.median(times[1:])
