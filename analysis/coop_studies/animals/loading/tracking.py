"""A session's poses: loaded, given to the two animals, and checked against their pokes."""

import dataclasses
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from coop_analysis import Arena, DataError, Thresholds, read_poses
from coop_analysis.pose import Behaviour, seen_at, social_behaviour
from coop_analysis.readers.events import Session
from coop_analysis.readers.poses import MIN_CONFIDENCE
from coop_analysis.readers.poses.tracks import Poses, common_frames
from coop_analysis.segments import Array
from coop_analysis.timeline import LONGEST_STRAIGHT, filled_in
from coop_envs.core.errors import unknown
from coop_studies.animals.loading import clocks
from coop_studies.animals.loading.clocks import LoadedStream
from coop_studies.animals.loading.description import Description, Pose

FEWEST_POKES = 8
FAR = 1.5
"""A nose is far from its port beyond this multiple of the threshold `port_distance`."""
TWO_POINTS = (
    "but the behaviours need a nose and a head of both. To take the direction of travel for the heading, convert "
    "an array of (frames, 2 animals, 2) by numpy.stack([points, numpy.roll(points, 1, axis=0)], axis=2). "
    "Places and decisions then hold, but approaches are only a guess"
)
T = TypeVar("T")


def folded(name: str) -> str:
    """Returns a name without the letter case, spaces and Unicode forms that may differ between two files."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def load_poses(description: Description, folder: Path, session: Session) -> tuple[Behaviour, LoadedStream]:
    """Returns the two animals' behaviour from their pose files, and what the checks of the clocks need of those."""
    settings, points = description.pose, description.arena
    assert settings
    assert points
    animals = session.animals
    # The sides of an open arena are no animal's, so they may have any two names.
    sides = animals if points.divider else list(points.poke_ports)
    poke_ports = np.array(_by_animal("poke_ports", points.poke_ports, sides))
    water_ports = np.array(_by_animal("water_ports", points.water_ports, sides))
    divider, corners = (np.array(pair) if pair else None for pair in (points.divider, points.corners))
    arena = Arena(divider, poke_ports, water_ports, corners)
    known = [field.name for field in dataclasses.fields(Thresholds)]
    if strange := sorted(description.thresholds.keys() - known):
        raise unknown("threshold", strange[0], known)
    source = settings.file
    files = [source] * 2 if isinstance(source, str) else _by_animal("file", source, animals)
    notes: list[str] = []
    filmed = []
    for file in dict.fromkeys(files):
        in_file = [animal for animal, its_file in zip(animals, files, strict=True) if its_file == file]
        filmed += _read(file, settings, folder, in_file, animals, notes)
    tracks, track_times, has_clocks = zip(*filmed, strict=True)
    times, frames = common_frames(track_times)
    parts = np.full((2, len(times), 2, 2), np.nan)
    for place, track in enumerate(tracks):
        parts[:, frames[place], place] = track.swapaxes(0, 1)
    name = " and ".join(dict.fromkeys(files))
    clocks.check_overlap(name, times, np.r_[session.times])
    limits = Thresholds(**description.thresholds)
    behaviour = social_behaviour(parts[0], parts[1], times, session.times, arena, limits)
    stream = LoadedStream(name, settings, times, all(has_clocks), notes=notes)
    stream.confirmed = all([_at_port(stream, behaviour, session, animal) for animal in range(2)])  # noqa: C419
    for place in range(2):
        _count_gaps(stream, behaviour, session, place)
    return behaviour, stream


def _by_animal(what: str, values: Mapping[str, T], animals: Sequence[str]) -> list[T]:
    """Returns the values of the setting `what` in the order of the `animals`, and refuses other names."""
    by_name = {folded(name): value for name, value in values.items()}
    if by_name.keys() != set(map(folded, animals)):
        raise DataError(f"{what} must name {' and '.join(animals)}, not {', '.join(values)}")
    return [by_name[folded(animal)] for animal in animals]


def _read(
    file: str, settings: Pose, folder: Path, in_file: list[str], animals: Sequence[str], notes: list[str]
) -> list[tuple[Array, Array, bool]]:
    """Reads the nose and head of the animals that are `in_file`, and adds to the `notes` what it leaves out.

    Each gets its points, indexed [frame, nose or head, x or y], their times, and whether those are a file's clock.
    """
    is_array = Path(file).suffix.lower() == ".npy"
    if settings.parts and not is_array:
        raise DataError(f"{file} names its own body parts: leave out parts")
    if settings.min_confidence and is_array:
        raise DataError(f"{file} has no confidence: leave out min_confidence")
    wanted = [settings.nose, settings.head]
    clock = (None, None) if settings.times_file else (settings.times, settings.time_unit)
    min_confidence = MIN_CONFIDENCE if settings.min_confidence is None else settings.min_confidence
    poses = read_poses(folder / file, min_confidence, settings.fps, *clock, settings.parts or wanted)
    is_one_array = is_array and len(poses.tracks) < len(in_file)
    if len(poses.parts) < 2 or settings.nose == settings.head or is_one_array:
        one_animal = "one animal, or " if is_one_array else ""
        raise DataError(f"{file} gives {one_animal}one point for each animal, {TWO_POINTS}")
    if settings.min_confidence and poses.confidence is None:
        notes.append(f"{file} has no confidence, so min_confidence leaves out none of its points.")
    if poses.confidence is not None and (unsure := (poses.confidence < min_confidence).sum()):
        notes.append(
            f"{unsure} points of {file} are below the min_confidence of {min_confidence:g}, and count as missing."
        )
    if settings.tracks:
        stated_tracks = dict(zip(animals, _by_animal("tracks", settings.tracks, animals), strict=True))
        tracks = [stated_tracks[animal] for animal in in_file]
    else:
        tracks = _default_tracks(file, poses, in_file, animals)
    parts = np.stack([poses.part(part, tracks) for part in wanted], axis=2)
    if unused := len(poses.tracks) - sum(map(len, tracks)):
        notes.append(f"{unused} tracks of {file} are not used.")
    times = clocks.frame_times(file, settings, folder, len(parts), poses.times)
    for place, animal in enumerate(in_file):
        filled = filled_in(parts[:, place, 0], times) | filled_in(parts[:, place, 1], times)
        if filled.any():
            parts[filled, place] = np.nan
            notes.append(
                f"In {filled.sum()} frames, {animal} stands or glides without any jitter for over "
                f"{LONGEST_STRAIGHT} s, as when a program fills a gap. They count as missing."
            )
    has_clock = poses.times is not None or settings.times is not None
    return [(points, times, has_clock) for points in parts.swapaxes(0, 1)]


def _default_tracks(file: str, poses: Poses, in_file: list[str], animals: Sequence[str]) -> list[list[str]]:
    """Returns the tracks that bear the animals' names, or the only track of a file that holds one animal."""
    named = [[track for track in poses.tracks if folded(track) == folded(animal)] for animal in in_file]
    if all(named):
        return named
    example = ", ".join(f'"{animal}" = ...' for animal in animals)
    if len(poses.tracks) == 1 and len(in_file) == 2:
        raise DataError(
            f"{file} holds one animal, with the parts {', '.join(poses.parts[:12])}. Give a file for each, with "
            f"file = {{{example}}}. If the parts' names hold the animals', give nose and head without those"
        )
    if len(poses.tracks) == 1 and folded(poses.tracks[0]) not in map(folded, animals):
        return [poses.tracks]
    advice = f"say whose tracks are whose under [pose], with tracks = {{{example}}}"
    raise DataError(f"{advice}. {file} has {poses.describe()}")


def _at_port(stream: LoadedStream, behaviour: Behaviour, session: Session, animal: int) -> bool:
    """Whether the nose is at its port when the animal pokes, and not merely there most of the time."""
    pokes = session.times[animal]
    pokes = pokes[seen_at(behaviour, pokes)[:, animal]]
    if len(pokes) < FEWEST_POKES:
        return False
    reach = behaviour.limits.port_distance
    distances = behaviour.port_distance[:, animal]
    at_pokes = np.interp(pokes, behaviour.times, distances)
    visiting = np.mean(distances[behaviour.seen[:, animal]] <= reach)
    far = int((at_pokes > FAR * reach).sum())
    text = f"the nose of {session.animals[animal]} is far from its port at {far} of {len(pokes)} pokes"
    # A nose that never comes to the port says nothing about the clock.
    if far > len(pokes) / 2 and visiting:
        advice = f"{clocks.WAYS_ON}, and then the arena's poke_ports and the threshold port_distance"
        raise DataError(f"the clocks disagree: in {stream.file}, {text}. {advice}")
    if far > len(pokes) / 10:
        stream.notes.append(f"In {stream.file}, {text}. Check its fps and offset, and the poke_ports.")
    heads = np.linalg.norm(behaviour.head - behaviour.arena.ports(behaviour.nose)[0], axis=-1)[:, animal]
    if np.mean(np.interp(pokes, behaviour.times, heads) < at_pokes / 2) > 0.9:
        stream.notes.append(
            f"In {stream.file}, the head of {session.animals[animal]} is nearer its port than the nose as it "
            "pokes. Check that the two parts are not swapped, and the poke_ports."
        )
    return bool(np.mean(at_pokes <= reach) >= 0.8 and visiting <= 0.5)


def _count_gaps(stream: LoadedStream, behaviour: Behaviour, session: Session, animal: int) -> None:
    """Adds to the `stream` a row and notes on the frames in which this animal's pose is missing or implausible."""
    name = session.animals[animal]
    crossed = behaviour.crossed[:, animal]
    impossible = behaviour.impossible[:, animal]
    missing = behaviour.missing[:, animal] | crossed | impossible
    unseen = int((~seen_at(behaviour, session.times[animal])[:, animal]).sum())
    counts = {"pokes_left_out": unseen, "crossed": int(crossed.sum()), "impossible": int(impossible.sum())}
    if crossed.any():
        stream.notes.append(
            f"{name} is beyond the divider in {crossed.sum()} frames, as when identities swap. They count as "
            "missing. If the animals can change sides, leave out the arena's divider."
        )
    if impossible.any():
        fault = f"{name} is outside the arena, or its nose is far from its head"
        stream.notes.append(f"{fault}, in {impossible.sum()} frames. They count as missing.")
    clocks.count_missing(stream, f"pose of {name}", missing, behaviour.seen[:, animal], **counts)
