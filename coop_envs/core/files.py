"""Atomic writes, and files that say their format version."""

import hashlib
import json
import os
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from coop_envs.core.errors import InputError

FORMAT_VERSION = 1
TENSORS_READ = "coop_envs.read_tensors"
"""The audit event for a file that safetensors reads, which it does without Python's `open`."""


def write_atomically(path: Path, *content: bytes | memoryview | str) -> None:
    """Writes a file so that, after a crash, it holds all of its old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(part.encode() if isinstance(part, str) else part for part in content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    """Returns the SHA-256 hash of the file's content, in hexadecimal digits."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2, allow_nan=False)
    write_atomically(path, text + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """Reads a file from `write_json`, and refuses one of another format version."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    _check_version(path, content.pop("format_version", None) if isinstance(content, dict) else None)
    return dict(content)


def write_tensors(path: Path, tensors: dict[str, NDArray[Any]], notes: Mapping[str, object]) -> None:
    """Writes arrays and short texts in the safetensors format, which cannot hold code."""
    metadata = {name: str(value) for name, value in {**notes, "format_version": FORMAT_VERSION}.items()}
    # The library copies the data, and writes the metadata in a random order. So it lays out a file of one element
    # for each array, and the arrays go from where they are into that layout: equal results are equal files.
    layout = _header(
        safetensors.numpy.save({name: np.zeros(1, t.dtype) for name, t in tensors.items()}, metadata)
    )
    parts, end = [], 0
    for name in sorted(tensors, key=lambda name: layout[name]["data_offsets"]):
        array = np.asarray(tensors[name], tensors[name].dtype.newbyteorder("<"), order="C")
        layout[name] |= {"shape": array.shape, "data_offsets": (end, end + array.nbytes)}
        parts.append(array.reshape(-1).view(np.uint8).data)
        end += array.nbytes
    header = json.dumps(layout, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    header += b" " * (-len(header) % 8)
    write_atomically(path, len(header).to_bytes(8, "little"), header, *parts)


def _header(content: bytes) -> dict[str, Any]:
    """Returns the JSON header of a safetensors file, whose length its first eight bytes give."""
    return dict(json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")]))


def read_tensors(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    """Returns the arrays and the notes of a file from `write_tensors`."""
    sys.audit(TENSORS_READ, str(path.absolute()))
    try:
        with safetensors.safe_open(path, "numpy", backend="pread") as file:  # a map would hold it twice
            notes = dict(file.metadata() or {})
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is truncated, or is not a safetensors file ({error})") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    _check_version(path, notes.pop("format_version", None))
    return tensors, notes


def _check_version(path: Path, version: object) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise InputError(f"{path} has format_version {version}; this release reads version {FORMAT_VERSION}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
