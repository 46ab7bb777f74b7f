"""Sessions, pairs and conditions of animals (Jiang et al., Fig. 1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from coop_analysis.readers.events import Session
from coop_analysis.segments import FEWEST_EVENTS
from coop_analysis.shifts import ALPHA
from coop_analysis.trials import CooperationIndex, score_trials, shuffled_index, unbounded_span, with_verdict

LAST_FOR_CHANCE = 5
LAST_FOR_CLASS = 2
DEVIATIONS = 4
FEWEST_IN_COHORT = 3
VERDICT = ("above_chance", "hazard_ratio", "hazard_ratio_low", "hazard_ratio_high", "coordination_p")
"""The fields of a `CooperationIndex` that come from the test of coordination."""


@dataclass(frozen=True)
class Grade:
    """A pair's class, and the numbers behind it. None is too little data."""

    name: str
    above_chance: bool | None
    """The verdict of the test of coordination on the last five sessions together, as are the next five numbers."""
    hazard_ratio: float | None
    hazard_ratio_low: float | None
    hazard_ratio_high: float | None
    coordination_p: float | None
    period_p: float | None
    """Of the paper's shuffle."""
    index: float | None
    """The mean of the last two sessions."""
    bar: float | None
    """The paper's bar for `index`: four standard deviations of the cohort's chance levels."""


def pooled_index(
    sessions: Sequence[Session], window: float, shuffles: int = 1000, seed: int = 0, verdict: bool = True
) -> CooperationIndex:
    """As `cooperation_index`, over several sessions with their cues. Without `verdict`, the paper's measures alone."""
    played = [session for session in sessions if any(map(len, session.times))]
    spans = [unbounded_span(*(np.asarray(times, float) for times in session.times)) for session in played]
    index = shuffled_index(spans, window, shuffles, seed)
    return with_verdict(index, spans, [session.cues for session in played], window) if verdict else index


def session_measures(session: Session, window: float, shuffles: int = 1000, seed: int = 0) -> dict[str, Any]:
    """The cooperation index's fields, and the poke intervals' and runs' measures. None is too little data."""
    trials = score_trials(*session.times, window)
    intervals, correct = trials.intervals, trials.correct
    enough, beside = len(intervals) >= FEWEST_EVENTS, np.r_[False, correct[:-1]] | np.r_[correct[1:], False]
    return {
        **vars(pooled_index([session], window, shuffles, seed)),
        "mean_interval": float(intervals.mean()) if enough else None,
        "interval_skewness": float(stats.skew(intervals)) if enough and np.ptp(intervals) > 1e-6 else None,
        # The share of correct trials that come right before or after another.
        "consecutive": float(beside[correct].mean()) if enough else None,
    }


def classify_pairs(
    pairs: dict[str, Sequence[Session]], window: float, shuffles: int = 1000, seed: int = 0
) -> dict[str, str]:
    """The name of each pair's class. See `grade_pairs`."""
    return {pair: grade.name for pair, grade in grade_pairs(pairs, window, shuffles, seed).items()}


def grade_pairs(
    pairs: dict[str, Sequence[Session]], window: float, shuffles: int = 1000, seed: int = 0
) -> dict[str, Grade]:
    """The paper's classes, from each of the `pairs`' sessions in order. The rest is as for `cooperation_index`.

    A pair is cooperative if its last five sessions pass both the test of coordination and the paper's shuffle.
    It is of high performance if the index of its last two also clears the paper's bar.
    """
    last = {}
    for pair, sessions in pairs.items():
        found = [
            pooled_index([one], window, shuffles, seed, verdict=False) for one in sessions[-LAST_FOR_CLASS:]
        ]
        last[pair] = [one for one in found if one.index is not None]
    chances = [_mean(found, "chance") for found in last.values() if found]
    bar = DEVIATIONS * float(np.std(chances, ddof=1)) if len(chances) >= FEWEST_IN_COHORT else None
    return {
        pair: _grade(pooled_index(sessions[-LAST_FOR_CHANCE:], window, shuffles, seed), last[pair], bar)
        for pair, sessions in pairs.items()
    }


def _grade(pooled: CooperationIndex, last: list[CooperationIndex], bar: float | None) -> Grade:
    index = _mean(last, "index") if last else None
    if pooled.above_chance is None or pooled.period_p is None or index is None:
        name = "not enough data"
    elif not pooled.above_chance or pooled.period_p > ALPHA:
        name = "not significant"
    elif bar is None:
        name = "above chance (too few pairs to grade)"
    else:
        name = "high performance" if index > bar else "intermediate"
    return Grade(
        name,
        **{field: getattr(pooled, field) for field in VERDICT},
        period_p=pooled.period_p,
        index=index,
        bar=bar,
    )


def _mean(found: list[CooperationIndex], field: str) -> float:
    return float(np.mean([getattr(one, field) for one in found]))
