"""What one update of PPO starts from."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from coop_envs.learning.methods import Hook
from coop_training.ppo.learning.schedules import Clock, Coefficients
from coop_training.ppo.learning.sequences import Batch


class UpdateInputs(NamedTuple):
    """What the algorithm gives the learner beside the episodes."""

    clock: Clock
    reward_scale: float = 1
    advantage_hook: Hook | None = None
    shape: tuple[int, ...] = ()
    """For that hook: the iteration's episodes, steps and seats."""
    past: Batch | None = None
    """For that hook: the past selves' columns."""


@dataclass
class Update:
    """One module's part in one iteration."""

    module_id: str
    module: Any
    config: Any
    clock: Clock
    coefficients: Coefficients
    reward_scale: float
    device: torch.device
    curiosity: torch.nn.Module
    curiosity_optimizer: torch.optim.Optimizer
    stats: dict[str, Any] = field(default_factory=lambda: {"curiosity_bonus": 0.0})

    def precision(self) -> torch.autocast:
        """The block in which this module's products are computed."""
        native = self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        enabled = self.config.precision == "bfloat16" or (self.config.precision == "auto" and native)
        # The threads would share the cache of cast weights, and empty it under each other at random.
        return torch.autocast(self.device.type, torch.bfloat16, enabled, cache_enabled=False)
