"""Episodes or sessions laid end to end. `bounds` holds the edges between them, from 0 to the whole length."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coop_analysis.errors import DataError, NotEnoughData

Array: TypeAlias = NDArray[Any]
FEWEST_EVENTS = 5


def checked_bounds(bounds: ArrayLike | None, length: int) -> Array:
    """Returns the edges between segments, after checking that they rise from 0 to `length`. None is one segment."""
    edges = np.asarray([0, length] if bounds is None else bounds)
    whole = edges.ndim == 1 and edges.dtype.kind in "iu" and len(edges) > 1
    if not length:
        raise NotEnoughData("there are no samples")
    if not whole or edges[0] != 0 or edges[-1] != length or (np.diff(edges.astype(int)) <= 0).any():
        raise DataError(f"bounds must be whole numbers that rise from 0 to {length}, the number of samples")
    return edges.astype(int)


def checked_signals(name: str, values: ArrayLike, length: int | None = None) -> Array:
    """Returns `values` as a finite table [time, signal] of any given `length`, or refuses them under their `name`."""
    table = np.asarray(values, float)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or length not in (None, len(table)):
        rows = "" if length is None else f" of {length} rows"
        layout = f"a table{rows} with time along its first axis"
        raise DataError(f"{name} must be {layout}, not of shape {table.shape}")
    if not np.isfinite(table).all():
        raise DataError(f"{name} is not finite at sample {np.argwhere(~np.isfinite(table))[0, 0]}")
    return table


def segment_of(samples: Array, bounds: Array) -> Array:
    """Returns the index of the segment that holds each sample, where `bounds` are the segments' edges."""
    return np.searchsorted(bounds, samples, side="right") - 1


def run_samples(firsts: Array, counts: Array) -> Array:
    """Returns the samples of several runs, one run after another, from their first samples and their lengths."""
    return np.asarray(np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum()))


class EventAverage(NamedTuple):
    """A signal's `mean` at each of the `lags` from an event, over a number of `events`."""

    lags: Array
    mean: Array
    events: int


def event_average(
    signal: ArrayLike, events: ArrayLike, before: int, after: int, bounds: ArrayLike | None = None
) -> EventAverage:
    """Returns a signal's mean at each lag around some events.

    Args:
        signal: An array with time along its first axis.
        events: The samples at which the events happen.
        before, after: The numbers of samples to take on either side of an event.
        bounds: The samples at which episodes meet. An event whose window leaves its episode is left out.
    """
    values = np.asarray(signal)
    edges = checked_bounds(bounds, len(values))
    centres = np.asarray(events, int)
    centres = centres[(centres >= 0) & (centres < len(values))]
    segments = segment_of(centres, edges)
    centres = centres[(centres - before >= edges[segments]) & (centres + after < edges[segments + 1])]
    if len(centres) < FEWEST_EVENTS:
        raise NotEnoughData(f"{len(centres)} events have a whole window, and {FEWEST_EVENTS} are needed")
    lags = np.arange(-before, after + 1)
    mean = np.array([values[centres + lag].mean(axis=0, dtype=float) for lag in lags])
    return EventAverage(lags, mean, len(centres))


def bouts(mask: ArrayLike) -> Array:
    """Returns a row for each run of True in `mask`, with its first sample and the sample after its last."""
    return np.flatnonzero(np.diff(np.r_[False, np.asarray(mask, bool), False])).reshape(-1, 2)
