"""The look that all figures share."""

import string
from typing import Any

from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, AMBER, BLACK, GREY = COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7"),
    *("#56b4e9", "#e69f00", "#000000", "#888888"),
)

STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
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
    """A figure of lettered panels, each `width` by `height` inches."""
    figure = Figure((width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    if len(axes) > 1:
        for ax, letter in zip(axes, string.ascii_lowercase, strict=False):
            ax.set_title(letter, loc="left", fontweight="bold", fontsize=11)
    return figure, axes


def literal(text: object) -> str:
    """A user's text as a label, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")
