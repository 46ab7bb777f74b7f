"""One step of each network's core, without a learning framework. Tensors have torch's names and layout."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.jit.activations import sigmoid, tanh
from coop_envs.jit.dense import Dense
from coop_envs.jit.kernels import kernel

State = dict[str, Array]
"""A core's recurrent state: named arrays, each indexed [seat, unit]."""


class Core:
    """The part of a network before its heads. It has a layer that reads the inputs, and one that reads the units."""

    gates: ClassVar[int] = 1
    second_layer: ClassVar[str] = "recurrent"
    state_names: ClassVar[tuple[str, ...]] = ("hidden",)
    driving_layers: ClassVar[tuple[str, ...]] = ("input", "recurrent")
    """A unit is silenced by setting its rows to zero in these layers."""

    def __init__(self, weights: Mapping[str, Array], code_counts: Sequence[int] = ()) -> None:
        self._biases = [weights["input.bias"], weights[f"{self.second_layer}.bias"]]
        nothing = np.empty((len(self._biases[0]), 0), np.float32)
        self._weights = [weights.get("input.weight", nothing), weights[f"{self.second_layer}.weight"]]
        self._embeddings = (weights.get("input.embeddings", nothing), code_counts)

    @cached_property
    def _separate_layers(self) -> tuple[Dense, Dense]:
        first = Dense(self._weights[0], self._biases[0], *self._embeddings)
        return first, Dense(self._weights[1], self._biases[1])

    @cached_property
    def _summed_layers(self) -> Dense:
        """One layer that takes the inputs and the units, and gives the sum of both layers' outputs."""
        return Dense(np.hstack(self._weights), np.add(*self._biases), *self._embeddings)

    def __call__(self, inputs: Array, state: State) -> tuple[Array, State]:
        """Returns the units' activity, indexed [seat, unit], and the next state."""
        raise NotImplementedError


class RNN(Core):
    """The plain recurrent network of Jiang et al.: `h = relu(W_in x + b_in + W_rec h + b_rec)`."""

    def __call__(self, inputs: Array, state: State) -> tuple[Array, State]:
        hidden = _relu(self._summed_layers(inputs, state["hidden"]))
        return hidden, {"hidden": hidden}


class GRU(Core):
    """The gated recurrent unit of Cho et al. (2014), with torch's order of gates: reset, update, new."""

    gates = 3

    def __call__(self, inputs: Array, state: State) -> tuple[Array, State]:
        before = state["hidden"]
        from_inputs, from_units = self._separate_layers
        hidden = _gated(from_inputs(inputs), from_units(before), before)
        return hidden, {"hidden": hidden}


class LSTM(Core):
    """The LSTM of Hochreiter and Schmidhuber (1997), with torch's order of gates: input, forget, cell, output."""

    gates = 4
    state_names = ("hidden", "cell")

    def __call__(self, inputs: Array, state: State) -> tuple[Array, State]:
        drive = self._summed_layers(inputs, state["hidden"])
        admit, forget, new, output = np.split(drive, 4, axis=1)
        cell = _sigmoid(forget) * state["cell"] + _sigmoid(admit) * np.tanh(new)
        hidden = _sigmoid(output) * np.tanh(cell)
        return hidden, {"hidden": hidden, "cell": cell}


class MLP(Core):
    """A network of two tanh layers, without memory. Its units are those of the second layer."""

    second_layer = "hidden"
    state_names = ()
    driving_layers = ("hidden",)

    def __call__(self, inputs: Array, state: State) -> tuple[Array, State]:
        first, second = self._separate_layers
        return second(first(inputs, with_tanh=True), with_tanh=True), {}


CORES: dict[str, type[Core]] = {"rnn": RNN, "gru": GRU, "lstm": LSTM, "mlp": MLP}


def _sigmoid(values: Array) -> Array:
    return np.asarray(0.5 * np.tanh(0.5 * values) + 0.5)  # which cannot overflow


@kernel
def _relu(drive: Array) -> Array:
    values = drive.reshape(-1)
    for index in range(len(values)):
        values[index] = max(values[index], np.float32(0))
    return drive


@kernel
def _gated(drive: Array, feedback: Array, before: Array) -> Array:
    """Returns a GRU's next hidden state, given its input layer's output, its recurrent layer's, and the last state."""
    seats, units = before.shape
    hidden = np.empty((seats, units), np.float32)
    gates = np.empty(2 * units, np.float32)
    for seat in range(seats):  # two short loops overlap their exponentials better than one long one
        for gate in range(2 * units):
            gates[gate] = sigmoid(drive[seat, gate] + feedback[seat, gate])
        for unit in range(units):
            new = tanh(drive[seat, 2 * units + unit] + gates[unit] * feedback[seat, 2 * units + unit])
            hidden[seat, unit] = new + gates[units + unit] * (before[seat, unit] - new)
    return hidden
