"""Two ways to move the second animal's events in a session, each of which keeps something of its habits.

Each yields batches of shuffles, a sorted shuffle in each row, so that memory does not grow with their number.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coop_analysis.segments import Array

FEWEST_FOR_A_RHYTHM = 20
EVENTS_IN_A_BATCH = 500_000


class Span(NamedTuple):
    """One session, with the sorted event times of the animals `a` and `b`, and the times of its start and end."""

    a: Array
    b: Array
    start: float
    end: float


def shifted(span: Span, shuffles: int, rng: np.random.Generator) -> Iterator[Array]:
    """Yields the second animal's times under circular shifts of the whole session, which keep every interval."""
    a, b, start, end = span
    length = end - start
    if len(b) >= FEWEST_FOR_A_RHYTHM and np.ptp(b):
        # The seam is a whole number of mean gaps. Otherwise it would break a steady rhythm in every shuffle
        # but not in the data, and two clocks that happen to be in phase would look like partners.
        gap = np.ptp(b) / (len(b) - 1)
        length = gap * max(round(length / gap), len(b))
    start = (start + end - length) / 2
    if not (np.r_[a, b] % 1).any():  # whole steps stay whole
        start = np.ceil(start)
        length = max(round(length), 1)
        shifts: Array = rng.integers(length, size=(shuffles, 1))
    else:
        shifts = length * rng.random((shuffles, 1))
    for batch in _batches(shuffles, len(b)):
        yield np.sort(start + (b - start + shifts[batch]) % length)


def periods_shuffled(
    span: Span, cut_times: Array, shuffles: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Yields the second animal's times with the periods between `cut_times` reordered, as Jiang et al. do for mice."""
    _, b, start, end = span
    if not (b % 1).any():
        start, end = np.floor(start), np.ceil(end)
    cuts = np.r_[start, cut_times, end]
    lengths = np.diff(cuts)
    period = np.searchsorted(cuts[1:-1], b)
    for batch in _batches(shuffles, len(b)):
        orders = rng.permuted(np.tile(np.arange(len(lengths)), (len(batch), 1)), axis=1)
        starts = np.empty(orders.shape)
        new_starts = start + np.cumsum(lengths[orders], axis=1) - lengths[orders]
        np.put_along_axis(starts, orders, new_starts, axis=1)
        yield np.sort(starts[:, period] + (b - cuts[period]))


def _batches(shuffles: int, events: int) -> Iterator[Array]:
    """Yields the shuffles' numbers in batches that hold about `EVENTS_IN_A_BATCH` events each."""
    size = max(EVENTS_IN_A_BATCH // max(events, 1), 1)
    for first in range(0, shuffles, size):
        yield np.arange(first, min(first + size, shuffles))
