"""The report over several seeds of one setting."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from coop_envs.core.files import write_json
from coop_envs.running.run import Run
from coop_envs.scoring.means import defined_mean
from coop_envs.tasks.task import Metric, Task
from coop_studies.measuring.run_scores import scored_episodes
from coop_studies.measuring.seed_intervals import absorbed_counts, seed_interval
from coop_studies.reporting import flags
from coop_studies.reporting.plots import literal, panels
from coop_studies.reporting.population_report import late_part
from coop_studies.reporting.report import Report, interval_text
from coop_studies.reporting.scenarios import UNDEFINED_TEXT
from coop_studies.reporting.tables import write_csv

METHOD = (
    "Intervals are Student's. Where a seed lies at a bound, or seeds are over a quarter of the range apart, they "
    "are Gaffke's for bounded values, which for outcomes of 0 and 1 is the exact binomial interval."
)


def measured_how(task: Task, recipe: str) -> str:
    """Returns the sentence that says how a run of this recipe is scored."""
    if task.population and task.learns_online(recipe):
        return f"Cooperation is the mean over the last {late_part(task.population)} of a run."
    text = f"Scores are means per agent over {scored_episodes(task)} fresh episodes after training."
    if task.episode_metrics:
        text += f" Some metrics describe whole episodes. {UNDEFINED_TEXT} Each run's report counts those."
    return text


def write_overview(out: Path, runs: Sequence[Run], summaries: Sequence[dict[str, Any]]) -> None:
    """Writes the report, `results.csv` and `summary.json` over runs that differ only in their seeds."""
    task = runs[0].task
    headline = {metric.name: metric for metric in task.headline(runs[0].recipe)}
    flag = flags.flag_of(task)
    results = pd.DataFrame(summaries).filter([*headline, *([flags.column(flag)] if flag else [])])
    results = results.astype(dict.fromkeys(headline, float))
    results.insert(0, "seed", [run.seed for run in runs])
    write_csv(out / "results.csv", results)
    means = {name: defined_mean(results[name].to_numpy()) for name in headline}
    game, players, _ = runs[0].resolved()
    population = task.population if runs[0].online else None
    played = population.how_played(game, players) if population else []
    absorbed = absorbed_notes(results["cooperation"]) if population else []
    with Report(out, f"{task.name}: {len(runs)} seeds") as report:
        report.text(" ".join([measured_how(task, runs[0].recipe), *played, METHOD]))
        intervals = {name: seed_interval_text(results[name], metric) for name, metric in headline.items()}
        report.table(
            {"Measure": name, "Mean": mean, "95% interval over seeds": intervals[name]}
            for name, mean in means.items()
        )
        report.warnings([*game.warnings(), *flags.flag_notes(task, summaries), *absorbed])
        report.warnings(undefined_notes(task, results))
        figure, axes = panels(1, len(headline))
        for run in runs:
            metrics = pd.read_csv(run.folder / "metrics.csv")
            for ax, name in zip(axes, headline, strict=True):
                ax.plot(metrics["iteration"], metrics[name], linewidth=0.8, alpha=0.8)
                ax.set(xlabel="Iteration", ylabel=literal(headline[name].label))
        report.figure("learning_curves", figure, "Training, with one line for each seed.")
        report.text("Each seed has its own folder, with its own report.")
        report.table(results.to_dict("records"))
        report.settings(runs[0].settings | (population.rule_parameters(players) if population else {}))
    write_json(out / "summary.json", {name: None if np.isnan(mean) else mean for name, mean in means.items()})


def seed_interval_text(values: ArrayLike, metric: Metric) -> str:
    """Returns the 95% interval of the metric's mean over seeds as a table shows it, or why there is none."""
    defined = np.count_nonzero(~np.isnan(values))
    if not defined:
        return "undefined"
    interval = seed_interval(values, metric)
    text = "all seeds agree" if interval is None and defined > 1 else interval_text(interval)
    return text if defined == np.size(values) else f"{text}, in {defined} of {np.size(values)} seeds"


def undefined_notes(task: Task, results: pd.DataFrame) -> list[str]:
    """Returns a note on each metric that some runs, the rows of `results`, left undefined in all their episodes."""
    lacking = results.filter([metric.name for metric in task.episode_metrics]).isna().sum()
    return [
        f"{name} is undefined in every episode of {count} of the {len(results)} runs, which its means leave out."
        for name, count in lacking[lacking > 0].items()
    ]


def absorbed_notes(cooperation: ArrayLike) -> list[str]:
    """Returns a note on the runs that ended in all or nothing, if any did."""
    extinct, fixed = absorbed_counts(cooperation)
    runs = np.size(cooperation)
    note = (
        f"Cooperation was extinct in {extinct} of {runs} runs ({extinct / runs:.1%}), and complete in {fixed} "
        f"({fixed / runs:.1%}), throughout the late window. Means over seeds include these runs."
    )
    return [note] if extinct or fixed else []
