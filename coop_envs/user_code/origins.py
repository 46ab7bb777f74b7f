"""Tells a user's files and modules from ours and from those of installed libraries."""

import functools
import importlib.metadata
import sys
import sysconfig
from pathlib import Path

LOADED_PACKAGE = "coop_envs.user_code.loader"
"""The package under which users' files are imported."""
OUR_PACKAGES = ("coop_envs", "coop_training", "coop_analysis", "coop_studies")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_SYSTEM_FOLDERS = (sysconfig.get_path("stdlib"), "/proc", "/sys", "/etc", "/usr/share")


@functools.lru_cache(maxsize=10_000)
def is_users_file(name: str) -> bool:
    """Whether an absolute path belongs to neither this project, the system, nor a library that provides no task."""
    path = Path(name)
    if not path.is_absolute():  # generated code, or the source of a compiled extension
        return False
    if installed := [part for part in (path, *path.parents) if part.parent.name in _LIBRARY_FOLDERS]:
        return installed[0].stem in task_packages()
    if any(map(path.is_relative_to, _SYSTEM_FOLDERS)):
        return False
    # A clone or a virtual environment may have one of these names too, but it is no package.
    return not any(
        folder.name in OUR_PACKAGES and (folder / "__init__.py").exists() for folder in path.parents
    )


def is_users_module(name: str | None) -> bool:
    """Whether the module of this name is a script, a notebook or the Python source in a user's file."""
    if name == "__main__" or is_loaded_by_us(name):
        return True
    file = getattr(sys.modules.get(str(name)), "__file__", None) or ""
    return file.endswith(".py") and is_users_file(file)


def is_loaded_by_us(name: str | None) -> bool:
    """Whether the module is a file that was named as `FILE.py:NAME`, or one that lies beside it."""
    return str(name).startswith(f"{LOADED_PACKAGE}.")


@functools.cache
def task_packages() -> set[str]:
    """Returns the names of the installed packages that provide tasks, whose code is a user's too."""
    entries = importlib.metadata.entry_points(group="coop_envs.tasks")
    return {entry.module.partition(".")[0] for entry in entries}
