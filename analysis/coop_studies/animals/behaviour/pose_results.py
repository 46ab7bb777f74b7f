"""What a session's poses show: social behaviours, decisions and the behaviour map."""

from dataclasses import dataclass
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

BEFORE_POKE = 2


@dataclass(frozen=True)
class PoseResults:
    behaviour: Behaviour
    social: list[dict[str, Any]]
    """A row for each animal, epoch and behaviour. Rates are over the time in which it could have been seen."""
    decisions: list[dict[str, Any]]
    """A row for each animal and epoch."""
    bouts: pd.DataFrame
    interactions: Array
    """As `interaction_bouts` gives them."""
    map: BehaviourMap | None
    gaps: Gaps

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
    return {
        "approach": behaviour.approach[:, animal],
        "waiting": behaviour.waiting[:, animal],
        "interaction": behaviour.interaction,
    }


def analyze_poses(experiment: Experiment, behaviour: Behaviour, seed: int) -> PoseResults:
    times = behaviour.times
    durations = frame_durations(times)
    trials = ca.score_trials(*experiment.session.times, experiment.description.window)
    outcomes = {"correct": trials.start[trials.correct], "missed": trials.start[~trials.correct]}
    both_seen = behaviour.seen.all(axis=1)
    social, decisions, listed = [], [], []
    for animal, name in enumerate(experiment.session.animals):
        chosen = ca.decision_trials(behaviour, trials, animal)
        for epoch in experiment.epochs:
            who = {"animal": name, **({"epoch": epoch} if epoch else {})}
            during = experiment.in_epoch(times, epoch)
            counts = {kind: len(experiment.during(starts, epoch)) for kind, starts in chosen.items()}
            minutes = durations[during & both_seen].sum() / 60
            rates = {f"{kind} per minute": _rate(count, minutes) for kind, count in counts.items()}
            decisions.append(who | counts | rates)
            for kind, mask in social_masks(behaviour, animal).items():
                row = who | {"behaviour": kind}
                seen = behaviour.seen[:, animal] if kind == "approach" else both_seen
                spans = [(times[a], times[b - 1] + durations[b - 1]) for a, b in bouts(mask & during)]
                listed += [row | {"start": start, "end": end} for start, end in spans]
                seconds = float(durations[mask & during].sum())
                observed = float(durations[seen & during].sum())
                numbers = {
                    "bouts": len(spans),
                    "seconds": seconds,
                    "bouts_per_minute": _rate(len(spans), observed / 60),
                    "share_of_time": _rate(seconds, observed),
                }
                for outcome, starts in outcomes.items():
                    in_epoch = experiment.during(starts, epoch)
                    numbers[f"before_{outcome}"] = share_before(mask[seen], times[seen], in_epoch)
                social.append(row | numbers)
    gaps = Gaps()
    found = None
    if sample := experiment.description.map_frames:
        with gaps.attempt("behaviour map"):
            features = ca.pose_features(behaviour.nose, behaviour.head, times, behaviour.arena)
            found = ca.behaviour_map(features, sample, seed)
    table = pd.DataFrame(listed, columns=["animal", "epoch", "behaviour", "start", "end"])
    return PoseResults(behaviour, social, decisions, table, ca.interaction_bouts(behaviour), found, gaps)


def _rate(amount: float, time: float) -> float | None:
    return float(amount / time) if time else None


def share_before(mask: Array, times: Array, starts: Array) -> float | None:
    """The share of the time just before the `starts` that a behaviour fills."""
    try:
        return float(ca.binned_responses(mask, times, np.add.outer(starts, [-BEFORE_POKE, 0])).mean())
    except ca.NotEnoughData:
        return None
