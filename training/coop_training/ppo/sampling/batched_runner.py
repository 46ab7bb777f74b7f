"""Sampling over the batched game, on an RLlib runner."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tree
from ray.rllib.core.columns import Columns
from threadpoolctl import ThreadpoolController

from coop_envs.agents.coding import Outputs
from coop_envs.core.arrays import Array
from coop_envs.game.players import Player, Seats
from coop_envs.game.seating import Sitter, Table
from coop_envs.game.spaces import as_dict
from coop_envs.learning.batch import Steps
from coop_envs.scoring.rollout import Rollout, play_on, seat_table
from coop_training.base import honoured, sampling
from coop_training.ppo.learning.sequences import PLACES, Batch, sequence_length
from coop_training.ppo.networks.module_player import ModulePlayer
from coop_training.ppo.networks.modules import is_built_in
from coop_training.ppo.sampling.draws import Draws
from coop_training.ppo.sampling.past_selves import earlier_module
from coop_training.ppo.sampling.sample import Sample, SamplingRequest


@dataclass
class Trajectory:
    """What a module saw and did at its seats, step by step."""

    state: Any
    draws: Draws
    observations: list[Array] = field(default_factory=list)
    values: list[Array | None] = field(default_factory=list)
    states: list[Any] = field(default_factory=list)
    """The recurrent state at the start of each sequence."""


class LearningPlayer(Player):
    """Plays with a module, and keeps what PPO needs to learn. Given `weights`, it plays with those instead."""

    def __init__(self, module: Any, keeps_values: bool, weights: dict[str, Array] | None = None) -> None:
        # Our own networks play without torch, several times as fast. A subclass may compute something else.
        self._network = module.as_network(weights) if is_built_in(module) else None
        self._player = ModulePlayer(
            earlier_module(module, weights) if weights and not self._network else module
        )
        self._outputs = Outputs.of(module.action_space)
        self._length = sequence_length(module)
        self._keeps_values = keeps_values

    def start(self, seats: Seats, rng: np.random.Generator) -> Trajectory:
        return Trajectory(self._player.first_state(len(seats)), Draws(self._outputs))

    def act(self, seats: Seats, memory: Trajectory, rng: np.random.Generator) -> tuple[Array, Trajectory]:
        self._keep_observations(seats, memory)
        outputs, memory.state = self._forward(memory)
        return memory.draws.draw(outputs, rng), memory

    def columns(self, seats: Seats, memory: Trajectory) -> Batch:
        """Returns the kept arrays, indexed [episode, step] with a row for each seat. Call it once, at the end."""
        self._keep_observations(seats, memory)
        outputs, draws, log_p = memory.draws.columns()
        columns = {
            Columns.OBS: as_dict(np.stack(memory.observations, axis=1)),
            Columns.ACTIONS: draws,
            Columns.ACTION_DIST_INPUTS: outputs,
            Columns.ACTION_LOGP: log_p,
            Columns.STATE_IN: tree.map_structure(lambda *states: np.stack(states, axis=1), *memory.states),
        }
        if self._keeps_values:
            self._forward(memory)
            columns[Columns.VF_PREDS] = np.stack(memory.values, axis=1)  # type: ignore[arg-type]
        return columns

    def _keep_observations(self, seats: Seats, memory: Trajectory) -> None:
        if len(memory.observations) % self._length == 0:
            memory.states.append(memory.state)
        memory.observations.append(seats.observations)

    def _forward(self, memory: Trajectory) -> tuple[Array, Any]:
        """Returns the network's outputs for the last observations and its next state, and keeps its values."""
        if self._network is not None:
            outputs, values, _, state = self._network.forward(memory.observations[-1], memory.state)
            memory.values.append(values)
            return outputs, state
        step = self._player.forward(memory.observations[-1], memory.state)
        if Columns.ACTIONS in step.outputs:
            raise honoured.needs_stock_runner(f"the actions that {self._player.label} picks")
        memory.values.append(self._player.values(step) if self._keeps_values else None)
        return np.asarray(step.outputs[Columns.ACTION_DIST_INPUTS]), step.state


def sample_batched(runner: Any, request: SamplingRequest, rng: np.random.Generator) -> Sample:
    """Plays the requested episodes all at once with the runner's modules, and returns each module's columns."""
    hooked = request.first_episode is not None
    past = [LearningPlayer(runner.module[name], hooked, weights) for name, weights in request.past]
    players = [*learning_players(runner), *request.fixed, *past]
    with on_one_core(rng):
        table = seat_table(runner.config.task, request.game, players, request.seating, rng)
        sample, _ = sample_table(runner.config, request, table)
    sample = sample._replace(totals=runner.config.task.with_episode_metrics(sample.totals))
    sampling.log_sampled(runner, sample.env_steps, len(request.seating))
    log_episodes(runner, sample.seating, sample.totals)
    return sample


def learning_players(runner: Any) -> list[LearningPlayer]:
    """Returns a player for each of the runner's modules, with its present weights."""
    # The learner would only compute the same values again.
    reuses_values = runner.config.precision != "bfloat16"
    modules = [runner.module[name] for name in runner.config.policies]
    return [LearningPlayer(module, reuses_values and is_built_in(module)) for module in modules]


@contextlib.contextmanager
def on_one_core(rng: np.random.Generator) -> Iterator[None]:
    """Seeds torch for modules that draw by themselves, and keeps each matrix product to one core."""
    torch_seed = sampling.draw_seed(rng)
    with sampling.seeded_torch(torch_seed), sampling.one_core_per_product(), _blas().limit(limits=1):
        yield


def sample_table(config: Any, request: SamplingRequest, table: Table) -> tuple[Sample, Array]:
    """Plays the table's episodes for the requested steps, and returns the sample and every seat's actions.

    The sample's totals lack the metrics of whole episodes.
    """
    game = table.batch
    first_steps = np.full(game.episodes, game.cycle)
    states: list[Array] = []
    observations: list[Array] = []

    def keep(_: Table) -> None:
        if request.keeps_states:
            states.append(game.checked_states())
        if request.keeps_steps:
            observations.append(game.observations)

    keeps = request.keeps_states or request.keeps_steps
    rollout = play_on(config.task, table, request.steps, keep if keeps else None)
    rewards = rollout.rewards.swapaxes(0, 1)
    names = list(config.policies)
    columns, past = {}, []
    for index, sitter in table.sitters.items():
        if index < len(names):
            columns[names[index]] = _columns(request, rollout, rewards, sitter)
        elif isinstance(sitter.player, LearningPlayer) and request.first_episode is not None:
            past.append(_columns(request, rollout, rewards, sitter))
    all_states = np.stack([*states, game.checked_states()], axis=1) if states else None
    steps = int(rollout.lengths.sum())
    sample = Sample(columns, request.seating, rollout.sums(), steps, rewards, first_steps, all_states, past)
    if request.keeps_steps:
        sample = sample._replace(
            steps=[Steps(rollout.actions, observations, rollout.events, rollout.lengths)]
        )
    return sample, rollout.actions


def log_episodes(runner: Any, seating: Array, totals: dict[str, Array]) -> None:
    """Logs RLlib's metrics of these finished episodes."""
    names: Sequence[str] = [*runner.config.policies, ""]
    seated = np.array(names)[np.minimum(seating, len(names) - 1)]
    sampling.log_episodes(runner, totals["steps"][:, 0], totals["return"], seated)


def _columns(request: SamplingRequest, rollout: Rollout, rewards: Array, sitter: Sitter) -> Batch:
    """Returns one learning player's columns, with its rewards, the mask of its played steps, and its terminal steps."""
    assert isinstance(sitter.player, LearningPlayer)
    seats = sitter.seats
    steps_left = rollout.lengths[seats.episode, None] - np.arange(rewards.shape[1])
    ends_terminal = seats.batch.terminated[seats.episode, None] | (request.terminal_end and seats.batch.over)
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
