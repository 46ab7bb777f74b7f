"""Every analysis of one neural signal, as far as the session's other data allow."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

import coop_analysis as ca
from coop_analysis.decoding import Decoding
from coop_analysis.errors import Gaps
from coop_analysis.population import Trajectories
from coop_analysis.pose import near
from coop_analysis.segments import Array, bouts
from coop_analysis.tuning import Tuning
from coop_studies.animals.experiment import Experiment, Recorded, Tracking
from coop_studies.animals.pose_report import SOCIAL, social_masks

EVENT_SECONDS, DECISION_WINDOW, PERIOD_SECONDS = 0.15, (-1.5, -0.5), 2
CLUSTER_EDGES, POKE_EDGES, VISIT_BINS = np.linspace(-2.5, 2.5, 11), np.linspace(-2, 2, 21), 10
DECISIONS = (("hold", "failure to hold"), ("proceed", "failure to proceed"), ("hold", "proceed"))


class NeuralStudy:
    """The first epoch is the one of interest. The pokes and behaviours of the others are classes of their own."""

    def __init__(self, experiment: Experiment, signal: Recorded, seed: int) -> None:
        self.experiment, self.signal, self.seed = experiment, signal, seed
        self.settings, (self.first, *self.later) = experiment.description, experiment.epochs
        self.trials = ca.score_trials(*experiment.session.times, self.settings.window)
        self.pokes, self.drinks = (
            self._pokes(),
            experiment.during(experiment.drinks(signal.animal), self.first),
        )
        self.gaps = Gaps()
        self.cells: dict[str, Tuning] = {}
        self.variance: list[dict[str, Any]] = []
        self.positions: list[dict[str, Any]] = []
        self.paths: dict[str, Trajectories] = {}
        self.clusters: tuple[Array, Array, Array] | None = None
        """The responsive cells, their profiles and their labels."""

    def run(self) -> None:
        """All but the decoding."""
        self._responses()
        with self.gaps.attempt("clusters"):
            self._cluster()
        self._trajectories(
            "pokes", {name: np.add.outer(t, POKE_EDGES) for name, t in self.pokes.items()}, baseline_bins=5
        )
        if tracking := self.experiment.tracking:
            self._trajectories("visits to the social zone", self._visits(tracking), baseline_bins=1)
            self._follow_positions(tracking)

    def decoders(self) -> dict[str, tuple[Callable[..., Decoding], int]]:
        """Each takes `on_round`, and comes with its number of rounds."""
        data, runs = (self.signal.activity, self.signal.times), self.settings.decoding_runs
        shuffles = self.settings.decoding_shuffles
        classify = functools.partial(ca.decode_classes, *data, runs=runs, shuffles=shuffles, seed=self.seed)
        jobs: dict[str, tuple[Callable[..., Decoding], int]] = {
            f"{a} against {b}": (functools.partial(classify, self.pokes[a], self.pokes[b]), runs + shuffles)
            for a, b in itertools.combinations(self.pokes, 2)
        }
        if tracking := self.experiment.tracking:
            chosen = ca.decision_trials(tracking.behaviour, self.trials, self.signal.animal, tracking.limits)
            for a, b in DECISIONS:
                starts = (self.experiment.during(chosen[kind], self.first) for kind in (a, b))
                jobs[f"{a} against {b}"] = (
                    functools.partial(classify, *starts, DECISION_WINDOW),
                    runs + shuffles,
                )
            met = ca.interaction_bouts(tracking.behaviour)
            met = met[self.experiment.in_epoch(met[:, 0], self.first)]
            for name, values in (("interaction distance", met[:, 2]), ("interaction angle", met[:, 3])):
                jobs[name] = (
                    functools.partial(ca.decode_values, *data, met[:, :2], values, shuffles, self.seed),
                    1 + shuffles,
                )
        return jobs

    def _pokes(self) -> dict[str, Array]:
        """The recorded animal's own pokes."""
        trials, opened, during = self.trials, self.trials.opener == self.signal.animal, self.experiment.during
        own = {
            "correct poke": np.where(opened, trials.start, trials.end)[trials.correct],
            "missed poke": trials.start[opened & ~trials.correct],
        }
        others = {
            f"{epoch} poke": during(self.experiment.session.times[self.signal.animal], epoch)
            for epoch in self.later
        }
        return {name: during(times, self.first) for name, times in own.items()} | others

    def _at_frames(self, tracking: Tracking, values: Array) -> Array:
        """A video's values at the signal's frames, across any gaps."""
        known = np.isfinite(values)
        if not known.any():
            raise ca.NotEnoughData("an animal is never seen")
        return np.asarray(np.interp(self.signal.times, tracking.behaviour.times[known], values[known]))

    def _filmed(self, tracking: Tracking) -> Array:
        return np.asarray(
            (self.signal.times >= tracking.behaviour.times[0])
            & (self.signal.times <= tracking.behaviour.times[-1])
        )

    def _social(self, tracking: Tracking) -> dict[str, Array]:
        masks = social_masks(tracking, self.signal.animal)
        return {
            name: (self._at_frames(tracking, mask * 1.0) > 0.5) & self._filmed(tracking)
            for name, mask in masks.items()
        }

    def _responses(self) -> None:
        times, experiment, animal = self.signal.times, self.experiment, self.signal.animal
        seconds = max(EVENT_SECONDS, np.median(np.diff(times)) / 2)
        events = self.pokes | ({"drink": self.drinks} if len(self.drinks) else {})
        masks = {name: near(times, own, seconds) for name, own in events.items()}
        busy = near(times, experiment.session.times[animal], seconds) | near(
            times, experiment.drinks(animal), seconds
        )
        for name, mask in self._social(experiment.tracking).items() if experiment.tracking else ():
            busy |= mask
            masks |= {
                name if e == self.first else f"{e} {name}": mask & experiment.in_epoch(times, e)
                for e in experiment.epochs
            }
        found = ca.auroc(self.signal.activity, masks, ~busy, shuffles=self.settings.shuffles, seed=self.seed)
        self.cells |= {name: tuning for name, tuning in found.items() if isinstance(tuning, Tuning)}
        self.gaps |= {
            f"{name} cells": str(reason) for name, reason in found.items() if not isinstance(reason, Tuning)
        }

    def _cluster(self) -> None:
        events = {"correct poke": self.pokes["correct poke"]} | (
            {"drink": self.drinks} if len(self.drinks) else {}
        )
        aligned = [
            ca.binned_responses(self.signal.activity, self.signal.times, np.add.outer(t, CLUSTER_EDGES))
            for t in events.values()
        ]
        active = np.flatnonzero(
            np.sum([self.cells[name].sign > 0 for name in events if name in self.cells], axis=0)
        )
        profiles = np.concatenate([responses.mean(axis=0) for responses in aligned]).T[active]
        self.clusters = active, profiles, ca.cluster_responses(profiles, self.settings.clusters)

    def _trajectories(self, what: str, edges: dict[str, Array], baseline_bins: int) -> None:
        responses = {}
        for name, own in edges.items():
            with self.gaps.attempt(f"trajectory of {name}"):
                responses[name] = ca.binned_responses(self.signal.activity, self.signal.times, own)
        with self.gaps.attempt(f"trajectories of {what}"):
            self.paths[what] = ca.trajectories(responses, baseline_bins)

    def _visits(self, tracking: Tracking) -> dict[str, Array]:
        """Visits with a poke, warped so that entry, poke and exit match, under each behaviour that they hold.

        A first bin of one second from the entry is the baseline.
        """
        times, animal = tracking.behaviour.times, self.signal.animal
        pokes, masks = (
            self.experiment.during(self.experiment.session.times[animal], self.first),
            social_masks(tracking, animal),
        )
        visits: dict[str, list[Array]] = {name: [] for name in SOCIAL}
        for a, b in bouts(tracking.behaviour.in_zone[:, animal]):
            entry, leave = times[a], times[b - 1]
            for poke in pokes[(pokes > entry + 1) & (pokes < leave)][:1]:
                edges = np.r_[
                    entry,
                    np.linspace(entry + 1, poke, VISIT_BINS),
                    np.linspace(poke, leave, VISIT_BINS + 1)[1:],
                ]
                for name in (name for name, mask in masks.items() if mask[a:b].any()):
                    visits[name].append(edges)
        return {name: np.reshape(own, (-1, 2 * VISIT_BINS + 1)) for name, own in visits.items()}

    def _follow_positions(self, tracking: Tracking) -> None:
        times, activity, order = (
            self.signal.times,
            self.signal.activity,
            [self.signal.animal, 1 - self.signal.animal],
        )
        frames = {
            e: np.flatnonzero(self._filmed(tracking) & self.experiment.in_epoch(times, e))
            for e in self.experiment.epochs
        }
        main, options = frames[self.first], {"shuffles": self.settings.shuffles, "seed": self.seed}
        with self.gaps.attempt("positions"):
            seats = dict(zip(("self", "partner"), order, strict=True))
            places = {
                who: np.column_stack([self._at_frames(tracking, x) for x in tracking.nose[:, a].T])
                for who, a in seats.items()
            }
            along = tracking.arena.along(tracking.nose)
            periods = {epoch or "whole session": own for epoch, own in frames.items()}
            pokes = self.experiment.session.times[order[0]]
            for name, middles in (
                ("before pokes", pokes - PERIOD_SECONDS / 2),
                ("after drinks", self.drinks + PERIOD_SECONDS / 2),
            ):
                periods[name] = main[near(times[main], middles, PERIOD_SECONDS / 2)]
            for period, own in periods.items():
                with self.gaps.attempt(f"unique variance, {period}"):
                    found = ca.unique_variance(
                        activity[own], {who: x[own] for who, x in places.items()}, **options
                    )
                    self.variance.append(
                        {"period": period, "total": found.total, "chance": found.chance, **found.unique}
                    )
            with self.gaps.attempt("variance of social behaviours"):
                social = np.column_stack(list(self._social(tracking).values()))[main]
                found = ca.unique_variance(activity[main], {"social behaviour": social}, **options)
                self.variance.append(
                    {"period": "social behaviours", "total": found.total, "chance": found.chance}
                )
            for who, animal in seats.items():
                with self.gaps.attempt(f"cells for the distance of {who}"):
                    distance = self._at_frames(tracking, tracking.behaviour.port_distance[:, animal])
                    self.cells[f"distance of {who}"] = ca.correlate(activity[main], distance[main], **options)
                for epoch, own in frames.items():
                    with self.gaps.attempt(f"position of {who} {epoch}".strip()):
                        own = own[
                            : min(len(other) for other in frames.values() if len(other) or other is own)
                        ]  # equally many
                        fit = ca.predict_position(
                            activity[own], self._at_frames(tracking, along[:, animal])[own]
                        )
                        self.positions.append(
                            {"position of": who, "epoch": epoch or "whole session", "correlation": fit}
                        )
