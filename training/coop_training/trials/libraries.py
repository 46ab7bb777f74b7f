"""Loads the libraries that a trial needs as quickly as it can, since every run waits for them."""

import builtins
import contextlib
import functools
import gc
import importlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

COMPILER = "torch._dynamo"


@functools.cache
def load() -> None:
    """Imports torch and RLlib on the worker alone, and keeps their lasting objects out of garbage collection."""
    gc.disable()
    try:
        import coop_training.configs  # noqa: F401

        gc.freeze()
    finally:
        gc.enable()


@contextlib.contextmanager
def without_torch_compiler() -> Iterator[None]:
    """Keeps torch from importing its compiler in a block that compiles nothing with it.

    Torch's optimisers import it only to tell it to leave them alone, and that takes a second.
    """
    import torch

    python_import = builtins.__import__

    def import_but_compiler(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if name == COMPILER and not fromlist and COMPILER not in sys.modules:
            return torch  # which is what `import torch._dynamo` binds
        return python_import(name, globals, locals, fromlist, level)

    vars(torch).setdefault("_dynamo", _IdleCompiler())  # importing the real one replaces it
    try:
        with (
            mock.patch.object(builtins, "__import__", import_but_compiler),
            # RLlib calls this. The public function would also tell the compiler.
            mock.patch.object(torch, "use_deterministic_algorithms", torch._C._set_deterministic_algorithms),
        ):
            yield
    finally:
        if isinstance(vars(torch)["_dynamo"], _IdleCompiler):
            del vars(torch)["_dynamo"]


class _IdleCompiler:
    """Stands in for torch's compiler until that is imported. Any use but the optimisers' two imports it."""

    def __getattr__(self, name: str) -> Any:
        if name in ("disable", "graph_break") and COMPILER not in sys.modules:
            return _unchanged
        return getattr(importlib.import_module(COMPILER), name)


def _unchanged(function: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Decorates a function with nothing, and may be called first with options alone."""
    return function or _unchanged
