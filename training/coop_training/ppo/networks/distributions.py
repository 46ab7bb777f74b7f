"""Distributions of actions. They cost a fraction of `torch.distributions`, which checks its arguments at every call."""

import math
from typing import Any

from gymnasium.spaces import Discrete
from ray.rllib.core.distribution.torch.torch_distribution import TorchCategorical, TorchDiagGaussian
from torch import Tensor

from coop_envs.core.errors import InputError

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Categorical:
    rllib_class = TorchCategorical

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

    rllib_class = TorchDiagGaussian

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


def distribution_of(module: Any) -> type[Categorical] | type[Gaussian]:
    """Returns the class that turns a module's outputs into a distribution of actions."""
    return Categorical if isinstance(module.action_space, Discrete) else Gaussian


def check_distribution(module: Any) -> None:
    """Refuses a module that declares another distribution of actions than the one that this PPO uses."""
    expected = distribution_of(module).rllib_class
    if {module.get_train_action_dist_cls(), module.get_exploration_action_dist_cls()} != {expected}:
        name = type(module).__name__
        raise InputError(f"{name}'s action distribution has no effect: it must be {expected.__name__}")
