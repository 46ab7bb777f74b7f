"""Distributions of actions. They cost a fraction of `torch.distributions`, which checks its arguments at every call."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import (
    TorchCategorical,
    TorchDiagGaussian,
    TorchMultiCategorical,
)
from torch import Tensor

from coop_envs.agents.coding import FORBIDDEN
from coop_envs.core.errors import InputError
from coop_envs.game.spaces import ACTION_MASK

LOGITS = Columns.ACTION_DIST_INPUTS
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_RLLIB_CLASSES = {Discrete: TorchCategorical, MultiDiscrete: TorchMultiCategorical, Box: TorchDiagGaussian}


class Categorical:
    def __init__(self, logits: Tensor) -> None:
        self.log_p = logits.float().log_softmax(-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_p.gather(-1, actions.long().unsqueeze(-1)).squeeze(-1)

    def entropy(self) -> Tensor:
        return -(self.log_p.exp() * self.log_p).sum(-1)

    def kl(self, other: Any) -> Tensor:
        return (self.log_p.exp() * (self.log_p - other.log_p)).sum(-1)  # type: ignore[no-any-return]


class Gaussian:
    """Independent normal distributions, from outputs that hold the means and then the log standard deviations."""

    def __init__(self, outputs: Tensor) -> None:
        self.mean, self.log_std = outputs.float().chunk(2, dim=-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        distance = (actions - self.mean) / self.log_std.exp()
        return -(0.5 * distance.square() + self.log_std + _LOG_ROOT_TWO_PI).sum(-1)

    def entropy(self) -> Tensor:
        return (self.log_std + 0.5 + _LOG_ROOT_TWO_PI).sum(-1)

    def kl(self, other: Any) -> Tensor:
        log_ratio: Tensor = self.log_std - other.log_std
        distance: Tensor = (self.mean - other.mean) / other.log_std.exp()
        return (0.5 * ((2 * log_ratio).exp() + distance.square() - 1) - log_ratio).sum(-1)


class MultiCategorical:
    """Independent choices for the parts of a `MultiDiscrete`, from their logits end to end."""

    def __init__(self, choices: list[int], logits: Tensor) -> None:
        self.parts = list(map(Categorical, torch.split(logits, choices, dim=-1)))

    def log_prob(self, actions: Tensor) -> Tensor:
        return _total(map(Categorical.log_prob, self.parts, actions.unbind(-1)))

    def entropy(self) -> Tensor:
        return _total(map(Categorical.entropy, self.parts))

    def kl(self, other: Any) -> Tensor:
        return _total(map(Categorical.kl, self.parts, other.parts))


def _total(terms: Iterable[Tensor]) -> Tensor:
    return functools.reduce(torch.add, terms)


def distribution_of(module: Any) -> Callable[[Tensor], Categorical | MultiCategorical | Gaussian]:
    """Returns the function that turns a module's outputs into a distribution of actions."""
    if isinstance(module.action_space, MultiDiscrete):
        return functools.partial(MultiCategorical, module.action_space.nvec.tolist())
    return Categorical if isinstance(module.action_space, Discrete) else Gaussian


def with_mask(outputs: dict[str, Any], batch: dict[str, Any]) -> dict[str, Any]:
    """Returns a module's outputs with the actions that the batch's `action_mask` forbids made impossible."""
    observations = batch[Columns.OBS]
    if not (isinstance(observations, dict) and ACTION_MASK in observations and LOGITS in outputs):
        return outputs
    return outputs | {LOGITS: outputs[LOGITS].masked_fill(observations[ACTION_MASK] == 0, FORBIDDEN)}


def check_distribution(module: Any) -> None:
    """Refuses a module that declares another distribution of actions than the one that this PPO uses."""
    expected = next(kind for space, kind in _RLLIB_CLASSES.items() if isinstance(module.action_space, space))
    for declared in (module.get_train_action_dist_cls(), module.get_exploration_action_dist_cls()):
        # For a MultiDiscrete, RLlib makes a subclass that knows the parts.
        if expected not in (declared, declared.__base__ if expected is TorchMultiCategorical else None):
            name = type(module).__name__
            raise InputError(f"{name}'s action distribution has no effect: it must be {expected.__name__}")
