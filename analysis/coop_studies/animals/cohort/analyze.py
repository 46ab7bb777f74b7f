"""A cohort from its file to its report. A folder that is resumed follows whatever has changed."""

import itertools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coop_analysis.shifts import ALPHA
from coop_envs.core.files import read_json, write_json
from coop_studies.animals.cohort.cohort_file import Cohort
from coop_studies.animals.cohort.sessions import Sessions
from coop_studies.store import extensions, folders
from coop_studies.work.workers import Workers

if TYPE_CHECKING:
    from coop_studies.animals.cohort.tables import Tables
    from coop_studies.animals.reports.beside import Agents, Comparison

LISTING = "cohort.json"
UNLISTED_FILES = re.compile(r"beside_agents\.(csv|png|pdf)|quality(_\d+)*\.(png|pdf)")


def analyze_cohort(
    cohort: Cohort, out: Path, seed: int, resume: bool, workers: Workers, agents: "Agents | None" = None
) -> list[str]:
    """Analyses the sessions that are new, writes the results to `out`, and returns the lines that say what was done."""
    # The settings are no part of it, since they may change: each job's name follows from its own.
    manifest = {"command": "analyze cohort", "task": "animals", "seed": seed}
    folders.check(out, manifest, resume, growable=())
    sessions = Sessions(cohort, out, seed)
    notes = cohort.notes + sessions.check(workers)
    with folders.claim(out, manifest, resume) as work:
        sessions.run(workers)
        extensions.retire(work, _optional_files(out))
        summary, headlines = _write_results(sessions, work, notes, agents)
        write_json(work / "summary.json", summary)
    tested = [row["p_corrected"] for row in summary["tests"] if row["p_corrected"] is not None]
    new = len(sessions.waiting)
    return [
        f"Pairs: {summary['pairs']}. Sessions: {summary['sessions']}, with {new} analysed now and "
        f"{summary['sessions'] - new} kept from before.",
        *headlines,
        f"Tests: {len(tested)}, with a corrected p of {ALPHA} or less in {sum(p <= ALPHA for p in tested)}, and "
        f"{len(summary['tests']) - len(tested)} more with too little data. Table: {out / 'tests.csv'}",
    ]


def _write_results(
    sessions: Sessions, out: Path, notes: list[str], agents: "Agents | None"
) -> tuple[dict[str, Any], list[str]]:
    """Tests the groups and writes the tables and the report. Returns the summary, and the findings to print."""
    from coop_studies.animals.behaviour.events_results import class_rows
    from coop_studies.animals.cohort import neural_findings, report
    from coop_studies.animals.cohort.findings import group_findings
    from coop_studies.animals.cohort.tables import Gatherer
    from coop_studies.animals.reports.sentences import verdict_findings

    cohort = sessions.cohort
    seed = sessions.seed
    gathered = Gatherer()
    tables = gathered.gather(sessions.records())
    last_sessions = list(itertools.chain(*gathered.last_sessions.values()))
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
    report.write_tables(out, tables, gathered.notes, findings)
    cued = any(len(session.cue_times) for session in last_sessions)
    headlines = verdict_findings(tables.classes, cued)
    methods = report.cohort_methods(cohort, gathered, findings, cued, seed)
    summary: dict[str, Any] = {
        "notes": notes + report.common_notes(gathered.notes),
        "simulated": any(entry.description.simulated for entry in cohort.entries),
        "sessions": len(cohort.entries),
        "pairs": len({entry.labels.pair for entry in cohort.entries}),
        "conditions": cohort.conditions,
        "findings": headlines + report.effect_findings(findings) + neural_findings.neural_sentences(findings),
        "methods": methods + neural_findings.neural_methods(cohort, tables),
        "classes": tables.classes,
        "tests": [row for finding in findings for row in finding.rows()],
    }
    comparison = None
    if agents:
        comparison = _beside(tables, cohort.settings.last_days, agents, seed)
        summary["beside_agents"] = comparison.summary
        summary["findings"].append(comparison.finding)
        summary["methods"].append(agents.method)
        headlines.append(comparison.finding)
    report.write_report(out, cohort, summary, gathered, findings, comparison)
    return summary, headlines


def _beside(tables: "Tables", last_days: int, agents: "Agents", seed: int) -> "Comparison":
    """Compares the agents with the animals, which count as in the tests: by the first epochs of their last days."""
    from coop_studies.animals.reports import beside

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
    return beside.Comparison(beside.animal_groups(late, tables.classes, decisions), agents, seed)


def _optional_files(out: Path) -> list[str]:
    """Returns the old result's files that the new one may lack, such as the figure of a condition that is gone."""
    figures = read_json(out / LISTING)["figures"] if (out / LISTING).exists() else []
    return [
        path.name
        for path in out.iterdir()
        if (path.suffix in (".png", ".pdf") and path.stem in figures) or UNLISTED_FILES.fullmatch(path.name)
    ]
