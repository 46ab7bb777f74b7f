"""One session, boiled down to the numbers and curves that the group results need."""

import itertools
from typing import Any

import numpy as np

import coop_analysis as ca
from coop_analysis.pose import seen_at
from coop_analysis.segments import FEWEST_EVENTS, Array
from coop_analysis.trials import ROUNDING
from coop_studies.animals.behaviour.events_results import LABELS, session_rows, stimulation_rows
from coop_studies.animals.behaviour.pose_results import PoseResults, share_before, social_masks
from coop_studies.animals.cohort.neural_measures import measure_signal
from coop_studies.animals.groups.names import INTERVAL_STEPS, INTERVALS, POKE_RATIO
from coop_studies.animals.loading.experiment import Experiment
from coop_studies.animals.results import analyze_session

Row = dict[str, Any]


def measure(experiment: Experiment, decoding_bouts: int | None, seed: int) -> dict[str, Any]:
    """Returns a session's record: the measures of its trials, of each animal in each epoch, and of each signal."""
    results = analyze_session(experiment, seed)
    animals = []
    for epoch in experiment.epochs:
        for animal, name in enumerate(experiment.session.animals):
            pokes = len(np.unique(experiment.during(experiment.session.times[animal], epoch)))
            correct = len(experiment.during(experiment.correct_pokes(animal), epoch))
            row: Row = {"epoch": epoch, "animal": name, "pokes": pokes, "correct_pokes": correct}
            row[POKE_RATIO] = _share(correct, pokes)
            animals.append(row | (_poses(experiment, results.pose, epoch, animal) if results.pose else {}))
    return {
        "notes": experiment.notes,
        **measure_events(experiment, seed),
        "by_animal": animals,
        "signals": {name: measure_signal(signal, decoding_bouts) for name, signal in results.signals.items()},
    }


def measure_events(experiment: Experiment, seed: int) -> dict[str, Any]:
    """Returns the part of a session's record that holds its trials, and the events for its raster and its verdict."""
    periods = [period for period in experiment.periods if period.epoch == experiment.epochs[0]]
    skipped = np.cumsum([0, *(after.start - before.end for before, after in itertools.pairwise(periods))])

    def in_first_epoch(times: Array) -> Array:
        """Returns the first epoch's times, with the time between its periods taken out."""
        pieces = [times[period.holds(times)] - gap for period, gap in zip(periods, skipped, strict=True)]
        return np.concatenate(pieces)

    session = experiment.session
    pokes = list(map(in_first_epoch, session.times))
    cues = {name: in_first_epoch(times) for name, times in session.cues.items()}
    read: Row = {"times": session.times, "span": session.span, "duration": session.duration}
    read["cues"] = session.cue_times
    return {"periods": _periods(experiment, seed), "pokes": pokes, "cues": cues, "read": read}


def _periods(experiment: Experiment, seed: int) -> list[Row]:
    """Returns a row for each period, with its measures of trials, its curve of intervals and its stimulation."""
    window = experiment.description.window
    marked = stimulation_rows(experiment)
    rows = []
    for (session, period), row in zip(experiment.parts(), session_rows(experiment, seed), strict=True):
        labels = row.keys() & {*LABELS, "period"}
        outcomes = [mark for mark in marked if all(mark[key] == row[key] for key in labels)]
        row = {name: value for name, value in row.items() if name not in (*LABELS, "period", "number")}
        intervals = ca.score_trials(*session.times, window).intervals
        if len(intervals) >= FEWEST_EVENTS:
            row[INTERVALS] = (intervals[:, None] <= window * INTERVAL_STEPS + ROUNDING).mean(axis=0)
        for mark in outcomes if any(mark["marks"] for mark in outcomes) else ():
            for name in ("marks", "followed", "success"):
                row[f"{mark['kind']} {name}:{mark['protocol']}"] = mark[name]
        rows.append({"epoch": period.epoch, "period": period.name} | row)
    return rows


def _poses(experiment: Experiment, results: PoseResults, epoch: str, animal: int) -> Row:
    """Returns an animal's social behaviours and decisions in an epoch. Shares are of the trials with both in view."""
    behaviour = results.behaviour
    times, trials = behaviour.times, experiment.trials
    name = experiment.session.animals[animal]
    social, (decisions,) = (
        [row for row in rows if (row["animal"], row.get("epoch", "")) == (name, epoch)]
        for rows in (results.social, results.decisions)
    )
    all_starts = experiment.during(trials.start, epoch)
    counted = experiment.in_epoch(trials.start, epoch) & seen_at(behaviour, trials.start).all(axis=1)
    starts = trials.start[counted]
    correct = trials.correct[counted]
    frames = np.searchsorted(times, starts).clip(max=len(times) - 1)
    last_outside = np.maximum.accumulate(np.where(behaviour.in_zone[:, animal], 0, np.arange(len(times))))
    row: Row = {}
    for totals in social:
        kind = totals["behaviour"]
        mask = social_masks(behaviour, animal)[kind]
        seen = behaviour.seen[:, animal] if kind == "approach" else behaviour.seen.all(axis=1)
        share = totals["share_of_time"]
        so_far = mask.cumsum()
        in_visit = so_far[frames] > so_far[last_outside[frames]]
        row |= {
            f"{kind}_seconds_per_minute": None if share is None else 60 * share,
            f"{kind}_before_trials": share_before(mask[seen], times[seen], all_starts),
            f"{kind}_before_correct": totals["before_correct"],
            f"{kind}_before_missed": totals["before_missed"],
            f"trials_with_{kind}": _share(in_visit.sum(), len(starts)),
            f"correct_with_{kind}": _share(in_visit[correct].sum(), correct.sum()),
        }
    row |= {key.replace(" ", "_"): value for key, value in decisions.items() if key.endswith("per minute")}
    return row | {f"{kind}_share": _share(decisions[kind], len(starts)) for kind in ("hold", "proceed")}


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole >= FEWEST_EVENTS else None
