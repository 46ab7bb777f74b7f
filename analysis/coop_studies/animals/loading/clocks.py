"""Puts poses and signals on the events' clock, and refuses streams whose clocks disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from coop_analysis import DataError
from coop_analysis.readers.tables.table import read_clock
from coop_analysis.segments import Array
from coop_analysis.timeline import before_gap, frame_period
from coop_studies.animals.loading.description import Stream

# How a stream's length may compare with the session's. A video or a signal often stops early, so that side is wider.
SHORTEST, LONGEST = 0.55, 1.4
OTHER_UNIT = 20
"""A ratio of lengths that only a wrong unit explains."""
AGREEMENT = 0.05  # Two lengths agree if they differ by less than this share.
RATE_MARGIN = 1.25  # A stated fps may differ from a file's clock by this factor.
WAYS_ON = "Check its fps or time_unit, its offset, and the events' time_unit"


@dataclass
class LoadedStream:
    """What the checks and the report need to know of a pose file or a signal."""

    file: str
    settings: Stream
    times: Array
    has_clock: bool
    confirmed: bool = False
    """Whether its content shows that it is on the events' clock, as noses at the ports do."""
    notes: list[str] = field(default_factory=list)
    missing: list[dict[str, Any]] = field(default_factory=list)


def frame_times(file: str, settings: Stream, folder: Path, frames: int, stamps: Array | None) -> Array:
    """Returns each frame's time in seconds on the events' clock, from `times_file`, the file's `stamps` or `fps`."""
    if frames < 2:
        raise DataError(f"{file} has fewer than two frames")
    if settings.times_file and settings.times:
        if stamps is not None:
            raise DataError(f"{file} has a clock of its own. Leave out times_file")
        stamps = read_clock(folder / settings.times_file, settings.times, settings.time_unit)
        if len(stamps) != frames:
            raise DataError(f"{settings.times_file} has {len(stamps)} times, but {file} has {frames} frames")
    if stamps is None:
        if settings.fps is None:
            raise DataError(f"{file} has no clock of its own. Give either fps or times")
        return settings.offset + np.arange(frames) / settings.fps
    slowest, fastest = 1 / np.percentile(np.diff(stamps), [95, 5])
    if settings.fps and not slowest / RATE_MARGIN <= settings.fps <= fastest * RATE_MARGIN:
        cause = f"{file} has its own clock, at {1 / frame_period(stamps):.4g} frames a second"
        raise DataError(f"{cause}, but fps is {settings.fps:g}. Leave out fps, or correct the file")
    return settings.offset + stamps


def count_missing(stream: LoadedStream, what: str, missing: Array, usable: Array, **more: int) -> None:
    """Adds to the `stream` a row, with `more` columns, and a note on the frames that are missing or that it skips.

    `missing` marks the frames that had no values, and `usable` those that have values after bridging.
    """
    steps = np.diff(stream.times) / frame_period(stream.times)
    # A late frame that the next one makes up for is jitter, and no loss.
    skipped = np.where(steps + np.r_[steps[1:], 1].clip(max=1) > 2.5, np.rint(steps) - 1, 0)
    long = before_gap(stream.times)[:-1]
    bridged = int((missing & usable).sum() + skipped[~long].sum())
    left_out = int((missing & ~usable).sum() + skipped[long].sum())
    frames = len(stream.times) + int(skipped.sum())
    counts = {"frames": frames, "missing": bridged + left_out, "bridged": bridged, "left_out": left_out}
    stream.missing.append({"stream": what, **counts, **more})
    if counts["missing"]:
        fates = f"Of those, {bridged} are bridged and {left_out} are left out."
        stream.notes.append(f"The {what} is missing in {counts['missing']} of {frames} frames. {fates}")


def check_overlap(file: str, times: Array, events: Array) -> None:
    if len(events) and not ((events >= times[0]) & (events <= times[-1])).any():
        raise DataError(f"the clocks do not overlap: {_spans(file, times, events)}. {WAYS_ON}")


def check_clocks(streams: Sequence[LoadedStream], events: Array, epoch_ends: list[float]) -> list[str]:
    """Refuses a stream that cannot be on the clock of the sorted `events`, and returns notes on the others."""
    # Two streams with one wrong fps would agree, so only a clock that is known vouches for another.
    ends = [stream.times[-1] for stream in streams if stream.confirmed or stream.has_clock] + epoch_ends
    notes = []
    for stream in streams:
        times = stream.times
        check_overlap(stream.file, times, events)
        if (duration := stream.settings.duration) is not None:
            length = np.ptp(times) + frame_period(times)
            if abs(length - duration) > max(duration / 100, 1):
                cause = f"{stream.file} lasts {length:g} s, but its duration is given as {duration:g}"
                raise DataError(f"{cause}. Check its fps or time_unit")
        elif len(events) > 1 and not stream.confirmed:
            notes += _check_length(stream, events, ends)
        if outside := int(((events < times[0]) | (events > times[-1])).sum()):
            remark = f"{stream.file} runs from {times[0]:g} to {times[-1]:g} s"
            notes.append(f"{remark}. The {outside} events outside that are left out of its analyses.")
    return notes


def _check_length(stream: LoadedStream, events: Array, ends: list[float]) -> list[str]:
    """Refuses or notes a stream that ends far from the last event, as a wrong rate or unit makes it do.

    A longer stream passes if it agrees with one of the `ends`, which are times at which the session is known to end.
    """
    start = stream.times[0]
    length = stream.times[-1] - start
    shortest_session = events[-1] - start
    # The session may have gone on after its last event, for as long as the animals' pauses suggest.
    pauses = np.diff(events)
    longest_session = shortest_session + max(5 * pauses.mean(), min(pauses.max(), shortest_session / 4))
    wrong = not shortest_session / OTHER_UNIT < length < longest_session * OTHER_UNIT
    vouched = any(abs(end - start - length) <= AGREEMENT * length for end in ends)
    if not stream.has_clock:
        wrong |= length < SHORTEST * shortest_session or (length > LONGEST * longest_session and not vouched)
    spans = _spans(stream.file, stream.times, events)
    if wrong:
        advice = f"{WAYS_ON}. If they are right, give the file's duration in seconds"
        raise DataError(f"the clocks disagree: {spans}. {advice}")
    if length > (1 + AGREEMENT) * longest_session and not vouched:
        return [f"{spans}. If they should end together, check its fps."]
    return []


def _spans(file: str, times: Array, events: Array) -> str:
    return f"{file} runs from {times[0]:g} to {times[-1]:g} s, and the events from {events.min():g} to {events.max():g}"
