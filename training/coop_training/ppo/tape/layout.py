"""Lays out a tape: its steps on separate buffers become instructions on one flat array, the memory."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.jit.lanes import CACHE_LINE
from coop_envs.jit.products import MARGIN
from coop_training.ppo.tape.elementwise import Op
from coop_training.ppo.tape.interpreter import AXES, INSTRUCTION, SCRATCH


class Buffer(NamedTuple):
    name: int
    size: int


class View(NamedTuple):
    buffer: Buffer
    start: int
    strides: tuple[int, ...]


class Step(NamedTuple):
    op: Op
    shape: tuple[int, ...]
    operands: tuple[View, ...]
    """The view of the result, and then those of its arguments."""


class Tape(NamedTuple):
    """A traced function, as instructions that read and write one flat float32 array, the memory."""

    instructions: Array
    inputs: Array
    """Where each input starts in the memory, which depends only on the sizes of the inputs before it."""
    outputs: Array
    constants: Array
    constants_start: int
    """Where in the memory the constants must be copied before each run."""
    size: int
    """The number of floats that the memory must hold."""


class UnsupportedError(Exception):
    """Raised for a computation that a tape cannot hold."""


def elementwise(op: Op, shape: Sequence[int], operands: Sequence[View]) -> Step:
    """Returns an elementwise step, with its axes merged where possible and ordered so that the inner loop is long."""
    leader = 1 if op == Op.ACCUMULATE else 0
    axes = [(size, [view.strides[axis] for view in operands]) for axis, size in enumerate(shape) if size != 1]
    merged: list[tuple[int, list[int]]] = []
    for size, strides in sorted(axes, key=lambda axis: -axis[1][leader]):
        outer = merged.pop()[0] if merged and merged[-1][1] == [size * stride for stride in strides] else 1
        merged.append((outer * size, strides))
    if len(merged) > AXES:
        raise UnsupportedError(f"{op.name} over {len(merged)} axes")
    if merged and merged[-1][0] < CACHE_LINE:
        merged.sort(key=lambda axis: axis[0])
    merged = [(1, [1] * len(operands))] * (AXES - len(merged)) + merged
    views = [view._replace(strides=tuple(axis[1][k] for axis in merged)) for k, view in enumerate(operands)]
    return Step(op, tuple(size for size, _ in merged), tuple(views))


def assemble(
    steps: Sequence[Step], inputs: Sequence[View], outputs: Sequence[View], constants: Mapping[Buffer, Array]
) -> Tape:
    """Gives each buffer a place in the memory, reusing those that are done with, and encodes the steps as a tape."""
    starts: dict[Buffer, int] = {}
    end = SCRATCH

    def append(buffer: Buffer) -> int:
        nonlocal end
        start = end
        end += -(-buffer.size // CACHE_LINE) * CACHE_LINE
        return start

    starts |= {view.buffer: append(view.buffer) for view in inputs}
    constants_start = end
    starts |= {buffer: append(buffer) for buffer in constants}
    values = np.zeros(end - constants_start, np.float32)
    for buffer, array in constants.items():
        values[starts[buffer] - constants_start :][: buffer.size] = array

    # A buffer takes the place of the last one of its size that is done with, which is still in the cache.
    kept = {*starts, *(view.buffer for view in outputs)}
    last_step = {view.buffer: index for index, step in enumerate(steps) for view in step.operands}
    free: dict[int, list[int]] = defaultdict(list)
    instructions = np.zeros(len(steps), INSTRUCTION)
    for index, (step, instruction) in enumerate(zip(steps, instructions, strict=True)):
        result = step.operands[0].buffer
        if result not in starts:
            starts[result] = free[result.size].pop() if free[result.size] else append(result)
        _encode(instruction, step, starts)
        for buffer in dict.fromkeys(view.buffer for view in step.operands):
            if last_step[buffer] == index and buffer not in kept:
                free[buffer.size].append(starts[buffer])

    def places(views: Sequence[View]) -> Array:
        return np.array([starts[view.buffer] + view.start for view in views])

    return Tape(instructions, places(inputs), places(outputs), values, constants_start, end + MARGIN)


def _encode(instruction: np.void, step: Step, starts: Mapping[Buffer, int]) -> None:
    instruction["op"] = step.op
    instruction["operands"] = len(step.operands)
    instruction["shape"][: len(step.shape)] = step.shape
    for index, view in enumerate(step.operands):
        instruction["starts"][index] = starts[view.buffer] + view.start
        instruction["strides"][index, : len(view.strides)] = view.strides
