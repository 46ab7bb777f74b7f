"""The shuffles behind the cooperation index."""

import tracemalloc

import numpy as np

from coop_analysis import cooperation_index, nulls
from tests.analysis import simulated_pairs as pairs


def test_batches_of_shuffles_change_no_number(monkeypatch):
    times = pairs.answering(np.random.default_rng(0), 0.1)
    whole = cooperation_index(*times, shuffles=99)
    monkeypatch.setattr(nulls, "EVENTS_IN_A_BATCH", 1000)
    assert cooperation_index(*times, shuffles=99) == whole


def test_memory_does_not_grow_with_the_shuffles():
    times = np.random.default_rng(0).uniform(0, 40_000, (2, 5000))
    cooperation_index(*times, shuffles=1)
    peaks = []
    for shuffles in (200, 1000):
        tracemalloc.start()
        cooperation_index(*times, shuffles=shuffles)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
