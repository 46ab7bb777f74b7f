"""A module's epochs on tapes of its loss and gradients, which are traced from torch once for each size of minibatch.

In torch, Python and autograd's bookkeeping cost a small minibatch as much as its products, and the agents' threads wait
for each other at Python's lock. A tape computes the same in float32, but rounds differently. So whether it is used
follows from the settings and the iteration alone, and a resumed run decides as an unbroken one.
"""

import contextlib
import logging
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
import tree
from torch import Tensor, nn

from coop_envs.core.arrays import Array
from coop_envs.jit.lanes import new_memory
from coop_training.ppo.tape.descent import Adam, compute_gradients, descend
from coop_training.ppo.tape.layout import Tape, UnsupportedError
from coop_training.ppo.tape.tracer import trace

Terms = dict[str, Tensor]
"""The "loss" and the terms that are logged with it, by name."""
Loss = Callable[[dict[str, Any]], Terms]
LOG = logging.getLogger(__name__)
_SIZE_BITS = 4
_MOMENTS = ("exp_avg", "exp_avg_sq")
_MOST_TAPES = 64


class Epochs(NamedTuple):
    """All the minibatches that one module learns from in one iteration."""

    steps: dict[str, Any]
    """The batch's columns, with a row for each sequence of steps."""
    shared: dict[str, Tensor]
    """The entries that are the same in every minibatch."""
    minibatches: list[Array]
    """The rows of `steps` that each minibatch holds."""


class TracedLoss(NamedTuple):
    tape: Tape
    """Its inputs are `_whole_inputs` and then a minibatch. Its outputs are the gradients and then the terms."""
    term_names: list[str]


Tapes = dict[int, TracedLoss]
"""A tape for each number of rows that a minibatch has."""


class TapeCache:
    """A learner's tapes. Modules of one class, with the same shapes and settings, share them."""

    def __init__(self) -> None:
        self._traced: dict[object, TracedLoss | None] = {}

    def find(self, module: nn.Module, loss: Loss, loss_settings: Hashable, epochs: Epochs) -> Tapes | None:
        """Returns the tapes for these epochs, and traces and checks those that are new. None means that one failed."""
        tensors = tuple((name, tensor.shape) for name, tensor in _whole_inputs(module, epochs).items())
        columns = tuple((path, column.shape[1:]) for path, column in tree.flatten_with_path(epochs.steps))
        tapes = {}
        for size, rows in {len(rows): rows for rows in epochs.minibatches}.items():
            key = (type(module), loss_settings, tensors, columns, _padded_size(size))
            if key not in self._traced:
                traced = _trace_loss(module, loss, epochs, _padded_size(size))
                is_sound = traced and _agrees_with_torch(traced.tape, module, loss, epochs, rows)
                self._traced[key] = traced if is_sound else None
            if (traced := self._traced[key]) is None:
                return None
            tapes[size] = traced
        if len(self._traced) > _MOST_TAPES:  # as when a callback changes a setting in each iteration
            self._traced.clear()
        return tapes


def descend_on_tapes(
    tapes: Tapes, epochs: Epochs, module: nn.Module, optimizer: torch.optim.Optimizer, grad_clip: float | None
) -> Terms:
    """Takes one step of Adam for each minibatch. Returns the loss and its terms, each indexed [minibatch]."""
    # All tapes have their inputs at the same places, so the largest one's memory serves them all.
    tape, names = max(tapes.values(), key=lambda traced: traced.tape.size)
    memory = _loaded_memory(tape, module, epochs)
    table = _table(epochs.steps)
    terms = np.empty((len(epochs.minibatches), len(names)), np.float32)
    with _compiled_adam(optimizer, grad_clip) as adam:
        for rows, logged in zip(epochs.minibatches, terms, strict=True):
            descend(tapes[len(rows)].tape, memory, table, rows, adam, logged)
    for parameter, start in zip(module.parameters(), tape.inputs, strict=False):
        parameter.detach().copy_(_view(memory, start, parameter))
    optimizer.zero_grad()  # or gradients from before the tape would pass for the present ones
    return dict(zip(names, torch.from_numpy(terms).T, strict=True))


def _trace_loss(module: nn.Module, loss: Loss, epochs: Epochs, size: int) -> TracedLoss | None:
    """Traces the loss and its gradients for minibatches of `size` rows. Returns None if a tape cannot hold them."""
    shapes = [column.shape[1:] for column in tree.flatten(epochs.steps)]
    widths = [shape.numel() for shape in shapes]
    table = torch.zeros(size, sum(widths))
    blocks = torch.split(table, widths, dim=1)
    columns = [block.view(size, *shape) for block, shape in zip(blocks, shapes, strict=True)]
    minibatch = tree.unflatten_as(epochs.steps, columns) | epochs.shared
    terms: Terms = {}

    def gradients_and_terms() -> Sequence[Tensor]:
        terms.update(loss(minibatch))
        gradients = torch.autograd.grad(terms["loss"], list(module.parameters()))
        return (*gradients, torch.stack(list(terms.values())))

    try:
        tape = trace(gradients_and_terms, [*_whole_inputs(module, epochs).values(), table])
    except UnsupportedError:
        return None
    return TracedLoss(tape, list(terms))


def _agrees_with_torch(tape: Tape, module: nn.Module, loss: Loss, epochs: Epochs, rows: Array) -> bool:
    """Whether the tape gives torch's gradients on these rows of the batch. It warns if not, and changes nothing.

    Rounding may put one step on the other side of a ReLU's or a clip's corner. So it is enough that they agree on
    one half of the rows, which is repeated to fill the minibatch.
    """
    memory, table = _loaded_memory(tape, module, epochs), _table(epochs.steps)
    for half in np.array_split(rows, min(len(rows), 2)):
        tried = np.resize(half, len(rows))
        compute_gradients(tape, memory, table, tried)
        minibatch = tree.map_structure(itemgetter(tried), epochs.steps) | epochs.shared
        expected = torch.autograd.grad(loss(minibatch)["loss"], list(module.parameters()))
        # A small gradient may be what is left of large terms, and then has their rounding errors.
        rounding = 1e-5 + 1e-4 * max(gradient.norm() for gradient in expected)
        if all(
            (_view(memory, start, gradient) - gradient).norm() <= 0.01 * gradient.norm() + rounding
            for start, gradient in zip(tape.outputs, expected, strict=False)
        ):
            return True
    LOG.warning("The tape's gradients differ from torch's, so %s learns in torch", type(module).__name__)
    return False


def _whole_inputs(module: nn.Module, epochs: Epochs) -> dict[str, Tensor]:
    """Returns all that a tape reads beside its minibatch: first the parameters, then buffers and shared entries."""
    return dict(module.named_parameters()) | dict(module.named_buffers()) | epochs.shared


def _loaded_memory(tape: Tape, module: nn.Module, epochs: Epochs) -> Array:
    """Returns a new memory for the tape, which holds the present values of all its inputs but the minibatch."""
    memory = new_memory(tape.size)
    for start, tensor in zip(tape.inputs[:-1], _whole_inputs(module, epochs).values(), strict=True):
        _view(memory, start, tensor).copy_(tensor.detach())
    return memory


def _view(memory: Array, start: int, like: Tensor) -> Tensor:
    """Returns the memory from `start` on, as a tensor in the shape of `like`."""
    return torch.from_numpy(memory[start : start + like.numel()]).view(like.shape)


@contextlib.contextmanager
def _compiled_adam(optimizer: torch.optim.Optimizer, grad_clip: float | None) -> Iterator[Adam]:
    """Yields the optimiser in the form that compiled code takes, and afterwards copies its state back into torch's."""
    group = optimizer.param_groups[0]
    states = [optimizer.state[parameter] for parameter in group["params"]]
    for state, parameter in zip(states, group["params"], strict=True):
        if not state:  # Adam has taken no step yet
            state.update(step=torch.zeros(()), **{name: torch.zeros_like(parameter) for name in _MOMENTS})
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
        for state, values in zip(states, torch.split(moment, sizes), strict=True):
            state[name].copy_(values.view_as(state[name]))
    for state, steps in zip(states, adam.steps, strict=True):
        state["step"].fill_(steps)


def _padded_size(rows: int) -> int:
    """Rounds a minibatch's rows up by at most an eighth, so that episodes of any lengths need few tapes."""
    unit = 1 << max(rows.bit_length() - _SIZE_BITS, 0)
    return -(-rows // unit) * unit


def _table(steps: dict[str, Any]) -> Array:
    """Returns all columns side by side. A minibatch is padded with rows of zeros, which the loss's mask leaves out."""
    columns = [column.reshape(len(column), -1).float() for column in tree.flatten(steps)]
    return torch.cat(columns, dim=1).numpy()
