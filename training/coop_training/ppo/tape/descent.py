"""Gradient descent on a tape: each minibatch's gradients, their clip, and Adam.

A minibatch may be split into shards, each with a memory of its own, so that several threads can share the work.
Shards are summed in their order, and so the numbers do not depend on which thread did what.
"""

from typing import NamedTuple

import numba
import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.lanes import Pointer, moved, pointer_to
from coop_envs.jit.tickets import ALL_DONE, NONE_READY, finish_task, take_task
from coop_training.ppo.tape.interpreter import run
from coop_training.ppo.tape.layout import Tape

GRADIENTS, SUM, STEP = PHASES = range(3)
_PHASE_COUNT = len(PHASES)


class Adam(NamedTuple):
    """The settings and the state of `torch.optim.Adam`, with the limit of `clip_grad_norm_`."""

    lr: float
    mean_decay: float
    square_decay: float
    epsilon: float
    largest_norm: float
    sizes: Array
    """The number of elements in each parameter."""
    steps: Array
    """The number of steps that each parameter had taken before. One that was frozen has taken fewer."""
    means: Array
    squares: Array
    """The running means of the gradients and of their squares each hold all parameters end to end."""


class Table(NamedTuple):
    """A batch's columns side by side, with a row for each sequence. A tape reads a row's bytes, and then its floats."""

    small: Array
    floats: Array


class Shards(NamedTuple):
    """The shards of consecutive minibatches. The other arrays are indexed [minibatch, shard]."""

    rows: Array
    """The table's rows in all the shards, end to end."""
    starts: Array
    ends: Array
    shares: Array
    """Each shard's share of its minibatch's played steps, by which its means are weighted."""


@kernel
def compute_gradients(tape: Tape, memory: Array, table: Table, rows: Array) -> None:
    """Runs the tape with these rows of the table as its last input, and rows of zeros where it has room for more."""
    small = table.small.shape[1]
    width = small + table.floats.shape[1]
    for index, row in enumerate(rows):
        target = moved(pointer_to(memory), tape.inputs[-1] + index * width)
        for column in range(small):
            target[column] = table.small[row, column]
        for column in range(width - small):
            target[small + column] = table.floats[row, column]
    memory[tape.inputs[-1] + len(rows) * width : tape.constants_start] = 0
    target = moved(pointer_to(memory), tape.constants_start)
    for index in range(len(tape.constants)):
        target[index] = tape.constants[index]
    run(tape.instructions, memory)


@kernel
def descend(
    tape: Tape,
    memories: Array,
    table: Table,
    shards: Shards,
    adam: Adam,
    tickets: Array,
    squared_norms: Array,
    logged: Array,
    workspace: Array,
) -> bool:
    """Works on one step of Adam for each minibatch. Returns whether all is done, or False when it would have to wait.

    The tape's inputs begin with the parameters. Its outputs are their gradients, and then the terms that go to
    `logged[minibatch, shard]`. Any number of threads may call this with the same arguments, but for the
    `workspace` in which each runs the tape, and which so stays in its core's cache from shard to shard.
    """
    minibatches, count = shards.shares.shape
    while True:
        task = take_task(tickets, count, minibatches * _PHASE_COUNT)
        if task in (ALL_DONE, NONE_READY):
            return task == ALL_DONE
        shard = task % count
        phase = task // count % _PHASE_COUNT
        minibatch = task // count // _PHASE_COUNT
        if phase == GRADIENTS:
            rows = shards.rows[shards.starts[minibatch, shard] : shards.ends[minibatch, shard]]
            _copy(workspace, memories[shard], tape.inputs[0], tape.inputs[-1] - tape.inputs[0])
            compute_gradients(tape, workspace, table, rows)
            for index, size in enumerate(adam.sizes):
                _copy(memories[shard], workspace, tape.outputs[index], size)
            for term in range(logged.shape[2]):
                logged[minibatch, shard, term] = workspace[tape.outputs[-1] + term]
        elif phase == SUM:
            squared_norms[shard] = _sum_shards(tape, memories, shards.shares[minibatch], adam.sizes, shard)
        else:
            scale = min(adam.largest_norm / (np.sqrt(squared_norms.sum()) + 1e-6), 1)
            _step(tape, memories, np.float32(scale), adam, minibatch, shard)
        finish_task(tickets)


@inlined
def _copy(target: Array, source: Array, start: int, length: int) -> None:
    """Copies a stretch of one of a tape's memories to the same place in another."""
    to, values = moved(pointer_to(target), start), moved(pointer_to(source), start)
    for i in range(length):
        to[i] = values[i]


@inlined
def _part(size: int, part: int, parts: int) -> tuple[int, int]:
    """Returns the start and the length of one of the equal parts of an array."""
    start = size * part // parts
    return start, size * (part + 1) // parts - start


@inlined
def _sum_shards(tape: Tape, memories: Array, shares: Array, sizes: Array, part: int) -> float:
    """Sums one part of each gradient over the shards, into that part's own memory. Returns its sum of squares."""
    squared_norm = 0.0
    for index, size in enumerate(sizes):
        start, length = _part(size, part, len(memories))
        total = moved(pointer_to(memories[part]), tape.outputs[index] + start)
        weight = shares[part]
        for shard in range(len(memories)):
            if shard != part:
                gradient = moved(pointer_to(memories[shard]), tape.outputs[index] + start)
                share = shares[shard]
                for i in range(length):
                    total[i] = weight * total[i] + share * gradient[i]
                weight = np.float32(1)
        squared_norm += _sum_of_squares(total, length)
    return squared_norm


@numba.njit(fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def _sum_of_squares(values: Pointer, count: int) -> np.float32:
    result = np.float32(0)
    for i in range(count):
        result += values[i] * values[i]
    return result


@inlined
def _step(tape: Tape, memories: Array, scale: np.float32, adam: Adam, minibatch: int, part: int) -> None:
    """Takes Adam's step for one part of each parameter, and copies the result to the other shards."""
    offset = 0
    for index, size in enumerate(adam.sizes):
        start, length = _part(size, part, len(memories))
        parameter = moved(pointer_to(memories[part]), tape.inputs[index] + start)
        gradient = moved(pointer_to(memories[part]), tape.outputs[index] + start)
        _adam(parameter, gradient, scale, adam, offset + start, length, adam.steps[index] + minibatch + 1)
        for shard in range(len(memories)):
            if shard != part:
                copy = moved(pointer_to(memories[shard]), tape.inputs[index] + start)
                for i in range(length):
                    copy[i] = parameter[i]
        offset += size


@inlined
def _adam(
    parameter: Pointer, gradient: Pointer, scale: np.float32, adam: Adam, offset: int, size: int, step: int
) -> None:
    """Takes Adam's step for one parameter, whose moments begin at `offset`. `scale` clips its gradient."""
    means = moved(pointer_to(adam.means), offset)
    squares = moved(pointer_to(adam.squares), offset)
    mean_weight = np.float32(1 - adam.mean_decay)
    square_weight = np.float32(1 - adam.square_decay)
    step_size = np.float32(adam.lr / (1 - adam.mean_decay**step))
    correction = np.float32((1 - adam.square_decay**step) ** -0.5)
    epsilon = np.float32(adam.epsilon)
    for i in range(size):
        clipped = gradient[i] * scale
        mean = means[i] + mean_weight * (clipped - means[i])
        square = squares[i] + square_weight * (clipped * clipped - squares[i])
        means[i] = mean
        squares[i] = square
        parameter[i] -= step_size * mean / (np.sqrt(square) * correction + epsilon)
