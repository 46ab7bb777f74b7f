"""The analysis of agents that suits any task: what their units follow, and what silencing them costs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coop_analysis.errors import Gaps, NotEnoughData
from coop_analysis.tuning import Tuning, correlate
from coop_envs.core.arrays import Array
from coop_envs.game.players import Player
from coop_envs.learning.plan import Plan
from coop_envs.scoring.recorder import record_seated
from coop_envs.scoring.rollout import play_seated, seat_as_listed
from coop_envs.tasks.recording import Recording
from coop_envs.tasks.task import Task

STEPS = 5000

MOST_SEATS = 4

MOST_SILENCED = 40

CONTROL_DRAWS = 5


class Subject(NamedTuple):
    """What is analysed: a recording, or players that can be recorded and changed."""

    task: Task
    label: str
    recording: Recording | None
    stages: list[tuple[list[Player], Any]]
    """The players and the game of each stage that was kept. The last are the final ones."""
    scenario_plan: Plan | None = None
    """Of a run whose agents trained among a scenario's background, and are analysed there."""
    notes: Sequence[str] = ()
    """What must be known to read the numbers rightly."""


class Ablation(NamedTuple):
    """One agent's mean return as more and more of its units are silenced."""

    seat: int
    counts: Array
    """The numbers of silenced units."""
    action_units: list[float]
    """The return for each count, with those units silenced that correlate most with the agent's actions."""
    random_units: list[list[float]]
    """The return with random units silenced, indexed [draw, count]."""


class AgentAnalysis(NamedTuple):
    """What the general analysis found."""

    recording: Recording
    seats: Sequence[int]
    """The seats that were analysed."""
    scores: dict[str, float]
    units: pd.DataFrame
    """Each unit's correlation `r` with each variable, and its `sign`, which is 0 within chance."""
    ablation: Ablation | None
    gaps: Gaps


def analyze(subject: Subject, seed: int) -> AgentAnalysis:
    """Records the players unless the subject is a recording, and analyses their units."""
    task, recording = subject.task, subject.recording
    plan = subject.scenario_plan
    players: list[Player] = []
    if recording is None:
        players, game = subject.stages[-1]
        game = game.changed({"max_cycles": task.long_episode or game.max_cycles})
        episodes = max(STEPS // game.max_cycles, 10)
        if plan:
            background = plan.background()
            players = [*players, *background]
            seating = plan.pair_seating(episodes, len(background), np.random.default_rng(seed))
        else:
            seating = seat_as_listed(task, game, players, episodes)
        recording = record_seated(task, game, players, seating, seed)
    seats = plan.learning_seats if plan else list(range(len(recording.units)))
    means = {
        name: float(recording.arrays()[name][..., seats].sum(axis=1, dtype=float).mean())
        for name in ("reward", *task.rules.event_names)
    }
    steps = float(np.diff(recording.bounds).mean())
    scores = task.scores({"return": means.pop("reward"), "steps": steps, **means})
    gaps = Gaps()
    units = _tuning(recording, seats, seed, gaps)
    ablation = None
    if len(units) and players and players[seating[0, seats[0]]].can_be_silenced:
        ablation = _ablation(recording, players, seating, seats[0], units, seed)
    return AgentAnalysis(recording, seats, scores, units, ablation, gaps)


def _variables(recording: Recording, seat: int) -> dict[str, Array]:
    """What the units may follow: the agent's choice, and what the last step brought it, or NaN at the first."""
    actions = recording.flat("action")[:, seat]
    if actions.ndim == 1:
        kinds = np.unique(actions)
        variables = {f"action {kind}": actions == kind for kind in kinds[len(kinds) == 2 :]}
    else:
        variables = {f"action[{index}]": part for index, part in enumerate(actions.T)}
    for name in ("reward", *recording.task.rules.event_names):
        last = np.roll(recording.flat(name)[:, seat], 1).astype(float)
        last[recording.bounds[:-1]] = np.nan
        variables[f"last {name}"] = last
    return variables


def _correlate(activity: Array, variable: Array, bounds: Array, seed: int) -> Tuning:
    """Over the steps at which the variable has a value."""
    known = ~np.isnan(variable)
    if not known.any():
        raise NotEnoughData("no episode has a second step")
    edges = np.unique(np.concatenate([[0], known.cumsum()])[bounds])
    # An episode of one step has no shift, so such episodes are shifted among each other.
    single_steps = len(edges) - 1 == known.sum()
    return correlate(activity[known], variable[known], None if single_steps else edges, seed=seed)


def _tuning(recording: Recording, seats: Sequence[int], seed: int, gaps: Gaps) -> pd.DataFrame:
    tables = []
    for seat in seats[:MOST_SEATS]:
        count = recording.units[seat]
        if not count:
            gaps[f"agent_{seat}'s units"] = "this player exposes no activity"
            continue
        activity = recording.flat("activity")[:, seat, :count]
        for name, variable in _variables(recording, seat).items():
            with gaps.attempt(f"agent_{seat}'s units and {name}"):
                found = _correlate(activity, variable.astype(float), recording.bounds, seed)
                r = np.where(found.tested, found.value, np.nan)
                tables.append(
                    pd.DataFrame(
                        {"agent": seat, "unit": range(count), "variable": name, "r": r, "sign": found.sign}
                    )
                )
    return pd.concat(tables) if tables else pd.DataFrame()


def _ablation(
    recording: Recording, players: Sequence[Player], seating: Array, seat: int, units: pd.DataFrame, seed: int
) -> Ablation | None:
    """Silences units of one seat's agent alone, while the others stay whole."""
    own = units[(units["agent"] == seat) & units["variable"].str.startswith("action")]
    if own.empty:
        return None
    ranked = own["r"].abs().groupby(own["unit"]).max().sort_values(ascending=False).index.to_numpy()
    counts = np.unique(np.linspace(0, min(len(ranked), MOST_SILENCED), 9).astype(int))
    agent = players[seating[0, seat]]
    seating = seating.copy()
    seating[:, seat] = len(players)
    rng = np.random.default_rng(seed)

    def first_return(silenced: Array) -> float:
        seated = [*players, agent.silenced(silenced)]
        rollout = play_seated(recording.task, recording.game, seated, seating, np.random.default_rng(seed))
        return float(rollout.totals()["return"][:, seat].mean())

    tuned = [first_return(ranked[:count]) for count in counts]
    controls = [
        [first_return(rng.permutation(ranked)[:count]) for count in counts] for _ in range(CONTROL_DRAWS)
    ]
    return Ablation(seat, counts, tuned, controls)
