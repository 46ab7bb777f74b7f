"""How two agents on a grid coordinate (Jiang et al., Figs. 6J and 7A-M). Time is in steps.

`distance[time, agent]` is each one's distance to its poke port when it chooses that step's action.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coop_analysis.errors import DataError, NotEnoughData
from coop_analysis.segments import FEWEST_EVENTS, Array, checked_bounds, segment_of
from coop_analysis.trials import Trials

LEAD_UP = 15  # The steps before a poke that count as the way to it.
IN_TIME = 2  # An agent that is at most this many steps behind can still answer a poke.
RECENT = 5


class PositionMap(NamedTuple):
    occupancy: Array
    """The share of the partner's pokes at which the agent stood on each tile, indexed [row, col]."""
    actions: Array
    """The share of each action on each tile, indexed [row, col, action]; 0 on tiles that were never visited."""


def position_map(
    positions: ArrayLike,
    actions: ArrayLike,
    poked: ArrayLike,
    shape: tuple[int, int],
    bounds: ArrayLike | None = None,
) -> PositionMap:
    """Returns where the first agent is, and what it does, as its partner pokes, unless it poked in the last 5 steps.

    Args:
        positions: The first agent's row and column at each step.
        actions: The first agent's action at each step.
        poked: Whether each agent poked, indexed [time, agent].
        shape: The grid's numbers of rows and columns.
        bounds: The steps at which episodes meet, from 0 to the number of steps.
    """
    pokes = np.asarray(poked, bool)
    edges = checked_bounds(bounds, len(pokes))
    times = np.flatnonzero(pokes[:, 1])
    pokes_so_far = np.r_[0, pokes[:, 0].cumsum()]
    since = np.maximum(times - RECENT, edges[segment_of(times, edges)])
    times = times[pokes_so_far[times] == pokes_so_far[since]]
    if len(times) < FEWEST_EVENTS:
        raise NotEnoughData(f"the partner poked first {len(times)} times, and {FEWEST_EVENTS} are needed")
    counts = np.zeros((*shape, max(np.max(actions) + 1, 5)))
    np.add.at(counts, (*np.asarray(positions)[times].T, np.asarray(actions)[times]), 1)
    visits = counts.sum(axis=2)
    return PositionMap(visits / len(times), counts / np.maximum(visits, 1)[..., None])


class FlowField(NamedTuple):
    change: Array
    """The mean change of both distances in a step, indexed [first's distance, second's distance, agent]."""
    counts: Array


def flow_field(
    distance: ArrayLike,
    pokes: ArrayLike,
    bounds: ArrayLike | None = None,
    jumps: ArrayLike | None = None,
    trials: Trials | None = None,
) -> FlowField:
    """Returns how the two agents' distances to their ports change, on average, in the 15 steps up to a poke.

    Args:
        distance: Each agent's distance to its poke port, indexed [time, agent].
        pokes: The steps of the pokes to look back from.
        bounds: The steps at which episodes meet, from 0 to the number of steps.
        jumps: Marks the steps in which a port moved, which are left out.
        trials: The result of `score_trials`. With it, the look-back stops at the end of the trial before.
    """
    before, after = _lead_up(distance, pokes, bounds, jumps, trials)
    side = int(np.max(distance)) + 1
    sums, counts = np.zeros((side, side, 2)), np.zeros((side, side))
    np.add.at(sums, tuple(before.T), after - before)
    np.add.at(counts, tuple(before.T), 1)
    return FlowField(sums / np.maximum(counts, 1)[..., None], counts)


def synchronization_correction(
    distance: ArrayLike,
    pokes: ArrayLike,
    bounds: ArrayLike | None = None,
    jumps: ArrayLike | None = None,
    trials: Trials | None = None,
    agent: int | None = None,
) -> float:
    """Returns a measure of waiting: how much the gap between the distances shrinks per step while it exceeds two.

    Args:
        distance, pokes, bounds, jumps, trials: These choose the steps before each poke, as for `flow_field`.
        agent: If it is 0 or 1, only those steps count on which that agent is ahead, and so has to wait.
    """
    if agent not in (None, 0, 1):
        raise DataError(f"agent must be 0 or 1, not {agent!r}")
    lead_up = _lead_up(distance, pokes, bounds, jumps, trials)
    before, after = (np.diff(distances)[:, 0] for distances in lead_up)
    lead = np.abs(before) if agent is None else -before if agent else before
    apart = lead > IN_TIME
    if apart.sum() < FEWEST_EVENTS:
        who = "one of the two" if agent is None else f"agent {agent}"
        raise NotEnoughData(f"{who} was more than {IN_TIME} steps ahead on {apart.sum()} steps")
    return float((lead - np.abs(after))[apart].mean())


@dataclass(frozen=True)
class Decisions:
    """How often one agent held and proceeded, and failed to. A fraction is None if it rests on under five trials."""

    hold: int
    failed_hold: int
    proceed: int
    failed_proceed: int

    @property
    def hold_fraction(self) -> float | None:
        return _fraction(self.hold, self.failed_hold)

    @property
    def proceed_fraction(self) -> float | None:
        return _fraction(self.proceed, self.failed_proceed)


def decisions(
    distance: ArrayLike, trials: Trials, agent: int, seeking: ArrayLike, bounds: ArrayLike | None = None
) -> Decisions:
    """Returns the counts of trials in which an agent held back for its partner or went with it, and failed to.

    Args:
        distance: Each agent's distance to its poke port, indexed [time, agent].
        trials: The result of `score_trials` for the two agents' pokes.
        agent: The agent to judge, 0 or 1.
        seeking: Marks the steps on which the agent is free to poke, so that a trip to water is no hold.
        bounds: The steps at which episodes meet, from 0 to the number of steps.
    """
    distances = np.asarray(distance, int)
    partner = distances[:, 1 - agent]
    edges = checked_bounds(bounds, len(distances))
    starts = trials.start.astype(int)
    stays_back = np.r_[np.diff(distances[:, agent]) >= 0, False]
    holds_so_far = np.r_[0, (stays_back & (partner > IN_TIME) & np.asarray(seeking, bool)).cumsum()]
    after_previous = np.r_[0, starts + 1][:-1]
    earliest = np.maximum.reduce([starts - LEAD_UP, edges[segment_of(starts, edges)], after_previous])
    gap = np.abs(distances[:, agent] - partner)[starts]
    opened = trials.opener == agent
    return Decisions(
        hold=int((trials.correct & (holds_so_far[starts] > holds_so_far[earliest])).sum()),
        failed_hold=int((~trials.correct & opened & (partner[starts] > IN_TIME)).sum()),
        proceed=int((trials.correct & (gap < IN_TIME)).sum()),
        failed_proceed=int((~trials.correct & ~opened & (gap <= IN_TIME)).sum()),
    )


def _fraction(right: int, wrong: int) -> float | None:
    return right / (right + wrong) if right + wrong >= FEWEST_EVENTS else None


def _lead_up(
    distance: ArrayLike,
    pokes: ArrayLike,
    bounds: ArrayLike | None,
    jumps: ArrayLike | None,
    trials: Trials | None,
) -> tuple[Array, Array]:
    """Returns both agents' distances before and after each step that leads up to a poke within its episode."""
    distances, times = np.asarray(distance, int), np.asarray(pokes, int)
    edges = checked_bounds(bounds, len(distances))
    if len(times) < FEWEST_EVENTS:
        raise NotEnoughData(f"there are {len(times)} such pokes, and {FEWEST_EVENTS} are needed")
    episodes = segment_of(times, edges)
    earliest = edges[episodes]
    if trials is not None:
        # The look-back stops at the first step after the trial before, or after that trial's episode.
        starts = trials.start.astype(int)
        following = np.minimum(trials.end.astype(int) + 1, edges[segment_of(starts, edges) + 1])
        earliest = np.maximum(earliest, np.r_[0, following][np.searchsorted(starts, times)])
    steps = times[:, None] - np.arange(LEAD_UP)
    steps = np.unique(steps[(steps >= earliest[:, None]) & (steps + 1 < edges[episodes + 1, None])])
    steps = steps if jumps is None else steps[~np.asarray(jumps, bool)[steps]]
    return distances[steps], distances[steps + 1]
