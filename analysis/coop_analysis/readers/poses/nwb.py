"""Poses in NWB, where each of ndx-pose's estimations is a track, in the file's own times and units."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.poses.tracks import Poses, common_frames, from_series, without_track
from coop_analysis.segments import Array
from coop_analysis.timeline import frame_period

_SLEAP_IO = "track="
"""How sleap-io begins an estimation's name."""


class _Series(NamedTuple):
    """One body part of one track, with rows of x, y and confidence, and either timestamps or a start and a rate."""

    track: str
    part: str
    values: Array
    stamps: Array | None
    start: float | None
    rate: float | None


def read(path: Path, fps: float | None) -> Poses:
    """Reads the pose estimations in an NWB file. `fps` is needed only where sleap-io has rounded the rate down."""
    from ndx_pose import PoseEstimation
    from pynwb import NWBHDF5IO

    with NWBHDF5IO(path, load_namespaces=True) as file:
        found = [item for item in file.read().objects.values() if isinstance(item, PoseEstimation)]
        series = [
            _series(path, _track(item, found), stored)
            for item in found
            for stored in item.pose_estimation_series.values()
            if len(stored.data)
        ]
    if not series or len({_track(item, found) for item in found}) < len(found):
        raise DataError(f"{path} must hold the pose estimations of one video")
    series.sort(key=lambda trace: (trace.track, trace.part))
    if all(item.name.startswith(_SLEAP_IO) for item in found):
        clocks, step = _sleap_io_clocks(path, series, fps)
    else:
        clocks = [_clock(trace, trace.rate) for trace in series]
        step = 1 if _counting_step(clocks) == 1 else 0
    if step:
        times, frames = None, [np.rint(clock / step).astype(int) for clock in clocks]
    else:
        times, frames = common_frames(clocks)
    placed, untimed = [], set()
    for trace, at in zip(series, frames, strict=True):
        placed.append((trace.track, trace.part, at, trace.values[: len(at)]))
        # Of two points, the second is no loss. sleap-io gives such a fragment a rate of 0 if a frame lies between.
        if len(trace.values) > len(at) + 1:
            untimed.add((trace.track, without_track(trace.part, trace.track)))
    return dataclasses.replace(from_series(path, placed, times=times), untimed=frozenset(untimed))


def _track(estimation: Any, found: list[Any]) -> str:
    """Returns the track's name: the estimation's, or its module's if several of those `found` share a name."""
    shared = sum(other.name == estimation.name for other in found) > 1
    if shared and not estimation.name.startswith(_SLEAP_IO):
        return str(estimation.parent.name)
    return str(estimation.name.removeprefix(_SLEAP_IO))


def _series(path: Path, track: str, stored: Any) -> _Series:
    points = stored.get_data_in_units()[:, :2]
    points[(stored.data[:, :2] == 0).all(axis=1)] = np.nan  # an offset would make these a place
    confidence = np.full(len(points), np.nan) if stored.confidence is None else stored.confidence[()]
    stamps = None if stored.timestamps is None else np.asarray(stored.timestamps, float)
    if stamps is not None and (len(stamps) != len(points) or not (np.diff(stamps) > 0).all()):
        raise DataError(f"{path}: the {stored.name} of {track!r} must have one rising time for each frame")
    values = np.column_stack([points, confidence])
    return _Series(track, stored.name, values, stamps, stored.starting_time, stored.rate)


def _clock(trace: _Series, rate: float | None) -> Array:
    """Returns a series' times, from its timestamps or else the `rate`. Without either, only its first point has one."""
    if trace.stamps is not None:
        return trace.stamps
    return (trace.start or 0) + (np.arange(len(trace.values)) / rate if rate else np.zeros(1))


def _counting_step(clocks: list[Array]) -> float:
    """Returns the step from frame to frame if the times are whole steps of 1 or more from 0, and otherwise 0."""
    stamps = np.unique(np.concatenate(clocks))
    step = float(np.diff(stamps).min()) if len(stamps) > 1 else 1
    whole = np.allclose(stamps / step, np.rint(stamps / step), rtol=0, atol=1e-3)
    return step if step >= 1 and whole and stamps[0] >= 0 else 0


def _sleap_io_clocks(path: Path, series: list[_Series], fps: float | None) -> tuple[list[Array], float]:
    """Returns each series' times, and the step of a frame if they only count frames.

    Unless it is given timestamps, sleap-io writes each frame's number times `video_sample_rate`, which is 1
    by default. For a series without gaps it then stores a rate, rounded down: 29.97 as 29, and 1/30 as 0.
    """
    rates = [trace.rate for trace in series if trace.rate is not None]
    stamped = [trace.stamps for trace in series if trace.stamps is not None and len(trace.stamps) > 2]
    rounded = max(rates, default=0)
    if rounded <= 1 and (not stamped or _counting_step(stamped)):
        step = 1 if rounded else _counting_step(stamped) if stamped else fps or 1
        has_rates = step == 1 and (rounded or stamped)
        return [_clock(trace, trace.rate if has_rates else 1 / step) for trace in series], step
    if not rates:
        return [_clock(trace, None) for trace in series], 0
    if stamped:
        longest = max(stamped, key=len)
        exact = np.rint(np.diff(longest) / frame_period(longest)).sum() / np.ptp(longest)
    elif fps is not None and rounded <= fps <= rounded + 1:
        exact = fps
    else:
        advice = f"Give the video's exact fps, from {rounded:g} to {rounded + 1:g}"
        raise DataError(f"{path} gives a rate of {rounded:g}, which sleap-io has rounded down. {advice}")
    # A fragment that was seen in every second or third frame has a fraction of the rate.
    exact_rates = (trace.rate and exact / max(round(exact / (trace.rate + 0.5)), 1) for trace in series)
    return list(map(_clock, series, exact_rates)), 0
