"""Whether a module may learn on a tape."""

import inspect

import torch
from torch import nn

from coop_training.ppo.networks.central_critic import CentralCritic
from coop_training.ppo.networks.encoders import EmbeddingLayer, Encoder
from coop_training.ppo.networks.modules import is_built_in

MINIBATCHES_BEFORE_TAPE = 32
"""A shorter run would gain less than it takes to load the compiled code and to trace."""
MOST_UNITS = 512
MOST_ACTIVITY = 2**21
"""The limit on units times steps in a minibatch. Tracing keeps every intermediate result."""
_PLAIN_ADAM = {"weight_decay": 0, "amsgrad": False, "maximize": False}
_HOOKS = (
    *("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"),  # of layers
    "_post_accumulate_grad_hooks",  # of parameters
    *("_optimizer_step_pre_hooks", "_optimizer_step_post_hooks"),
)


def is_worthwhile(units: int, minibatch_size: int, minibatches_so_far: int) -> bool:
    """Whether a tape is faster than torch. Large matrix products lose nothing to Python, and BLAS tiles them better."""
    small = units <= MOST_UNITS and units * minibatch_size <= MOST_ACTIVITY
    return small and minibatches_so_far > MINIBATCHES_BEFORE_TAPE


def is_untouched(module: nn.Module, optimizer: torch.optim.Optimizer) -> bool:
    """Whether a module and its optimiser are as we built them. A tape would pass over what a user has changed."""
    if type(module) is not CentralCritic and not (is_built_in(module) and module.traceable):
        return False
    if any(type(layer) not in (nn.Linear, EmbeddingLayer, Encoder) for layer in module.children()):
        return False
    parameters = list(module.parameters())
    if not all(tensor.requires_grad and tensor.dtype == torch.float32 for tensor in parameters):
        return False
    hooked = _has_global_hooks() or any(map(_is_hooked, (*module.modules(), *parameters, optimizer)))
    return _is_plain_adam(optimizer, parameters) and not hooked


def _is_plain_adam(optimizer: torch.optim.Optimizer, parameters: list[nn.Parameter]) -> bool:
    """Whether the optimiser is Adam without extras, over exactly these parameters."""
    group, *others = optimizer.param_groups
    same = list(map(id, group["params"])) == list(map(id, parameters))
    plain = type(optimizer) is torch.optim.Adam and _PLAIN_ADAM.items() <= group.items()
    return plain and same and not others


def _is_hooked(component: object) -> bool:
    """Whether a layer, parameter or optimiser has one of torch's hooks, or a function in the place of a method."""
    replaced = (callable(value) and hasattr(type(component), name) for name, value in vars(component).items())
    return any(replaced) or any(getattr(component, hooks, None) for hooks in _HOOKS)


def _has_global_hooks() -> bool:
    """Whether a hook is registered for all of torch's modules or optimisers."""
    torch_files = map(inspect.getmodule, (nn.Module, torch.optim.Optimizer))
    variables = (variable for file in torch_files for variable in vars(file).items())
    names = (name for name, value in variables if isinstance(value, dict) and value)
    return any(name.startswith("_global_") and name.endswith("_hooks") for name in names)
