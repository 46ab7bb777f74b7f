"""Sampling through RLlib's own runner, with what the batched one gives besides."""

from typing import Any

import numpy as np
from ray.rllib.core.columns import Columns
from ray.rllib.env.utils.infinite_lookback_buffer import InfiniteLookbackBuffer

from coop_envs.agents.coding import Outputs
from coop_envs.core.arrays import Array
from coop_training.base.sampling import accounts, agents_in_order, draw_seed, sample_episodes, seats_of
from coop_training.ppo.learning.sequences import PLACES, Batch
from coop_training.ppo.networks.module_player import episode_outputs, episode_values
from coop_training.ppo.sampling.past_selves import earlier_module
from coop_training.ppo.sampling.sample import Order, Sample
from coop_training.runtime import private


def sample_stock(runner: Any, order: Order, rng: np.random.Generator) -> Sample:
    """The sample's seating is that of the policy mapping function, and covers the environment's agents."""
    if runner.config.game() != order.game:  # a new stage
        runner.config.environment(env_config=dict(order.game))
        runner.make_env()
    past = {
        f"past_{index}": earlier_module(runner.module[name], own)
        for index, (name, own) in enumerate(order.past)
    }
    names = [*runner.config.policies, *past]
    with agents_in_order():
        if past:
            episodes = _beside_past_selves(runner, order.seating, names, past, rng)
        else:
            episodes = sample_episodes(runner, len(order.seating), draw_seed(rng))
    seats = [seats_of(episode) for episode in episodes]
    seating = np.array([[names.index(seat.module_id) for seat in own] for own in seats])
    last = [[accounts(seat)[-1].totals for seat in own] for own in seats]
    totals = {name: np.array([[seat[name] for seat in own] for own in last]) for name in last[0][0]}
    learners = [seat for seat in seats[0] if seat.module_id not in past]
    altered = runner.config.may_alter_play and not all(
        _replays(runner.module[s.module_id], s) for s in learners
    )

    game_seats = list(runner.config.focal) if runner.config.scenario else list(range(seating.shape[1]))
    rewards = _rewards(seats, game_seats, order)
    past_columns = []
    for index, (episode, own) in enumerate(zip(episodes, seats, strict=True)):
        for seat, game_seat in zip(own, game_seats, strict=True):
            if order.terminal_end:
                seat.is_terminated, seat.is_truncated = True, False
            if order.first_episode is not None:
                _add_column(seat, PLACES, order.places(index, game_seat, len(seat)))
            if seat.module_id in past:
                if order.first_episode is not None:
                    past_columns.append(_past_columns(past[seat.module_id], seat))
                private.remove_agent(episode, seat.agent_id)
    return Sample(episodes, seating, totals, sum(map(len, episodes)), rewards, past_columns, altered)


def _beside_past_selves(
    runner: Any, seating: Array, names: list[str], past: dict[str, Any], rng: np.random.Generator
) -> list[Any]:
    """Plays the episodes of each way to be seated in turn, with the earlier modules on this runner meanwhile."""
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


def _rewards(seats: list[list[Any]], game_seats: list[int], order: Order) -> Array:
    """Returns the environment's rewards for its agents, and the game's own for a background."""
    rewards = np.zeros((len(seats), max(len(own[0]) for own in seats), order.seating.shape[1]))
    for episode, own in zip(rewards, seats, strict=True):
        steps = episode[: len(own[0])]
        steps[:] = [step.rewards for step in accounts(own[0])[1:]]
        steps[:, game_seats] = np.transpose([seat.get_rewards() for seat in own])
    return rewards


def _add_column(seat: Any, name: str, values: Array) -> None:
    """RLlib's connectors carry a module's extra outputs into the batch, step by step."""
    column = InfiniteLookbackBuffer(list(values))
    if seat.is_numpy:
        column.finalize()
    seat.extra_model_outputs[name] = column


def _past_columns(module: Any, seat: Any) -> Batch:
    steps = len(seat)
    columns = {
        Columns.REWARDS: np.asarray(seat.get_rewards(), np.float32),
        Columns.VF_PREDS: episode_values(module, np.asarray(seat.get_observations())),
        Columns.LOSS_MASK: np.ones(steps, bool),
        Columns.TERMINATEDS: (np.arange(steps) == steps - 1) & seat.is_terminated,
        PLACES: np.asarray(seat.get_extra_model_outputs(PLACES)),
    }
    return {name: column[None] for name, column in columns.items()}


def _replays(module: Any, seat: Any) -> bool:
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
