"""A pool of threads whose matrix products each use one core, so that no number depends on how many there are."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")


class Threads:
    """Runs work side by side. Use it within `one_core_per_product`."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count, initializer=_prepare_thread)

    def map(self, function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
        """Returns the function's results for the arguments, which are given as for Python's `map`."""
        return list(self._pool.map(function, *arguments))

    def together(self, work: Callable[[], None], most: int) -> None:
        """Calls `work` in this thread, and in each that is idle meanwhile, up to `most` threads in all."""
        helpers = [self._pool.submit(work) for _ in range(min(most, self.count) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def _prepare_thread() -> None:
    torch.set_num_threads(1)  # or a new thread's first products would use every core, and round differently
    torch.set_flush_denormal(True)  # the penalty drives weights towards denormals, which are slow
