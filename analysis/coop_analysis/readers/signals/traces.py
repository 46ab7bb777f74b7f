"""Neural signals as every format's reader gives them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.segments import Array

MOST_COUNTS = 200_000_000


class Traces(NamedTuple):
    """A signal as a format's reader gives it. Whatever the format does not say is None."""

    values: Array
    """The values as they lie in the file."""
    names: list[str] | None = None
    times: Array | None = None
    """Each frame's seconds."""
    accepted: Array | None = None
    """Marks the regions or units that the lab's software has accepted as cells."""
    cells_in_rows: bool | None = None
    labels: Mapping[str, Array] = {}
    """Columns with a value for each region or unit, by which the user may pick the cells."""
    neuropil: Array | None = None
    """The light around each of Suite2p's regions, in the layout of `values`."""


def first_column(values: Array) -> Array:
    return np.asarray(np.reshape(values, (len(values), -1))[:, 0])


def spike_counts(path: Path, trains: Sequence[Array], fps: float | None) -> tuple[Array, Array]:
    """Returns each unit's spike counts in `fps` bins a second, indexed [bin, unit], and the bins' middle seconds."""
    if fps is None:
        raise DataError(f"{path} holds spike times. Give fps, the number of bins in a second")
    bins = [np.floor(np.asarray(train) * fps).astype(int) for train in trains]
    if not any(map(len, bins)):
        raise DataError(f"{path} holds no spikes")
    first = np.concatenate(bins).min()
    length = np.concatenate(bins).max() - first + 1
    if length * len(bins) > MOST_COUNTS:
        raise DataError(f"{path}: {length:,} bins of {len(bins)} units are over {MOST_COUNTS:,}. Lower fps")
    counts = np.column_stack([np.bincount(train - first, minlength=length) for train in bins])
    return counts.astype(float), (first + np.arange(length) + 0.5) / fps
