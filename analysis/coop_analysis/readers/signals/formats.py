"""Neural signals, as tables of time by cell, from any of the formats, each of which has a module of its own."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.files import reading
from coop_analysis.readers.signals import arrays, columns, nwb, variables
from coop_analysis.readers.signals.traces import Traces
from coop_analysis.readers.tables.names import Where, listed, matching, places_of
from coop_analysis.segments import Array

NEUROPIL_WEIGHT = 0.7
"""Suite2p's default for `neucoeff`."""
_VARIABLES = (".mat", ".h5", ".hdf5")
_OPTIONS: dict[str, tuple[str, ...]] = {".npy": ("where",), ".nwb": ("variable", "where")}
_OPTIONS |= dict.fromkeys(_VARIABLES, ("variable", "times", "time_unit"))
_TABLE_OPTIONS = ("times", "time_unit", "where", "empty_rows_are_frames")
_REJECTING = re.compile(r"false|0(\.0)?|no|bad|noise|mua|multi.*|reject.*|artifact|unsorted", re.IGNORECASE)


class SignalFile(NamedTuple):
    values: Array
    """Indexed [frame, cell]. NaN is a gap."""
    cells: list[str]
    times: Array | None
    """Each frame's seconds, if the file has a clock."""
    rejected: int = 0
    """How many regions the lab's software has marked as no cells. They are left out."""


def read_signal(
    path: str | Path,
    variable: str | None = None,
    times: str | None = None,
    cells_in_rows: bool | None = None,
    *,
    time_unit: str | None = None,
    cells: Sequence[str] | None = None,
    where: Where | None = None,
    empty_rows_are_frames: bool | None = None,
    fps: float | None = None,
    neuropil: float | None = None,
) -> SignalFile:
    """Reads one animal's neural signal.

    Args:
        path: A `.npy`, `.mat`, HDF5 or `.nwb` file, or a table.
        variable: The table in a MATLAB or HDF5 file, or the series in an NWB file, if there are several.
        times: The variable or column with each frame's time.
        cells_in_rows: Whether each row is a cell, where neither the format nor the shape says so.
        time_unit: The unit of `times`, unless its name gives one.
        cells: The names of the cells to read, in which `*` stands for any text. By default, all accepted ones.
        where: For some columns, the values that mark the rows to read. In NWB and Phy, these are the rows of
            the table of regions or units.
        empty_rows_are_frames: Whether the empty rows of a table without a clock are missing frames.
        fps: The number of bins in a second, for spike times.
        neuropil: The share of Suite2p's neuropil to subtract from its raw traces. The default is 0.7.

    Returns:
        The chosen cells' values and names, with the file's clock if it has one.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    options = {"variable": variable, "times": times, "time_unit": time_unit, "where": where}
    for name, value in (options | {"empty_rows_are_frames": empty_rows_are_frames}).items():
        if value is not None and name not in _OPTIONS.get(suffix, _TABLE_OPTIONS):
            raise DataError(f"{path} is of a format that takes no {name}")
    with reading("a signal", path):
        if suffix == ".npy":
            traces = arrays.read_traces(path, fps)
        elif suffix in _VARIABLES:
            traces = variables.read_traces(path, variable, times, time_unit)
        elif suffix == ".nwb":
            traces = nwb.read_traces(path, variable, fps)
        else:
            traces = columns.read_traces(
                path, times, time_unit, cells, where or {}, cells_in_rows, empty_rows_are_frames, fps
            )
            where = None
    if time_unit and traces.times is None:
        raise DataError(f"{path}: time_unit is the unit of times, which is not given")
    values = _by_frame(path, _minus_neuropil(path, traces, neuropil), cells_in_rows)
    clock = traces.times
    if clock is not None and (clock.shape != (len(values),) or not (np.diff(clock) > 0).all()):
        raise DataError(f"{path} must hold one rising time for each of its {len(values)} frames")
    names = traces.names or list(map(str, range(values.shape[1])))
    chosen = _chosen_cells(path, traces, names, cells, where)
    values = np.asarray(values if len(chosen) == len(names) else values[:, chosen], float)
    if np.isinf(values).any():
        raise DataError(f"{path} is not finite at sample {np.argwhere(np.isinf(values))[0, 0]}")
    if columns.only_rises(values[:, :10]).all():
        advice = "Give spikes as NWB or as Phy's spike_times.npy, or count them in bins with numpy.histogram"
        raise DataError(f"{path} only rises, as times do, and is no cell's activity. {advice}")
    rejected = 0 if cells else len(names) - len(chosen)
    return SignalFile(values, [names[cell] for cell in chosen], clock, rejected)


def _minus_neuropil(path: Path, traces: Traces, weight: float | None) -> Traces:
    if weight == 0 or (weight is None and traces.neuropil is None):
        return traces
    if traces.neuropil is None or traces.neuropil.shape != traces.values.shape:
        raise DataError(f"{path} has no Fneu of its own shape beside it. To subtract none, say neuropil = 0")
    return traces._replace(values=traces.values - (weight or NEUROPIL_WEIGHT) * traces.neuropil.astype(float))


def _chosen_cells(
    path: Path, traces: Traces, names: list[str], cells: Sequence[str] | None, where: Where | None
) -> list[int]:
    """Returns the places of the cells that the user picks, or else of those that the lab's software accepts."""
    kept = np.ones(len(names), bool)
    for name, wanted in (where or {}).items():
        if not (found := places_of(name, list(traces.labels))):
            known = listed(list(traces.labels)) or "none"
            raise DataError(f"{path} has no column {name!r} for where, among: {known}")
        kept &= matching(list(traces.labels.values())[found[0]], wanted)
    if cells:
        kept &= np.isin(np.arange(len(names)), columns.choose_cells(path, names, cells))
    elif not where and traces.accepted is not None:
        if len(traces.accepted) != len(names):
            raise DataError(
                f"{path} has {len(names)} cells, but the marks of accepted cells beside it, such as iscell, are for "
                f'{len(traces.accepted)}. Put the right ones there, or read all cells with cells = ["*"]'
            )
        kept = traces.accepted
    elif not where and (verdicts := _possible_verdicts(traces)):
        advice = 'Pick the cells with where = { COLUMN = VALUE }, or read all with cells = ["*"]'
        raise DataError(f"{path} may mark rejected cells in: {'; '.join(verdicts)}. {advice}")
    if not kept.any():
        raise DataError(f"{path} holds no accepted cell. Accept some, or pick them with where or cells")
    return np.flatnonzero(kept).tolist()


def _possible_verdicts(traces: Traces) -> list[str]:
    """Describes the columns that hold a few words or flags, of which one could mean a rejection."""
    verdicts = []
    for name, column in traces.labels.items():
        values = sorted(set(map(str, column)))
        is_flag = len(values) == 2 and (column.dtype.kind not in "fiu" or set(column) == {0, 1})
        is_text = column.dtype.kind in "OSU"
        if (is_flag or is_text) and any(map(_REJECTING.fullmatch, values)):
            verdicts.append(f"{name} ({listed(values)})")
    return verdicts


def _by_frame(path: Path, traces: Traces, cells_in_rows: bool | None) -> Array:
    """Returns the values indexed [frame, cell], and refuses them if nothing tells which axis holds the cells."""
    values = traces.values
    if values.ndim not in (1, 2) or values.dtype.kind not in "fiub":
        found = f"{values.dtype} of shape {values.shape}"
        raise DataError(f"{path} must hold numbers by time and cell, not {found}")
    if values.ndim == 1:
        return values[:, None]
    if cells_in_rows is None:
        cells_in_rows = traces.cells_in_rows
    elif traces.cells_in_rows not in (None, cells_in_rows):
        axis = "rows" if traces.cells_in_rows else "columns"
        raise DataError(f"{path} has its cells in {axis}, as its format says. Leave out cells_in_rows")
    rows, columns = values.shape
    if cells_in_rows is None and traces.times is not None and len(traces.times) in values.shape:
        cells_in_rows = len(traces.times) != rows
    if cells_in_rows is None and columns > rows:
        raise DataError(f"{path} has {rows} rows and {columns} columns. Say cells_in_rows = true or false")
    return values.T if cells_in_rows else values
