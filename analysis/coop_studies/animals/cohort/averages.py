"""Event-triggered averages of responsive cells (Jiang et al., Figs. 2F, 2G and 3M-O).

The first half of an epoch chooses the cells, and the second gives their average. On the bouts that chose them,
even cells that follow nothing would respond. Alternate bouts would not do, since they share one fitted trend.
"""

from typing import Any

import numpy as np

import coop_analysis as ca
from coop_analysis.decoding import GUARD_SECONDS
from coop_analysis.errors import Gaps
from coop_analysis.segments import Array, bouts
from coop_analysis.tuning import Tuning
from coop_studies.animals.groups.names import AVERAGE_EDGES
from coop_studies.animals.neural.alignment import Aligned
from coop_studies.animals.neural.responses import responsive_cells

SOCIAL_RESPONSE = (0, 1)
"""The seconds from a behaviour's onset, over which the response is taken."""


def event_averages(aligned: Aligned, gaps: Gaps) -> dict[str, Any]:
    """Returns the curves of each class's activated cells, and of the strongest of them as an example."""
    experiment = aligned.experiment
    epochs = experiment.epochs
    times = aligned.signal.times
    social = aligned.social
    unmet = Gaps()
    values: dict[str, Any] = {}
    for epoch in epochs:
        frames = aligned.frames(epoch)
        if not len(frames):
            continue
        half = times[frames[len(frames) // 2]]
        behaviours = social if epoch == aligned.first else {}
        tunings = responsive_cells(aligned, epoch, aligned.pokes_in(epoch), behaviours, unmet, until=half)
        for name, tuning in tunings.items():
            onsets = aligned.pokes
            if name in social:
                began = times[bouts(social[name])[:, 0]]
                onsets = {aligned.named(name, each): experiment.during(began, each) for each in epochs}
            held_out = {
                event: starts[(starts > half + GUARD_SECONDS) | ~experiment.in_epoch(starts, epoch)]
                for event, starts in onsets.items()
            }
            values |= _averages(aligned, name, tuning, held_out, gaps)
    gaps |= {f"choosing {what} in half of the epoch": why for what, why in unmet.items()}
    return values


def _averages(
    aligned: Aligned, name: str, tuning: Tuning, onsets: dict[str, Array], gaps: Gaps
) -> dict[str, Any]:
    """Averages the cells that `name` activates around each class of `onsets`, and takes the response from that."""
    active = tuning.sign > 0
    if not active.any():
        return {}
    cells = aligned.signal.detrended[:, active]
    traces = np.column_stack([cells.mean(axis=1), cells[:, tuning.value[active].argmax()]])
    start, end = SOCIAL_RESPONSE if name in aligned.social else aligned.settings.response_seconds
    responding = (start < AVERAGE_EDGES[1:]) & (end > AVERAGE_EDGES[:-1])
    values = {}
    for event, moments in onsets.items():
        what = f"{name} cells at {event}"
        with gaps.attempt(f"average of {what}"):
            edges = np.add.outer(moments, AVERAGE_EDGES)
            mean, example = ca.binned_responses(traces, aligned.signal.times, edges).mean(axis=0).T
            values[f"average:{what}"] = mean
            values[f"example:{what}"] = example
            values[f"response:{what}"] = mean[responding].mean() if responding.any() else None
    return values
