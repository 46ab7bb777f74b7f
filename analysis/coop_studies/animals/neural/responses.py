"""Every analysis of one neural signal, as far as the session's other data allow."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import coop_analysis as ca
from coop_analysis.errors import Gaps
from coop_analysis.lags import LagProfile, response_by_lag
from coop_analysis.population import Trajectories
from coop_analysis.pose import Behaviour, near
from coop_analysis.roc import compare_responses
from coop_analysis.segments import Array, bouts
from coop_analysis.timeline import frame_period
from coop_analysis.tuning import Tuning
from coop_studies.animals.behaviour.pose_results import social_masks
from coop_studies.animals.loading.experiment import Experiment
from coop_studies.animals.loading.signals import LoadedSignal
from coop_studies.animals.neural import decoders
from coop_studies.animals.neural.alignment import Aligned
from coop_studies.animals.neural.amplitudes import mean_responses
from coop_studies.animals.neural.encoders import CONTROLLED, WITH_PARTNER, epoch_residuals, pokes_and_drinks
from coop_studies.animals.neural.positions import distance_cells, explained_variance, predicted_positions

CLUSTER_EDGES = np.linspace(-2.5, 2.5, 11)
POKE_EDGES = np.linspace(-2, 2, 21)
VISIT_BINS = 10
POKES, VISITS = "pokes", "visits to the social zone"
OUTCOME = "correct against missed poke"


class Clusters(NamedTuple):
    cells: Array
    """The indices of the cells that a correct poke or a drink activates."""
    profiles: Array
    labels: Array


class SignalResults:
    """Runs each analysis of a signal that has enough data. `show` takes the share of the decoding that is done."""

    def __init__(
        self, experiment: Experiment, signal: LoadedSignal, seed: int, show: Callable[[float], None] | None
    ) -> None:
        self.aligned = aligned = Aligned(experiment, signal, seed)
        behaviour = experiment.behaviour
        self.animal = experiment.session.animals[signal.animal]
        self.cells = signal.cells
        self.gaps = gaps = Gaps()
        self.models = epoch_residuals(aligned, behaviour, gaps) if behaviour else {}
        """Each epoch's encoding model, where there are poses and enough data."""
        self.tunings = _responses(aligned, gaps)
        """Each cell's result, by the name of the test."""
        with gaps.attempt(f"{OUTCOME} cells"):
            self.tunings[OUTCOME] = _outcome_cells(aligned)
        for (epoch, model), name in itertools.product(self.models.items(), WITH_PARTNER):
            if (test := aligned.named(name, epoch)) in self.tunings:
                with gaps.attempt(f"{test} cells{CONTROLLED}"):
                    self.tunings[test + CONTROLLED] = model.tuning(name, aligned.settings.shuffles, seed)
        self.bouts = _bout_counts(aligned)
        self.responses = mean_responses(aligned, gaps)

        self.timing: LagProfile | None = None
        with gaps.attempt("response by lag"):
            self.timing = response_by_lag(signal.detrended, signal.times, pokes_and_drinks(aligned))
        self.clusters: Clusters | None = None
        with gaps.attempt("clusters"):
            self.clusters = _clusters(aligned, self.tunings)
        around_pokes = {name: np.add.outer(times, POKE_EDGES) for name, times in aligned.pokes.items()}
        self.paths = _trajectories(aligned, POKES, around_pokes, gaps, baseline_bins=5)

        self.variance, self.positions = [], []
        if behaviour:
            self.paths |= _trajectories(aligned, VISITS, _visits(aligned, behaviour), gaps, baseline_bins=1)
            self.tunings |= distance_cells(aligned, behaviour, self.models, gaps)
            self.variance = explained_variance(aligned, behaviour, self.models, gaps)
            self.positions = predicted_positions(aligned, behaviour, gaps)
        first_model = self.models.get(aligned.first)
        self.decoding = decoders.decode(aligned, first_model, gaps, show) if signal.decode else []
        self.misses_left_out = len(aligned.doubtful) if behaviour else None

    def notes(self, name: str) -> list[str]:
        """Returns a note if the response to pokes is misplaced or moves, which suggests that the clock is wrong."""
        peak = self.timing.peak if self.timing else None
        if peak is None or peak.in_place:
            return []
        subject = f"The response of the signal {name} to the animal's own pokes and drinks"
        if peak.rate_factor == 1:
            return [
                f"{subject} peaks at {peak.first_lag:+.1f} s, and not at the events. Unless its cells truly respond "
                f"then, its clock is off and its results are wrong: add about {-peak.first_lag:+.1f} s to its offset."
            ]
        return [
            f"{subject} moves from {peak.first_lag:+.1f} s to {peak.last_lag:+.1f} s in the course of the session, so "
            f"its results are wrong. Its true frame rate seems to be {peak.rate_factor:.4f} times the one that was "
            "given: check its fps, or give its frames' times."
        ]

    @property
    def summary(self) -> dict[str, Any]:
        fractions = {
            test: {"above": float(np.mean(tuning.sign > 0)), "below": float(np.mean(tuning.sign < 0))}
            for test, tuning in self.tunings.items()
        }
        distances = [
            {"trajectories of": what, "between": a, "and": b, "distance": value}
            for what, paths in self.paths.items()
            for (a, b), value in paths.distances.items()
        ]
        return {
            "animal": self.animal,
            "cell_count": len(self.cells),
            "cells": fractions,
            "amplitudes": {name: response.amplitude for name, response in self.responses.items()},
            "bouts": self.bouts,
            "response_peak": self.timing.peak._asdict() if self.timing and self.timing.peak else None,
            "variance": self.variance,
            "positions": self.positions,
            "decoding": self.decoding,
            "distances": distances,
            "misses_left_out": self.misses_left_out,
            "not_enough_data": self.gaps,
        }

    @property
    def cell_rows(self) -> list[tuple[Any, ...]]:
        """A row for each test and cell: the cell, the test, its value, its sign and the cell's cluster."""
        labels = dict(zip(self.clusters.cells, self.clusters.labels, strict=True)) if self.clusters else {}
        rows = []
        for test, tuning in self.tunings.items():
            for cell, name in enumerate(self.cells):
                value = tuning.value[cell] if tuning.tested[cell] else None
                rows.append((name, test, value, tuning.sign[cell], labels.get(cell, "")))
        return rows


def _responses(aligned: Aligned, gaps: Gaps) -> dict[str, Tuning]:
    """Tests each cell for each class of pokes, drinks and behaviours, with each epoch's own baseline and shifts."""
    tunings: dict[str, Tuning] = {}
    for epoch in aligned.experiment.epochs:
        events = aligned.pokes_in(epoch)
        if epoch == aligned.first and len(aligned.drinks):
            events["drink"] = aligned.drinks
        behaviours = {aligned.named(name, epoch): mask for name, mask in aligned.social.items()}
        tunings |= responsive_cells(aligned, epoch, events, behaviours, gaps)
    return tunings


def _bout_counts(aligned: Aligned) -> dict[str, int]:
    """Returns how many events or bouts each test of single cells rests on."""
    events = aligned.pokes | {"drink": aligned.drinks}
    counts = {name: len(decoders.covered_events(aligned, times)) for name, times in events.items()}
    counts[OUTCOME] = counts["correct poke"] + counts["missed poke"]
    for (name, mask), epoch in itertools.product(aligned.social.items(), aligned.experiment.epochs):
        counts[aligned.named(name, epoch)] = len(bouts(mask[aligned.frames(epoch)]))
    return counts


def _outcome_cells(aligned: Aligned) -> Tuning:
    """Tests whether each cell responds differently to correct and to missed pokes."""
    window = aligned.settings.response_seconds
    edges = (np.add.outer(aligned.pokes[name], window) for name in ("correct poke", "missed poke"))
    correct, missed = map(aligned.binned, edges)
    return compare_responses(correct[:, 0], missed[:, 0])


def responsive_cells(
    aligned: Aligned,
    epoch: str,
    events: dict[str, Array],
    behaviours: dict[str, Array],
    gaps: Gaps,
    until: float = np.inf,
) -> dict[str, Tuning]:
    """Tests each cell by auROC against the epoch's quiet frames, up to the time `until`.

    `events` holds each class's times, and `behaviours` each behaviour's mask of frames.
    """
    times = aligned.signal.times
    start, end = aligned.settings.response_seconds
    delay, seconds = (start + end) / 2, max(end - start, frame_period(times)) / 2
    quiet = ~np.any([near(times, aligned.all_events + delay, seconds), *aligned.social.values()], axis=0)
    seen = aligned.both_seen(aligned.behaviour) if aligned.behaviour else np.ones(len(times), bool)
    early = times < until
    quiet &= early
    masks = {name: near(times, moments + delay, seconds) & early for name, moments in events.items()}
    behaviours = {name: mask & early for name, mask in behaviours.items()}
    if seen[aligned.frames(epoch)].all():
        return _auroc(aligned, epoch, masks | behaviours, quiet, gaps)
    # Where an animal is lost, nobody knows that there was no social behaviour.
    return _auroc(aligned, epoch, masks, quiet, gaps) | _auroc(aligned, epoch, behaviours, quiet & seen, gaps)


def _auroc(
    aligned: Aligned, epoch: str, masks: dict[str, Array], quiet: Array, gaps: Gaps
) -> dict[str, Tuning]:
    """Compares each mask's frames with the `quiet` ones in this epoch. Tests with too little data go into `gaps`."""
    if not len(frames := aligned.frames(epoch)):
        gaps |= {f"{name} cells": str(ca.NotEnoughData("the epoch has no frames")) for name in masks}
        return {}
    signal, settings = aligned.signal, aligned.settings
    masks = {name: mask[frames] for name, mask in masks.items()}
    periods = np.unique(np.searchsorted(frames, signal.bounds))  # Shifts stay within each period.
    options = settings.shuffles, aligned.seed, signal.times[frames], settings.drift_seconds
    results = ca.auroc(signal.activity[frames], masks, quiet[frames], periods, *options)
    gaps |= {f"{name} cells": str(why) for name, why in results.items() if not isinstance(why, Tuning)}
    return {name: result for name, result in results.items() if isinstance(result, Tuning)}


def _clusters(aligned: Aligned, tunings: dict[str, Tuning]) -> Clusters:
    """Clusters the cells that correct pokes or drinks activate, by their mean responses around those events."""
    events = {"correct poke": aligned.pokes["correct poke"]}
    if len(aligned.drinks):
        events["drink"] = aligned.drinks
    means = [aligned.binned(np.add.outer(times, CLUSTER_EDGES)).mean(axis=0) for times in events.values()]
    active = np.flatnonzero(np.sum([tunings[name].sign > 0 for name in events if name in tunings], axis=0))
    profiles = np.concatenate(means).T[active]
    return Clusters(active, profiles, ca.cluster_responses(profiles, aligned.settings.clusters))


def _trajectories(
    aligned: Aligned, what: str, edges: dict[str, Array], gaps: Gaps, baseline_bins: int
) -> dict[str, Trajectories]:
    """Returns the classes' paths through the principal components under the name `what`, or nothing if data lack.

    `edges` holds each class's bin edges in seconds, indexed [bout, edge].
    """
    responses = {}
    for name, class_edges in edges.items():
        with gaps.attempt(f"trajectory of {name}"):
            responses[name] = aligned.binned(class_edges)
    with gaps.attempt(f"trajectories of {what}"):
        return {what: ca.trajectories(responses, baseline_bins)}
    return {}


def _visits(aligned: Aligned, behaviour: Behaviour) -> dict[str, Array]:
    """Returns each behaviour's bin edges, indexed [visit, edge], warped so that entry, poke and exit match.

    A first bin of one second from the entry is the baseline. Both animals must be seen from entry to exit.
    """
    times, pokes = behaviour.times, aligned.clear_pokes
    masks = social_masks(behaviour, aligned.signal.animal)
    visits: dict[str, list[Array]] = {name: [] for name in masks}
    for first, stop in bouts(behaviour.in_zone[:, aligned.signal.animal]):
        entry, leave = times[first], times[stop - 1]
        within = pokes[(pokes > entry + 1) & (pokes < leave)]
        if len(within) and first > 0 and stop < len(times) and behaviour.seen[first - 1 : stop + 1].all():
            to_poke = np.linspace(entry + 1, within[0], VISIT_BINS)
            to_exit = np.linspace(within[0], leave, VISIT_BINS + 1)[1:]
            for name, mask in masks.items():
                if mask[first:stop].any():
                    visits[name].append(np.r_[entry, to_poke, to_exit])
    return {name: np.reshape(edges, (-1, 2 * VISIT_BINS + 1)) for name, edges in visits.items()}
