"""The cross-play matrix in a report."""

import numpy as np
import pandas as pd

from coop_studies.measuring.cross_play import CrossPlay
from coop_studies.reporting.plots import heat_map, literal, panels
from coop_studies.reporting.report import Report, interval_text, number_text
from coop_studies.reporting.tables import write_csv

MOST_TABULATED = 12


def add_cross_play(report: Report, cross_play: CrossPlay) -> None:
    """Adds the matrix to a report as a figure and a table, and writes `cross_play.csv`."""
    names, cells, played, count, steps = cross_play
    matrix = cells[..., 0]
    is_scaled = steps != played.max_cycles
    unit = f"{steps} steps" if is_scaled else "episode"  # which may end early
    pairs = pd.MultiIndex.from_product([names, names], names=["agent", "partner"])
    columns = [f"return_per_{unit}".replace(" ", "_"), "low", "high"]
    write_csv(
        report.folder / "cross_play.csv", pd.DataFrame(cells.reshape(-1, 3), pairs, columns).reset_index()
    )
    report.heading("Cross-play")
    if np.isnan(matrix).all():
        report.text("The seats differ, and these agents make no team that has an agent for each.")
        return

    side = min(3 + 0.3 * len(names), 9)
    figure, (ax,) = panels(1, 1, width=side + 1, height=side)
    numbers = (
        ""
        if len(names) > 24
        else ".0f"
        if np.nanmax(matrix) - np.nanmin(matrix) > 10 or len(names) > 12
        else ".1f"
    )
    heat_map(ax, names, names, matrix, f"Return per {unit}", numbers=numbers)
    labels = [literal(name[-28:]) for name in names]
    ax.set_xticks(range(len(names)), labels, rotation=90, fontsize=min(8, 400 / len(names)))
    ax.set_yticks(range(len(names)), labels, fontsize=min(8, 400 / len(names)))
    ax.invert_yaxis()
    ax.set(xlabel="Partner", ylabel="Agent")
    scaled = f", scaled to {steps}" if is_scaled else ""
    seating = (
        "The partner takes every other seat. On the diagonal an agent plays with a copy of itself."
        if played.symmetric
        else "The seats differ, so the agent keeps its own, and joins the partner's team. A cell is empty if that "
        "team lacks an agent for one of the other seats."
    )
    caption = (
        f"Each agent's return beside each partner, in {count} episodes of up to {played.max_cycles} steps"
    )
    report.figure("cross_play", figure, f"{caption}{scaled}. {seating}")
    if len(names) > MOST_TABULATED:
        report.text("Each cell's 95% interval is in cross_play.csv.")
        return
    report.table(
        (
            {"Agent": name}
            | {f"Beside {partner}": _cell_text(*cell) for partner, cell in zip(names, row, strict=True)}
            for name, row in zip(names, cells.tolist(), strict=True)
        ),
        folded="The cells with their 95% intervals",
    )


def _cell_text(mean: float, low: float, high: float) -> str:
    return "" if np.isnan(mean) else f"{number_text(mean)} ({interval_text((low, high))})"
