"""Users' strategies, compiled and called by address, so that the main loop stays compiled and cached."""

import math
import runpy
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core.errors import NumbaError
from numba.extending import intrinsic

from coop_envs.errors import InputError
from coop_envs.group_pd.repertoire import ARGUMENTS, IN_A_FILE, UNSTORED, check_function, digest, name_of

_NUMBERS = (numba.float64,) * len(ARGUMENTS)
_COMPILED: dict[Any, Any] = {}
"""Kept for good, so that the addresses stay valid."""


def address_of(strategy: Any) -> int:
    if strategy not in _COMPILED:
        _COMPILED[strategy] = _compile(strategy if callable(strategy) else _load(strategy))
    return int(_COMPILED[strategy].address)


def _load(strategy: str) -> Any:
    parts = IN_A_FILE.fullmatch(strategy)
    if strategy.startswith(UNSTORED) or not parts:
        raise InputError(f"the strategy {name_of(strategy)} was a Python function, which a file cannot hold")
    path = Path(parts["path"])
    try:
        if digest(path) != parts["digest"]:
            raise ValueError("the file has changed since this run began")
        names = runpy.run_path(str(path))
        if parts["name"] not in names:
            raise ValueError("it defines no such function")
        return check_function(names[parts["name"]])
    except Exception as error:  # the user's own code may raise anything
        raise InputError(f"cannot load the strategy {parts['name']} from {path}: {error}") from None


def _compile(function: Any) -> Any:
    rule = numba.njit(error_model="numpy", boundscheck=True)(function)

    def guarded(level: float, mean: float, payoff: float, progress: float, chance: float) -> float:
        try:
            return float(rule(level, mean, payoff, progress, chance) + 0.0)
        except Exception:  # it cannot cross a C call, where it would become a silent 0
            return math.nan

    try:
        rule.compile(_NUMBERS)
        return numba.cfunc(numba.float64(*_NUMBERS))(guarded)
    except (NumbaError, numba.core.errors.UnsupportedBytecodeError) as error:
        lines = [
            line for line in str(error).splitlines() if line.strip() and not line.startswith("Failed in")
        ]
        raise InputError(
            f"the strategy {function.__name__} must return a number, in code that numba can compile: {lines[0]}"
        ) from None


@intrinsic  # type: ignore[untyped-decorator]
def call(typing_context: Any, address: Any, arguments: Any) -> tuple[Any, Any]:
    """In compiled code, `call(address, (level, mean, payoff, progress, chance))`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * len(ARGUMENTS))
        numbers = [builder.extract_value(values[1], index) for index in range(len(ARGUMENTS))]
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), numbers)

    return numba.float64(numba.uint64, numba.types.UniTuple(numba.float64, len(ARGUMENTS))), generate
