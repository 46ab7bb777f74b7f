"""Seeded sampling on RLlib's runners."""

import contextlib
import math
from collections.abc import Iterator
from enum import IntEnum
from typing import Any
from unittest import mock

import numpy as np
import torch
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.utils import metrics

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.spaces import as_records
from coop_envs.wrappers.parallel import ACCOUNT, Account, accounting
from coop_training.runtime import private


class Purpose(IntEnum):
    """What a stream of random numbers is used for. Each purpose has streams of its own."""

    WEIGHTS = 0
    CURIOSITY = 1
    SEATING = 2
    SAMPLING = 3
    SHUFFLING = 4
    REWARD_SCALE = 5
    PAST_SELVES = 6
    FURTHER_EPISODES = 7
    CENTRAL_CRITIC = 8
    GROUPS = 9
    METHOD = 10


def stream(seed: int, purpose: Purpose, *indices: int) -> np.random.Generator:
    """Returns the generator for one purpose, iteration and so on. It follows from these, so it is never stored."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *indices)))


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


@contextlib.contextmanager
def seeded_torch(seed: int) -> Iterator[None]:
    """Seeds torch's global generator within the block, and afterwards puts its state back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextlib.contextmanager
def one_core_per_product() -> Iterator[None]:
    """Keeps torch to one thread within the block, so that its rounding does not depend on the number of cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class _SortedSet(set[str]):
    def __iter__(self) -> Iterator[str]:
        return iter(sorted(super().__iter__()))


@contextlib.contextmanager
def agents_in_order() -> Iterator[None]:
    """Within the block, RLlib's connectors take an episode's agents in sorted order, and not in a set's.

    A set's order differs from process to process. It would decide which agent gets which random number, and where
    its steps lie in a shared module's batch.
    """
    ids = MultiAgentEpisode.agent_ids.fget
    stepped = MultiAgentEpisode.get_agents_that_stepped
    with mock.patch.multiple(
        MultiAgentEpisode,
        agent_ids=property(lambda episode: _SortedSet(ids(episode))),
        get_agents_that_stepped=lambda episode: _SortedSet(stepped(episode)),
    ):
        yield


def sample_episodes(runner: Any, episodes: int, seed: int) -> list[Any]:
    """Plays and logs whole episodes on RLlib's stock runner. `seed` seeds the environments and the actions."""
    private.seed_next_episodes(runner, seed)
    with seeded_torch(seed), accounting():
        sampled = list(runner.sample(num_episodes=episodes))
    # RLlib would log the rewards that the modules saw, which a wrapper or a connector may have changed.
    private.forget_unlogged_episodes(runner)
    by_episode = [seats_of(episode) for episode in sampled]
    returns = np.array([[accounts(seat)[-1].totals["return"] for seat in episode] for episode in by_episode])
    modules = np.array([[seat.module_id for seat in episode] for episode in by_episode])
    log_episodes(runner, np.array(list(map(len, sampled))), returns, modules)
    return sampled


def seats_of(episode: Any) -> list[Any]:
    """Returns each agent's single-agent episode within a multi-agent one, in the order of the seats."""
    return sorted(episode.agent_episodes.values(), key=seat_number)


def seat_number(seat: Any) -> int:
    """Returns the place of one agent's episode among the environment's agents."""
    return int(seat.agent_id.removeprefix("agent_"))


def observations_of(seat: Any, space: Any) -> Array:
    """Returns the observations of one agent's episode as one array, in the form that a batched game gives."""
    seen = seat.get_observations()
    return np.asarray(
        as_records(space, seen) if seat.is_numpy else [as_records(space, each) for each in seen]
    )


def accounts(seat: Any) -> list[Account]:
    """Returns the game's own account of each step of one agent's episode, which no wrapper has changed."""
    infos = seat.get_infos()
    if not all(ACCOUNT in info for info in infos):
        raise InputError(
            "env must be one of this task's environments, and its wrappers must pass the infos on"
        )
    return [info[ACCOUNT] for info in infos]


def log_episodes(runner: Any, lengths: Array, returns: Array, modules: Array) -> None:
    """Logs RLlib's metrics of episodes once an iteration. Logging each episode would cost more than playing it.

    `returns` and `modules` are indexed [episode, seat]. A seat without a module has an empty name, and does not count.
    """
    smoothing = runner.config.metrics_num_episodes_for_smoothing
    lengths, returns, modules = (array[-smoothing:] for array in (lengths, returns, modules))
    window = math.ceil(smoothing / len(lengths) / max(runner.config.num_env_runners, 1))
    seated = modules != ""
    totals = (returns * seated).sum(axis=1)
    for name, values in (("len", lengths), ("return", totals)):
        for reduction in ("mean", "min", "max"):
            value = float(getattr(values, reduction)())
            runner.metrics.log_value(f"episode_{name}_{reduction}", value, reduce=reduction, window=window)
    for seat in np.flatnonzero(seated.any(axis=0)):
        mean = float(returns[seated[:, seat], seat].mean())
        runner.metrics.log_value((metrics.EPISODE_AGENT_RETURN_MEAN, f"agent_{seat}"), mean, window=window)
    for module in np.unique(modules[seated]).tolist():
        its_seats = modules == module
        mean = float(returns[its_seats].sum() / its_seats.any(axis=1).sum())
        runner.metrics.log_value((metrics.EPISODE_MODULE_RETURN_MEAN, module), mean, window=window)


def log_sampled(runner: Any, env_steps: int, episodes: int) -> None:
    """Logs the counts of steps and episodes, as the stock runner would have."""
    runner.metrics.log_value(metrics.NUM_ENV_STEPS_SAMPLED, env_steps, reduce="sum")
    runner.metrics.log_value(metrics.NUM_ENV_STEPS_SAMPLED_LIFETIME, env_steps, reduce="lifetime_sum")
    runner.metrics.log_value(metrics.NUM_EPISODES, episodes, reduce="sum")
