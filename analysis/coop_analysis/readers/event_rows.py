"""From a table of either form to one row for each event, in seconds."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from coop_analysis.errors import DataError
from coop_analysis.readers import event_doubts as doubts
from coop_analysis.readers.cells import is_number, name_key, places_of
from coop_analysis.readers.event_columns import Column, Labels, Table, holds_clock_texts
from coop_analysis.readers.event_roles import HOW_TO_NAME, Choice, find_layout, listed
from coop_analysis.readers.time_units import named_unit, settle_unit, to_seconds, unit_of_word
from coop_analysis.segments import Array

LABELS = ("event", "pair", "session", "condition")
STATES = {"start", "stop", "point", "state"}
"""What BORIS writes under `Behavior type`, and older versions under `Status`."""
NO_TIME = ["NaN", "nan", "NAN", "NA", "#N/A", "<NA>", "None", "null", "NULL"]
"""How MATLAB, NumPy, R, pandas and spreadsheets write an empty cell."""


class Events(NamedTuple):
    frame: pd.DataFrame
    """Each event's `row` in the table, its `time`, that time as it is `written`, and the codes of its labels."""
    names: dict[str, list[str]]
    """What the codes of `animal` and of each of the `LABELS` stand for."""
    animal_columns: list[str]
    """The animals, where each has a column. They count even if it is empty."""
    unused: list[int]
    """The columns that nothing has accounted for."""
    ignored: list[int]
    has_unit: bool


def read_event_rows(
    table: Table, choice: Choice, time_unit: str | None, notes: list[str], cues: Sequence[str]
) -> Events:
    """The events of `table`, under the user's `choice` of columns and `time_unit`. It adds to `notes`."""
    header = table.header
    states = [column for column in range(len(header)) if _holds_states(table.columns[column])]
    layout = find_layout(table.path, header, choice, states)
    accounted = [*layout.roles.values(), *layout.animals, *layout.ignored]
    states = [column for column in states if column not in accounted]
    unused = [column for column, name in enumerate(header) if name and column not in accounted + states]
    types = table.columns[layout.roles["event"]].labels().names if "event" in layout.roles else []
    cue_types = [types[place] for name in cues for place in places_of(name, types)]
    cue_columns = []
    for name in cues:
        if not places_of(name, types):
            if not places_of(name, header):
                raise DataError(
                    f"{table.path} has no event type or column {name!r} for cue, among: {listed([*types, *header])}"
                )
            cue_columns += places_of(name, header)
    unused = [column for column in unused if column not in cue_columns]
    is_wide = "time" not in layout.roles
    clocks = layout.animals or (_columns_of_times(table, unused) if is_wide else [layout.roles["time"]])
    unused = [column for column in unused if column not in clocks]
    time_unit = _stated_unit(table, unused, time_unit)
    if passed_over := [header[column] for column in sorted(unused + layout.ignored)]:
        notes.append(f"These columns are not used: {listed(passed_over)}.")
    for column, name in enumerate(header):
        if not name and table.columns[column].sample():
            notes.append(
                "A column with no name is not used."
                if column
                else "The unnamed first column was taken for row numbers."
            )

    starts = _starts(table, states, notes)
    cells = [(table.columns[column], _timed_rows(table, column, starts, is_wide, notes)) for column in clocks]
    rows = np.concatenate([own for _, own in cells])
    if not len(rows):
        raise DataError(f"{table.path} holds no times")
    labels = {role: _labels(table, layout.roles.get(role), role, rows, notes) for role in LABELS}
    written = np.split(table.times(cells), [len(cells[0][1])] if is_wide else [])
    names = [header[column] for column in clocks]
    with_units = [f"{header[column]} {table.units.get(column, '')}".strip() for column in clocks]
    if holds_clock_texts(cells):
        if time_unit not in (None, "s"):
            raise DataError(f"{table.path}: times such as 1:02:03.4 have their own unit. Leave out time_unit")
        with_units = ["" for _ in clocks]  # under `Time (min)`, 02:03.4 is still 123.4 s
        time_unit = "s"
    if is_wide:
        labels["animal"] = Labels(np.repeat([0, 1], list(map(len, written))), names)
        units = _units_of_animals(table, with_units, time_unit)
        _check_for_totals(table)
        if not layout.animals:
            _check_found_columns(table, names, written, notes)
    else:
        labels["animal"] = table.columns[layout.roles["animal"]].labels(notes, "animal").take(rows)
        units = [settle_unit(table.path, with_units[0], time_unit)]
    notes += [
        f"The times were converted from {unit} to seconds." for unit in units if unit not in (None, "s")
    ]
    frame = pd.DataFrame(
        {
            "row": rows,
            "time": np.concatenate(list(map(to_seconds, written, units))),
            "written": np.concatenate(written),
            **{role: own.codes for role, own in labels.items()},
        }
    )
    frame["is_cue"] = labels["event"].holds(*cue_types)
    for column in cue_columns:
        filled = _timed_rows(table, column, starts, True, notes)
        starts_of_trials = to_seconds(table.times([(table.columns[column], filled)]), units[0])
        owners = {role: _labels(table, layout.roles.get(role), role, filled, notes) for role in LABELS}
        codes = {
            role: np.array([labels[role].names.index(name) for name in owner.names])[owner.codes]
            for role, owner in owners.items()
        }
        cue_rows = {"row": filled, "time": starts_of_trials, "written": 0.0, "animal": 0, "is_cue": True}
        frame = pd.concat([frame, pd.DataFrame(cue_rows | codes)])
    return Events(
        frame=frame.sort_values("row", kind="stable", ignore_index=True),
        names={role: own.names for role, own in labels.items()},
        animal_columns=names if is_wide else [],
        unused=unused,
        ignored=layout.ignored,
        has_unit=None not in units,
    )


def _holds_states(column: Column) -> bool:
    return (
        column.cell(0).casefold() in STATES and {name.casefold() for name in column.labels().names} <= STATES
    )


def _starts(table: Table, states: list[int], notes: list[str]) -> Array:
    """Which rows are events. One that ends a state is none."""
    stops = np.zeros(len(table.rows), bool)
    for column in states:
        stops |= table.columns[column].labels().holds("STOP", "Stop", "stop")
    if stops.any():
        notes.append(f"{stops.sum()} rows mark the STOP of a state. A state counts once, at its START.")
    return ~stops


def _columns_of_times(table: Table, candidates: list[int]) -> list[int]:
    """The two columns that have no role, or else the two of them that hold numbers."""
    numeric = [column for column in candidates if any(map(is_number, table.columns[column].sample()))]
    found = numeric if len(numeric) == 2 else candidates
    names = [table.header[column] for column in found]
    if len(found) != 2 or names[0].casefold() == names[1].casefold():
        raise DataError(
            f"{table.path} needs one column of times for each of two animals, but has: {listed(names)}. "
            f"Name the columns with {HOW_TO_NAME}"
        )
    return found


def _check_found_columns(table: Table, names: list[str], times: list[Array], notes: list[str]) -> None:
    for own in (0, 1):
        doubts.check_clock(table.path, names[own], times[own], times[1 - own])
    if all(map(is_number, names)):
        notes.append(f"The first row was taken for the animals' names: {listed(names)}.")


def _check_for_totals(table: Table) -> None:
    """Below a column for each animal, only its label tells a total from a time."""
    for column in table.columns:
        for row in range(len(table.rows))[-5:]:
            if name_key(cell := column.cell(row)) in ("total", "totals", "sum", "mean", "average", "count"):
                raise DataError(f"{table.path}, row {table.rows[row]}: {cell!r} is no event. Remove that row")


def _timed_rows(table: Table, column: int, starts: Array, is_wide: bool, notes: list[str]) -> Array:
    empty = table.columns[column].holds("")
    if not is_wide and (empty & starts).any():
        raise DataError(f"{table.path}, row {table.rows[empty & starts][0]}: the time is missing")
    for word in NO_TIME if is_wide else ():
        if (marked := table.columns[column].holds(word)).any():
            notes.append(f"{marked.sum()} cells of {table.header[column]!r} hold {word}, and are left out.")
            empty |= marked
    return np.flatnonzero(starts & ~empty)


def _labels(table: Table, column: int | None, role: str, rows: Array, notes: list[str]) -> Labels:
    if column is None:
        return Labels(np.zeros(len(rows), np.int8), [""])
    labels = table.columns[column].labels(notes, role).take(rows)
    if (missing := labels.holds("")).any():
        raise DataError(
            f"{table.path}, row {table.rows[rows[missing]].min()}: the {role} is missing. "
            f"Fill it in, or add {'ignore=' + table.header[column]!r} to --columns"
        )
    held, codes = np.unique(labels.codes, return_inverse=True)
    return Labels(codes.astype(np.int32), [labels.names[code] for code in held])


def _stated_unit(table: Table, unused: list[int], time_unit: str | None) -> str | None:
    """`time_unit`, or the one that a column of units holds."""
    for column in unused:
        name = table.header[column]
        if re.fullmatch(r"(time)?units?", name_key(name)):
            held = {unit_of_word(name_key(value)) for value in table.columns[column].labels().names} - {None}
            if len(held | {time_unit} - {None}) > 1:
                raise DataError(
                    f"{table.path}: the column {name!r} gives the times another unit. "
                    f"Give them all one, or add {'ignore=' + name!r} to --columns"
                )
            time_unit = time_unit or next(iter(held), None)
    return time_unit


def _units_of_animals(table: Table, names: list[str], time_unit: str | None) -> list[str | None]:
    """An animal may be called `Min` or `rat H`, so a unit counts only in brackets or where both have it."""
    named = list(map(named_unit, names))
    is_sure = [named[0] == named[1] or name.endswith((")", "]")) for name in names]
    units = [
        settle_unit(table.path, name if sure else "", time_unit)
        for name, sure in zip(names, is_sure, strict=True)
    ]
    possible = {unit or ("ms" if other == "ms" else None) for unit, other in zip(units, named, strict=True)}
    if None in units and possible - {None, "s"}:
        raise DataError(
            f"{table.path}: only one of the columns {listed(names)} names its unit. "
            "Name both, or give the unit with --set time_unit=ms"
        )
    return units
