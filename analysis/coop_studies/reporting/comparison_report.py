"""The files and the report of a comparison of methods."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from coop_envs.core.files import write_json
from coop_envs.tasks.task import Metric
from coop_studies.measuring.comparison import (
    EQUALITY,
    FINISHED,
    MOST_AGENTS,
    MOST_HOSTS,
    UNDEFINED,
    Comparison,
    Tables,
)
from coop_studies.measuring.comparison_statistics import (
    LEAST_SEEDS,
    LEAST_SEEDS_AS_PARTNERS,
    LEAST_SEEDS_FOR_RANKS,
    Sample,
    estimates,
)
from coop_studies.reporting import comparison_figures as figures
from coop_studies.reporting.report import Report, number_text
from coop_studies.reporting.scenarios import UNDEFINED_TEXT, seats_column
from coop_studies.reporting.tables import write_csv, write_latex
from coop_studies.reporting.tournament_report import add_league_evolution

MOST_DRAWN_PAIRS = 15
MOST_DIGITS = 6
TERMINAL_WIDTH = 120
CURVES = (
    "The return while training, in each method's own game and seats, and beside its training partners. "
    "Policies that were trained elsewhere have no curve."
)
PANELS = f"a: {CURVES} b: Small marks are seeds. c: The league, with the row's return beside the column."
OWN_LUCK = "Each seed has its own luck, as when this comparison began. With coop evaluate, all have the same."


def write_comparison(out: Path, comparison: Comparison, tables: Tables, notes: list[str]) -> list[str]:
    """Writes the tables, the report and `summary.json`. Returns the warnings on missing scores, followed by `notes`."""
    notes = [*_missing(comparison, tables), *notes]
    for name in ("results", "scenarios", "league", "differences"):
        write_csv(out / f"{name}.csv", getattr(tables, name))
    by_scenario = {f"scenario {name}": samples for name, samples in tables.scenario_samples.items()}
    write_csv(out / "estimates.csv", estimates(tables.outcome_samples | by_scenario))
    luck = "All runs have the same luck in them." if comparison.same_luck else OWN_LUCK
    units = f"Returns are per {'step' if comparison.per_step else 'episode'}."
    with Report(out, f"Comparison of methods: {comparison.task.name}", units) as report:
        report.text(
            f"Every run is scored in one game, of up to {comparison.game.max_cycles} steps, with "
            f"{_episodes_text(comparison)}. {luck} Returns are the game's own, per agent and "
            f"{'step' if comparison.per_step else 'episode'}. The 95% intervals cover the spread of the seeds and "
            "the luck of the episodes, and are cut off at a measure's bounds. A mean has none if its seeds are too "
            "few, or all scored alike."
        )
        report.warnings(notes)
        report.table(_method_row(comparison, method) for method in comparison.methods)
        caption = PANELS if comparison.has_partners else CURVES
        report.figure("comparison", figures.overview(comparison, tables), caption, vector=True)
        _add_outcomes(report, comparison, tables)
        _add_scenarios(report, comparison, tables)
        _add_league(report, comparison, tables)
        add_league_evolution(report, comparison, tables)
        _add_differences(report, comparison, tables.differences)
        report.table(tables.results.to_dict("records"), folded="Each run")
        report.settings(comparison.game.as_json())
    means = _means(comparison, tables.results).to_dict("index")
    failed = [entrant for entrant in comparison.entrants if entrant.status != FINISHED]
    summary = {
        "means": {method: {k: v for k, v in row.items() if pd.notna(v)} for method, row in means.items()},
        "failed": [{"method": run.method, "seed": run.seed, "status": run.status} for run in failed],
        "notes": notes,
    }
    write_json(out / "summary.json", summary)
    return notes


def _episodes_text(comparison: Comparison) -> str:
    """Returns the numbers of episodes that were played, which are rounded up where the seats differ."""
    counts = {"in own play": comparison.own_episodes, "in each scenario": comparison.episodes}
    if comparison.has_partners:
        counts["in each meeting with another run"] = comparison.episodes_in(comparison.seats)
    if comparison.has_defector and comparison.common_seats:
        counts["among defectors"] = comparison.episodes_in(len(comparison.common_seats))
    if set(counts.values()) == {comparison.episodes}:
        return f"{comparison.episodes} episodes for each meeting"
    played = ", ".join(f"{count} episodes {where}" for where, count in counts.items())
    return f"{played}, so that a newcomer takes each seat equally often"


def mean_table(comparison: Comparison, results: pd.DataFrame) -> str:
    """Returns the table of each method's means that the command prints."""
    means = _means(comparison, results).rename(columns={m.name: m.label for m in comparison.measures})
    table = means.T.rename_axis(columns=figures.unit(comparison))
    return str(table.to_string(na_rep="", float_format="{:.3f}".format, line_width=TERMINAL_WIDTH))


def _means(comparison: Comparison, results: pd.DataFrame) -> pd.DataFrame:
    return results.groupby("method", sort=False)[[metric.name for metric in comparison.measures]].mean()


def _missing(comparison: Comparison, tables: Tables) -> Iterator[str]:
    """Yields warnings on the runs that failed or lack a score, and on methods with too few seeds for a verdict."""
    for (method, status), rows in tables.results.groupby(["method", "status"], sort=False):
        if status != FINISHED:
            seeds = ", ".join(map(str, rows["seed"]))
            name, them = ("seed", "it") if len(rows) == 1 else ("seeds", "them")
            yield f"{method}, {name} {seeds}: {status}. The means lack {them}, and {method} gets no verdict."
    scored = tables.scenarios.groupby(["method", "scenario"]).size()
    by_method = tables.results[tables.results["status"] == FINISHED].groupby("method", sort=False)
    finished = by_method.size()
    task_metrics = [metric for metric in comparison.measures if metric in comparison.task.metrics]
    in_own_play = {entrant.method for entrant in comparison.entrants if comparison.has_whole_team(entrant)}
    for method, runs in finished.items():
        for metric in task_metrics if method in in_own_play else ():
            if lacking := runs - by_method[metric.name].count()[method]:
                yield f"{lacking} of the {runs} runs of {method} have no value of {metric.name}."
            column = metric.name + UNDEFINED
            if lacking < runs and column in tables.results and (share := by_method[column].mean()[method]):
                yield (
                    f"In own play, {metric.name} is undefined in {100 * share:.3g}% of the episodes of {method}, "
                    "which its mean leaves out."
                )
        for scenario in comparison.scenarios if comparison.common_seats else ():
            if lacking := runs - scored.get((method, scenario.name), 0):
                cause = f"trained with everyone in {scenario.name}"
                if len(scenario.focal_seats(comparison.seats)) > 1 and method not in in_own_play:
                    cause += " or lack an agent for one of its focal seats"
                yield f"{lacking} of the {runs} runs of {method} {cause}, and have no score there."
    if len(comparison.methods) > 1 and (few := list(finished.index[finished < LEAST_SEEDS])):
        yield f"With fewer than {LEAST_SEEDS} seeds there is no verdict on {'; '.join(few)}."


def _method_row(comparison: Comparison, method: str) -> dict[str, Any]:
    runs = [entrant for entrant in comparison.entrants if entrant.method == method]
    finished = sum(entrant.status == FINISHED for entrant in runs)
    row = {"Method": method, "Finished seeds": f"{finished} of {len(runs)}"}
    if curves := figures.training_curves(comparison, method):
        row["Training steps"] = f"{sum(curve['env_steps'].iloc[-1] for curve in curves) / len(curves):,.0f}"
    return row | ({"Settings": comparison.definitions[method]} if method in comparison.definitions else {})


def _number_texts(value: float, interval: tuple[float, float]) -> tuple[str, str]:
    """Returns a value and its interval as text, with enough decimals to show two digits of the interval's reach."""
    low, high = interval
    size = max(abs(low), abs(high))
    if high - low <= 1e-9 * size:
        value_text = f"{value:,.{MOST_DIGITS}g}"
        return value_text, f"{value_text} to {value_text}"
    decimals = max(1 - math.floor(math.log10(max((high - low) / 2, size / 10 ** (MOST_DIGITS - 2)))), 0)
    return f"{value:z,.{decimals}f}", f"{low:z,.{decimals}f} to {high:z,.{decimals}f}"


def _estimate_text(sample: Sample, iqm: bool) -> str:
    if not len(sample.seeds):
        return ""
    value, interval = (sample.iqm, sample.iqm_interval) if iqm else (sample.mean, sample.interval)
    return "{} ({})".format(*_number_texts(value, interval)) if interval else number_text(value)


def _row(head: dict[str, str], samples: Mapping[str, Sample], iqm: bool = False) -> dict[str, str]:
    """Returns a table's row: the columns of `head`, and then each method's mean or `iqm` with its interval."""
    return head | {
        f"{method} (method)" if method in head else method: _estimate_text(sample, iqm)
        for method, sample in samples.items()
    }


def _panel(comparison: Comparison, metric: Metric) -> Metric:
    """Returns a measure as the figures take it, with the panel's title as its name and the unit as its label."""
    is_return = metric not in comparison.task.metrics and metric is not EQUALITY
    return Metric(metric.label, figures.unit(comparison) if is_return else "", metric.bounds)


def _add_outcomes(report: Report, comparison: Comparison, tables: Tables) -> None:
    report.heading("Outcomes")
    text = "In own play, the agents that trained together play together."
    if comparison.has_partners:
        text += " The collective return is the sum over their seats."
        if comparison.equality is EQUALITY:
            text += " Equality is one minus the Gini coefficient of an episode's returns."
        labels = {metric.name: metric.label for metric in comparison.measures}
        text += (
            f" {labels[comparison.column('with_strangers')]}, one of them joins the agents of another run of its"
            f" method. That takes {LEAST_SEEDS_AS_PARTNERS} seeds for an interval or a verdict, as the league does."
        )
    if comparison.has_defector and comparison.seats > 2:
        others = comparison.seats - 1
        text += (
            f" The defector is the scripted player {comparison.task.defector}. Alone among defectors, one agent plays"
            f" with {others} of them. Its loss is what one more defector would get in its seat, minus what it gets."
            f" With one defector, {others} of the run's agents play with a single one. If that defector's return is"
            " above the return in own play, it pays to defect."
        )
    elif comparison.has_defector:
        text += (
            " The loss beside the defector is what a second defector would get, minus what the agent gets."
        )
    report.text(text)
    samples = tables.outcome_samples
    drawn = {_panel(comparison, metric): samples[metric.name] for metric in comparison.measures}
    caption = "Means with their intervals. Ticks are seeds."
    report.figure("outcomes", figures.by_method(comparison.methods, drawn), caption, vector=True)
    labelled = [(metric.label, samples[metric.name]) for metric in comparison.measures]
    report.table((_row({"Measure": label}, by_method) for label, by_method in labelled), latex="means")
    report.text(
        "The interquartile mean leaves out the best and the worst quarter of the seeds, rounded down, so with up to "
        f"three seeds it is the mean. Its interval takes {LEAST_SEEDS_FOR_RANKS} seeds that were not each other's "
        "partners."
    )
    labelled += [(f"scenario {name}", by_method) for name, by_method in tables.scenario_samples.items()]
    rows = (_row({"Interquartile mean": label}, by_method, iqm=True) for label, by_method in labelled)
    report.table(rows, latex="iqm")


def _add_scenarios(report: Report, comparison: Comparison, tables: Tables) -> None:
    samples = tables.scenario_samples
    if not samples:
        return
    report.heading("Scenarios")
    if comparison.game != comparison.task.settings():
        report.text("This is not the standard game, so these are variants of the named scenarios.")
    drawn = {Metric(name, figures.unit(comparison)): by_method for name, by_method in samples.items()}
    caption = (
        f"The focal seat's return. Ticks are seeds, each the mean of up to {MOST_AGENTS} agents of a run."
    )
    if not comparison.game.symmetric and comparison.has_partners:
        seats = ", ".join(map(str, comparison.scenario_seats))
        caption += f" Every run is scored in the same seats: {seats}."
    if any(len(scenario.focal_seats(comparison.seats)) > 1 for scenario in comparison.scenarios):
        caption += " Several focal seats are taken by agents that trained together, and give their mean."
    report.figure("scenarios", figures.by_method(comparison.methods, drawn), caption, vector=True)
    played = [scenario for scenario in comparison.scenarios if scenario.name in samples]
    lineups = seats_column(played, comparison.seats)
    report.table(
        _row(
            {"Scenario": each.label, "Background": each.description, **lineups[each.name]}, samples[each.name]
        )
        for each in played
    )
    # The descriptions are too wide for a printed page.
    printed = [_row({"Scenario": each.label}, samples[each.name]) for each in played]
    write_latex(report.folder / "scenarios.tex", list(printed[0]), printed, report.units)
    if tables.scenario_measure_samples:
        rows = (
            _row({"Scenario": name, "Measure": metric.label}, by_method)
            for (name, metric), by_method in tables.scenario_measure_samples.items()
        )
        report.table(rows, folded="The background's return and the metrics of whole episodes")
    if any(column.endswith(UNDEFINED) for column in tables.scenarios):
        report.text(
            f"{UNDEFINED_TEXT} scenarios.csv has their share, and a cell is empty if that is all of them."
        )


def _add_league(report: Report, comparison: Comparison, tables: Tables) -> None:
    if tables.league.empty:
        return
    report.heading("League")
    report.text(
        f"Each run's agents take their own seats, in turn, among those of up to {MOST_HOSTS} other seeds of each "
        "method. Runs have partners in common, so the intervals leave out each seed in turn, as a player and as a "
        f"partner, and allow for how particular pairs get on. They take {LEAST_SEEDS_AS_PARTNERS} seeds."
    )
    if comparison.seats > 2:
        report.text(
            f"A cell is the return of one agent of the row's method, alone among {comparison.seats - 1} of the "
            "column's. So compare within a column, to see which method does best in that company."
        )
    rows = (
        _row({"Method": method}, {f"Beside {partner}": sample for partner, sample in by_partner.items()})
        for method, by_partner in tables.league_samples.items()
    )
    report.table(rows, latex="league")


def _add_differences(report: Report, comparison: Comparison, differences: pd.DataFrame) -> None:
    if differences.empty:
        return
    report.heading("Differences")
    report.text(
        "Each interval is Welch's, for one pair by itself. A verdict needs p < 0.05 after Holm's correction over "
        f"the pairs of its measure, at least {LEAST_SEEDS} seeds of both methods, and no missing run. Where "
        "the seeds had only two outcomes, an exact test of their shares must agree. The probability of improvement is "
        "the chance that a seed of the first method scores higher than a seed of the second. Its interval takes "
        f"{LEAST_SEEDS_FOR_RANKS} seeds that were not each other's partners, and it has no part in the verdict."
    )
    tested = set(differences["measure"])
    drawn = {_panel(comparison, m): m.name for m in comparison.measures if m.name in tested}
    caption = "A filled mark has the verdict higher or lower."
    if differences["verdict"].str.startswith("none").any():
        caption += " A cross has no verdict."
    shown = differences
    if len(differences.groupby(["method", "other"])) > MOST_DRAWN_PAIRS:
        first = differences["other"].iloc[0]
        shown = differences[differences["other"] == first]
        caption += f" Only the pairs with {first} are drawn."
    report.figure("differences", figures.differences(shown, drawn), caption, vector=True)
    labels = {metric.name: metric.label for metric in comparison.measures}
    report.table((_difference_row(row, labels) for row in differences.itertuples()), latex="differences")


def _difference_row(row: Any, labels: Mapping[str, str]) -> dict[str, Any]:
    value, interval = row.difference, ""
    if pd.notna(row.low):
        value, interval = _number_texts(row.difference, (row.low, row.high))
    improvement = f"{row.improvement:.2f}"
    if pd.notna(row.improvement_low):
        improvement += f" ({row.improvement_low:.2f} to {row.improvement_high:.2f})"
    return {
        "Measure": labels.get(row.measure, row.measure),
        "Pair": f"{row.method} \N{MINUS SIGN} {row.other}",
        "Difference": value,
        "Interval": interval,
        "Corrected p": row.p_holm,
        "Verdict": row.verdict,
        "Probability of improvement": improvement,
    }
