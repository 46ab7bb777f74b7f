"""A described session's files, loaded and checked against each other."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np

from coop_analysis import DataError
from coop_analysis.pose import Behaviour
from coop_analysis.readers.events import Session, read_events
from coop_analysis.segments import Array
from coop_analysis.trials import Trials, score_trials
from coop_envs.core.errors import unknown
from coop_studies.animals.loading.clocks import check_clocks
from coop_studies.animals.loading.description import Description
from coop_studies.animals.loading.epochs import Period, find_periods
from coop_studies.animals.loading.signals import LoadedSignal, load_signal
from coop_studies.animals.loading.tracking import folded, load_poses


class Experiment:
    """An event table's sessions with any poses and signals. It refuses files that do not fit together."""

    def __init__(self, description: Description, folder: Path) -> None:
        self.description = description
        events = description.events
        options = events.model_dump(exclude={"file", "drink"})
        self.sessions, notes = read_events(folder / events.file, window=description.window, **options)
        # The reader does not know that drinks and marks of stimulation have a use.
        used = ({"drink": "drink"} | description.event_types).values()
        unscored = tuple(f"type {folded(event)!r} are not scored." for event in used)
        self.notes = [note for note in notes if not folded(note).endswith(unscored)]
        if len(self.sessions) > 1 and (description.pose or description.signals or description.epochs):
            count = len(self.sessions)
            raise DataError(f"poses, signals and epochs belong to one session, but {events.file} has {count}")
        self.epochs = list(description.epochs or [""])
        pokes = np.r_[self.session.times]
        self.periods = find_periods(description, pokes, self.notes)
        if outside := len(pokes) - sum(len(self.during(pokes, epoch)) for epoch in self.epochs):
            self.notes.append(f"{outside} events lie in no epoch, and count in the session's totals alone.")
        drink = folded(events.drink or "drink")
        self._drink = next((kind for kind, _ in self.session.others if folded(kind) == drink), "")
        self.behaviour: Behaviour | None = None
        self.signals: dict[str, LoadedSignal] = {}
        self.missing: list[dict[str, Any]] = []
        """A row for each animal's pose and each signal, which counts the frames that were bridged or left out."""
        streams = []
        if description.pose:
            self.behaviour, stream = load_poses(description, folder, self.session)
            streams.append(stream)
        for name in description.signals:
            self.signals[name], stream = load_signal(name, description, folder, self.session, self.periods)
            streams.append(stream)
        ends = [end for spans in description.spans.values() for _, end in spans]
        ends += [self.session.span[1]] if self.session.duration else []
        self.notes += check_clocks(streams, np.sort(pokes), ends)
        for stream in streams:
            self.notes += stream.notes
            self.missing += stream.missing

    @property
    def session(self) -> Session:
        return self.sessions[0]

    @functools.cached_property
    def trials(self) -> Trials:
        return score_trials(*self.session.times, self.description.window)

    def correct_pokes(self, animal: int) -> Array:
        """Returns the time of the animal's poke in each correct trial."""
        trials = self.trials
        return np.asarray(np.where(trials.opener == animal, trials.start, trials.end)[trials.correct])

    def during(self, times: Array, epoch: str) -> Array:
        """Returns those of the `times` that lie in the epoch."""
        return np.asarray(times[self.in_epoch(times, epoch)])

    def in_epoch(self, times: Array, epoch: str) -> Array:
        periods = [period for period in self.periods if period.epoch == epoch]
        return np.asarray(np.any([period.holds(times) for period in periods], axis=0))

    def parts(self) -> list[tuple[Session, Period]]:
        """Returns what is scored separately: each period, with its epoch as condition, or else each session."""
        if not self.description.epochs:
            return [(session, self.periods[0]) for session in self.sessions]
        parts = []
        for period in self.periods:
            a, b = (times[period.holds(times)] for times in self.session.times)
            cues = {name: times[period.holds(times)] for name, times in self.session.cues.items()}
            session = dataclasses.replace(self.session, condition=period.epoch, times=(a, b), cues=cues)
            parts.append((session, period))
        return parts

    def drinks(self, animal: int) -> Array:
        return self.session.others.get((self._drink, self.session.animals[animal]), np.zeros(0))

    @property
    def other_types(self) -> list[str]:
        """The types of event that are not scored, such as drinks."""
        return sorted({event_type for session in self.sessions for event_type, _ in session.others})

    def check_types(self) -> None:
        """Refuses a type of event that the description names, and that the table lacks."""
        for key, event_type in self.description.event_types.items():
            if folded(event_type) not in map(folded, self.other_types):
                raise unknown(f"event type for {key}", event_type, self.other_types)
