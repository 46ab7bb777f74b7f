"""Signals in NumPy's `.npy` files, with what Suite2p and Phy keep beside them."""

import re
from pathlib import Path

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.files import read_array
from coop_analysis.readers.signals.traces import Traces, first_column, spike_counts
from coop_analysis.readers.tables.table import read_table

NEUROPIL = {"F": "Fneu", "F_chan2": "Fneu_chan2"}
"""The names of Suite2p's raw traces, each with the name of its neuropil."""
SUITE2P_TRACES = (*NEUROPIL, *NEUROPIL.values(), "spks")
"""The names of Suite2p's files that have a row for each region of interest."""
_SUITE2P_NAME = re.compile(rf"(|.*[\W_])({'|'.join(sorted(SUITE2P_TRACES, reverse=True))})(|[\W_].*)")
"""One of those names, with any prefix and suffix that the lab has given it, as in `m1_F`."""
_PHY_FILES = ("spike_clusters.npy", "params.py", "cluster_group.tsv")


def companion_files(path: Path) -> list[Path]:
    """Returns the files beside a signal's file that are read with it."""
    if path.suffix.lower() != ".npy":
        return []
    files = map(path.with_name, _PHY_FILES) if path.stem == "spike_times" else _suite2p_files(path)
    return [file for file in files if file and file.is_file()]


def read_traces(path: Path, fps: float | None) -> Traces:
    """Reads a `.npy` file, with any marks of accepted cells and any neuropil that Suite2p keeps beside it."""
    if path.stem == "spike_times":
        return _phy_units(path, fps)
    marks, neuropil = _suite2p_files(path)
    named = _SUITE2P_NAME.fullmatch(path.stem)
    has_its_marks = bool(named and marks and marks.stem == f"{named[1]}iscell{named[3]}")
    if named and named[1] and not named[3] and marks and marks.stem == "iscell":
        raise DataError(
            f"{marks} may be of another recording than {path.name}. "
            f"If it is of this one, copy it to {named[1]}iscell.npy, and otherwise keep the two in different folders"
        )
    return Traces(
        read_array(path),
        accepted=first_column(read_array(marks)) > 0 if marks else None,
        cells_in_rows=True if neuropil or has_its_marks else None,
        neuropil=read_array(neuropil) if neuropil else None,
    )


def _suite2p_files(path: Path) -> tuple[Path | None, Path | None]:
    """Returns the `iscell` that shares the longest prefix and suffix with a signal's file, and its `Fneu`, if any."""
    stem = path.stem
    files = sorted(path.parent.glob("*iscell*.npy"))
    fitting = [file for file in files if re.fullmatch(re.escape(file.stem).replace("iscell", ".+"), stem)]
    marks = max(fitting, key=lambda file: len(file.stem), default=None)
    named = _SUITE2P_NAME.fullmatch(path.stem)
    if not named or named[2] not in NEUROPIL:
        return marks, None
    neuropil = path.with_name(f"{named[1]}{NEUROPIL[named[2]]}{named[3]}.npy")
    return marks, neuropil if neuropil.is_file() else None


def _phy_units(path: Path, fps: float | None) -> Traces:
    """Reads the units of Kilosort and Phy. Their `params.py` is searched as text, and is never run."""
    clusters_file, parameters, groups_file = map(path.with_name, _PHY_FILES)
    text = parameters.read_text("utf-8") if parameters.is_file() else ""
    rate = re.search(r"^sample_rate\s*=\s*([\d.eE+]+)", text, re.MULTILINE)
    if not rate or not clusters_file.is_file():
        needed = "Phy's spike_clusters.npy beside them, and its params.py with the sample_rate"
        raise DataError(f"{path} holds spike times, which need {needed}")
    seconds = read_array(path).ravel() / float(rate[1])
    clusters = read_array(clusters_file).ravel()
    if len(clusters) != len(seconds):
        raise DataError(f"{path} has {len(seconds)} spikes, but {clusters_file.name} has {len(clusters)}")
    units = np.unique(clusters)
    counts, times = spike_counts(path, [seconds[clusters == unit] for unit in units], fps)
    traces = Traces(counts, list(map(str, units)), times, cells_in_rows=False)
    if not groups_file.is_file():
        return traces
    table = read_table(groups_file, ragged=True)
    group_of = dict(zip(table.numbers([0])[:, 0], table.texts(1), strict=True))
    groups = np.array([group_of.get(unit) or "unsorted" for unit in units], object)
    return traces._replace(accepted=groups == "good", labels={"group": groups})
