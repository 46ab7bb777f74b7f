"""Atomic writes, and JSON files that say their format version."""

import json
import os
from pathlib import Path
from typing import Any

from coop_envs.errors import InputError

FORMAT_VERSION = 1


def write_atomically(path: Path, content: bytes | str) -> None:
    """After a crash, `path` holds all of its old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2, allow_nan=False)
    write_atomically(path, text + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    check_version(path, content.pop("format_version", None) if isinstance(content, dict) else None)
    return dict(content)


def check_version(path: Path, version: object) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise InputError(f"{path} has format_version {version}; this release reads version {FORMAT_VERSION}")
