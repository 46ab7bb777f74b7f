"""SLEAP's analysis files of any age, and the labels that sleap-io reads."""

import json
from pathlib import Path

import h5py
import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.poses.tracks import Poses, join_namesakes
from coop_analysis.segments import Array

_AXES = ("frame", "track", "node", "xy")


def read_analysis(path: Path, file: h5py.File) -> Poses:
    """Reads SLEAP's analysis file. sleap-io cannot read old ones, which have no scores and do not name their axes."""
    if "dims" in file["tracks"].attrs:
        axes = json.loads(file["tracks"].attrs["dims"])
    else:
        axes = ["frame", "node", "xy", "track"][:: -1 if file.attrs.get("transpose", True) else 1]
    points = _ordered(file["tracks"][()], axes)
    scores = file.get("point_scores")
    confidence = None if scores is None else _ordered(scores[()], [axis for axis in axes if axis != "xy"])
    tracks, parts = ([name.decode() for name in file[key][()]] for key in ("track_names", "node_names"))
    if points.shape[1:] != (len(tracks) or 1, len(parts), 2):
        raise DataError(f"{path}: its tracks, of shape {file['tracks'].shape}, do not fit its names")
    return join_namesakes(Poses(str(path), points, tracks or [""], parts, confidence))


def read_labels(path: Path) -> Poses:
    """Reads a file of labels with sleap-io, whose `Labels.numpy` would forget tracks that never share a frame."""
    import sleap_io

    if path.suffix.lower() == ".slp":
        labels = sleap_io.load_slp(str(path.resolve()), open_videos=False)
    else:
        labels = sleap_io.load_file(path.resolve())
    frames = [frame for frame in labels.labeled_frames if frame.instances]
    videos = {id(frame.video) for frame in frames}
    if len(videos) != 1:
        advice = "Export an analysis file for this session's video"
        raise DataError(f"{path} has poses for {len(videos)} videos. {advice}")
    if not labels.tracks and any(len(frame.user_instances or frame.instances) > 1 for frame in frames):
        raise DataError(f"{path} does not say which pose is whose. Track the animals first")
    columns = {id(track): column for column, track in enumerate(labels.tracks or [None])}
    parts = list(frames[0].instances[0].skeleton.node_names)
    length = max(*(frame.frame_idx + 1 for frame in frames), (frames[0].video.shape or [0])[0])
    table = np.full((length, len(columns), len(parts), 3), np.nan)
    for frame in frames:
        # A user's corrections come last, and so take the place of the predictions.
        for instance in (*frame.predicted_instances, *frame.user_instances):
            if id(instance.track) in columns:
                predicted = isinstance(instance, sleap_io.PredictedInstance)
                pose = table[frame.frame_idx, columns[id(instance.track)]]
                pose[:, :2] = instance.numpy()
                pose[:, 2] = instance.points["score"] if predicted else 1
    tracks = [str(track.name) for track in labels.tracks] or [""]
    return join_namesakes(Poses(str(path), table[..., :2], tracks, parts, table[..., 2]))


def _ordered(values: Array, axes: list[str]) -> Array:
    """Transposes `values`, whose axes have these names, to the order frame, track, node and xy."""
    return np.asarray(values, float).transpose([axes.index(axis) for axis in _AXES if axis in axes])
