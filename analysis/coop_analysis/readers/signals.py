"""Neural signals, as tables of time by cell, from .npy, .mat and CSV files."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.cells import is_number, name_key, read_numbers, read_rows
from coop_analysis.segments import Array, checked_signals

NOT_A_CELL = re.compile(
    r"((time|timestamp|t|sec|second|frame|index)s?(in)?(s|sec|seconds|ms|number|index)?)?"
)


class SignalFile(NamedTuple):
    values: Array
    cells: list[str]
    times: Array | None


def read_signal(
    path: str | Path, variable: str | None = None, times: str | None = None, cells_in_rows: bool | None = None
) -> SignalFile:
    """`variable` names the table in a .mat file, and `times` a variable or a column with each frame's seconds."""
    path, kind, names, clock = Path(path), Path(path).suffix.lower(), None, None
    if (variable and kind != ".mat") or (times and kind == ".npy"):
        raise DataError(
            f"{path} has no named variables, so it takes no {'variable' if variable else 'times'}"
        )
    if kind == ".npy":
        values = read_array(path)
    elif kind == ".mat":
        values, clock = _matlab(path, variable, times)
    else:
        values, names, clock = _table(path, times)
    if values.ndim != 2 or values.dtype.kind not in "fiub":
        raise DataError(
            f"{path} must hold numbers by time and cell, not {values.dtype} of shape {values.shape}"
        )
    if cells_in_rows is None and values.shape[1] > len(values):
        raise DataError(
            f"{path} has {len(values)} rows and {values.shape[1]} columns. Say cells_in_rows = true or false"
        )
    values = checked_signals(str(path), values.T if cells_in_rows else values)
    if clock is not None and (clock.shape != (len(values),) or not (np.diff(clock) > 0).all()):
        raise DataError(f"{path}: {times} must hold one rising time for each of the {len(values)} frames")
    return SignalFile(
        values, names if names and not cells_in_rows else list(map(str, range(values.shape[1]))), clock
    )


def read_array(path: Path) -> Array:
    try:
        return np.asarray(np.load(path, allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise DataError(f"cannot read {path} as an array of numbers: {error}") from None


def _matlab(path: Path, variable: str | None, times: str | None) -> tuple[Array, Array | None]:
    from scipy.io import loadmat, matlab

    try:
        content = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
    except NotImplementedError:
        raise DataError(f"{path} is a version 7.3 file. Save it with save(..., '-v7')") from None
    except (OSError, ValueError, IndexError, matlab.MatReadError) as error:
        raise DataError(f"cannot read {path}: {error}") from None
    tables = [variable] if variable else [name for name, value in content.items() if min(value.shape) > 1]
    if len(tables) != 1 or not {tables[0], times or tables[0]} <= content.keys():
        raise DataError(
            f"{path} holds {', '.join(content)}. Name the table with variable, and its clock with times"
        )
    table = content[tables[0]]
    return table.toarray() if hasattr(table, "toarray") else table, content[times].ravel() if times else None


def _table(path: Path, times: str | None) -> tuple[Array, list[str] | None, Array | None]:
    rows = read_rows(path)
    if rows and all(row[-1] == "" for _, row in rows):  # every line ends in a separator
        rows = [(number, row[:-1]) for number, row in rows]
    width = max((sum(cell != "" for cell in row) for _, row in rows[:20]), default=0)
    # Rows above the first that is about as full as the fullest are a title.
    start = next(
        (
            i
            for i, (_, row) in enumerate(rows)
            if sum(cell != "" for cell in row) >= max(width - 1, min(width, 2))
        ),
        None,
    )
    if start is None:
        raise DataError(f"{path} is empty")
    first = [str(cell) for cell in rows[start][1]]
    numbered = first in ([str(cell + base) for cell in range(len(first))] for base in (0, 1))
    header, width = first if numbered or not all(map(is_number, first)) else [], len(first)
    start += bool(header)
    if not header and len(first) > 2 and len(set(first)) == len(first) and all(map(str.isdecimal, first)):
        below = [str(cell) for _, row in rows[start + 1 : start + 3] for cell in row]
        if not all(cell.lstrip("-").isdecimal() for cell in below):
            raise DataError(
                f"{path}, row {rows[start][0]}: are these numbers cells' names? Give the names a letter"
            )
    for (number, _), (following, _) in itertools.pairwise(rows[start:] if times is None else ()):
        if following > number + 1:
            raise DataError(
                f"{path}, row {number + 1} is empty. A missing frame would move all later ones in time"
            )
    for number, row in rows[start:]:
        if len(row) != width:
            raise DataError(f"{path}, row {number}: {len(row)} cells, where the first has {width}")
    try:
        values = np.array([row for _, row in rows[start:]], float).reshape(-1, width)
    except (ValueError, TypeError):  # decimal commas, or a cell that is no number
        cells = [(number, cell) for number, row in rows[start:] for cell in row]
        values = np.reshape(read_numbers(path, cells, "value"), (-1, width))
    times = next((name for name in header if times and name.casefold() == times.casefold()), times)
    if times is not None and times not in header:
        raise DataError(f"{path} has no column {times!r}")
    for name in header:
        if name != times and NOT_A_CELL.fullmatch(name_key(name)):
            raise DataError(f"{path}: the column {name!r} is no cell. Name it with times, or remove it")
    if times is None:
        return values, header or None, None
    return (
        np.delete(values, header.index(times), 1),
        [n for n in header if n != times],
        values[:, header.index(times)],
    )
