"""Loads the libraries that a trial needs as quickly as it can, since every run waits for them."""

import functools
import gc


@functools.cache
def load() -> None:
    """Imports torch and RLlib on the worker alone, and keeps their lasting objects out of garbage collection."""
    gc.disable()
    try:
        import torch._dynamo  # noqa: F401 (the first optimizer would import it)

        import coop_training.configs  # noqa: F401

        gc.freeze()
    finally:
        gc.enable()
