"""Watches which files a user's code reads, so that a change in one of them is noticed later."""

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from coop_envs.core.files import TENSORS_READ, file_digest
from coop_envs.user_code.origins import is_loaded_by_us, is_users_file, is_users_module, task_packages

_NUMBA_CACHES = (".nbi", ".nbc")


@dataclass(eq=False)
class Reads:
    """The files that users' code has opened inside a `watching` block."""

    in_imports: bool
    """Whether to follow all of the user's modules. Otherwise, those of an ordinary `import` are left out, because
    they run only once in a process."""
    opened: dict[str, str] = field(default_factory=dict)
    """By absolute path, the digest that each file had when it was first read."""
    written: set[str] = field(default_factory=set)

    @property
    def digests(self) -> dict[str, str]:
        """The digests of the inputs. A file that the code also writes, such as a log, is no input."""
        return {path: digest for path, digest in self.opened.items() if path not in self.written}

    def add(self, path: str) -> None:
        """Notes the digest of a file, unless it has been read before."""
        if path not in self.opened and Path(path).is_file():
            self.opened[path] = ""  # because taking the digest opens the file, and so comes here again
            self.opened[path] = _short_digest(Path(path))


_UNDER_WAY: list[Reads] = []


@contextlib.contextmanager
def watching(in_imports: bool) -> Iterator[Reads]:
    """Notes the files that users' code opens, itself or through a library, for the length of the block."""
    _listen()
    reads = Reads(in_imports)
    _UNDER_WAY.append(reads)
    try:
        yield reads
    finally:
        _UNDER_WAY.remove(reads)


def _short_digest(path: Path) -> str:
    """Returns the first twelve hexadecimal digits of the file's SHA-256 hash."""
    return file_digest(path)[:12]


def edited(digests: Iterable[tuple[str, str]]) -> list[str]:
    """Returns those of the paths whose files no longer have these digests. A file that is gone is passed over."""
    return sorted(
        {path for path, digest in digests if Path(path).is_file() and _short_digest(Path(path)) != digest}
    )


@functools.cache
def _listen() -> None:
    task_packages()  # now, because it opens files, which would call the hook again
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    """The audit hook, which Python calls for every file that is opened."""
    if event == TENSORS_READ and is_users_file(arguments[0]):  # an agent's file, whoever reads it
        for reads in _UNDER_WAY:
            reads.add(arguments[0])
    if event != "open" or not _UNDER_WAY or isinstance(arguments[0], int):
        return
    file, _, flags = arguments
    path = os.path.abspath(os.fsdecode(file))  # noqa: PTH100
    if path.endswith(".pyc") and "__pycache__" in path:
        try:
            path = importlib.util.source_from_cache(path)
        except ValueError:  # another tool's cache, such as pytest's
            return
    if path.endswith(_NUMBA_CACHES) or not is_users_file(path):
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
        file = frame.f_code.co_filename
        is_users = is_users_module(module) and (is_users_file(file) or not Path(file).is_absolute())
        if is_loaded_by_us(module) or (in_imports and is_users):
            return True
        reads_a_module = frame.f_code.co_name == "get_code" and not in_imports
        shows_a_warning = module == "linecache"
        if frame.f_code.co_name == "<module>" or reads_a_module or shows_a_warning:
            return False
        frame = frame.f_back
    return False
