"""Calls between pieces of code that are compiled apart, so that a main loop stays cached whatever plugs into it.

They share a record: a NamedTuple of ints and floats, in which an array is its address. Whoever packs a record
keeps its arrays alive, and never copies or stores it.
"""

import re
import struct
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.ccallback import CFunc
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import intrinsic

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import cached_by_label

COMPILE_ERRORS = (NumbaError, UnsupportedBytecodeError)


def pack(record: Any) -> Array:
    """Lays a NamedTuple of ints and floats out in an array, from whose address `unpack` reads it."""
    codes = ["d" if kind is float else "q" for kind in type(record).__annotations__.values()]
    return np.frombuffer(struct.pack("".join(codes), *record), np.int64).copy()


def address(array: Array) -> int:
    return int(array.ctypes.data)


def entry_point(
    function: Callable[..., Any],
    signature: Any,
    label: str | None = None,
    check: Callable[[Any], None] | None = None,
) -> Any:
    """Compiles a function with a numba signature, so that `call` reaches it by its `.address`.

    No exception can leave it. It is cached between processes if it has a `label` that stands for all that it reads.
    `check` may refuse newly compiled code, which then never reaches the cache.
    """
    types = (signature.args, signature.return_type)
    compiled = cached_by_label(
        function, label, lambda plain: CFunc(plain, types, {}, {"error_model": "numpy"})
    )
    save = compiled._cache.save_overload
    unsaved = []
    compiled._cache.save_overload = lambda *result: unsaved.append(result)
    compiled.compile()
    for result in unsaved:
        if check:
            check(compiled)
        save(*result)
    return compiled


def first_cause(error: Exception) -> str:
    """Returns the line of numba's long message that says what is wrong."""
    uncoloured = re.sub(r"\x1b\[\d*m", "", str(error))
    lines = (line.strip() for line in uncoloured.splitlines())
    return next(line for line in lines if line and not line.startswith("Failed in"))


@intrinsic  # type: ignore[untyped-decorator]
def at(typing_context: Any, place: Any, dtype: Any) -> tuple[Any, Any]:
    """In compiled code, turns an address into a pointer, as in `at(address, np.uint8)[index]`. No index is checked."""
    pointer = numba.types.CPointer(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(pointer))

    return pointer(numba.int64, dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def unpack(typing_context: Any, place: Any, record: Any) -> tuple[Any, Any]:
    """In compiled code, `unpack(address, RecordClass)` reads a packed NamedTuple. Unused fields cost nothing."""
    kinds = record.instance_class.__annotations__.values()
    fields = [numba.float64 if kind is float else numba.int64 for kind in kinds]
    result = numba.types.BaseTuple.from_types(fields, record.instance_class)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.inttoptr(values[0], ir.IntType(64).as_pointer())
        loaded = [builder.load(builder.gep(words, [ir.IntType(64)(i)])) for i in range(len(fields))]
        typed = map(builder.bitcast, loaded, map(context.get_value_type, fields))
        return context.make_tuple(builder, result, list(typed))

    return result(numba.int64, record), generate


@intrinsic  # type: ignore[untyped-decorator]
def call(typing_context: Any, place: Any, arguments: Any) -> tuple[Any, Any]:
    """In compiled code, `call(address, (a, b, ...))` calls an entry point whose arguments and result have one type."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = context.get_value_type(arguments.dtype)
        kind = ir.FunctionType(number, [number] * len(arguments))
        numbers = [builder.extract_value(values[1], index) for index in range(len(arguments))]
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), numbers)

    return arguments.dtype(numba.int64, arguments), generate
