"""Every analysis of one recording, as named arrays. One that had too little data is absent, with its reason."""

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
"""The kinds of unit whose activity is drawn, and how many of each."""


class Measures(dict[str, Array]):
    """A pair's numbers. What is measured for each agent is averaged over the two."""

    def __init__(self) -> None:
        self.gaps = Gaps()
        self.units: list[DecisionUnits] = []

    def put(self, **values: object) -> None:
        self.update({name: np.asarray(value, float) for name, value in values.items() if value is not None})


def poke_times(recording: Recording) -> list[Array]:
    return [np.flatnonzero(poked) for poked in recording.flat("poked").T]


def performance(recording: Recording, seed: int) -> Measures:
    """Counts are per episode. Trials are scored from the poke times, whatever the condition."""
    found, episodes = Measures(), len(recording.action)
    first, second = poke_times(recording)
    index = ca.cooperation_index(first, second, recording.game.window, recording.bounds, seed=seed)
    found.put(
        **{
            name: getattr(index, name)
            for name in ("ratio", "chance", "index", "p", "period_chance", "period_p", *VERDICT)
        }
    )
    for name in ("correct", "missed", "chance_correct", "chance_missed"):
        found.put(**{name: None if getattr(index, name) is None else getattr(index, name) / episodes})
    found.put(
        **{"return": recording.reward.sum() / episodes / 2},
        drinks_by_agent=recording.drank.sum(axis=1).mean(axis=0),
    )
    found.put(pokes=recording.poked.sum() / episodes / 2, drinks=found["drinks_by_agent"].mean())
    if index.note:
        found.gaps["cooperation index"] = index.note
    return found


def measure(recording: Recording, seed: int) -> Measures:
    found = performance(recording, seed)
    _intervals(recording, found)
    _coordination(recording, found)
    if np.isnan(recording.value).any():
        found.gaps["values"] = "a player gives no values"
    else:
        _values(recording, found)
    if min(recording.units) == max(recording.units) > 0:
        _representation(recording, found, seed)
    else:
        found.gaps["units"] = "both players must expose the activity of equally many units"
    return found


def add_position_map(fixed_ports: Recording, found: Measures) -> None:
    positions, actions, poked = (fixed_ports.flat(name) for name in ("position", "action", "poked"))
    shape = (fixed_ports.game.rows, fixed_ports.game.columns)
    with found.gaps.attempt("position at the partner's poke"):
        maps = [
            ca.position_map(positions[:, s], actions[:, s], poked[:, [s, 1 - s]], shape, fixed_ports.bounds)
            for s in SEATS
        ]
        occupancy, port = np.mean([m.occupancy for m in maps], axis=0), fixed_ports.poke_port[0, 0, 0]
        found.put(
            occupancy=occupancy,
            port=port,
            moves=np.mean([m.actions * m.occupancy[..., None] for m in maps], axis=0),
        )
        found.put(
            distance_at_partner_poke=(np.abs(np.indices(shape).T - port).sum(axis=-1).T * occupancy).sum()
        )


def _intervals(recording: Recording, found: Measures) -> None:
    for event, name in (("poked", "poke"), ("drank", "drink")):
        with found.gaps.attempt(f"{name} intervals"):
            times = [np.flatnonzero(column) for column in recording.flat(event).T]
            lags = ca.nearest_intervals(times[0], times[1], recording.bounds)
            found.put(**{f"{name}_intervals": lags, f"{name}_interval": np.abs(lags).mean()})


def _coordination(recording: Recording, found: Measures) -> None:
    distance, bounds, jumps = (
        recording.flat("distance"),
        recording.bounds,
        recording.flat("drank").any(axis=1),
    )
    first, second = poke_times(recording)
    trials = ca.score_trials(first, second, recording.game.window, bounds)
    for kind, times in (
        ("all", trials.start),
        ("correct", trials.start[trials.correct]),
        ("missed", trials.start[~trials.correct]),
    ):
        lead_up = (distance, times, bounds, jumps)
        with found.gaps.attempt(f"waiting before {kind} pokes"):
            flow = ca.flow_field(*lead_up, trials)
            found.put(**{f"flow_{kind}": flow.change, f"flow_counts_{kind}": flow.counts})
            found.put(**{f"waiting_{kind}": ca.synchronization_correction(*lead_up, trials)})
        with found.gaps.attempt(f"waiting before {kind} pokes, over all 15 steps"):
            found.put(**{f"waiting_{kind}_15_steps": ca.synchronization_correction(*lead_up)})
        for seat in SEATS if kind == "correct" else ():
            with found.gaps.attempt(f"agent_{seat}'s waiting before correct pokes"):
                waiting = ca.synchronization_correction(*lead_up, trials, agent=seat)
                found.put(**{f"waiting_correct_agent_{seat}": waiting})
    seeking = ~(recording.flat("water_ready") | recording.flat("paused"))
    choices = [ca.decisions(distance, trials, seat, seeking[:, seat], bounds) for seat in SEATS]
    for kind in ("hold", "proceed"):
        with found.gaps.attempt(f"{kind} decisions"):
            fractions = [getattr(choice, f"{kind}_fraction") for choice in choices]
            if None in fractions:
                raise ca.NotEnoughData("an agent faced this decision fewer than five times")
            found.put(**{f"{kind}_decisions": np.mean(fractions)})


def _values(recording: Recording, found: Measures) -> None:
    # Both agents' time lines end to end, so that each event counts once.
    value, distance = (recording.flat(name).T.ravel() for name in ("value", "distance"))
    own, partner = recording.flat("poked").T.ravel(), recording.flat("poked").T[::-1].ravel()
    bounds = np.r_[recording.bounds, recording.bounds[1:] + recording.bounds[-1]]
    events = {"own": own, "partner": partner}
    for name, (low, high) in {**DISTANCE_CLASSES, "near": NEAR}.items():
        events[f"partner_{name}"] = partner & (distance >= low) & (distance <= high)
    for name, mask in events.items():
        with found.gaps.attempt(f"value around pokes ({name.replace('_', ', at distance ')})"):
            mean = ca.event_average(value, np.flatnonzero(mask), BEFORE, AFTER, bounds).mean
            found.put(**{f"value_{name}": mean, f"rise_{name}": mean[BEFORE] - mean[BEFORE - BASELINE]})
            if name == "own":
                found.put(drop_own=mean[BEFORE] - mean[BEFORE + 3])


def _representation(recording: Recording, found: Measures, seed: int) -> None:
    activity, position, distance = (recording.flat(name) for name in ("activity", "position", "distance"))
    with found.gaps.attempt("unique variance"):
        groups = [{"self": position[:, seat], "partner": position[:, 1 - seat]} for seat in SEATS]
        both = [ca.unique_variance(activity[:, s], groups[s], recording.bounds, seed=seed) for s in SEATS]
        found.put(
            **{f"unique_{name}": np.mean([v.unique[name] for v in both]) for name in ("self", "partner")}
        )
    with found.gaps.attempt("single units"):
        found.units = [
            ca.decision_units(activity[:, s], distance[:, s], distance[:, 1 - s], recording.bounds, seed=seed)
            for s in SEATS
        ]
        for name in ("own", "partner", "difference"):
            found.put(**{f"{name}_units": np.mean([getattr(units, name).fraction for units in found.units])})
        for name in CODING:
            found.put(
                **{
                    f"{name}_units": np.mean([len(getattr(u, name)) for u in found.units])
                    / activity.shape[-1]
                }
            )
        found.put(silent_units=np.mean([~units.own.tested for units in found.units]))
        examples = [getattr(found.units[0], kind)[:EXAMPLES] for kind in TRACED]
        steps = slice(min(recording.game.max_cycles, 120))
        found.put(
            traces=activity[steps, 0, np.concatenate(examples)],
            trace_kinds=np.repeat(range(len(TRACED)), [len(units) for units in examples]),
            trace_pokes=recording.flat("poked")[steps, 0],
        )
