"""Draws a finding at the width of a journal's page, and puts it into a report with its tests."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator
from scipy import special

from coop_analysis.groups import BINOMIAL, pair_means
from coop_analysis.segments import Array
from coop_studies.animals.groups.names import AVERAGE_EDGES
from coop_studies.animals.groups.panels import Contrast, Curves, Dots, Finding, HeatMap, Scatter, Venn, letter
from coop_studies.reporting.plots import AMBER, BLACK, BLUE, FONTS, GREEN, GREY, ORANGE, PINK, SKY, literal
from coop_studies.reporting.report import Report, interval_text
from coop_studies.reporting.verdicts import p_text

STYLE: Any = {
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.linewidth": 0.6,
    "legend.fontsize": 6.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "axes.formatter.limits": (-4, 5),
    "savefig.dpi": 200,
}
PAGE_WIDTH = 7.2
PANEL_WIDTH = 1.8
PANEL_HEIGHT = 1.95
GROUP_COLOURS = ("#555555", BLUE, ORANGE, GREEN, PINK, SKY, AMBER)
"""The first is the control's."""
ROUND_STEPS = [1, 2, 5, 10]
SLIM_GROUPS = 3
"""How many groups fit in a panel of the usual width."""
MOST_BRACKETS = 10
"""A panel with more tests leaves them all to its table."""
VENN_CENTRES = np.array([[-0.55, 0.32], [0.55, 0.32], [0, -0.63]])


def report_finding(report: Report, finding: Finding) -> None:
    rows = finding.rows()
    condition = f"Condition {finding.condition}. " if finding.condition else ""
    caption = f"{condition}{finding.caption} ({finding.name}.pdf)"
    with matplotlib.rc_context(STYLE):
        report.figure(finding.name, draw(finding), caption, vector=True, zoom=1.4)
    if rows:
        summary = f"Its {len(rows)} tests" if len(rows) > 1 else "Its test"
        report.table(map(_test_columns, rows), folded=summary)


def _test_columns(row: dict[str, Any]) -> dict[str, Any]:
    """Returns a row of `tests.csv` as the report's table shows it."""
    is_correlation = row["effect_size"] == "r"
    return {
        "Panel": row["panel"],
        "Measure": row["measure"],
        "Effect of": f"r with {row['other']}" if is_correlation else f"{row['other']} minus {row['control']}",
        "Test": row["test"],
        "Pairs": row["n"],
        "Effect": row["effect"],
        "95% interval": "" if row["low"] is None else interval_text((row["low"], row["high"])),
        "p": row["p"],
        "Corrected p": row["p_corrected"],
        "Correction": row["correction"].replace("as it is alone", "as its family has one test"),
        "Note": row["note"],
    }


def draw(finding: Finding) -> Figure:
    """Draws the finding's panels in a grid that is no wider than a journal's page."""
    count = len(finding.panels)
    dots = [panel for panel in finding.panels if isinstance(panel, Dots)]
    groups = max((len(panel.groups) for panel in dots), default=0)
    width = min(PANEL_WIDTH + 0.4 * max(groups - SLIM_GROUPS, 0), PAGE_WIDTH)
    rows = math.ceil(count / int(PAGE_WIDTH / width + 1e-9))
    columns = math.ceil(count / rows)
    if maps := sum(isinstance(panel, HeatMap) for panel in finding.panels):  # Each has a column.
        columns = maps
        rows = math.ceil(count / columns)
        width = min(1.25 * width, PAGE_WIDTH / columns)
    longest_name = max((len(name) for panel in dots for name in panel.groups), default=0)
    room_for_brackets = 0.12 * max(groups - 2, 0)
    height = PANEL_HEIGHT + 0.03 * np.clip(longest_name - 8, 0, 25) + room_for_brackets
    figure = Figure((width * columns, height * rows), layout="constrained")
    colours = _colours(finding)
    for place, panel in enumerate(finding.panels):
        ax = figure.add_subplot(rows, columns, place + 1)
        ax.yaxis.set_major_locator(MaxNLocator(6, steps=ROUND_STEPS, min_n_ticks=3))
        match panel:
            case Dots():
                _dots(ax, panel, colours)
            case Scatter():
                _scatter(ax, panel)
            case Curves():
                _curves(ax, panel, colours)
            case HeatMap():
                _heat_map(ax, panel)
            case Venn():
                _venn(ax, panel, colours)
        if count > 1:
            _letter(ax, letter(place))
    _legend(figure, finding, colours)
    # Laid out once, and not again for each format.
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    return figure


def _letter(ax: Axes, text: str) -> None:
    """Writes a panel's letter as an outline, since embedding the bold font in every PDF is slow."""
    style: dict[str, Any] = {"weight": "bold", "size": 9, "family": FONTS[0]}
    label = ax.annotate(text, (0, 1), (-26, 5), xycoords="axes fraction", textcoords="offset points", **style)
    label.set_path_effects([patheffects.Normal()])


def _colours(finding: Finding) -> dict[str, str]:
    """Returns each group's colour for the whole figure. Each panel's control is grey, unless it has one already."""
    colours: dict[str, str] = {}
    for panel in finding.panels:
        groups = list(panel.groups) if isinstance(panel, Dots | Curves) else []
        for name in groups:
            taken = {colours.get(other) for other in groups}
            colours.setdefault(name, next((colour for colour in GROUP_COLOURS if colour not in taken), BLACK))
    return colours


def _dots(ax: Axes, panel: Dots, colours: dict[str, str]) -> None:
    """Draws each group's pairs as dots that lines join, its animals as small dots, and its mean with the s.e.m."""
    means = pd.DataFrame({name: pair_means(values) for name, values in panel.groups.items()})
    # A pair keeps its place within the groups, so that its lines do not cross each other needlessly.
    offsets = pd.Series((np.arange(len(means)) * 0.618 % 1 - 0.5) * 0.3, means.index)
    places = np.add.outer(np.arange(means.shape[1]), offsets.to_numpy())
    if all(test.control for test in panel.tests):
        ax.plot(places, means.to_numpy().T, color="#bbbbbb", linewidth=0.4, zorder=1)
    for place, (name, values) in enumerate(panel.groups.items()):
        colour = colours[name]
        pairs = means[name].dropna()
        if len(values) > len(pairs):
            x = place + offsets[values.index.get_level_values("pair")]
            ax.plot(x, values, "o", color=colour, markersize=1.4, markeredgewidth=0, alpha=0.55)
        ax.plot(place + offsets[pairs.index], pairs, "o", color=colour, markersize=3, markeredgewidth=0)
        error = pairs.sem() if len(pairs) > 1 else None
        ax.errorbar(place + 0.3, pairs.mean(), error, fmt="_", color=BLACK, markersize=5, linewidth=0.8)
    if panel.level is not None:
        ax.axhline(panel.level, color=GREY, linestyle=":", linewidth=0.7, zorder=0)
    _name_groups(ax, np.arange(len(panel.groups)), list(panel.groups))
    ax.set_xlabel(_pairs_text(means.count()), size=6)
    ax.set(ylabel=literal(panel.label), title=_title(panel.title), xlim=(-0.45, len(panel.groups) - 0.45))
    _brackets(ax, list(panel.groups), [test for test in panel.tests if test.p_corrected is not None])


def _name_groups(ax: Axes, places: Array, names: list[str]) -> None:
    """Labels the groups on the x axis, upright where their names fit and slanted otherwise."""
    letters = 11 if len(names) < SLIM_GROUPS else 7
    labels = [_wrapped(name, letters) for name in names]
    if max(len(line) for label in labels for line in label.splitlines() or [""]) > letters:
        slanted = [_wrapped(name, 20) for name in names]
        ax.set_xticks(places, slanted, rotation=30, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(places, labels)


def _brackets(ax: Axes, groups: list[str], tests: list[Contrast]) -> None:
    """Draws the tests above the data, the shortest lowest. The axis ends with the data, so no share passes 1."""
    if not 0 < len(tests) <= MOST_BRACKETS:
        return
    low, high = ax.get_ylim()
    step = 0.13 * (high - low)
    spans = [sorted(groups.index(name) for name in (test.control, test.other) if name) for test in tests]
    y = high
    for span, test in sorted(zip(spans, tests, strict=True), key=lambda item: np.ptp(item[0])):
        text = _p_text(test) if test.control else _p_text(test).replace("Holm ", "Holm\n")
        if test.found.test == BINOMIAL:
            text = f"{test.found.note.removesuffix(' pairs pass')}\n{text}"
        ax.text(float(np.mean(span)), y + step / 10, text, ha="center", va="bottom", size=5.5)
        if test.control:
            ax.plot(span, [y, y], color=BLACK, linewidth=0.5)
            y += step
    ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
    ax.set(yticks=ticks, ylim=(low, max(y, high + step)))
    ax.spines["left"].set_bounds(low, high)


def _heat_map(ax: Axes, panel: HeatMap) -> None:
    """Draws each example cell as a row of activity over time, with the groups side by side."""
    values = np.hstack(list(panel.groups.values()))
    limit = np.nanmax(np.abs(values))
    colours = colormaps["RdBu_r"].with_extremes(bad="#cccccc")
    image = ax.imshow(values, aspect="auto", cmap=colours, vmin=-limit, vmax=limit, interpolation="nearest")
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1))).ax.set_title("s.d.", size=6)
    bins = values.shape[1] / len(panel.groups)
    for edge in np.arange(1, len(panel.groups)) * bins:
        ax.axvline(edge - 0.5, color=BLACK, linewidth=0.5)
    middles = (np.arange(len(panel.groups)) + 0.5) * bins - 0.5
    second = bins / np.ptp(AVERAGE_EDGES)
    ticks = np.add.outer(middles, [-second, 0, second]).ravel()
    ax.set_xticks(ticks, ["\N{MINUS SIGN}1", "0", "1"] * len(middles))
    ax.tick_params("x", labelsize=5.5)
    above = ax.get_xaxis_transform()
    for middle, name in zip(middles, panel.groups, strict=True):
        ax.text(middle, 1.01, _wrapped(name, 9), transform=above, ha="center", va="bottom", size=5.5)
    ax.set_title(_title(panel.title), pad=18)
    ax.set(yticks=[], xlabel="Time from onset (s)", ylabel=f"{len(values)} example cells")


def _scatter(ax: Axes, panel: Scatter) -> None:
    """Draws each pair's mean as a dot and its animals as joined small dots, with any regression line."""
    means = panel.points.groupby(level="pair").mean()
    for _, animals in panel.points.groupby(level="pair"):
        x, y = animals["x"], animals["y"]
        ax.plot(x, y, "o-", color=BLUE, markersize=1.4, linewidth=0.3, markeredgewidth=0, alpha=0.55)
    ax.plot(means["x"], means["y"], "o", color=BLUE, markersize=3.2, markeredgewidth=0)
    (test,) = panel.tests
    title = _pairs_text([test.found.n])
    if test.found.effect is not None:
        limits = ax.get_ylim()
        _regression(ax, means["x"].to_numpy(), means["y"].to_numpy())
        ax.set_ylim(limits)
        r = f"{test.found.effect:.2f}".replace("-", "\N{MINUS SIGN}")
        title = f"r = {r}, {title}\n{_p_text(test)}"
    ax.set_title(title, size=6.5)
    ax.locator_params("x", nbins=3, steps=ROUND_STEPS)
    ax.set(xlabel=literal(panel.labels[0]), ylabel=literal(panel.labels[1]))


def _regression(ax: Axes, x: Array, y: Array) -> None:
    """Draws the least-squares line through the pairs' means, with its 95% confidence band."""
    line = np.polynomial.Polynomial.fit(x, y, 1)
    grid = np.linspace(x.min(), x.max(), 30)
    spread = np.sqrt(np.square(y - line(x)).sum() / (len(x) - 2))
    leverage = 1 / len(x) + np.square(grid - x.mean()) / np.square(x - x.mean()).sum()
    reach = special.stdtrit(len(x) - 2, 0.975) * spread * np.sqrt(leverage)
    ax.plot(grid, line(grid), color=BLACK, linewidth=0.8)
    ax.fill_between(grid, line(grid) - reach, line(grid) + reach, color=GREY, alpha=0.2, linewidth=0)


def _curves(ax: Axes, panel: Curves, colours: dict[str, str]) -> None:
    """Draws a thin curve for each pair, and each group's mean with a band of one s.e.m."""
    for name, table in panel.groups.items():
        colour = colours[name]
        x = table.columns.to_numpy(float)
        for _, curve in table.iterrows():
            known = curve.dropna()
            marker = "." if len(known) == 1 else ""
            ax.plot(known.index, known, color=colour, linewidth=0.3, alpha=0.4, marker=marker)
        mean = table.mean()
        ax.fill_between(x, mean - table.sem(), mean + table.sem(), color=colour, alpha=0.25, linewidth=0)
        ax.plot(x, mean, color=colour, linewidth=1.2, zorder=3)
    if panel.onset:
        ax.axvline(0, color=GREY, linestyle=":", linewidth=0.7, zorder=0)
    is_days = all(table.columns.dtype.kind == "i" for table in panel.groups.values())
    ax.locator_params("x", nbins=5 if is_days else 4, integer=is_days)
    ranges = (sorted({table.count().min(), table.count().max()}) for table in panel.groups.values())
    xlabel = f"{panel.labels[0]}\n{_pairs_text(' to '.join(map(str, ends)) for ends in ranges)}"
    ax.set(xlabel=xlabel, ylabel=literal(panel.labels[1]), title=_title(panel.title))


def _venn(ax: Axes, panel: Venn, colours: dict[str, str]) -> None:
    """Draws a Venn diagram with each region's share of cells. The circles' sizes mean nothing."""
    centres = VENN_CENTRES[: len(panel.names)]
    for name, (x, y) in zip(panel.names, centres, strict=True):
        ax.add_patch(Circle((x, y), 1, facecolor=colours[name], alpha=0.25))
        side = "bottom" if y > 0 else "top"
        label = _wrapped(name, 11 if x else 20)
        ax.text(1.6 * x, y + 1.08 * np.sign(y), label, ha="center", va=side, size=6.5)
    middle = centres.mean(axis=0)
    for region, share in panel.shares.items():
        x, y = middle + (centres[list(region)].mean(axis=0) - middle) * (1.65 if len(region) == 1 else 2.1)
        ax.text(x, y, f"{abs(share):.1%}", ha="center", va="center", size=5.5)
    ax.set(xlim=(-1.6, 1.6), ylim=(-1.9, 1.9), aspect="equal")
    ax.axis("off")


def _legend(figure: Figure, finding: Finding, colours: dict[str, str]) -> None:
    """Adds a legend for the groups of any curves, since no axis names those."""
    curves = [panel for panel in finding.panels if isinstance(panel, Curves)]
    names = dict.fromkeys(name for panel in curves for name in panel.groups if name)
    if names:
        handles = [Line2D([], [], color=colours[name], label=_wrapped(name, 30)) for name in names]
        columns = max(int(figure.get_figwidth() / (0.5 + 0.06 * min(max(map(len, names)), 30))), 1)
        figure.legend(handles=handles, loc="outside upper right", ncols=columns)
        figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(names) / columns))


def _p_text(test: Contrast) -> str:
    return p_text(test.p_corrected or 0.0, "Holm p" if test.family_size > 1 else "p")


def _pairs_text(counts: Iterable[int | str]) -> str:
    """Says how many pairs each group has, with one number if all have the same."""
    numbers = list(map(str, counts))
    return f"n = {', '.join(numbers if len(set(numbers)) > 1 else numbers[:1])} pairs"


def _title(text: str) -> str:
    return "\n".join(_wrapped(line, 24) for line in (text[:1].upper() + text[1:]).splitlines())


def _wrapped(text: str, letters: int) -> str:
    """Wraps a label at so many `letters`. Only a text of over 40 letters may be broken within a word."""
    spaced = " ".join(textwrap.wrap(text, 40))
    return literal(textwrap.fill(spaced, letters, break_long_words=len(text) > 40))
