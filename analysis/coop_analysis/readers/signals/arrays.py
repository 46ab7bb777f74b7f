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
_PHY_FILES = ("spike_clusters.npy", "params.py", "cluster_group.tsv")


def companion_files(path: Path) -> list[Path]:
    """Returns the files beside a signal's file that are read with it."""
    if path.suffix.lower() != ".npy":
        return []
    suite2p = ("iscell.npy", *([f"{NEUROPIL[path.stem]}.npy"] if path.stem in NEUROPIL else []))
    names = _PHY_FILES if path.stem == "spike_times" else suite2p
    return [path.with_name(name) for name in names if path.with_name(name).is_file()]


def read_traces(path: Path, fps: float | None) -> Traces:
    """Reads a `.npy` file, with any marks of accepted cells and any neuropil that Suite2p keeps beside it."""
    if path.stem == "spike_times":
        return _phy_units(path, fps)
    beside = {file.stem: read_array(file) for file in companion_files(path)}
    return Traces(
        read_array(path),
        accepted=first_column(beside["iscell"]) > 0 if "iscell" in beside else None,
        cells_in_rows=True if beside and path.stem in SUITE2P_TRACES else None,
        neuropil=beside.get(NEUROPIL.get(path.stem, "")),
    )


def _phy_units(path: Path, fps: float | None) -> Traces:
    """Reads the units of Kilosort and Phy. Their `params.py` is searched as text, and is never run."""
    clusters_file, parameters, groups_file = map(path.with_name, _PHY_FILES)
    text = parameters.read_text("utf-8") if parameters.is_file() else ""
    rate = re.search(r"^sample_rate\s*=\s*([\d.eE+]+)", text, re.MULTILINE)
    if not rate or not clusters_file.is_file():
        raise DataError(
            f"{path} holds spike times, which need Phy's spike_clusters.npy beside them, and its params.py "
            "with the sample_rate"
        )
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
