"""The one model of time for poses and signals: rising seconds, one for each frame, with gaps.

A gap is a stretch without values, whether its frames hold NaN or are absent from the clock. A short gap is
bridged. Whatever touches a longer one is left out.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from coop_analysis.segments import Array, bouts

LONGEST_BRIDGE = 0.5
"""The longest gap, in seconds, that is bridged by interpolation."""
DRIFT_SECONDS = 60
LONGEST_STRAIGHT = 10
"""The most seconds for which a really tracked point stands or glides without any jitter."""
_ROUNDING = 1e-6


def frame_period(times: Array) -> float:
    """Returns the median time from one frame to the next."""
    return float(np.median(np.diff(times))) if len(times) > 1 else 0.0


def before_gap(times: Array) -> Array:
    """Marks the frames after which the clock skips more than can be bridged."""
    period = frame_period(times)
    skipped = np.diff(times, append=times[-1:]) - period
    return np.asarray(skipped > max(LONGEST_BRIDGE, period / 2) + _ROUNDING)


def frame_durations(times: Array) -> Array:
    """Returns how long each frame lasts: until the next, or for the usual time where a gap or the end follows."""
    period = frame_period(times)
    return np.where(before_gap(times), period, np.diff(times, append=times[-1:] + period))


def covered(times: Array, starts: ArrayLike, ends: ArrayLike) -> Array:
    """Marks the spans from `starts` to `ends` that lie within the frames at `times`, and touch no long gap."""
    if not len(times):
        return np.zeros(np.shape(starts), bool)
    breaks = np.flatnonzero(before_gap(times))
    run = np.searchsorted(times[np.r_[0, breaks + 1]], starts, "right") - 1
    return np.asarray((run >= 0) & (np.asarray(ends) <= times[np.r_[breaks, -1]][run]))


def bridged(values: Array, times: Array) -> Array:
    """Returns a copy of `values[frame, ...]` in which each column's short runs of NaN are interpolated linearly."""
    table = np.array(values, float).reshape(len(values), -1)
    longest = LONGEST_BRIDGE + frame_period(times) + _ROUNDING
    for index in np.flatnonzero(np.isnan(table).any(axis=0)):
        column = table[:, index]
        known = np.flatnonzero(~np.isnan(column))
        missing = np.flatnonzero(np.isnan(column))
        # The first and the last entry stand for the time before and after all known frames.
        widths = np.r_[np.inf, np.diff(times[known]), np.inf]
        short = missing[widths[np.searchsorted(known, missing)] <= longest]
        if len(short):
            column[short] = np.interp(times[short], times[known], column[known])
    return table.reshape(np.shape(values))


def filled_in(points: Array, times: Array) -> Array:
    """Marks the frames of `points[frame, x or y]` in which a program has held a lost point, or drawn a line.

    That shows only in a track that jitters elsewhere, as neither whole pixels nor a simulation need to.
    """
    bends = np.abs(np.diff(points, 2, axis=0)).max(axis=1)
    is_straight = bends <= _ROUNDING * np.abs(np.nan_to_num(points)).max()
    filled = np.zeros(len(times), bool)
    for start, end in bouts(is_straight):
        filled[start + 1 : end + 1] = times[end + 1] - times[start] > LONGEST_STRAIGHT
    elsewhere = is_straight[np.isfinite(bends) & ~filled[1:-1]]
    jitters = len(elsewhere) > 0 and elsewhere.mean() < 0.1 and (points % 1 > 0).any()
    return np.asarray(filled & jitters)


def resampled(values: Array, times: Array, at: Array) -> Array:
    """Interpolates `values`, known at `times`, at the times `at`. The result is NaN outside the frames and in gaps."""
    return np.where(covered(times, at, at), np.interp(at, times, values), np.nan)


def without_drift(values: Array, times: Array, seconds: float = DRIFT_SECONDS) -> Array:
    """Returns `values[frame, cell]` minus each cell's slow trend, a fitted line that may bend about every `seconds`."""
    span = float(np.ptp(times))
    pieces = max(round(span / seconds), 1)
    position = (times - times[0]) * pieces / (span or 1)
    knots, columns = np.unique(np.r_[position // 1, position // 1 + 1], return_inverse=True)
    rows = np.tile(np.arange(len(times)), 2)
    weights = np.r_[1 - position % 1, position % 1]
    basis = sparse.csr_array((weights, (rows, columns)), (len(times), len(knots)))
    heights = np.linalg.pinv((basis.T @ basis).toarray(), 1e-10, hermitian=True) @ (basis.T @ values)
    residuals = values - basis @ heights
    residuals[:, np.ptp(values, axis=0) == 0] = 0  # so that rounding does not make a silent cell vary
    return np.asarray(residuals)
