"""Approach, waiting, interaction and decisions, from two animals' poses (Jiang et al., Methods).

`nose` and `head` are indexed [frame, animal, x or y]. Short gaps are bridged. A frame in a longer one shows
no behaviour, and nothing that depends on it is counted.
"""

from dataclasses import dataclass

import numpy as np

from coop_analysis.arena import Arena, Thresholds
from coop_analysis.errors import DataError
from coop_analysis.segments import Array, bouts
from coop_analysis.timeline import before_gap, bridged, frame_period
from coop_analysis.trials import Trials

LONGEST_HEAD = 5
"""No nose is further from its head than this many times the usual distance."""


@dataclass(frozen=True)
class Behaviour:
    """Two animals' poses and behaviours. Arrays are indexed [frame, animal], or by frame for what both do together."""

    times: Array
    arena: Arena
    limits: Thresholds
    nose: Array
    """The noses' x and y, with short gaps bridged, and NaN where the animal is not `seen`. `head` is the same."""
    head: Array
    missing: Array
    """Whether the file has no nose or no head."""
    impossible: Array
    """Whether a point lies outside the arena, or the nose is far from the head. That counts as a gap."""
    crossed: Array
    """Whether the animal is beyond the divider, as when identities swap. That counts as a gap, too."""
    seen: Array
    """Whether the animal's pose is known or bridged."""
    in_zone: Array
    """Whether the animal is seen in the half of its side that is nearer the poke port."""
    port_distance: Array
    approach: Array
    waiting: Array
    interaction: Array
    nose_distance: Array
    head_angle: Array
    """The angle between the two headings, in degrees: 180 is face to face."""


def headings(nose: Array, head: Array) -> Array:
    """Returns the unit vectors that point from the head to the nose."""
    with np.errstate(invalid="ignore"):
        return np.asarray((nose - head) / np.linalg.norm(nose - head, axis=-1, keepdims=True))


def divider_geometry(nose: Array, head: Array, arena: Arena) -> tuple[Array, Array]:
    """Returns each nose's distance from the divider (negative through it), and the heading's angle from facing it.

    In an open arena, the line midway between the two noses stands for the divider.
    """
    if arena.divider is None:
        half_way = np.linalg.norm(nose[:, ::-1] - nose, axis=-1) / 2
        return half_way, _degrees((headings(nose, head) * headings(nose[:, ::-1], nose)).sum(axis=-1))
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
    """Returns whether two animals approach, wait and interact in each frame, with their poses and the gaps in them.

    Args:
        nose, head: The places of these body parts, indexed [frame, animal, x or y]. NaN is a gap.
        times: Each frame's seconds.
        pokes: The sorted times of each animal's pokes, on the same clock.
        arena: The divider and the ports, in the poses' units.
        limits: The thresholds, if they are not the default ones.
    """
    limits = (limits or Thresholds()).within(arena)
    missing = np.isnan(nose + head).any(axis=-1)
    impossible = _impossible(nose, head, arena)
    nose, head = (np.where(impossible[..., None], np.nan, points) for points in (nose, head))
    crossed = _crossed(nose, head, arena, limits)
    nose, head = (bridged(np.where(crossed[..., None], np.nan, points), times) for points in (nose, head))
    # The last frame before a gap in the clock stands for that gap, so that no bout runs across it.
    seen = np.isfinite(nose + head).all(axis=-1) & ~before_gap(times)[:, None]
    nose[~seen] = head[~seen] = np.nan
    heading = headings(nose, head)
    distance, angle = divider_geometry(nose, head, arena)
    poking = np.column_stack([near(times, moments, limits.poke_seconds) for moments in pokes])
    facing = angle <= limits.facing_angle
    close = (distance < limits.touch_distance) | ((distance <= limits.approach_distance) & facing)
    approach = close & np.isfinite(angle) & ~poking & ~_turning(heading, times, limits)
    nose_distance = np.linalg.norm(nose[:, 0] - nose[:, 1], axis=-1)
    in_zone = arena.along(nose) < 0.5
    # Without a divider, there is nothing to approach while the partner is away.
    attends = approach | (arena.divider is None)
    waiting = [
        _waiting(times, seen, in_zone[:, [a, 1 - a]], attends[:, a], poking[:, a], limits) for a in range(2)
    ]
    return Behaviour(
        times=times,
        arena=arena,
        limits=limits,
        nose=nose,
        head=head,
        missing=missing,
        impossible=impossible,
        crossed=crossed,
        seen=seen,
        in_zone=in_zone,
        port_distance=np.linalg.norm(nose - arena.ports(nose)[0], axis=-1),
        approach=approach,
        waiting=np.column_stack(waiting),
        interaction=(approach & facing).all(axis=1) & (nose_distance < limits.interaction_distance),
        nose_distance=nose_distance,
        head_angle=_degrees((heading[:, 0] * heading[:, 1]).sum(axis=-1)),
    )


def interaction_bouts(behaviour: Behaviour) -> Array:
    """Returns a row for each bout of interaction: its start and end time, mean nose distance and mean head angle.

    Args:
        behaviour: The result of `social_behaviour`.
    """
    times, distance, angle = behaviour.times, behaviour.nose_distance, behaviour.head_angle
    spans = bouts(behaviour.interaction)
    rows = [(times[a], times[b - 1], distance[a:b].mean(), angle[a:b].mean()) for a, b in spans]
    return np.reshape(rows, (-1, 4))


def decision_trials(
    behaviour: Behaviour, trials: Trials, animal: int, limits: Thresholds | None = None
) -> dict[str, Array]:
    """Returns the start times of an animal's trials under `hold`, `proceed`, `failure to hold` and so on.

    A trial counts only if both animals are seen at its start. Hold and proceed also need both to be seen entering.

    Args:
        behaviour: The result of `social_behaviour`.
        trials: The result of `score_trials` for the two animals' pokes.
        animal: The animal to judge, 0 or 1.
        limits: The thresholds, if they are not those of the `behaviour`.
    """
    limits = limits.within(behaviour.arena) if limits else behaviour.limits
    times = behaviour.times
    partner = 1 - animal
    frames = np.clip(np.searchsorted(times, trials.start), 0, len(times) - 1)
    last_outside = np.maximum.accumulate(np.where(behaviour.in_zone, 0, np.arange(len(times))[:, None]))
    seen_outside = behaviour.seen & ~behaviour.in_zone
    entries_seen = np.take_along_axis(seen_outside, last_outside[frames], axis=0).all(axis=1)
    entered = times[last_outside[frames]]
    lead = entered[:, partner] - entered[:, animal]
    inside = behaviour.in_zone[frames]
    both = inside.all(axis=1)
    opened = trials.opener == animal
    waited = np.where(opened, trials.start, trials.end) - entered[:, animal] >= limits.wait_seconds
    beside = (behaviour.port_distance[frames] <= limits.port_distance).all(axis=1)
    masks = {
        "hold": trials.correct & both & entries_seen & waited & (lead > limits.together_seconds),
        "failure to hold": ~trials.correct & opened & ~inside[:, partner],
        "proceed": trials.correct & both & entries_seen & (np.abs(lead) <= limits.together_seconds),
        "failure to proceed": ~trials.correct & ~opened & both & beside,
    }
    seen = seen_at(behaviour, trials.start).all(axis=1)
    return {decision: trials.start[chosen & seen] for decision, chosen in masks.items()}


def clear_misses(behaviour: Behaviour, trials: Trials) -> Array:
    """Marks the misses in which the other animal is seen to stay away from its port.

    With its nose at the port it may have poked too lightly for the sensor, and both may take the trial for a
    correct one. Jiang et al. leave such misses out of their neural analyses.
    """
    at_port = ~(behaviour.port_distance > behaviour.limits.poke_distance)  # or not seen
    so_far = np.r_[np.zeros((1, 2), int), at_port.cumsum(axis=0)]
    first = np.maximum(np.searchsorted(behaviour.times, trials.start, "right") - 1, 0)
    last = np.searchsorted(behaviour.times, trials.end, "right")
    other = 1 - trials.opener
    filmed = (trials.start >= behaviour.times[0]) & (trials.end <= behaviour.times[-1])
    return np.asarray(~trials.correct & filmed & (so_far[last, other] == so_far[first, other]))


def seen_at(behaviour: Behaviour, moments: Array) -> Array:
    """Returns whether each animal is seen in the frames on both sides of each moment, indexed [moment, animal]."""
    times = behaviour.times
    before = np.clip(np.searchsorted(times, moments, "right") - 1, 0, None)
    after = np.clip(np.searchsorted(times, moments), None, len(times) - 1)
    filmed = (moments >= times[0]) & (moments <= times[-1])
    return np.asarray(behaviour.seen[before] & behaviour.seen[after] & filmed[:, None])


def near(times: Array, events: Array, seconds: float) -> Array:
    """Marks the `times` that lie within `seconds` of one of the sorted `events`."""
    events_before = np.searchsorted(events, times - seconds)
    return np.asarray(np.searchsorted(events, times + seconds, "right") > events_before)


def _degrees(cosine: Array) -> Array:
    return np.asarray(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def _impossible(nose: Array, head: Array, arena: Arena) -> Array:
    """Marks, by frame and animal, the poses that lie outside the arena or whose nose is far from the head."""
    points = np.stack([nose, head])
    low, high = arena.bounds(points)
    outside = ((points < low) | (points > high)).any(axis=(0, -1))
    lengths = np.linalg.norm(nose - head, axis=-1)
    known = lengths[np.isfinite(lengths)]
    # A nose that jumps to the partner or to a reflection stays within the arena.
    longest = max(LONGEST_HEAD * np.median(known), arena.length / 4) if len(known) else np.inf
    return np.asarray(outside | (lengths > longest))


def _crossed(nose: Array, head: Array, arena: Arena, limits: Thresholds) -> Array:
    """Marks the poses beyond the divider. A nose may reach a little way through its holes, but the head cannot."""
    if arena.divider is None:
        return np.zeros(nose.shape[:2], bool)
    side = np.sign(arena.across(arena.poke_ports))
    beyond = -side * arena.across(nose)
    for animal, which in enumerate(("first", "second")):
        if (beyond[:, animal] > 0).sum() > (beyond[:, animal] <= 0).sum():
            raise DataError(
                f"the {which} animal is mostly on the other's side. Are the tracks swapped? "
                "If the animals can change sides, leave out the arena's divider"
            )
    head_too = (beyond > 0) & (-side * arena.across(head) > limits.touch_distance)
    return np.asarray((beyond > limits.approach_distance) | head_too)


def _turning(heading: Array, times: Array, limits: Thresholds) -> Array:
    """Marks, for each animal, the frames of every span in which its heading turns faster than the limits allow."""
    edges = np.zeros((len(heading) + 1, 2), int)
    longest = limits.turn_seconds + frame_period(times) / 10  # timestamps are rounded, and jitter
    for lag in range(1, len(times)):
        quick = times[lag:] - times[:-lag] <= longest
        if not quick.any():
            break
        turned = _degrees((heading[lag:] * heading[:-lag]).sum(axis=-1)) > limits.turn_angle
        turned &= quick[:, None]
        edges[: len(turned)] += turned
        edges[lag + 1 :] -= turned
    return np.asarray(edges.cumsum(axis=0)[:-1] > 0)


def _waiting(
    times: Array, seen: Array, in_zone: Array, approach: Array, poking: Array, limits: Thresholds
) -> Array:
    """Marks the frames from an animal's entry into the zone until its partner's, if it approaches and does not poke.

    `in_zone` is indexed [frame, this animal or its partner].
    """
    waiting = np.zeros(len(times), bool)
    for start, end in bouts(in_zone[:, 0] & ~in_zone[:, 1]):
        entered = start > 0 and not in_zone[start - 1, 0]
        joined = end < len(times) and in_zone[end].all()
        is_long = joined and times[end] - times[start] > limits.wait_seconds
        if entered and is_long and seen[start - 1 : end].all():
            waiting[start:end] = approach[start:end].any() and not poking[start:end].any()
    return waiting
