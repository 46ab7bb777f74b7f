"""Runs a tape's instructions on one flat array, its memory."""

import numpy as np

from coop_envs.core.arrays import Array, Record
from coop_envs.jit.embeddings import add_embeddings, add_to_embeddings
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.lanes import Pointer, moved, pointer_to
from coop_envs.jit.products import Matrix, multiply, transpose
from coop_training.ppo.tape.elementwise import Op, apply, log_softmax, total
from coop_training.ppo.tape.gru import gru_step, gru_step_backward

AXES = 3
OPERANDS = 5
INSTRUCTION = np.dtype(
    [
        ("op", np.int64),
        ("operands", np.int64),
        ("shape", np.int64, AXES),
        ("starts", np.int64, OPERANDS),
        ("strides", np.int64, (OPERANDS, AXES)),
    ]
)
"""The first operand is the result. A GRU's steps change one more. Starts and strides count numbers of the memory."""
_CHUNK = 1024
"""The most numbers in one elementwise loop, so that copies of its operands stay in the nearest cache."""
SCRATCH = OPERANDS * _CHUNK
"""The memory begins with room for those copies."""


@kernel
def run(instructions: Array, array: Array) -> None:
    """Carries out each instruction in turn on `array`, which is the tape's memory."""
    memory = pointer_to(array)
    for step in instructions:
        out = _matrix(memory, step, 0)
        a = _matrix(memory, step, 1)
        if step.op == Op.MATMUL:
            rows, columns, inner_size = step.shape
            multiply(out, a, _matrix(memory, step, 2), _matrix(memory, step, 3), rows, columns, inner_size)
        elif step.op == Op.ADD_EMBEDDINGS:
            rows, columns, entries = step.shape
            add_embeddings(
                out, a, _matrix(memory, step, 2).first, _matrix(memory, step, 3), rows, entries, columns
            )
        elif step.op == Op.ADD_TO_EMBEDDINGS:
            rows, columns, entries = step.shape
            values = _matrix(memory, step, 3)
            add_to_embeddings(out, a, _matrix(memory, step, 2).first, values, rows, entries, columns)
        elif step.op == Op.TRANSPOSE:
            transpose(out, a, step.shape[0], step.shape[1])
        elif step.op == Op.LOG_SOFTMAX:
            for start in range(0, step.shape[1], _CHUNK):
                result = Matrix(moved(out.first, start), out.stride)
                logits = Matrix(moved(a.first, start), a.stride)
                columns = min(step.shape[1] - start, _CHUNK)
                log_softmax(result, logits, step.shape[0], columns, memory, moved(memory, _CHUNK))
        elif step.op in (Op.GRU_STEP, Op.GRU_STEP_BACKWARD):
            _gru_rows(memory, step)
        else:
            for outer in range(step.shape[0]):
                for middle in range(step.shape[1]):
                    for inner in range(0, step.shape[2], _CHUNK):
                        _elementwise_chunk(
                            memory, step, (outer, middle, inner), min(step.shape[2] - inner, _CHUNK)
                        )


@inlined
def _matrix(memory: Pointer, step: Record, operand: int) -> Matrix:
    return Matrix(moved(memory, step.starts[operand]), step.strides[operand, 0])


@inlined
def _gru_rows(memory: Pointer, step: Record) -> None:
    """Carries out a GRU's step, or its gradient, for each row of the operands."""
    for row in range(step.shape[0]):
        out = moved(memory, _place(step, 0, (row, 0, 0)))
        gates = moved(memory, _place(step, 1, (row, 0, 0)))
        b = moved(memory, _place(step, 2, (row, 0, 0)))
        c = moved(memory, _place(step, 3, (row, 0, 0)))
        if step.op == Op.GRU_STEP:
            gru_step(out, gates, b, c, step.shape[2])
        else:
            gru_step_backward(out, gates, b, c, moved(memory, _place(step, 4, (row, 0, 0))), step.shape[2])


@inlined
def _place(step: Record, operand: int, index: tuple[int, int, int]) -> int:
    """Returns where in the memory an instruction's operand has the element with this index."""
    place: int = step.starts[operand]
    for axis in range(AXES):
        place += index[axis] * step.strides[operand, axis]
    return place


@inlined
def _elementwise_chunk(memory: Pointer, step: Record, index: tuple[int, int, int], count: int) -> None:
    """Carries out an elementwise instruction on `count` elements along its last axis, from `index` on."""
    a = _adjacent(memory, step, 1, index, count)
    b = _adjacent(memory, step, 2, index, count)
    c = _adjacent(memory, step, 3, index, count)
    out = moved(memory, _place(step, 0, index))
    stride = step.strides[0, -1]
    if stride == 0:
        out[0] += total(a, count)
    elif stride != 1 and step.op == Op.ACCUMULATE:
        for i in range(count):
            out[i * stride] += a[i]
    else:
        apply(step.op, out if stride == 1 else memory, a, b, c, count)
        if stride != 1:
            for i in range(count):
                out[i * stride] = memory[i]


@inlined
def _adjacent(
    memory: Pointer, step: Record, operand: int, index: tuple[int, int, int], count: int
) -> Pointer:
    """Points to `count` elements of an operand, or to a copy where gaps or overlap with the result would be slow."""
    copy = moved(memory, operand * _CHUNK)
    if operand >= step.operands:
        return copy
    source = moved(memory, _place(step, operand, index))
    stride = step.strides[operand, -1]
    if stride == 1 and step.starts[operand] != step.starts[0]:
        return source
    if stride == 1:
        for i in range(count):
            copy[i] = source[i]
    elif stride == 0:
        value = source[0]
        for i in range(count):
            copy[i] = value
    else:
        for i in range(count):
            copy[i] = source[i * stride]
    return copy
