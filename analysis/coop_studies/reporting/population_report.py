"""The summary and report of a run whose players learned online."""

import math
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.population.population import Population
from coop_envs.population.settling import is_level
from coop_envs.running.run import Run
from coop_envs.running.simulation import Simulation
from coop_studies.reporting.flags import flag_notes
from coop_studies.reporting.report import AddToReport, Report


def write_report(run: Run, add_to_report: AddToReport) -> dict[str, Any]:
    """Writes the report into the run's folder, and returns the summary. `add_to_report` draws the task's figures."""
    assert run.task.population
    simulation = Simulation.load(run.task.population, run.folder)
    population = simulation.population
    game, players, _ = (
        run.resolved()
    )  # unlike the stored population's, these may load rules and name a graph's file
    summary = simulation.summary()
    with Report(run.folder, f"{run.task.name}: recipe {run.recipe}, seed {run.seed}") as report:
        report.text(f"{population.size:,} players, {population.steps:,} steps. {_course(simulation)}")
        if played := population.how_played(game, population.players):
            report.text(" ".join(played))
        idle = population.idle_settings(population.players)
        report.warnings([*game.warnings(), *idle, *flag_notes(run.task, [summary])])
        summary |= add_to_report(report, run, simulation) or {}
        report.table(({"Measure": name, "Value": value} for name, value in summary.items()), folded="Summary")
        parameters = population.rule_parameters(players)
        report.settings(run.settings | parameters)
    return summary | {
        key: value for key, value in {"rule_parameters": parameters, "notes": idle}.items() if value
    }


def late_part(population: type[Population]) -> str:
    """Returns the word for the last share of a run, over which its cooperation is averaged."""
    return {0.2: "fifth", 0.1: "tenth"}.get(population.late_share, f"{population.late_share:.0%}")


def _course(simulation: Simulation[Any]) -> str:
    """Returns sentences that compare the cooperation at the end of a run with that before and at the start."""
    series = simulation.cooperation
    fraction = late_part(type(simulation.population))
    length = math.ceil(len(series) * simulation.population.late_share)
    text = f"Cooperation over the last {fraction} of the run: {simulation.final_cooperation:.3f}."
    if simulation.absorbed_at is not None:
        return f"{text} It was absorbed at step {simulation.absorbed_at:,}, after which nothing could change."
    if len(series) < 3 * length:
        return text
    before, first = series[-2 * length : -length].mean(), series[:length].mean()
    text += f" Over the {fraction} before it was {before:.3f}, and over the first {first:.3f}."
    return text if is_level(series, length) else f"{text} It had not settled."


def bin_means(series: Array, edges: Array) -> Array:
    """Returns the mean of the series between each two neighbouring edges, which are indices."""
    return np.asarray(np.add.reduceat(series, edges[:-1]) / np.diff(edges))
