"""Records the files that a user's code reads, so that a change in one of them is noticed later."""

import contextlib
import functools
import hashlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from coop_envs.core.files import TENSORS_READ

LOADED_PACKAGE = "coop_envs.user_code.loader"
"""The package under which users' files are imported."""
OUR_PACKAGES = ("coop_envs", "coop_training", "coop_analysis", "coop_studies")
_INSTALLED_FOLDERS = (
    *("/proc", "/sys", "/etc", "/usr/share"),
    sysconfig.get_path("stdlib"),
    *(str(Path(str(spec.origin)).parent) for spec in map(importlib.util.find_spec, OUR_PACKAGES) if spec),
)
_NUMBA_CACHES = (".nbi", ".nbc")


@dataclass(eq=False)
class Reads:
    """The files that users' code has opened while `recording` was under way."""

    in_imports: bool
    """Whether to record what happens in an ordinary `import`, which is done only once in a process."""
    opened: dict[str, str] = field(default_factory=dict)
    """By absolute path, the digest that each file had when it was first read."""
    written: set[str] = field(default_factory=set)

    @property
    def digests(self) -> dict[str, str]:
        """The digests of the inputs. A file that the code also writes, such as a log, is no input."""
        return {path: digest for path, digest in self.opened.items() if path not in self.written}

    def add(self, path: str) -> None:
        if path not in self.opened and Path(path).is_file():
            self.opened[path] = ""  # because taking the digest opens the file, and so comes here again
            self.opened[path] = file_digest(Path(path))


_UNDER_WAY: list[Reads] = []


@contextlib.contextmanager
def recording(in_imports: bool) -> Iterator[Reads]:
    """Records the files that users' code opens, itself or through a library, for the length of the block."""
    _listen()
    reads = Reads(in_imports)
    _UNDER_WAY.append(reads)
    try:
        yield reads
    finally:
        _UNDER_WAY.remove(reads)


def file_digest(path: Path) -> str:
    """Twelve hexadecimal digits that follow from the file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def is_users_module(name: str | None) -> bool:
    """Whether the module is a script, a notebook or a user's file, and not part of an installed library."""
    if name == "__main__" or is_loaded_by_us(name):
        return True
    if not name or name.partition(".")[0] in OUR_PACKAGES:
        return False
    file = getattr(sys.modules.get(name), "__file__", None)
    return file is not None and file.endswith(".py") and not _is_installed(file)


def is_loaded_by_us(name: str | None) -> bool:
    """Whether the module is a file that was named as `FILE.py:NAME`, or one that lies beside it."""
    return str(name).startswith(f"{LOADED_PACKAGE}.")


def _is_installed(path: str) -> bool:
    if "site-packages" in path or "dist-packages" in path:
        return True
    return any(path.startswith(folder + os.sep) for folder in _INSTALLED_FOLDERS)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == TENSORS_READ and not _is_installed(arguments[0]):  # an agent's file, whoever reads it
        for reads in _UNDER_WAY:
            reads.add(arguments[0])
    if event != "open" or not _UNDER_WAY or isinstance(arguments[0], int):
        return
    file, _, flags = arguments
    path = os.path.abspath(os.fsdecode(file))  # noqa: PTH100
    if path.endswith(".pyc") and "__pycache__" in path:
        path = importlib.util.source_from_cache(path)
    if path.endswith(_NUMBA_CACHES) or _is_installed(path):
        return
    for reads in _UNDER_WAY:
        if not _is_for_users_code(sys._getframe(1), reads.in_imports):
            continue
        if flags & (os.O_WRONLY | os.O_RDWR):
            reads.written.add(path)
        else:
            with contextlib.suppress(OSError):  # the user's own call will fail, and say why
                reads.add(path)


def _is_for_users_code(frame: FrameType | None, in_imports: bool) -> bool:
    """Whether a user's code made this call. What a library reads for itself as it is imported does not count."""
    while frame:
        module = frame.f_globals.get("__name__")
        if is_loaded_by_us(module):
            return True
        if in_imports and is_users_module(module) and not _is_installed(frame.f_code.co_filename):
            return True
        reads_a_module = frame.f_code.co_name == "get_code" and not in_imports
        shows_a_warning = module == "linecache"
        if frame.f_code.co_name == "<module>" or reads_a_module or shows_a_warning:
            return False
        frame = frame.f_back
    return False
