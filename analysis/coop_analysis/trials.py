"""Correct and missed trials from two animals' or agents' event times, and how many chance would give."""

import contextlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numba
import numpy as np
from numpy.typing import ArrayLike

from coop_analysis.errors import DataError, NotEnoughData
from coop_analysis.segments import FEWEST_EVENTS, Array
from coop_analysis.shifts import ALPHA, check_shuffles, upper_tail

ROUNDING = 1e-6
"""Times closer than this are equal. It is coarse enough for seconds since 1970."""
FEWEST_FOR_A_RHYTHM = 20


def _compiled(function: Callable[..., Array]) -> Callable[..., Array]:
    compiled = numba.njit(function)
    with contextlib.suppress(RuntimeError):  # there is no folder to write to
        compiled.enable_caching()
    return cast(Callable[..., Array], compiled)


@dataclass(frozen=True)
class Trials:
    """One entry for each trial, in order of time."""

    start: Array
    """When an event opened the trial's window."""
    opener: Array
    """Whose event that was: 0 or 1. Of two at the same time, it is 0's."""
    correct: Array
    end: Array
    """When the partner answered, or the window closed."""

    @property
    def intervals(self) -> Array:
        """The time between the two events of each correct trial."""
        return np.asarray((self.end - self.start)[self.correct])


@dataclass(frozen=True)
class CooperationIndex:
    """Where there are too few events for a number, it is None, and `note` says why."""

    correct: int
    missed: int
    ratio: float | None = None
    chance: float | None = None
    """The mean ratio when the second's events are shifted circularly."""
    index: float | None = None
    """The ratio less chance."""
    p: float | None = None
    chance_correct: float | None = None
    chance_missed: float | None = None
    period_chance: float | None = None
    """The mean ratio when the periods between correct trials are shuffled, as Jiang et al. do for mice."""
    period_p: float | None = None
    above_chance: bool | None = None
    """Whether both shuffles give p <= 0.05. The period shuffle alone is fooled by steady rhythms."""
    note: str = ""


def score_trials(
    times_a: ArrayLike, times_b: ArrayLike, window: float, bounds: ArrayLike | None = None
) -> Trials:
    """An event opens a window. The partner's first event inside it makes a correct trial, and none makes a miss.

    The opener's repeats are ignored until then. `bounds` are the times at which sessions meet, with the start
    of the first and the end of the last. No window reaches into the next session.
    """
    parts = [_score(a, b, float(window)) for a, b, _, _ in _sessions(times_a, times_b, window, bounds)]
    start, opener, correct, end = np.concatenate([np.zeros((0, 4)), *parts]).T
    return Trials(start, opener.astype(int), correct.astype(bool), end)


def cooperation_index(
    times_a: ArrayLike,
    times_b: ArrayLike,
    window: float = 0.75,
    bounds: ArrayLike | None = None,
    shuffles: int = 1000,
    seed: int = 0,
) -> CooperationIndex:
    """The ratio of correct trials, as `score_trials` counts them, against two kinds of shuffle."""
    sessions, rng = _sessions(times_a, times_b, window, bounds), np.random.default_rng(seed)
    trials, shuffles = score_trials(times_a, times_b, window, bounds), check_shuffles(shuffles)
    correct, missed = int(trials.correct.sum()), int((~trials.correct).sum())
    fewest = min(np.size(times_a), np.size(times_b))
    if fewest < FEWEST_EVENTS:
        note = f"not enough data: one of the two has {fewest} events, and {FEWEST_EVENTS} are needed"
        return CooperationIndex(correct, missed, note=note)
    circular, periods = np.zeros((2, shuffles, 2))
    for a, b, start, end in sessions:
        circular += _counts(a, _shifted(a, b, start, end, shuffles, rng), float(window))
        periods += _counts(
            a, _periods_shuffled(_score(a, b, float(window)), b, start, end, shuffles, rng), float(window)
        )
    ratio, nulls = (
        correct / (correct + missed),
        [counts[:, 0] / counts.sum(axis=1) for counts in (circular, periods)],
    )
    (chance, period_chance), (p, period_p) = (
        [float(n.mean()) for n in nulls],
        [float(upper_tail(ratio, n)) for n in nulls],
    )
    chance_correct, chance_missed = circular.mean(axis=0).tolist()
    return CooperationIndex(
        *(correct, missed, ratio, chance, ratio - chance, p, chance_correct, chance_missed),
        period_chance=period_chance,
        period_p=period_p,
        above_chance=max(p, period_p) <= ALPHA,
    )


def nearest_intervals(times_a: ArrayLike, times_b: ArrayLike, bounds: ArrayLike | None = None) -> Array:
    """From each of the first's events to the second's nearest in the same session. Later is positive."""
    parts = [np.zeros(0)]
    for a, b, _, _ in _sessions(times_a, times_b, 0, bounds):
        if len(b):
            after = np.searchsorted(b, a)
            earlier, later = b[np.maximum(after - 1, 0)] - a, b[np.minimum(after, len(b) - 1)] - a
            parts.append(np.where(np.abs(earlier) < np.abs(later), earlier, later))
    intervals = np.concatenate(parts)
    if min(len(intervals), np.size(times_b)) < FEWEST_EVENTS:
        raise NotEnoughData(f"each of the two needs {FEWEST_EVENTS} events")
    return intervals


def _sessions(
    times_a: ArrayLike, times_b: ArrayLike, window: float, bounds: ArrayLike | None
) -> list[tuple[Array, Array, float, float]]:
    a, b = (np.asarray(times, float) for times in (times_a, times_b))
    if a.ndim != 1 or b.ndim != 1 or not np.isfinite(np.r_[a, b]).all():
        raise DataError("each one's times must be a flat list of finite numbers")
    if not 0 <= window < np.inf:
        raise DataError(f"the window must be a finite time from 0 up, not {window}")
    a, b, both = np.sort(a), np.sort(b), np.r_[a, b]
    if bounds is None:
        margin = (
            max(np.ptp(both) / len(both), ROUNDING) if len(both) else 0
        )  # the first event is not the start
        return [(a, b, both.min() - margin, both.max() + margin)] if len(both) else []
    edges = np.asarray(bounds, float)
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all() or not np.isfinite(edges).all():
        raise DataError("bounds must be two or more rising times")
    if len(both) and (both.min() < edges[0] or both.max() > edges[-1]):
        raise DataError(f"events run from {both.min():g} to {both.max():g}, outside the bounds")
    a_parts, b_parts = (np.split(times, np.searchsorted(times, edges[1:-1])) for times in (a, b))
    return [(x, y, *span) for x, y, span in zip(a_parts, b_parts, itertools.pairwise(edges), strict=True)]


def _shifted(a: Array, b: Array, start: float, end: float, shuffles: int, rng: np.random.Generator) -> Array:
    length = end - start
    if len(b) >= FEWEST_FOR_A_RHYTHM and np.ptp(b):
        # The seam is a whole number of mean gaps. Otherwise it would break a steady rhythm in every shuffle
        # but not in the data, and two clocks that happen to be in phase would look like partners.
        gap = np.ptp(b) / (len(b) - 1)
        length = gap * max(round(length / gap), len(b))
    start = (start + end - length) / 2
    if not (np.r_[a, b] % 1).any():  # whole steps stay whole
        start, length = np.ceil(start), max(round(length), 1)
        return np.sort(start + (b - start + rng.integers(length, size=(shuffles, 1))) % length)
    return np.sort(start + (b - start + length * rng.random((shuffles, 1))) % length)


def _periods_shuffled(
    trials: Array, b: Array, start: float, end: float, shuffles: int, rng: np.random.Generator
) -> Array:
    if not (b % 1).any():
        start, end = np.floor(start), np.ceil(end)
    cuts = np.r_[start, trials[trials[:, 2] == 1, 3], end]
    lengths, period = np.diff(cuts), np.searchsorted(cuts[1:-1], b)
    orders = rng.permuted(np.tile(np.arange(len(lengths)), (shuffles, 1)), axis=1)
    starts = np.empty(orders.shape)
    np.put_along_axis(starts, orders, start + np.cumsum(lengths[orders], axis=1) - lengths[orders], axis=1)
    return np.sort(starts[:, period] + (b - cuts[period]))


@_compiled
def _score(a: Array, b: Array, window: float) -> Array:
    """Rows of start, opener, correct and end, from sorted times."""
    trials, count, i, j = np.empty((len(a) + len(b), 4)), 0, 0, 0
    while i < len(a) or j < len(b):
        next_a, next_b = a[i] if i < len(a) else np.inf, b[j] if j < len(b) else np.inf
        start, answer = min(next_a, next_b), max(next_a, next_b)
        correct = answer <= start + window + ROUNDING
        end = answer if correct else start + window
        trials[count, 0], trials[count, 1], trials[count, 2], trials[count, 3] = (
            start,
            next_b < next_a,
            correct,
            end,
        )
        count += 1
        while i < len(a) and a[i] <= end + ROUNDING:
            i += 1
        while j < len(b) and b[j] <= end + ROUNDING:
            j += 1
    return trials[:count]


@_compiled
def _counts(a: Array, shuffled: Array, window: float) -> Array:
    """Correct and missed trials for each shuffle."""
    counts = np.empty((len(shuffled), 2))
    for index in range(len(shuffled)):
        correct = _score(a, shuffled[index], window)[:, 2]
        counts[index, 0], counts[index, 1] = correct.sum(), len(correct) - correct.sum()
    return counts
