"""Writes a cohort's results: its summary, its tables and its report."""

import itertools
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from coop_analysis.readers.events.session_order import natural
from coop_envs.core.files import read_json, write_json
from coop_studies.animals.behaviour.events_results import class_rows
from coop_studies.animals.cohort.cohort_file import Cohort
from coop_studies.animals.cohort.entries import Labels
from coop_studies.animals.cohort.faults import few
from coop_studies.animals.cohort.findings import group_findings
from coop_studies.animals.cohort.neural_findings import neural_methods, neural_sentences, response_findings
from coop_studies.animals.cohort.sessions import Sessions
from coop_studies.animals.cohort.tables import Gatherer, Row, Tables
from coop_studies.animals.groups import figures
from coop_studies.animals.groups.panels import TEST_COLUMNS, Finding, Scatter
from coop_studies.animals.reports import sentences
from coop_studies.animals.reports.beside import Agents, Comparison, animal_groups
from coop_studies.animals.reports.events_report import report_classes
from coop_studies.animals.reports.quality import report_rasters
from coop_studies.reporting.report import Report
from coop_studies.reporting.tables import write_csv
from coop_studies.work import display

LISTING = "cohort.json"
UNLISTED_FILES = re.compile(r"beside_agents\.(csv|png|pdf)|quality(_\d+)*\.(png|pdf)")
NOTE_COLUMNS = ["pair", "day", "condition", "signal", "analysis", "note"]
MOST_NOTES = 8
UNITS = (
    "An animal's value is its mean over its last days in a condition, up to {days}, and a pair's is the mean of its "
    "animals. First and last days are each at most half of an animal's days. A session with epochs is represented "
    "by its first."
)
FIGURES = (
    "In the figures, large dots and thin lines are pairs, and small dots are animals. Bars and bands around a mean "
    "give the s.e.m. over pairs. Holm p marks a corrected p. A test that is alone in its family needs no correction."
)
HEADLINE_FIGURES = ("first_and_last_trials", "conditions_trials", "epochs_trials", "stimulation")
"""How the names of the figures begin whose tests the report opens with."""


def write_results(
    sessions: Sessions, out: Path, notes: list[str], agents: Agents | None
) -> tuple[Row, list[str]]:
    """Tests the groups and writes the tables and the report. Returns the summary, and the findings to print."""
    cohort = sessions.cohort
    seed = sessions.seed
    tables = Gatherer().gather(sessions.records())
    last_sessions = list(itertools.chain(*tables.last_sessions.values()))
    by_condition = {entry.labels.condition: entry.description for entry in cohort.entries}
    options = {name: (settings.window, settings.shuffles, seed) for name, settings in by_condition.items()}
    tables.classes = class_rows(last_sessions, options)
    findings = group_findings(tables, cohort.comparisons, cohort.settings.last_days)
    listing = {
        "input": str(cohort.source),
        "last_days": cohort.settings.last_days,
        "comparisons": cohort.comparisons,
        "figures": [finding.name for finding in findings],
        "sessions": sessions.listing(),
    }
    write_json(out / LISTING, listing)
    tests = [row for finding in findings for row in finding.rows()]
    write_csv(out / "animals.csv", tables.without_curves(tables.animals))
    write_csv(out / "sessions.csv", tables.without_curves(tables.periods))
    write_csv(out / "notes.csv", pd.DataFrame(tables.notes, columns=NOTE_COLUMNS))
    write_csv(out / "tests.csv", pd.DataFrame(tests, columns=TEST_COLUMNS))
    cued = any(len(session.cue_times) for session in last_sessions)
    headlines = sentences.verdict_findings(tables.classes, cued)
    summary: Row = {
        "notes": notes + _common_notes(tables.notes),
        "simulated": any(entry.description.simulated for entry in cohort.entries),
        "sessions": len(cohort.entries),
        "pairs": len({entry.labels.pair for entry in cohort.entries}),
        "conditions": cohort.conditions,
        "findings": [
            *headlines,
            *_effect_findings(findings),
            *response_findings(findings, tables),
            *neural_sentences(findings),
        ],
        "methods": _methods(cohort, tables, findings, cued, seed),
        "classes": tables.classes,
        "tests": tests,
    }
    comparison = None
    if agents:
        comparison = _beside(tables, cohort.settings.last_days, agents, seed)
        summary["beside_agents"] = comparison.summary
        summary["findings"].append(comparison.finding)
        summary["methods"].append(agents.method)
        headlines.append(comparison.finding)
    _write_report(out, cohort, summary, tables, findings, comparison)
    return summary, headlines


def optional_files(out: Path) -> list[str]:
    """Returns the old result's files that the new one may lack, such as the figure of a condition that is gone."""
    drawn = read_json(out / LISTING)["figures"] if (out / LISTING).exists() else []
    files = {f"{name}.{suffix}" for name in drawn for suffix in ("png", "pdf")}
    return [path.name for path in out.iterdir() if path.name in files or UNLISTED_FILES.fullmatch(path.name)]


def _beside(tables: Tables, last_days: int, agents: Agents, seed: int) -> Comparison:
    """Compares the agents with the animals, which count as in the tests: by the first epochs of their last days."""
    labels = ["pair", "condition"]
    periods = tables.periods[tables.periods["first_epoch"]]
    days = periods.groupby([*labels, "day"], sort=False).mean(numeric_only=True).reset_index()
    late = days.groupby(labels).tail(last_days)
    focal = tables.animals[tables.animals["first_epoch"] & tables.animals["focal"]]
    animals = focal.merge(late[[*labels, "day"]])
    decisions = animals[labels].copy()
    for decision in ("hold", "proceed") if "hold_per_minute" in animals else ():
        correct, failed = animals[f"{decision}_per_minute"], animals[f"failure_to_{decision}_per_minute"]
        decisions[f"{decision}_decisions"] = correct / (correct + failed)
    return Comparison(animal_groups(late, tables.classes, decisions), agents, seed)


def _common_notes(notes: list[Row]) -> list[str]:
    """Returns one of each sort of the sessions' notes, since most differ only in their numbers and their files."""
    sorts: dict[str, list[Row]] = defaultdict(list)
    for row in notes:
        if "analysis" not in row:
            sorts[re.sub(r"\S*\w\.\w\S*|\d+", "", row["note"])].append(row)
    lines = []
    for first, *others in list(sorts.values())[:MOST_NOTES]:
        session = Labels(first["pair"], first["day"], first["condition"], first.get("date", ""))
        lines.append(f"{session}: {first['note']}" + (f" ({len(others)} more like it.)" if others else ""))
    return lines + (["All the sessions' notes are in notes.csv."] if len(sorts) > MOST_NOTES else [])


def _effect_findings(findings: list[Finding]) -> list[str]:
    """Returns a paragraph on trials and coordination for each of learning, conditions, epochs and stimulation."""
    paragraphs: dict[str, list[str]] = defaultdict(list)
    for finding in findings:
        if finding.name.startswith(HEADLINE_FIGURES):
            where = "" if finding.section == "Conditions" else finding.condition
            paragraphs[finding.section] += sentences.effects_finding(finding.rows(), where)
    return [f"{section}. {' '.join(paragraph)}" for section, paragraph in paragraphs.items() if paragraph]


def _methods(cohort: Cohort, tables: Tables, findings: list[Finding], cued: bool, seed: int) -> list[str]:
    descriptions = [entry.description for entry in cohort.entries]
    events = sentences.events_methods(descriptions, cued, map(len, tables.last_sessions.values()), seed)
    tests = f"{UNITS.format(days=cohort.settings.last_days)} {sentences.GROUP_TESTS}"
    if any(isinstance(panel, Scatter) for finding in findings for panel in finding.panels):
        tests += " Correlations are Pearson's, of the pairs' means. A regression's band is its 95% interval."
    return [events, tests, FIGURES, *neural_methods(cohort, tables)]


def _write_report(
    out: Path, cohort: Cohort, summary: Row, tables: Tables, results: list[Finding], beside: Comparison | None
) -> None:
    simulated = "cohort" if summary["simulated"] else None
    with Report(out, f"{'Simulated cohort' if simulated else 'Cohort'}: {cohort.source.name}") as report:
        sentences.report_opening(report, summary["findings"], summary["notes"], summary["methods"], simulated)
        report_classes(report, summary["classes"])
        if beside:
            beside.report(report)
        with display.current().progress("Drawing figures") as show:
            section = None
            for done, finding in enumerate(results, 1):
                if finding.section != section:
                    report.heading(section := finding.section)
                figures.report_finding(report, finding)
                show(done / len(results))
        _sessions(report, cohort, tables.notes)
        if (shown := len(tables.rasters)) < len(cohort.entries):
            report.text(f"The first {shown} sessions follow. sessions.csv has the length of each.")
        report_rasters(report, tables.rasters)


def _sessions(report: Report, cohort: Cohort, notes: list[Row]) -> None:
    """Adds the tables of each pair's days, and of the analyses that were left out for lack of data."""
    days: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for entry in cohort.entries:
        description = entry.description
        has = {"Days": True, "With poses": description.pose, "With epochs": description.epochs}
        for column in (*filter(has.get, has), *(f"Signal {name}" for name in description.signals)):
            days[entry.labels.condition, entry.labels.pair][column].append(entry.labels.day)
    report.heading("What was read")
    rows = []
    for (condition, pair), columns in days.items():
        labels = ({"Condition": condition} if condition else {}) | {"Pair": pair}
        rows.append(labels | {column: _ranges(numbers) for column, numbers in columns.items()})
    report.table(rows, folded=f"The days of each pair, {len(cohort.entries)} sessions in all")
    gaps: dict[str, list[str]] = defaultdict(list)
    for row in notes:
        if "analysis" in row:
            session = Labels(row["pair"], row["day"], row["condition"])
            gaps[row["analysis"]].append(f"{session}, {row['signal']}")
    if gaps:
        ordered = sorted(gaps.items(), key=lambda item: natural(item[0]))
        lacking = [{"Analysis": what, "Signals": len(which), "Which": few(which)} for what, which in ordered]
        report.table(lacking, folded="Left out for lack of data. The reasons are in notes.csv.")


def _ranges(days: list[int]) -> str:
    """Writes sorted days with their consecutive runs shortened, as in "1 to 3, 5"."""
    runs = np.split(days, np.flatnonzero(np.diff(days) != 1) + 1)
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
