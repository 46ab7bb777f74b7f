"""The figures of a lattice run's report."""

from typing import Any

import numpy as np
import pandas as pd

from coop_envs.lattice_pd import RULES
from coop_envs.lattice_pd.measures import measure_names
from coop_envs.running.run import Run
from coop_studies.papers.sheng.figures import GAP, state_bars
from coop_studies.reporting.plots import literal, panels
from coop_studies.reporting.population_report import bin_means
from coop_studies.reporting.report import Report
from coop_studies.reporting.snapshots import strip

MOST_RULES = 4
WITHOUT_TABLES = [name for name, rule in RULES.items() if not rule.states]


def add_to_report(report: Report, run: Run, simulation: Any) -> None:
    """Adds the figures of a lattice's cooperation, its rules and their preferences, and a picture of its last step."""
    lattice = simulation.population
    metrics = pd.read_csv(run.folder / "metrics.csv")
    # These bins look equally wide on a logarithmic axis.
    edges = np.unique(np.r_[0, np.geomspace(1, len(simulation.cooperation), 150).round().astype(int)])
    four_neighbours = lattice.game.graph is None and lattice.game.neighbourhood == "von_neumann"
    # Not by `rule_names`: a user's rule may have a built-in one's name, and states of its own.
    learning = [rule for rule in lattice.players.rules if rule not in WITHOUT_TABLES]
    has_tables = four_neighbours and learning[:1] == ["q_learning"] and len(lattice.learners) > 0
    figure, axes = panels(1, 2 + has_tables, height=3.4)
    axes[0].semilogx(edges[1:], bin_means(simulation.cooperation, edges))
    axes[0].set(xlabel="Step", ylabel="Cooperation", ylim=(0, 1.02))
    for name, label in _labels(lattice.rule_names).items():
        if name in metrics:
            axes[1].plot(metrics["step"], metrics[name], ".-", label=literal(label))
    axes[1].set(xlabel="Step", ylabel="Share", ylim=(0, 1.02), xlim=(0, None))
    axes[1].locator_params("x", nbins=4)
    axes[1].legend(loc="upper center", bbox_to_anchor=(0.5, -0.25))
    caption = (
        "(a) Cooperation, averaged in bins. (b) At the end of each iteration: the players by rule, and the "
        "share of neighbours whose actions differ."
    )
    if len(lattice.rule_names) > MOST_RULES:
        caption += f" It has the first {MOST_RULES} rules, and metrics.csv has all."
    if has_tables:
        state_bars(axes[2], np.diff(lattice.q_tables[lattice.learners])[None, ..., 0].mean(axis=1))
        axes[2].set_ylabel(GAP)
        caption += " (c) What the learners prefer at the end: above 0, to cooperate."
    report.figure("learning_curves", figure, caption)
    caption = "The last step. For a strip of earlier steps, use coop render with a .pdf or with --snapshots."
    report.figure("players", strip({lattice.steps: lattice.snapshot()}), caption, vector=True, zoom=1.5)


def _labels(rule_names: list[str]) -> dict[str, str]:
    """Returns the legend's label for each column of `metrics.csv` that is drawn."""
    count = len(rule_names)
    names = measure_names(rule_names)
    labels = {}
    for rule, share, cooperation in zip(rule_names[:MOST_RULES], names[:count], names[count:], strict=False):
        labels[str(cooperation)] = f"Cooperation of {rule}"
        if share and count > 1:
            labels[share] = f"Share of {rule}"
    return labels | {"unlike_neighbours": "Unlike neighbours"}
