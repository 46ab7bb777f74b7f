"""Pose tracks as every format's reader gives them, and the way from tracks to animals."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.tables.names import name_key
from coop_analysis.segments import Array
from coop_analysis.timeline import frame_period

MOST_POINTS = 200_000_000
_SEPARATORS = "_-. "


@dataclass(frozen=True)
class Poses:
    """The tracked body parts in one video. A track is one animal, or a fragment of its path."""

    source: str
    points: Array
    """Indexed [frame, track, part, x or y]. NaN is a gap."""
    tracks: list[str]
    parts: list[str]
    confidence: Array | None = None
    """Indexed [frame, track, part], if the file has any."""
    times: Array | None = None
    """Each frame's seconds, if the file has a clock. Otherwise the frames count from the video's first."""
    untimed: frozenset[tuple[str, str]] = frozenset()
    """The tracks and parts whose times the file's writer has lost."""

    def part(self, name: str, animals: Sequence[Sequence[str]]) -> Array:
        """Returns a body part's places as [frame, animal, x or y]. `animals` names the tracks that make each animal."""
        column = self._part_index(name)
        chosen = [track for fragments in animals for track in fragments]
        if not set(chosen) <= set(self.tracks) or len(set(chosen)) < len(chosen) or not all(animals):
            known = self.describe()
            raise DataError(f"choose different tracks of {self.source} for the two animals, from: {known}")
        if lost := [track for track in chosen if (track, self.parts[column]) in self.untimed]:
            cause = f"{self.source} gives the {name} of {lost[0]!r} a rate of 0, so its times are lost"
            raise DataError(f"{cause}. Use the .slp or analysis file that it was made from")
        joined = np.full((len(self.points), len(animals), 2), np.nan)
        for animal, fragments in enumerate(animals):
            for first, second in itertools.combinations(fragments, 2):
                if (both := self._seen(first) & self._seen(second)).any():
                    cause = f"both are in frame {both.argmax()}"
                    raise DataError(f"tracks {first!r} and {second!r} cannot be one animal: {cause}")
            for track in fragments:
                seen = self._seen(track)
                joined[seen, animal] = self.points[seen, self.tracks.index(track), column]
        return joined

    def describe(self) -> str:
        """Lists the tracks for a message, the longest first, with the frames that they span."""
        frames = {track: np.flatnonzero(self._seen(track)) for track in self.tracks}
        ranked = sorted(frames, key=lambda track: -len(frames[track]))[:40]
        spans = {track: f", {at[0]} to {at[-1]}" for track, at in frames.items() if len(at)}
        return ", ".join(f"{track!r} ({len(frames[track])} frames{spans.get(track, '')})" for track in ranked)

    def _seen(self, track: str) -> Array:
        return np.asarray(np.isfinite(self.points[:, self.tracks.index(track)]).any(axis=(1, 2)))

    def _part_index(self, name: str) -> int:
        if name in self.parts:
            return self.parts.index(name)
        keys = [name_key(part) for part in self.parts]
        for plain in (name, *(without_track(name, track) for track in self.tracks)):
            if keys.count(name_key(plain)) == 1:
                return keys.index(name_key(plain))
        cause = f"{self.source} has no body part {name!r}. It has: {', '.join(self.parts)}"
        raise DataError(f"{cause}. Name yours with nose and head")


Series = tuple[str, str, Array, Array]
"""A track, a part, the frames at which it is given, and its rows of x, y and confidence."""


def from_series(source: object, series: Sequence[Series], times: Array | None = None) -> Poses:
    """Lays series, each of one track and body part, into one `Poses`. A confidence of NaN stands for none."""
    series = [(track, without_track(part, track), at, values) for track, part, at, values in series]
    tracks = list(dict.fromkeys(track for track, *_ in series))
    parts = list(dict.fromkeys(part for _, part, *_ in series))
    frames = max((int(at.max(initial=-1)) + 1 for _, _, at, _ in series), default=0)
    if frames * len(tracks) * len(parts) > MOST_POINTS:
        cause = f"{frames:,} frames of {len(tracks)} tracks, which is over {MOST_POINTS:,} points"
        raise DataError(f"{source} has {cause}. Check its frame numbers, or join its tracks")
    if len({(track, part) for track, part, *_ in series}) < len(series):
        raise DataError(f"{source} gives one animal's body part twice. Keep one set of predictions")
    table = np.full((frames, len(tracks), len(parts), 3), np.nan)
    for track, part, at, values in series:
        table[at, tracks.index(track), parts.index(part)] = values
    confidence = table[..., 2] if np.isfinite(table[..., 2]).any() else None
    return Poses(str(source), table[..., :2], tracks, parts, confidence, times)


def without_track(part: str, track: str) -> str:
    """Returns a body part's name without its track's: `ash_nose` and `nose_ash` are the `nose` of `ash`."""
    name, mark = re.escape(track), f"[{re.escape(_SEPARATORS)}]"
    return re.sub(rf"^{name}{mark}(?=.)|(?<=.){mark}{name}$", "", part, count=1, flags=re.IGNORECASE)


def split_by_names(poses: Poses, wanted: Sequence[str]) -> Poses:
    """Splits a single track, whose body parts are named as `ash_nose` or `Nose_1`, into a track for each animal.

    An animal is whatever stands around all of the `wanted` parts' names.
    """
    folded = [part.casefold() for part in poses.parts]
    if len(poses.tracks) != 1 or wanted[0].casefold() in folded:
        return poses
    found = [re.fullmatch(f"(.*){re.escape(wanted[0])}(.*)", part, re.IGNORECASE) for part in poses.parts]
    around = [(match[1], match[2]) for match in found if match]
    affixes = [affix for affix in around if all(name.join(affix).casefold() in folded for name in wanted)]
    frames = np.arange(len(poses.points))
    confidence = np.full(poses.points.shape[:3], np.nan) if poses.confidence is None else poses.confidence
    series = []
    for column, part in enumerate(poses.parts):
        if fitting := [affix for affix in affixes if part.startswith(affix[0]) and part.endswith(affix[1])]:
            before, after = max(fitting, key=lambda affix: len("".join(affix)))
            values = np.column_stack([poses.points[:, 0, column], confidence[:, 0, column]])
            plain = part.removeprefix(before).removesuffix(after)
            series.append(((before + after).strip(_SEPARATORS), plain, frames, values))
    return from_series(poses.source, series, times=poses.times) if series else poses


def join_namesakes(poses: Poses) -> Poses:
    """Joins tracks of one name as fragments of one animal. If they share a frame, it numbers them instead."""
    seen = np.asarray(np.isfinite(poses.points).any(axis=(2, 3)))
    members: dict[str, list[int]] = {}
    for index, name in enumerate(poses.tracks):
        namesakes = [other for other, track in enumerate(poses.tracks) if track == name]
        apart = (seen[:, namesakes].sum(axis=1) <= 1).all()
        members.setdefault(name if apart else f"{name} ({namesakes.index(index) + 1})", []).append(index)
    joined = dataclasses.replace(poses, tracks=list(members))
    if len(members) == len(poses.tracks):
        return joined
    rows = np.arange(len(seen))[:, None]
    by_animal = [np.array(indices)[seen[:, indices].argmax(axis=1)] for indices in members.values()]
    chosen = rows, np.column_stack(by_animal)
    confidence = None if poses.confidence is None else poses.confidence[chosen]
    return dataclasses.replace(joined, points=poses.points[chosen], confidence=confidence)


def common_frames(clocks: Sequence[Array]) -> tuple[Array, list[Array]]:
    """Returns one clock for several series, and each one's frames on it. Times within half a frame share a frame."""
    by_length = sorted(clocks, key=len, reverse=True)
    tolerance = min((frame_period(clock) for clock in clocks if len(clock) > 1), default=0) / 2
    times = by_length[0]
    for clock in by_length[1:]:
        times = np.union1d(times, clock[np.abs(times[_nearest(times, clock)] - clock) > tolerance])
    return times, [_nearest(times, clock) for clock in clocks]


def _nearest(times: Array, moments: Array) -> Array:
    return np.asarray(np.searchsorted((times[1:] + times[:-1]) / 2, moments))
