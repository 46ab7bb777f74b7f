"""Correct and missed trials from two animals' or agents' event times, and how many chance would give."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numba
import numpy as np
from numpy.typing import ArrayLike

from coop_analysis import nulls
from coop_analysis.errors import DataError, NotEnoughData
from coop_analysis.matched_moments import Cues, Scored, coordination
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
    """Scored trials. Each array has one entry for each trial, in the order of time."""

    start: Array
    """When an event opened the trial's window."""
    opener: Array
    """The animal whose event opened it, 0 or 1. Of two events at the same time, that of 0 opens."""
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
    """This and `hazard_ratio_high` are the hazard ratio's 95% interval."""
    hazard_ratio_high: float | None = None
    coordination_p: float | None = None
    """The one-sided p against a hazard ratio of 1."""
    above_chance: bool | None = None
    """The verdict: whether `coordination_p` is 0.05 or less. False means not shown, and not absent."""
    note: str = ""


def score_trials(
    times_a: ArrayLike, times_b: ArrayLike, window: float, bounds: ArrayLike | None = None
) -> Trials:
    """Returns the trials that two animals' or agents' events make.

    An event opens a window. The partner's first event inside it makes a correct trial, and none makes a miss.
    The opener's repeats are ignored until then.

    Args:
        times_a: The times of the first one's events, in seconds or steps.
        times_b: The times of the second one's events.
        window: The time within which an event must be answered.
        bounds: The times at which sessions meet, with the first start and the last end. No window crosses them.

    Example:
        >>> score_trials([1.0, 5.0], [1.5], window=0.75).correct.tolist()
        [True, False]
    """
    by_session = [_score(a, b, float(window)) for a, b, _, _ in _sessions(times_a, times_b, window, bounds)]
    return _as_trials(np.concatenate([np.zeros((0, 4)), *by_session]))


def cooperation_index(
    times_a: ArrayLike,
    times_b: ArrayLike,
    window: float = 0.75,
    bounds: ArrayLike | None = None,
    shuffles: int = 1000,
    seed: int = 0,
    cues: ArrayLike | Mapping[str, ArrayLike] = (),
) -> CooperationIndex:
    """Scores two animals' or agents' trials, compares them with shuffles, and tests for coordination.

    Args:
        times_a: The times of the first one's events, in seconds or steps.
        times_b: The times of the second one's events.
        window: The time within which an event must be answered.
        bounds: The times at which sessions meet, as for `score_trials`.
        shuffles: How often the second one's events are moved within each session.
        seed: Fixes the shuffles. The test of coordination draws nothing at random.
        cues: The times of events that both share, such as a tone that starts a trial. Give several types
            apart, as in `{"tone": times, "light": times}`.

    Returns:
        The counts of trials, the paper's index, the hazard ratio and the verdict `above_chance`.

    Example:
        >>> pokes = np.arange(10.0, 200.0, 10.0)
        >>> cooperation_index(pokes, pokes + 0.2, shuffles=100).ratio
        1.0
    """
    sessions = _sessions(times_a, times_b, window, bounds)
    by_session: list[dict[str, Array]] = [{} for _ in sessions]
    for name, times in (cues if isinstance(cues, Mapping) else {"cue": cues}).items():
        shared = np.sort(_checked_times(times))
        parts = np.split(shared, np.searchsorted(shared, [span.start for span in sessions[1:]]))
        for session_cues, part in zip(by_session, parts, strict=False):
            session_cues[name] = part
    return index_of_spans(sessions, window, shuffles, seed, by_session)


def index_of_spans(
    sessions: Sequence[nulls.Span],
    window: float,
    shuffles: int,
    seed: int,
    cues: Sequence[Cues] | None,
) -> CooperationIndex:
    """Pools sessions that are each shuffled within themselves. With each one's `cues`, it also tests coordination."""
    window = _checked_window(window)
    shuffles = check_shuffles(shuffles)
    scored = [_as_trials(_score(span.a, span.b, window)) for span in sessions]
    correct = int(sum(trials.correct.sum() for trials in scored))
    missed = sum(len(trials.correct) for trials in scored) - correct
    fewest = min(sum(len(span.a) for span in sessions), sum(len(span.b) for span in sessions))
    if fewest < FEWEST_EVENTS:
        note = f"not enough data: one of the two has {fewest} events, and {FEWEST_EVENTS} are needed"
        return CooperationIndex(correct, missed, note=note)
    rng = np.random.default_rng(seed)
    circular, periods = np.zeros((2, shuffles, 2))
    for span, trials in zip(sessions, scored, strict=True):
        circular += np.concatenate([_counts(span.a, b, window) for b in nulls.shifted(span, shuffles, rng)])
        batches = nulls.periods_shuffled(span, trials.end[trials.correct], shuffles, rng)
        periods += np.concatenate([_counts(span.a, b, window) for b in batches])
    ratio = correct / (correct + missed)
    ratios = [counts[:, 0] / counts.sum(axis=1) for counts in (circular, periods)]
    chance, period_chance = (float(null.mean()) for null in ratios)
    p, period_p = (float(upper_tail(ratio, null)) for null in ratios)
    chance_correct, chance_missed = circular.mean(axis=0).tolist()
    index = CooperationIndex(correct, missed, ratio, chance, ratio - chance, p, chance_correct, chance_missed)
    index = replace(index, period_chance=period_chance, period_p=period_p)
    if cues is None:
        return index
    with_cues = [
        Scored((span.a, span.b), cue_times, trials.end, trials.correct, trials.opener)
        for span, trials, cue_times in zip(sessions, scored, cues, strict=True)
    ]
    if (test := coordination(with_cues, window)) is None:
        return replace(index, note="not enough data: no event has a matched moment to compare it with")
    hazard_ratio, low, high, p = test
    index = replace(index, hazard_ratio=hazard_ratio, hazard_ratio_low=low, hazard_ratio_high=high)
    return replace(index, coordination_p=p, above_chance=p <= ALPHA)


def _as_trials(rows: Array) -> Trials:
    start, opener, correct, end = rows.T
    return Trials(start, opener.astype(int), correct.astype(bool), end)


def nearest_intervals(times_a: ArrayLike, times_b: ArrayLike, bounds: ArrayLike | None = None) -> Array:
    """Returns the time from each of the first animal's events to the second's nearest, which is positive if later.

    Args:
        times_a: The times of the first one's events.
        times_b: The times of the second one's events.
        bounds: The times at which sessions meet, as for `score_trials`. Events are matched within a session.
    """
    by_session = [np.zeros(0)]
    for a, b, _, _ in _sessions(times_a, times_b, 0, bounds):
        if len(b):
            after = np.searchsorted(b, a)
            earlier, later = b[np.maximum(after - 1, 0)] - a, b[np.minimum(after, len(b) - 1)] - a
            by_session.append(np.where(np.abs(earlier) < np.abs(later), earlier, later))
    intervals = np.concatenate(by_session)
    if min(len(intervals), np.size(times_b)) < FEWEST_EVENTS:
        raise NotEnoughData(f"each of the two needs {FEWEST_EVENTS} events")
    return intervals


def unbounded_span(a: Array, b: Array) -> nulls.Span:
    """Returns a session of at least one event, whose unknown edges are put one mean gap outside its events."""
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
    """Checks two animals' event times, sorts them, and splits them into sessions at the times `bounds`."""
    a, b = np.sort(_checked_times(times_a)), np.sort(_checked_times(times_b))
    _checked_window(window)
    both = np.r_[a, b]
    if bounds is None:
        return [unbounded_span(a, b)] if len(both) else []
    edges = np.asarray(bounds, float)
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all() or not np.isfinite(edges).all():
        raise DataError("bounds must be two or more rising times")
    if len(both) and (both.min() < edges[0] or both.max() > edges[-1]):
        raise DataError(f"events run from {both.min():g} to {both.max():g}, outside the bounds")
    split_a, split_b = (np.split(times, np.searchsorted(times, edges[1:-1])) for times in (a, b))
    return list(map(nulls.Span, split_a, split_b, edges[:-1], edges[1:]))


@_compiled
def _score(a: Array, b: Array, window: float) -> Array:
    """Returns a row of start, opener, correct and end for each trial in two animals' sorted event times."""
    trials = np.empty((len(a) + len(b), 4))
    count = i = j = 0
    while i < len(a) or j < len(b):
        next_a, next_b = a[i] if i < len(a) else np.inf, b[j] if j < len(b) else np.inf
        start, answer = min(next_a, next_b), max(next_a, next_b)
        correct = answer <= start + window + ROUNDING
        end = answer if correct else start + window
        trials[count, 0], trials[count, 1] = start, next_b < next_a
        trials[count, 2], trials[count, 3] = correct, end
        count += 1
        while i < len(a) and a[i] <= end + ROUNDING:
            i += 1
        while j < len(b) and b[j] <= end + ROUNDING:
            j += 1
    return trials[:count]


@_compiled
def _counts(a: Array, shuffled: Array, window: float) -> Array:
    """Returns the numbers of correct and missed trials between the times `a` and each row of times in `shuffled`."""
    counts = np.empty((len(shuffled), 2))
    for index in range(len(shuffled)):
        correct = _score(a, shuffled[index], window)[:, 2]
        counts[index, 0], counts[index, 1] = correct.sum(), len(correct) - correct.sum()
    return counts
