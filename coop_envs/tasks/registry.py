"""The tasks by name. A task's code is imported when it is first asked for."""

import dataclasses
import importlib.metadata
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from coop_envs import user_code
from coop_envs.core.errors import InputError, unknown

if TYPE_CHECKING:
    from coop_envs.tasks.task import Task

TaskLike: TypeAlias = Union[str, "Task"]
"""A task, its name, or `FILE.py:NAME`."""
ENTRY_POINT_GROUP = "coop_envs.tasks"

_ENTRY_POINTS: dict[str, str] = {}
_LOADED: dict[str, "Task"] = {}
_FROM_FILES: dict[str, tuple["Task", "Task"]] = {}
"""For each pinned reference, the task as its file last declared it, and a copy whose `source` is that reference."""
_BUILT_IN: list[str] = []
LISTENERS: list[Callable[[str, str], None]] = []
"""Each function here is called with the name and the environment id of every task that becomes known."""


class _Tasks(Mapping[str, "Task"]):
    """A read-only mapping of names to tasks, which imports a task when it is first looked up."""

    def __getitem__(self, name: str) -> "Task":
        if name not in self:
            raise KeyError(name)
        return find_task(name)

    def __contains__(self, name: object) -> bool:
        return name in _ENTRY_POINTS or name in _LOADED

    def __iter__(self) -> Iterator[str]:
        return iter({**_ENTRY_POINTS, **_LOADED})

    def __len__(self) -> int:
        return len({**_ENTRY_POINTS, **_LOADED})


TASKS = _Tasks()
"""Every registered task, by name."""


def register(task: "Task") -> "Task":
    """Makes a task known by its name, and registers its PettingZoo and Gymnasium environments under its `env_id`.

    Args:
        task: The task. It replaces an earlier one of the same name, as when a notebook is run again.

    Returns:
        The same task.
    """
    if _LOADED.get(task.name) is task:
        return task
    if task.name in _BUILT_IN and task is not _imported(task.name):
        raise InputError(f"{task.name} is the name of a built-in task. Give yours another")
    _LOADED[task.name] = task
    _announce(task.name, task.env_id)
    return task


def register_built_in(tasks: Mapping[str, tuple[str, str]]) -> None:
    """Registers the built-in tasks without importing them, from each name's environment id and entry point."""
    for name, (env_id, entry_point) in tasks.items():
        _BUILT_IN.append(name)
        _ENTRY_POINTS[name] = entry_point
        _announce(name, env_id)


def register_installed() -> None:
    """Registers the tasks that installed packages declare, without importing them."""
    for entry_point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        if entry_point.name not in _ENTRY_POINTS:
            _ENTRY_POINTS[entry_point.name] = entry_point.value
            _announce(entry_point.name, default_env_id(entry_point.name))


def built_in_tasks() -> list[str]:
    """Returns the built-in tasks' names. The first is the default for an agent file or a command that names none."""
    return list(_BUILT_IN)


def is_built_in(task: "Task") -> bool:
    return task.name in _BUILT_IN


def is_importable(task: "Task") -> bool:
    """Whether another process would find this very task from its `key`, so that it can be pickled by name."""
    return bool(task.source) or (task.name in _ENTRY_POINTS and task is _imported(task.name))


def default_env_id(name: str) -> str:
    return f"coop/{name.title().replace('-', '')}-v0"


def find_task(task: TaskLike) -> "Task":
    """Returns the task that a name, a `FILE.py:NAME` or a `Task` stands for, and registers it if it is new."""
    if not isinstance(task, str):
        return register(_checked(task, "the task"))
    if task in _LOADED:
        return _LOADED[task]
    if task in _ENTRY_POINTS:
        return register(_imported(task))
    if ":" in task:
        return register(_from_file(task))
    if task.endswith(".py"):
        raise InputError(f"name the task in the file too, as in {task}:TASK")
    raise unknown("task", task, TASKS)


def _imported(name: str) -> "Task":
    """Imports and returns the task that a built-in or installed entry point of this name leads to."""
    entry_point = _ENTRY_POINTS[name]
    task = _checked(pkgutil.resolve_name(entry_point), entry_point)
    if task.name != name:
        raise InputError(f"the entry point {name} leads to a task named {task.name}. They must agree")
    return task


def _from_file(reference: str) -> "Task":
    """Loads the task at `FILE.py:NAME`, and returns it with its `source` set to that reference and its digest."""
    pinned = user_code.pin(reference)
    if not user_code.can_load(pinned):
        # A stored reference loads nothing, but this user may have named the same code already.
        named = (source for source in reversed(_FROM_FILES) if user_code.same_content(source, pinned))
        pinned = next(named, pinned)
    declared = _checked(user_code.load(pinned), reference)
    if pinned not in _FROM_FILES or _FROM_FILES[pinned][0] is not declared:
        _FROM_FILES[pinned] = declared, dataclasses.replace(declared, source=pinned)
    return _FROM_FILES[pinned][1]


def _checked(task: Any, where: str) -> "Task":
    from coop_envs.tasks.task import Task  # only now, so that importing the package stays quick

    if not isinstance(task, Task):
        raise InputError(f"{where} must be a coop_envs.Task, not {type(task).__name__}")
    return task


def _announce(name: str, env_id: str) -> None:
    for listener in LISTENERS:
        listener(name, env_id)
