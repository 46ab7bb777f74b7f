"""A sweep's figures: curves with intervals over seeds, and a heat map for two axes."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from coop_envs.core.arrays import Array
from coop_envs.scoring.means import defined_mean, mean_where_defined
from coop_envs.tasks.task import Metric
from coop_studies.measuring.seed_intervals import seed_interval
from coop_studies.reporting.plots import BLACK, axis_order, crosses, heat_map, literal, panels
from coop_studies.reporting.report import Report

UNSETTLED_KEY = "Rings: a seed or more had not settled"
MOST_FIGURES = 24
MOST_CURVES = 8
Marks = tuple[Array, Array]
"""Which settings get a cross, since a seed was flagged, and which get a ring, since a seed had not settled."""


def add_figures(
    report: Report, metric: Metric, grid: dict[str, list[Any]], measured: Array, marks: Marks, flag_key: str
) -> None:
    """Adds a metric's figures. The first axis runs along x, the second makes the curves, and others more figures.

    `measured` is indexed by the axes of `grid` and then by seed. `flag_key` explains the crosses among the `marks`.
    """
    keys = list(grid)
    name, label = metric.name, literal(metric.label)
    further = list(np.ndindex(measured.shape[2:-1]))
    if len(further) > MOST_FIGURES:
        report.text(f"Only {MOST_FIGURES} of {len(further)} figures are drawn. results.csv holds every run.")
    means = mean_where_defined(measured, axis=-1)
    if np.isnan(means).all():
        return
    bounds = metric.bounds or (-np.inf, np.inf)
    low, high = np.where(np.isfinite(bounds), bounds, (np.nanmin(means), np.nanmax(means)))  # for all figures
    for number, index in enumerate(further[:MOST_FIGURES]):
        plane = measured[..., *index, :]
        marked, drifting = (mark[..., *index] for mark in marks)
        has_seeds = plane.shape[-1] > 1
        caption = "Means over seeds. Bands and bars are 95% intervals." if has_seeds else "One seed."
        xs = grid[keys[0]]
        figure, axes = panels(1, min(len(keys), 2), width=4.6, height=4.4 if _is_crowded(xs) else 3.7)
        if len(keys) == 1:
            _curve(axes[0], xs, plane, (marked, drifting), metric)
        else:
            others = grid[keys[1]]
            spread = np.unique(np.linspace(0, len(others) - 1, MOST_CURVES).round().astype(int))
            names = _short(others)
            shifts = (np.arange(len(spread)) - (len(spread) - 1) / 2) * 0.08
            for line, shift in zip(np.array(axis_order(others))[spread], shifts, strict=True):
                line_marks = marked[:, line], drifting[:, line]
                _curve(axes[0], xs, plane[:, line], line_marks, metric, shift, label=names[line])
            if len(spread) < len(others):
                caption += f" The curves show {len(spread)} of the {len(others)} values of {keys[1]}."
            columns = max(1, min(4, 48 // (6 + max(map(len, names)))))
            below = -0.42 if _is_crowded(xs) else -0.2
            axes[0].legend(title=keys[1], ncols=columns, loc="upper center", bbox_to_anchor=(0.5, below))
            heat_map(axes[1], xs, others, mean_where_defined(plane, axis=-1).T, label, vmin=low, vmax=high)
            as_drawn = np.ix_(axis_order(xs), axis_order(others))
            crosses(axes[1], *marked[as_drawn].nonzero())
            _rings(axes[1], *drifting[as_drawn].nonzero())
            _space_ticks(axes[1], xs, others)
            axes[1].set(xlabel=keys[0], ylabel=keys[1])
        axes[0].set(xlabel=keys[0], ylabel=label)
        if _is_crowded(xs):
            for tick in (tick for ax in axes for tick in ax.get_xticklabels()):
                tick.set(rotation=25, ha="right", rotation_mode="anchor")
        notes = [flag_key] * bool(marked.any()) + [UNSETTLED_KEY] * bool(drifting.any())
        if notes:
            figure.supxlabel("\n".join(notes), fontsize=8)
        where = "".join(f" {key} = {grid[key][i]}." for key, i in zip(keys[2:], index, strict=True))
        report.figure(f"{name}_{number}" if where else name, figure, caption + where, vector=True)


def _short(labels: list[Any]) -> list[str]:
    """Returns an axis's labels as text. Numbers get four digits, or more if neighbours are too close for that."""
    numbers = sorted(label for label in labels if isinstance(label, float))
    least_step = min(np.diff(numbers), default=math.inf)
    digits = 4
    while any(abs(float(f"{number:.{digits}g}") - number) > least_step / 20 for number in numbers):
        digits += 1
    return [f"{label:.{digits}g}" if isinstance(label, float) else literal(label) for label in labels]


def _is_crowded(labels: list[Any]) -> bool:
    """Whether these labels would run into each other along the x axis."""
    return len(labels) * max((len(label) for label in labels if isinstance(label, str)), default=0) > 45


def _space_ticks(ax: Axes, xs: list[Any], ys: list[Any]) -> None:
    """Thins out a heat map's numeric ticks, which would run into each other."""
    for axis, labels, most in ((ax.xaxis, xs, 6), (ax.yaxis, ys, 11)):
        if all(isinstance(label, float) for label in labels):
            places = range(0, len(labels), math.ceil(len(labels) / most))
            axis.set_ticks(places, _short(sorted(labels))[:: places.step])


def _rings(ax: Axes, x: Array, y: Array) -> None:
    """Draws rings with a white rim, which show on any colour."""
    if len(x):
        rim = [withStroke(linewidth=2, foreground="white")]
        ax.scatter(x, y, 30, "none", edgecolor=BLACK, linewidth=0.8, zorder=3, path_effects=rim)


def _curve(
    ax: Axes, xs: list[Any], measured: Array, marks: Marks, metric: Metric, shift: float = 0, **style: Any
) -> None:
    """Draws the mean of `measured[x, seed]` with its intervals, and with the crosses and rings of `marks`.

    If the `xs` are names, it draws error bars, which `shift` moves clear of another curve's.
    """
    order = axis_order(xs)
    replicates = measured[order].T
    means = mean_where_defined(replicates, axis=0)
    intervals = [seed_interval(seeds, metric) or [defined_mean(seeds)] * 2 for seeds in replicates.T]
    low, high = np.array(intervals).T
    if all(isinstance(x, int | float) and not isinstance(x, bool) for x in xs):
        places = np.array(xs)[order]
        (line,) = ax.plot(places, means, marker="o", **style)
        if len(replicates) > 1:
            ax.fill_between(places, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
        if ax.get_xscale() == "linear":
            ax.locator_params("x", nbins=6)
        _scale(ax, places)
    else:
        places = np.arange(len(xs)) + shift
        ax.errorbar(places, means, np.abs([low, high] - means), fmt="o", capsize=3, **style)
        ax.set_xticks(range(len(xs)), [literal(xs[index]) for index in order])
    marked, drifting = (mark[order] for mark in marks)
    _rings(ax, places[drifting], means[drifting])
    crosses(ax, places[marked], means[marked])


def _scale(ax: Axes, rising: Array) -> None:
    """Makes the x axis logarithmic if its `rising` values span a factor of ten and lie more evenly that way."""
    positive = rising[rising > 0]
    if rising[0] < 0 or len(positive) < 3 or positive[-1] < 10 * positive[0]:
        return
    gaps = [np.diff(values) / np.ptp(values) for values in (np.log(positive), positive)]
    if gaps[0].max() >= gaps[1].max():
        return
    if rising[0]:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])), linscale=0.5)
