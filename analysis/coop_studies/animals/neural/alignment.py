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
    """One neural signal with its session's pokes and behaviours, sorted into the classes that cells are tested for.

    The first epoch is the one of interest, and its pokes are classed as correct or missed. Each later epoch's pokes
    are one class.
    """

    def __init__(self, experiment: Experiment, signal: LoadedSignal, seed: int) -> None:
        self.experiment = experiment
        self.settings = experiment.description
        self.behaviour = experiment.behaviour
        self.signal = signal
        self.seed = seed
        self.first, *later = experiment.epochs
        trials = experiment.trials
        self.misses = clear_misses(self.behaviour, trials) if self.behaviour else ~trials.correct
        """Marks the trials that count as misses in the neural analyses."""
        opened = trials.opener == signal.animal
        doubtful = trials.start[opened & ~trials.correct & ~self.misses]
        self.doubtful = experiment.during(doubtful, self.first)
        """The animal's missed pokes in the first epoch at which the partner was at its port or not seen."""
        all_pokes = experiment.session.times[signal.animal]
        self.clear_pokes = np.setdiff1d(experiment.during(all_pokes, self.first), self.doubtful)
        self.drinks = experiment.during(experiment.drinks(signal.animal), self.first)
        self.all_events = np.sort(np.r_[all_pokes, experiment.drinks(signal.animal)])
        self.pokes = {
            "correct poke": experiment.during(experiment.correct_pokes(signal.animal), self.first),
            "missed poke": experiment.during(trials.start[opened & self.misses], self.first),
        }
        self.epoch_of = dict.fromkeys(self.pokes, self.first)
        for epoch in later:
            self.pokes[f"{epoch} poke"] = experiment.during(all_pokes, epoch)
            self.epoch_of[f"{epoch} poke"] = epoch
        self.social: dict[str, Array] = {}
        """For each social behaviour, a mask of the signal's frames in which the animal shows it."""
        if self.behaviour:
            for name, mask in social_masks(self.behaviour, signal.animal).items():
                self.social[name] = self.at_frames(self.behaviour, mask * 1.0) > 0.5

    def pokes_in(self, epoch: str) -> dict[str, Array]:
        return {name: times for name, times in self.pokes.items() if self.epoch_of[name] == epoch}

    def frames(self, epoch: str) -> Array:
        return np.flatnonzero(self.experiment.in_epoch(self.signal.times, epoch))

    def binned(self, edges: Array) -> Array:
        """Returns the mean detrended activity between `edges[bout, edge]` in seconds, as [bout, bin, cell]."""
        return ca.binned_responses(self.signal.detrended, self.signal.times, edges)

    def named(self, test: str, epoch: str) -> str:
        """Returns the name of a test in this epoch. Only later epochs' names are put in front."""
        return test if epoch == self.first else f"{epoch} {test}"

    def at_frames(self, behaviour: Behaviour, values: Array) -> Array:
        """Returns a video's values at the signal's frames, and NaN where it has none."""
        return resampled(values, behaviour.times, self.signal.times)

    def both_seen(self, behaviour: Behaviour) -> Array:
        return np.isfinite(self.at_frames(behaviour, behaviour.nose_distance))
