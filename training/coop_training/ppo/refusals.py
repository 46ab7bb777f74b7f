"""Refuses the parts of an honoured RLlib setting that this PPO would still ignore."""

import dataclasses
from typing import Any

from ray.rllib.core.rl_module.apis import InferenceOnlyAPI, SelfSupervisedLossAPI
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from coop_envs.core.errors import InputError
from coop_envs.learning.method_checks import has_hook, names_used
from coop_envs.running.recipes import find_recipe
from coop_training.base import honoured
from coop_training.ppo.learning.learner import TaskPPOLearner
from coop_training.ppo.learning.schedules import is_schedule
from coop_training.ppo.networks.modules import MODEL_SETTINGS, NETWORKS, NetworkModule

PER_MODULE = {
    *("lr", "lr_hold", "lr_decay", "lr_floor", "grad_clip"),  # the optimiser
    *("minibatch_size", "num_epochs", "shuffle_batch_per_epoch"),  # the epochs
    *("gamma", "lambda_"),  # the advantages
    *("clip_param", "vf_clip_param", "vf_loss_coeff", "recurrent_penalty"),  # the loss
    *("entropy_coeff", "entropy_floor", "use_kl_loss", "kl_coeff", "kl_target"),
    *("curiosity_weight", "curiosity_fade", "curiosity_lr", "curiosity_batch_size"),
}
"""The settings that `algorithm_config_overrides_per_module` may change."""


def check_learner(config: Any) -> None:
    """Refuses settings of the learner, and of which policies train, that would have no effect."""
    if config.num_learners > 1:
        raise InputError(f"num_learners={config.num_learners}: this PPO trains with one learner")
    if config.num_learners and config.fragment_length and config.alignment_weight:
        raise InputError("a remote learner would forget the past advantages of fragments: set num_learners=0")
    if config.num_learners and has_hook(_method_class(config), "advantages", "loss"):
        raise InputError("a remote learner cannot call a method's advantages or loss: set num_learners=0")
    honoured.check_learner(config.learner_class, TaskPPOLearner, TaskPPOLearner.HOOKS)
    if config.learner_config_dict and config.learner_class is TaskPPOLearner:
        raise InputError("learner_config_dict has no effect without a learner_class that reads it")
    if config.past_self_share and "policy_mapping_fn" not in config.derived_attributes():
        raise InputError("past_self_share seats the modules itself, so policy_mapping_fn has no effect")
    named = () if callable(config.policies_to_train) else config.policies_to_train or ()
    _check_names("policies_to_train", named, config)


def check_modules(config: Any) -> None:
    """Refuses parts of a user's `rl_module_spec`, and settings of the networks, that would have no effect."""
    users_spec = config._rl_module_spec or RLModuleSpec()
    if isinstance(users_spec, RLModuleSpec):
        specs = [users_spec]
    else:
        _check_names("rl_module_spec", users_spec.rl_module_specs, config)
        specs = [users_spec.rl_module_specs.get(name, RLModuleSpec()) for name in config.policies]
    network = NETWORKS[config.network]
    classes = [spec.module_class or network for spec in specs]
    if _is_changed(config, "network") and not any(issubclass(chosen, network) for chosen in classes):
        raise InputError(
            f"network={config.network} has no effect when rl_module_spec gives another module_class"
        )
    hooked = has_hook(_method_class(config), "advantages", "loss")
    needs_past_values = config.past_self_share and (config.alignment_weight or config.advantage_fn or hooked)
    for spec, module_class in zip(specs, classes, strict=True):
        name = module_class.__name__
        if issubclass(module_class, SelfSupervisedLossAPI):
            raise InputError(f"{name}.compute_self_supervised_loss would never be called")
        if needs_past_values and issubclass(module_class, InferenceOnlyAPI):
            raise InputError(f"runners drop {name}'s critic, so its past selves would have no advantages")
        if spec.load_state_path:
            raise InputError("load_state_path has no effect. Use pool_from, or restore_from_path")
        if issubclass(module_class, NetworkModule):
            if spec.catalog_class and module_class in NETWORKS.values():
                raise honoured.refusal("catalog_class", name)
            for model_config in (config._model_config, spec.model_config):
                _check_model_config(model_config or {}, module_class)
        elif config.recurrent_penalty and _is_changed(config, "recurrent_penalty"):
            raise InputError(f"recurrent_penalty has no effect on {name}")


def check_schedules(config: Any) -> None:
    """Refuses the decay's settings where one of RLlib's schedules takes the decay's place."""
    if is_schedule(config.entropy_coeff) and _is_changed(config, "entropy_floor"):
        raise InputError("entropy_floor has no effect when entropy_coeff is a schedule")
    if not is_schedule(config.lr) or config.lr_floor == 1:
        return
    others_decay = min(config.entropy_floor, config.alignment_floor) < 1
    others_decay |= "decayed" in names_used(_method_class(config))
    for name in ("lr_floor",) if others_decay else ("lr_hold", "lr_decay", "lr_floor"):
        if _is_changed(config, name):
            raise InputError(f"{name} has no effect when lr is a schedule, which is followed as it is")


def module_config(config: Any, name: str, overrides: dict[str, Any]) -> Any:
    """Returns the config of one module with its overrides, checked."""
    where = "algorithm_config_overrides_per_module"
    _check_names(where, [name], config)
    # RLlib's connector for advantages has one discount for all modules.
    allowed = PER_MODULE - ({"gamma", "lambda_"} if config.runner == "stock" else set())
    if shared := overrides.keys() - allowed:
        raise InputError(f"{min(shared)} is the same for all modules, so it cannot be in {where}")
    overridden = config.copy(copy_frozen=False).update_from_dict(overrides)
    overridden.settings()
    check_schedules(overridden)
    return overridden


def _method_class(config: Any) -> Any:
    return config.settings().training.method_class


def _check_names(where: str, names: Any, config: Any) -> None:
    """Refuses a name in the setting `where` that is not one of the config's policies."""
    if unknown := set(names) - config.policies.keys():
        raise InputError(f"{where} names {min(unknown)}, which is none of the policies")


def _is_changed(config: Any, name: str) -> bool:
    """Whether a setting differs from its value in the config's recipe."""
    recipe = find_recipe(config.task, config.recipe)
    field = (recipe.players.model_fields | recipe.training.model_fields).get(name)
    return field is not None and bool(getattr(config, name) != recipe.values.get(name, field.default))


def _check_model_config(model_config: Any, module_class: type) -> None:
    """Refuses entries that the module would not read. A subclass of ours may read its own, but none of RLlib's."""
    advice = f"has no effect on {module_class.__name__}. Set network and hidden_size, or give your own module_class"
    if isinstance(model_config, DefaultModelConfig):
        defaults = vars(DefaultModelConfig())
        changed = [name for name, value in vars(model_config).items() if value != defaults[name]]
        raise InputError(f"model_config=DefaultModelConfig({', '.join(changed)}) {advice}")
    ignored = model_config.keys() - {*MODEL_SETTINGS}
    if module_class not in NETWORKS.values():
        ignored &= {field.name for field in dataclasses.fields(DefaultModelConfig)}
    if ignored:
        raise InputError(f"model_config's {', '.join(sorted(ignored))} {advice}")
