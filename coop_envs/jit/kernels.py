"""The decorators that compile functions with numba, and their cache."""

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
    """Returns a digest of all compiled code that a kernel of this package can call, there or in `coop_envs`."""
    folders = {_folder_of("coop_envs"), _folder_of(package)}
    sources = (path.read_bytes() for folder in sorted(folders) for path in sorted(folder.rglob("*.py")))
    compiled = (text for text in sources if re.search(rb"@(kernel|inlined|intrinsic)|compile_afresh", text))
    return hashlib.sha256(b"".join(compiled)).hexdigest()


def _folder_of(package: str) -> Path:
    return Path(str(sys.modules[package].__file__)).parent


def _package_of(function: Any) -> str:
    return str(function.__module__).partition(".")[0]


class _Cache(FunctionCache):
    """numba's cache watches a kernel's own file alone. This one also notices a change in a kernel that it calls."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._sources = _sources_digest(_package_of(function))

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), self._sources)


class _LabelledCache(_Cache):
    """The cache of a closure whose name stands for its content. numba's own key would differ in each process."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return signature, codegen.magic_tuple(), self._sources


def cached_by_label(function: Any, label: str | None, compiler: Callable[[Any], Any]) -> Any:
    """Passes a closure to a numba compiler, and caches the result under a label that stands for all that it reads."""
    function.__qualname__ = label or function.__qualname__
    compiled = compiler(function)
    if label:
        with contextlib.suppress(RuntimeError):  # there is no folder to write to
            compiled._cache = _LabelledCache(function)
    return compiled


def labelled_kernel(function: Function, label: str | None) -> Function:
    """Compiles a closure as `kernel` does. It is cached only with a label, which must stand for all that it reads."""
    return cast(Function, cached_by_label(function, label, numba.njit(nogil=True, error_model="numpy")))


def inlined(function: Function) -> Function:
    """Compiles a small function into each kernel that calls it, so that the loop around it can be vectorised."""
    return cast(Function, numba.njit(error_model="numpy", forceinline=True)(function))


def kernel(function: Function) -> Function:
    """Compiles a function of numbers and arrays with numba. The result checks no index, so its callers must.

    Our own kernels are cached between processes. Yours may read or call anything, so each process compiles them anew.

    Args:
        function: A function that numba can compile.

    Returns:
        The compiled function, which runs without Python's lock.

    Example:
        >>> kernel(lambda catch, price: catch * price)(2.0, 1.5)
        3.0
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    package = _package_of(function)
    file = Path(function.__code__.co_filename)
    if package in _CACHED_PACKAGES and file.is_relative_to(_folder_of(package)):
        with contextlib.suppress(RuntimeError):  # there is no folder to write to
            compiled._cache = _Cache(function)
    return cast(Function, compiled)
