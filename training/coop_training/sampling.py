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
    torch.manual_seed(draw_seed(rng))


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


def sample_episodes(runner: Any, episodes: int, seed: int) -> list[Any]:
    """Whole episodes from the stock runner. `seed` seeds the environments and the actions."""
    runner._seed, runner._needs_initial_reset = seed, True
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return list(runner.sample(num_episodes=episodes))


def log_sampled(runner: Any, env_steps: int, episodes: int) -> None:
    """The counts that the stock runner would have logged."""
    runner.metrics.log_value(NUM_ENV_STEPS_SAMPLED, env_steps, reduce="sum")
    runner.metrics.log_value(NUM_ENV_STEPS_SAMPLED_LIFETIME, env_steps, reduce="lifetime_sum")
    runner.metrics.log_value(NUM_EPISODES, episodes, reduce="sum")
