"""A run's one checkpoint, replaced atomically."""

import os
import shutil
from pathlib import Path
from typing import Any


def latest(folder: Path) -> Path | None:
    return max(folder.glob("iteration_*"), default=None)


def save(algorithm: Any, folder: Path) -> None:
    """A checkpoint gets its name only when it is whole, and only then does the older one go."""
    partial, target = folder / "partial", folder / f"iteration_{len(algorithm.history):09d}"
    if not target.exists():
        shutil.rmtree(partial, ignore_errors=True)
        algorithm.save_to_path(partial)
        for path in filter(Path.is_file, partial.rglob("*")):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        partial.rename(target)
    for older in set(folder.glob("iteration_*")) - {target}:
        shutil.rmtree(older)
