"""Seeded sampling on RLlib's runners."""

from enum import IntEnum
from typing import Any

import numpy as np
import torch
from ray.rllib.utils.metrics import NUM_ENV_STEPS_SAMPLED, NUM_ENV_STEPS_SAMPLED_LIFETIME, NUM_EPISODES


class Purpose(IntEnum):
    WEIGHTS, CURIOSITY, SEATING, SAMPLING, SHUFFLING = range(5)


def stream(seed: int, purpose: Purpose, *indices: int) -> np.random.Generator:
    """The random numbers for one purpose, iteration and so on. No generator's state is ever stored."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *indices)))


def seed_torch(rng: np.random.Generator) -> None:
    torch.manual_seed(int(rng.integers(2**63)))


def sample_episodes(runner: Any, episodes: int, rng: np.random.Generator) -> list[Any]:
    """Whole episodes from the stock runner, with the environments and the actions seeded from `rng`."""
    runner._seed, runner._needs_initial_reset = int(rng.integers(2**62)), True
    with torch.random.fork_rng(devices=[]):
        seed_torch(rng)
        return list(runner.sample(num_episodes=episodes))


def log_sampled(runner: Any, env_steps: int, episodes: int) -> None:
    """The counts that the stock runner would have logged."""
    runner.metrics.log_value(NUM_ENV_STEPS_SAMPLED, env_steps, reduce="sum")
    runner.metrics.log_value(NUM_ENV_STEPS_SAMPLED_LIFETIME, env_steps, reduce="lifetime_sum")
    runner.metrics.log_value(NUM_EPISODES, episodes, reduce="sum")
