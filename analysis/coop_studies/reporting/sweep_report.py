"""A sweep's report, and the notes that its results need."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coop_envs.population.population import Population
from coop_envs.scoring.means import defined_mean
from coop_envs.tasks.task import Metric
from coop_studies.measuring.seed_intervals import absorbed_counts
from coop_studies.reporting import flags
from coop_studies.reporting.overview import (
    METHOD,
    absorbed_notes,
    measured_how,
    seed_interval_text,
    undefined_notes,
)
from coop_studies.reporting.report import Report
from coop_studies.reporting.sweep_figures import add_figures
from coop_studies.store.grids import Grid

MOST_ROWS = 2000


def write_sweep_report(out: Path, grid: Grid, seeds: int, finished: pd.DataFrame, notes: list[str]) -> None:
    """Writes a sweep's report. A finished run's row is labelled by its place in the grid, with the seeds innermost."""
    task, population = grid.task, _population(grid)
    results = _with_gaps(grid, seeds, finished)
    shape = (*map(len, grid.axes.values()), seeds)
    flag = flags.flag_of(task) if task.learns_online(grid.recipe) else None
    flag_column = results.reindex(columns=[flags.column(flag) if flag else ""])  # NaN where it is missing
    flag_measures = flag_column.to_numpy(float).reshape(shape)
    flagged = (flag_measures > (flag.threshold if flag else 0)).sum(axis=-1)
    unsettled = _unsettled(results).reshape(shape).sum(axis=-1)
    with Report(out, f"Sweep of {task.name} over {', '.join(grid.axes)}") as report:
        counts = f"Settings: {len(grid.points)}. Seeds for each: {seeds}."
        sentences = [counts, measured_how(task, grid.recipe)]
        if population:
            played = (
                text
                for point in grid.points
                for text in population.how_played(point.resolved.game, point.resolved.players)
            )
            sentences += dict.fromkeys(played)
        report.text(" ".join([*sentences, METHOD] if seeds > 1 else sentences))
        report.warnings(notes)
        if flag and (unmeasured := np.isnan(flag_measures.ravel()[finished.index]).sum()):
            report.text(f"{unmeasured} runs come from a release that did not look for {flag.name}.")
        rows = [_exact_labels(point.labels) for point in grid.points[:MOST_ROWS]]
        key = flags.key(flag) if flag else ""
        for metric in (*task.headline(grid.recipe), *(_strategy_shares(results) if population else ())):
            measured = results[grid.column(metric.name)].to_numpy().reshape(shape)
            add_figures(report, metric, grid.axes, measured, (flagged > 0, unsettled > 0), key)
            for row, values in zip(rows, measured.reshape(-1, seeds), strict=False):
                row[grid.column(metric.name)] = defined_mean(values)
                row[f"95% interval of {metric.name}"] = seed_interval_text(values, metric)
        if population and any(absorbed_counts(results["cooperation"])):
            for row, values in zip(rows, results["cooperation"].to_numpy().reshape(-1, seeds), strict=False):
                extinct, fixed = absorbed_counts(values)
                if count := np.isfinite(values).sum():
                    row["Share of seeds absorbed at 0"] = extinct / count
                    row["Share of seeds absorbed at 1"] = fixed / count
        if flag and flagged.any():
            for row, count in zip(rows, flagged.ravel(), strict=False):
                row[f"Seeds that ended as {flag.name}"] = count
        if unsettled.any():
            for row, count in zip(rows, unsettled.ravel(), strict=False):
                row["Seeds that had not settled"] = count
        report.table(
            rows, folded=f"Means over seeds, for {len(rows)} of {len(grid.points)} settings", latex="results"
        )
        report.settings(grid.fixed | grid.rule_parameters)


def _strategy_shares(results: pd.DataFrame) -> list[Metric]:
    """Returns a metric for the share of each of more than two strategies, but for 1, whose share is the cooperation."""
    numbers = sorted(int(name.removeprefix("playing_")) for name in results.filter(regex=r"^playing_\d+$"))
    return [
        Metric(f"playing_{number}", f"Share of {f'strategy {number}' if number else 'defectors'}", (0, 1))
        for number in numbers
        if number != 1
    ]


def _with_gaps(grid: Grid, seeds: int, finished: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for every run of the grid. That of a run which failed is empty."""
    return finished.reindex(range(len(grid.points) * seeds))


def _exact_labels(labels: dict[str, Any]) -> dict[str, Any]:
    """Returns a point's settings with their numbers as text, since a table would round them to three digits."""
    return {key: f"{label:.12g}" if isinstance(label, float) else label for key, label in labels.items()}


def sweep_notes(grid: Grid, seeds: int, results: pd.DataFrame) -> list[str]:
    """Returns the warnings that a reader of the finished runs' `results` needs."""
    population = _population(grid)
    return [
        *dict.fromkeys(warning for point in grid.points for warning in point.resolved.game.warnings()),
        *(_idle_settings(grid, population) if population else []),
        *_idle_axes(grid, _with_gaps(grid, seeds, results)),
        *undefined_notes(grid.task, results),
        *flags.flag_notes(grid.task, results.to_dict("records")),
        *([*_unsettled_notes(results), *absorbed_notes(results["cooperation"])] if population else []),
    ]


def _idle_settings(grid: Grid, population: type[Population]) -> list[str]:
    """Returns warnings on the settings that have no effect at any point of the grid."""
    first, *rest = (population.idle_settings(point.resolved.players) for point in grid.points)
    return [note for note in first if all(note in notes for notes in rest)]


def _idle_axes(grid: Grid, results: pd.DataFrame) -> list[str]:
    """Returns a warning for each axis whose values all gave the very same results, which is no finding."""
    # A population's payoffs follow the game's settings even if no player responds to them.
    payoffs = results.filter(regex="^(last_)?payoff_").columns if _population(grid) else []
    numbers = (
        results.drop(columns=[*grid.axes, "seed", *payoffs]).select_dtypes(float).fillna(np.inf).to_numpy()
    )
    numbers = numbers.reshape(*map(len, grid.axes.values()), -1)
    return [
        f"With each seed, all values of {key} gave the very same results. Either these players do not respond "
        "to it, or the runs are too short for that, or they all end in one state."
        for axis, (key, values) in enumerate(grid.axes.items())
        if len(values) > 1 and (numbers == numbers.take([0], axis)).all()
    ]


def _population(grid: Grid) -> type[Population] | None:
    """Returns the class of the population, or None if the sweep trains with PPO."""
    return grid.task.population if grid.task.learns_online(grid.recipe) else None


def _unsettled_notes(results: pd.DataFrame) -> Iterator[str]:
    """Yields warnings on runs that had not settled, or that an earlier release judged weakly or not at all."""
    verdicts = results.reindex(columns=["settled", "trend"])
    judged = verdicts["settled"].notna()
    if count := _unsettled(results).sum():
        yield (
            f"{count} of {judged.sum()} runs had not settled: their cooperation (trend) or their learned values "
            "(value_trend) were still changing by more than their noise, or the runs were too short to tell. "
            "Use more steps."
        )
    if not judged.all():
        yield f"{(~judged).sum()} runs come from a release that did not judge whether they had settled."
    # A run of a few steps has no trend either, but is then called settled only at a cooperation of 0 or 1.
    by_drift = verdicts["settled"].eq(True) & verdicts["trend"].isna() & ~results["cooperation"].isin([0, 1])
    if by_drift.any():
        yield (
            f"{by_drift.sum()} runs come from a release that called them settled by their drift alone, which misses "
            "slow change. Run them in a new folder to judge their trend."
        )


def _unsettled(results: pd.DataFrame) -> np.ndarray:
    """Returns whether each run had not settled. A run that was never judged counts as settled."""
    if "settled" not in results:
        return np.zeros(len(results), bool)
    return np.asarray(~results["settled"].fillna(True).to_numpy(bool))
