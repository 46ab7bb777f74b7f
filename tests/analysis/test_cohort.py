import numpy as np
import pytest

from coop_analysis import classify_pairs, session_measures
from coop_analysis.cohort import pooled_index
from coop_analysis.readers.events import Session
from tests.analysis.synthetic import renewal


def session(a, b):
    return Session("", "", "", ("A", "B"), (np.sort(a), np.sort(b)))


def following(rng, share, mean):
    """The second animal answers this share of the first's events, and acts as often at random otherwise."""
    leader = renewal(rng, 1, mean)
    return session(
        leader, np.r_[leader[rng.random(len(leader)) < share] + 0.2, renewal(rng, 1, mean / (1 - share))]
    )


def test_intervals_and_runs_worked_by_hand():
    starts = np.arange(8) * 10.0
    found = session_measures(session(starts, starts[[0, 1, 3, 5, 6]] + [0.1, 0.1, 0.1, 0.1, 0.6]), 0.75)
    assert (found["correct"], found["missed"], found["consecutive"]) == (5, 3, 0.8)
    assert (found["mean_interval"], found["interval_skewness"]) == pytest.approx((0.2, 1.5))
    assert session_measures(session(starts, []), 0.75)["interval_skewness"] is None


def test_pooled_sessions_keep_their_counts():
    sessions = [following(np.random.default_rng(seed), 0.4, 8) for seed in range(3)]
    parts, whole = [pooled_index([one], 0.75) for one in sessions], pooled_index(sessions, 0.75)
    assert (whole.correct, whole.missed) == (sum(p.correct for p in parts), sum(p.missed for p in parts))
    assert whole.chance == pytest.approx(np.mean([part.chance for part in parts]), abs=0.003)


def test_the_three_classes_are_recovered_from_the_last_sessions():
    rng = np.random.default_rng(0)
    plan = {"strong": (0.8, 8), "weak": (0.15, 8), "none": (0, 5), "slow": (0, 14)}
    pairs = {
        name: [following(rng, 0.8, 8), *(following(rng, *how) for _ in range(5))]
        for name, how in plan.items()
    }
    classes = classify_pairs({**pairs, "idle": [session([1.0], [])]}, 0.75, shuffles=199)
    assert list(classes.values()) == [
        "high performance",
        "intermediate",
        "not significant",
        "not significant",
        "not enough data",
    ]
    assert "too few pairs" in classify_pairs({"strong": pairs["strong"]}, 0.75, shuffles=199)["strong"]
