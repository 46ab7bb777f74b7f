"""Shows a minibatch to a user's method, which adds a term to PPO's loss."""

from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from torch import Tensor

from coop_envs.learning import batch as shown
from coop_envs.learning.run_methods import RunMethods
from coop_training.ppo.learning.sequences import PLACES, Batch
from coop_training.ppo.networks.distributions import distribution_of


def method_loss(
    methods: RunMethods,
    batch: shown.Batch,
    shape: tuple[int, ...],
    module_id: str,
    module: Any,
    columns: Batch,
    outputs: Batch,
) -> Any:
    """Returns the method's term for one minibatch, of which it sees only the steps that were played.

    `shape` is that of the array [episode, step, seat] into which the places in the minibatch's `columns` point.
    """
    played = columns[Columns.LOSS_MASK].bool()
    places = np.unravel_index(columns[PLACES][played].cpu().numpy(), shape)

    def take(values: Any) -> Tensor:
        if tuple(values.shape[:3]) != batch.rewards.shape:
            raise ValueError(
                f"take needs an array whose shape begins with {batch.rewards.shape}, not {tuple(values.shape)}"
            )
        rows = torch.as_tensor(values[places], device=played.device)
        return rows.float() if rows.is_floating_point() else rows

    policy_outputs = outputs[Columns.ACTION_DIST_INPUTS][played]
    log_probs = distribution_of(module)(policy_outputs).log_prob(columns[Columns.ACTIONS][played])
    embeddings = outputs.get(Columns.EMBEDDINGS)
    hidden = embeddings[played].float() if isinstance(embeddings, Tensor) else None
    return methods.loss(shown.Minibatch(module_id, batch, policy_outputs, log_probs, hidden, module, take))
