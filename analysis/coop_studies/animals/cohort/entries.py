"""Each listed session with all its settings, and with the files that it really has."""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from coop_analysis.readers.tables.names import name_key
from coop_envs.core.errors import InputError
from coop_studies.animals.cohort import layers
from coop_studies.animals.cohort.faults import Faults, few
from coop_studies.animals.cohort.layers import Table
from coop_studies.animals.cohort.listing import LABELS, PLACEHOLDER, Listed
from coop_studies.animals.cohort.settings import CohortSettings
from coop_studies.animals.loading.description import Description
from coop_studies.animals.loading.tracking import folded


@dataclass(frozen=True)
class Labels:
    pair: str
    day: int
    condition: str
    date: str = ""
    """The day as it was given, if that is no number."""

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.pair, self.date or f"day {self.day}", self.condition)))


@dataclass(frozen=True)
class Entry:
    """One session of a cohort, with all its settings."""

    labels: Labels
    description: Description
    kinds: dict[str, str]
    """The kind of each signal, by its name. Signals of one kind are pooled over the animals."""
    focal: str | None
    """The one animal whose own measures count, if not both."""


@dataclass
class Resolver:
    """Makes the entries one by one, and remembers what the cohort's notes and faults need."""

    settings: CohortSettings
    shared: Table
    overrides: Table
    folder: Path
    faults: Faults
    used_labels: set[str] = field(default_factory=lambda: set(LABELS))
    _first_epochs: dict[str, str] = field(default_factory=dict)
    _present: set[str] = field(default_factory=set)
    _absent: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """For each stream, the sessions that lack it, with the file that was looked for, if any."""
    _timed: list[bool] = field(default_factory=list)
    """For each session that is given epoch_seconds, whether it has epochs."""

    def entry(self, listed: Listed, labels: Labels) -> Entry | None:
        """Returns the listed session with all its settings, or adds its fault to the cohort's and returns None."""
        try:
            values, optional = self._values(listed, labels)
            if not self._keep_present(values, optional, str(labels)):
                return None
            self._settle_epochs(values, labels.condition)
            focal = values.pop("focal", None)
            kinds = {
                name.removeprefix("signals."): str(stream.pop("kind", ""))
                for name, stream in layers.streams(values).items()
                if name.startswith("signals.")
            }
            description = Description(**values)
            _check_kinds(description, kinds)
        except InputError as error:
            self.faults.add(str(labels), error)
            return None
        return Entry(labels, description, kinds, None if focal is None else str(focal))

    def finish(self) -> list[str]:
        """Adds the faults of settings that no session took up, and gives notes on the files that are absent."""
        notes = []
        for name, sessions in self._absent.items():
            sought = {session: file for session, file in sessions.items() if file}
            if name not in self._present:
                example = f", such as {next(iter(sought.values()))}" if sought else ""
                self.faults.add("", f"no session has a file for [{name}]{example}")
            elif sought:
                notes.append(f"No file fits [{name}] for {few(list(sought))}. See the table of sessions.")
        if self._timed and not any(self._timed):
            self.faults.add("", "epoch_seconds needs [epochs], and no session has any")
        return notes

    def _values(self, listed: Listed, labels: Labels) -> tuple[Table, set[str]]:
        """Merges a session's layers of settings. Also returns the streams that it may lack, as a pattern names them."""
        condition = _layer_of(labels.condition, self.settings.conditions)
        pair = _layer_of(labels.pair, self.settings.pairs)
        values = layers.merged(*map(layers.in_full, (self.shared, condition, pair)))
        fill = functools.partial(layers.filled, labels=listed.labels, used=self.used_labels)
        patterns = {
            name: fill(stream["file"])
            for name, stream in layers.streams(values).items()
            if any(PLACEHOLDER.search(table[key]) for table, key in layers.paths(stream, ("file",)))
        }
        values = fill(values)
        row = fill(layers.in_full(listed.settings))
        shared_file = values.pop("file", None)
        if file := row.pop("file", shared_file):
            if str(file).lower().endswith(".toml"):
                values = layers.merged(values, layers.session_file(file, self.folder))
            else:
                row = layers.merged({"events": {"file": file}}, row)
        values = layers.merged(values, row, layers.in_full(self.overrides))
        layers.remove_false(values)
        streams = layers.streams(values)
        return values, {name for name, file in patterns.items() if streams.get(name, {}).get("file") == file}

    def _keep_present(self, values: Table, optional: set[str], session: str) -> bool:
        """Removes the optional streams that the session lacks, and returns whether it has all other files."""
        streams = layers.streams(values)
        if not streams.get("events", {}).get("file"):
            raise InputError("no event table is named for it, under events")
        is_whole = True
        for name, stream in streams.items():
            for table, key in layers.paths(stream):
                table[key] = table[key].replace("\\", "/")
            lacking = self._lacking(stream, "file")
            if name != "events" and (not stream.get("file") or (lacking and name in optional)):
                self._absent[name][session] = lacking[0] if lacking else ""
                if name == "pose":
                    for key in ("pose", "arena", "thresholds"):
                        values.pop(key, None)
                else:
                    del values["signals"][name.removeprefix("signals.")]
                continue
            self._present.add(name)
            for file in lacking + self._lacking(stream, "times_file"):
                self.faults.add(session, f"there is no file {file}")
                is_whole = False
        return is_whole

    def _lacking(self, stream: Table, key: str) -> list[str]:
        files = [table[name] for table, name in layers.paths(stream, (key,))]
        return [file for file in files if not (self.folder / file).is_file()]

    def _settle_epochs(self, values: Table, condition: str) -> None:
        """Puts the same epoch first in all of a condition's sessions, since the first epoch stands for its session."""
        epochs = values.get("epochs")
        if "epoch_seconds" in values:
            self._timed.append(bool(epochs))
        if not epochs:
            values.pop("epoch_seconds", None)
        elif isinstance(epochs, dict):
            first = self._first_epochs.setdefault(condition, next(iter(epochs)))
            if first not in epochs:
                cause = f"it lacks the epoch {first}, which is first in its condition's other sessions"
                raise InputError(cause)
            values["epochs"] = {first: epochs[first], **epochs}


def _layer_of(name: str, tables: dict[str, Table]) -> Table:
    return next((table for key, table in tables.items() if folded(key) == folded(name)), {})


def _check_kinds(description: Description, kinds: dict[str, str]) -> None:
    """Refuses two signals of one animal that are of the same kind, since their measures would share columns."""
    signals = description.signals
    owners = {name: (folded(signals[name].animal), name_key(kinds[name])) for name in signals}
    counts = Counter(owners.values())
    if alike := [name for name, owner in owners.items() if counts[owner] > 1]:
        raise InputError(
            f"the signals {' and '.join(alike)} cannot be told apart, as an animal has two. Give each a kind, "
            f'such as kind = "spikes" under [signals.{alike[0]}]'
        )
