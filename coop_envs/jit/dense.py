"""A dense layer without torch, for networks that play."""

from collections.abc import Sequence

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.jit.activations import tanh
from coop_envs.jit.embeddings import add_embeddings
from coop_envs.jit.kernels import kernel
from coop_envs.jit.lanes import moved, new_memory, pointer_to
from coop_envs.jit.products import MARGIN, Matrix, multiply

_NO_INPUTS = np.empty((0, 0), np.float32)
_NO_EMBEDDINGS = _NO_INPUTS


def first_rows(code_counts: Sequence[int]) -> Array:
    """Returns where each entry's rows begin in a table of embeddings, and then where the last entry's end."""
    return np.cumsum([0, *(count - 1 for count in code_counts)]).astype(np.float32)


class Dense:
    """Computes `inputs @ weight.T + bias`. As in torch, `weight` is indexed [output, input].

    With `code_counts`, each row of inputs begins with that many codes, whose `embeddings` are added.
    """

    def __init__(
        self, weight: Array, bias: Array, embeddings: Array = _NO_EMBEDDINGS, code_counts: Sequence[int] = ()
    ) -> None:
        self._outputs = len(bias)
        self._inputs = len(code_counts) + weight.shape[1]
        self._starts = first_rows(code_counts)
        self._numbers = new_memory(bias.size + weight.size + embeddings.size + MARGIN)
        self._numbers[:-MARGIN] = np.concatenate([bias, weight.T.ravel(), embeddings.ravel()])

    def __call__(self, inputs: Array, more: Array = _NO_INPUTS, with_tanh: bool = False) -> Array:
        """Applies the layer to each row of `inputs`, joined to the same row of `more`. The caller checks the shapes."""
        room = np.empty(len(inputs) * self._inputs + MARGIN, np.float32)
        result = _affine(self._numbers, self._outputs, self._starts, inputs, more, room, with_tanh)
        if len(result) < len(inputs):
            raise InputError("an observation holds a code that lies outside its space")
        return result


@kernel
def _affine(
    numbers: Array, outputs: int, starts: Array, inputs: Array, more: Array, room: Array, with_tanh: bool
) -> Array:
    """Joins the rows of `inputs` and `more` in `room`, and applies the bias, weights and embeddings in `numbers`.

    It returns no rows if a code is out of range. `room` is an argument, because numba would free its own array while
    only a pointer to it is in use.
    """
    rows, first_width = inputs.shape
    width = first_width + more.shape[1]
    entries = len(starts) - 1
    joined = Matrix(pointer_to(room), width)
    in_range = True
    for row in range(rows):
        target = moved(joined.first, row * width)
        for column in range(first_width):
            target[column] = inputs[row, column]
        for column in range(more.shape[1]):
            target[first_width + column] = more[row, column]
        for entry in range(entries):
            in_range &= (target[entry] >= 0) & (target[entry] <= starts[entry + 1] - starts[entry])
    rows = rows if in_range else 0
    result = np.empty(rows * outputs + MARGIN, np.float32)
    out = Matrix(pointer_to(result), outputs)
    bias = Matrix(pointer_to(numbers), 0)
    weights = Matrix(moved(bias.first, outputs), outputs)
    multiply(out, bias, Matrix(moved(joined.first, entries), width), weights, rows, outputs, width - entries)
    if entries:
        table = Matrix(moved(weights.first, (width - entries) * outputs), outputs)
        add_embeddings(out, joined, pointer_to(starts), table, rows, entries, outputs)
    for index in range(rows * outputs if with_tanh else 0):
        out.first[index] = tanh(out.first[index])
    return result[: rows * outputs].reshape(rows, outputs)
