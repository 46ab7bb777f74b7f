"""`coop analyze` for animals: an event table, or a TOML file that describes a session."""

from pathlib import Path
from typing import Any

import pandas as pd

from coop_analysis.segments import FEWEST_EVENTS
from coop_studies.animals.behaviour.events_results import EventResults
from coop_studies.animals.loading.description import Description
from coop_studies.animals.loading.experiment import Experiment
from coop_studies.animals.reports.beside import Agents, Comparison, animal_groups
from coop_studies.animals.reports.events_report import event_findings, event_methods, report_events
from coop_studies.animals.reports.neural_report import report_signal, signal_findings, signal_methods
from coop_studies.animals.reports.pose_report import report_poses
from coop_studies.animals.reports.quality import report_quality
from coop_studies.animals.reports.sentences import report_opening, response_note
from coop_studies.animals.results import SessionResults, analyze_session
from coop_studies.reporting.report import Report
from coop_studies.reporting.tables import write_csv
from coop_studies.work import display


def analyze_animals(
    source: Path, description: Description, out: Path, agents: Agents | None, seed: int, in_cohort: str | None
) -> dict[str, Any]:
    """Analyses a session or a table of sessions, writes its report and tables to `out`, and returns its summary.

    `in_cohort` is the name of a cohort's session, which need not have each type of event that the others have.
    """
    experiment = Experiment(description, source.parent)
    if not in_cohort:
        experiment.check_types()
    events = EventResults(experiment, seed)
    experiment.notes += events.notes
    results = analyze_session(experiment, seed, display.current().progress)
    summary = {**events.summary, **results.summary}
    findings = event_findings(events)
    methods = [event_methods(events, seed)]
    for name, signal in results.signals.items():
        findings += signal_findings(name, signal)
    if results.signals:
        findings.append(response_note(description))
        methods.append(signal_methods(description))
    comparison = None
    if agents:
        animals = animal_groups(events.last_sessions, events.verdicts, _decisions_and_variance(results))
        comparison = Comparison(animals, agents, seed)
        summary["beside_agents"] = comparison.summary
        findings.append(comparison.finding)
        methods.append(agents.method)
    title = f"{'Simulated animals' if description.simulated else 'Animals'}: {in_cohort or source.name}"
    with Report(out, title) as report:
        simulated = "session" if description.simulated else None
        report_opening(report, findings, summary["notes"], methods, simulated)
        report_quality(report, experiment)
        report_events(report, events)
        if comparison:
            comparison.report(report)
        if results.pose:
            report_poses(report, results.pose)
        for number, (name, signal) in enumerate(results.signals.items()):
            report_signal(report, name, number, signal)
        if results.signals:
            write_csv(report.folder / "cells.csv", results.cell_table)
    return summary | {"findings": findings, "methods": methods}


def _decisions_and_variance(results: SessionResults) -> pd.DataFrame:
    """Returns a row for each animal and epoch, with the measures of poses and signals that agents have too."""
    experiment = results.experiment
    rows = []
    for counts in results.pose.decisions if results.pose else ():
        row = {"condition": counts.get("epoch", experiment.session.condition)}
        for decision in ("hold", "proceed"):
            correct = counts[decision]
            total = correct + counts[f"failure to {decision}"]
            row[f"{decision}_decisions"] = correct / total if total >= FEWEST_EVENTS else None
        rows.append(row)
    for signal in results.signals.values():
        periods = signal.summary["variance"]
        by_epoch = {row["period"]: row for row in periods}
        if not experiment.description.epochs:
            by_epoch = {"": periods[0]} if periods else {}
        for epoch in by_epoch.keys() & experiment.epochs:
            # The agents have the paper's measures alone.
            variance = by_epoch[epoch]
            row = {"condition": epoch or experiment.session.condition, "unique_self": variance.get("self")}
            rows.append(row | {"unique_partner": variance.get("partner_uncontrolled")})
    return pd.DataFrame(rows).assign(pair=experiment.session.pair)
