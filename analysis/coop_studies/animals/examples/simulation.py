"""Simulated mice: their trips to the ports, and the events, poses and spikes that follow from those."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import signal

from coop_analysis.pose import near
from coop_analysis.segments import Array
from coop_envs.core.files import write_atomically

FPS, DIVIDER = 15, 100
POKE_Y, WATER_Y, LANE = 10, 290, 50
ANIMALS = ("left", "right")
KINDS = ("hold", "proceed", "failure to hold", "failure to proceed")
WINDOW = 0.75
DRINK_DELAY = 2.7
POSE_AND_ARENA = """\
parts = ["nose", "head"]
tracks = { left = 0, right = 1 }

[arena]
divider = [[100, 0], [100, 300]]
poke_ports = { left = [50, 10], right = [150, 10] }
water_ports = { left = [50, 290], right = [150, 290] }"""

Event = tuple[float, str, str]
"""Its time, animal and type."""


class Visit(NamedTuple):
    """One animal's trip to the ports."""

    enters: float
    pokes: float | None
    at_divider: float | None = None
    """Where along the divider it faces its partner before it pokes."""

    def later(self, seconds: float) -> "Visit":
        """Returns this visit, delayed by so many seconds."""
        return self._replace(enters=self.enters + seconds, pokes=self.pokes and self.pokes + seconds)


def trial(kind: str, rng: np.random.Generator, mean_lag: float = 0.12) -> tuple[Visit, Visit]:
    """Returns the leader's visit and the follower's for a trial of one of the `KINDS`, in seconds from its start."""
    start, lag, apart = rng.uniform(1.5, 3), rng.exponential(mean_lag) % 0.7, rng.uniform(0, 45)
    if kind == "hold":
        return Visit(start, start + 5.2, 60), Visit(start + 2.5, start + 5.2 + lag, 60 + apart)
    if kind == "proceed":
        return Visit(start, start + 2.8, 60), Visit(start + 0.2, start + 2.8 + lag, 60 + apart)
    if kind == "failure to hold":
        return Visit(start, start + 2), Visit(start + 6, None)
    return Visit(start, start + 3), Visit(start + 0.8, None)


def lone_visits(start: float, seconds: float, rng: np.random.Generator) -> list[Visit]:
    """Returns the visits of an animal that ignores its partner, over so many `seconds` from `start`."""
    entries = start - 5 + np.cumsum(7 + rng.exponential(5, int(seconds)))
    return [Visit(time, time + 2) for time in entries if time < start + seconds - 6]


def pokes_of(visits: Sequence[Sequence[Visit]], animal: int) -> tuple[Array, Array]:
    """Returns the times of the animal's correct pokes, and of its missed ones."""
    both = [np.array([visit.pokes for visit in trips if visit.pokes]) for trips in visits]
    pokes, partner_pokes = both[animal], both[1 - animal]
    answered = near(pokes, partner_pokes, WINDOW)
    return pokes[answered], pokes[~answered]


def events_of(visits: Sequence[Sequence[Visit]]) -> list[Event]:
    events = []
    for animal, name in enumerate(ANIMALS):
        correct, missed = pokes_of(visits, animal)
        for event, moments in (("poke", np.r_[correct, missed]), ("drink", correct + DRINK_DELAY)):
            events += [(round(float(time), 3), name, event) for time in moments]
    return sorted(events)


def poses_of(visits: Sequence[Sequence[Visit]], times: Array, rng: np.random.Generator) -> Array:
    """Returns the noisy poses that the two animals' visits give, indexed [frame, animal, nose or head, x or y]."""
    poses = []
    for animal, side in enumerate((-1, 1)):  # left and right of the divider
        waypoints = np.concatenate([_waypoints(visit) for visit in visits[animal]])
        away, y, angle = (np.interp(times, waypoints[:, 0], column) for column in waypoints.T[1:])
        nose = np.column_stack([DIVIDER + side * away, y])
        heading = np.column_stack([-side * np.cos(np.radians(angle)), -np.sin(np.radians(angle))])
        poses.append(np.stack([nose, nose - 12 * heading], axis=1) + rng.normal(0, 0.3, (len(times), 2, 2)))
    return np.stack(poses, axis=1)


def spikes_of(drives: Array, rng: np.random.Generator) -> Array:
    """Draws Poisson spike counts whose rates rise with `drives[frame, cell]`, and also drift slowly."""
    drift = signal.lfilter([0.08], [1, -0.98], rng.normal(size=drives.shape), axis=0)
    return np.asarray(rng.poisson((0.2 + 0.5 * drives.clip(0)) * np.exp(drift)), np.float32)


def write_events(path: Path, events: Sequence[Event]) -> None:
    write_atomically(path, "time,animal,event\n" + "".join(f"{t},{a},{e}\n" for t, a, e in events))


def write_array(path: Path, array: Array, dtype: type = np.float32) -> None:
    buffer = io.BytesIO()
    np.save(buffer, array.astype(dtype))
    write_atomically(path, buffer.getvalue())


def _waypoints(visit: Visit) -> list[tuple[float, ...]]:
    """Returns a visit's corners as (time, distance from the divider, y, heading).

    A heading of 0 degrees faces the divider, 90 the poke port, and 270 the water.
    """
    arrives = visit.pokes or visit.enters + 2.1
    points: list[tuple[float, ...]] = [(visit.enters - 1, LANE, WATER_Y, 90), (visit.enters, LANE, 150, 90)]
    if visit.at_divider is not None:
        points += [(visit.enters + 0.8, 4, visit.at_divider, 10), (arrives - 0.9, 4, visit.at_divider, 10)]
    stop = POKE_Y if visit.pokes else POKE_Y + 25
    points += [(arrives, LANE, stop, 90), (arrives + 0.4, LANE, stop, 90)]
    return [*points, (arrives + 1.2, LANE, 70, 270), (arrives + 2.6, LANE, WATER_Y, 270)]
