"""Pose tracks, from what sleap-io reads, from NWB, and from DeepLabCut's tables of predictions."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.segments import Array


@dataclass(frozen=True)
class Poses:
    source: str
    points: Array
    """Indexed [frame, track, part, x or y], from the video's first frame. NaN is a gap."""
    tracks: list[str]
    parts: list[str]

    def part(self, name: str, animals: Sequence[Sequence[str]]) -> Array:
        """One body part, indexed [frame, animal, x or y]. Each animal is one track or several fragments."""
        if name not in self.parts:
            raise DataError(f"{self.source} has no body part {name!r}. It has: {', '.join(self.parts)}")
        chosen = [track for fragments in animals for track in fragments]
        if not set(chosen) <= set(self.tracks) or len(set(chosen)) < len(chosen) or not all(animals):
            raise DataError(
                f"choose different tracks of {self.source} for the two animals, from: {self.describe()}"
            )
        joined = np.full((len(self.points), len(animals), 2), np.nan)
        for animal, fragments in enumerate(animals):
            for first, second in itertools.combinations(fragments, 2):
                if (both := self._seen(first) & self._seen(second)).any():
                    raise DataError(
                        f"tracks {first!r} and {second!r} cannot be one animal: both are in frame {both.argmax()}"
                    )
            for track in fragments:
                joined[self._seen(track), animal] = self.points[
                    self._seen(track), self.tracks.index(track), self.parts.index(name)
                ]
        return joined

    def describe(self) -> str:
        """The tracks, the longest first, with the frames that they span."""
        frames = {track: np.flatnonzero(self._seen(track)) for track in self.tracks}
        ranked = sorted(frames.items(), key=lambda item: -len(item[1]))
        return ", ".join(
            f"{track!r} ({len(f)} frames{f', {f[0]} to {f[-1]}' if len(f) else ''})"
            for track, f in ranked[:40]
        )

    def _seen(self, track: str) -> Array:
        return np.asarray(np.isfinite(self.points[:, self.tracks.index(track)]).any(axis=(1, 2)))


def read_poses(path: str | Path, min_confidence: float = 0) -> Poses:
    """Points below `min_confidence` become gaps."""
    path = Path(path)
    if not path.is_file():
        raise DataError(f"there is no file {path}")
    try:
        with path.open("rb") as file:
            predicted = path.suffix.lower() == ".csv" and b",likelihood" in b"".join(
                itertools.islice(file, 4)
            )
        reader = _deeplabcut if predicted else _nwb if path.suffix.lower() == ".nwb" else _sleap_io
        points, tracks, parts = reader(path)
    except DataError:
        raise
    except ImportError:
        raise DataError(f"reading {path} needs the extra [pose]: pip install '.[pose]' in a clone") from None
    except Exception as error:  # each format's library has errors of its own
        raise DataError(
            f"cannot read poses from {path}: {type(error).__name__}: {error}".splitlines()[0]
        ) from None
    return Poses(
        str(path), np.where(points[..., 2:] < min_confidence, np.nan, points[..., :2]), tracks, parts
    )


def _sleap_io(path: Path) -> tuple[Array, list[str], list[str]]:
    import sleap_io

    labels = sleap_io.load_file(path.resolve())
    if len(labels.videos) != 1 or not labels.labeled_frames:
        raise DataError(
            f"{path} must hold the poses of one video, but has {len(labels.videos)} videos with poses"
        )
    if not labels.tracks:
        raise DataError(f"{path} does not say which pose is whose. Track the animals first")
    return (
        labels.numpy(return_confidence=True),
        [str(t.name) for t in labels.tracks],
        list(labels.skeleton.node_names),
    )


def _nwb(path: Path) -> tuple[Array, list[str], list[str]]:
    """Each ndx-pose estimation is a track. sleap-io's reader loses the tracks, and renumbers the frames."""
    from ndx_pose import PoseEstimation
    from pynwb import NWBHDF5IO

    with warnings.catch_warnings(action="ignore"), NWBHDF5IO(path, load_namespaces=True) as file:
        found = [item for item in file.read().objects.values() if isinstance(item, PoseEstimation)]
        series = {
            (item.name.removeprefix("track="), part): (
                np.asarray(own.get_timestamps()),
                np.column_stack(
                    [own.data[:, :2], np.ones(len(own.data)) if own.confidence is None else own.confidence]
                ),
            )
            for item in found
            for part, own in item.pose_estimation_series.items()
            if len(own.data) and own.rate != 0  # at a rate of 0 its times are lost, so it stays a gap
        }
    if not series or len({item.name for item in found}) < len(found):
        raise DataError(f"{path} must hold the pose estimations of one video")
    tracks, parts = (sorted(set(names)) for names in zip(*series, strict=True))
    stamps = np.unique(np.concatenate([times for times, _ in series.values()]).round(6))
    # Rounded stamps make the median gap a little wrong, so it only counts the frames in each gap.
    numbers = np.r_[0, np.rint(np.diff(stamps) / np.median(np.diff(stamps))).cumsum()]
    if stamps[0] < 0 or not np.diff(numbers).all():
        raise DataError(f"{path} must have evenly spaced frames, at times from 0 up")
    numbers = (numbers + np.rint(stamps[0] * numbers[-1] / np.ptp(stamps))).astype(int)
    points = np.full((numbers[-1] + 1, len(tracks), len(parts), 3), np.nan)
    for (track, part), (times, values) in series.items():
        points[numbers[np.searchsorted(stamps, times.round(6))], tracks.index(track), parts.index(part)] = (
            values
        )
    return points, tracks, parts


def _deeplabcut(path: Path) -> tuple[Array, list[str], list[str]]:
    """sleap-io reads DeepLabCut's labelled images, but finds no frames in its predictions for a video."""
    import pandas as pd

    table = pd.read_csv(path, header=[0, 1, 2, 3], index_col=0, encoding="utf-8-sig")
    if table.columns.names[1] != "individuals":
        raise DataError(f"{path} holds one animal. Use a multi-animal DeepLabCut project")
    tracks, parts = (list(table.columns.unique(level)) for level in (1, 2))
    columns = pd.MultiIndex.from_product([tracks, parts, ["x", "y", "likelihood"]])
    table = table.droplevel(0, axis=1).reindex(index=range(table.index.max() + 1), columns=columns)
    return table.to_numpy(float).reshape(len(table), len(tracks), len(parts), 3), tracks, parts
