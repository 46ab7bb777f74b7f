"""`coop analyze` for animals: an event table, or a TOML file that describes a session."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coop_analysis.segments import FEWEST_EVENTS
from coop_studies.animals.description import Description
from coop_studies.animals.events_report import report_events
from coop_studies.animals.experiment import Experiment
from coop_studies.animals.neural import NeuralStudy
from coop_studies.animals.neural_report import cell_table, report_signal
from coop_studies.animals.pose_report import report_poses
from coop_studies.plots import BLUE, ORANGE, dot_plot, panels
from coop_studies.report import Report
from coop_studies.tables import write_csv


def analyze_animals(
    source: str, description: Description, folder: Path, out: Path, agents: str | None, seed: int
) -> dict[str, Any]:
    experiment = Experiment(description, folder)
    beside = _measure_agents(agents, seed) if agents else None
    with Report(
        out, f"{'Simulated animals' if description.simulated else 'Animals'}: {Path(source).name}"
    ) as report:
        if description.simulated:
            report.text(
                "This session is simulated. Its effects were planted, and say nothing about real animals.",
                True,
            )
        for note in experiment.notes:
            report.text(note, warning=True)
        summary = {
            **report_events(report, experiment, seed),
            "notes": experiment.notes,
            "simulated": description.simulated,
        }
        if experiment.tracking:
            summary["pose"] = report_poses(report, experiment, experiment.tracking, seed)
        studies = {name: NeuralStudy(experiment, signal, seed) for name, signal in experiment.signals.items()}
        if studies:
            summary["signals"] = {
                name: report_signal(report, name, n, studies[name]) for n, name in enumerate(studies)
            }
            write_csv(
                out / "cells.csv", pd.concat(cell_table(name, study) for name, study in studies.items())
            )
        if beside is not None:
            _side_by_side(report, summary, beside, str(agents), bool(description.epochs))
    return summary


def _measure_agents(source: str, seed: int) -> list[dict[str, Any]]:
    from coop_envs.nose_poke import load_agents, record
    from coop_studies.nose_poke.analyze import stages
    from coop_studies.nose_poke.measures import measure

    place, game = stages(source)[-1]
    agents, game = load_agents(place), game.changed({"max_cycles": 500})
    return [
        measure(record(agents[first : first + 2], game=game, seed=seed), seed)
        for first in range(0, len(agents), 2)
    ]


def _side_by_side(
    report: Report, summary: dict[str, Any], pairs: list[dict[str, Any]], name: str, epochs: bool
) -> None:
    """The animals' values are those of their first epoch, where they have epochs."""
    rows = summary.get("pose", {}).get("decisions", [])
    choices = [row for row in rows if row.get("epoch") == rows[0].get("epoch")]
    sessions = summary["sessions"][: 1 if epochs else None]
    animals = {key: [session[key] for session in sessions] for key in ("ratio", "index")}
    for kind in ("hold", "proceed") if choices else ():
        counts = [(row[kind], row[kind] + row[f"failure to {kind}"]) for row in choices]
        animals[f"{kind}_decisions"] = [right / faced for right, faced in counts if faced >= FEWEST_EVENTS]
    variances = [own["variance"][0] for own in summary.get("signals", {}).values() if own["variance"]]
    animals |= {
        f"unique_{who}": [row.get(who) for row in variances] for who in ("self", "partner") if variances
    }
    figure, axes = panels(1, len(animals), width=1.8, height=2.8)
    for ax, (key, values) in zip(axes, animals.items(), strict=True):
        groups = {
            "Animals": (np.array(values, float), ORANGE),
            "Agents": (np.array([p.get(key, np.nan) for p in pairs]), BLUE),
        }
        dot_plot(ax, groups, key.replace("_", " ").capitalize(), linked=False)
    report.heading(f"Beside the agents of {name}")
    report.figure(
        "beside_agents",
        figure,
        (f"The animals' values are from the epoch {sessions[0]['condition']}. " if epochs else "")
        + "A dot is a session (ratio, index), an animal (decisions), a signal (variance) or a pair of agents. "
        "The two have their own windows and definitions of a decision, so compare directions and not sizes.",
        vector=True,
    )
