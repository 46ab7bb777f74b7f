"""Sampling over the batched game, on an RLlib runner."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import tree
from ray.rllib.core.columns import Columns
from threadpoolctl import ThreadpoolController

from coop_envs.agents.coding import Outputs
from coop_envs.core.arrays import Array
from coop_envs.game.players import Player, Seats
from coop_envs.game.seating import Sitter
from coop_envs.scoring.rollout import Rollout, play_seated
from coop_training.base import honoured, sampling
from coop_training.ppo.learning.sequences import PLACES, Batch, sequence_length
from coop_training.ppo.networks.distributions import distribution_of
from coop_training.ppo.networks.module_player import ModulePlayer
from coop_training.ppo.networks.modules import is_built_in
from coop_training.ppo.sampling.past_selves import earlier_module
from coop_training.ppo.sampling.sample import Sample, SamplingRequest


@dataclass
class _Trajectory:
    """What a module saw and did at its seats, step by step."""

    state: Any
    observations: list[Array] = field(default_factory=list)
    outputs: list[Array] = field(default_factory=list)
    values: list[Array | None] = field(default_factory=list)
    draws: list[Array] = field(default_factory=list)
    states: list[Any] = field(default_factory=list)
    """The recurrent state at the start of each sequence."""


class LearningPlayer(Player):
    """Plays with a module, and keeps what PPO needs to learn. Given `weights`, it plays with those instead."""

    def __init__(self, module: Any, keeps_values: bool, weights: dict[str, Array] | None = None) -> None:
        # Our own networks play without torch, several times as fast. A subclass may compute something else.
        self._network = module.as_network(weights) if is_built_in(module) else None
        self._module = earlier_module(module, weights) if weights and not self._network else module
        self._player = ModulePlayer(self._module)
        self._outputs = Outputs.of(module.action_space)
        self._length = sequence_length(module)
        self._keeps_values = keeps_values

    def start(self, seats: Seats, rng: np.random.Generator) -> _Trajectory:
        return _Trajectory(self._player.first_state(len(seats)))

    def act(self, seats: Seats, memory: _Trajectory, rng: np.random.Generator) -> tuple[Array, _Trajectory]:
        self._keep_observations(seats, memory)
        memory.outputs.append(self._forward(memory))
        memory.draws.append(self._outputs.sample(memory.outputs[-1], rng))
        return self._outputs.actions(memory.draws[-1]), memory

    def columns(self, seats: Seats, memory: _Trajectory) -> Batch:
        """Returns the kept arrays, indexed [episode, step] with a row for each seat. Call it once, at the end."""
        self._keep_observations(seats, memory)
        draws = np.stack(memory.draws, axis=1)
        outputs = np.stack(memory.outputs, axis=1)
        policy = distribution_of(self._module)(torch.from_numpy(outputs))
        columns = {
            Columns.OBS: np.stack(memory.observations, axis=1),
            Columns.ACTIONS: draws,
            Columns.ACTION_DIST_INPUTS: outputs,
            Columns.ACTION_LOGP: policy.log_prob(torch.from_numpy(draws)).numpy(),
            Columns.STATE_IN: tree.map_structure(lambda *states: np.stack(states, axis=1), *memory.states),
        }
        if self._keeps_values:
            self._forward(memory)
            columns[Columns.VF_PREDS] = np.stack(memory.values, axis=1)  # type: ignore[arg-type]
        return columns

    def _keep_observations(self, seats: Seats, memory: _Trajectory) -> None:
        if seats.batch.cycle % self._length == 0:
            memory.states.append(memory.state)
        memory.observations.append(seats.observations)

    def _forward(self, memory: _Trajectory) -> Array:
        """Returns the network's outputs for the last observations, keeps its values, and moves its state on."""
        if self._network is not None:
            outputs, values, _, memory.state = self._network.forward(memory.observations[-1], memory.state)
            memory.values.append(values)
            return np.asarray(outputs)
        step = self._player.forward(memory.observations[-1], memory.state)
        if Columns.ACTIONS in step.outputs:
            raise honoured.needs_stock_runner(f"the actions that {self._player.label} picks")
        memory.values.append(self._player.values(step) if self._keeps_values else None)
        memory.state = step.state
        return np.asarray(step.outputs[Columns.ACTION_DIST_INPUTS])


def sample_batched(runner: Any, request: SamplingRequest, rng: np.random.Generator) -> Sample:
    """Plays the requested episodes all at once with the runner's modules, and returns each module's columns."""
    names = list(runner.config.policies)
    modules = [runner.module[name] for name in names]
    # The learner would only compute the same values again.
    reuses_values = runner.config.precision != "bfloat16"
    learners = [LearningPlayer(module, reuses_values and is_built_in(module)) for module in modules]
    hooked = request.first_episode is not None
    past = [LearningPlayer(runner.module[name], hooked, weights) for name, weights in request.past]
    torch_seed = sampling.draw_seed(rng)
    with sampling.seeded_torch(torch_seed), sampling.one_core_per_product(), _blas().limit(limits=1):
        players = [*learners, *request.fixed, *past]
        rollout = play_seated(runner.config.task, request.game, players, request.seating, rng)
        rewards = rollout.rewards.swapaxes(0, 1)
        sitters = rollout.table.sitters
        learning = {names[index]: sitter for index, sitter in sitters.items() if index < len(names)}
        columns = {name: _columns(request, rollout, rewards, sitter) for name, sitter in learning.items()}
        earlier = [sitter for sitter in sitters.values() if hooked and sitter.player in past]
        past_columns = [_columns(request, rollout, rewards, sitter) for sitter in earlier]
    steps = int(rollout.lengths.sum())
    sample = Sample(columns, request.seating, rollout.totals(), steps, rewards, past_columns)
    sampling.log_sampled(runner, steps, len(request.seating))
    seated = np.array([*names, ""])[np.minimum(request.seating, len(names))]
    sampling.log_episodes(runner, rollout.lengths, sample.totals["return"], seated)
    return sample


def _columns(request: SamplingRequest, rollout: Rollout, rewards: Array, sitter: Sitter) -> Batch:
    """Returns one learning player's columns, with its rewards, the mask of its played steps, and its terminal steps."""
    assert isinstance(sitter.player, LearningPlayer)
    seats = sitter.seats
    steps_left = rollout.lengths[seats.episode, None] - np.arange(rewards.shape[1])
    ends_terminal = seats.batch.terminated[seats.episode, None] | request.terminal_end
    columns = sitter.player.columns(seats, sitter.memory)
    columns[Columns.REWARDS] = np.array(rewards[seats.episode, :, seats.seat], np.float32, order="C")
    columns[Columns.LOSS_MASK] = steps_left > 0
    columns[Columns.TERMINATEDS] = (steps_left == 1) & ends_terminal
    if request.first_episode is not None:
        columns[PLACES] = request.places(seats.episode, seats.seat, rewards.shape[1])
    return columns


@functools.cache
def _blas() -> Any:
    """Returns the handle that limits BLAS's threads, which for one step's small products would only spin."""
    return ThreadpoolController().select(user_api="blas")
