"""A session's events and poses as one neural signal sees them."""

import numpy as np

import coop_analysis as ca
from coop_analysis.pose import Behaviour, clear_misses
from coop_analysis.segments import Array
from coop_analysis.timeline import resampled
from coop_studies.animals.behaviour.pose_results import social_masks
from coop_studies.animals.loading.experiment import Experiment
from coop_studies.animals.loading.signals import LoadedSignal


class Aligned:
    """The first epoch is the one of interest. The pokes and behaviours of the others are classes of their own."""

    def __init__(self, experiment: Experiment, signal: LoadedSignal, seed: int) -> None:
        self.experiment = experiment
        self.settings = experiment.description
        self.behaviour = experiment.behaviour
        self.signal = signal
        self.seed = seed
        self.first, *later = experiment.epochs
        self.trials = trials = ca.score_trials(*experiment.session.times, self.settings.window)
        self.misses = clear_misses(self.behaviour, trials) if self.behaviour else ~trials.correct
        """Marks the trials that count as misses in the neural analyses."""
        opened = trials.opener == signal.animal
        self.doubtful = experiment.during(trials.start[opened & ~trials.correct & ~self.misses], self.first)
        """The recorded animal's other missed pokes in the first epoch."""
        all_pokes = experiment.session.times[signal.animal]
        self.own_pokes = np.setdiff1d(experiment.during(all_pokes, self.first), self.doubtful)
        self.drinks = experiment.during(experiment.drinks(signal.animal), self.first)
        self.all_events = np.sort(np.r_[all_pokes, experiment.drinks(signal.animal)])
        correct = np.where(opened, trials.start, trials.end)[trials.correct]
        self.pokes = {
            "correct poke": experiment.during(correct, self.first),
            "missed poke": experiment.during(trials.start[opened & self.misses], self.first),
        }
        self.epoch_of = dict.fromkeys(self.pokes, self.first)
        for epoch in later:
            self.pokes[f"{epoch} poke"] = experiment.during(all_pokes, epoch)
            self.epoch_of[f"{epoch} poke"] = epoch

    def frames(self, epoch: str) -> Array:
        return np.flatnonzero(self.experiment.in_epoch(self.signal.times, epoch))

    def bounds(self, epoch: str) -> Array:
        """The places among the epoch's `frames` at which its periods meet, with 0 and their number."""
        return np.unique(np.searchsorted(self.frames(epoch), self.signal.bounds))

    def named(self, test: str, epoch: str) -> str:
        return test if epoch == self.first else f"{epoch} {test}"

    def at_frames(self, behaviour: Behaviour, values: Array) -> Array:
        """A video's values at the signal's frames, and NaN where it has none."""
        return resampled(values, behaviour.times, self.signal.times)

    def social(self, behaviour: Behaviour) -> dict[str, Array]:
        """The signal's frames in which the recorded animal shows each behaviour."""
        masks = social_masks(behaviour, self.signal.animal)
        return {name: self.at_frames(behaviour, mask * 1.0) > 0.5 for name, mask in masks.items()}

    def both_seen(self, behaviour: Behaviour) -> Array:
        return np.isfinite(self.at_frames(behaviour, behaviour.nose_distance))
