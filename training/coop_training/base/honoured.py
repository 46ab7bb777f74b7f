"""Which of RLlib's own settings our algorithms honour. A change to any other is refused by name.

These are lists of what works, so a setting that a new Ray brings is refused until someone has checked it.
"""

from collections.abc import Collection
from typing import Any

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.learner.learner import Learner

from coop_envs.core.errors import InputError

EVALUATION = {
    *("evaluation_config", "custom_evaluation_function", "evaluation_force_reset_envs_before_iteration"),
    *("evaluation_interval", "evaluation_duration", "evaluation_duration_unit"),
    *("evaluation_num_env_runners", "evaluation_parallel_to_training", "evaluation_sample_timeout_s"),
    "evaluation_auto_duration_max_env_steps_per_sample",
    "evaluation_auto_duration_min_env_steps_per_sample",
}
EVERYWHERE = EVALUATION | {
    *("algo_class", "task", "recipe", "seed", "env_config", "disable_env_checking", "policies"),
    *("callbacks_class", "callbacks_on_algorithm_init", "callbacks_on_checkpoint_loaded"),
    *("callbacks_on_train_result", "callbacks_on_evaluate_start", "callbacks_on_evaluate_end"),
    *("num_cpus_for_main_process", "custom_resources_for_main_process", "placement_strategy"),
    *("log_level", "log_sys_usage", "metrics_num_episodes_for_smoothing"),
}
STOCK_CALLBACKS = (
    "on_environment_created",
    *("on_episode_created", "on_episode_end", "on_episode_start", "on_episode_step"),
    "on_sample_end",
)
STOCK_RUNNER = {
    *(f"callbacks_{hook}" for hook in STOCK_CALLBACKS),
    *("env", "env_runner_cls", "policy_mapping_fn"),
    *("_env_to_module_connector", "_module_to_env_connector", "episode_lookback_horizon"),
}
"""The settings that only RLlib's stock runner reads."""

BOOKKEEPING = {
    *("class", "_is_atari", "_is_frozen", "in_evaluation", "simple_optimizer"),
    *("_per_module_overrides", "is_new_work"),
}
"""These are no settings: RLlib or the config writes them itself."""

_ADVICE = {
    "_torch_lr_scheduler_classes": "Give lr a schedule",
    "clip_rewards": 'Clip them in a wrapper, with runner="stock"',
    "min_sample_timesteps_per_iteration": "An iteration has a fixed size",
    "min_time_s_per_iteration": "An iteration has a fixed size",
    "min_train_timesteps_per_iteration": "An iteration has a fixed size",
}


def changed(config: AlgorithmConfig, reference: AlgorithmConfig, allowed: Collection[str]) -> list[str]:
    """Returns the attributes, except the `allowed`, in which `config` differs from `reference` or which that lacks."""
    defaults = vars(reference)
    return [
        name
        for name, value in vars(config).items()
        if name not in BOOKKEEPING
        and name not in allowed
        and not name.startswith("__")  # Tune's notes to its trial
        and (name not in defaults or _as_compared(value) != _as_compared(defaults[name]))
    ]


def _as_compared(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def refusal(name: str, learner: str) -> InputError:
    advice = _ADVICE.get(name, "Leave it at its default")
    return InputError(f"{name} has no effect on {learner}. {advice}")


def needs_stock_runner(what: str) -> InputError:
    return InputError(f'the batched runner would bypass {what}: use runner="stock"')


def overridden_callbacks(config: AlgorithmConfig, reference: AlgorithmConfig) -> list[str]:
    """Returns the hooks that the config's callback classes override, and that only the stock runner calls."""
    classes = config.callbacks_class
    if not isinstance(classes, list | tuple):
        classes = [classes]
    overridden = []
    for hook in STOCK_CALLBACKS:
        default = getattr(reference.callbacks_class, hook)
        if any(getattr(callback, hook, None) not in (None, default) for callback in classes):
            overridden.append(hook)
    return overridden


def check_learner(learner: type, base: type, called: Collection[str]) -> None:
    """Refuses a learner class that overrides one of RLlib's hooks, unless `base` is known to call it."""
    if not issubclass(learner, base):
        raise InputError(f"learner_class must be a subclass of {base.__module__}.{base.__name__}")
    hooks: set[str] = set()
    for parent in base.__mro__:
        if issubclass(parent, Learner) and parent.__module__.startswith("ray."):
            methods = (name for name, member in vars(parent).items() if callable(member))
            hooks |= {name for name in methods if not name.startswith("__")}
    skipped = sorted(name for name in hooks - set(called) if getattr(learner, name) != getattr(base, name))
    if skipped:
        raise InputError(
            f"{learner.__name__}.{skipped[0]} would never be called. "
            f"A learner_class may override {', '.join(sorted(called))}"
        )
