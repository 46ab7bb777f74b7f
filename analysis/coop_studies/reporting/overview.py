"""The report over several seeds of one setting."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from coop_analysis import mean_interval
from coop_envs.core.files import write_json
from coop_envs.running.run import Run
from coop_envs.tasks.task import Metric, Task
from coop_studies.measuring.run_scores import EPISODES
from coop_studies.measuring.seed_intervals import absorbed_counts, seed_interval
from coop_studies.reporting import flags
from coop_studies.reporting.plots import literal, panels
from coop_studies.reporting.population_report import late_part
from coop_studies.reporting.report import Report, interval_text
from coop_studies.reporting.tables import write_csv

METHOD = (
    "Intervals are Student's. Where a seed lies at a bound, or seeds are over a quarter of the range apart, they "
    "are Gaffke's for bounded values, which for outcomes of 0 and 1 is the exact binomial interval."
)


def measured_how(task: Task, recipe: str) -> str:
    """Returns the sentence that says how a run of this recipe is scored."""
    if task.population and task.learns_online(recipe):
        return f"Cooperation is the mean over the last {late_part(task.population)} of a run."
    return f"Scores are means per agent over {EPISODES} fresh episodes after training."


def write_overview(out: Path, runs: Sequence[Run], summaries: Sequence[dict[str, Any]]) -> None:
    """Writes the report, `results.csv` and `summary.json` over runs that differ only in their seeds."""
    task = runs[0].task
    headline = {metric.name: metric for metric in task.headline(runs[0].recipe)}
    flag = flags.flag_of(task)
    results = pd.DataFrame(summaries).filter([*headline, *([flags.column(flag)] if flag else [])])
    results.insert(0, "seed", [run.seed for run in runs])
    write_csv(out / "results.csv", results)
    means = {name: mean_interval(results[name]).value for name in headline}
    game, players, _ = runs[0].resolved()
    population = task.population if runs[0].online else None
    played = population.how_played(players) if population else []
    absorbed = absorbed_notes(results["cooperation"]) if population else []
    with Report(out, f"{task.name}: {len(runs)} seeds") as report:
        report.text(" ".join([measured_how(task, runs[0].recipe), *played, METHOD]))
        intervals = {name: seed_interval_text(results[name], metric) for name, metric in headline.items()}
        report.table(
            {"Measure": name, "Mean": mean, "95% interval over seeds": intervals[name]}
            for name, mean in means.items()
        )
        report.warnings([*game.warnings(), *flags.flag_notes(task, summaries), *absorbed])
        figure, axes = panels(1, len(headline))
        for run in runs:
            metrics = pd.read_csv(run.folder / "metrics.csv")
            for ax, name in zip(axes, headline, strict=True):
                ax.plot(metrics["iteration"], metrics[name], linewidth=0.8, alpha=0.8)
                ax.set(xlabel="Iteration", ylabel=literal(headline[name].label))
        report.figure("learning_curves", figure, "Training, with one line for each seed.")
        report.text("Each seed has its own folder, with its own report.")
        report.table(results.to_dict("records"))
        report.settings(runs[0].settings)
    write_json(out / "summary.json", means)


def seed_interval_text(values: ArrayLike, metric: Metric) -> str:
    """Returns the 95% interval of the metric's mean over seeds as a table shows it, or why there is none."""
    interval = seed_interval(values, metric)
    return "all seeds agree" if interval is None and np.size(values) > 1 else interval_text(interval)


def absorbed_notes(cooperation: ArrayLike) -> list[str]:
    """Returns a note on the runs that ended in all or nothing, if any did."""
    extinct, fixed = absorbed_counts(cooperation)
    runs = np.size(cooperation)
    note = (
        f"Cooperation was extinct in {extinct} of {runs} runs ({extinct / runs:.1%}), and complete in {fixed} "
        f"({fixed / runs:.1%}), throughout the late window. Means over seeds include these runs."
    )
    return [note] if extinct or fixed else []
