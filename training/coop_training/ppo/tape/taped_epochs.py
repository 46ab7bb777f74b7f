"""A module's epochs on a tape of its loss and gradients, which torch computes once for each size of minibatch.

In torch, Python and autograd's bookkeeping cost a small minibatch as much as its products, and the agents' threads wait
for each other at Python's lock. A tape computes the same in float32, but rounds differently. So whether it is used
follows from the settings and the iteration alone, and a resumed run decides as an unbroken one.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
import tree
from torch import Tensor

from coop_envs.core.arrays import Array
from coop_envs.jit.lanes import new_memory
from coop_training.ppo.learning.loss import TERM_WEIGHTS
from coop_training.ppo.learning.sequences import Batch
from coop_training.ppo.tape.descent import Adam, descend
from coop_training.ppo.tape.layout import Tape, UnsupportedError
from coop_training.ppo.tape.tracer import record

Terms = dict[str, Tensor]
"""The loss and its parts, by name."""
MINIBATCHES_BEFORE_REPLAY = 32
"""A shorter run would gain less than it takes to load the compiled code and to record."""
MOST_UNITS = 512
MOST_ACTIVITY = 2**21
"""Units times steps. While it records, a tape keeps every intermediate result."""
_SIZE_BITS = 4
_MOMENTS = ("exp_avg", "exp_avg_sq")
_MOST_RECORDINGS = 64


class Epochs(NamedTuple):
    steps: Batch
    term_weights: Tensor
    minibatches: list[Array]
    """Each one's rows of `steps`."""


class Recording(NamedTuple):
    tape: Tape
    """From the parameters, the terms' weights and a minibatch, to the gradients and the terms."""
    term_names: list[str]


class Recorder:
    """A learner's recordings. Modules of one kind and with the same settings share them."""

    def __init__(self) -> None:
        self._recordings: dict[object, Recording | None] = {}

    def recordings(
        self, kind: object, module: torch.nn.Module, loss: Callable[[Batch], Terms], epochs: Epochs
    ) -> dict[int, Recording] | None:
        """One for each size of minibatch, or None if this version of torch uses an operator that a tape lacks."""
        shapes = tuple(parameter.shape for parameter in module.parameters())
        columns = tuple((path, column.shape[1:]) for path, column in tree.flatten_with_path(epochs.steps))
        found = {}
        for size in {len(rows) for rows in epochs.minibatches}:
            key = (kind, shapes, columns, _padded_size(size))
            if key not in self._recordings:
                self._recordings[key] = _record(module, loss, epochs, _padded_size(size))
            if (recording := self._recordings[key]) is None:
                return None
            found[size] = recording
        if len(self._recordings) > _MOST_RECORDINGS:  # as when a callback changes a setting in each iteration
            self._recordings.clear()
        return found


def is_worthwhile(units: int, minibatch_size: int, minibatches_so_far: int) -> bool:
    """Large products lose nothing to Python, and BLAS tiles them better."""
    small = units <= MOST_UNITS and units * minibatch_size <= MOST_ACTIVITY
    return small and minibatches_so_far > MINIBATCHES_BEFORE_REPLAY


def replay(
    recordings: dict[int, Recording],
    epochs: Epochs,
    optimizer: torch.optim.Optimizer,
    grad_clip: float | None,
) -> Terms:
    """Changes the parameters and the optimiser's state. The terms are indexed [minibatch]."""
    parameters = [parameter.detach() for parameter in optimizer.param_groups[0]["params"]]
    memory = new_memory(max(recording.tape.size for recording in recordings.values()))
    tape, names = next(iter(recordings.values()))  # all have these inputs at the same places
    inputs = [*parameters, epochs.term_weights]
    places = [_place(memory, start, tensor) for start, tensor in zip(tape.inputs[:-1], inputs, strict=True)]
    for place, tensor in zip(places, inputs, strict=True):
        place.copy_(tensor)

    table = _table(epochs.steps)
    terms = np.empty((len(epochs.minibatches), len(names)), np.float32)
    with _adam_of(optimizer, grad_clip) as adam:
        for rows, logged in zip(epochs.minibatches, terms, strict=True):
            descend(recordings[len(rows)].tape, memory, table, rows, adam, logged)

    for parameter, place in zip(parameters, places[:-1], strict=True):
        parameter.copy_(place)
    optimizer.zero_grad()  # or gradients from before the tape would pass for the present ones
    return dict(zip(names, torch.from_numpy(terms).T, strict=True))


@contextlib.contextmanager
def _adam_of(optimizer: torch.optim.Optimizer, grad_clip: float | None) -> Iterator[Adam]:
    """The optimiser for compiled code. Its state goes back to torch's."""
    group = optimizer.param_groups[0]
    states = [_adam_state(optimizer, parameter) for parameter in group["params"]]
    sizes = [parameter.numel() for parameter in group["params"]]
    moments = {name: torch.cat([state[name].flatten() for state in states]) for name in _MOMENTS}
    adam = Adam(
        lr=float(group["lr"]),
        mean_decay=float(group["betas"][0]),
        square_decay=float(group["betas"][1]),
        epsilon=float(group["eps"]),
        largest_norm=float(grad_clip or math.inf),
        sizes=np.array(sizes),
        steps=np.array([int(state["step"]) for state in states]),
        means=moments["exp_avg"].numpy(),
        squares=moments["exp_avg_sq"].numpy(),
    )
    yield adam
    for name, moment in moments.items():
        for state, part in zip(states, torch.split(moment, sizes), strict=True):
            state[name].copy_(part.view_as(state[name]))
    for state, steps in zip(states, adam.steps, strict=True):
        state["step"].fill_(steps)


def _padded_size(rows: int) -> int:
    """Rounded up by at most an eighth, so that episodes of any lengths need few recordings."""
    unit = 1 << max(rows.bit_length() - _SIZE_BITS, 0)
    return -(-rows // unit) * unit


def _table(steps: Batch) -> Array:
    """All columns side by side. `descend` pads a minibatch with zeros, which the loss's mask leaves out."""
    return torch.cat(
        [column.reshape(len(column), -1).float() for column in tree.flatten(steps)], dim=1
    ).numpy()


def _record(
    module: torch.nn.Module, loss: Callable[[Batch], Terms], epochs: Epochs, size: int
) -> Recording | None:
    shapes = [column.shape[1:] for column in tree.flatten(epochs.steps)]
    widths = [shape.numel() for shape in shapes]
    table = torch.zeros(size, sum(widths))
    columns = [
        part.view(size, *shape) for part, shape in zip(torch.split(table, widths, dim=1), shapes, strict=True)
    ]
    minibatch = {**tree.unflatten_as(epochs.steps, columns), TERM_WEIGHTS: epochs.term_weights}
    parameters = list(module.parameters())
    terms: Terms = {}

    def gradients_and_terms() -> Sequence[Tensor]:
        terms.update(loss(minibatch))
        return (*torch.autograd.grad(terms["loss"], parameters), torch.stack(list(terms.values())))

    try:
        return Recording(record(gradients_and_terms, [*parameters, epochs.term_weights, table]), list(terms))
    except UnsupportedError:
        return None


def _place(memory: Array, start: int, tensor: Tensor) -> Tensor:
    return torch.from_numpy(memory[start : start + tensor.numel()]).view_as(tensor)


def _adam_state(optimizer: torch.optim.Optimizer, parameter: Tensor) -> dict[str, Tensor]:
    state: dict[str, Tensor] = optimizer.state[parameter]
    if not state:
        state["step"] = torch.zeros(())
        state.update({name: torch.zeros_like(parameter) for name in _MOMENTS})
    return state
