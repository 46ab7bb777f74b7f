"""The tape's operations, and the loops of those that work element by element."""

from enum import IntEnum, auto

import numba
import numpy as np

from coop_envs.jit.activations import ONE, exp, sigmoid, tanh
from coop_envs.jit.kernels import inlined
from coop_envs.jit.lanes import Pointer
from coop_envs.jit.products import Matrix, element


class Op(IntEnum):
    """The tape's operations. Each computes its first operand from up to three others, called a, b and c."""

    COPY = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    AT_MOST = auto()
    AT_LEAST = auto()
    LESS = auto()
    LESS_OR_EQUAL = auto()
    EQUAL = auto()
    WHERE = auto()
    ADD_PRODUCT = auto()
    LERP = auto()
    SIGN = auto()
    TRUNCATE = auto()
    SQRT = auto()
    EXP = auto()
    SIGMOID = auto()
    TANH = auto()
    SIGMOID_BACKWARD = auto()
    TANH_BACKWARD = auto()
    ACCUMULATE = auto()
    """Adds a to the result, whose stride is 0 along the axes that are summed."""
    MATMUL = auto()
    TRANSPOSE = auto()
    LOG_SOFTMAX = auto()
    ADD_EMBEDDINGS = auto()
    ADD_TO_EMBEDDINGS = auto()
    GRU_STEP = auto()
    GRU_STEP_BACKWARD = auto()


@numba.njit(fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def total(a: Pointer, count: int) -> np.float32:
    result = np.float32(0)
    for i in range(count):
        result += a[i]
    return result


@inlined
def log_softmax(out: Matrix, a: Matrix, rows: int, columns: int, largest: Pointer, sums: Pointer) -> None:
    """Computes the log-softmax down each column of `a`. `largest` and `sums` are room for a number per column."""
    for i in range(columns):
        largest[i] = a.first[i]
        sums[i] = 0
    for row in range(1, rows):
        logits = element(a, row, 0)
        for i in range(columns):
            largest[i] = max(largest[i], logits[i])
    for row in range(rows):
        logits = element(a, row, 0)
        for i in range(columns):
            sums[i] += exp(logits[i] - largest[i])
    for i in range(columns):
        sums[i] = np.log(sums[i])
    for row in range(rows):
        logits, result = element(a, row, 0), element(out, row, 0)
        for i in range(columns):
            result[i] = logits[i] - largest[i] - sums[i]


@inlined
def apply(op: int, out: Pointer, a: Pointer, b: Pointer, c: Pointer, count: int) -> None:
    """Computes `count` adjacent results from a, b and c. Each operation has its own loop, which LLVM can vectorise."""
    if op == Op.COPY:
        for i in range(count):
            out[i] = a[i]
    elif op == Op.ADD:
        for i in range(count):
            out[i] = a[i] + b[i]
    elif op == Op.SUBTRACT:
        for i in range(count):
            out[i] = a[i] - b[i]
    elif op == Op.MULTIPLY:
        for i in range(count):
            out[i] = a[i] * b[i]
    elif op == Op.DIVIDE:
        for i in range(count):
            out[i] = a[i] / b[i]
    elif op == Op.AT_MOST:
        for i in range(count):
            out[i] = np.minimum(a[i], b[i])
    elif op == Op.AT_LEAST:
        for i in range(count):
            out[i] = np.maximum(a[i], b[i])
    elif op == Op.LESS:
        for i in range(count):
            out[i] = np.float32(a[i] < b[i])
    elif op == Op.LESS_OR_EQUAL:
        for i in range(count):
            out[i] = np.float32(a[i] <= b[i])
    elif op == Op.EQUAL:
        for i in range(count):
            out[i] = np.float32(a[i] == b[i])
    elif op == Op.WHERE:
        for i in range(count):
            out[i] = b[i] if a[i] else c[i]
    elif op == Op.ADD_PRODUCT:
        for i in range(count):
            out[i] = a[i] + b[i] * c[i]
    elif op == Op.LERP:
        for i in range(count):
            out[i] = a[i] + c[i] * (b[i] - a[i])
    elif op == Op.SIGN:
        for i in range(count):
            out[i] = np.float32(a[i] > 0) - np.float32(a[i] < 0)
    elif op == Op.TRUNCATE:
        for i in range(count):
            out[i] = np.trunc(a[i])
    elif op == Op.SQRT:
        for i in range(count):
            out[i] = np.sqrt(a[i])
    elif op == Op.EXP:
        for i in range(count):
            out[i] = exp(a[i])
    elif op == Op.SIGMOID:
        for i in range(count):
            out[i] = sigmoid(a[i])
    elif op == Op.TANH:
        for i in range(count):
            out[i] = tanh(a[i])
    elif op == Op.SIGMOID_BACKWARD:
        for i in range(count):
            out[i] = a[i] * (ONE - b[i]) * b[i]
    elif op == Op.TANH_BACKWARD:
        for i in range(count):
            out[i] = a[i] * (ONE - b[i] * b[i])
    elif op == Op.ACCUMULATE:
        for i in range(count):
            out[i] += a[i]
