"""Whether a module and its optimiser are as we built them. A tape would pass over whatever a user has changed."""

import inspect

import torch
from torch import nn

from coop_training.ppo.networks.modules import Encoder, GRUAgent, MLPAgent, RecurrentAgent

_RECORDABLE = (RecurrentAgent, GRUAgent, MLPAgent)
"""torch's LSTM is one fused operator, and a subclass may branch on its tensors, or count its calls."""
_PLAIN_ADAM = {"weight_decay": 0, "amsgrad": False, "maximize": False}
_HOOKS = (
    "_forward_hooks",
    "_forward_pre_hooks",
    "_backward_hooks",
    "_backward_pre_hooks",
    "_post_accumulate_grad_hooks",
    "_optimizer_step_pre_hooks",
    "_optimizer_step_post_hooks",
)


def is_untouched(module: nn.Module, optimizer: torch.optim.Optimizer) -> bool:
    if type(module) not in _RECORDABLE:
        return False
    if any(type(part) not in (nn.Linear, Encoder) for part in module.children()):
        return False
    parameters = list(module.parameters())
    if not all(own.requires_grad and own.dtype == torch.float32 for own in parameters):
        return False
    parts = (*module.modules(), *parameters, optimizer)
    hooked = _has_global_hooks() or any(map(_is_hooked, parts))
    return _is_plain_adam(optimizer, parameters) and not hooked


def _is_plain_adam(optimizer: torch.optim.Optimizer, parameters: list[nn.Parameter]) -> bool:
    group, *others = optimizer.param_groups
    same = list(map(id, group["params"])) == list(map(id, parameters))
    return (
        type(optimizer) is torch.optim.Adam and same and not others and _PLAIN_ADAM.items() <= group.items()
    )


def _is_hooked(part: object) -> bool:
    """By one of torch's hooks, or by a function in the place of a method."""
    replaced = (callable(value) and hasattr(type(part), name) for name, value in vars(part).items())
    return any(replaced) or any(getattr(part, kind, None) for kind in _HOOKS)


def _has_global_hooks() -> bool:
    homes = map(inspect.getmodule, (nn.Module, torch.optim.Optimizer))
    names = (
        name for home in homes for name, value in vars(home).items() if isinstance(value, dict) and value
    )
    return any(name.startswith("_global_") and name.endswith("_hooks") for name in names)
