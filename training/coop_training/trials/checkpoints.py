"""A run's one checkpoint, replaced atomically and checked before it is used."""

import contextlib
import os
import pickle
import pickletools
import shutil
from pathlib import Path
from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.core.files import file_digest, read_json, write_json
from coop_envs.running.run_code import RunCode, can_go_on_from

DIGESTS = "digests.json"
STATE_FILES = "*state.pkl"
"""Resuming reads these alone, so damage to any other file of a checkpoint does no harm."""
ESSENTIAL = (
    "algorithm_state.pkl",
    "learner_group/learner/state.pkl",
    "learner_group/learner/rl_module/*/module_state.pkl",
)


def latest(folder: Path) -> Path | None:
    return max(folder.glob("iteration_*"), default=None)


def save(algorithm: Any, folder: Path, code: RunCode) -> None:
    """Writes a checkpoint into `folder`. It gets its name when it is whole, and only then does the older one go."""
    partial = folder / "partial"
    target = folder / f"iteration_{len(algorithm.history):09d}"
    if not target.exists():
        shutil.rmtree(partial, ignore_errors=True)
        algorithm.save_to_path(partial)
        code.save(partial)
        digests = {
            path.relative_to(partial).as_posix(): file_digest(path) for path in partial.rglob(STATE_FILES)
        }
        write_json(partial / DIGESTS, {"sha256": digests})
        for path in filter(Path.is_file, partial.rglob("*")):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        partial.rename(target)
    for older in set(folder.glob("iteration_*")) - {target}:
        shutil.rmtree(older)


def restore(algorithm: Any, folder: Path, code: RunCode | None = None) -> None:
    """Brings `algorithm` to the state of the checkpoint in `folder`, if there is one."""
    if not (checkpoint := latest(folder)):
        return
    check(folder)
    if not can_go_on_from(checkpoint):  # training from the start gives the same numbers
        return
    try:
        algorithm.restore_from_path(checkpoint)
    except Exception:
        if not _stored_digests(checkpoint):  # the check could then see only the files' structure
            for path in checkpoint.rglob(STATE_FILES):
                try:
                    pickle.loads(path.read_bytes())
                except Exception as error:
                    raise _refusal(checkpoint, path, f"cannot be loaded ({error})") from None
        raise
    if code:
        code.restore(checkpoint)


def check(folder: Path) -> None:
    """Refuses the checkpoint in `folder`, if there is one and it is damaged. Runs none of its code."""
    if not (checkpoint := latest(folder)):
        return
    digests = _stored_digests(checkpoint)
    for name in digests or _expected_files(checkpoint):
        path = checkpoint / name
        if not path.is_file():
            raise _refusal(checkpoint, path, "is missing")
        whole = file_digest(path) == digests[name] if digests else _is_whole_pickle(path)
        if not whole:
            raise _refusal(checkpoint, path, "is truncated or damaged")


def _refusal(checkpoint: Path, path: Path, fault: str) -> InputError:
    return InputError(
        f"{path} {fault}.\nPut back a good copy, or delete the folder {checkpoint}: "
        "--resume then trains this run again from its start, to the same numbers"
    )


def _stored_digests(checkpoint: Path) -> dict[str, str]:
    """Returns the digests of a checkpoint's state files. There are none if it is old, or their file is damaged."""
    with contextlib.suppress(InputError):
        return dict(read_json(checkpoint / DIGESTS).get("sha256", {}))
    return {}


def _expected_files(checkpoint: Path) -> list[str]:
    """Returns the state files that a checkpoint without digests must have. RLlib would pass over a missing one."""
    names = [path.relative_to(checkpoint).as_posix() for path in checkpoint.rglob(STATE_FILES)]
    for component in checkpoint.glob("*/**/class_and_ctor_args.pkl"):
        state = "module_state.pkl" if "rl_module" in component.relative_to(checkpoint).parts else "state.pkl"
        names.append(component.with_name(state).relative_to(checkpoint).as_posix())
    return names + [pattern for pattern in ESSENTIAL if not any(checkpoint.glob(pattern))]


def _is_whole_pickle(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            for _ in pickletools.genops(file):
                pass
        except (ValueError, MemoryError):  # a damaged length may ask for any amount
            return False
    return True
