"""One step of gradient descent on a tape: the minibatch, its gradients, their clip, and Adam."""

from typing import NamedTuple

import numba
import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.lanes import Pointer, moved, pointer_to
from coop_training.ppo.tape.interpreter import run
from coop_training.ppo.tape.layout import Tape


class Adam(NamedTuple):
    """As `torch.optim.Adam`, after `clip_grad_norm_`."""

    lr: float
    mean_decay: float
    square_decay: float
    epsilon: float
    largest_norm: float
    sizes: Array
    """Of the parameters."""
    steps: Array
    """Those that each has taken. One that was frozen has fewer."""
    means: Array
    squares: Array
    """Both moments have the parameters end to end."""


@kernel
def descend(tape: Tape, memory: Array, table: Array, rows: Array, adam: Adam, logged: Array) -> None:
    """Learns from these rows of the table, and from rows of zeros if the tape has room for more.

    The tape's inputs begin with the parameters and end with the minibatch. Its outputs are their gradients, and then
    what goes to `logged`.
    """
    width = table.shape[1]
    for index, row in enumerate(rows):
        _put(memory, tape.inputs[-1] + index * width, table[row])
    memory[tape.inputs[-1] + len(rows) * width : tape.constants_start] = 0
    _put(memory, tape.constants_start, tape.constants)
    run(tape.instructions, memory)
    for index in range(len(logged)):
        logged[index] = memory[tape.outputs[-1] + index]
    start = pointer_to(memory)
    squared_norm = 0.0
    for index in range(len(adam.sizes) if adam.largest_norm < np.inf else 0):
        squared_norm += _sum_of_squares(moved(start, tape.outputs[index]), adam.sizes[index])
    scale = np.float32(min(adam.largest_norm / (np.sqrt(squared_norm) + 1e-6), 1))
    done = 0
    for index, size in enumerate(adam.sizes):
        adam.steps[index] += 1
        parameter = moved(start, tape.inputs[index])
        _adam(parameter, moved(start, tape.outputs[index]), scale, adam, done, size, adam.steps[index])
        done += size


@inlined
def _put(memory: Array, start: int, values: Array) -> None:
    target = moved(pointer_to(memory), start)
    source = pointer_to(values)
    for i in range(values.size):
        target[i] = source[i]


@numba.njit(fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def _sum_of_squares(values: Pointer, count: int) -> np.float32:
    result = np.float32(0)
    for i in range(count):
        result += values[i] * values[i]
    return result


@inlined
def _adam(
    parameter: Pointer, gradient: Pointer, scale: np.float32, adam: Adam, first: int, size: int, step: int
) -> None:
    means = moved(pointer_to(adam.means), first)
    squares = moved(pointer_to(adam.squares), first)
    mean_rate = np.float32(1 - adam.mean_decay)
    square_rate = np.float32(1 - adam.square_decay)
    rate = np.float32(adam.lr / (1 - adam.mean_decay**step))
    correction = np.float32((1 - adam.square_decay**step) ** -0.5)
    epsilon = np.float32(adam.epsilon)
    for i in range(size):
        clipped = gradient[i] * scale
        mean = means[i] + mean_rate * (clipped - means[i])
        square = squares[i] + square_rate * (clipped * clipped - squares[i])
        means[i] = mean
        squares[i] = square
        parameter[i] -= rate * mean / (np.sqrt(square) * correction + epsilon)
