"""Measures of animals' sessions, and the classes of pairs that Jiang et al. define in their Fig. 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from coop_analysis.readers.events import Session
from coop_analysis.segments import FEWEST_EVENTS
from coop_analysis.shifts import ALPHA
from coop_analysis.trials import CooperationIndex, index_of_spans, score_trials, unbounded_span

LAST_FOR_CHANCE = 5
LAST_FOR_CLASS = 2
DEVIATIONS = 4
FEWEST_IN_COHORT = 3
VERDICT = ("above_chance", "hazard_ratio", "hazard_ratio_low", "hazard_ratio_high", "coordination_p")
"""The fields of a `CooperationIndex` that come from the test of coordination."""


@dataclass(frozen=True)
class Grade:
    """A pair's class of performance, and the numbers behind it. A number is None where there is too little data."""

    name: str
    above_chance: bool | None
    """This and the next five fields are those of a `CooperationIndex` of the last five sessions together."""
    hazard_ratio: float | None
    hazard_ratio_low: float | None
    hazard_ratio_high: float | None
    coordination_p: float | None
    period_p: float | None
    index: float | None
    """The mean cooperation index of the last two sessions."""
    bar: float | None
    """The paper's bar for `index`: four standard deviations of the cohort's chance levels."""


def pooled_index(
    sessions: Sequence[Session], window: float, shuffles: int = 1000, seed: int = 0, verdict: bool = True
) -> CooperationIndex:
    """Returns the cooperation index of several sessions together. `verdict` adds the test of coordination."""
    played = [session for session in sessions if any(map(len, session.times))]
    spans = [unbounded_span(*(np.asarray(times, float) for times in session.times)) for session in played]
    cues = [session.cues for session in played] if verdict else None
    return index_of_spans(spans, window, shuffles, seed, cues)


def session_measures(session: Session, window: float, shuffles: int = 1000, seed: int = 0) -> dict[str, Any]:
    """Returns the fields of a session's `CooperationIndex`, and three measures of its correct trials.

    They are the `mean_interval` between the two pokes, the `interval_skewness`, and `consecutive`, the share that
    come right before or after another correct trial. A measure is None where there is too little data.

    Args:
        session: One of the sessions that `read_events` returns.
        window: The seconds within which an event must be answered.
        shuffles: The number of shuffles that estimate chance.
        seed: The seed of the shuffles.
    """
    trials = score_trials(*session.times, window)
    intervals, correct = trials.intervals, trials.correct
    enough = len(intervals) >= FEWEST_EVENTS
    has_correct_neighbour = np.r_[False, correct[:-1]] | np.r_[correct[1:], False]
    return {
        **vars(pooled_index([session], window, shuffles, seed)),
        "mean_interval": float(intervals.mean()) if enough else None,
        "interval_skewness": float(stats.skew(intervals)) if enough and np.ptp(intervals) > 1e-6 else None,
        "consecutive": float(has_correct_neighbour[correct].mean()) if enough else None,
    }


def classify_pairs(
    pairs: dict[str, Sequence[Session]], window: float, shuffles: int = 1000, seed: int = 0
) -> dict[str, str]:
    """Returns each pair's class under Jiang et al.'s criteria, such as `intermediate` or `high performance`.

    Args:
        pairs: Each pair's sessions in the order of time, under the pair's name.
        window: The seconds within which an event must be answered.
        shuffles: The number of shuffles that estimate chance.
        seed: The seed of the shuffles.
    """
    return {pair: grade.name for pair, grade in grade_pairs(pairs, window, shuffles, seed).items()}


def grade_pairs(
    pairs: dict[str, Sequence[Session]], window: float, shuffles: int = 1000, seed: int = 0
) -> dict[str, Grade]:
    """Returns each pair's class and the numbers behind it, from its sessions in the order of time.

    A pair is cooperative if its last five sessions pass both the test of coordination and the paper's shuffle.
    It is of high performance if the index of its last two also clears the paper's bar.
    """
    last = {}
    for pair, sessions in pairs.items():
        indices = (pooled_index([one], window, shuffles, seed, False) for one in sessions[-LAST_FOR_CLASS:])
        last[pair] = [index for index in indices if index.index is not None]
    chances = [_mean(indices, "chance") for indices in last.values() if indices]
    bar = DEVIATIONS * float(np.std(chances, ddof=1)) if len(chances) >= FEWEST_IN_COHORT else None
    return {
        pair: _grade(pooled_index(sessions[-LAST_FOR_CHANCE:], window, shuffles, seed), last[pair], bar)
        for pair, sessions in pairs.items()
    }


def _grade(pooled: CooperationIndex, last: list[CooperationIndex], bar: float | None) -> Grade:
    """Grades a pair by its `pooled` last five sessions, and by whether its `last` two sessions clear the `bar`."""
    index = _mean(last, "index") if last else None
    if pooled.above_chance is None or pooled.period_p is None or index is None:
        name = "not enough data"
    elif not pooled.above_chance or pooled.period_p > ALPHA:
        name = "not significant"
    elif bar is None:
        name = "above chance (too few pairs to grade)"
    else:
        name = "high performance" if index > bar else "intermediate"
    verdict = {field: getattr(pooled, field) for field in VERDICT}
    return Grade(name, **verdict, period_p=pooled.period_p, index=index, bar=bar)


def _mean(indices: list[CooperationIndex], field: str) -> float:
    return float(np.mean([getattr(index, field) for index in indices]))
