"""The analysis of agents that suits any task: what their units follow, and what silencing them costs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from coop_analysis.errors import Gaps, NotEnoughData
from coop_analysis.tuning import Tuning, correlate
from coop_envs.core.arrays import Array
from coop_envs.game.players import Player
from coop_envs.learning.plan import Plan
from coop_envs.scoring.recorder import record_seated
from coop_envs.scoring.rollout import play_seated, seat_as_listed
from coop_envs.tasks.recording import Recording
from coop_envs.tasks.task import Task
from coop_studies.reporting.plots import BLUE, GREY, curve, literal, panels
from coop_studies.reporting.report import Report
from coop_studies.reporting.tables import write_csv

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


def analyze_agents(subject: Subject, out: Path, seed: int) -> dict[str, Any]:
    """Writes the tables and the report, and returns the summary."""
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
        recording.save(out / "recording.safetensors")
    recording.to_matlab(out / "recording.mat")
    write_csv(out / "steps.csv", recording.to_table())
    seats = plan.learning_seats if plan else list(range(len(recording.units)))
    means = {
        name: float(recording.arrays()[name][..., seats].sum(axis=1, dtype=float).mean())
        for name in ("reward", *task.rules.event_names)
    }
    steps = float(np.diff(recording.bounds).mean())
    scores = task.scores({"return": means.pop("reward"), "steps": steps, **means})
    gaps = Gaps()
    units = _tuning(recording, seats, seed, gaps)
    with Report(out, f"Inside the agents: {subject.label}") as report:
        report.text(
            f"{len(recording.action)} episodes of up to {recording.game.max_cycles} steps of {task.name}."
        )
        report.warnings(subject.notes)
        if plan:
            report.text(
                f"As in training, the agents play among the background of the scenario {plan.training.scenario}. "
                f"All that follows is of their own seats: {', '.join(f'agent_{seat}' for seat in seats)}."
            )
        report.table({"Per agent and episode": m.label, "Mean": scores[m.name]} for m in task.all_metrics)
        if len(units):
            write_csv(out / "units.csv", units)
            report.figure(
                "tuning",
                _tuning_figure(units),
                "The share of units whose correlation with each variable lies outside the central 95% of circular "
                "shifts within the episodes. About 5% do so by chance (dotted). A unit that keeps time correlates "
                "with any variable that rises or falls over an episode.",
                vector=True,
            )
            if players and players[seating[0, seats[0]]].can_be_silenced:
                _add_ablation(report, recording, players, seating, seats[0], units, seed)
        if gaps:
            report.heading("Left out")
            report.table({"Analysis": what, "Why": why} for what, why in gaps.items())
        report.settings(recording.game.as_json())
    return {**scores, "not_enough_data": gaps}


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


def _tuning_figure(units: pd.DataFrame) -> Figure:
    shares = units.assign(tuned=units["sign"] != 0).pivot_table("tuned", "variable", "agent", sort=False)
    figure, (ax,) = panels(1, 1, width=5, height=1.2 + 0.3 * len(shares))
    for index, agent in enumerate(shares):
        offset = 0.2 * (index - (shares.shape[1] - 1) / 2)  # so that equal shares do not hide each other
        ax.plot(shares[agent], np.arange(len(shares)) + offset, "o", markersize=4, label=f"agent_{agent}")
    ax.axvline(0.05, color=GREY, linestyle=":")
    ax.set_yticks(range(len(shares)), map(literal, shares.index))
    ax.set(xlabel="Share of units", xlim=(-0.03, 1.03), ylim=(len(shares) - 0.5, -0.5))
    figure.legend(loc="outside right center")
    return figure


def _add_ablation(
    report: Report,
    recording: Recording,
    players: Sequence[Player],
    seating: Array,
    seat: int,
    units: pd.DataFrame,
    seed: int,
) -> None:
    """Silences units of one seat's agent alone, while the others stay whole."""
    own = units[(units["agent"] == seat) & units["variable"].str.startswith("action")]
    if own.empty:
        return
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
    table = pd.DataFrame({"count": counts, "action_units": tuned, "random_units": np.mean(controls, axis=0)})
    write_csv(report.folder / "ablation.csv", table)
    figure, (ax,) = panels(1, 1, width=4.6, height=3)
    ax.plot(counts, tuned, "o-", color=BLUE, label="Most correlated with its actions")
    curve(ax, counts, controls, color=GREY, label="Random")
    ax.set(xlabel=f"Units silenced in agent_{seat}", ylabel="Its return")
    figure.legend(loc="outside upper center", ncols=2)
    caption = (
        f"All points play the same episodes. The band is the 95% interval over {CONTROL_DRAWS} random draws."
    )
    report.figure("ablation", figure, caption, vector=True)
