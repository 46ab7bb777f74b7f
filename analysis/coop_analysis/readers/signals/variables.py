"""Signals in files of named variables: MATLAB's of any version, and HDF5 such as CaImAn's.

A member of a struct or a group is named as in MATLAB: `ms.FiltTraces`, `estimates.C`.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from coop_analysis.errors import DataError
from coop_analysis.readers.signals.arrays import NEUROPIL, SUITE2P_TRACES
from coop_analysis.readers.signals.traces import Traces, first_column
from coop_analysis.readers.tables.names import listed
from coop_analysis.readers.tables.time_units import settle_unit, to_seconds

_VERDICTS = ("iscell", "cell_label")
"""The marks of accepted cells in Suite2p, and in a Miniscope's `ms` struct."""
_CAIMAN_ACCEPTED = "idx_components"


def read_traces(path: Path, variable: str | None, times: str | None, time_unit: str | None) -> Traces:
    if path.suffix.lower() == ".mat":
        from pymatreader import read_mat

        return _pick_traces(path, dict(_arrays("", read_mat(path))), variable, times, time_unit)
    with h5py.File(path) as file:
        variable, times = (name and name.strip("/").replace("/", ".") for name in (variable, times))
        return _pick_traces(path, dict(_arrays("", file)), variable, times, time_unit)


def _pick_traces(
    path: Path, content: dict[str, Any], variable: str | None, times: str | None, time_unit: str | None
) -> Traces:
    """Picks the signal and its clock from a file's arrays, with any neuropil and marks of cells beside it."""
    matrices = [name for name, value in content.items() if value.ndim == 2]
    tables = [variable] if variable else [name for name in matrices if _member_name(name) not in _VERDICTS]
    if len(tables) != 1 or not {tables[0], times or tables[0]} <= content.keys():
        arrays = sorted((-value.ndim, name) for name, value in content.items() if value.ndim in (1, 2))
        advice = "Name the table with variable, and its clock with times"
        raise DataError(f"{path} holds {listed([name for _, name in arrays]) or 'no numbers'}. {advice}")
    field = _member_name(tables[0])
    group = tables[0].removesuffix(field)
    beside = {_member_name(name): content[name] for name in content if name == group + _member_name(name)}
    traces = Traces(content[tables[0]][()])
    if times:
        unit = settle_unit(path, _member_name(times), time_unit)
        traces = traces._replace(times=to_seconds(content[times][()].ravel(), unit))
    if field in NEUROPIL and NEUROPIL[field] in beside:
        traces = traces._replace(neuropil=beside[NEUROPIL[field]][()])
    if _CAIMAN_ACCEPTED in beside:
        accepted = np.isin(np.arange(len(traces.values)), beside[_CAIMAN_ACCEPTED][()])
        return traces._replace(accepted=accepted, cells_in_rows=True)
    for name in _VERDICTS:
        if name in beside:
            accepted = first_column(np.atleast_1d(beside[name][()])) > 0
            return traces._replace(accepted=accepted, cells_in_rows=field in SUITE2P_TRACES or None)
    return traces


def _member_name(name: str) -> str:
    return name.rpartition(".")[2]


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yields every array of numbers within `value`. The members of a MATLAB list count from 1."""
    if isinstance(value, Mapping):
        for key, member in value.items():
            if not key.startswith("__"):
                yield from _arrays(f"{name}.{key}" if name else key, member)
    elif isinstance(value, list):
        for number, member in enumerate(value, 1):
            yield from _arrays(f"{name}.{number}", member)
    elif isinstance(value, h5py.Dataset):  # It is read only if it is chosen.
        if value.dtype.kind in "fiub":
            yield name, value
    else:
        array = value.toarray() if sparse.issparse(value) else np.asarray(value)
        if array.dtype.kind in "fiub":
            yield name, array
