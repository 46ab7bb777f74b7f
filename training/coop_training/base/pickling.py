"""Writes checkpoints whose pickles name our classes and functions by their public paths, so that files may move."""

import contextlib
import pkgutil
import sys
from types import FunctionType
from typing import Any, BinaryIO
from unittest import mock

from ray import cloudpickle

from coop_envs.tasks.registry import find_task
from coop_envs.tasks.scenario import Partners as Partners  # exported, because a stored task names it
from coop_envs.tasks.task import RETURN_PER_STEP, Task


def restored_task(stored: str | dict[str, Any]) -> Task:
    """Returns the task that a checkpoint holds, either by its name or as the fields of a `Task`."""
    return find_task(stored if isinstance(stored, str) else Task(**stored))


def _public_path(value: Any) -> str | None:
    """Returns the path under which one of our packages exports this object, such as "coop_envs:Stage"."""
    if value is RETURN_PER_STEP:
        return "coop_envs:RETURN_PER_STEP"
    if isinstance(value, type | FunctionType) and str(value.__module__).startswith("coop_"):
        task_package = ".".join(value.__module__.split(".")[:2])
        for name in ("coop_envs", "coop_training", task_package):
            package = sys.modules.get(name)
            is_exported = value.__name__ in getattr(package, "__all__", ())
            if is_exported and getattr(package, value.__name__) is value:
                return f"{name}:{value.__name__}"
    return None


class _Pickler(cloudpickle.CloudPickler):
    def reducer_override(self, value: Any) -> Any:
        """Tells pickle how to get a task or a public object back, and leaves all else to cloudpickle."""
        if isinstance(value, Task):
            return restored_task, value.__reduce__()[1]
        if path := _public_path(value):
            return pkgutil.resolve_name, (path,)
        return super().reducer_override(value)


def with_public_paths() -> contextlib.AbstractContextManager[Any]:
    """Returns a context in which RLlib writes its checkpoints with this pickler."""

    def dump(value: Any, file: BinaryIO) -> None:
        _Pickler(file).dump(value)

    return mock.patch("ray.rllib.utils.checkpoints.pickle", wraps=cloudpickle, dump=dump)
