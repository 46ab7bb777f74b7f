"""From whole episodes to training sequences with advantages: what RLlib's learner connectors do, in bulk."""

from typing import Any

import numpy as np
import torch
import tree
from ray.rllib.core.columns import Columns
from torch import Tensor

from coop_envs.compiled import Array

Batch = dict[str, Any]
_PER_STEP = (Columns.OBS, Columns.ACTIONS, Columns.ACTION_DIST_INPUTS, Columns.ACTION_LOGP, Columns.LOSS_MASK)


def sequence_length(module: Any) -> int:
    return int(module.model_config["max_seq_len"]) if module.is_stateful() else 1


def cut(episodes: Batch, module: Any) -> Batch:
    """Cuts columns indexed [episode, step] into sequences, padded with masked steps.

    There is one observation more than there are actions, and `state_in` is indexed [episode, sequence].
    """
    count, steps = episodes[Columns.ACTIONS].shape
    length = sequence_length(module)
    padded_steps = (steps // length + 1) * length
    episodes = {**episodes, Columns.LOSS_MASK: torch.ones_like(episodes[Columns.ACTIONS], dtype=torch.bool)}
    batch = {}
    for name in _PER_STEP:
        column = episodes[name]
        padded = column.new_zeros(count, padded_steps, *column.shape[2:])
        padded[:, : column.shape[1]] = column
        batch[name] = padded.view(-1, *([length] if module.is_stateful() else []), *column.shape[2:])
    if module.is_stateful():
        batch[Columns.STATE_IN] = tree.map_structure(lambda s: s.flatten(0, 1), episodes[Columns.STATE_IN])
    return batch


def add_advantages(batch: Batch, values: Tensor, rewards: Array, gamma: float, lambda_: float) -> None:
    """Generalised advantage estimation. Episodes are truncated, so the last value stands for the rest."""
    count, steps = rewards.shape
    predicted = values.reshape(count, -1).cpu().numpy()
    advantages = np.zeros_like(predicted)
    advantages[:, :steps] = rewards + gamma * predicted[:, 1 : steps + 1] - predicted[:, :steps]
    for step in reversed(range(steps - 1)):
        advantages[:, step] += gamma * lambda_ * advantages[:, step + 1]
    real = advantages[:, :steps]
    standardised = (advantages - real.mean()) / max(1e-4, real.std())
    for name, column in ((Columns.VALUE_TARGETS, advantages + predicted), (Columns.ADVANTAGES, standardised)):
        batch[name] = torch.from_numpy(column).to(values.device).view(values.shape)


def select(batch: Batch, rows: Tensor) -> Batch:
    return {
        name: column.index_select(0, rows) if isinstance(column, Tensor) else select(column, rows)
        for name, column in batch.items()
    }
