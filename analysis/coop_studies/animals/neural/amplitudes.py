"""The mean response of all of a signal's cells or channels, none of which is selected.

It is in the file's own unit. Dividing by a session's s.d. would hide a drug that scales every response, and a drug
that only makes pokes rarer would lower that s.d. and so seem to enlarge them.
"""

from typing import NamedTuple

import numpy as np

import coop_analysis as ca
from coop_analysis.errors import Gaps
from coop_analysis.segments import Array
from coop_studies.animals.neural.alignment import Aligned

EDGES = np.linspace(-2, 4, 31)
"""The edges of the average's bins, in seconds from the event."""
TIMES = (EDGES[:-1] + EDGES[1:]) / 2


class MeanResponse(NamedTuple):
    amplitude: float
    """The mean activity in the amplitude window minus that in the baseline window."""
    curve: Array
    """The event-triggered average at `TIMES`, minus the baseline."""
    events: int


def mean_responses(aligned: Aligned, gaps: Gaps) -> dict[str, MeanResponse]:
    """Returns the response to each class of pokes and to drinks, where there are enough of them."""
    signal, settings = aligned.signal, aligned.settings
    trace = signal.detrended @ signal.deviations / len(signal.cells)
    windows = [*settings.baseline_seconds, *settings.amplitude_seconds]
    responses = {}
    for name, events in (aligned.pokes | ({"drink": aligned.drinks} if len(aligned.drinks) else {})).items():
        with gaps.attempt(f"mean response to {name}"):
            means = ca.binned_responses(trace, signal.times, np.add.outer(events, windows))
            before, _, after = means.mean(axis=0)
            curve = ca.binned_responses(trace, signal.times, np.add.outer(events, EDGES)).mean(axis=0)
            responses[name] = MeanResponse(float(after - before), curve - before, len(means))
    return responses
