"""The files and the report of the analysis of agents that suits any task."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from coop_studies.measuring.agent_analysis import Ablation, AgentAnalysis, Subject
from coop_studies.reporting.plots import BLUE, GREY, curve, literal, panels
from coop_studies.reporting.report import Report
from coop_studies.reporting.scenarios import UNDEFINED_TEXT
from coop_studies.reporting.tables import write_csv

TUNING_CAPTION = (
    "The share of units whose correlation with each variable lies outside the central 95% of circular "
    "shifts within the episodes. About 5% do so by chance (dotted). A unit that keeps time correlates "
    "with any variable that rises or falls over an episode."
)


def write_analysis(out: Path, subject: Subject, analysis: AgentAnalysis) -> dict[str, Any]:
    """Writes the recording, the tables and the report into `out`, and returns the summary."""
    task, plan = subject.task, subject.scenario_plan
    recording, seats, scores, units, ablation, gaps = analysis
    if subject.recording is None:
        recording.save(out / "recording.safetensors")
    recording.to_matlab(out / "recording.mat")
    write_csv(out / "steps.csv", recording.to_table())
    with Report(out, f"Inside the agents: {subject.label}") as report:
        episodes, steps = len(recording.action), recording.game.max_cycles
        report.text(f"{episodes} episodes of up to {steps} steps of {task.name}.")
        report.warnings(subject.notes)
        if plan:
            scenario = plan.training.scenario
            others = f"the background of the scenario {scenario}" if scenario else "their co_players"
            report.text(
                f"As in training, the agents play among {others}. "
                f"All that follows is of their own seats: {', '.join(f'agent_{seat}' for seat in seats)}."
            )
        shown = {name: "undefined" if np.isnan(mean) else mean for name, mean in scores.items()}
        report.table({"Per agent and episode": m.label, "Mean": shown[m.name]} for m in task.all_metrics)
        if task.episode_metrics:
            report.text(f"Some metrics describe whole episodes. {UNDEFINED_TEXT}")
        if len(units):
            write_csv(out / "units.csv", units)
            report.figure("tuning", _tuning_figure(units), TUNING_CAPTION, vector=True)
        if ablation:
            _add_ablation(report, ablation)
        if gaps:
            report.heading("Left out")
            report.table({"Analysis": what, "Why": why} for what, why in gaps.items())
        report.settings(recording.game.as_json())
    return {name: None if np.isnan(mean) else mean for name, mean in scores.items()} | {
        "not_enough_data": gaps
    }


def _tuning_figure(units: pd.DataFrame) -> Figure:
    """Draws the share of each agent's units that follow each variable."""
    shares = units.assign(tuned=units["sign"] != 0).pivot_table("tuned", "variable", "agent", sort=False)
    figure, (ax,) = panels(1, 1, width=5, height=1.2 + 0.3 * len(shares))
    for index, agent in enumerate(shares):
        offset = 0.2 * (index - (shares.shape[1] - 1) / 2)  # so that equal shares do not hide each other
        ax.plot(shares[agent], np.arange(len(shares)) + offset, "o", markersize=4, label=f"agent_{agent}")
    ax.axvline(0.05, color=GREY, linestyle=":")
    ax.set_yticks(range(len(shares)), map(literal, shares.index))
    ax.set(xlabel="Share of units", xlim=(-0.03, 1.03), ylim=(len(shares) - 0.5, -0.5))
    figure.legend(loc="outside right center")
    return figure


def _add_ablation(report: Report, ablation: Ablation) -> None:
    """Writes `ablation.csv`, and adds the figure of the return against the number of silenced units."""
    seat, counts, tuned, controls = ablation
    table = pd.DataFrame({"count": counts, "action_units": tuned, "random_units": np.mean(controls, axis=0)})
    write_csv(report.folder / "ablation.csv", table)
    figure, (ax,) = panels(1, 1, width=4.6, height=3)
    ax.plot(counts, tuned, "o-", color=BLUE, label="Most correlated with its actions")
    curve(ax, counts, controls, color=GREY, label="Random")
    ax.set(xlabel=f"Units silenced in agent_{seat}", ylabel="Its return")
    figure.legend(loc="outside upper center", ncols=2)
    draws = len(controls)
    caption = f"All points play the same episodes. The band is the 95% interval over {draws} random draws."
    report.figure("ablation", figure, caption, vector=True)
