"""Episodes or sessions laid end to end. `bounds` holds the edges between them, from 0 to the whole length."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coop_analysis.errors import DataError, NotEnoughData

Array: TypeAlias = NDArray[Any]
FEWEST_EVENTS = 5


def checked_bounds(bounds: ArrayLike | None, length: int) -> Array:
    edges = np.asarray([0, length] if bounds is None else bounds)
    whole = edges.ndim == 1 and edges.dtype.kind in "iu" and len(edges) > 1
    if not length:
        raise NotEnoughData("there are no samples")
    if not whole or edges[0] != 0 or edges[-1] != length or (np.diff(edges.astype(int)) <= 0).any():
        raise DataError(f"bounds must be whole numbers that rise from 0 to {length}, the number of samples")
    return edges.astype(int)


def checked_signals(name: str, values: ArrayLike, length: int | None = None) -> Array:
    """As a table of time by signal."""
    table = np.asarray(values, float)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or length not in (None, len(table)):
        rows = "" if length is None else f" of {length} rows"
        raise DataError(
            f"{name} must be a table{rows} with time along its first axis, not of shape {table.shape}"
        )
    if not np.isfinite(table).all():
        raise DataError(f"{name} is not finite at sample {np.argwhere(~np.isfinite(table))[0, 0]}")
    return table


def segment_of(samples: Array, bounds: Array) -> Array:
    return np.searchsorted(bounds, samples, side="right") - 1


def run_samples(firsts: Array, counts: Array) -> Array:
    """Return the samples of several runs, one run after another, from their first samples and their lengths."""
    return np.asarray(np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum()))


def windows(events: ArrayLike, before: int, after: int, bounds: Array) -> Array:
    """The samples around each event, one event a row. An event whose window leaves its segment is left out."""
    centres = np.asarray(events, int)
    centres = centres[(centres >= 0) & (centres < bounds[-1])]
    segments = segment_of(centres, bounds)
    inside = (centres - before >= bounds[segments]) & (centres + after < bounds[segments + 1])
    return np.asarray(centres[inside, None] + np.arange(-before, after + 1))


class EventAverage(NamedTuple):
    lags: Array
    mean: Array
    """Indexed by lag, and then as the signal is."""
    events: int


def event_average(
    signal: ArrayLike, events: ArrayLike, before: int, after: int, bounds: ArrayLike | None = None
) -> EventAverage:
    """The signal around the samples `events`, averaged over those whose window stays within one segment."""
    values = np.asarray(signal)
    rows = windows(events, before, after, checked_bounds(bounds, len(values)))
    if len(rows) < FEWEST_EVENTS:
        raise NotEnoughData(f"{len(rows)} events have a whole window, and {FEWEST_EVENTS} are needed")
    mean = np.array([values[samples].mean(axis=0, dtype=float) for samples in rows.T])
    return EventAverage(np.arange(-before, after + 1), mean, len(rows))


def bouts(mask: ArrayLike) -> Array:
    """Rows of the first sample of each run of True, and of the sample after its last."""
    return np.flatnonzero(np.diff(np.r_[False, np.asarray(mask, bool), False])).reshape(-1, 2)
