"""RLlib's PPO loss, plus the unsquared norm of the recurrent weights."""

import math
from typing import Any, NamedTuple, Self

import torch
from gymnasium.spaces import Discrete
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import TorchCategorical, TorchDiagGaussian
from torch import Tensor

from coop_envs.core.errors import InputError
from coop_training.ppo.learning.sequences import Batch
from coop_training.ppo.networks.modules import Agent

TERM_WEIGHTS = "term_weights"
"""In a minibatch, this iteration's `term_weights`."""
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class LossSettings(NamedTuple):
    """All that the loss reads of a config. A tape holds them as constants."""

    clip_param: float
    vf_clip_param: float
    recurrent_penalty: float

    @classmethod
    def of(cls, config: Any) -> Self:
        return cls(*(getattr(config, name) for name in cls._fields))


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


class _SumOfSquares(torch.autograd.Function):
    """Autograd would make four passes over the weights for this gradient."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor) -> Tensor:
        ctx.save_for_backward(weight)
        return weight.square().sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.mul(ctx.saved_tensors[0], 2 * gradient)


def distribution_of(module: Any) -> type[Categorical] | type[Gaussian]:
    """These cost a fraction of `torch.distributions`, which checks its arguments at every call."""
    return Categorical if isinstance(module.action_space, Discrete) else Gaussian


def check_distribution(module: Any) -> None:
    expected = distribution_of(module).rllib_class
    if {module.get_train_action_dist_cls(), module.get_exploration_action_dist_cls()} != {expected}:
        raise InputError(
            f"{type(module).__name__}'s action distribution has no effect: it must be {expected.__name__}"
        )


def term_weights(config: Any, entropy_coeff: float, kl_coeff: float) -> Tensor:
    return torch.tensor([1, config.vf_loss_coeff, -entropy_coeff, kl_coeff], dtype=torch.float32)


def ppo_loss(
    module: Any, batch: Batch, outputs: Batch, settings: LossSettings
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss of a minibatch, and the mean of each of its terms."""
    distribution = distribution_of(module)
    policy = distribution(outputs[Columns.ACTION_DIST_INPUTS])
    old_policy = distribution(batch[Columns.ACTION_DIST_INPUTS])
    mask = batch[Columns.LOSS_MASK]
    log_ratio = policy.log_prob(batch[Columns.ACTIONS]) - batch[Columns.ACTION_LOGP]
    ratio = (log_ratio * mask).exp()  # in padding, a narrow Gaussian's would overflow
    clipped = ratio.clamp(1 - settings.clip_param, 1 + settings.clip_param)
    advantages = batch[Columns.ADVANTAGES]
    values = module.compute_values(batch, embeddings=outputs.get(Columns.EMBEDDINGS))
    terms = {
        "policy_loss": -torch.min(ratio * advantages, clipped * advantages),
        "vf_loss": (values - batch[Columns.VALUE_TARGETS]).square().clamp(max=settings.vf_clip_param),
        "entropy": policy.entropy(),
        "kl": old_policy.kl(policy),
    }
    means = (torch.stack(list(terms.values())) * mask).flatten(1).sum(1) / mask.sum()
    loss = (means * batch[TERM_WEIGHTS]).sum()
    logged = dict(zip(terms, means.detach(), strict=True))
    if isinstance(module, Agent) and module.is_stateful():
        norm = _SumOfSquares.apply(module.recurrent.weight).add(1e-24).sqrt()  # type: ignore[no-untyped-call]
        logged["recurrent_norm"] = norm.detach()
        loss = loss + settings.recurrent_penalty * norm
    return loss, logged
