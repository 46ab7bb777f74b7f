"""A sweep's report: curves with intervals over seeds, and a heat map for two axes."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from coop_analysis import mean_interval
from coop_envs.tasks import Task
from coop_studies.plots import curve, heat_map, literal, panels
from coop_studies.report import Report, interval_text

MOST_FIGURES, MOST_CURVES, MOST_ROWS = 24, 8, 2000


def write_sweep_report(
    out: Path, task: Task, grid: dict[str, list[Any]], fixed: dict[str, Any], results: pd.DataFrame
) -> None:
    """`results` has its rows in the grid's order, with the seeds innermost."""
    own, shape = task.module("runs", "coop_studies"), [len(values) for values in grid.values()]
    values = {name: results[name].to_numpy().reshape(*shape, -1) for name in own.HEADLINE}
    seeds = len(results) // int(np.prod(shape))
    points = [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]
    with Report(out, f"Sweep of {task.name} over {', '.join(grid)}") as report:
        report.text(f"Settings: {len(points)}. Seeds for each: {seeds}. {own.MEASURED}")
        for warning in dict.fromkeys(
            w for point in points[:MOST_ROWS] for w in own.warnings({**fixed, **point})
        ):
            report.text(warning, warning=True)
        for name, measured in values.items():
            _draw(report, name, grid, measured)
        rows = [dict(point) for point in points[:MOST_ROWS]]
        for name, measured in values.items():
            for row, estimate in zip(rows, map(mean_interval, measured.reshape(-1, seeds)), strict=False):
                row |= {name: estimate.value, f"95% interval of {name}": interval_text(estimate.interval)}
        report.table(rows, folded=f"Means over seeds, for {len(rows)} of {len(points)} settings")
        report.settings(fixed)


def _draw(report: Report, name: str, grid: dict[str, list[Any]], measured: np.ndarray) -> None:
    """The first axis runs along x and the second makes the curves. Further axes make further figures."""
    keys, label = list(grid), name.replace("_", " ").capitalize()
    bounds = None if name == "return" else (0.0, 1.0)
    further = list(np.ndindex(measured.shape[2:-1]))
    if len(further) > MOST_FIGURES:
        report.text(f"Only {MOST_FIGURES} of {len(further)} figures are drawn. results.csv holds every run.")
    for number, index in enumerate(further[:MOST_FIGURES]):
        where = "".join(f" {key} = {grid[key][i]}." for key, i in zip(keys[2:], index, strict=True))
        caption = (
            "Means over seeds. Bands and bars are 95% intervals." if measured.shape[-1] > 1 else "One seed."
        )
        figure, axes = panels(1, min(len(keys), 2), width=4.6, height=3.4)
        if len(keys) == 1:
            _curve(axes[0], grid[keys[0]], measured, bounds)
        else:
            plane, others = measured[(slice(None), slice(None), *index)], grid[keys[1]]
            for line in np.unique(np.linspace(0, len(others) - 1, MOST_CURVES).round().astype(int)):
                _curve(axes[0], grid[keys[0]], plane[:, line], bounds, label=literal(others[line]))
            axes[0].legend(title=keys[1])
            heat_map(axes[1], grid[keys[0]], others, plane.mean(axis=-1).T, label)
            axes[1].set(xlabel=keys[0], ylabel=keys[1])
        axes[0].set(xlabel=keys[0], ylabel=label)
        report.figure(f"{name}_{number}" if where else name, figure, caption + where, vector=True)


def _curve(
    ax: Axes, xs: list[Any], measured: np.ndarray, bounds: tuple[float, float] | None, **style: Any
) -> None:
    if all(isinstance(x, int | float) and not isinstance(x, bool) for x in xs):
        order = np.argsort(xs)
        curve(ax, np.array(xs)[order], measured[order].T, bounds, marker="o", **style)
        if min(xs) > 0 and max(xs) / min(xs) >= 100:
            ax.set_xscale("log")
        return
    estimates = [mean_interval(seeds) for seeds in measured]
    errors = [e.value - e.interval[0] if e.interval else 0 for e in estimates]
    ax.errorbar(list(map(literal, xs)), [e.value for e in estimates], errors, fmt="o", capsize=3, **style)
