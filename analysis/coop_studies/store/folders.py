"""Output folders: never overwritten, used by one command at a time, and resumed only with the same work."""

import contextlib
import importlib.metadata
import itertools
import logging
import math
import platform
import shutil
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import coop_envs
from coop_envs.core.errors import InputError, RunFailed, UserCodeFailed
from coop_envs.core.files import read_json, write_json
from coop_envs.running.recipes import resolve
from coop_envs.running.run import edited_inputs
from coop_envs.running.run_code import refuse_edited
from coop_envs.tasks.registry import find_task
from coop_envs.tasks.task import Task
from coop_envs.user_code.references import check_unchanged, pinned_files, same_content
from coop_studies.store import extensions, migrations

LOG = logging.getLogger(__name__)
BOOKKEEPING = ("run.json", "ray.log", ".lock", "events.out.tfevents")
PACKAGES = ("numpy", "numba", "pettingzoo", "gymnasium", "torch", "ray")
NOT_COMPARED = (
    "settings",
    "versions",
    "resumed_with",
    "grid",
    "grid_files",
    "earlier_shapes",
    "recipes",
    "rule_parameters",
)
"""The entries of a manifest that are history, or that are compared on their own."""
REVISABLE = ("methods", "game", "scenarios", "episodes")
"""The entries of a comparison's manifest whose change gives a new report. Its methods are checked on their own."""
STARTED_AGAIN = ("analyze", "evaluate", "tournament")
"""The commands whose interrupted work starts from the beginning on resuming."""


def _manifest_in(folder: Path) -> dict[str, Any]:
    """Returns the folder's `run.json` as it is stored, or an empty dict if there is none."""
    return read_json(folder / "run.json") if (folder / "run.json").exists() else {}


def stored_manifest(folder: Path, resume: bool, command: str, task: str) -> dict[str, Any]:
    """Returns the latest `run.json` of the work to resume, in today's form, or an empty dict for new work."""
    if not resume or not (folder / "run.json").exists():
        return {}
    stored = read_json(extensions.latest_manifest(folder))
    if stored.get("command") == command and _is_edited(stored.get("task"), task):
        check_unchanged(stored["task"])
    if stored.get("command") != command or not same_content(stored.get("task"), task):
        stored_work = f"coop {stored.get('command')} {stored.get('task')}"
        raise InputError(f"cannot resume {folder}: it holds {stored_work}, not coop {command} {task}")
    return migrations.up_to_date(stored, task)


def _is_edited(stored: Any, current: Any) -> bool:
    """Whether two values of a setting name one file, whose content or inputs have changed in between."""
    pairs = itertools.product(pinned_files(stored), pinned_files(current))
    return any(old[:2] == new[:2] and not same_content(str(old), str(new)) for old, new in pairs)


def same_recipe(folder: Path, stored: dict[str, Any], task: Task, recipe: str | None) -> str:
    """Returns the name of the given recipe, or the stored one, or the default. Refuses to resume with another."""
    name = task.recipe_name(recipe or stored.get("recipe"))
    if stored.get("recipe", name) != name:
        raise InputError(
            f"cannot resume {folder} with other settings: recipe was {stored['recipe']} and is now {name}"
        )
    return name


def changed_since_study_began(folder: Path, task_name: str) -> dict[str, Any]:
    """Returns the old value of each setting of the task's default recipe that has changed since this study began."""
    task = find_task(task_name)
    begun = migrations.study_recipes(read_json(folder / "run.json"), folder, task)[task.recipe_name(None)]
    today = resolve(task, {}).flat()
    return {name: begun[name] for name in today if not same_content(begun[name], today[name])}


@contextlib.contextmanager
def claim(
    folder: Path,
    manifest: dict[str, Any],
    resume: bool,
    growable: Collection[str] = (),
    migrate: Callable[[], None] = lambda: None,
) -> Iterator[Path]:
    """Locks `folder` for the work that `manifest` describes, and yields the folder to write the results to.

    On resuming, the values named in `growable` may be higher than they were. `migrate` is called under the lock,
    before the manifest is stored.
    """
    if folder != extensions.home(folder):
        raise InputError(
            f"the name {folder.name} is kept for results that are under way. Choose another folder"
        )
    check(folder, manifest, resume, growable)
    existed = folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"another coop command is at work in {folder}") from None
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    with lock:
        extensions.finish_replacing(folder)
        check(folder, manifest, resume, growable)
        new = not _content(folder)
        if new and resume:
            LOG.warning("%s holds nothing to resume, so this starts afresh.", folder)
        _note_other_versions(folder)
        migrate()
        try:
            with replacing(folder, manifest) as work:
                yield work
        except (Exception, SystemExit) as error:
            can_resume = isinstance(error, RunFailed | OSError) and not isinstance(error, UserCodeFailed)
            if new and not can_resume:
                _remove_if_without_results(folder, keep_folder=existed)
            raise


def _remove_if_without_results(folder: Path, keep_folder: bool) -> None:
    """Clears a folder that holds only bookkeeping, so that the corrected command can use it."""
    files = [path for entry in _content(folder) for path in (entry, *entry.rglob("*")) if path.is_file()]
    if all(path.name.startswith(BOOKKEEPING) for path in files):
        for entry in _content(folder) if keep_folder else [folder]:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


@contextlib.contextmanager
def replacing(folder: Path, manifest: dict[str, Any]) -> Iterator[Path]:
    """Yields the folder to write the results of `manifest` to, within a folder that is claimed.

    That is `folder` itself until it holds a result. From then on it is an extension, whose files take the place of
    the old ones only when the block ends well.
    """
    extensions.finish_replacing(folder)
    was_under_way = extensions.folder_of(folder).exists()
    work = _work_folder(folder, manifest)
    record(work, manifest)
    try:
        yield work
    except InputError:  # a refused request is not one to resume
        if not was_under_way and extensions.holds_no_work(folder):
            extensions.discard(folder)
        raise
    extensions.replace(folder)


def _work_folder(folder: Path, manifest: dict[str, Any]) -> Path:
    """Returns `folder`, or its extension if it has results. Drops an extension that `manifest` does not continue."""
    extension = extensions.folder_of(folder)
    if not extensions.holds_results(folder):
        extensions.discard(folder)
        return folder
    if not changes(folder, manifest):
        extensions.discard(folder)  # the user has gone back
    # Runs that were to be longer may have passed their new end. Those of more seeds are still right.
    lengths = [
        pair for name, pair in changes(extension, manifest).items() if name not in ("seeds", *REVISABLE)
    ]
    if any(new < old for old, new in lengths) or not _grid_goes_on(extension, manifest):
        extensions.discard(folder)
    extensions.begin(folder, extension)
    return extension


def _grid_goes_on(folder: Path, manifest: dict[str, Any]) -> bool:
    """Whether the points of a sweep in `folder`, if there is one, keep their places."""
    stored = _manifest_in(folder)
    old = stored.get("grid", {}) | stored.get("grid_files", {})
    new = manifest.get("grid", {}) | manifest.get("grid_files", {})
    return all(same_content(values, new.get(key, [])[: len(values)]) for key, values in old.items())


def changes(folder: Path, manifest: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Returns the old and new value of each entry in which `manifest` differs from the folder's `run.json`, if any."""
    return _differences(stored, manifest) if (stored := _manifest_in(folder)) else {}


def record(folder: Path, manifest: dict[str, Any]) -> None:
    """Writes `run.json`. An extension that had ended and now grows again loses its summary and report."""
    stored, versions = _manifest_in(folder), _versions()
    if not stored or _differences(stored, manifest):
        for name in ("summary.json", "report.html"):
            (folder / name).unlink(missing_ok=True)
    elif (folder / "summary.json").exists():
        return
    first, later = stored.get("versions", versions), stored.get("resumed_with", [])
    if versions not in (first, *later):
        later.append(versions)
    write_json(
        folder / "run.json", manifest | {"versions": first} | ({"resumed_with": later} if later else {})
    )


def _note_other_versions(folder: Path) -> None:
    """Warns if the folder's work began with other versions of the packages than those installed."""
    first = migrations.first_versions(_manifest_in(folder))
    changed = [
        f"{name} ({first[name]}, now {version})"
        for name, version in _versions().items()
        if first.get(name, version) != version
    ]
    if changed:
        LOG.warning(
            "%s began with other versions of %s. What is computed now may differ from what they gave.",
            folder,
            ", ".join(changed),
        )


def _content(folder: Path) -> list[Path]:
    """Returns the folder's entries that are not hidden."""
    return [path for path in folder.glob("*") if not path.name.startswith(".")]


def check(folder: Path, manifest: dict[str, Any], resume: bool, growable: Collection[str]) -> None:
    """Refuses a folder that holds other work than `manifest` describes. Values named in `growable` may have risen."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    if not _content(folder):
        return
    if not (folder / "run.json").exists():
        raise InputError(f"{folder} already holds other files. Choose a new or empty folder")
    if not resume:
        raise InputError(
            f"{folder} already holds a run. Choose another folder, or add --resume to go on with it"
        )
    if manifest["command"] in STARTED_AGAIN and (folder / "summary.json").exists():
        raise InputError(
            f"the work in {folder} is finished, and its inputs may have changed. Choose a new folder"
        )
    refused = [
        f"{name} was {_brief(old)} and is now {_brief(new)}"
        + (", as the file or something that it reads has changed" if _is_edited(old, new) else "")
        for name, (old, new) in changes(folder, manifest).items()
        if not (name in growable and None not in (old, new) and new > old)
        and not (manifest["command"] == "compare" and name in REVISABLE)
    ]
    if refused:
        raise InputError(f"cannot resume {folder} with other settings: {'; '.join(refused[:4])}")
    refuse_edited(edited_inputs(folder))


def _differences(stored: dict[str, Any], manifest: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Returns the old and new value of each setting or other entry in which two manifests differ."""
    settings = manifest.get("settings", {})
    if stored.get("command") == manifest["command"] and same_content(
        stored.get("task"), manifest.get("task")
    ):
        stored = migrations.up_to_date(stored, manifest.get("task", ""))
    old = stored.get("settings", {}) | _compared(stored)
    if manifest["command"] in STARTED_AGAIN:  # A setting that such work lacked has no old behaviour to keep.
        old = settings | old
    new = settings | _compared(manifest)
    pairs = {name: (old.get(name), new.get(name)) for name in old | new}
    return {name: pair for name, pair in pairs.items() if not same_content(*pair)}


def _compared(manifest: dict[str, Any]) -> dict[str, Any]:
    """Returns the entries of a manifest that are compared as they are, and a sweep's number of points."""
    ignored = (*NOT_COMPARED, *migrations.RETIRED_KEYS)
    compared = {name: value for name, value in manifest.items() if name not in ignored}
    if "grid" in manifest:
        compared["points"] = math.prod(map(len, manifest["grid"].values()))
    return compared


def _brief(value: Any) -> str:
    """Returns a value as text of at most 80 characters, for a message."""
    text = "not given" if value is None else str(value)
    return text if len(text) <= 80 else f"{text[:30]}...{text[-47:]}"  # a file's name and digest come last


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "coop-envs": coop_envs.__version__}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
