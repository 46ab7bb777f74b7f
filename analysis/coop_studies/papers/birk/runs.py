"""The figures of a group run's report."""

from typing import Any

import numpy as np
import pandas as pd

from coop_envs.group_pd import Society
from coop_envs.group_pd.settings import Game, Players
from coop_envs.running.run import Run
from coop_studies.papers.birk.figures import favourites_over_time
from coop_studies.reporting.plots import panels
from coop_studies.reporting.population_report import bin_means
from coop_studies.reporting.report import Report

PAPERS_LEVEL = 0.8


def add_to_report(report: Report, run: Run, simulation: Any) -> None:
    """Adds the figure of a society's cooperation and favourite strategies over time."""
    society = simulation.population
    metrics = pd.read_csv(run.folder / "metrics.csv")
    edges = np.unique(np.linspace(0, society.steps, 401).astype(int))
    if (society.game, society.players) == (Game(), Players()) and simulation.final_cooperation < PAPERS_LEVEL:
        report.text(
            "This run has the paper's game, strategies and plain roulette wheel, and ends below the paper's "
            f"level of {PAPERS_LEVEL:.0%} or more. `coop reproduce group-pd` sets this wheel beside a sharp one."
        )
    figure, (levels, favourites) = panels(1, 2, width=4.6, height=3)
    levels.plot(edges[1:], bin_means(simulation.cooperation, edges), linewidth=0.9)
    levels.set(xlabel="Time step", ylabel="Cooperation", ylim=(0, 1))
    first = Society(society.game, society.players, run.seed).measures()
    shares = np.vstack([list(first.values()), metrics[list(first)]])
    favourites_over_time(favourites, np.r_[0, metrics["step"]], shares, society.strategy_names)
    figure.legend(loc="outside right center", reverse=True)
    report.figure("learning_curves", figure, "(a) The mean level. (b) Which strategy the agents prefer most.")
