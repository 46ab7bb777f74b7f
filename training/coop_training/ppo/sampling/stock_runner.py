"""Sampling through RLlib's own runner, with what the batched one gives besides."""

from typing import Any

import numpy as np
from ray.rllib.core.columns import Columns
from ray.rllib.env.utils.infinite_lookback_buffer import InfiniteLookbackBuffer

from coop_envs.agents.coding import Outputs
from coop_envs.core.arrays import Array
from coop_envs.game.spaces import as_records
from coop_envs.learning.batch import Steps
from coop_training.base.sampling import (
    accounts,
    agents_in_order,
    draw_seed,
    observations_of,
    sample_episodes,
    seats_of,
)
from coop_training.ppo.learning.sequences import PLACES, Batch
from coop_training.ppo.networks.module_player import episode_outputs, episode_values
from coop_training.ppo.sampling.past_selves import earlier_module
from coop_training.ppo.sampling.sample import Sample, SamplingRequest
from coop_training.runtime import private


def sample_stock(runner: Any, request: SamplingRequest, rng: np.random.Generator) -> Sample:
    """Plays the requested episodes on RLlib's stock runner, where the policy mapping function decides the seating."""
    if runner.config.game() != request.game:  # a new stage
        runner.config.environment(env_config=dict(request.game))
        runner.make_env()
    past = {
        f"past_{index}": earlier_module(runner.module[name], weights)
        for index, (name, weights) in enumerate(request.past)
    }
    names = [*runner.config.policies, *past]
    with agents_in_order():
        if past:
            episodes = _beside_past_selves(runner, request.seating, names, past, rng)
        else:
            episodes = sample_episodes(runner, len(request.seating), draw_seed(rng))
    by_episode = [seats_of(episode) for episode in episodes]
    seating = np.array([[names.index(seat.module_id) for seat in seats] for seats in by_episode])
    game_seats = runner.config.plan().learning_seats
    finals = [accounts(seats[0])[-1].all_totals for seats in by_episode]
    sums = {name: np.array([final[name] for final in finals]) for name in finals[0]}
    totals = {
        name: values[:, game_seats] for name, values in runner.config.task.with_episode_metrics(sums).items()
    }
    learners = [seat for seat in by_episode[0] if seat.module_id not in past]
    alike = (_plays_alike(runner.module[seat.module_id], seat) for seat in learners)
    altered = runner.config.may_alter_play and not all(alike)

    rewards = _rewards(by_episode, game_seats, request)
    steps = []
    if request.keeps_steps:
        task = runner.config.task
        spaces = task.rules.checked_spaces(request.game)
        steps = [_steps(seats, spaces, task.rules.event_names) for seats in by_episode]
    past_columns = []
    for index, (episode, seats) in enumerate(zip(episodes, by_episode, strict=True)):
        for seat, game_seat in zip(seats, game_seats, strict=True):
            if request.terminal_end:
                seat.is_terminated, seat.is_truncated = True, False
            if request.first_episode is not None:
                _add_column(seat, PLACES, request.places(index, game_seat, len(seat)))
            if seat.module_id in past:
                if request.first_episode is not None:
                    past_columns.append(_past_columns(past[seat.module_id], seat))
                private.remove_agent(episode, seat.agent_id)
    first_steps = np.zeros(len(episodes), int)
    env_steps = sum(map(len, episodes))
    return Sample(
        episodes, seating, totals, env_steps, rewards, first_steps, None, past_columns, altered, steps
    )


def _steps(seats: list[Any], spaces: Any, event_names: tuple[str, ...]) -> Steps:
    """Returns one episode's actions, observations and events as the game had them, before any wrapper."""
    by_step = list(zip(*map(accounts, seats), strict=True))
    actions = np.array([[account.action for account in step] for step in by_step[1:]])
    observations = np.array(
        [[as_records(spaces.observation, account.observation) for account in step] for step in by_step[:-1]]
    )
    events = {
        name: np.diff([step[0].all_totals[name] for step in by_step], axis=0)[:, None] for name in event_names
    }
    return Steps(actions[:, None], observations[:, None], events, np.array([len(actions)]))


def _beside_past_selves(
    runner: Any, seating: Array, names: list[str], past: dict[str, Any], rng: np.random.Generator
) -> list[Any]:
    """Plays the episodes of each distinct row of `seating` in turn, while the runner also holds the `past` modules."""
    mapping = runner.config.policy_mapping_fn
    episodes = []
    for name, module in past.items():
        runner.module.add_module(name, module)
    try:
        for row, count in zip(*np.unique(seating, axis=0, return_counts=True), strict=True):
            modules = {f"agent_{seat}": names[index] for seat, index in enumerate(row)}
            runner.config.policy_mapping_fn = lambda agent, *_, modules=modules, **__: modules[agent]
            episodes += sample_episodes(runner, int(count), draw_seed(rng))
    finally:
        runner.config.policy_mapping_fn = mapping
        for name in past:
            runner.module.remove_module(name)
    return episodes


def _rewards(by_episode: list[list[Any]], game_seats: list[int], request: SamplingRequest) -> Array:
    """Returns rewards [episode, step, seat]: the environment's for its agents, and the game's own for a background."""
    longest = max(len(seats[0]) for seats in by_episode)
    rewards = np.zeros((len(by_episode), longest, request.seating.shape[1]))
    for episode, seats in zip(rewards, by_episode, strict=True):
        steps = episode[: len(seats[0])]
        steps[:] = [step.rewards for step in accounts(seats[0])[1:]]
        steps[:, game_seats] = np.transpose([seat.get_rewards() for seat in seats])
    return rewards


def _add_column(seat: Any, name: str, values: Array) -> None:
    """Adds a value for each step to one agent's episode, as an extra output that RLlib carries into the batch."""
    column = InfiniteLookbackBuffer(list(values))
    if seat.is_numpy:
        column.finalize()
    seat.extra_model_outputs[name] = column


def _past_columns(module: Any, seat: Any) -> Batch:
    """Returns the columns [1, step] from which an earlier copy's advantages in one episode are computed."""
    steps = len(seat)
    columns = {
        Columns.REWARDS: np.asarray(seat.get_rewards(), np.float32),
        Columns.VF_PREDS: episode_values(module, observations_of(seat, module.observation_space)),
        Columns.LOSS_MASK: np.ones(steps, bool),
        Columns.TERMINATEDS: (np.arange(steps) == steps - 1) & seat.is_terminated,
        PLACES: np.asarray(seat.get_extra_model_outputs(PLACES)),
    }
    return {name: column[None] for name, column in columns.items()}


def _plays_alike(module: Any, seat: Any) -> bool:
    """Whether the module alone, given the game's own observations, plays this episode as it was played."""
    steps = accounts(seat)
    observations = np.stack([step.observation for step in steps[:-1]])
    if observations.shape[1:] != module.observation_space.shape:
        return False
    meant = Outputs.of(module.action_space).actions(np.asarray(seat.get_actions()))
    taken = np.array([step.action for step in steps[1:]])
    if meant.shape != taken.shape or not np.allclose(meant, taken, atol=1e-5):
        return False
    played = np.asarray(seat.get_extra_model_outputs(Columns.ACTION_DIST_INPUTS))
    return bool(np.allclose(episode_outputs(module, observations), played, atol=1e-4, rtol=1e-4))
