"""From whole episodes to minibatches with advantages: what RLlib's learner connectors do, in bulk."""

import math
from typing import Any

import numpy as np
import tree
from ray.rllib.core.columns import Columns
from torch import Tensor

from coop_envs.core.arrays import Array

Batch = dict[str, Any]
PLACES = "places"
"""The column with each step's index into the iteration's [episode, step, seat], laid flat."""
PAST_COLUMNS = (Columns.REWARDS, Columns.VF_PREDS, Columns.LOSS_MASK, Columns.TERMINATEDS, PLACES)
"""What a past self's advantages follow from."""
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
    batch = {}
    for name in filter(episodes.__contains__, _PER_STEP):
        column = episodes[name]
        padded = column.new_zeros(count, padded_steps, *column.shape[2:])
        padded[:, : column.shape[1]] = column
        batch[name] = padded.view(-1, *([length] if module.is_stateful() else []), *column.shape[2:])
    if module.is_stateful():
        batch[Columns.STATE_IN] = tree.map_structure(lambda s: s.flatten(0, 1), episodes[Columns.STATE_IN])
    return batch


def advantages(
    rewards: Array, values: Array, played: Array, terminal: Array, gamma: float, lambda_: float
) -> Array:
    """Generalised advantage estimation. All is indexed [episode, step], and `values` have more steps.

    No value follows a `terminal` step. After a truncated episode's last, the next value stands for the rest.
    """
    steps = rewards.shape[1]
    estimates = np.zeros_like(values)
    following = np.where(terminal, 0, values[:, 1 : steps + 1])
    estimates[:, :steps] = np.where(played, rewards + gamma * following - values[:, :steps], 0)
    for step in reversed(range(steps - 1)):
        estimates[:, step] += gamma * lambda_ * estimates[:, step + 1]
    return estimates


def scaled(estimates: Array, played: Array, scaling: str) -> Array:
    """Centred on the steps that were played, and perhaps standardised."""
    real = estimates[:, : played.shape[1]]
    real = real if played.all() else real[played]
    return np.asarray((estimates - real.mean()) / (max(1e-4, real.std()) if scaling == "standardise" else 1))


def minibatches(mask: Tensor, config: Any, rng: np.random.Generator) -> list[Array]:
    """Each epoch's sequences in equal parts of at most about `minibatch_size` steps, as rows of the batch."""
    rows = mask.view(len(mask), -1).any(dim=1).nonzero().flatten().cpu().numpy()
    count = min(math.ceil(int(mask.sum()) / config.minibatch_size), len(rows))
    runs = np.array_split(rows, count)
    parts: list[Array] = []
    for _ in range(config.num_epochs):
        if not config.shuffle_batch_per_epoch:
            parts += runs
        elif config.consecutive_minibatches:
            parts += [runs[index] for index in rng.permutation(count)]
        else:
            parts += np.array_split(rows[rng.permutation(len(rows))], count)
    return parts


def select(batch: Batch, rows: Tensor) -> Batch:
    return {
        name: column.index_select(0, rows) if isinstance(column, Tensor) else select(column, rows)
        for name, column in batch.items()
        if isinstance(column, Tensor | dict)
    }
