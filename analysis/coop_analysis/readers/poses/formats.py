"""Pose tracks from any of the formats, each of which has a module of its own."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.files import read_array, reading
from coop_analysis.readers.poses import columns, deeplabcut, nwb, sleap
from coop_analysis.readers.poses.tracks import Poses, split_by_names

TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
MIN_CONFIDENCE = 0.2
"""The default lowest likelihood of a point. DeepLabCut gives a place even for an animal that it has lost."""


def read_poses(
    path: str | Path,
    min_confidence: float = MIN_CONFIDENCE,
    fps: float | None = None,
    times: str | None = None,
    time_unit: str | None = None,
    parts: Sequence[str] = ("nose", "head"),
) -> Poses:
    """Returns the pose tracks of one video, whose `points` are indexed [frame, track, body part, x or y].

    Args:
        path: A file of SLEAP, DeepLabCut or SimBA, an NWB file, or a `.npy` array of (frames, tracks, parts, 2).
        min_confidence: Points below it become gaps, as do points at exactly (0, 0) or (-1, -1).
        fps: The video's rate. Only NWB files that sleap-io wrote need it here, as they round theirs down.
        times: A table's column with each frame's time, unless it is called time or timestamp.
        time_unit: That column's unit, unless its header names one.
        parts: All parts of a `.npy` array. In other files, the parts that tell how `ash_nose` is to be split.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if (times or time_unit) and suffix not in TABLES:
        raise DataError(f"{path} has no columns, so it takes times and time_unit only with a times_file")
    with reading("poses", path):
        if suffix == ".npy":
            poses = _array(path, parts)
        elif suffix == ".nwb":
            poses = nwb.read(path, fps)
        elif suffix in TABLES:
            poses = columns.read(path, times, time_unit)
        elif suffix in (".h5", ".hdf5"):
            poses = _hdf5(path)
        else:
            poses = sleap.read_labels(path)
    poses = split_by_names(poses, parts)
    lost = np.asarray(~np.isfinite(poses.points).all(axis=-1))
    for filler in (0, -1):
        lost |= (poses.points == filler).all(axis=-1)
    if poses.confidence is not None and not np.nan_to_num(poses.confidence).any():
        poses = dataclasses.replace(poses, confidence=None)  # zeros throughout stand for none
    if poses.confidence is not None:
        lost |= poses.confidence < min_confidence
    return dataclasses.replace(poses, points=np.where(lost[..., None], np.nan, poses.points))


def _hdf5(path: Path) -> Poses:
    with h5py.File(path) as file:
        if "node_names" in file:
            return sleap.read_analysis(path, file)
        if frames := [group for group in file.values() if "pandas_type" in group.attrs]:
            return deeplabcut.read_hdf5(path, frames)
    return sleap.read_labels(path)


def _array(path: Path, parts: Sequence[str]) -> Poses:
    points = read_array(path)
    if points.ndim == 3:  # one animal's own file
        points = points[:, None]
    if points.ndim != 4 or points.shape[2:] != (len(parts), 2):
        shape = f"(frames, tracks, {len(parts)} parts, 2)"
        raise DataError(f"{path} must have the shape {shape}, not {points.shape}")
    return Poses(str(path), points.astype(float), list(map(str, range(points.shape[1]))), list(parts))
