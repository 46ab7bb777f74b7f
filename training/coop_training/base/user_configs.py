"""A user's config as a job takes it: the task's settings that it holds, and its changes to RLlib's own."""

import dataclasses
from typing import Any

from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from coop_envs import user_code
from coop_envs.core.errors import InputError
from coop_training.base import honoured
from coop_training.base.config import TaskConfig

_RESOURCES = (
    *("num_learners", "num_cpus_for_main_process", "num_cpus_per_env_runner", "placement_strategy"),
    *("custom_resources_for_main_process", "custom_resources_per_env_runner"),
)
_CONNECTORS = ("_env_to_module_connector", "_module_to_env_connector")
_REFUSED = {
    **dict.fromkeys(_RESOURCES, "which shares out the cores itself. Leave it at its default"),
    **dict.fromkeys(honoured.EVALUATION, "which scores every run itself. Leave it at its default"),
    **dict.fromkeys(
        _CONNECTORS,
        "whose agents play without connectors. Move that step into your module, or train the seeds yourself and "
        "enter their policies",
    ),
}


def check_for_comparison(config: Any) -> None:
    """Refuses a config that `task_config` did not make, or that has a setting which a comparison cannot honour."""
    if not isinstance(config, TaskConfig):
        raise InputError(
            f"a {type(config).__name__} cannot be trained here. Start from coop_training.task_config(...), or "
            "train its seeds yourself and enter the list of their modules"
        )
    config.copy(copy_frozen=False).validate()
    for name in sorted(rllib_changes(config).keys() & _REFUSED.keys()):
        raise InputError(f"{name.lstrip('_')} cannot be used in a comparison, {_REFUSED[name]}")


def rllib_changes(config: TaskConfig | str) -> dict[str, Any]:
    """Returns copies of the attributes of a config, or of its `FILE.py:NAME`, that the task's settings do not give."""
    given = user_code.load(config) if isinstance(config, str) else config
    copied = given.copy(copy_frozen=False)
    copied.fit_to_settings()
    settings = copied.setting_values() | dict(copied.game())
    plain = type(copied)().use_task(copied.task, copied.recipe, 0, settings)
    given_by_settings = {"seed", "task", "env_config", "policies", *copied.derived_attributes()}
    return {name: getattr(copied, name) for name in honoured.changed(copied, plain, given_by_settings)}


def without_specs(value: Any) -> Any:
    """Returns a value in which each RLModule spec is a dict, so that a digest reaches the code of its class."""
    if isinstance(value, RLModuleSpec | MultiRLModuleSpec):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {name: without_specs(part) for name, part in value.items()}
    return value
