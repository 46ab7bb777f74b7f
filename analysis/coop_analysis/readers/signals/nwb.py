"""Signals in NWB: imaging traces or any other time series, and sorted spikes, which are counted in bins."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.signals.traces import Traces, first_column, spike_counts
from coop_analysis.segments import Array


def read_traces(path: Path, variable: str | None, fps: float | None) -> Traces:
    """Reads the series or table of units named `variable`, or else the file's only neural signal."""
    from pynwb import NWBHDF5IO, TimeSeries
    from pynwb.misc import Units
    from pynwb.ophys import RoiResponseSeries

    with NWBHDF5IO(path, load_namespaces=True) as file:
        content = file.read()
        items = content.objects.values()
        found = {_address(item): item for item in items if isinstance(item, TimeSeries | Units)}
        neural = [name for name, item in found.items() if isinstance(item, RoiResponseSeries | Units)]
        chosen = [name for name in found if f"/{name}".endswith(f"/{variable}")] if variable else neural
        if len(chosen) != 1:
            listed = ", ".join(sorted(chosen or neural or found)[:30])
            raise DataError(f"{path} holds {listed or 'no signal'}. Name one signal with variable")
        item = found[chosen[0]]
        traces = _units(path, item, fps) if isinstance(item, Units) else _time_series(item)
        # These are the names under which Suite2p and NeuroConv store the neuropil beside the raw traces.
        twins = {chosen[0].replace(raw, "Neuropil") for raw in ("Fluorescence", "RoiResponseSeries")}
        if traces.accepted is not None and (neuropil := sorted(twins & found.keys() - {chosen[0]})):
            traces = traces._replace(neuropil=_time_series(found[neuropil[0]]).values)
        if (invalid := content.invalid_times) is not None:
            spans = zip(invalid["start_time"][:], invalid["stop_time"][:], strict=True)
            traces = traces._replace(values=traces.values.astype(float))
            traces.values[_within(traces.times, spans)] = np.nan
        return traces


def _address(item: Any) -> str:
    """Returns the path of an object within its NWB file, such as `ophys/Fluorescence/RoiResponseSeries`."""
    inner = item.parent is not None and item.parent.parent is not None
    return f"{_address(item.parent)}/{item.name}" if inner else str(item.name)


def _time_series(series: Any) -> Traces:
    values = series.get_data_in_units()
    names = accepted = None
    labels = {}
    if regions := getattr(series, "rois", None):
        rows = regions.data[()]
        names = [str(name) for name in regions.table.id[:][rows]] if len(rows) else None
        labels = {name: column[rows] for name, column in _labels(regions.table).items()}
        if "iscell" in regions.table.colnames:  # as Suite2p writes it
            labels["iscell"] = accepted = first_column(regions.table["iscell"].data[()])[rows] > 0
        if values.ndim == 2 and values.shape[1] != len(rows) == len(values):  # against the standard
            values = values.T
    if series.timestamps is None:
        times = series.starting_time + np.arange(len(values)) / series.rate
    else:
        times = np.asarray(series.timestamps, float)
    return Traces(values, names, times, accepted, cells_in_rows=False, labels=labels)


def _units(path: Path, units: Any, fps: float | None) -> Traces:
    """Counts the spikes. Outside a unit's `obs_intervals`, if it has any, its count is NaN."""
    counts, times = spike_counts(path, units["spike_times"][:], fps)
    for unit, spans in enumerate(units["obs_intervals"][:] if "obs_intervals" in units.colnames else ()):
        counts[~_within(times, spans), unit] = np.nan
    names = [str(name) for name in units.id[:]]
    return Traces(counts, names, times, cells_in_rows=False, labels=_labels(units))


def _labels(table: Any) -> dict[str, Array]:
    """Returns the columns of a table of regions or units that hold one number or text for each."""
    plain = [name for name in table.colnames if f"{name}_index" not in table]
    flat = [name for name in plain if len(getattr(table[name].data, "shape", [0])) == 1]
    columns = {name: np.asarray(table[name].data[:]) for name in flat}
    return {name: column for name, column in columns.items() if len(column) and np.isscalar(column[0])}


def _within(times: Any, spans: Iterable[tuple[float, float]]) -> Array:
    marked = np.zeros(len(times), bool)
    for start, end in spans:
        marked[np.searchsorted(times, start) : np.searchsorted(times, end, "right")] = True
    return marked
