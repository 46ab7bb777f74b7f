"""The arena's points, and the thresholds that define behaviour in it."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.segments import Array

REFERENCE_LENGTH = 280
"""The `Arena.length` at which the default lengths hold as they stand."""
DEFAULT_LENGTHS = {
    "touch_distance": 6,
    "approach_distance": 12,
    "interaction_distance": 60,
    "port_distance": 60,
    "poke_distance": 15,
}
"""The default thresholds in pixels. The first three are Jiang et al.'s, who give none for the ports."""


@dataclass(frozen=True)
class Arena:
    """The landmarks, in the poses' units. An arena without a divider is open: either animal may use either port."""

    divider: Array | None
    """Two points on the divider."""
    poke_ports: Array
    """One poke port's x and y for each animal, or for each side of an open arena. `water_ports` are given likewise."""
    water_ports: Array
    corners: Array | None = None
    """Two opposite corners of a rectangle that the animals cannot leave."""

    def __post_init__(self) -> None:
        for name, points in vars(self).items():
            if points is not None and (np.shape(points) != (2, 2) or not np.isfinite(points).all()):
                raise DataError(f"the arena's {name} must be two points, each [x, y]")
        if not (self.poke_ports != self.water_ports).any(axis=1).all():
            raise DataError("each poke port must differ from its water port")
        if self.corners is not None and not np.ptp(self.corners, axis=0).all():
            raise DataError("the arena's corners must be opposite ones")
        if self.divider is not None and not np.ptp(self.divider, axis=0).any():
            raise DataError("the divider's two points must differ")
        if self.divider is not None and self.across(self.poke_ports).prod() >= 0:
            raise DataError(
                "the two poke ports must lie on opposite sides of the divider. Leave it out if the arena is open"
            )

    @property
    def normal(self) -> Array:
        """The unit vector across the divider."""
        assert self.divider is not None
        dx, dy = self.divider[1] - self.divider[0]
        return np.asarray(np.array([-dy, dx]) / np.hypot(dx, dy))

    @property
    def length(self) -> float:
        """The mean distance from a poke port to its water port."""
        return float(np.linalg.norm(self.water_ports - self.poke_ports, axis=1).mean())

    def across(self, points: Array) -> Array:
        """Returns the signed distance from the divider."""
        assert self.divider is not None
        return np.asarray((points - self.divider[0]) @ self.normal)

    def ports(self, points: Array) -> tuple[Array, Array]:
        """Returns the poke port and the water port of each of `points[frame, animal, x or y]`.

        They are the animal's own or, in an open arena, those of the side whose poke port is nearer.
        """
        if self.divider is not None:
            return self.poke_ports, self.water_ports
        side = np.linalg.norm(points[..., None, :] - self.poke_ports, axis=-1).argmin(axis=-1)
        return self.poke_ports[side], self.water_ports[side]

    def along(self, points: Array) -> Array:
        """Returns each animal's place from 0 at its poke port to 1 at its water port."""
        poke_ports, water_ports = self.ports(points)
        axis = water_ports - poke_ports
        return np.asarray(((points - poke_ports) * axis).sum(axis=-1) / np.square(axis).sum(axis=-1))

    def bounds(self, points: Array) -> Array:
        """Returns the lowest and the highest x and y that a tracked point may have.

        Without `corners`, take the rectangle around the landmarks and the middle 80% of the `points`. It grows
        on every side by its longer edge, since the animals may seldom visit the rest of the arena.
        """
        if self.corners is not None:
            return np.sort(self.corners, axis=0)
        known = points[np.isfinite(points).all(axis=-1)]
        marks = [self.poke_ports, self.water_ports, *([] if self.divider is None else [self.divider])]
        usual = np.concatenate([*marks, *([np.percentile(known, [10, 90], axis=0)] if len(known) else [])])
        margin = np.ptp(usual, axis=0).max()
        return np.array([usual.min(axis=0) - margin, usual.max(axis=0) + margin])


@dataclass(frozen=True)
class Thresholds:
    """The limits that define behaviours, in degrees, seconds and the poses' units. A NaN follows the arena's size."""

    touch_distance: float = math.nan  # A nose this near the divider is an approach, whatever its heading.
    approach_distance: float = math.nan  # A nose this near the divider is an approach if it faces it.
    facing_angle: float = 60  # The largest angle from the divider's perpendicular that counts as facing it.
    interaction_distance: float = math.nan  # The two noses are nearer than this in an interaction.
    turn_angle: float = 90  # A larger change of heading within `turn_seconds` is a turn, and no approach.
    turn_seconds: float = 0.3
    poke_seconds: float = 0.15  # The time before and after a poke that counts as poking.
    wait_seconds: float = 1.5  # The shortest stay in the zone that counts as waiting or holding.
    together_seconds: float = 0.5  # Two animals that enter the zone within this time proceed together.
    port_distance: float = math.nan  # An animal this near its poke port is beside it.
    poke_distance: float = math.nan  # A nose this near its poke port may seem to poke.

    def within(self, arena: Arena) -> Self:
        """Returns the thresholds with every length that is NaN set to its default, scaled to the arena's size."""
        scale = arena.length / REFERENCE_LENGTH
        unset = [name for name in DEFAULT_LENGTHS if math.isnan(getattr(self, name))]
        return dataclasses.replace(self, **{name: DEFAULT_LENGTHS[name] * scale for name in unset})
