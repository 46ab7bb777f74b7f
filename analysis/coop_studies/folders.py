"""Output folders: never overwritten, used by one command at a time, and resumed only with the same work."""

import contextlib
import importlib.metadata
import platform
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from coop_envs.errors import InputError, RunFailed
from coop_envs.files import read_json, write_json

BOOKKEEPING = ("run.json", "ray.log", ".lock", "events.out.tfevents")
PACKAGES = ("coop-envs", "numpy", "numba", "pettingzoo", "gymnasium", "torch", "ray")


def stored_manifest(folder: Path, resume: bool, command: str, task: str) -> dict[str, Any]:
    """The `run.json` of the work to resume, or nothing for new work."""
    if not resume or not (folder / "run.json").exists():
        return {}
    stored = read_json(folder / "run.json")
    if (stored.get("command"), stored.get("task")) != (command, task):
        held = f"coop {stored.get('command')} {stored.get('task')}"
        raise InputError(f"cannot resume {folder}: it holds {held}, not coop {command} {task}")
    return stored


@contextlib.contextmanager
def claim(
    folder: Path, manifest: dict[str, Any], resume: bool, growable: Collection[str] = ()
) -> Iterator[None]:
    """Holds `folder` for the work that `manifest` describes. On resuming, `growable` values may be higher."""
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
        check(folder, manifest, resume, growable)
        new = not _content(folder)
        if new and resume:
            print(f"Note: {folder} holds nothing to resume, so this starts afresh.", file=sys.stderr)
        record(folder, manifest)
        try:
            yield
        except (RunFailed, OSError):  # --resume goes on from these
            raise
        except Exception:  # if there is no result yet, leave nothing in the way of the corrected command
            files = [
                path for entry in _content(folder) for path in (entry, *entry.rglob("*")) if path.is_file()
            ]
            if new and all(path.name.startswith(BOOKKEEPING) for path in files):
                for entry in _content(folder) if existed else [folder]:
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            raise


def record(folder: Path, manifest: dict[str, Any]) -> None:
    """Writes `run.json`. If the work has grown, its old summary and report go first."""
    path = folder / "run.json"
    stored, versions = read_json(path) if path.exists() else {}, _versions()
    if not stored or _differences(stored, manifest):
        for name in ("summary.json", "report.html"):
            (folder / name).unlink(missing_ok=True)
    elif (folder / "summary.json").exists():
        return
    first, later = stored.get("versions", versions), stored.get("resumed_with", [])
    if versions not in (first, *later):
        later.append(versions)
        changed = ", ".join(name for name in versions if versions[name] != first.get(name))
        print(
            f"Note: {folder} began with other versions of {changed}, so its numbers may differ.",
            file=sys.stderr,
        )
    write_json(path, {**manifest, "versions": first, **({"resumed_with": later} if later else {})})


def _content(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if not path.name.startswith(".")]


def check(folder: Path, manifest: dict[str, Any], resume: bool, growable: Collection[str]) -> None:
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
    if manifest["command"] in ("analyze", "evaluate") and (folder / "summary.json").exists():
        raise InputError(
            f"the work in {folder} is finished, and its inputs may have changed. Choose a new folder"
        )
    changes = [
        f"{name} was {_brief(old)} and is now {_brief(new)}"
        for name, (old, new) in _differences(read_json(folder / "run.json"), manifest).items()
        if not (name in growable and None not in (old, new) and new > old)
    ]
    if changes:
        raise InputError(f"cannot resume {folder} with other settings: {'; '.join(changes[:4])}")


def _differences(stored: dict[str, Any], manifest: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    old, new = (
        {**part, **part.get("settings", {}), "settings": 0, "versions": 0, "resumed_with": 0}
        for part in (stored, manifest)
    )
    return {name: (old.get(name), new.get(name)) for name in {**old, **new} if old.get(name) != new.get(name)}


def _brief(value: Any) -> str:
    return "not given" if value is None else str(value)[:60]


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
