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
    """The settings and the state of `torch.optim.Adam`, with the limit of `clip_grad_norm_`."""

    lr: float
    mean_decay: float
    square_decay: float
    epsilon: float
    largest_norm: float
    sizes: Array
    """The number of elements in each parameter."""
    steps: Array
    """The number of steps that each parameter has taken. One that was frozen has taken fewer."""
    means: Array
    squares: Array
    """The running means of the gradients and of their squares each hold all parameters end to end."""


@kernel
def compute_gradients(tape: Tape, memory: Array, table: Array, rows: Array) -> None:
    """Runs the tape with these rows of the table as its last input, and rows of zeros where it has room for more."""
    width = table.shape[1]
    for index, row in enumerate(rows):
        _copy_into(memory, tape.inputs[-1] + index * width, table[row])
    memory[tape.inputs[-1] + len(rows) * width : tape.constants_start] = 0
    _copy_into(memory, tape.constants_start, tape.constants)
    run(tape.instructions, memory)


@kernel
def descend(tape: Tape, memory: Array, table: Array, rows: Array, adam: Adam, logged: Array) -> None:
    """Computes the gradients on these rows of the table, clips their norm, and takes one step of Adam.

    The tape's inputs begin with the parameters. Its outputs are their gradients, and then what goes to `logged`.
    """
    compute_gradients(tape, memory, table, rows)
    for index in range(len(logged)):
        logged[index] = memory[tape.outputs[-1] + index]
    start = pointer_to(memory)
    squared_norm = 0.0
    for index in range(len(adam.sizes) if adam.largest_norm < np.inf else 0):
        squared_norm += _sum_of_squares(moved(start, tape.outputs[index]), adam.sizes[index])
    scale = np.float32(min(adam.largest_norm / (np.sqrt(squared_norm) + 1e-6), 1))
    offset = 0
    for index, size in enumerate(adam.sizes):
        adam.steps[index] += 1
        parameter = moved(start, tape.inputs[index])
        _adam(parameter, moved(start, tape.outputs[index]), scale, adam, offset, size, adam.steps[index])
        offset += size


@inlined
def _copy_into(memory: Array, start: int, values: Array) -> None:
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
