"""The report's part on events: trials, chance, learning, conditions and classes of pairs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import coop_analysis as ca
from coop_analysis.readers.events import Session
from coop_studies.animals.behaviour.events_results import LABELS, EventResults, Row
from coop_studies.animals.behaviour.stimulation import find_marks, mark_trials
from coop_studies.animals.groups.figures import report_finding
from coop_studies.animals.loading.description import Description
from coop_studies.animals.reports import sentences
from coop_studies.animals.reports.events_figures import MOST_CONDITIONS, learning, overview
from coop_studies.reporting.report import NO_DATA, Report, interval_text, titled
from coop_studies.reporting.tables import write_csv

TRIAL_COLUMNS = {
    "correct": "Correct",
    "missed": "Missed",
    "minutes": "Minutes",
    "correct_per_minute": "Correct a minute",
    "ratio": "Ratio",
    "chance": "Chance",
    "index": "Index",
}
CLASS_COLUMNS = {
    "class": "Class",
    "period_p": "p, the paper's shuffle",
    "index": "Index",
    "bar": "The paper's bar",
}
MOST_UNFOLDED = 12


def event_findings(events: EventResults) -> list[str]:
    """Returns the paragraphs on coordination and conditions that open the report."""
    findings = sentences.verdict_findings(events.verdicts, bool(events.cues), one_pair=not events.classes)
    if events.conditions:
        findings.append(" ".join(sentences.effects_finding(events.conditions.rows())))
    return list(filter(None, findings))


def event_methods(events: EventResults, seed: int) -> str:
    description = events.experiment.description
    pooled = events.last_sessions.value_counts(["pair", "condition"]) if events.classes else ()
    methods = sentences.events_methods([description], bool(events.cues), pooled, seed)
    return f"{methods} {sentences.GROUP_TESTS}" if events.conditions else methods


def report_events(report: Report, events: EventResults) -> None:
    """Adds the sections on trials, conditions and stimulation, and writes `sessions.csv` and `trials.csv`."""
    settings = events.experiment.description
    table = events.table
    write_csv(report.folder / "sessions.csv", table)
    write_csv(report.folder / "trials.csv", pd.concat(_trials(one, settings) for one in events.sessions))
    if events.classes:
        report_classes(report, events.classes)
    report.heading("Trials")
    caption = (
        "(a) The first session's start, with its correct trials marked by dots and any cues by lines. (b) The time "
        "between the two events of a correct trial. (c) Each session's or period's share of correct trials, against "
        "that of the shifts. A dot is filled where coordination is shown."
    )
    report.figure("events", overview(events.sessions, table, settings.window), caption, vector=True)
    rows = events.rows
    shown = [{**dict.fromkeys(LABELS, "All"), **events.whole}, *rows] if len(rows) > 1 else rows
    labels = [name for name in (*LABELS, "period") if name in table and table[name].any()]
    titles = {name: name.capitalize() for name in labels} | TRIAL_COLUMNS
    folded = f"Each of the {len(rows)} sessions" if len(rows) > MOST_UNFOLDED else None
    report.table((_columns(row, titles) | _verdict_columns(row) for row in shown), folded)
    if table["session"].nunique() > 1:
        figure = learning(table, as_rates=all(session.duration is not None for session in events.sessions))
        curves = f"A curve for each pair, in a row for each condition (up to {MOST_CONDITIONS})."
        report.figure("learning", figure, f"{curves} Dashed lines are chance.", vector=True)
    if events.conditions:
        report.heading("Conditions")
        report_finding(report, events.conditions)
    if events.stimulation:
        report.heading("Stimulation")
        report.text(
            "A mark is for the next trial. Followed is the share of the marks that a trial follows in time, and "
            "success the share of those trials that are correct. A cohort file tests these over pairs."
        )
        unused = {*LABELS, "period"} - {*labels}
        rows = [{name: row[name] for name in row if name not in unused} for row in events.stimulation]
        report.table(map(titled, rows))


def _verdict_columns(row: Row) -> Row:
    """Returns the columns of a table's row that give the test of coordination."""
    if row.get("above_chance") is None:
        return {"Coordination": NO_DATA if "above_chance" in row else ""}
    return {
        "Coordination": "shown" if row["above_chance"] else "not shown",
        "Hazard ratio": row["hazard_ratio"],
        "95% interval": interval_text((row["hazard_ratio_low"], row["hazard_ratio_high"])),
        "p, one-sided": row["coordination_p"] if row["coordination_p"] >= 0.001 else "< 0.001",
    }


def _columns(row: Row, titles: dict[str, str]) -> Row:
    """Returns some of a row's values under their `titles`. None stands for too little data."""
    values = {title: row.get(name, "") for name, title in titles.items()}
    return {title: NO_DATA if value is None else value for title, value in values.items()}


def _trials(session: Session, settings: Description) -> pd.DataFrame:
    """Returns the session's rows of `trials.csv`."""
    trials = ca.score_trials(*session.times, settings.window)
    columns = {name: getattr(session, name) for name in LABELS} | {
        "start": trials.start,
        "opener": np.array(session.animals)[trials.opener],
        "correct": trials.correct,
        "interval": np.where(trials.correct, trials.end - trials.start, np.nan).round(6),
    }
    for name, protocol in settings.stimulation.items():
        columns[f"stimulation:{name}"] = mark_trials(trials, find_marks(session, protocol), protocol.within)
    return pd.DataFrame(columns)


def report_classes(report: Report, rows: Sequence[Row]) -> None:
    """Adds the section on each pair's verdict and class, and writes `pairs.csv`."""
    table = pd.DataFrame(rows)
    write_csv(report.folder / "pairs.csv", table)
    report.heading("Classes of pairs")
    report.text(
        "These are Jiang et al.'s classes, within each condition. A pair is not significant unless its last "
        "sessions, up to five, show coordination and beat the paper's shuffle. It is then of high performance if the "
        "index of its last two clears the paper's bar, which is four standard deviations of the pairs' chance levels. "
        "That bar is next to 0 where all pairs poke alike, so judge a pair's strength by its hazard ratio."
    )
    if len(rows) > MOST_UNFOLDED:
        counts = pd.crosstab(table["condition"], table["class"]).loc[table["condition"].unique()]
        report.table(
            {"Condition": condition or "All"}
            | {str(grade).capitalize(): f"{n} ({n / pairs.sum():.0%})" for grade, n in pairs.items()}
            for condition, pairs in counts.iterrows()
        )
    labels = {"pair": "Pair", "condition": "Condition"} if table["condition"].any() else {"pair": "Pair"}
    shown = (_columns(row, labels) | _verdict_columns(row) | _columns(row, CLASS_COLUMNS) for row in rows)
    report.table(shown, folded="Each pair" if len(rows) > MOST_UNFOLDED else None)
