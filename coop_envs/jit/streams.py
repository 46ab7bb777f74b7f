"""Counter-based random numbers (SplitMix64) for compiled code.

A draw depends on a key and a counter alone, so a run can stop and go on anywhere, and loops vectorise.
"""

from typing import Any

import numpy as np

from coop_envs.jit.kernels import kernel

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


def draw_keys(rng: np.random.Generator, shape: int | tuple[int, ...] | None = None) -> Any:
    """Draws the 64-bit keys of new random streams."""
    return rng.integers(2**64, size=shape, dtype=np.uint64)


def spread(key: np.uint64, count: int) -> Any:
    """Returns keys of which the i-th draws at any counter what `key` draws at that counter plus i."""
    return key + np.arange(count, dtype=np.uint64) * _INCREMENT


@kernel
def bits(key: np.uint64, counter: int) -> np.uint64:
    """Returns the 64 random bits that the stream with this key has at this counter."""
    z = key + np.uint64(counter + 1) * _INCREMENT
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def uniform(key: np.uint64, counter: int) -> float:
    """Returns the stream's draw at this counter, as a number in [0, 1)."""
    return float(bits(key, counter) >> np.uint64(11)) * 2.0**-53


@kernel
def below(key: np.uint64, counter: int, limit: int) -> int:
    """Returns the stream's draw at this counter, as a whole number in [0, limit)."""
    return int(uniform(key, counter) * limit)
