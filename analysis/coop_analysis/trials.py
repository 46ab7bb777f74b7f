"""Correct and missed trials from two animals' or agents' event times, and how many chance would give."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import numba
import numpy as np
from numpy.typing import ArrayLike

from coop_analysis import nulls
from coop_analysis.errors import DataError, NotEnoughData
from coop_analysis.matched_moments import Scored, coordination
from coop_analysis.segments import FEWEST_EVENTS, Array
from coop_analysis.shifts import ALPHA, check_shuffles, upper_tail

ROUNDING = 1e-6
"""Times closer than this are equal. It is coarse enough for seconds since 1970."""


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
    """Jiang et al.'s measures of cooperation, and the verdict of the test of coordination.

    Where there are too few events for a number, it is None, and `note` says why.
    """

    correct: int
    missed: int
    ratio: float | None = None
    chance: float | None = None
    """The mean ratio when the second's events are shifted circularly."""
    index: float | None = None
    """The ratio minus chance. Any event that the two share raises it, so it is no evidence of cooperation."""
    p: float | None = None
    chance_correct: float | None = None
    chance_missed: float | None = None
    period_chance: float | None = None
    """The mean ratio when the periods between correct trials are shuffled, as Jiang et al. do for mice."""
    period_p: float | None = None
    hazard_ratio: float | None = None
    """How many times as readily the two act when that would make a correct trial as at matched moments."""
    hazard_ratio_low: float | None = None
    hazard_ratio_high: float | None = None
    """With `hazard_ratio_low`, its 95% interval."""
    coordination_p: float | None = None
    """One-sided, against a hazard ratio of 1."""
    above_chance: bool | None = None
    """The verdict: whether `coordination_p` is 0.05 or less. False means not shown, and not absent."""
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
    cues: ArrayLike = (),
) -> CooperationIndex:
    """Scores two animals' or agents' trials, compares them with shuffles, and tests for coordination.

    Args:
        times_a: The times of the first one's events, in seconds or steps.
        times_b: Those of the second.
        window: The time within which an event must be answered.
        bounds: The times at which sessions meet, as for `score_trials`.
        shuffles: How often the second one's events are moved within each session.
        seed: Fixes the shuffles. The test of coordination draws nothing at random.
        cues: The times of events that both share, such as a tone that starts a trial.

    Returns:
        The counts of trials, the paper's index, the hazard ratio and the verdict `above_chance`.
    """
    sessions = _sessions(times_a, times_b, window, bounds)
    shared = np.sort(_checked_times(cues))
    by_session = np.split(shared, np.searchsorted(shared, [span.start for span in sessions[1:]]))
    return with_verdict(shuffled_index(sessions, window, shuffles, seed), sessions, by_session, window)


def shuffled_index(
    sessions: Sequence[nulls.Span], window: float, shuffles: int, seed: int
) -> CooperationIndex:
    """The paper's measures alone, over sessions that are each shuffled within themselves."""
    window = _checked_window(window)
    shuffles = check_shuffles(shuffles)
    scored = [_score(span.a, span.b, window) for span in sessions]
    correct = int(sum(trials[:, 2].sum() for trials in scored))
    missed = sum(map(len, scored)) - correct
    fewest = min(sum(len(span.a) for span in sessions), sum(len(span.b) for span in sessions))
    if fewest < FEWEST_EVENTS:
        note = f"not enough data: one of the two has {fewest} events, and {FEWEST_EVENTS} are needed"
        return CooperationIndex(correct, missed, note=note)
    rng = np.random.default_rng(seed)
    circular, periods = np.zeros((2, shuffles, 2))
    for span, trials in zip(sessions, scored, strict=True):
        correct_ends = trials[trials[:, 2] == 1, 3]
        circular += _null_counts(span, nulls.shifted(span, shuffles, rng), window)
        periods += _null_counts(span, nulls.periods_shuffled(span, correct_ends, shuffles, rng), window)
    ratio = correct / (correct + missed)
    ratios = [counts[:, 0] / counts.sum(axis=1) for counts in (circular, periods)]
    chance, period_chance = (float(null.mean()) for null in ratios)
    p, period_p = (float(upper_tail(ratio, null)) for null in ratios)
    chance_correct, chance_missed = circular.mean(axis=0).tolist()
    return CooperationIndex(
        correct=correct,
        missed=missed,
        ratio=ratio,
        chance=chance,
        index=ratio - chance,
        p=p,
        chance_correct=chance_correct,
        chance_missed=chance_missed,
        period_chance=period_chance,
        period_p=period_p,
    )


def with_verdict(
    index: CooperationIndex, sessions: Sequence[nulls.Span], cues: Sequence[Array], window: float
) -> CooperationIndex:
    """Adds the test of coordination to the paper's measures of the same `sessions`, each of which has its `cues`."""
    if index.note:
        return index
    scored = []
    for span, shared in zip(sessions, cues, strict=True):
        _, opener, correct, end = _score(span.a, span.b, float(window)).T
        scored.append(Scored((span.a, span.b), shared, end, correct.astype(bool), opener.astype(int)))
    found = coordination(scored, window)
    if found is None:
        return dataclasses.replace(
            index, note="not enough data: no event has a matched moment to compare it with"
        )
    return dataclasses.replace(
        index,
        hazard_ratio=found.hazard_ratio,
        hazard_ratio_low=found.low,
        hazard_ratio_high=found.high,
        coordination_p=found.p,
        above_chance=found.p <= ALPHA,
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


def unbounded_span(a: Array, b: Array) -> nulls.Span:
    """A session whose edges are unknown. They lie one mean gap outside its events, of which it needs one."""
    both = np.r_[a, b]
    margin = max(np.ptp(both) / len(both), ROUNDING)
    return nulls.Span(np.sort(a), np.sort(b), both.min() - margin, both.max() + margin)


def _checked_times(times: ArrayLike) -> Array:
    checked = np.asarray(times, float)
    if checked.ndim != 1 or not np.isfinite(checked).all():
        raise DataError("times must be a flat list of finite numbers")
    return checked


def _checked_window(window: float) -> float:
    if not 0 <= window < np.inf:
        raise DataError(f"the window must be a finite time from 0 up, not {window}")
    return float(window)


def _sessions(
    times_a: ArrayLike, times_b: ArrayLike, window: float, bounds: ArrayLike | None
) -> list[nulls.Span]:
    a, b = _checked_times(times_a), _checked_times(times_b)
    _checked_window(window)
    a, b, both = np.sort(a), np.sort(b), np.r_[a, b]
    if bounds is None:
        return [unbounded_span(a, b)] if len(both) else []
    edges = np.asarray(bounds, float)
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all() or not np.isfinite(edges).all():
        raise DataError("bounds must be two or more rising times")
    if len(both) and (both.min() < edges[0] or both.max() > edges[-1]):
        raise DataError(f"events run from {both.min():g} to {both.max():g}, outside the bounds")
    a_parts, b_parts = (np.split(times, np.searchsorted(times, edges[1:-1])) for times in (a, b))
    return [
        nulls.Span(x, y, *span)
        for x, y, span in zip(a_parts, b_parts, itertools.pairwise(edges), strict=True)
    ]


def _null_counts(span: nulls.Span, batches: Iterable[Array], window: float) -> Array:
    return np.concatenate([_counts(span.a, batch, float(window)) for batch in batches])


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
