"""Finds the task and the players of the agents, runs and policies that a job is given."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from coop_envs import user_code
from coop_envs.agents.catalogue import agent_files, agent_name, pretrained_names
from coop_envs.agents.network import Network
from coop_envs.agents.policies import is_code, is_scripted, make_player
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_json, read_tensors
from coop_envs.core.manifests import finished_manifest
from coop_envs.game.players import Player, Policy
from coop_envs.running.run import stored_task
from coop_envs.tasks.registry import TASKS, TaskLike, built_in_tasks, find_task
from coop_envs.tasks.task import Task
from coop_studies.store.seed_groups import seed_groups


def task_of(sources: Iterable[Policy], task: TaskLike | None) -> Task:
    """Returns the given task, or else that of the first trained agent, or else the first built-in one."""
    if task is not None:
        return find_task(task)
    default = find_task(built_in_tasks()[0])
    for source in sources:
        if isinstance(source, Network):
            return _registered(source.task_name, "this agent")
        if isinstance(source, str | Path) and not (is_code(str(source)) or is_scripted(default, str(source))):
            runs = (run for group in groups_in(default, source).values() for run in group.values())
            if begun := next((run for run in runs if (run / "run.json").exists()), None):
                return stored_task(read_json(begun / "run.json")["task"])
            if (Path(source) / "run.json").exists():
                return stored_task(finished_manifest(Path(source))["task"])
            notes = read_tensors(agent_files(source)[0])[1]
            return _registered(notes.get("task", default.name), str(source))
    return default


def _registered(name: str, what: str) -> Task:
    if name not in TASKS:
        raise InputError(
            f"{what} is from the task {name}, which is not registered. Name it: --task FILE.py:NAME"
        )
    return TASKS[name]


def groups_in(task: Task, source: Policy) -> dict[str, dict[int, Path]]:
    """Returns the runs in a folder of seeds, a sweep or a comparison, by label and seed. Other policies have none."""
    folder = named_folder(task, source)
    return seed_groups(folder) if folder else {}


def named_folder(task: Task, source: Policy) -> Path | None:
    """Returns the folder that a policy names, if any. A scripted or pretrained name is never taken for one."""
    is_name = isinstance(source, str) and (is_scripted(task, source) or source in pretrained_names(task))
    return Path(source) if isinstance(source, str | Path) and not is_name and Path(source).is_dir() else None


def run_folder(task: Task, source: Policy) -> Path | None:
    """Returns the folder that a policy names, if it is that of a single run."""
    folder = named_folder(task, source)
    if folder and (folder / "run.json").exists() and "seeds" not in read_json(folder / "run.json"):
        return folder
    return None


def players_of(task: Task, source: Policy) -> dict[str, Player]:
    """Returns a policy's players by label. A run, a folder or a pretrained pair gives several."""
    if not isinstance(source, str | Path):
        player = make_player(task, source)
        return {player.label: player}
    if is_code(str(source)) or is_scripted(task, str(source)):
        return {str(source): make_player(task, str(source))}
    files = agent_files(source, task)
    if len(files) > 1:
        return {f"{str(source).rstrip('/')}/{path.stem}": make_player(task, path) for path in files}
    name = agent_name(files[0], task)
    return {str(source) if Path(name).is_absolute() else name: make_player(task, files[0])}


def described(source: Any, player: Player) -> str:
    """Returns the text that identifies a player in `run.json`: a digest of its weights or code, or its name."""
    if player.identity:
        return f"weights@{player.identity}"
    if isinstance(source, str):
        return user_code.pin(source) if is_code(source) else source
    return user_code.UNSTORED + player.label
