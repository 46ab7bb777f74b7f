"""Loads the libraries that a trial needs as quickly as it can, since every run waits for them."""

import contextlib
import functools
import gc
import importlib
import sys
import types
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

    if COMPILER not in sys.modules:
        sys.modules[COMPILER] = vars(torch)["_dynamo"] = _IdleCompiler(COMPILER)
    try:
        # RLlib calls this. The public function would also tell the compiler.
        with mock.patch.object(torch, "use_deterministic_algorithms", torch._C._set_deterministic_algorithms):
            yield
    finally:
        _remove_idle_compiler()


class _IdleCompiler(types.ModuleType):
    """Stands in for torch's compiler while nothing is compiled. Any other use of it imports the real one."""

    def disable(self, function: Any = None, *args: Any, **kwargs: Any) -> Any:
        return function or self.disable

    def graph_break(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name == "__file__":  # `inspect` asks every loaded module for this
            raise AttributeError(name)
        _remove_idle_compiler()
        return getattr(importlib.import_module(COMPILER), name)


def _remove_idle_compiler() -> None:
    if isinstance(sys.modules.get(COMPILER), _IdleCompiler):
        del sys.modules[COMPILER], vars(sys.modules["torch"])["_dynamo"]
