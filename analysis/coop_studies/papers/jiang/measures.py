"""Every analysis of one nose-poke recording, as named arrays."""

import numpy as np

import coop_analysis as ca
from coop_analysis.cohort import VERDICT
from coop_analysis.errors import Gaps
from coop_analysis.tuning import DecisionUnits
from coop_envs.core.arrays import Array
from coop_envs.nose_poke import Recording
from coop_studies.papers.jiang.ablation import CODING

BEFORE, AFTER, BASELINE = 8, 5, 5
"""Steps around a poke. A value's rise is counted from BASELINE steps before it."""
NEAR, FAR = (1, 2), (4, np.inf)
DISTANCE_CLASSES = {"1": (1, 1), "2": (2, 2), "3": (3, 3), "4+": FAR}
SEATS = (0, 1)
TRACED, EXAMPLES = ("hold", "proceed", "positive_proceed"), 3
"""The figure shows the activity of EXAMPLES units of each of these kinds."""


class Measures(dict[str, Array]):
    """A pair's measures by name. What is measured for each agent is averaged over the two.

    A measure that had too little data is absent, and `gaps` says why. `units` holds each agent's decision units.
    """

    def __init__(self) -> None:
        self.gaps = Gaps()
        self.units: list[DecisionUnits] = []

    def put(self, **values: object) -> None:
        """Stores each value that is not None as an array, under its keyword."""
        self.update({name: np.asarray(value, float) for name, value in values.items() if value is not None})


def poke_times(recording: Recording) -> list[Array]:
    """Returns the steps at which each agent poked, counted through all the episodes."""
    return [np.flatnonzero(poked) for poked in recording.flat("poked").T]


def performance(recording: Recording, seed: int) -> Measures:
    """Returns the cooperation index and the counts per episode. Trials are scored from the poke times alone."""
    measures, episodes = Measures(), len(recording.action)
    first, second = poke_times(recording)
    index = ca.cooperation_index(first, second, recording.game.window, recording.bounds, seed=seed)
    for name in ("ratio", "chance", "index", "p", "period_chance", "period_p", *VERDICT):
        measures.put(**{name: getattr(index, name)})
    for name in ("correct", "missed", "chance_correct", "chance_missed"):
        measures.put(**{name: None if getattr(index, name) is None else getattr(index, name) / episodes})
    drinks = recording.drank.sum(axis=1).mean(axis=0)
    measures.put(**{"return": recording.reward.sum() / episodes / 2}, drinks_by_agent=drinks)
    measures.put(pokes=recording.poked.sum() / episodes / 2, drinks=measures["drinks_by_agent"].mean())
    if index.note:
        measures.gaps["cooperation index"] = index.note
    return measures


def measure(recording: Recording, seed: int) -> Measures:
    """Returns all the measures of a recording: performance, timing, waiting, values and units."""
    measures = performance(recording, seed)
    _intervals(recording, measures)
    _coordination(recording, measures)
    if np.isnan(recording.value).any():
        measures.gaps["values"] = "a player gives no values"
    else:
        _values(recording, measures)
    if min(recording.units) == max(recording.units) > 0:
        _representation(recording, measures, seed)
    else:
        measures.gaps["units"] = "both players must expose the activity of equally many units"
    return measures


def add_position_map(fixed_ports: Recording, measures: Measures) -> None:
    """Adds where an agent stands and how it moves as its partner pokes, from a recording with fixed ports."""
    positions, actions, poked = (fixed_ports.flat(name) for name in ("position", "action", "poked"))
    shape = (fixed_ports.game.rows, fixed_ports.game.columns)
    with measures.gaps.attempt("position at the partner's poke"):
        maps = [
            ca.position_map(positions[:, s], actions[:, s], poked[:, [s, 1 - s]], shape, fixed_ports.bounds)
            for s in SEATS
        ]
        occupancy, port = np.mean([m.occupancy for m in maps], axis=0), fixed_ports.poke_port[0, 0, 0]
        moves = np.mean([m.actions * m.occupancy[..., None] for m in maps], axis=0)
        distances = np.abs(np.indices(shape).T - port).sum(axis=-1).T
        measures.put(occupancy=occupancy, port=port, moves=moves)
        measures.put(distance_at_partner_poke=(distances * occupancy).sum())


def _intervals(recording: Recording, measures: Measures) -> None:
    """Adds the steps from one agent's pokes and drinks to the other's nearest, and their mean size."""
    for event, name in (("poked", "poke"), ("drank", "drink")):
        with measures.gaps.attempt(f"{name} intervals"):
            times = [np.flatnonzero(column) for column in recording.flat(event).T]
            lags = ca.nearest_intervals(times[0], times[1], recording.bounds)
            measures.put(**{f"{name}_intervals": lags, f"{name}_interval": np.abs(lags).mean()})


def _coordination(recording: Recording, measures: Measures) -> None:
    """Adds how the agents' distances to their ports change before pokes, and their shares of right decisions."""
    distance, bounds = recording.flat("distance"), recording.bounds
    jumps = recording.flat("drank").any(axis=1)
    first, second = poke_times(recording)
    trials = ca.score_trials(first, second, recording.game.window, bounds)
    correct, missed = trials.start[trials.correct], trials.start[~trials.correct]
    for kind, times in {"all": trials.start, "correct": correct, "missed": missed}.items():
        lead_up = (distance, times, bounds, jumps)
        with measures.gaps.attempt(f"waiting before {kind} pokes"):
            flow = ca.flow_field(*lead_up, trials)
            measures.put(**{f"flow_{kind}": flow.change, f"flow_counts_{kind}": flow.counts})
            measures.put(**{f"waiting_{kind}": ca.synchronization_correction(*lead_up, trials)})
        with measures.gaps.attempt(f"waiting before {kind} pokes, over all 15 steps"):
            measures.put(**{f"waiting_{kind}_15_steps": ca.synchronization_correction(*lead_up)})
        for seat in SEATS if kind == "correct" else ():
            with measures.gaps.attempt(f"agent_{seat}'s waiting before correct pokes"):
                waiting = ca.synchronization_correction(*lead_up, trials, agent=seat)
                measures.put(**{f"waiting_correct_agent_{seat}": waiting})
    seeking = ~(recording.flat("water_ready") | recording.flat("paused"))
    choices = [ca.decisions(distance, trials, seat, seeking[:, seat], bounds) for seat in SEATS]
    for kind in ("hold", "proceed"):
        with measures.gaps.attempt(f"{kind} decisions"):
            fractions = [getattr(choice, f"{kind}_fraction") for choice in choices]
            if None in fractions:
                raise ca.NotEnoughData("an agent faced this decision fewer than five times")
            measures.put(**{f"{kind}_decisions": np.mean(fractions)})


def _values(recording: Recording, measures: Measures) -> None:
    """Adds the mean value estimate around an agent's own pokes and its partner's, and how much it rises there."""
    # Both agents' time lines end to end, so that each event counts once.
    value, distance = (recording.flat(name).T.ravel() for name in ("value", "distance"))
    own_pokes, partner_pokes = recording.flat("poked").T.ravel(), recording.flat("poked").T[::-1].ravel()
    bounds = np.r_[recording.bounds, recording.bounds[1:] + recording.bounds[-1]]
    events = {"own": own_pokes, "partner": partner_pokes}
    for name, (low, high) in {**DISTANCE_CLASSES, "near": NEAR}.items():
        events[f"partner_{name}"] = partner_pokes & (distance >= low) & (distance <= high)
    for name, mask in events.items():
        with measures.gaps.attempt(f"value around pokes ({name.replace('_', ', at distance ')})"):
            mean = ca.event_average(value, np.flatnonzero(mask), BEFORE, AFTER, bounds).mean
            measures.put(**{f"value_{name}": mean, f"rise_{name}": mean[BEFORE] - mean[BEFORE - BASELINE]})
            if name == "own":
                measures.put(drop_own=mean[BEFORE] - mean[BEFORE + 3])


def _representation(recording: Recording, measures: Measures, seed: int) -> None:
    """Adds the variance that each agent's position explains, the shares of decision units, and some units' traces."""
    activity, position, distance = (recording.flat(name) for name in ("activity", "position", "distance"))
    with measures.gaps.attempt("unique variance"):
        groups = [{"self": position[:, seat], "partner": position[:, 1 - seat]} for seat in SEATS]
        both = [ca.unique_variance(activity[:, s], groups[s], recording.bounds, seed=seed) for s in SEATS]
        for name in ("self", "partner"):
            measures.put(**{f"unique_{name}": np.mean([variance.unique[name] for variance in both])})
    with measures.gaps.attempt("single units"):
        measures.units = [
            ca.decision_units(activity[:, s], distance[:, s], distance[:, 1 - s], recording.bounds, seed=seed)
            for s in SEATS
        ]
        for name in ("own", "partner", "difference"):
            fractions = [getattr(units, name).fraction for units in measures.units]
            measures.put(**{f"{name}_units": np.mean(fractions)})
        for name in CODING:
            count = np.mean([len(getattr(units, name)) for units in measures.units])
            measures.put(**{f"{name}_units": count / activity.shape[-1]})
        measures.put(silent_units=np.mean([~units.own.tested for units in measures.units]))
        examples = [getattr(measures.units[0], kind)[:EXAMPLES] for kind in TRACED]
        steps = slice(min(recording.game.max_cycles, 120))
        measures.put(
            traces=activity[steps, 0, np.concatenate(examples)],
            trace_kinds=np.repeat(range(len(TRACED)), [len(units) for units in examples]),
            trace_pokes=recording.flat("poked")[steps, 0],
        )
