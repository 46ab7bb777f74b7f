"""Signals in a CSV, TSV or Excel table, Inscopix's among them."""

import dataclasses
import fnmatch
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.signals.traces import Traces
from coop_analysis.readers.tables.names import Where, listed, matching, name_key
from coop_analysis.readers.tables.numbers import is_missing, is_number
from coop_analysis.readers.tables.table import Table, read_table
from coop_analysis.readers.tables.time_units import is_clock
from coop_analysis.segments import Array

_BOOKKEEPING = re.compile(
    r"((time|timestamp|t|sec|second|frame|index|sample)s?(in)?(s|sec|seconds|ms|number|index|counter)?)?"
    r"|unnamed\d+|flags?|ledstate"
)
_INSCOPIX = "timescellstatus"
_INSCOPIX_CLOCK = "Time (s)"


def read_traces(
    path: Path,
    times: str | None,
    time_unit: str | None,
    cells: Sequence[str] | None,
    where: Where,
    cells_in_rows: bool | None,
    empty_rows_are_frames: bool | None,
    fps: float | None,
) -> Traces:
    """Reads a table with a column for each cell. The options are those of `read_signal`."""
    table = _with_numbered_header(read_table(path))
    accepted = None
    statuses = list(map(name_key, table.header))
    if _INSCOPIX in statuses and table.above:
        names = list(table.above[-1])
        names[statuses.index(_INSCOPIX)] = _INSCOPIX_CLOCK
        table = dataclasses.replace(table, header=names)
        accepted = np.array(statuses) != "rejected"
        times = _INSCOPIX_CLOCK if times is None or name_key(times) in (_INSCOPIX, "time") else times
    header = table.header
    selectors = list(map(table.column, where))
    if where:
        if not times:
            raise DataError(f"{path}: where needs the time of each row. Name their column with times")
        fits = [matching(table.texts(table.column(name)), wanted) for name, wanted in where.items()]
        table = table.take(np.all(fits, axis=0))
    if not table.lines:
        raise DataError(f"{path} has no frames" + " with the values that where asks for" * bool(where))
    clock = table.column(times) if times else None
    _check_one_row_a_frame(table, clock)
    free = [column for column in range(len(table.row(0))) if column != clock and column not in selectors]
    columns = free
    if cells and header and not cells_in_rows:
        columns = [free[index] for index in choose_cells(path, [header[c] for c in free], cells)]
    _check_names(path, header, free, clock is not None, bool(cells), fps)
    if header and not cells:
        _check_no_text(table, columns)
    values = table.numbers(columns)
    names_read = [header[column] for column in columns] if header and not cells_in_rows else None
    if not cells and not cells_in_rows:
        _check_values(path, values, names_read or [f"number {column + 1}" for column in columns])
    if not where:
        _check_one_channel(table)
    if clock is None and not cells_in_rows:
        values = _with_empty_rows(table, values, empty_rows_are_frames)
    stamps = None if clock is None else table.clock(clock, time_unit)
    return Traces(values, names_read, stamps, None if accepted is None else accepted[columns])


def only_rises(values: Array) -> Array:
    """Marks the columns that count up, as no cell's activity does for ten frames or more."""
    steps = np.diff(values.astype(float, copy=False), axis=0)
    return np.asarray(~(steps < 0).any(axis=0) & ((steps > 0).sum(axis=0) > 1) & (len(values) >= 10))


def choose_cells(path: Path, names: Sequence[str], cells: Sequence[str]) -> list[int]:
    """Returns the places of the `names` that are among the `cells`, in which `*` stands for any text."""
    chosen: set[int] = set()
    for cell in cells:
        found = [i for i, name in enumerate(names) if name == cell or fnmatch.fnmatchcase(name, cell)]
        if not found:
            raise DataError(f"{path} has no cell {cell!r}. It has: {listed(names)}")
        chosen.update(found)
    return sorted(chosen)


def _with_numbered_header(table: Table) -> Table:
    """Takes a first row of 0, 1, 2 and so on for the header, as pandas writes it."""
    if table.header:
        return table
    first = table.row(0)
    named = first[1:] if first[0] == "" and len(first) > 2 else first  # pandas leaves its index unnamed
    numbered = named in ([str(base + place) for place in range(len(named))] for base in (0, 1))
    if (numbered and len(first) > 1) or first == ["0"]:
        return table.with_first_row_as_header()
    if len(first) > 2 and len(set(first)) == len(first) and all(map(str.isdecimal, named)):
        below = [field for row in range(1, min(len(table.lines), 3)) for field in table.row(row)]
        if not all(field.lstrip("-").isdecimal() for field in below):
            raise table.refusal(0, "are these numbers cells' names? Give the names a letter")
    return table


def _check_one_row_a_frame(table: Table, clock: int | None) -> None:
    """Refuses a long table, which has a row for each cell in each frame, as Minian's has."""
    counters = [column for column, name in enumerate(table.header) if re.fullmatch("frames?", name_key(name))]
    for column in counters if clock is None else [clock]:
        if len(set(table.texts(column))) <= len(table.lines) / 2:
            raise DataError(
                f"{table.path} has several rows for each {table.header[column]}, but needs a column for each cell. "
                f"With your columns' names, convert it by pandas.read_csv(FILE).pivot(index={table.header[column]!r}, "
                f"columns='unit_id', values={table.header[-1]!r}).add_prefix('cell ').to_csv('wide.csv'"
                f"{', index=False' if column in counters else ''})"
            )


def _check_names(
    path: Path, header: list[str], free: list[int], timed: bool, chosen: bool, fps: float | None
) -> None:
    """Refuses `free` columns that are named as clocks or counters, unless the user has named the clock and cells."""
    for name in (header[column] for column in free if header):
        if is_clock(name) and not timed:
            advice = f'Add times = "{name}" to the settings of this signal' + (
                ", and remove fps" if fps else ""
            )
            raise DataError(f"{path}: the column {name!r} seems to hold times. {advice}")
        if not chosen and (is_clock(name) or _BOOKKEEPING.fullmatch(name_key(name))):
            raise _no_cell(path, repr(name), "is no cell")


def _check_no_text(table: Table, columns: list[int]) -> None:
    ends = table.row(0), table.row(-1)
    for column in columns:
        if not any(is_number(row[column]) or is_missing(row[column]) for row in ends):
            raise _no_cell(table.path, repr(table.header[column]), f"holds text, such as {ends[0][column]!r}")


def _check_values(path: Path, values: Array, names: list[str]) -> None:
    """Refuses a column that alone counts up, or alone holds whole numbers, since it may be no cell's activity."""
    varies = np.fmax.reduce(values, initial=-np.inf) > np.fmin.reduce(values, initial=np.inf)
    whole = ~(values % 1 > 0).any(axis=0)
    for marked, reason in ((only_rises(values), "only rises"), (whole, "holds whole numbers, unlike others")):
        odd = marked & varies
        if odd.any() and not marked.all():
            raise _no_cell(path, repr(names[odd.argmax()]), f"{reason}, so it may be no cell")


def _no_cell(path: Path, name: str, reason: str) -> DataError:
    advice = "Name a clock with times, and the signals with cells = [...]"
    return DataError(f"{path}: the column {name} {reason}. {advice}")


def _check_one_channel(table: Table) -> None:
    """Refuses a photometer's table whose rows take turns between LEDs, as the lowest three bits of its flags tell."""
    for column, name in enumerate(table.header):
        if name_key(name) in ("flags", "ledstate"):
            states = table.numbers([column])[:, 0]
            if (np.diff(states % 8) != 0).sum() > len(states) / 2:
                lit = ", ".join(f"{state:g}" for state in np.unique(states)[:8])
                advice = f"Choose one LED's rows with where = {{ {name} = ... }}"
                raise DataError(f"{table.path}: its rows take turns between the {name} {lit}. {advice}")


def _with_empty_rows(table: Table, values: Array, are_frames: bool | None) -> Array:
    """Adds a frame of NaN for each empty row if those `are_frames`. In doubt it refuses, as a guess may move frames."""
    first = int(bool(table.header))
    numbers = np.r_[[table.header_end][:first], table.row_numbers].astype(int)
    skipped = np.diff(numbers) - 1
    if are_frames is None:
        skipped[:first] -= skipped[:first] == 1  # one empty row may set the header off
        if skipped.any():
            cause = f"{table.path}, row {numbers[skipped.astype(bool).argmax()] + 1} is empty"
            raise DataError(f"{cause}. Say empty_rows_are_frames = true or false")
    if not are_frames:
        return values
    frames = numbers[first:] - numbers[0] - first
    padded = np.full((frames[-1] + 1, values.shape[1]), np.nan)
    padded[frames] = values
    return padded
