"""A module's epochs on a tape of its loss and gradients, which is traced from torch once for each size of minibatch.

In torch, Python and autograd's bookkeeping cost a small minibatch as much as its products, and the agents' threads wait
for each other at Python's lock. A tape computes the same in float32, but rounds differently. So whether it is used
follows from the settings and the iteration alone, and a resumed run decides as an unbroken one.
"""

import contextlib
import logging
import math
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
import tree
from torch import Tensor, nn

from coop_envs.core.arrays import Array
from coop_envs.jit.lanes import CACHE_LINE, new_memory
from coop_envs.jit.tickets import new_tickets, until_done
from coop_training.base.threads import Threads
from coop_training.ppo.tape.descent import Adam, Shards, Table, compute_gradients, descend
from coop_training.ppo.tape.layout import Tape, UnsupportedError
from coop_training.ppo.tape.tracer import trace

Terms = dict[str, Tensor]
"""The "loss" and the terms that are logged with it, by name."""
Loss = Callable[[dict[str, Any]], Terms]
LOG = logging.getLogger(__name__)
_SIZE_BITS = 4
_MOMENTS = ("exp_avg", "exp_avg_sq")
_MOST_TAPES = 64
_THREAD = threading.local()
_LEAST_SHARD_STEPS = 256
_PARAMETERS_PER_STEP = 128
_MOST_SHARDS = 16


class Epochs(NamedTuple):
    """All the minibatches that one module learns from in one iteration."""

    steps: dict[str, Any]
    """The batch's columns, with a row for each sequence of steps."""
    shared: dict[str, Tensor]
    """The entries that are the same in every minibatch."""
    minibatches: list[Array]
    """The rows of `steps` that each minibatch holds."""
    played: Array
    """Which steps count in the loss, indexed [row, step]."""


class TracedLoss(NamedTuple):
    tape: Tape
    """Its inputs are `_whole_inputs` and then a minibatch. Its outputs are the gradients and then the terms."""
    term_names: list[str]


class TapeCache:
    """A learner's tapes. Modules of one class, with the same shapes and settings, share them."""

    def __init__(self) -> None:
        self._traced: dict[object, TracedLoss | None] = {}

    def find(
        self, module: nn.Module, loss: Loss, loss_settings: Hashable, epochs: Epochs
    ) -> TracedLoss | None:
        """Returns the tape for these epochs, which it traces and checks if it is new. None means that this failed."""
        tensors = tuple((name, tensor.shape) for name, tensor in _whole_inputs(module, epochs).items())
        columns = tree.flatten_with_path(epochs.steps)
        layout = tuple((path, column.shape[1:], column.dtype) for path, column in columns)
        largest = max(epochs.minibatches, key=len)
        rows = largest[: math.ceil(len(largest) / shard_count(module, epochs))]
        size = _padded_size(len(rows))
        key = (type(module), loss_settings, tensors, layout, size)
        if len(self._traced) > _MOST_TAPES:  # as when a callback changes a setting in each iteration
            self._traced.clear()
        if key not in self._traced:
            traced = _trace_loss(module, loss, epochs, size)
            is_sound = traced and _agrees_with_torch(traced.tape, module, loss, epochs, rows)
            self._traced[key] = traced if is_sound else None
        return self._traced[key]


def shard_count(module: nn.Module, epochs: Epochs) -> int:
    """Returns into how many shards each minibatch is split. It is a power of two, and does not depend on the cores.

    Small shards fit the processor's cache and can be shared among threads, but each costs a pass over the parameters.
    """
    rows = min(map(len, epochs.minibatches))
    steps = rows * epochs.played.shape[1]
    parameters = sum(parameter.numel() for parameter in module.parameters())
    most = min(steps // max(_LEAST_SHARD_STEPS, parameters // _PARAMETERS_PER_STEP), rows, _MOST_SHARDS)
    return 1 << max(most.bit_length() - 1, 0)


def descend_on_tape(
    traced: TracedLoss,
    epochs: Epochs,
    module: nn.Module,
    optimizer: torch.optim.Optimizer,
    grad_clip: float | None,
    threads: Threads,
) -> Terms:
    """Takes one step of Adam for each minibatch. Returns the loss and its terms, each indexed [minibatch].

    Any of the `threads` that are idle meanwhile take shards too.
    """
    tape, names = traced
    count = shard_count(module, epochs)
    memories = _loaded_memories(tape, module, epochs, count)
    shards = _shards(epochs, count)
    logged = np.empty((*shards.shares.shape, len(names)), np.float32)
    with _compiled_adam(optimizer, grad_clip, len(logged)) as adam:
        arguments = (
            tape,
            memories,
            _table(epochs.steps),
            shards,
            adam,
            new_tickets(),
            np.zeros(count),
            logged,
        )
        threads.together(lambda: until_done(partial(descend, *arguments, _workspace(tape))), count)
    for parameter, start in zip(module.parameters(), tape.inputs, strict=False):
        parameter.detach().copy_(_view(memories[0], start, parameter))
    optimizer.zero_grad()  # or gradients from before the tape would pass for the present ones
    terms = (logged * shards.shares[..., None]).sum(axis=1)
    return dict(zip(names, torch.from_numpy(terms).T, strict=True))


def _workspace(tape: Tape) -> Array:
    """Returns the memory in which this thread runs tapes. It is kept, because fresh pages are slow."""
    if len(getattr(_THREAD, "workspace", ())) < tape.size:
        _THREAD.workspace = new_memory(tape.size)
    return np.asarray(_THREAD.workspace)


def _shards(epochs: Epochs, count: int) -> Shards:
    """Splits each minibatch into `count` shards of nearly equal size."""
    rows = np.concatenate(epochs.minibatches)
    sizes = np.array(list(map(len, epochs.minibatches)))[:, None]
    bounds = sizes.cumsum(axis=0) - sizes + sizes * np.arange(count + 1) // count
    starts, ends = bounds[:, :-1].copy(), bounds[:, 1:].copy()
    played = np.add.reduceat(epochs.played.take(rows, axis=0), starts.ravel(), dtype=np.int64)
    steps = played.sum(axis=1).reshape(starts.shape)
    return Shards(rows, starts, ends, (steps / steps.sum(axis=1, keepdims=True)).astype(np.float32))


def _trace_loss(module: nn.Module, loss: Loss, epochs: Epochs, size: int) -> TracedLoss | None:
    """Traces the loss and its gradients for minibatches of `size` rows. Returns None if a tape cannot hold them."""
    columns = _small_first(epochs.steps)
    widths = [column.shape[1:].numel() for column in columns.values()]
    table = torch.zeros(size, sum(widths))
    blocks = dict(zip(columns, torch.split(table, widths, dim=1), strict=True))
    minibatch = tree.map_structure_with_path(
        lambda path, column: blocks[path].view(size, *column.shape[1:]), epochs.steps
    )
    minibatch |= epochs.shared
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
    (memory,), table = _loaded_memories(tape, module, epochs, 1), _table(epochs.steps)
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


def _loaded_memories(tape: Tape, module: nn.Module, epochs: Epochs, count: int) -> Array:
    """Returns `count` new memories for the tape, which hold the present values of all its inputs but the minibatch."""
    memories = new_memory(count * math.ceil(tape.size / CACHE_LINE) * CACHE_LINE).reshape(count, -1)
    for start, tensor in zip(tape.inputs[:-1], _whole_inputs(module, epochs).values(), strict=True):
        memories[:, start : start + tensor.numel()] = tensor.detach().numpy().ravel()
    return memories


def _view(memory: Array, start: int, like: Tensor) -> Tensor:
    """Returns the memory from `start` on, as a tensor in the shape of `like`."""
    return torch.from_numpy(memory[start : start + like.numel()]).view(like.shape)


@contextlib.contextmanager
def _compiled_adam(optimizer: torch.optim.Optimizer, grad_clip: float | None, steps: int) -> Iterator[Adam]:
    """Yields the optimiser as compiled code takes it, and after these `steps` copies its state back into torch's."""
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
    for state in states:
        state["step"] += steps


def _padded_size(rows: int) -> int:
    """Rounds a minibatch's rows up by at most an eighth, so that episodes of any lengths need few tapes."""
    unit = 1 << max(rows.bit_length() - _SIZE_BITS, 0)
    return -(-rows // unit) * unit


def _small_first(steps: dict[str, Any]) -> dict[Any, Tensor]:
    """Returns the batch's columns by their paths, with those of bytes first."""
    return dict(sorted(tree.flatten_with_path(steps), key=lambda item: item[1].dtype != torch.uint8))


def _table(steps: dict[str, Any]) -> Table:
    """Returns all columns side by side. A shard is padded with rows of zeros, which the loss's mask leaves out."""
    columns = [column.numpy().reshape(len(column), -1) for column in _small_first(steps).values()]
    small = [column for column in columns if column.dtype == np.uint8] or [np.empty((0, 0), np.uint8)]
    floats = np.hstack(
        [column for column in columns if column.dtype != np.uint8], dtype=np.float32, casting="unsafe"
    )
    return Table(np.ascontiguousarray(np.hstack(small) if small[1:] else small[0]), floats)
