"""What one update of PPO starts from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from coop_envs.core.arrays import Array
from coop_training.base.threads import Threads
from coop_training.ppo.learning.schedules import Clock, Coefficients
from coop_training.ppo.learning.sequences import Batch

LossHook = Callable[[str, Any, Batch, Batch], Any]
"""Returns a method's term of the loss, given a module's name, the module, a minibatch and the module's outputs."""


class UpdateInputs(NamedTuple):
    """What the algorithm gives the learner beside the episodes."""

    clock: Clock
    reward_scale: float = 1
    advantage_hook: Callable[[Array], Array] | None = None
    shape: tuple[int, ...] = ()
    """The numbers of episodes, steps and seats in the array that the advantage hook sees."""
    past: Batch | None = None
    """The rewards and values of the agents' earlier copies, whose advantages the hook sees too."""
    states: Array | None = None
    """For central critics, the game's global states, indexed [episode, step]. They include the one after the last."""
    seating: Array | None = None
    loss_hook: LossHook | None = None


@dataclass
class Update:
    """All that one module needs to learn in one iteration, and the statistics that it logs meanwhile."""

    module_id: str
    module: Any
    config: Any
    clock: Clock
    coefficients: Coefficients
    reward_scale: float
    device: torch.device
    is_trained: bool
    optimizer: torch.optim.Optimizer
    curiosity: torch.nn.Module
    curiosity_optimizer: torch.optim.Optimizer
    kl_coeff: torch.Tensor
    """The learner's own tensor, which the update adapts in place."""
    loss_terms: Callable[[Batch], dict[str, torch.Tensor]]
    """Returns a minibatch's "loss" and its terms. That is `ppo_loss`, unless a user's learner has another."""
    shuffling: np.random.Generator
    threads: Threads
    has_method_loss: bool = False
    critic: "Update | None" = None
    """The same for the module's central critic, if it has one."""
    stats: dict[str, Any] = field(default_factory=lambda: {"curiosity_bonus": 0.0})

    def autocast(self) -> torch.autocast:
        """Returns the context in which matrix products have the run's `precision`."""
        native = self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        enabled = self.config.precision == "bfloat16" or (self.config.precision == "auto" and native)
        # The threads would share the cache of cast weights, and empty it under each other at random.
        return torch.autocast(self.device.type, torch.bfloat16, enabled, cache_enabled=False)
