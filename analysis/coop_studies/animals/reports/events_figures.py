"""The figures of the report's part on events. `table` has a row for each session."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from coop_analysis import score_trials
from coop_analysis.readers.events import Session
from coop_studies.animals.groups.figures import GROUP_COLOURS
from coop_studies.reporting.plots import BLACK, COLOURS, GREEN, GREY, literal, no_data, panels

EVENTS_IN_THE_RASTER = 60
MARKERS = "os^DvP<X>*"
NAMES_IN_A_COLUMN = 12
MOST_CONDITIONS = 8  # Further conditions get no learning curves.


def overview(sessions: Sequence[Session], table: pd.DataFrame, window: float) -> Figure:
    """Draws the first session as a raster, the intervals of correct trials, and the correct ratios against chance."""
    figure, (raster, intervals, chance) = panels(1, 3, width=3.4, height=2.8)
    first = sessions[0]
    trials = score_trials(*first.times, window)
    end = np.sort(np.r_[first.times])[:EVENTS_IN_THE_RASTER].max(initial=-np.inf)
    raster.eventplot([times[times <= end] for times in first.times], linelengths=0.7, linewidths=0.8)
    correct = trials.start[trials.correct & (trials.start <= end)]
    raster.plot(correct, np.full(len(correct), 0.5), "o", color=GREEN)
    for cue in first.cue_times[first.cue_times <= end][-EVENTS_IN_THE_RASTER:]:
        raster.axvline(cue, color=GREY, linewidth=0.4, zorder=0)
    raster.set(xlabel="Time (s)", yticks=[0, 1], yticklabels=list(map(literal, first.animals)))
    colours = itertools.chain(GROUP_COLOURS, itertools.repeat(BLACK))  # as in the figure of conditions
    for (condition, rows), colour in zip(table.groupby("condition", sort=False), colours, strict=False):
        lags = np.concatenate([score_trials(*sessions[int(i)].times, window).intervals for i in rows.index])
        # Shares, since one condition may have many more minutes than another.
        shares = np.full(len(lags), 1 / max(len(lags), 1))
        edges = np.linspace(0, window + 1e-6, 11).tolist()
        intervals.hist(lags, edges, weights=shares, histtype="step", color=colour)
        points = rows[["chance", "ratio"]].to_numpy(float)
        above = rows["above_chance"].eq(True).to_numpy()
        chance.plot(*points[~above].T, "o", color=colour, fillstyle="none", markeredgewidth=0.7)
        chance.plot(*points[above].T, "o", color=colour, label=literal(condition))
    intervals.set(xlabel="Interval (s)", ylabel="Share of correct trials")
    intervals.set_title(f"n = {table['correct'].sum():,} trials")
    if not table["correct"].any():
        no_data(intervals)
    if table["condition"].any():
        _legend(figure, chance.get_legend_handles_labels()[0], "Condition")
    chance.set(xlabel="Chance ratio", ylabel="Correct ratio", title=f"n = {table['chance'].count():,}")
    if table["chance"].isna().all():
        no_data(chance)
    else:
        top = max(table[["chance", "ratio"]].astype(float).max(axis=None), 0.01)
        chance.plot([0, top], [0, top], color=GREY, linewidth=0.7)
    return figure


def learning(table: pd.DataFrame, as_rates: bool) -> Figure:
    """Draws a row of panels for each condition, with a curve for each pair. `as_rates` gives counts per minute."""
    conditions = list(table.groupby("condition", sort=False))[:MOST_CONDITIONS]
    figure, axes = panels(len(conditions), 3, sharex=True, sharey="col")
    looks = itertools.cycle(itertools.product(MARKERS, COLOURS))
    styles: dict[str, dict[str, Any]] = {
        pair: {"marker": marker, "color": colour}
        for pair, (marker, colour) in zip(table["pair"].unique(), looks, strict=False)
    }
    for row, (condition, sessions) in enumerate(conditions):
        for ax, name in zip(axes[3 * row :], ("index", "correct", "missed"), strict=False):
            is_rate = as_rates and name != "index"
            for pair, rows in sessions.sort_values("number").groupby("pair"):
                divisor = rows["minutes"].where(rows["minutes"] > 0) if is_rate else 1
                style = styles[str(pair)]
                ax.plot(rows["number"], rows[name].astype(float) / divisor, **style)
                if name != "index":
                    level = rows[f"chance_{name}"].astype(float) / divisor
                    ax.plot(rows["number"], level, "_--", color=style["color"], linewidth=0.7, alpha=0.6)
            label = "Cooperation index" if name == "index" else f"{name.capitalize()} trials"
            title = ", ".join(filter(None, (literal(condition), f"n = {sessions['pair'].nunique()} pairs")))
            ax.set(title=title, xlabel="Session", ylabel=label + (" per minute" if is_rate else ""))
            ax.tick_params(labelbottom=True)
            ax.locator_params("x", integer=True, min_n_ticks=1)
            if name == "index" and sessions["index"].isna().all():
                ax.text(0.5, 0.5, "not enough data", ha="center", color=GREY, transform=ax.transAxes)
    if 1 < len(styles) <= len(MARKERS) * len(COLOURS):
        handles = [Line2D([], [], label=literal(pair), **style) for pair, style in styles.items()]
        _legend(figure, handles, "Pair")
    return figure


def _legend(figure: Figure, handles: Sequence[Artist], title: str) -> None:
    """Adds a legend beside the panels, and widens the figure to hold it."""
    columns = math.ceil(len(handles) / NAMES_IN_A_COLUMN)
    figure.legend(handles=handles, title=title, loc="outside right center", ncols=columns)
    letters = max(len(str(handle.get_label())) for handle in handles)
    figure.set_figwidth(figure.get_figwidth() + columns * (0.6 + 0.07 * letters))
