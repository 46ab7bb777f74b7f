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
from coop_envs.scoring.rollout import Totals, mean_scores, play_seated, seat_as_listed
from coop_envs.tasks.recording import Recording
from coop_envs.tasks.task import Task

STEPS = 5000
MOST_SEATS = 4
MOST_SILENCED = 40
CONTROL_DRAWS = 5


class Subject(NamedTuple):
    """What `coop analyze` was given: a recording of agents, or players that can be recorded and silenced."""

    task: Task
    label: str
    recording: Recording | None
    stages: list[tuple[list[Player], Any]]
    """The players and the game of each stage that was kept. The last are the final ones."""
    scenario_plan: Plan | None = None
    """The plan of a run whose agents trained among a scenario's background. They are analysed there."""
    notes: Sequence[str] = ()
    """The warnings that the report shows."""


class Ablation(NamedTuple):
    """One agent's mean return as more and more of its units are silenced."""

    seat: int
    counts: Array
    """The numbers of silenced units."""
    tuned: list[float]
    """The return for each count, with those units silenced that correlate most with the agent's actions."""
    controls: list[list[float]]
    """The return with random units silenced, indexed [draw, count]."""


class AgentAnalysis(NamedTuple):
    """The results of the analysis of agents. `gaps` says which analyses had too little data."""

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
    totals = task.with_episode_metrics(_sums(recording))
    scores = mean_scores(task, {name: values[:, seats] for name, values in totals.items()})
    gaps = Gaps()
    units = _tuning(recording, seats, seed, gaps)
    ablation = None
    if len(units) and players and players[seating[0, seats[0]]].can_be_silenced:
        ablation = _ablation(recording, players, seating, seats[0], units, seed)
    return AgentAnalysis(recording, seats, scores, units, ablation, gaps)


def _sums(recording: Recording) -> Totals:
    """Returns each recorded episode's return, steps and event counts, indexed [episode, seat]."""
    arrays = recording.arrays()
    counts = {name: arrays[name].sum(axis=1, dtype=float) for name in recording.task.rules.event_names}
    returns = arrays["reward"].sum(axis=1, dtype=float)
    return {"return": returns, "steps": np.zeros_like(returns) + np.diff(recording.bounds)[:, None], **counts}


def _variables(recording: Recording, seat: int) -> dict[str, Array]:
    """Returns, by name, a value for each step that a seat's units may follow.

    These are its action, and the last step's reward and events, which are NaN at the start of an episode.
    """
    actions = recording.flat("action")[:, seat]
    variables = {}
    for index, part in enumerate(actions.reshape(len(actions), -1).T):
        label = "action" if actions.ndim == 1 else f"action[{index}]"
        if actions.ndim > 1 and actions.dtype.kind == "f":
            variables[label] = part
            continue
        choices = np.unique(part)
        if len(choices) == 2:  # One is the other's complement.
            choices = choices[1:]
        variables |= {f"{label} {choice}": part == choice for choice in choices}
    for name in ("reward", *recording.task.rules.event_names):
        last = np.roll(recording.flat(name)[:, seat], 1).astype(float)
        last[recording.bounds[:-1]] = np.nan
        variables[f"last {name}"] = last
    return variables


def _correlate(activity: Array, variable: Array, bounds: Array, seed: int) -> Tuning:
    """Correlates `activity[step, unit]` with the variable where it is not NaN. `bounds` are the episodes' edges."""
    known = ~np.isnan(variable)
    if not known.any():
        raise NotEnoughData("no episode has a second step")
    edges = np.unique(np.concatenate([[0], known.cumsum()])[bounds])
    # An episode of one step has no shift, so such episodes are shifted among each other.
    single_steps = len(edges) - 1 == known.sum()
    return correlate(activity[known], variable[known], None if single_steps else edges, seed=seed)


def _tuning(recording: Recording, seats: Sequence[int], seed: int, gaps: Gaps) -> pd.DataFrame:
    """Returns a row for each seat, unit and variable, with their correlation. `gaps` notes what was left out."""
    tables = []
    for seat in seats[:MOST_SEATS]:
        count = recording.units[seat]
        if not count:
            gaps[f"agent_{seat}'s units"] = "this player exposes no activity"
            continue
        activity = recording.flat("activity")[:, seat, :count]
        for name, variable in _variables(recording, seat).items():
            with gaps.attempt(f"agent_{seat}'s units and {name}"):
                tuning = _correlate(activity, variable.astype(float), recording.bounds, seed)
                r = np.where(tuning.tested, tuning.value, np.nan)
                table = {"agent": seat, "unit": range(count), "variable": name, "r": r, "sign": tuning.sign}
                tables.append(pd.DataFrame(table))
    return pd.concat(tables) if tables else pd.DataFrame()


def _ablation(
    recording: Recording, players: Sequence[Player], seating: Array, seat: int, units: pd.DataFrame, seed: int
) -> Ablation | None:
    """Plays with more and more of one seat's `units` silenced. Returns None if none was tested against actions."""
    for_actions = units[(units["agent"] == seat) & units["variable"].str.startswith("action")]
    if for_actions.empty:
        return None
    strongest = for_actions["r"].abs().groupby(for_actions["unit"]).max()
    ranked = strongest.sort_values(ascending=False).index.to_numpy()
    counts = np.unique(np.linspace(0, min(len(ranked), MOST_SILENCED), 9).astype(int))
    agent = players[seating[0, seat]]
    seating = seating.copy()
    seating[:, seat] = len(players)
    rng = np.random.default_rng(seed)

    def mean_return(silenced: Array) -> float:
        seated = [*players, agent.silenced(silenced)]
        rollout = play_seated(recording.task, recording.game, seated, seating, np.random.default_rng(seed))
        return float(rollout.totals()["return"][:, seat].mean())

    tuned = [mean_return(ranked[:count]) for count in counts]
    draws = range(CONTROL_DRAWS)
    controls = [[mean_return(rng.permutation(ranked)[:count]) for count in counts] for _ in draws]
    return Ablation(seat, counts, tuned, controls)
