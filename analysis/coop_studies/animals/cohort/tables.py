"""A cohort's measures as tables, gathered from its sessions' records."""

import dataclasses
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from coop_analysis.cohort import LAST_FOR_CHANCE
from coop_analysis.readers.events import Session
from coop_studies.animals.cohort.entries import Entry
from coop_studies.animals.cohort.neural_measures import OLDER_NOTE, stored_values
from coop_studies.animals.groups.names import of_kind
from coop_studies.animals.loading.tracking import folded

Row = dict[str, Any]
ROWS_AT_ONCE = 200
MOST_RASTERS = 400


@dataclass
class Tables:
    periods: pd.DataFrame
    """A row for each session and period of its epochs, with the pair's measures."""
    animals: pd.DataFrame
    """A row for each session, epoch and animal. The first epoch's holds the neural measures."""
    curves: dict[str, list[str]] = field(default_factory=dict)
    """Each curve's columns, in either table."""
    kinds: list[str] = field(default_factory=list)
    """Of the signals."""
    protocols: list[str] = field(default_factory=list)
    """Of the stimulation."""
    windows: set[float] = field(default_factory=set)
    classes: list[Row] = field(default_factory=list)
    """A row for each pair and condition, with its verdict and its class."""
    has_older_signals: bool = False
    """Whether an earlier release measured any signal, without controls and without matched numbers of trials."""

    def without_curves(self, table: pd.DataFrame) -> pd.DataFrame:
        points = {column for columns in self.curves.values() for column in columns}
        return table[[column for column in table if column not in points]]


class Gatherer:
    """Takes the sessions' records one by one."""

    def __init__(self) -> None:
        self.tables = Tables(pd.DataFrame(), pd.DataFrame())
        self.notes: list[Row] = []
        self.last_sessions: dict[tuple[str, str], deque[Session]] = defaultdict(
            lambda: deque(maxlen=LAST_FOR_CHANCE)
        )
        """By condition and pair: as many as a pair's class depends on."""
        self.rasters: list[Session] = []
        """The first sessions, with all their scored events."""
        self._periods = _Rows()
        self._animals = _Rows()
        self._spellings: dict[tuple[str, str], str] = {}

    def gather(self, records: Iterable[tuple[Entry, Row]]) -> Tables:
        for entry, record in records:
            self._add(entry, record)
        return dataclasses.replace(self.tables, periods=self._periods.table(), animals=self._animals.table())

    def _add(self, entry: Entry, record: Row) -> None:
        labels = {"pair": entry.labels.pair, "day": entry.labels.day, "condition": entry.labels.condition}
        labels |= {"date": entry.labels.date} if entry.labels.date else {}
        first = next(iter(entry.description.epochs), "")
        self.tables.windows.add(entry.description.window)
        self.tables.protocols += [
            name for name in entry.description.stimulation if name not in self.tables.protocols
        ]
        self.notes += [labels | {"note": note} for note in record["notes"]]
        for row in record["periods"]:
            self._periods.add(labels | {"first_epoch": row["epoch"] == first} | self._spread(row))
        if not all(signal.get("controlled") for signal in record["signals"].values()):
            self.tables.has_older_signals = True
            self.notes.append(labels | {"note": OLDER_NOTE})
        neural: dict[str, Row] = defaultdict(dict)
        for name, signal in record["signals"].items():
            kind = entry.kinds[name]
            self.tables.kinds += [] if kind in self.tables.kinds else [kind]
            neural[signal["animal"]] |= {
                of_kind(kind, key): value for key, value in stored_values(signal).items()
            }
            self.notes += [
                labels | {"signal": name, "analysis": what, "note": why}
                for what, why in signal["gaps"].items()
            ]
        for row in record["by_animal"]:
            animal = self._spellings.setdefault((entry.labels.pair, folded(row["animal"])), row["animal"])
            is_first = row["epoch"] == first
            counts = entry.focal is None or folded(entry.focal) == folded(animal)
            own = row | (neural[row["animal"]] if is_first else {}) | {"animal": animal}
            self._animals.add(
                labels | {"animal": animal, "first_epoch": is_first, "focal": counts} | self._spread(own)
            )
        a, b = map(np.array, record["pokes"])
        cues = np.array(record["cues"])
        session = Session(
            entry.labels.pair, "", entry.labels.condition, tuple(record["animals"]), (a, b), cues=cues
        )
        self.last_sessions[session.condition, session.pair].append(session)
        if len(self.rasters) < MOST_RASTERS:
            read = record["read"]
            self.rasters.append(
                dataclasses.replace(
                    session,
                    session=f"day {entry.labels.day}",
                    times=(np.array(read["times"][0]), np.array(read["times"][1])),
                    others={
                        ("edge", ""): np.array(read["span"])
                    },  # so that its span is that of all its events
                    cues=np.array(read["cues"]),
                    duration=read["duration"],
                )
            )

    def _spread(self, row: Row) -> Row:
        """Gives each point of a curve a column."""
        spread: Row = {}
        for name, value in row.items():
            if isinstance(value, list):
                columns = self.tables.curves.setdefault(name, [f"{name}@{i}" for i in range(len(value))])
                spread |= zip(columns, value, strict=True)
            else:
                spread[name] = np.nan if value is None else value
        return spread


class _Rows:
    """Rows become arrays every so often, which take a tenth of the memory."""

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
