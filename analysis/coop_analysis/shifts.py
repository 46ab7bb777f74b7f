"""Null distributions from circular shifts. Each segment is shifted within itself, by its own amount."""

import itertools

import numpy as np
from scipy import fft

from coop_analysis.errors import DataError
from coop_analysis.segments import Array

ALPHA = 0.05
MAX_SHUFFLES = 100_000
SIGNALS_AT_ONCE = 64


def check_shuffles(shuffles: int) -> int:
    if not isinstance(shuffles, int | np.integer) or not 1 <= shuffles <= MAX_SHUFFLES:
        raise DataError(f"shuffles must be a whole number from 1 to {MAX_SHUFFLES:,}, not {shuffles!r}")
    return int(shuffles)


def draw_shifts(bounds: Array, shuffles: int, rng: np.random.Generator) -> Array:
    """Draws shifts, indexed [shuffle, segment]. They are uniform over each segment, which makes the test exact."""
    return np.asarray(rng.integers(np.diff(bounds), size=(check_shuffles(shuffles), len(bounds) - 1)))


def shifted_products(x: Array, y: Array, bounds: Array, shifts: Array) -> Array:
    """Returns `x.T @ y` for each row of `shifts`, which rolls the segments of `x` in time. One FFT serves all rows."""
    products = np.zeros((len(shifts), x.shape[1], y.shape[1]))
    for (start, end), lags in zip(itertools.pairwise(bounds), shifts.T, strict=True):
        spectra = fft.rfft(x[start:end].T).conj()
        for first in range(0, y.shape[1], SIGNALS_AT_ONCE):
            columns = slice(first, first + SIGNALS_AT_ONCE)
            others = fft.rfft(np.ascontiguousarray(y[start:end, columns].T))
            for index, spectrum in enumerate(spectra):
                correlations = fft.irfft(spectrum * others, end - start)
                products[:, index, columns] += correlations[:, lags % (end - start)].T
    return products


def upper_tail(observed: Array | float, null: Array) -> Array:
    """Returns the one-sided p of `observed` among the shuffles in `null`. Values that differ by rounding are ties."""
    return np.asarray((1 + (null >= observed - 1e-9).sum(axis=0)) / (1 + len(null)))


def significance(observed: Array, null: Array) -> Array:
    """Returns +1 above the null's 97.5th percentile, -1 below its 2.5th, and otherwise 0."""
    is_high = upper_tail(observed, null) <= ALPHA / 2
    is_low = upper_tail(-observed, -null) <= ALPHA / 2
    return np.asarray(is_high.astype(int) - is_low)
