"""Trials that follow a stimulation or a sham (Jiang et al., Figs. 5O to 5R)."""

from typing import Any

import numpy as np

from coop_analysis.readers.events import Session
from coop_analysis.segments import FEWEST_EVENTS, Array
from coop_analysis.trials import Trials
from coop_studies.animals.loading.description import Stimulation
from coop_studies.animals.loading.tracking import folded

KINDS = ("sham", "stimulated")
TRAIN_SECONDS = 1
"""Events of one type that follow each other sooner are one mark, as the pulses of a train are."""


def find_marks(session: Session, protocol: Stimulation) -> dict[str, Array]:
    """Returns the times of the shams and of the stimulations, whichever animal the table gives them to."""
    marks = {}
    for kind in KINDS:
        wanted = folded(getattr(protocol, kind))
        found = [times for (event, _), times in session.others.items() if folded(event) == wanted]
        times = np.sort(np.concatenate([np.zeros(0), *found]))
        marks[kind] = times[np.diff(times, prepend=-np.inf) >= TRAIN_SECONDS]
    return marks


def mark_trials(trials: Trials, marks: dict[str, Array], within: float) -> Array:
    """Returns "sham", "stimulated" or "" for each trial. A mark is for the next trial, and the later of two wins."""
    kinds = np.full(len(trials.start), "", object)
    for time, kind in sorted((time, kind) for kind, times in marks.items() for time in times):
        following = np.searchsorted(trials.start, time)
        if following < len(kinds) and trials.start[following] <= time + within:
            kinds[following] = kind
    return kinds


def count_outcomes(trials: Trials, marks: dict[str, Array], within: float) -> list[dict[str, Any]]:
    """Returns a row of counts and shares for the shams, and one for the stimulations. None means too little data."""
    kinds = mark_trials(trials, marks, within)
    rows = []
    for kind, times in marks.items():
        correct = trials.correct[kinds == kind]
        followed = len(correct) / len(times) if len(times) >= FEWEST_EVENTS else None
        success = float(correct.mean()) if len(correct) >= FEWEST_EVENTS else None
        counts = {"marks": len(times), "trials": len(correct), "correct": int(correct.sum())}
        rows.append({"kind": kind, **counts, "followed": followed, "success": success})
    return rows
