"""A simulated session of two mice, with planted effects: the tutorial's data, and the analyses' test."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import signal

from coop_analysis.pose import near
from coop_analysis.segments import Array
from coop_envs.core.files import write_atomically
from coop_studies.animals.examples import simulation
from coop_studies.animals.examples.simulation import FPS, Event, Visit

PLANTED = ("correct poke", "missed poke", "drink", "waiting", "own place", "partner's place", "nose distance")
"""Cell i follows the planted variable i modulo 10, so three cells in ten follow none."""

DESCRIPTION = """\
# A simulated session. Every effect in it was planted.
simulated = true
window = 0.75
# Fewer than the paper's 50 and 500, to keep the tutorial short.
decoding_runs = 3
decoding_shuffles = 39
map_frames = 1000

[events]
file = "events.csv"

[epochs]
transparent = [0, {first}]
opaque = [{first}, {end}]

[pose]
file = "poses.npy"
fps = {fps}
{pose_and_arena}

[signals.spikes]
file = "spikes.npy"
animal = "left"
fps = {fps}

[signals.dff]
file = "dff.npy"
animal = "left"
fps = {fps}
decode = false
"""


class Simulated(NamedTuple):
    kinds: list[str]
    starts: list[float]
    """When each trial with the transparent divider starts, and last when the opaque epoch does."""
    events: list[Event]
    poses: Array
    spikes: Array


def simulate_session(
    trials: int = 80,
    opaque_seconds: float = 500,
    cells: int = 60,
    fps: float = FPS,
    gain: float = 1,
    seed: int = 0,
) -> Simulated:
    """Simulates `trials` with a transparent divider, then an opaque epoch. At a `gain` of 0, cells follow nothing."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(simulation.KINDS, trials, p=[0.36, 0.2, 0.22, 0.22]).tolist()
    starts = np.r_[0, np.cumsum(rng.uniform(14, 18, trials)).round()].tolist()
    visits: list[list[Visit]] = [[], []]
    for kind, start in zip(kinds, starts, strict=False):
        for animal, visit in zip(rng.permutation(2), simulation.trial(kind, rng), strict=True):
            visits[animal].append(visit.later(start))
    for animal_visits in visits:  # behind the opaque divider
        animal_visits += simulation.lone_visits(starts[-1], opaque_seconds, rng)
    times = np.arange(round((starts[-1] + opaque_seconds) * fps)) / fps
    correct, missed = simulation.pokes_of(visits, 0)
    pairs = zip(*visits, strict=False)
    waits = [left.enters for left, right in pairs if left.at_divider and right.enters > left.enters + 2]
    poses = simulation.poses_of(visits, times, rng)
    drinks = correct + simulation.DRINK_DELAY
    drives = [3.0 * near(times, moments, 0.3) for moments in (correct, missed, drinks)]
    drives.append(3.0 * near(times, np.array(waits) + 1.25, 1.25))
    apart = np.linalg.norm(poses[:, 0, 0] - poses[:, 1, 0], axis=1)
    drives += [1.5 * (1 - poses[:, animal, 0, 1] / 300) for animal in range(2)]
    drives.append(np.where(apart < 60, apart / 15, 0))
    planted = np.column_stack([*drives, np.zeros((len(times), 10 - len(PLANTED)))])[:, np.arange(cells) % 10]
    spikes = simulation.spikes_of(gain * planted, rng)
    return Simulated(kinds, starts, simulation.events_of(visits), poses, spikes)


def write_session(folder: Path, session: Simulated, fps: float = FPS) -> Path:
    """Writes the session's files as a lab would keep them, and returns the path of its TOML file."""
    dff = signal.lfilter([1], [1, -np.exp(-1 / (0.4 * fps))], session.spikes, axis=0)
    for name, array in {"poses": session.poses, "spikes": session.spikes, "dff": dff}.items():
        simulation.write_array(folder / f"{name}.npy", array)
    simulation.write_events(folder / "events.csv", session.events)
    first, end = round(session.starts[-1]), round(len(session.poses) / fps)
    text = DESCRIPTION.format(first=first, end=end, fps=fps, pose_and_arena=simulation.POSE_AND_ARENA)
    write_atomically(folder / "session.toml", text)
    return folder / "session.toml"
