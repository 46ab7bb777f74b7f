"""Turns an event table, with a row for each event or a column for each animal, into a list of events in seconds."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from coop_analysis.errors import DataError
from coop_analysis.readers.events.roles import HOW_TO_NAME, Choice, Layout, find_layout, names_roles
from coop_analysis.readers.tables.names import Where, listed, matching, name_key, places_of
from coop_analysis.readers.tables.numbers import is_number
from coop_analysis.readers.tables.table import Table, names_score, read_table
from coop_analysis.readers.tables.time_units import named_unit, settle_unit, to_seconds, unit_of_word
from coop_analysis.segments import Array

SESSION_LABELS = ["pair", "session", "condition"]
STATES = {"start", "stop", "point", "state"}
"""What BORIS writes under `Behavior type`, and older versions under `Status`."""
TOTALS = ("total", "totals", "sum", "mean", "average", "count")


class Events(NamedTuple):
    """An event table, and the events that were found in it."""

    table: Table
    """The rows of the file that are read."""
    frame: pd.DataFrame
    """A row for each event: its `row` in the table, its `time`, that time as it is `written`, its `event`,
    `animal` and `SESSION_LABELS`, whether it `is_cue`, and any `duration` of its session."""
    animal_columns: list[str]
    """The animals, where each has a column. They count even if it is empty."""
    animal_header: str
    """The name of the column that says whose each event is, where there is one."""
    unused: list[int]
    """The columns that have no role, and that the user has not said to ignore."""
    ignored: list[int]
    has_unit: bool


def read_event_table(path: Path, sheet: str | None, choice: Choice, notes: list[str]) -> Table:
    """Reads the table whose header has the columns of the user's `choice`, or a time and an animal."""
    named = names_score(choice.names)
    table = read_table(path, lambda row: named(row) + names_roles(row), sheet, ragged=True)
    if not table.header:
        if len(table.lines) < 2 or any(re.fullmatch(r"\d*[.,]\d+", field) for field in table.row(0)):
            raise DataError(
                f"{path} needs a header, with columns named time and animal or one column for each animal"
            )
        table = table.with_first_row_as_header()
        notes.append(f"The first row was taken for the columns' names: {listed(table.header)}.")
    if table.above:
        notes.append(f"The {len(table.above)} rows above the header were taken for a title.")
    unnamed = [column for column, name in enumerate(table.header) if not name and column]
    for column in () if choice.is_whole else unnamed:
        if len(stray := np.flatnonzero(table.texts(column) != "")):
            advice = "Are decimal commas parting the numbers? If not, name the columns to read with --columns"
            raise table.refusal(stray[0], f"{table.row(stray[0])[column]!r} has no column. {advice}")
    return table


def read_event_rows(
    table: Table, choice: Choice, time_unit: str | None, cues: Sequence[str], where: Where, notes: list[str]
) -> Events:
    """Chooses a table's rows and columns, converts their times to seconds, and lists the events with their labels.

    A *wide* table has a column of times for each animal. Whatever is left out or converted is added to `notes`.
    """
    header = table.header
    states = [column for column in range(len(header)) if _holds_states(table, column)]
    layout = find_layout(table, choice, states)
    accounted = [*layout.roles.values(), *layout.animals, *layout.ignored]
    states = [column for column in states if column not in accounted]
    cue_types, cue_columns = _find_cues(table, layout, cues)
    kept = _kept_rows(table, layout, states, where, cue_types, notes)
    table, cue_types = table.take(kept), cue_types[kept]
    accounted += [*states, *cue_columns, *map(table.column, where)]
    unused = [column for column, name in enumerate(header) if name and column not in accounted]
    is_wide = "time" not in layout.roles
    clocks = layout.animals or (_columns_of_times(table, unused) if is_wide else [layout.roles["time"]])
    unused = [column for column in unused if column not in clocks]
    if passed_over := [header[column] for column in sorted(unused + layout.ignored)]:
        notes.append(f"These columns are not used: {listed(passed_over)}.")

    time_unit = _stated_unit(table, unused, time_unit)
    units = _units_of_animals(table, clocks, time_unit) if is_wide else [table.unit(clocks[0], time_unit)]
    notes += [f"The times were converted from {unit} to seconds." for unit in units if unit and unit != "s"]
    has_unit = None not in units
    units += [table.unit(column, None) or units[0] for column in cue_columns]
    written = table.times([*clocks, *cue_columns], time_unit)
    if (endless := np.isinf(written).any(axis=1)).any():
        raise table.refusal(endless.argmax(), "the time is not finite")
    if not is_wide and (lacking := np.isnan(written).all(axis=1)).any():
        advice = f"To leave such rows out, add --set {'where=' + header[clocks[0]] + '=*'!r}"
        raise table.refusal(lacking.argmax(), f"the time is missing. {advice}")
    if is_wide:
        _check_for_totals(table)

    roles = ("event", "animal", *SESSION_LABELS)
    shared = pd.DataFrame({role: _labels(table, layout.roles.get(role), role, notes) for role in roles})
    shared = shared.assign(row=shared.index, is_cue=cue_types != "", duration=np.nan)
    shared["event"] = shared["event"].mask(shared["is_cue"], cue_types)
    if (column := layout.roles.get("duration")) is not None:
        lengths = table.times([column], None)[:, 0]
        shared["duration"] = to_seconds(lengths, table.unit(column, None) or units[0])
    by_column = []
    for column, times, unit in zip([*clocks, *cue_columns], written.T, units, strict=True):
        events = shared.assign(written=times, time=to_seconds(times, unit))[~np.isnan(times)]
        if column in cue_columns:
            events = events.assign(is_cue=True, event=header[column], animal="")
        elif is_wide:
            events = events.assign(animal=header[column])
            if marked := (table.texts(column) != "").sum() - len(events):
                notes.append(f"{marked} times of {header[column]!r} are marked as missing, and left out.")
        by_column.append(events)
    frame = pd.concat(by_column).sort_values("row", kind="stable", ignore_index=True)
    for role in layout.roles.keys() & {"event", *SESSION_LABELS}:
        if len(blank := frame["row"][frame[role] == ""]):
            advice = f"Fill it in, or add {'ignore=' + header[layout.roles[role]]!r} to --columns"
            raise table.refusal(blank.iloc[0], f"the {role} is missing. {advice}")
    animal_columns = [header[column] for column in clocks if is_wide]
    animal_header = "" if is_wide else header[layout.roles["animal"]]
    return Events(table, frame, animal_columns, animal_header, unused, layout.ignored, has_unit)


def _holds_states(table: Table, column: int) -> bool:
    """Tells whether a column holds only the words, such as START and STOP, with which BORIS marks its states."""
    is_possible = table.row(0)[column].casefold() in STATES
    return is_possible and {field.casefold() for field in table.texts(column)} <= STATES


def _find_cues(table: Table, layout: Layout, cues: Sequence[str]) -> tuple[Array, list[int]]:
    """Returns each row's type of cue, which is empty if it is none, and the columns of trial starts."""
    roles = [role for role in ("event", "animal") if cues and role in layout.roles]
    labelled = [_labels(table, layout.roles[role], role, []) for role in roles]
    types = np.full(len(table.lines), "", object)
    columns = []
    for cue in cues:
        fits = [matching(table.texts(layout.roles[role]), cue) for role in roles]
        if np.any(fits):
            types = np.select(fits, labelled, types)
        elif places_of(cue, table.header):
            columns.append(table.column(cue))
        else:
            known = listed([*(pd.unique(labelled[0]) if labelled else ()), *table.header])
            raise DataError(f"{table.path} has no event type or column {cue!r} for cue, among: {known}")
    return types, columns


def _kept_rows(
    table: Table, layout: Layout, states: list[int], where: Where, cue_types: Array, notes: list[str]
) -> Array:
    """Marks the rows that `where` asks for, and that do not end a state."""
    kept = np.ones(len(table.lines), bool)
    for name, wanted in where.items():
        column = table.column(name)
        fits = matching(table.texts(column), wanted)
        if not (kept & fits).any():
            values = listed(list(pd.unique(table.texts(column))))
            raise DataError(f"{table.path} has no row that where asks for. Its {name} holds: {values}")
        # A cue is no animal's and is not the scored event, so a choice among those keeps it. So does a blank.
        is_blank = ~matching(table.texts(column), "*") & (column != layout.roles.get("time"))
        is_shared = is_blank | (column in (layout.roles.get("animal"), layout.roles.get("event")))
        kept &= fits | (is_shared & (cue_types != ""))
    if lost := sorted({*cue_types} - {*cue_types[kept], ""}):
        raise DataError(
            f"{table.path}: where leaves out every row of the cue {listed(lost)}. "
            "Add the values of those rows to where, or leave it out of cue if it is not these animals'"
        )
    if not kept.all():
        notes.append(f"{(~kept).sum()} rows do not fit where, and are left out.")
    for column in states:
        if (stops := kept & matching(table.texts(column), "stop")).any():
            notes.append(f"{stops.sum()} rows mark the STOP of a state. A state counts once, at its START.")
            kept &= ~stops
    if not kept.any():
        raise DataError(f"{table.path} holds no times")
    return kept


def _columns_of_times(table: Table, candidates: list[int]) -> list[int]:
    """Returns the two columns that have no role, or else the two of them that hold numbers."""
    numeric = [column for column in candidates if any(map(is_number, table.texts(column)[:1000]))]
    found = numeric if len(numeric) == 2 else candidates
    names = [table.header[column] for column in found]
    if len(found) != 2 or names[0].casefold() == names[1].casefold():
        raise DataError(
            f"{table.path} needs one column of times for each of two animals, but has: {listed(names)}. "
            f"Name the columns with {HOW_TO_NAME}"
        )
    return found


def _check_for_totals(table: Table) -> None:
    """Refuses a table whose last rows are labelled as totals, which would be read as times."""
    for index in range(len(table.lines))[-5:]:
        for field in table.row(index):
            if name_key(field) in TOTALS:
                raise table.refusal(index, f"{field!r} is no event. Remove that row")


def _labels(table: Table, column: int | None, role: str, notes: list[str]) -> Array:
    """Reads a column in which spellings that differ in letter case, Unicode form or a closing `.` or `.0` are one."""
    if column is None:
        return np.full(len(table.lines), "", object)
    codes, spellings = pd.factorize(table.texts(column))
    by_key: dict[str, str] = {}
    labels = {}
    for spelling in sorted(spellings, key=lambda text: (len(text), text)):
        key = unicodedata.normalize("NFKC", spelling).removesuffix(".0").removesuffix(".").casefold()
        labels[spelling] = by_key.setdefault(key, spelling)
        if labels[spelling] not in (spelling, unicodedata.normalize("NFC", spelling)):
            notes.append(f"The {role} {spelling!r} was read as {labels[spelling]!r}.")
    return np.asarray(np.array([labels[spelling] for spelling in spellings], object)[codes])


def _stated_unit(table: Table, unused: list[int], time_unit: str | None) -> str | None:
    """Returns `time_unit`, or the unit that a column of units holds."""
    for column in unused:
        name = table.header[column]
        if re.fullmatch(r"(time)?units?", name_key(name)):
            units = {unit_of_word(name_key(value)) for value in set(table.texts(column))} - {None}
            if len(units | {time_unit} - {None}) > 1:
                raise DataError(
                    f"{table.path}: the column {name!r} gives the times another unit. "
                    f"Give them all one, or add {'ignore=' + name!r} to --columns"
                )
            time_unit = time_unit or next(iter(units), None)
    return time_unit


def _units_of_animals(table: Table, columns: list[int], time_unit: str | None) -> list[str | None]:
    """Returns each column's unit. An animal may be called `Min`, so a unit counts only in brackets or in both."""
    if any(map(table.holds_clock_texts, columns)):
        return ["s", "s"]
    names = list(map(table.title, columns))
    named = list(map(named_unit, names))
    sure_names = [name if named[0] == named[1] or name.endswith((")", "]")) else "" for name in names]
    units = [settle_unit(table.path, name, time_unit) for name in sure_names]
    possible = {unit or ("ms" if other == "ms" else None) for unit, other in zip(units, named, strict=True)}
    if None in units and possible - {None, "s"}:
        raise DataError(
            f"{table.path}: only one of the columns {listed(names)} names its unit. "
            "Name both, or give the unit with --set time_unit=ms"
        )
    return units
