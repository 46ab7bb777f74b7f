"""What a session's poses show: social behaviours, decisions and the behaviour map."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import coop_analysis as ca
from coop_analysis.behaviour_mapping import BehaviourMap
from coop_analysis.errors import Gaps
from coop_analysis.pose import Behaviour
from coop_analysis.segments import FEWEST_EVENTS, Array, bouts
from coop_analysis.timeline import frame_durations
from coop_studies.animals.loading.experiment import Experiment

Row = dict[str, Any]
BEFORE_POKE = 2  # seconds


class PoseResults:
    """Counts each animal's decisions and social behaviours in each epoch, and makes the map of behaviour."""

    def __init__(self, experiment: Experiment, behaviour: Behaviour, seed: int) -> None:
        self.behaviour = behaviour
        self.social, self.bouts = _social_behaviours(experiment, behaviour)
        self.decisions = _decisions(experiment, behaviour)
        self.interactions = ca.interaction_bouts(behaviour)
        """A row for each bout of interaction: its start, its end, the noses' distance and the heads' angle."""
        self.gaps = Gaps()
        self.map: BehaviourMap | None = None
        if sample := experiment.description.map_frames:
            with self.gaps.attempt("behaviour map"):
                features = ca.pose_features(behaviour.nose, behaviour.head, behaviour.times, behaviour.arena)
                self.map = ca.behaviour_map(features, sample, seed)

    @property
    def summary(self) -> dict[str, Any]:
        enough = len(self.interactions) >= FEWEST_EVENTS
        distance, angle = self.interactions[:, 2:].mean(axis=0).tolist() if enough else (None, None)
        return {
            "social": self.social,
            "decisions": self.decisions,
            "interaction_distance": distance,
            "interaction_angle": angle,
            "thresholds": vars(self.behaviour.limits),
        }


def social_masks(behaviour: Behaviour, animal: int) -> dict[str, Array]:
    """Returns, for each social behaviour, a mask of the video's frames in which the animal shows it."""
    approach, waiting = behaviour.approach[:, animal], behaviour.waiting[:, animal]
    return {"approach": approach, "waiting": waiting, "interaction": behaviour.interaction}


def _decisions(experiment: Experiment, behaviour: Behaviour) -> list[Row]:
    """Returns a row for each animal and epoch, with its decisions' counts and their rates while both are seen."""
    durations = frame_durations(behaviour.times)
    both_seen = behaviour.seen.all(axis=1)
    rows = []
    for animal, labels, epoch in _animals_in_epochs(experiment):
        starts = ca.decision_trials(behaviour, experiment.trials, animal)
        counts = {decision: len(experiment.during(times, epoch)) for decision, times in starts.items()}
        minutes = durations[experiment.in_epoch(behaviour.times, epoch) & both_seen].sum() / 60
        rates = {f"{decision} per minute": _rate(count, minutes) for decision, count in counts.items()}
        rows.append(labels | counts | rates)
    return rows


def _social_behaviours(experiment: Experiment, behaviour: Behaviour) -> tuple[list[Row], pd.DataFrame]:
    """Returns a row for each animal, epoch and behaviour, with rates over the time in view, and a table of bouts."""
    times, trials = behaviour.times, experiment.trials
    durations = frame_durations(times)
    rows, bout_rows = [], []
    for animal, labels, epoch in _animals_in_epochs(experiment):
        during = experiment.in_epoch(times, epoch)
        for name, mask in social_masks(behaviour, animal).items():
            row = labels | {"behaviour": name}
            seen = behaviour.seen[:, animal] if name == "approach" else behaviour.seen.all(axis=1)
            spans = [(times[a], times[b - 1] + durations[b - 1]) for a, b in bouts(mask & during)]
            bout_rows += [row | {"start": start, "end": end} for start, end in spans]
            seconds = float(durations[mask & during].sum())
            observed = float(durations[seen & during].sum())
            row |= {"bouts": len(spans), "seconds": seconds}
            row["bouts_per_minute"] = _rate(len(spans), observed / 60)
            row["share_of_time"] = _rate(seconds, observed)
            for outcome, chosen in (("correct", trials.correct), ("missed", ~trials.correct)):
                starts = experiment.during(trials.start[chosen], epoch)
                row[f"before_{outcome}"] = share_before(mask[seen], times[seen], starts)
            rows.append(row)
    return rows, pd.DataFrame(bout_rows, columns=["animal", "epoch", "behaviour", "start", "end"])


def _animals_in_epochs(experiment: Experiment) -> Iterator[tuple[int, Row, str]]:
    for animal, name in enumerate(experiment.session.animals):
        for epoch in experiment.epochs:
            yield animal, {"animal": name} | ({"epoch": epoch} if epoch else {}), epoch


def _rate(amount: float, time: float) -> float | None:
    return float(amount / time) if time else None


def share_before(mask: Array, times: Array, starts: Array) -> float | None:
    """Returns the share of the seconds just before the `starts` that a behaviour fills, or None if too few are seen."""
    try:
        return float(ca.binned_responses(mask, times, np.add.outer(starts, [-BEFORE_POKE, 0])).mean())
    except ca.NotEnoughData:
        return None
