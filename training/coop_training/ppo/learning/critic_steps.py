"""What a module's central critic learns from. It reads each state once, however many seats the module holds."""

from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.utils.torch_utils import convert_to_torch_tensor
from torch import Tensor, nn

from coop_envs.core.arrays import Array
from coop_training.ppo.learning import sequences
from coop_training.ppo.learning.inputs import Update, UpdateInputs
from coop_training.ppo.learning.sequences import Batch
from coop_training.ppo.tape.taped_epochs import Epochs, Terms

STATES = "states"
STATES_AT_ONCE = 1100
"""The critic reads blocks of about this many states, which fit the cache and which threads can share."""


@dataclass
class CriticSteps:
    """The states of the episodes in which one module plays, and the returns that its central critic should predict."""

    update: Update
    """The critic's own update."""
    states: Tensor
    """Indexed [episode, step]."""
    held: Array
    """Which seats the module holds, indexed [episode, seat]. Its batch has a row for each, in this order."""
    estimates: Array
    """The critic's values before it learns, indexed [episode, step, seat]."""
    targets: Batch = field(default_factory=dict)

    @classmethod
    def of(cls, update: Update, inputs: UpdateInputs) -> Self:
        assert update.critic
        assert inputs.states is not None
        held = np.asarray(inputs.seating) == list(update.config.policies).index(update.module_id)
        plays = held.any(axis=1)
        states = inputs.states if plays.all() else inputs.states[plays]
        on_device = convert_to_torch_tensor(states, update.device)
        blocks = on_device.split(max(STATES_AT_ONCE // states.shape[1], 1))
        estimates = update.threads.map(partial(_estimates, update.critic.module), blocks)
        return cls(update.critic, on_device, held[plays], np.concatenate(estimates))

    def values(self, steps: int) -> Array:
        """Returns the critic's estimates for this many steps, with a row for each seat of the module."""
        return sequences.padded(self.estimates.swapaxes(1, 2)[self.held], steps)

    def set_targets(self, returns: Array, played: Array) -> None:
        """Keeps the returns to learn, which like `played` have a row for each seat of the module."""
        episodes, steps = self.states.shape[:2]
        for name, rows in ((Columns.VALUE_TARGETS, returns), (Columns.LOSS_MASK, played)):
            column = np.zeros((episodes, steps, self.held.shape[1]), rows.dtype)
            column.swapaxes(1, 2)[self.held] = sequences.padded(rows, steps)
            self.targets[name] = column.reshape(episodes * steps, -1)

    def deal_epochs(self, count: int) -> Epochs:
        """Returns the states and their targets, in `count` minibatches for each epoch."""
        update = self.update
        steps = convert_to_torch_tensor(self.targets, update.device) | {STATES: self.states.flatten(0, 1)}
        played = self.targets[Columns.LOSS_MASK]
        return Epochs(
            steps, {}, sequences.minibatches(played, count, update.config, update.shuffling), played
        )


@torch.no_grad()
def _estimates(critic: nn.Module, states: Tensor) -> Array:
    return np.asarray(critic(states).cpu().numpy())


def critic_loss(critic: nn.Module, batch: Batch) -> Terms:
    """Returns a central critic's mean squared error on a minibatch."""
    errors = (critic(batch[STATES]).float() - batch[Columns.VALUE_TARGETS]) * batch[Columns.LOSS_MASK]
    loss = errors.square().sum() / batch[Columns.LOSS_MASK].sum()
    return {"central_vf_loss": loss.detach(), "loss": loss}
