"""The report's part on events: trials, chance, learning, conditions and classes of pairs."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import coop_analysis as ca
from coop_analysis.cohort import pooled_index
from coop_analysis.readers.events import Session
from coop_studies.animals.experiment import Experiment
from coop_studies.plots import BLUE, COLOURS, GREEN, GREY, dot_plot, literal, no_data, panels
from coop_studies.report import NO_DATA, Report
from coop_studies.tables import write_csv

LABELS = ("pair", "session", "condition")
COLUMNS = {
    "correct": "Correct",
    "missed": "Missed",
    "ratio": "Ratio",
    "chance": "Chance, shifts",
    "p": "p, shifts",
    "period_chance": "Chance, periods",
    "period_p": "p, periods",
    "index": "Index",
    "above_chance": "Above chance",
    "interval_skewness": "Interval skewness",
    "consecutive": "Consecutive",
}


def report_events(report: Report, experiment: Experiment, seed: int) -> dict[str, Any]:
    settings = experiment.description
    sessions, options = (
        experiment.by_epoch() if settings.epochs else experiment.sessions,
        (settings.window, settings.shuffles, seed),
    )
    whole = vars(pooled_index(experiment.sessions, *options))
    if len({(session.pair, session.condition) for session in experiment.sessions}) > 1:
        # The unit of a cohort is the pair: pooled, one good pair would speak for all.
        whole = {
            name: value for name, value in whole.items() if name not in ("p", "period_p", "above_chance")
        }
    rows = [{name: getattr(s, name) for name in LABELS} | ca.session_measures(s, *options) for s in sessions]
    table = pd.DataFrame(rows)
    write_csv(report.folder / "sessions.csv", table)
    write_csv(
        report.folder / "trials.csv", pd.concat(_trials(session, settings.window) for session in sessions)
    )
    report.heading("Trials")
    report.text(
        f"The window is {settings.window:g} s. Chance comes from {settings.shuffles:,} circular shifts of the second "
        "animal's events, and from as many shuffles of the periods between correct trials. The index is the ratio "
        "less the first of these. A pair is above chance only if both give p of 0.05 or less."
    )
    shown = [{**dict.fromkeys(LABELS, "All"), **whole}, *rows] if len(rows) > 1 else rows
    labels = [name for name in LABELS if table[name].any()]
    report.table(
        {name.capitalize(): row[name] for name in labels}
        | {
            title: NO_DATA if row[name] is None else row[name]
            for name, title in COLUMNS.items()
            if name in row
        }
        for row in shown
    )
    report.figure(
        "events",
        _overview(sessions, table, settings.window),
        "(a) The first session's start, with its correct "
        "trials marked. (b) The time between the two events of a correct trial. (c) Each "
        "session against its chance level.",
        True,
    )
    if table["session"].nunique() > 1:
        report.figure(
            "learning", _learning(table), "Each pair's sessions in order. Dashed lines are chance.", True
        )
    summary = {**whole, "window": settings.window, "sessions": rows}
    if table["condition"].nunique() > 1:
        summary["conditions"] = _compare_conditions(report, table)
    if table["pair"].nunique() > 1:
        summary["classes"] = _classes(report, sessions, options)
    return summary


def _trials(session: Session, window: float) -> pd.DataFrame:
    trials = ca.score_trials(*session.times, window)
    return pd.DataFrame(
        {name: getattr(session, name) for name in LABELS}
        | {
            "start": trials.start,
            "opener": np.array(session.animals)[trials.opener],
            "correct": trials.correct,
        }
        | {"interval": np.where(trials.correct, trials.end - trials.start, np.nan).round(6)}
    )


def _overview(sessions: Sequence[Session], table: pd.DataFrame, window: float) -> Figure:
    figure, (raster, intervals, chance) = panels(1, 3, width=3.4, height=2.8)
    first = sessions[0]
    trials, end = ca.score_trials(*first.times, window), np.sort(np.r_[first.times])[:60].max(initial=-np.inf)
    raster.eventplot([times[times <= end] for times in first.times], linelengths=0.7, linewidths=0.8)
    correct = trials.start[trials.correct & (trials.start <= end)]
    raster.plot(correct, np.full(len(correct), 0.5), "o", color=GREEN)
    raster.set(xlabel="Time (s)", yticks=[0, 1], yticklabels=list(map(literal, first.animals)))
    for (condition, own), colour in zip(table.groupby("condition"), itertools.cycle(COLOURS)):
        lags = np.concatenate([ca.score_trials(*sessions[int(i)].times, window).intervals for i in own.index])
        intervals.hist(
            lags,
            np.linspace(0, window + 1e-6, 11).tolist(),
            histtype="step",
            color=colour,
            label=literal(condition),
        )
        chance.plot(own["chance"].astype(float), own["ratio"].astype(float), "o", color=colour)
    intervals.set(xlabel="Interval (s)", ylabel="Correct trials")
    if table["condition"].any():
        intervals.legend()
    chance.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    chance.set(xlabel="Chance ratio", ylabel="Correct ratio")
    if table["chance"].isna().all():
        no_data(chance)
    return figure


def _learning(table: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 3)
    for (pair, own), colour in zip(table.groupby("pair", sort=False), itertools.cycle(COLOURS)):
        for ax, name in zip(axes, ("index", "correct", "missed"), strict=True):
            order = np.arange(len(own)) + 1
            ax.plot(order, own[name].astype(float), "o-", color=colour, label=literal(pair))
            if name != "index":
                ax.plot(order, own[f"chance_{name}"].astype(float), "--", color=colour, linewidth=0.7)
            ax.set(
                xlabel="Session",
                ylabel="Cooperation index" if name == "index" else f"{name.capitalize()} trials",
            )
            ax.locator_params("x", integer=True)
    if 1 < table["pair"].nunique() <= len(COLOURS):
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def _compare_conditions(report: Report, table: pd.DataFrame) -> list[dict[str, Any]]:
    measures = {
        "Cooperation index": table["index"],
        "Correct above chance": table["correct"] - table["chance_correct"].astype(float),
        "Missed above chance": table["missed"] - table["chance_missed"].astype(float),
        "Interval skewness": table["interval_skewness"],
    }
    figure, axes = panels(1, len(measures), width=2.6, height=2.8)
    tests = []
    for ax, (label, values) in zip(axes, measures.items(), strict=True):
        by_pair = values.astype(float).groupby([table["pair"], table["condition"]]).mean().unstack()
        dot_plot(ax, {name: (by_pair[name], BLUE) for name in by_pair}, label, linked=by_pair.shape[1] == 2)
        for first, second in itertools.combinations(by_pair, 2):
            tests.append(
                {
                    "Measure": label,
                    "Conditions": f"{first}, {second}",
                    **_test(by_pair[first], by_pair[second]),
                }
            )
    report.heading("Conditions")
    report.figure("conditions", figure, "A dot is a pair's mean over its sessions.", True)
    report.text("The unit is the pair. The p values are not corrected for the number of comparisons.")
    report.table(tests)
    return tests


def _test(first: pd.Series, second: pd.Series) -> dict[str, Any]:
    both = first.notna() & second.notna()
    try:
        if both.any():
            return {
                "Test": f"Wilcoxon, {both.sum()} pairs in both",
                "p": ca.paired_test(first[both], second[both]),
            }
        return {
            "Test": f"Mann-Whitney, {first.count()} and {second.count()} pairs",
            "p": ca.unpaired_test(first.dropna(), second.dropna()),
        }
    except ca.NotEnoughData as reason:
        return {"Test": str(reason), "p": None}


def _classes(
    report: Report, sessions: Sequence[Session], options: tuple[float, int, int]
) -> list[dict[str, str]]:
    cohorts: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(list))
    for session in sessions:
        cohorts[session.condition][session.pair].append(session)
    rows = [
        {"pair": pair, "condition": condition, "class": grade}
        for condition, pairs in cohorts.items()
        for pair, grade in ca.classify_pairs(pairs, *options).items()
    ]
    report.heading("Classes of pairs")
    report.text(
        "Within each condition, a pair is cooperative if its last five sessions are above "
        "chance, and of high performance "
        "if its index over the last two is more than four standard deviations of the cohort's chance levels."
    )
    report.table({name.capitalize(): value for name, value in row.items()} for row in rows)
    write_csv(report.folder / "pairs.csv", pd.DataFrame(rows))
    return rows
