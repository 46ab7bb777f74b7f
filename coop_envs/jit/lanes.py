"""Vector registers for compiled code. LLVM would not keep a product's tile in them by itself."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import inlined
from coop_envs.jit.native import at

Pointer = Any
"""A pointer to float32 numbers. Indexing it checks nothing, and it counts no references."""
_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8
"""The number of float32 values in one vector register."""
MASK_BITS = 64


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Vector{width}")
        self.width = width


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _floats(kind.width))


def _floats(width: int) -> ir.VectorType:
    return ir.VectorType(ir.FloatType(), width)


def _integers(values: list[int]) -> ir.Constant:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(values)), values)


def _address(builder: Any, pointer: Any, width: int) -> Any:
    return builder.bitcast(pointer, _floats(width).as_pointer())


def _read(builder: Any, pointer: Any, width: int) -> Any:
    return builder.load(_address(builder, pointer, width), align=4)


def _repeated(builder: Any, value: Any, width: int) -> Any:
    """Emits the LLVM instructions that fill a vector with one value."""
    one = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, _integers([0] * width))


def _emitting(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    """Returns what a numba intrinsic must: its signature, and a code generator that calls `emit`."""
    return signature, lambda context, builder, _, arguments: emit(builder, *arguments)


@inlined
def pointer_to(array: Array) -> Pointer:
    """Returns a pointer to the first number of a contiguous float32 array, which the caller keeps alive."""
    return at(array.ctypes.data, np.float32)


@intrinsic  # type: ignore[untyped-decorator]
def moved(_: Any, pointer: Pointer, count: int) -> Any:
    """Returns the pointer that lies `count` numbers further on."""
    return _emitting(pointer(pointer, types.int64), lambda builder, start, by: builder.gep(start, [by]))


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def load(_: Any, pointer: Pointer, width: Any) -> Any:
    """Reads `width` numbers into a vector. The width must be a constant."""
    lanes = width.literal_value
    return _emitting(_Vector(lanes)(pointer, width), lambda builder, start, _: _read(builder, start, lanes))


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, pointer: Pointer, vector: Any, count: int) -> Any:
    """Writes the vector's first `count` numbers. The memory of the others is read, and written back as it was."""
    width = vector.width

    def emit(builder: Any, start: Any, values: Any, count: Any) -> None:
        address = _address(builder, start, width)
        with builder.if_else(builder.icmp_signed(">=", count, count.type(width))) as (whole, part):
            with whole:
                builder.store(values, address, align=4)
            with part:
                limits = _repeated(builder, builder.trunc(count, ir.IntType(32)), width)
                wanted = builder.icmp_signed("<", _integers(list(range(width))), limits)
                builder.store(builder.select(wanted, values, _read(builder, start, width)), address, align=4)

    return _emitting(types.void(pointer, vector, types.int64), emit)


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(_: Any, total: Any, factor: float, vector: Any) -> Any:
    """Returns the vector `total + factor * vector`, from fused multiply-adds."""
    kind = _floats(total.width)

    def emit(builder: Any, sums: Any, number: Any, values: Any) -> Any:
        name = f"llvm.fmuladd.v{total.width}f32"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
        return builder.call(function, [_repeated(builder, number, total.width), values, sums])

    return _emitting(total(total, types.float32, vector), emit)


@intrinsic  # type: ignore[untyped-decorator]
def nonzero_bits(_: Any, pointer: Pointer) -> Any:
    """Returns a mask whose bits say which of the next `MASK_BITS` numbers are not zero. NaN is not zero."""

    def emit(builder: Any, start: Any) -> Any:
        flags = builder.fcmp_unordered("!=", _read(builder, start, MASK_BITS), _floats(MASK_BITS)(None))
        return builder.bitcast(flags, ir.IntType(MASK_BITS))

    return _emitting(types.uint64(pointer), emit)


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(_: Any, bits: int) -> Any:
    return _emitting(types.int64(types.uint64), lambda builder, value: builder.ctpop(value))


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_: Any, bits: int) -> Any:
    """Returns the position of the lowest bit that is set."""
    return _emitting(types.int64(types.uint64), lambda builder, value: builder.cttz(value, cgutils.true_bit))


@intrinsic  # type: ignore[untyped-decorator]
def transpose_block(_: Any, target: Pointer, target_stride: int, source: Pointer, source_stride: int) -> Any:
    """Transposes a square block of side `LANES`, by interleaving its upper and lower rows log2(LANES) times."""
    half = LANES // 2
    zipped = [lane + row * LANES for lane in range(LANES) for row in range(2)]

    def emit(builder: Any, out: Any, out_stride: Any, start: Any, stride: Any) -> None:
        def row(pointer: Any, step: Any, index: int) -> Any:
            return builder.gep(pointer, [builder.mul(step, step.type(index))])

        rows = [_read(builder, row(start, stride, index), LANES) for index in range(LANES)]
        for _ in range(half.bit_length()):
            rows = [
                builder.shuffle_vector(upper, lower, _integers(order))
                for upper, lower in zip(rows[:half], rows[half:], strict=True)
                for order in (zipped[:LANES], zipped[LANES:])
            ]
        for index, values in enumerate(rows):
            builder.store(values, _address(builder, row(out, out_stride, index), LANES), align=4)

    return _emitting(types.void(target, types.int64, source, types.int64), emit)


CACHE_LINE = 16
"""The number of float32 values in a line of the processor's cache."""


def new_memory(size: int) -> Array:
    """Returns an array of float32 zeros that begins at a line of the processor's cache."""
    memory = np.zeros(size + CACHE_LINE, np.float32)
    return memory[-memory.ctypes.data // memory.itemsize % CACHE_LINE :][:size]
