"""DeepLabCut's HDF5 predictions: a pandas table, read without pandas, which would run the pickles in it."""

import io
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import h5py
import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.poses.columns import from_columns, named_columns
from coop_analysis.readers.poses.tracks import Poses
from coop_analysis.segments import Array

Frame = tuple[list[Sequence[str]], Array, Array]
"""The columns' labels, the values and the index."""


class _PlainData(pickle.Unpickler):
    """Builds lists, tuples and text. It can reach no class or function, so nothing in the file is run."""

    def __init__(self, content: bytes) -> None:
        super().__init__(io.BytesIO(content), encoding="utf-8")

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"its labels ask for {module}.{name}, which is not run. Use its CSV")


def read_hdf5(path: Path, groups: Sequence[h5py.Group]) -> Poses:
    if len(groups) > 1:
        raise DataError(f"{path} holds {len(groups)} tables. Keep the predictions for one video")
    labels, values, index = _table(groups[0]) if "table" in groups[0] else _fixed(groups[0])
    columns = named_columns(path, labels)
    return from_columns(path, list(columns.values()), values[:, list(columns)], index)


def _table(group: h5py.Group) -> Frame:
    """Reads pandas' HDF5 format "table", in which DeepLabCut saves."""
    table = group["table"]
    rows = table[()]
    blocks = _PlainData(group.attrs["values_cols"]).load()
    labels = [label for block in blocks for label in _PlainData(table.attrs[f"{block}_kind"]).load()]
    labels = [[label] if isinstance(label, str) else list(map(str, label)) for label in labels]
    return labels, np.column_stack([rows[block] for block in blocks]), rows["index"]


def _fixed(group: h5py.Group) -> Frame:
    """Reads pandas' default HDF5 format, "fixed", in which a lab's own script may save the predictions again."""
    blocks = [f"block{number}" for number in range(group.attrs["nblocks"])]
    labels = [label for block in blocks for label in _labels(group, f"{block}_items")]
    values = np.column_stack([group[f"{block}_values"][()] for block in blocks])
    return labels, values, group["axis1"][()] if "axis1" in group else np.array(["images"])


def _labels(group: h5py.Group, key: str) -> list[Sequence[str]]:
    """Returns the labels of the pandas index that is stored under `key`, each with a name for every level."""
    if key in group:
        levels = [group[key][()]]
    else:
        depth = group.attrs[f"{key}_nlevels"]
        levels = [group[f"{key}_level{n}"][()][group[f"{key}_label{n}"][()]] for n in range(depth)]
    texts = [np.char.decode(level, "utf-8") if level.dtype.kind == "S" else level for level in levels]
    return [list(map(str, label)) for label in zip(*texts, strict=True)]
