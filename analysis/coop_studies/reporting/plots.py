"""The style that all figures share, and the kinds of plot that several reports draw."""

import functools
import itertools
import math
import re
import string
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike

from coop_analysis.statistics import margin

Labels = Sequence[Any]
# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, AMBER, BLACK, GREY = COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7"),
    *("#56b4e9", "#e69f00", "#000000", "#888888"),
)

# Fonts that systems bring for Chinese, Japanese and Korean, which matplotlib's own font lacks.
_FALLBACKS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Source Han Sans", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Arial Unicode MS", "Hiragino Sans"),
)
FONTS = ["DejaVu Sans", *(name for name in _FALLBACKS if name in font_manager.get_font_names())]
_CODE_POINTS = re.compile(r"<U\+((?: ?[0-9A-F]{4,5}\b)+)>")

STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "font.family": FONTS,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 170,
}


def panels(
    rows: int, columns: int, width: float = 3.3, height: float = 2.6, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Returns a figure and its lettered panels, each `width` by `height` inches. `options` go to `subplots`."""
    figure = Figure((width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    if len(axes) > 1:
        for ax, letter in zip(axes, string.ascii_lowercase, strict=False):
            ax.set_title(letter, loc="left", fontweight="bold", fontsize=11, family=FONTS[0])
    return figure, axes


def literal(text: object) -> str:
    """Returns a user's text as a label, which matplotlib neither reads as mathematics nor keeps out of a legend.

    Characters that no installed font has are written as their code points, since boxes all look alike.
    """
    label = "".join(
        "".join(run) if drawable else f"<U+{' '.join(f'{ord(character):04X}' for character in run)}>"
        for drawable, run in itertools.groupby(str(text), _is_drawable)
    ).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{label}" if label.startswith("_") else label


def code_points(figure: Figure) -> dict[str, str]:
    """Returns the code points that `literal` has put into a figure, each with the text that it stands for."""
    return {
        match[0]: "".join(chr(int(point, 16)) for point in match[1].split())
        for text in figure.findobj(Text)
        for match in _CODE_POINTS.finditer(text.get_text())
    }


@functools.cache
def _is_drawable(character: str) -> bool:
    files = (font_manager.findfont(font_manager.FontProperties(family=[name])) for name in FONTS)
    fonts = map(font_manager.get_font, files)
    return character == "\n" or any(font.get_char_index(ord(character)) for font in fonts)


def panel_grid(count: int, most_columns: int, **options: Any) -> tuple[Figure, list[Axes]]:
    """Returns a figure with `count` panels, which fill it row by row. `options` go to `panels`."""
    figure, axes = panels(math.ceil(count / most_columns), min(count, most_columns), **options)
    for ax in axes[count:]:
        ax.remove()
    return figure, axes[:count]


def band(replicates: np.ndarray, bounds: tuple[float, float] | None) -> np.ndarray:
    """Returns the lower and upper ends of the 95% interval of the mean of `replicates[replicate, x]`, within bounds."""
    mean = replicates.mean(axis=0)
    reach = margin(replicates) if len(replicates) > 1 else 0
    return np.asarray(np.clip([mean - reach, mean + reach], *(bounds or (-np.inf, np.inf))))


def curve(
    ax: Axes, x: ArrayLike, replicates: ArrayLike, bounds: tuple[float, float] | None = None, **style: Any
) -> None:
    """Draws the mean of `replicates[replicate, x]` in its 95% band, which stays within the possible `bounds`."""
    values = np.asarray(replicates, float)
    (line,) = ax.plot(x, values.mean(axis=0), **style)
    if len(values) > 1:
        ax.fill_between(x, *band(values, bounds), color=line.get_color(), alpha=0.18, linewidth=0)


def axis_order(labels: Labels) -> list[int]:
    """Returns the labels' indices in the order of an axis: numbers rising, and then texts as they were given."""

    def place(index: int) -> tuple[bool, float]:
        is_number = isinstance(labels[index], int | float | np.number) or labels[index] == "Infinity"
        return not is_number, float(labels[index]) if is_number else 0

    return sorted(range(len(labels)), key=place)


def crosses(ax: Axes, x: ArrayLike, y: ArrayLike) -> None:
    """Draws crosses that show on any colour."""
    ax.scatter(x, y, 45, "white", marker="X", edgecolor=BLACK, linewidth=0.6, zorder=3)


def heat_map(
    ax: Axes, xs: Labels, ys: Labels, values: ArrayLike, label: str, numbers: str = "", **style: Any
) -> None:
    """Draws `values[y, x]` as tiles of equal size, with numeric labels rising along both axes.

    Each tile shows its value in the format `numbers`, if one is given.
    """
    columns, rows = axis_order(xs), axis_order(ys)
    values = np.asarray(values, float)[np.ix_(rows, columns)]
    xs = [xs[column] for column in columns]
    ys = [ys[row] for row in rows]
    image = ax.imshow(values, origin="lower", aspect="auto", interpolation="nearest", **style)
    for axis, ticks in ((ax.xaxis, xs), (ax.yaxis, ys)):
        shown = range(0, len(ticks), math.ceil(len(ticks) / 11))
        texts = [f"{tick:g}" if isinstance(tick, float) else literal(tick) for tick in ticks[:: shown.step]]
        axis.set_ticks(shown, texts)
    for y, x in np.argwhere(np.isfinite(values)) if numbers else ():
        ink = "white" if np.asarray(image.norm(values[y]))[x] < 0.55 else "black"
        ax.text(x, y, format(values[y, x], numbers), ha="center", va="center", color=ink, fontsize=7)
    ax.figure.colorbar(image, ax=ax, label=label)


def dot_plot(ax: Axes, groups: Mapping[str, tuple[ArrayLike, str]], label: str, linked: bool = True) -> None:
    """Draws a dot for each replicate and a bar at their mean. `groups` maps a name to its values and its colour.

    NaN stands for too little data. With `linked`, lines join a replicate's dots in groups 1 and 2, 3 and 4, and so on.
    """
    columns = [np.asarray(values, float) for values, _ in groups.values()]
    for place, (values, (_, colour)) in enumerate(zip(columns, groups.values(), strict=True)):
        known = values[np.isfinite(values)]
        if len(known):
            ax.bar(place, known.mean(), 0.6, color=colour, alpha=0.3)
            ax.plot([place] * len(known), known, "o", color=colour)
        else:
            from_bottom = ax.get_xaxis_transform()
            ax.text(place, 0.05, "not enough data", rotation=90, color=GREY, transform=from_bottom)
        if linked and place % 2 and len(values) == len(columns[place - 1]):
            ax.plot([place - 1, place], [columns[place - 1], values], color=GREY, linewidth=0.4, zorder=1)
    longest = max((len(line) for name in groups for line in literal(name).splitlines()), default=0)
    is_crowded = len(groups) > 2 or longest > 16
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    names = [literal(name.replace("\n", " ") if is_crowded else name) for name in groups]
    ax.set_xticks(range(len(groups)), names, fontsize=8, **slanted)
    ax.set(ylabel=label, xlim=(-0.6, len(groups) - 0.4))


def no_data(ax: Axes) -> None:
    ax.text(0.5, 0.5, "not enough data", ha="center", color=GREY, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
