"""Finds agent files from the names by which users call them, without loading them."""

import re
from pathlib import Path

from coop_envs import user_code
from coop_envs.core.errors import InputError, unknown
from coop_envs.core.manifests import finished_manifest
from coop_envs.tasks.registry import TASKS, TaskLike, built_in_tasks, find_task

SUFFIX = ".safetensors"
NOT_EXPORTED = "not_exported.txt"
"""A run writes this file in place of agent files that would not play as its trained policies do. It says why."""


def pretrained_names(task: TaskLike) -> list[str]:
    """Returns the names of the folders of pretrained agents that ship with a task."""
    folder = find_task(task).pretrained
    return sorted(path.name for path in folder.glob("*") if path.is_dir()) if folder else []


def _pretrained_folders(task: TaskLike | None) -> dict[str, Path]:
    """Returns the task's pretrained folders by name. For None, it is all built-in tasks', and the first wins a tie."""
    tasks = [find_task(task)] if task else [TASKS[name] for name in reversed(built_in_tasks())]
    named = [(name, each.pretrained) for each in tasks for name in pretrained_names(each)]
    return {name: folder / name for name, folder in named if folder}


def agent_files(source: str | Path, task: TaskLike | None = None) -> list[Path]:
    """Returns the agent files of a run, a folder, a single file, or a pretrained name such as `pair_0/agent_1`."""
    if is_pinned(str(source)):
        reference = user_code.parse(str(source))
        user_code.read_pinned(reference)
        return [reference.path]
    path = Path(source)
    # A pretrained name wins. A folder of the same name is ./pair_0.
    if isinstance(source, str) and re.fullmatch(r"\w+(/\w*)?", source):
        name, _, agent = source.partition("/")
        if folder := _pretrained_folders(task).get(name):
            path = folder / f"{agent}{SUFFIX}" if agent else folder
    if path.is_file():
        return [path]
    if (path / "run.json").exists():
        finished_manifest(path)
    if (path / "agents").is_dir():  # a run, or one of Tune's checkpoints
        path /= "agents"
    if not path.is_dir():
        if isinstance(source, str) and re.fullmatch(r"\w+", source):
            scripted = [*find_task(task).players, "random"] if task else []
            known = [*scripted, *sorted(_pretrained_folders(task))]
            raise unknown("run, agent file or pretrained name", source, known)
        raise InputError(f"there is no run or agent file at {source}")
    if (path / NOT_EXPORTED).exists():
        raise InputError(f"{path} holds no agent files: {(path / NOT_EXPORTED).read_text().strip()}")
    count = len(list(path.glob(f"agent_*{SUFFIX}")))
    if not count:
        raise InputError(f"{path} holds no agent files")
    return [path / f"agent_{index}{SUFFIX}" for index in range(count)]


def agent_name(path: Path, task: TaskLike | None = None) -> str:
    """Returns a name for an agent file that works from any folder: its pretrained name, or its absolute path."""
    if _pretrained_folders(task).get(path.parent.name) == path.parent:
        return f"{path.parent.name}/{path.stem}"
    return str(path.resolve())


def is_pinned(source: str) -> bool:
    """Whether this is a file's path with a digest of its content appended, as a stored run names its inputs."""
    return user_code.parse(source).digest is not None and not Path(source).exists()
