"""A dense layer without torch, for networks that play."""

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import kernel
from coop_envs.jit.lanes import moved, new_memory, pointer_to
from coop_envs.jit.products import MARGIN, Matrix, multiply

_NO_INPUTS = np.empty((0, 0), np.float32)


class Dense:
    """Computes `inputs @ weight.T + bias`. As in torch, `weight` is indexed [output, input]."""

    def __init__(self, weight: Array, bias: Array) -> None:
        self._outputs, self._inputs = weight.shape
        self._numbers = new_memory(bias.size + weight.size + MARGIN)
        self._numbers[: bias.size] = bias
        self._numbers[bias.size : -MARGIN].reshape(weight.T.shape)[:] = weight.T

    def __call__(self, inputs: Array, more: Array = _NO_INPUTS) -> Array:
        """Applies the layer to each row of `inputs`, joined to the same row of `more`. The caller checks the shapes."""
        room = np.empty(len(inputs) * self._inputs + MARGIN, np.float32)
        return _affine(self._numbers, self._outputs, inputs, more, room)


@kernel
def _affine(numbers: Array, outputs: int, inputs: Array, more: Array, room: Array) -> Array:
    """Joins the rows of `inputs` and `more` in `room`, and applies the bias and weights that `numbers` holds.

    `room` is an argument, because numba would free its own array while only a pointer to it is in use.
    """
    rows, first_width = inputs.shape
    width = first_width + more.shape[1]
    left = Matrix(pointer_to(room), width)
    for row in range(rows):
        target = moved(left.first, row * width)
        for column in range(first_width):
            target[column] = inputs[row, column]
        for column in range(more.shape[1]):
            target[first_width + column] = more[row, column]
    result = np.empty(rows * outputs + MARGIN, np.float32)
    bias = Matrix(pointer_to(numbers), 0)
    weights = Matrix(moved(bias.first, outputs), outputs)
    multiply(Matrix(pointer_to(result), outputs), bias, left, weights, rows, outputs, width)
    return result[: rows * outputs].reshape(rows, outputs)
