"""The figures of a comparison. A method has the same colour and marker in all of them."""

import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from coop_envs.tasks.task import Metric
from coop_studies.measuring.comparison import Comparison, Tables
from coop_studies.measuring.comparison_statistics import Sample
from coop_studies.reporting.plots import COLOURS, GREY, curve, heat_map, literal, no_data, panel_grid, panels

CURVE_POINTS = 100
MOST_NUMBERED = 8
COLUMNS = 4
NAME_WIDTH = 24
"""A method's name is wrapped at this many characters."""


def unit(comparison: Comparison) -> str:
    return "Return per step" if comparison.per_step else "Return per episode"


def training_curves(comparison: Comparison, method: str) -> list[pd.DataFrame]:
    """Returns a table of the steps and the return in each iteration, for each of the method's finished runs."""
    columns = ["env_steps", comparison.column("return")]
    runs = [entrant for entrant in comparison.entrants if entrant.method == method]
    return [pd.read_csv(entrant.folder / "metrics.csv")[columns] for entrant in runs if entrant.folder]


def overview(comparison: Comparison, tables: Tables) -> Figure:
    """Draws the learning curves, the return in own play against that beside others, and the league."""
    count = 3 if comparison.has_partners else 1
    names = [_name(method) for method in comparison.methods]
    columns = min(len(names), 2 * count, max(int(3.6 * count / (_widest(names) + 0.5)), 1))
    legend_lines = math.ceil(len(names) / columns) * _most_lines(names)
    for_names = max(_widest(names) - 0.75, 0)
    figure, axes = panels(1, count, width=3.6 + for_names / count, height=3 + 0.2 * legend_lines + for_names)
    _learning_curves(axes[0], comparison)
    if comparison.has_partners:
        _trade_off(axes[1], comparison, tables)
        _league(axes[2], comparison, tables.league)
    handles = [
        Line2D([], [], label=_name(method), **style) for method, style in _styles(comparison.methods).items()
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=columns)
    return figure


def by_method(methods: Sequence[str], samples: Mapping[Metric, Mapping[str, Sample]]) -> Figure:
    """Draws a panel for each measure, with each method's seeds, and their mean with its interval."""
    names = [_name(method) for method in methods]
    figure, axes = _grid(len(samples), names)
    for ax, (metric, by_name) in zip(axes, samples.items(), strict=True):
        for place, (method, style) in enumerate(_styles(methods).items()):
            sample = by_name[method]
            if len(seeds := sample.seeds):
                ax.plot(seeds, np.full(len(seeds), place + 0.25), "|", color=style["color"], markersize=5)
                ax.errorbar(sample.mean, place, xerr=_reach(sample), markersize=5, **style)
            else:
                ax.text(0.02, place, "no value", color=GREY, va="center", transform=ax.get_yaxis_transform())
        ax.set(title=literal(metric.name), xlabel=literal(metric.label))
    return figure


def differences(table: pd.DataFrame, labels: Mapping[Metric, str]) -> Figure:
    """Draws each pair of methods' difference with its interval. `labels` maps each panel to its measure in `table`."""
    pairs = list(dict.fromkeys(zip(table["method"], table["other"], strict=True)))
    figure, axes = _grid(len(labels), [_pair_name(*pair) for pair in pairs])
    for ax, (metric, measure) in zip(axes, labels.items(), strict=True):
        for row in table[table["measure"] == measure].itertuples():
            place = pairs.index((row.method, row.other))
            ax.plot([row.low, row.high], [place, place], color="black")
            face = "black" if row.verdict in ("higher", "lower") else "white"
            marker = "x" if row.verdict.startswith("none") else "o"
            ax.plot(row.difference, place, marker, color="black", markerfacecolor=face, markersize=5)
        ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
        ax.set(title=literal(metric.name), xlabel=literal(metric.label))
    return figure


def _reach(sample: Sample) -> np.ndarray | None:
    """Returns how far the interval reaches below and above the mean, as matplotlib takes it."""
    interval = sample.interval
    return np.abs(np.subtract(interval, sample.mean))[:, None] if interval else None


def _grid(count: int, names: list[str]) -> tuple[Figure, list[Axes]]:
    """Returns a figure with `count` panels, each of which has a row for every name."""
    columns = math.ceil(count / math.ceil(count / COLUMNS))  # so that the rows are about equally full
    height = 1.1 + len(names) * (0.07 + 0.15 * _most_lines(names))
    width = 2.5 + _widest(names) / columns
    figure, axes = panel_grid(count, columns, width=width, height=height, sharey=True)
    for ax in axes:
        ax.locator_params("x", nbins=4)
        ax.ticklabel_format(axis="x", useOffset=False)
        ax.set_yticks(range(len(names)), names)
        ax.set_ylim(len(names) - 0.4, -0.6)
    return figure, axes


def _name(method: str) -> str:
    """Returns a method's name as a label. It is wrapped and never cut, since a sweep's names may differ anywhere."""
    spaced = method.replace("/", "/ ")
    lines = textwrap.fill(spaced, NAME_WIDTH, break_long_words=False, break_on_hyphens=False)
    return literal(lines.replace("/ ", "/") or " ")


def _pair_name(method: str, other: str) -> str:
    gap = " " if len(method + other) <= NAME_WIDTH else "\n"
    return f"{_name(method)}{gap}\N{MINUS SIGN} {_name(other)}"


def _widest(names: list[str]) -> float:
    """Returns the rough width of the longest line in the names, in inches."""
    return 0.075 * max(len(line) for name in names for line in name.splitlines())


def _most_lines(names: list[str]) -> int:
    return max(len(name.splitlines()) for name in names)


def _styles(methods: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Returns each method's colour and marker, as keywords for `plot`."""
    looks = zip(methods, itertools.cycle(COLOURS), itertools.cycle("osD^vP<"))
    return {method: {"color": colour, "marker": marker} for method, colour, marker in looks}


def _learning_curves(ax: Axes, comparison: Comparison) -> None:
    """Draws each method's return during training, averaged over its seeds and in bins of iterations."""
    for method, style in _styles(comparison.methods).items():
        if runs := training_curves(comparison, method):
            length = min(map(len, runs))
            bins = np.arange(length) // math.ceil(length / CURVE_POINTS)
            binned = np.array([run[:length].groupby(bins).mean() for run in runs])
            curve(ax, binned[..., 0].mean(axis=0), binned[..., 1], markevery=[-1], **style)
    ax.locator_params("x", nbins=5)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set(xlabel="Training steps", ylabel=f"{unit(comparison)}, in training")
    if not ax.lines:
        no_data(ax)


def _trade_off(ax: Axes, comparison: Comparison, tables: Tables) -> None:
    """Draws each run's return in own play against that with a single defector, or else beside other seeds."""
    other = "beside_defector" if comparison.has_defector else "with_strangers"
    if comparison.has_defector and comparison.seats > 2:  # alone among many, all methods tend to score alike
        other = "with_one_defector"
    x, y = comparison.column(other), comparison.column("return")
    for method, style in _styles(comparison.methods).items():
        points = tables.results.loc[tables.results["method"] == method, [x, y]].dropna().to_numpy(float)
        if len(points):
            ax.plot(*points.T, linestyle="", alpha=0.35, markeredgewidth=0, **style)
            wide, tall = (_reach(tables.outcome_samples[name][method]) for name in (x, y))
            across, up = points.mean(axis=0)
            ax.errorbar(across, up, xerr=wide, yerr=tall, markersize=6, **style)
    label = next(metric.label for metric in comparison.measures if metric.name == x)
    ax.set(xlabel=f"{unit(comparison)}, {label.lower()}", ylabel=f"{unit(comparison)}, own play")
    ax.locator_params("x", nbins=5)
    if not ax.lines:
        no_data(ax)


def _league(ax: Axes, comparison: Comparison, league: pd.DataFrame) -> None:
    """Draws each method's mean return beside each method as a heat map."""
    if league.empty:
        no_data(ax)
        return
    methods = comparison.methods
    by_run = league.groupby(["method", "partner", "seed"], as_index=False).mean()
    means = by_run.pivot_table(comparison.column("return"), "method", "partner")
    means = means.reindex(index=methods, columns=methods).to_numpy(float)
    largest = np.nanmax(np.abs(means)) or 1
    digits = f".{max(2 - math.floor(math.log10(largest)), 0)}f" if len(methods) <= MOST_NUMBERED else ""
    places = range(len(methods))
    heat_map(ax, places, places, means, unit(comparison), digits)
    names = [_name(method) for method in methods]
    size = min(8, 110 / len(methods) / _most_lines(names))
    slant: dict[str, Any] = {"rotation": 30} if _most_lines(names) == 1 else {"rotation": 90, "va": "center"}
    ax.set_xticks(range(len(names)), names, ha="right", rotation_mode="anchor", fontsize=size, **slant)
    ax.set_yticks(range(len(names)), names, fontsize=size)
    ax.invert_yaxis()
    ax.set(xlabel="Partner", ylabel="Method")
