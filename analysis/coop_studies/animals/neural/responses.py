"""Every analysis of one neural signal, as far as the session's other data allow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import coop_analysis as ca
from coop_analysis.encoding import Residuals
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
from coop_studies.animals.loading.signals import EVENT_SECONDS, LoadedSignal
from coop_studies.animals.neural import decoders
from coop_studies.animals.neural.alignment import Aligned
from coop_studies.animals.neural.encoders import CONTROLLED, WITH_PARTNER, epoch_residuals, own_events
from coop_studies.animals.neural.positions import distance_cells, explained_variance, predicted_positions

CLUSTER_EDGES = np.linspace(-2.5, 2.5, 11)
POKE_EDGES = np.linspace(-2, 2, 21)
VISIT_BINS = 10
POKES, VISITS = "pokes", "visits to the social zone"
OUTCOME = "correct against missed poke"


class Clusters(NamedTuple):
    cells: Array
    """Those that a correct poke or a drink activates."""
    profiles: Array
    labels: Array


@dataclass(frozen=True)
class SignalResults:
    animal: str
    cells: list[str]
    tunings: dict[str, Tuning]
    """By the name of the test."""
    bouts: dict[str, int]
    """How many events or bouts each test rests on, where it has any."""
    timing: LagProfile | None
    models: dict[str, Residuals]
    """Each epoch's encoding model, where there are poses and enough data."""
    clusters: Clusters | None
    paths: dict[str, Trajectories]
    variance: list[dict[str, Any]]
    positions: list[dict[str, Any]]
    decoding: list[dict[str, Any]]
    decoding_shuffles: int
    misses_left_out: int | None
    """Those in which the partner was at its port or not seen. Without poses, nobody can tell."""
    gaps: Gaps

    def notes(self, name: str) -> list[str]:
        """Name a response that is misplaced or that moves, for a signal of this name."""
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
        """Cell, test, value, sign and cluster."""
        labels = dict(zip(self.clusters.cells, self.clusters.labels, strict=True)) if self.clusters else {}
        return [
            (
                name,
                test,
                tuning.value[cell] if tuning.tested[cell] else None,
                tuning.sign[cell],
                labels.get(cell, ""),
            )
            for test, tuning in self.tunings.items()
            for cell, name in enumerate(self.cells)
        ]


def analyze_signal(
    experiment: Experiment, signal: LoadedSignal, seed: int, show: Callable[[float], None] | None = None
) -> SignalResults:
    """`show` takes the share of the decoding that is done."""
    aligned = Aligned(experiment, signal, seed)
    behaviour = experiment.behaviour
    gaps = Gaps()
    models = epoch_residuals(aligned, behaviour, gaps) if behaviour else {}
    tunings = _responses(aligned, gaps)
    with gaps.attempt(f"{OUTCOME} cells"):
        tunings[OUTCOME] = _outcome_cells(aligned)
    tunings |= _controlled_social_cells(aligned, models, tunings, gaps)
    timing = None
    with gaps.attempt("response by lag"):
        timing = response_by_lag(signal.steady, signal.times, own_events(aligned))
    clusters = None
    with gaps.attempt("clusters"):
        clusters = _clusters(aligned, tunings)
    around_pokes = {name: np.add.outer(times, POKE_EDGES) for name, times in aligned.pokes.items()}
    paths = _trajectories(signal, POKES, around_pokes, gaps, baseline_bins=5)
    variance, positions = [], []
    if behaviour:
        paths |= _trajectories(signal, VISITS, _visits(aligned, behaviour), gaps, baseline_bins=1)
        tunings |= distance_cells(aligned, behaviour, models, gaps)
        variance = explained_variance(aligned, behaviour, models, gaps)
        positions = predicted_positions(aligned, behaviour, models, gaps)
    return SignalResults(
        animal=experiment.session.animals[signal.animal],
        cells=signal.cells,
        tunings=tunings,
        bouts=_bout_counts(aligned),
        timing=timing,
        models=models,
        clusters=clusters,
        paths=paths,
        variance=variance,
        positions=positions,
        decoding=decoders.decode(aligned, models.get(aligned.first), gaps, show) if signal.decode else [],
        decoding_shuffles=aligned.settings.decoding_shuffles,
        misses_left_out=len(aligned.doubtful) if behaviour else None,
        gaps=gaps,
    )


def _responses(aligned: Aligned, gaps: Gaps) -> dict[str, Tuning]:
    """Each epoch has its own baseline and its own shifts."""
    social = aligned.social(aligned.behaviour) if aligned.behaviour else {}
    tunings: dict[str, Tuning] = {}
    for epoch in aligned.experiment.epochs:
        events = {name: own for name, own in aligned.pokes.items() if aligned.epoch_of[name] == epoch}
        if epoch == aligned.first and len(aligned.drinks):
            events["drink"] = aligned.drinks
        behaviours = {aligned.named(name, epoch): mask for name, mask in social.items()}
        tunings |= responsive_cells(aligned, epoch, events, behaviours, gaps)
    return tunings


def _bout_counts(aligned: Aligned) -> dict[str, int]:
    events = aligned.pokes | {"drink": aligned.drinks}
    counts = {name: len(decoders.recorded_events(aligned, times)) for name, times in events.items()}
    counts[OUTCOME] = counts["correct poke"] + counts["missed poke"]
    for name, mask in (aligned.social(aligned.behaviour) if aligned.behaviour else {}).items():
        for epoch in aligned.experiment.epochs:
            counts[aligned.named(name, epoch)] = len(bouts(mask[aligned.frames(epoch)]))
    return counts


def _outcome_cells(aligned: Aligned) -> Tuning:
    signal = aligned.signal
    windows = (
        np.add.outer(aligned.pokes[name], [-EVENT_SECONDS, EVENT_SECONDS])
        for name in ("correct poke", "missed poke")
    )
    return compare_responses(
        *(ca.binned_responses(signal.steady, signal.times, edges)[:, 0] for edges in windows)
    )


def _controlled_social_cells(
    aligned: Aligned, models: dict[str, Residuals], uncontrolled: dict[str, Tuning], gaps: Gaps
) -> dict[str, Tuning]:
    """Test the behaviours that involve the partner, where they have enough bouts for the `uncontrolled` test."""
    tunings = {}
    for epoch, model in models.items():
        for name in WITH_PARTNER:
            test = aligned.named(name, epoch)
            if test in uncontrolled:
                with gaps.attempt(f"{test} cells{CONTROLLED}"):
                    tunings[test + CONTROLLED] = model.tuning(name, aligned.settings.shuffles, aligned.seed)
    return tunings


def responsive_cells(
    aligned: Aligned,
    epoch: str,
    events: dict[str, Array],
    behaviours: dict[str, Array],
    gaps: Gaps,
    until: float = np.inf,
) -> dict[str, Tuning]:
    """For events, given by their times, and behaviours, given by their frames, in an epoch up to `until`."""
    times = aligned.signal.times
    seconds = max(EVENT_SECONDS, frame_period(times) / 2)
    social = aligned.social(aligned.behaviour) if aligned.behaviour else {}
    quiet = ~np.any([near(times, aligned.all_events, seconds), *social.values()], axis=0)
    seen = aligned.both_seen(aligned.behaviour) if aligned.behaviour else np.ones(len(times), bool)
    early = times < until
    quiet &= early
    masks = {name: near(times, own, seconds) & early for name, own in events.items()}
    behaviours = {name: mask & early for name, mask in behaviours.items()}
    if seen[aligned.frames(epoch)].all():
        return _auroc(aligned, epoch, masks | behaviours, quiet, gaps)
    # Where an animal is lost, nobody knows that there was no social behaviour.
    return _auroc(aligned, epoch, masks, quiet, gaps) | _auroc(aligned, epoch, behaviours, quiet & seen, gaps)


def _auroc(
    aligned: Aligned, epoch: str, masks: dict[str, Array], quiet: Array, gaps: Gaps
) -> dict[str, Tuning]:
    frames = aligned.frames(epoch)
    if not len(frames):
        gaps |= {f"{name} cells": str(ca.NotEnoughData("the epoch has no frames")) for name in masks}
        return {}
    found = ca.auroc(
        aligned.signal.activity[frames],
        {name: mask[frames] for name, mask in masks.items()},
        quiet[frames],
        aligned.bounds(epoch),
        shuffles=aligned.settings.shuffles,
        seed=aligned.seed,
        times=aligned.signal.times[frames],
        drift_seconds=aligned.settings.drift_seconds,
    )
    gaps |= {f"{name} cells": str(own) for name, own in found.items() if not isinstance(own, Tuning)}
    return {name: own for name, own in found.items() if isinstance(own, Tuning)}


def _clusters(aligned: Aligned, tunings: dict[str, Tuning]) -> Clusters:
    signal = aligned.signal
    events = {"correct poke": aligned.pokes["correct poke"]}
    if len(aligned.drinks):
        events["drink"] = aligned.drinks
    means = [
        ca.binned_responses(signal.steady, signal.times, np.add.outer(times, CLUSTER_EDGES)).mean(axis=0)
        for times in events.values()
    ]
    active = np.flatnonzero(np.sum([tunings[name].sign > 0 for name in events if name in tunings], axis=0))
    profiles = np.concatenate(means).T[active]
    return Clusters(active, profiles, ca.cluster_responses(profiles, aligned.settings.clusters))


def _trajectories(
    signal: LoadedSignal, what: str, edges: dict[str, Array], gaps: Gaps, baseline_bins: int
) -> dict[str, Trajectories]:
    responses = {}
    for name, own in edges.items():
        with gaps.attempt(f"trajectory of {name}"):
            responses[name] = ca.binned_responses(signal.steady, signal.times, own)
    paths = {}
    with gaps.attempt(f"trajectories of {what}"):
        paths[what] = ca.trajectories(responses, baseline_bins)
    return paths


def _visits(aligned: Aligned, behaviour: Behaviour) -> dict[str, Array]:
    """Visits with a poke, warped so that entry, poke and exit match, under each behaviour that they hold.

    A first bin of one second from the entry is the baseline. Both animals must be seen from entry to exit.
    """
    times = behaviour.times
    pokes = aligned.own_pokes
    masks = social_masks(behaviour, aligned.signal.animal)
    visits: dict[str, list[Array]] = {name: [] for name in masks}
    for a, b in bouts(behaviour.in_zone[:, aligned.signal.animal]):
        entry, leave = times[a], times[b - 1]
        within = pokes[(pokes > entry + 1) & (pokes < leave)]
        if len(within) and a > 0 and b < len(times) and behaviour.seen[a - 1 : b + 1].all():
            to_poke = np.linspace(entry + 1, within[0], VISIT_BINS)
            to_exit = np.linspace(within[0], leave, VISIT_BINS + 1)[1:]
            for name, mask in masks.items():
                if mask[a:b].any():
                    visits[name].append(np.r_[entry, to_poke, to_exit])
    return {name: np.reshape(own, (-1, 2 * VISIT_BINS + 1)) for name, own in visits.items()}
