"""A cohort's measures as tables, gathered from its sessions' records."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from coop_analysis.cohort import LAST_FOR_CHANCE
from coop_analysis.readers.events import Session
from coop_studies.animals.cohort.entries import Entry
from coop_studies.animals.cohort.migrations import UNMATCHED_MEASURES
from coop_studies.animals.groups.names import TRIAL_COUNTS, activated_in, of_kind, with_kind
from coop_studies.animals.loading.tracking import folded
from coop_studies.animals.reports.sentences import response_note

Row = dict[str, Any]
ROWS_AT_ONCE = 200
MOST_RASTERS = 400
SHARE_OF_SESSIONS = 0.75


@dataclass
class Tables:
    periods: pd.DataFrame
    """A row for each session and period of its epochs, with the pair's measures."""
    animals: pd.DataFrame
    """A row for each session, epoch and animal. The first epoch's holds the neural measures."""
    curves: dict[str, list[str]] = field(default_factory=dict)
    """Each curve's columns, in either table."""
    kinds: list[str] = field(default_factory=list)
    """The kinds of signal, such as spikes. The only kind may be empty."""
    protocols: list[str] = field(default_factory=list)
    """The names of the protocols of stimulation."""
    windows: set[float] = field(default_factory=set)
    response_notes: list[str] = field(default_factory=list)
    """The sentences that name the windows in which the sessions' neural responses were measured."""
    classes: list[Row] = field(default_factory=list)
    """A row for each pair and condition, with its verdict and its class."""
    has_older_signals: bool = False
    """Whether an earlier release measured any signal, without controls and without matched numbers of trials."""
    notes: list[Row] = field(default_factory=list)
    last_sessions: dict[tuple[str, str], deque[Session]] = field(default_factory=dict)
    """The sessions that a pair's class depends on, by condition and pair."""
    rasters: list[Session] = field(default_factory=list)
    """The first sessions, with all their scored events."""

    def without_curves(self, table: pd.DataFrame) -> pd.DataFrame:
        points = {column for columns in self.curves.values() for column in columns}
        return table[[column for column in table if column not in points]]

    def matched_measures(self, kind: str) -> dict[str, str]:
        """Returns the columns, with their labels, by which sessions with this kind of signal can be compared.

        More trials alone find more cells, so their share is taken at the most trials that three quarters of the
        sessions in each condition reach.
        """
        if self.has_older_signals:
            return {of_kind(kind, name): with_kind(kind, label) for name, label in UNMATCHED_MEASURES.items()}
        columns = {of_kind(kind, activated_in(trials)): trials for trials in TRIAL_COUNTS}
        reached = self.animals.reindex(columns=list(columns)).notna().groupby(self.animals["condition"]).sum()
        measures = {}
        for column, trials in columns.items():
            if reached[column].any() and (reached[column] >= SHARE_OF_SESSIONS * reached.max(axis=1)).all():
                measures = {column: with_kind(kind, f"Share of cells activated\nby {trials} correct pokes")}
        decoding = of_kind(kind, "matched decoding")
        return measures | {decoding: with_kind(kind, "auROC of decoding correct\nagainst missed")}


class Gatherer:
    """Builds a cohort's tables from its sessions' records, which it takes one by one."""

    def __init__(self) -> None:
        self.tables = Tables(pd.DataFrame(), pd.DataFrame())
        self._periods = _Rows()
        self._animals = _Rows()
        self._spellings: dict[tuple[str, str], str] = {}

    def gather(self, records: Iterable[tuple[Entry, Row]]) -> Tables:
        for entry, record in records:
            self._add_measures(entry, record)
            self._add_events(entry, record)
        return replace(self.tables, periods=self._periods.table(), animals=self._animals.table())

    def _add_measures(self, entry: Entry, record: Row) -> None:
        """Adds the session's notes, a row for each of its periods, and a row for each animal and epoch."""
        labels = {"pair": entry.labels.pair, "day": entry.labels.day, "condition": entry.labels.condition}
        labels |= {"date": entry.labels.date} if entry.labels.date else {}
        first = next(iter(entry.description.epochs), "")
        self.tables.windows.add(entry.description.window)
        self.tables.protocols = list(dict.fromkeys([*self.tables.protocols, *entry.description.stimulation]))
        self.tables.notes += [labels | {"note": note} for note in record["notes"]]
        for row in record["periods"]:
            self._periods.add(labels | {"first_epoch": row["epoch"] == first} | self._spread(row))

        if record["signals"] and (note := response_note(entry.description)) not in self.tables.response_notes:
            self.tables.response_notes.append(note)
        neural: dict[str, Row] = defaultdict(dict)
        for name, signal in record["signals"].items():
            kind = entry.kinds[name]
            self.tables.kinds += [] if kind in self.tables.kinds else [kind]
            self.tables.has_older_signals |= not signal.get("controlled")
            neural[signal["animal"]] |= {of_kind(kind, key): value for key, value in signal["values"].items()}
            for what, why in signal["gaps"].items():
                self.tables.notes.append(labels | {"signal": name, "analysis": what, "note": why})
        for row in record["by_animal"]:
            animal = self._spellings.setdefault((entry.labels.pair, folded(row["animal"])), row["animal"])
            is_first = row["epoch"] == first
            is_focal = entry.focal is None or folded(entry.focal) == folded(animal)
            measures = row | (neural[row["animal"]] if is_first else {}) | {"animal": animal}
            roles = {"animal": animal, "first_epoch": is_first, "focal": is_focal}
            self._animals.add(labels | roles | self._spread(measures))

    def _add_events(self, entry: Entry, record: Row) -> None:
        """Keeps the session's first epoch for its pair's verdict, and all its events for the rasters."""
        pair, condition = entry.labels.pair, entry.labels.condition
        a, b = map(np.array, record["pokes"])
        cues = {name.casefold(): np.array(times) for name, times in record["cues"].items()}
        session = Session(pair, "", condition, tuple(record["animals"]), (a, b), cues=cues)
        self.tables.last_sessions.setdefault((condition, pair), deque(maxlen=LAST_FOR_CHANCE)).append(session)
        if len(self.tables.rasters) < MOST_RASTERS:
            read = record["read"]
            raster = replace(
                session,
                session=f"day {entry.labels.day}",
                times=(np.array(read["times"][0]), np.array(read["times"][1])),
                others={("edge", ""): np.array(read["span"])},  # Its span is then that of all its events.
                cues={"all": np.array(read["cues"])},
                duration=read["duration"],
            )
            self.tables.rasters.append(raster)

    def _spread(self, row: Row) -> Row:
        """Returns the row with a column for each point of its curves, and with NaN in place of None."""
        spread: Row = {}
        for name, value in row.items():
            if isinstance(value, list):
                columns = self.tables.curves.setdefault(name, [f"{name}@{i}" for i in range(len(value))])
                spread |= zip(columns, value, strict=True)
            else:
                spread[name] = np.nan if value is None else value
        return spread


class _Rows:
    """Collects a table's rows, and turns them into arrays every so often, which take a tenth of the memory."""

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._parts: list[pd.DataFrame] = []

    def add(self, row: Row) -> None:
        self._rows.append(row)
        if len(self._rows) == ROWS_AT_ONCE:
            self._parts.append(pd.DataFrame(self._rows))
            self._rows = []

    def table(self) -> pd.DataFrame:
        rest = [pd.DataFrame(self._rows)] if self._rows else []
        return pd.concat(self._parts + rest, ignore_index=True).copy()
