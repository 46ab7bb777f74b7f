"""The methods of a comparison that are not plain settings: RLlib configs, and policies that are already trained.

A folder cannot hold Python objects. So `run.json` keeps each one's `source`: its files and names, if it has any.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coop_envs import user_code
from coop_envs.agents.catalogue import pretrained_names
from coop_envs.agents.policies import is_code, is_scripted
from coop_envs.core.errors import InputError
from coop_envs.running.recipes import resolve
from coop_envs.running.run import python_code
from coop_envs.tasks.task import Task

CONFIG_CODE = "code of the config"
"""The entry of a manifest that holds a config's pinned file, or a digest of its changes to RLlib's settings."""


def loaded(source: Any) -> Any:
    """Returns the object that `FILE.py:NAME` names. Anything else is returned as it is."""
    return user_code.load(source) if isinstance(source, str) and is_code(source) else source


def is_config(source: Any) -> bool:
    """Whether this is an RLlib config, or names one."""
    return hasattr(loaded(source), "build_algo")


def is_to_train(source: Any) -> bool:
    """Whether a method is settings or a config. Otherwise it holds ready policies."""
    return isinstance(loaded(source), Mapping) or is_config(source)


def stored_source(task: Task, source: Any) -> Any:
    """Returns the names and absolute paths by which a source is found again, or None if it holds a Python object."""
    if isinstance(source, list | tuple):
        entries = [stored_source(task, entry) for entry in source]
        return None if None in entries else entries
    if isinstance(source, str) and is_code(source):
        reference = user_code.parse(source)
        return f"{reference.path.resolve()}:{reference.name}"
    if isinstance(source, str) and (
        is_scripted(task, source) or source.partition("/")[0] in pretrained_names(task)
    ):
        return source
    return str(Path(source).resolve()) if isinstance(source, str | Path) else None


def with_stored_sources(given: Mapping[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """Returns the given methods, and the source of each stored config or list of policies that is not given again."""
    sources = dict(given)
    for name, entry in stored.get("methods", {}).items():
        is_name_alone = isinstance(given.get(name, {}), Mapping) and not given.get(name)
        if "source" in entry and is_name_alone:
            if entry["source"] is None:
                raise InputError(
                    f"method {name} held Python objects, which a folder cannot. Give it again, from Python"
                )
            sources[name] = entry["source"]
    return sources


@dataclass(frozen=True)
class UserConfig:
    """A user's RLlib config, split into the task's settings and its changes to RLlib's own."""

    recipe: str
    settings: dict[str, Any]
    """The task's settings in which it differs from its recipe."""
    source: str | None
    for_runs: Any
    """What a run takes as its `config`. It is None if the task's settings say everything."""
    code: dict[str, str]
    changes: list[str]
    """A short text for each of RLlib's settings that it changes."""


def read_config(task: Task, source: Any) -> UserConfig:
    """Checks a config, or the `FILE.py:NAME` of one, and returns its parts."""
    from coop_training.base.user_configs import check_for_comparison, rllib_changes, without_specs

    config = loaded(source)
    check_for_comparison(config)
    if config.task.name != task.name:
        raise InputError(f"its config is for {config.task.name}, not for {task.name}")
    changes = without_specs(rllib_changes(config))
    resolved = config.settings()
    usual, objects = resolve(task, {}, config.recipe).flat(), resolved.objects()
    settings = {
        name: objects.get(name, value)
        for name, value in resolved.flat().items()
        if name not in usual or value != usual[name] or name in changes
    }
    for_runs, code = None, {}
    if isinstance(source, str) and (changes or objects):
        for_runs = user_code.pin(source)
        code = {CONFIG_CODE: for_runs}
    elif changes:
        for_runs = config
        code = {CONFIG_CODE: python_code(task, {"the config": changes})[CONFIG_CODE]}
    texts = [f"{name.lstrip('_')}={_brief(value)}" for name, value in changes.items()]
    return UserConfig(config.recipe, settings, stored_source(task, source), for_runs, code, texts)


def _brief(value: Any) -> str:
    """Returns the value of one of RLlib's settings as text that is the same in every process."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_brief(part)}" for key, part in value.items() if part) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_brief, value))}]"
    if isinstance(value, str | int | float | None):
        return str(value)
    return str(getattr(value, "__name__", type(value).__name__))
