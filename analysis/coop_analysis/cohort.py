"""Sessions, pairs and conditions of animals (Jiang et al., Fig. 1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from coop_analysis.readers.events import Session
from coop_analysis.segments import FEWEST_EVENTS
from coop_analysis.trials import CooperationIndex, cooperation_index, score_trials

LAST_FOR_CHANCE, LAST_FOR_CLASS, DEVIATIONS, FEWEST_IN_COHORT = 5, 2, 4, 3


def pooled_index(
    sessions: Sequence[Session], window: float, shuffles: int = 1000, seed: int = 0
) -> CooperationIndex:
    """Over several sessions, each shuffled within itself."""
    played = [session.times for session in sessions if np.size(np.r_[session.times])]
    if len(played) < 2:
        a, b = played[0] if played else (np.zeros(0), np.zeros(0))
        return cooperation_index(a, b, window, None, shuffles, seed)
    edges, moved = [0.0], []
    for times in played:
        both = np.r_[times]
        margin = max(np.ceil(np.ptp(both) / len(both)), 1)
        moved.append([own - np.floor(both.min()) + margin + edges[-1] for own in times])
        edges.append(edges[-1] + np.ceil(np.ptp(both)) + 2 * margin + 1)
    a, b = map(np.concatenate, zip(*moved, strict=True))
    return cooperation_index(a, b, window, edges, shuffles, seed)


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
    """The paper's classes, from each pair's sessions in order.

    A pair is cooperative if its last five sessions are above chance. It is of high performance if its index
    over the last two is more than four standard deviations of the cohort's chance levels.
    """
    last = {}
    for name, sessions in pairs.items():
        found = [pooled_index([session], window, shuffles, seed) for session in sessions[-LAST_FOR_CLASS:]]
        if known := [(one.index, one.chance) for one in found if one.index is not None]:
            last[name] = np.array(known).mean(axis=0)
    spread = (
        np.std([chance for _, chance in last.values()], ddof=1) if len(last) >= FEWEST_IN_COHORT else None
    )
    classes = {}
    for name, sessions in pairs.items():
        above = pooled_index(sessions[-LAST_FOR_CHANCE:], window, shuffles, seed).above_chance
        if above is None or name not in last:
            classes[name] = "not enough data"
        elif not above:
            classes[name] = "not significant"
        elif spread is None:
            classes[name] = "above chance (too few pairs to grade)"
        else:
            classes[name] = "high performance" if last[name][0] > DEVIATIONS * spread else "intermediate"
    return classes
