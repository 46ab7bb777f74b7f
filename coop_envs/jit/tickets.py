"""Shares tasks among threads inside compiled code, where Python's locks would take longer than a task.

Tasks come in phases of equal size, and none starts before all tasks of the earlier phases are finished. A thread takes
a task only when it can start, so a thread that the system has put aside holds up the others as little as possible.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import inlined

ALL_DONE, NONE_READY = -1, -2
_TAKEN, _FINISHED = 0, 1
_PATIENCE = 500_000
"""How often a thread looks for a task before it rests. That takes a fraction of a millisecond."""


def new_tickets() -> Array:
    """Returns the counters that the threads of one job share."""
    return np.zeros(2, np.int64)


def until_done(work: Callable[[], bool]) -> None:
    """Calls `work` until it returns True, and in between lets other threads and processes have the core."""
    while not work():
        time.sleep(1e-5)


@inlined
def take_task(tickets: Array, tasks_per_phase: int, phases: int) -> int:
    """Returns the number of the task to do next, or `ALL_DONE`, or `NONE_READY` if none could start for a while."""
    for _ in range(_PATIENCE):
        finished = _read(tickets, _FINISHED)
        if finished == tasks_per_phase * phases:
            return ALL_DONE
        task: int = _read(tickets, _TAKEN)
        if task < (finished // tasks_per_phase + 1) * tasks_per_phase and _count_up(tickets, _TAKEN, task):
            return task
    return NONE_READY


@inlined
def finish_task(tickets: Array) -> None:
    while not _count_up(tickets, _FINISHED, _read(tickets, _FINISHED)):
        pass


def _counter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@intrinsic  # type: ignore[untyped-decorator]
def _read(_: Any, counters: Any, index: int) -> Any:
    """Reads a counter, and from then on sees all that was written before another thread raised it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, values), "acquire", 8)

    return types.int64(counters, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _count_up(_: Any, counters: Any, index: int, expected: int) -> Any:
    """Adds 1 to a counter if it still has the expected value, and returns whether it had."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        raised = builder.add(values[2], values[2].type(1))
        outcome = builder.cmpxchg(_counter(context, builder, signature, values), values[2], raised, "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.int64, types.int64), generate
