"""Approach, waiting, interaction and decisions, from two animals' poses (Jiang et al., Methods).

`nose` and `head` are indexed [frame, animal, x or y]. A frame with a gap shows no behaviour.
"""

from dataclasses import dataclass

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.segments import Array, bouts
from coop_analysis.trials import Trials


@dataclass(frozen=True)
class Thresholds:
    """The paper's values. Lengths are in its own camera's pixels, so set yours. Angles are in degrees."""

    touch_distance: float = 6
    approach_distance: float = 12
    facing_angle: float = 60
    """From the divider's perpendicular."""
    interaction_distance: float = 60
    turn_angle: float = 90
    turn_seconds: float = 0.3
    poke_seconds: float = 0.15
    """Before and after a poke, which count as poking."""
    wait_seconds: float = 1.5
    together_seconds: float = 0.5
    port_distance: float = 60
    """Within which an animal is beside its port. The paper gives none."""


@dataclass(frozen=True)
class Arena:
    divider: Array
    """Two points on it."""
    poke_ports: Array
    """One point for each animal."""
    water_ports: Array

    def __post_init__(self) -> None:
        for name, points in vars(self).items():
            if np.shape(points) != (2, 2) or not np.isfinite(points).all():
                raise DataError(f"the arena's {name} must be two points, each [x, y]")
        if (
            not np.ptp(self.divider, axis=0).any()
            or not (self.poke_ports != self.water_ports).any(axis=1).all()
        ):
            raise DataError("the divider's two points must differ, and so must each animal's two ports")
        if self.across(self.poke_ports).prod() >= 0:
            raise DataError("the two poke ports must lie on opposite sides of the divider")

    @property
    def normal(self) -> Array:
        dx, dy = self.divider[1] - self.divider[0]
        return np.asarray(np.array([-dy, dx]) / np.hypot(dx, dy))

    def across(self, points: Array) -> Array:
        """The signed distance from the divider."""
        return np.asarray((points - self.divider[0]) @ self.normal)

    def along(self, points: Array) -> Array:
        """From 0 at each animal's poke port to 1 at its water port."""
        axis = self.water_ports - self.poke_ports
        return np.asarray(((points - self.poke_ports) * axis).sum(axis=-1) / np.square(axis).sum(axis=-1))


@dataclass(frozen=True)
class Behaviour:
    """Indexed [frame, animal], or by frame alone for what the two do together."""

    times: Array
    in_zone: Array
    """In the half of its side that is nearer the poke port. A gap keeps the last known side."""
    port_distance: Array
    approach: Array
    waiting: Array
    interaction: Array
    nose_distance: Array
    head_angle: Array
    """Between the two headings, in degrees: 180 is face to face."""


def headings(nose: Array, head: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray((nose - head) / np.linalg.norm(nose - head, axis=-1, keepdims=True))


def divider_geometry(nose: Array, head: Array, arena: Arena) -> tuple[Array, Array]:
    """Each nose's distance from the divider (negative through it), and its heading's angle from straight at it."""
    side = np.sign(arena.across(arena.poke_ports))
    return side * arena.across(nose), _degrees(-side * (headings(nose, head) @ arena.normal))


def social_behaviour(
    nose: Array,
    head: Array,
    times: Array,
    pokes: tuple[Array, Array],
    arena: Arena,
    limits: Thresholds | None = None,
) -> Behaviour:
    limits, heading = limits or Thresholds(), headings(nose, head)
    distance, angle = divider_geometry(nose, head, arena)
    for animal in range(2):
        if (distance[:, animal] < 0).sum() > (distance[:, animal] >= 0).sum():
            raise DataError(
                f"the {('first', 'second')[animal]} animal is mostly on the other's side. Are the tracks swapped?"
            )
    poking = np.column_stack([near(times, own, limits.poke_seconds) for own in pokes])
    facing = angle <= limits.facing_angle
    close = (distance < limits.touch_distance) | ((distance <= limits.approach_distance) & facing)
    approach = close & np.isfinite(angle) & ~poking & ~_turning(heading, times, limits)
    nose_distance, along = np.linalg.norm(nose[:, 0] - nose[:, 1], axis=-1), arena.along(nose)
    last_seen = np.maximum.accumulate(np.where(np.isfinite(along), np.arange(len(nose))[:, None], 0))
    in_zone = np.take_along_axis(along, last_seen, axis=0) < 0.5
    waiting = [
        _waiting(times, in_zone[:, [a, 1 - a]], approach[:, a], poking[:, a], limits) for a in range(2)
    ]
    return Behaviour(
        times=times,
        in_zone=in_zone,
        port_distance=np.linalg.norm(nose - arena.poke_ports, axis=-1),
        approach=approach,
        waiting=np.column_stack(waiting) & np.isfinite(along),
        interaction=(approach & facing).all(axis=1) & (nose_distance < limits.interaction_distance),
        nose_distance=nose_distance,
        head_angle=_degrees((heading[:, 0] * heading[:, 1]).sum(axis=-1)),
    )


def interaction_bouts(behaviour: Behaviour) -> Array:
    """Rows of start time, end time, mean nose distance and mean head angle."""
    rows = [
        (
            behaviour.times[a],
            behaviour.times[b - 1],
            behaviour.nose_distance[a:b].mean(),
            behaviour.head_angle[a:b].mean(),
        )
        for a, b in bouts(behaviour.interaction)
    ]
    return np.reshape(rows, (-1, 4))


def decision_trials(
    behaviour: Behaviour, trials: Trials, animal: int, limits: Thresholds | None = None
) -> dict[str, Array]:
    """The start times of one animal's hold and proceed trials, and of their failures.

    Trials outside the video, or with a gap in either pose at their start, are in none of them.
    """
    limits, times, partner = limits or Thresholds(), behaviour.times, 1 - animal
    frames = np.clip(np.searchsorted(times, trials.start), 0, len(times) - 1)
    seen = (
        (trials.start >= times[0])
        & (trials.start <= times[-1])
        & np.isfinite(behaviour.port_distance[frames]).all(axis=1)
    )
    last_outside = np.maximum.accumulate(np.where(behaviour.in_zone, 0, np.arange(len(times))[:, None]))
    inside, entered = behaviour.in_zone[frames], times[last_outside[frames]]
    both, lead, opened = inside.all(axis=1), entered[:, partner] - entered[:, animal], trials.opener == animal
    held = np.where(opened, trials.start, trials.end) - entered[:, animal] >= limits.wait_seconds
    beside = (behaviour.port_distance[frames] <= limits.port_distance).all(axis=1)
    kinds = {
        "hold": trials.correct & both & held & (lead > limits.together_seconds),
        "failure to hold": ~trials.correct & opened & ~inside[:, partner],
        "proceed": trials.correct & both & (np.abs(lead) <= limits.together_seconds),
        "failure to proceed": ~trials.correct & ~opened & both & beside,
    }
    return {kind: trials.start[chosen & seen] for kind, chosen in kinds.items()}


def near(times: Array, events: Array, seconds: float) -> Array:
    """Which of the frames' times are within `seconds` of one of the sorted events."""
    return np.asarray(
        np.searchsorted(events, times + seconds, "right") > np.searchsorted(events, times - seconds)
    )


def _degrees(cosine: Array) -> Array:
    return np.asarray(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def _turning(heading: Array, times: Array, limits: Thresholds) -> Array:
    """Every frame of a span in which the heading changes by more than the limit."""
    edges = np.zeros((len(heading) + 1, 2), int)
    for lag in range(1, int(limits.turn_seconds / np.median(np.diff(times)) + 1e-6) + 1):
        turned = _degrees((heading[lag:] * heading[:-lag]).sum(axis=-1)) > limits.turn_angle
        edges[: len(turned)] += turned
        edges[lag + 1 :] -= turned
    return np.asarray(edges.cumsum(axis=0)[:-1] > 0)


def _waiting(times: Array, in_zone: Array, approach: Array, poking: Array, limits: Thresholds) -> Array:
    """From the first animal's entry, while it is alone in the zone, until its partner enters."""
    waiting = np.zeros(len(times), bool)
    for start, end in bouts(in_zone[:, 0] & ~in_zone[:, 1]):
        entered, joined = start > 0 and not in_zone[start - 1, 0], end < len(times) and in_zone[end].all()
        if entered and joined and times[end] - times[start] > limits.wait_seconds:
            waiting[start:end] = approach[start:end].any() and not poking[start:end].any()
    return waiting
