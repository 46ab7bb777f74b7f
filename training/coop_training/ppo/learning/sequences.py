"""Batches of columns, and how whole episodes are cut into the sequences through which gradients flow."""

from typing import Any

import numpy as np
import torch
import tree
from ray.rllib.core.columns import Columns
from torch import Tensor

from coop_envs.core.arrays import Array

Batch = dict[str, Any]
PLACES = "places"
"""The column that holds each step's flat index into the iteration's array [episode, step, seat]."""
PAST_COLUMNS = (Columns.REWARDS, Columns.VF_PREDS, Columns.LOSS_MASK, Columns.TERMINATEDS, PLACES)
"""The columns from which the advantages of an agent's earlier copy are computed."""
_PER_STEP = (
    Columns.OBS,
    Columns.ACTIONS,
    Columns.ACTION_DIST_INPUTS,
    Columns.ACTION_LOGP,
    Columns.LOSS_MASK,
    PLACES,
)


def sequence_length(module: Any) -> int:
    return int(module.model_config["max_seq_len"]) if module.is_stateful() else 1


def cut(episodes: Batch, module: Any) -> Batch:
    """Cuts columns indexed [episode, step] into sequences, padded with masked steps.

    There is one observation more than there are actions, and `state_in` is indexed [episode, sequence].
    """
    count, steps = episodes[Columns.LOSS_MASK].shape
    length = sequence_length(module)
    padded_steps = (steps // length + 1) * length

    def in_sequences(column: Tensor) -> Tensor:
        padded = column
        if column.shape[1] < padded_steps:
            padded = column.new_zeros(count, padded_steps, *column.shape[2:])
            padded[:, : column.shape[1]] = column
        return padded.reshape(-1, *([length] if module.is_stateful() else []), *column.shape[2:])

    batch: Batch = tree.map_structure(
        in_sequences, {name: episodes[name] for name in _PER_STEP if name in episodes}
    )
    if module.is_stateful():
        batch[Columns.STATE_IN] = tree.map_structure(lambda s: s.flatten(0, 1), episodes[Columns.STATE_IN])
    return batch


def set_column(batch: Batch, name: str, values: Array) -> None:
    """Adds a column with one value for each step, in the shape and on the device of the batch's mask."""
    mask = batch[Columns.LOSS_MASK]
    batch[name] = torch.from_numpy(values.astype(np.float32, copy=False)).to(mask.device).view(mask.shape)


def select(batch: Batch, rows: Tensor) -> Batch:
    """Returns these rows of each column, also of nested ones such as the recurrent state."""
    return {
        name: column.index_select(0, rows) if isinstance(column, Tensor) else select(column, rows)
        for name, column in batch.items()
        if isinstance(column, Tensor | dict)
    }


def padded(values: Array, steps: int) -> Array:
    """Returns an array [episode, step] with this many steps: without the later ones, or with zeros after the last."""
    if values.shape[1] >= steps:
        return values[:, :steps]
    return np.pad(values, ((0, 0), (0, steps - values.shape[1])))


def minibatches(played: Array, count: int, config: Any, rng: np.random.Generator) -> list[Array]:
    """Returns the batch's rows in each of the `count` minibatches of each epoch. `played` marks each row's steps."""
    rows = np.flatnonzero(played.any(axis=1))
    count = min(count, len(rows))
    in_order = np.array_split(rows, count)
    dealt: list[Array] = []
    for _ in range(config.num_epochs):
        if not config.shuffle_batch_per_epoch:
            dealt += in_order
        elif config.consecutive_minibatches:
            dealt += [in_order[index] for index in rng.permutation(count)]
        else:
            dealt += np.array_split(rng.permutation(rows), count)
    return dealt
