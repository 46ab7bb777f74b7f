"""The tables and the report of `coop evaluate`."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from coop_envs.core.files import write_json
from coop_envs.scoring.evaluation import ScenarioScore
from coop_envs.scoring.intervals import episode_interval
from coop_envs.tasks.scenario import Scenario
from coop_envs.tasks.task import Metric, Task
from coop_studies.measuring.cross_play import CrossPlay
from coop_studies.reporting.cross_play import add_cross_play
from coop_studies.reporting.plots import BLACK, BLUE, GREY, literal, panel_grid
from coop_studies.reporting.report import Report, estimate_text, number_text
from coop_studies.reporting.scenarios import UNDEFINED_TEXT, seats_column
from coop_studies.reporting.tables import write_csv

T = TypeVar("T")
Scores = dict[str, dict[str, ScenarioScore]]
"""The scores by agent, and then by scenario."""
BASELINE_STYLES = {"scripted": (BLACK, "--"), "random": (GREY, ":")}


def write_evaluation(
    out: Path,
    task: Task,
    game: Any,
    scenarios: Sequence[Scenario],
    scores: Scores,
    cross_play: CrossPlay | None,
    notes: list[str],
) -> None:
    """Writes `results.csv`, `summary.json` and the report into `out`."""
    has_scripted = _first(_first(scores)).scripted is not None
    scripted = f" The scripted baseline is {next(iter(task.players))}." if has_scripted else ""
    episodes = len(_first(_first(scores)).returns)
    by_name = {scenario.name: scenario for scenario in scenarios}
    everyone = scores | _baselines(scores)
    seats = _seats(scores)
    all_scores = [score for by_scenario in everyone.values() for score in by_scenario.values()]
    several = any(len(score.focal) > 1 for score in all_scores)
    gappy = [
        m.name for m in task.episode_metrics if any(_undefined_share(score, m.name) for score in all_scores)
    ]
    rows = [
        {"agent": label, "scenario": by_name[name].label, "held_out": _held_out(by_name[name])}
        | {"return": score.mean, "low": score.interval[0], "high": score.interval[1]}
        | {"background_return": score.background, **score.events}
        | ({"focal_seat": seats[label]} if seats else {})
        | ({"focal_seats": len(score.focal)} if several else {})
        | {f"{metric}_undefined": _undefined_share(score, metric) for metric in gappy}
        for label, by_scenario in everyone.items()
        for name, score in by_scenario.items()
    ]
    write_csv(out / "results.csv", pd.DataFrame(rows))
    with Report(out, f"Evaluation: {task.name}") as report:
        report.text(
            f"The return of the focal seat over {episodes} episodes a scenario, with 95% intervals over episodes."
            f"{scripted}{' The seats differ, so compare the rows of one seat.' if seats else ''}"
        )
        if several:
            report.text(
                "Where a scenario has several focal seats, a copy of the agent or baseline plays in each. "
                "Their mean is the episode's return, so an episode counts once in the interval."
            )
        report.warnings(notes)
        caption = "Dashed: the scripted baseline. Dotted: random play."
        report.figure("scenarios", _scenario_figure(scores), caption)
        report.table(
            ({"Agent": label, "Seat": seats[label]} if seats else {"Agent": label})
            | {name: estimate_text(score.mean, score.interval) for name, score in row.items()}
            for label, row in everyone.items()
        )
        for metric in task.episode_metrics:
            cells = (
                {"Agent": label} | {name: _metric_text(score, metric) for name, score in row.items()}
                for label, row in everyone.items()
            )
            report.table(cells, folded=f"{metric.label}, with 95% intervals over episodes")
        if gappy:
            report.text(UNDEFINED_TEXT)
        report.table(rows, folded="The background's returns and the events")
        lineups = seats_column(scenarios, task.rules.checked_spaces(game).seats)
        report.table(
            {"Scenario": s.label, "Background": s.description, **lineups[s.name]}
            | {"Held out from our training": _held_out(s)}
            for s in scenarios
        )
        report.settings(game.as_json())
        if cross_play:
            add_cross_play(report, cross_play)
    write_json(out / "summary.json", {"scores": _means(scores), "notes": notes})


def score_table(scores: Scores) -> str:
    """Returns the table of mean returns that the command prints."""
    means = pd.DataFrame(_means(scores | _baselines(scores))).T
    digits = 1 if means.abs().max(axis=None) >= 10 else 3
    if seats := _seats(scores):
        means.insert(0, "Seat", pd.Series(seats))
    return str(means.to_string(na_rep="", float_format=f"{{:.{digits}f}}".format))


def _held_out(scenario: Scenario) -> bool | None:
    """Returns whether the shipped agents never met this background, which is unknown of one that a user composed."""
    return None if scenario.is_composed else scenario.held_out


def _undefined_share(score: ScenarioScore, metric: str) -> float:
    return float(np.isnan(score.episode_metrics[metric]).mean())


def _metric_text(score: ScenarioScore, metric: Metric) -> str:
    """Returns a metric's mean and interval as text, with the number of episodes if it is undefined in some."""
    values = score.episode_metrics[metric.name]
    defined = values[~np.isnan(values)]
    if not len(defined):
        return "undefined"
    text = number_text(float(defined.mean()))
    if len(defined) > 1:
        low, high = np.clip(episode_interval(defined), *(metric.bounds or (-np.inf, np.inf))).tolist()
        text = estimate_text(float(defined.mean()), (low, high))
    return text if len(defined) == len(values) else f"{text}, in {len(defined)} of {len(values)} episodes"


def _first(mapping: Mapping[str, T]) -> T:
    return next(iter(mapping.values()))


def _means(scores: Scores) -> dict[str, dict[str, float]]:
    return {label: {name: score.mean for name, score in row.items()} for label, row in scores.items()}


def _seats(scores: Scores) -> dict[str, int]:
    """Returns the focal seat of each agent and baseline, or nothing if all had the first."""
    seats = {label: _first(row).seat for label, row in (scores | _baselines(scores)).items()}
    return seats if any(seats.values()) else {}


def _baseline_names(scores: Scores) -> list[str]:
    """Returns the names of the baselines, scripted and random, that these scores have."""
    return [baseline for baseline in BASELINE_STYLES if getattr(_first(_first(scores)), baseline)]


def _baselines(scores: Scores) -> Scores:
    """Returns a row for each baseline and seat. Agents that met different partners each get a row of their own."""
    rows: Scores = {}
    seats = sorted({_first(row).seat for row in scores.values()})
    for baseline, seat, name in itertools.product(_baseline_names(scores), seats, _first(scores)):
        in_seat = {label: row[name] for label, row in scores.items() if row[name].seat == seat}
        shared = len({getattr(score, baseline).mean for score in in_seat.values()}) == 1
        common_label = f"{baseline} baseline" + (f" in seat {seat}" if len(seats) > 1 else "")
        for label, score in in_seat.items():
            row_label = common_label if shared else f"{baseline} baseline for {label}"
            rows.setdefault(row_label, {})[name] = replace(score, **vars(getattr(score, baseline)))
    return rows


def _scenario_figure(scores: Scores) -> Figure:
    """Draws a panel for each scenario, with each agent's return, its interval and the baselines."""
    first, places = _first(scores), np.arange(len(scores))
    figure, axes = panel_grid(len(first), 3, height=1.2 + 0.2 * len(scores), sharey=True)
    for ax, name in zip(axes, first, strict=True):
        means = np.array([row[name].mean for row in scores.values()])
        intervals = np.array([row[name].interval for row in scores.values()])
        ax.errorbar(means, places, xerr=np.abs(intervals.T - means), fmt="o", color=BLUE)
        for baseline in _baseline_names(scores):
            colour, style = BASELINE_STYLES[baseline]
            baselines = [getattr(row[name], baseline).mean for row in scores.values()]
            ax.vlines(baselines, places - 0.5, places + 0.5, color=colour, linestyle=style, linewidth=1.2)
        ax.set(title=literal(name[-40:]), xlabel="Return", ylim=(len(scores) - 0.5, -0.5))
        ax.set_yticks(places, [literal(label[-28:]) for label in scores])
    return figure
