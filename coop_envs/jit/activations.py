"""The exponential, sigmoid and tanh of float32 numbers, in forms that LLVM can vectorise."""

import math

import numba
import numpy as np

from coop_envs.jit.kernels import inlined

ONE = np.float32(1)
_TWO = np.float32(2)
_LOG2_E = np.float32(1 / math.log(2))
_LOG_2_HEAD = np.float32(355 / 512)  # so short that its multiples are exact
_LOG_2_TAIL = np.float32(math.log(2) - 355 / 512)
_ROUNDER = np.float32(1.5 * 2**23 + 127)
"""Adding this to a number rounds it, and leaves the result in the last bits as a float32's biased exponent."""
_SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(7, 0, -1))


@inlined
def _clipped(x: np.float32, low: float, high: float) -> np.float32:
    x = np.float32(low) if x < np.float32(low) else x
    return np.float32(high) if x > np.float32(high) else x


@numba.njit(fastmath={"contract"}, forceinline=True)  # type: ignore[untyped-decorator]
def _exp_parts(x: np.float32) -> tuple[np.float32, np.float32]:
    """Returns a power of two and a small rest, with `exp(x) = power * (1 + rest)`, from a Taylor series.

    It is compiled to fused multiply-adds where the processor has them.
    """
    x = _clipped(x, -88, 89)
    shifted = np.float32(x * _LOG2_E + _ROUNDER)
    exponent = shifted - _ROUNDER
    remainder = x - exponent * _LOG_2_HEAD - exponent * _LOG_2_TAIL
    rest = _SERIES[0]
    for coefficient in _SERIES[1:]:
        rest = rest * remainder + coefficient
    return np.int32(shifted.view(np.int32) << 23).view(np.float32), rest * remainder


@inlined
def exp(x: np.float32) -> np.float32:
    power, rest = _exp_parts(x)
    return np.float32(power * (ONE + rest))


@inlined
def sigmoid(x: np.float32) -> np.float32:
    return ONE / (ONE + exp(-x))


@inlined
def tanh(x: np.float32) -> np.float32:
    power, rest = _exp_parts(_TWO * _clipped(x, -10, 10))
    less_one = power * rest + (power - ONE)  # exact near 0, where exp(2x) - 1 would cancel
    return np.float32(less_one / (less_one + _TWO))
