"""The cross-play matrix in a report, which shows each agent's return beside each partner."""

import numpy as np
import pandas as pd

from coop_studies.measuring.cross_play import CrossPlay
from coop_studies.reporting.plots import heat_map, literal, panels
from coop_studies.reporting.report import Report, estimate_text
from coop_studies.reporting.tables import write_csv

MOST_TABULATED = 12


def add_cross_play(report: Report, cross_play: CrossPlay) -> None:
    """Adds the matrix to a report as a figure and a table, and writes `cross_play.csv`."""
    names, estimates, played, count, steps = cross_play
    matrix = estimates[..., 0]
    is_scaled = steps != played.max_cycles
    unit = f"{steps} steps" if is_scaled else "episode"  # which may end early
    pairs = pd.MultiIndex.from_product([names, names], names=["agent", "partner"])
    columns = [f"return_per_{unit}".replace(" ", "_"), "low", "high"]
    table = pd.DataFrame(estimates.reshape(-1, 3), pairs, columns).reset_index()
    write_csv(report.folder / "cross_play.csv", table)
    report.heading("Cross-play")
    if np.isnan(matrix).all():
        report.text("The seats differ, and these agents make no team that has an agent for each.")
        return

    side = min(3 + 0.3 * len(names), 9)
    figure, (ax,) = panels(1, 1, width=side + 1, height=side)
    digits = ".0f" if np.nanmax(matrix) - np.nanmin(matrix) > 10 or len(names) > 12 else ".1f"
    heat_map(ax, names, names, matrix, f"Return per {unit}", numbers=digits if len(names) <= 24 else "")
    labels = [literal(name[-28:]) for name in names]
    ax.set_xticks(range(len(names)), labels, rotation=90, fontsize=min(8, 400 / len(names)))
    ax.set_yticks(range(len(names)), labels, fontsize=min(8, 400 / len(names)))
    ax.invert_yaxis()
    ax.set(xlabel="Partner", ylabel="Agent")
    scaled = f", scaled to {steps}" if is_scaled else ""
    seating = (
        "The partner takes every other seat. On the diagonal an agent plays with a copy of itself."
        if played.symmetric
        else "The seats differ, so the agent keeps its own, and joins the partner's team. A square is empty if that "
        "team lacks an agent for one of the other seats."
    )
    length = f"{count} episodes of up to {played.max_cycles} steps{scaled}"
    report.figure("cross_play", figure, f"Each agent's return beside each partner, in {length}. {seating}")
    if len(names) > MOST_TABULATED:
        report.text("Each return's 95% interval is in cross_play.csv.")
        return
    rows = [{"Agent": name} for name in names]
    for agent, partner in np.ndindex(matrix.shape):
        mean, low, high = estimates[agent, partner].tolist()
        rows[agent][f"Beside {names[partner]}"] = "" if np.isnan(mean) else estimate_text(mean, (low, high))
    report.table(rows, folded="The returns with their 95% intervals")
