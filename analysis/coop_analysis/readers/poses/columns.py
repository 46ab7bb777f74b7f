"""Poses in a table with a row for each frame: DeepLabCut's, SimBA's, and any with columns such as `nose_x`."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.poses import sleap
from coop_analysis.readers.poses.tracks import Poses, from_series
from coop_analysis.readers.tables.names import name_key
from coop_analysis.readers.tables.table import read_table
from coop_analysis.readers.tables.time_units import is_clock
from coop_analysis.segments import Array

Column = tuple[str, str, int]
"""A track, a part, and 0, 1 or 2 for x, y or the confidence."""
_AXES = {"x": 0, "y": 1, "p": 2, "likelihood": 2, "score": 2, "confidence": 2}
_JOINED = re.compile(rf"(.+)[_. -]({'|'.join(_AXES)})", re.IGNORECASE)
_PREFIXED = re.compile(r"([xy])[_. -](.+)", re.IGNORECASE)
"""EthoVision's form, as in `X nose`."""
_COUNTERS = ("", "coords", "unnamed0", "frame", "frames", "frameidx", "frameindex", "framenumber")
_MOST_HEADERS = 4


def read(path: Path, times: str | None, time_unit: str | None) -> Poses:
    """Reads the poses, on the clock in the column `times` if the table has one."""
    table = read_table(path, lambda row: sum(map(_is_coordinate, row)))
    titles = {name_key(name) for row in (table.header, *table.above[-_MOST_HEADERS:]) for name in row}
    if "trackid" in titles or ("frameidx" in titles and any(title.endswith("track") for title in titles)):
        # SLEAP's and TrackMate's tables say in each row whose it is.
        if times or time_unit:
            raise DataError(f"{path} counts frames, so it takes times and time_unit only with a times_file")
        return sleap.read_labels(path)
    # A title has a field or two, where each level of the names has one above every coordinate.
    places = [place for place, name in enumerate(table.header) if _is_coordinate(name)]
    upper = itertools.takewhile(lambda row: all(row[place] for place in places), table.above[::-1])
    levels = [table.header, *itertools.islice(upper, _MOST_HEADERS - 1)][::-1]
    columns = named_columns(path, list(zip(*levels, strict=True)) if places else [])
    names = [next(filter(None, label[::-1]), "") for label in zip(*levels, strict=True)]
    table = dataclasses.replace(table, header=names)
    values = table.numbers(list(columns))
    others = [column for column in range(len(names)) if column not in columns]
    clocks = [table.column(times)] if times else [column for column in others if is_clock(names[column])]
    if len(clocks) > 1 or (time_unit and not clocks):
        raise DataError(f"{path}: name the column that holds each frame's time with times")
    if clocks:
        clock = table.clock(clocks[0], time_unit)
        return from_columns(path, list(columns.values()), values, np.arange(len(values)), clock)
    if counters := [column for column in others if name_key(levels[-1][column]) in _COUNTERS]:
        frames = table.numbers(counters[:1])[:, 0]
    elif (np.diff(table.row_numbers) > 1).any():
        raise DataError(f"{path} has empty rows, which may be frames. Add a column frame with their numbers")
    else:
        frames = np.arange(len(values))
    return from_columns(path, list(columns.values()), values, frames)


def _is_coordinate(name: str) -> bool:
    return name.casefold() in _AXES or any(form.fullmatch(name) for form in (_JOINED, _PREFIXED))


def named_columns(path: Path, labels: Sequence[Sequence[str]]) -> dict[int, Column]:
    """Returns the columns that hold a coordinate, by their places. A label has a name from each row of headers.

    DeepLabCut's are a scorer, an individual if there are several, a body part and a coordinate.
    """
    found = {}
    for place, label in enumerate(labels):
        if len(label) > 1 and label[-1].casefold() in _AXES:
            track = label[-3] if len(label) == _MOST_HEADERS else ""
            found[place] = (track, label[-2], _AXES[label[-1].casefold()])
        elif joined := _JOINED.fullmatch(label[-1]):
            found[place] = ("", joined[1], _AXES[joined[2].casefold()])
        elif prefixed := _PREFIXED.fullmatch(label[-1]):
            found[place] = ("", prefixed[2], _AXES[prefixed[1].casefold()])
    if not found:
        raise DataError(f"{path} has no header of DeepLabCut's, and no columns such as nose_x and nose_y")
    return found


def from_columns(
    path: Path, columns: Sequence[Column], values: Array, frames: Array, times: Array | None = None
) -> Poses:
    """Builds poses from `values[row, column]`, where `frames` has each row's frame number."""
    if frames.dtype.kind not in "fiu" or not ((frames >= 0) & (frames % 1 == 0)).all():
        raise DataError(f"{path}: its first column must number the video's frames, or be named with times")
    if len(np.unique(frames)) < len(frames) or len(set(columns)) < len(columns):
        raise DataError(f"{path} has a frame or a column twice. Keep one set of predictions, for one video")
    places = {column: place for place, column in enumerate(columns)}
    padded = np.column_stack([values, np.full(len(values), np.nan)])
    series = []
    for track, part, axis in columns:
        if axis == 0 and (track, part, 1) in places:
            indices = [places.get((track, part, coordinate), -1) for coordinate in range(3)]
            series.append((track, part, frames.astype(int), padded[:, indices]))
    return from_series(path, series, times=times)
