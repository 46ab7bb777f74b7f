"""The decorator for compiled functions."""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_CACHED_PACKAGES = ("coop_envs", "coop_training")


@functools.cache
def _sources_digest(package: str) -> str:
    """A digest of all compiled code that a kernel of this package can call: its own package's, and this one's."""
    folders = {_folder_of("coop_envs"), _folder_of(package)}
    sources = (path.read_bytes() for folder in sorted(folders) for path in sorted(folder.rglob("*.py")))
    compiled = (text for text in sources if re.search(rb"@(kernel|inlined|intrinsic)|compile_afresh", text))
    return hashlib.sha256(b"".join(compiled)).hexdigest()


def _folder_of(package: str) -> Path:
    return Path(str(sys.modules[package].__file__)).parent


def _package_of(function: Any) -> str:
    return str(function.__module__).partition(".")[0]


class _Cache(FunctionCache):
    # numba watches a kernel's own file alone, and would miss a change in a function that it calls.
    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), _sources_digest(_package_of(self._py_func)))


class LabelledCache(FunctionCache):
    """For a closure whose name stands for its content. numba's own key would differ in each process."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return signature, codegen.magic_tuple(), _sources_digest("coop_envs")


def labelled_kernel(function: Function, label: str | None) -> Function:
    """`kernel` for a closure. It is cached only with a label, which must stand for all that it reads."""
    if label:
        function.__qualname__ = label
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    if label:
        with contextlib.suppress(RuntimeError):  # there is no folder to write to
            compiled._cache = LabelledCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compiles a small function into each kernel that calls it, so that the loop around it can be vectorised."""
    return cast(Function, numba.njit(error_model="numpy", forceinline=True)(function))


def kernel(function: Function) -> Function:
    """Compiles a function. It checks no index: its callers do.

    This package's kernels are cached between processes, until any file of it that holds compiled code changes. Other
    kernels may read or call anything, so each process compiles them anew.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    package = _package_of(function)
    if package in _CACHED_PACKAGES and Path(function.__code__.co_filename).is_relative_to(
        _folder_of(package)
    ):
        with contextlib.suppress(RuntimeError):  # there is no folder to write to
            compiled._cache = _Cache(function)
    return cast(Function, compiled)
