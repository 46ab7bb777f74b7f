"""The files and the report of a tournament, and the part of a comparison's report that says the same of its methods."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coop_envs.core.files import write_json
from coop_studies.measuring import replicator, selection
from coop_studies.measuring.comparison import Comparison, Tables
from coop_studies.measuring.comparison_statistics import LEAST_SEEDS_AS_PARTNERS
from coop_studies.measuring.selection import Row, Selected
from coop_studies.measuring.tournament import MOST_SEATS_FOR_THREE, RESAMPLES, Payoffs, from_league
from coop_studies.reporting import tournament_figures as figures
from coop_studies.reporting.report import Report, estimate_text, number_text, titled
from coop_studies.reporting.tables import write_csv

MOST_OPEN_ROWS = 20
VERDICTS = (
    "A verdict is undecided unless its 95% interval settles it. Each stands by itself, with no correction."
)


def write_tournament(
    out: Path, comparison: Comparison, payoffs: Payoffs, selected: Selected, notes: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Writes the tables, the report and `summary.json`. Returns the payoffs' table, and the lines to print."""
    names, seats = payoffs.names, payoffs.seats
    indices = range(len(names))
    table = pd.DataFrame(
        {"policy": names[i], "partner": names[j]} | _cell(payoffs, i, j, 0) for i in indices for j in indices
    )
    write_csv(out / "payoffs.csv", table)
    with Report(out, f"Tournament: {comparison.task.name}", f"A payoff is the {payoffs.unit}.") as report:
        report.text(
            f"Each group plays {comparison.episodes_in(seats)} episodes of up to {comparison.game.max_cycles} steps, "
            f"with the seats shuffled. Payoffs are each player's {payoffs.unit}, with 95% intervals. Every "
            f"conclusion is drawn again from {RESAMPLES} resamples of the episodes, and of a policy's seeds if it "
            f"has {LEAST_SEEDS_AS_PARTNERS} or more. {VERDICTS}"
        )
        report.warnings(notes)
        report.heading("Payoffs")
        report.text(f"A cell is the payoff of the row's policy, {_company(seats)} the column's.")
        cells = [[_texts(_cell(payoffs, i, j, 0))["Payoff"] for j in indices] for i in indices]
        partners = [f"Beside {name}" for name in names]
        rows = ({"Policy": names[i], **dict(zip(partners, cells[i], strict=True))} for i in indices)
        report.table(rows, latex="payoffs")
        if seats > 2:
            write_csv(out / "schelling.csv", _schelling_table(payoffs))
            caption = "Schelling diagrams: the payoff of either policy, by what the other players play."
            if len(selection.cooperator_first(payoffs)) > figures.MOST_DIAGRAMS:
                caption += f" These are the first {figures.MOST_DIAGRAMS} pairs, and schelling.csv has all."
            report.figure("schelling", figures.schelling(payoffs), caption, vector=True)
        conclusions = _add_conclusions(report, payoffs, selected)
        report.settings(comparison.game.as_json())
    process = {"unit": payoffs.unit, "population": selected.population, "selection": selected.selection}
    write_json(out / "summary.json", process | conclusions | {"notes": list(notes)})
    printed = [conclusions["ranking"]]
    if len(conclusions["dilemmas"]) <= MOST_OPEN_ROWS:
        printed.append(conclusions["dilemmas"])
    return table, [pd.DataFrame(map(_texts, rows)).to_string(index=False) for rows in printed]


def add_league_evolution(report: Report, comparison: Comparison, tables: Tables) -> None:
    """Adds what follows from a comparison's league, if at least two methods have met other seeds of their own."""
    if not (payoffs := from_league(comparison, tables)):
        return
    text = "The next parts take the league as a game between the methods, and resample its seeds. "
    if len(payoffs.table) == 1:
        text += (
            f"With fewer than {LEAST_SEEDS_AS_PARTNERS} seeds, or a missing run, every verdict is undecided."
        )
    else:
        text += VERDICTS
    if absent := [method for method in comparison.methods if method not in payoffs.names]:
        text += f" These lack two seeds with whole teams, and are left out: {', '.join(absent)}."
    selected = None
    if payoffs.has_every_split:
        selected = selection.select(payoffs, selection.POPULATION, selection.SELECTION)
    else:
        text += (
            f" The league only has one agent alone among {payoffs.seats - 1} of another run, so every payoff here is "
            "that of such a newcomer. Fixation, a ranking and the dynamics depend on all the mixtures in between, "
            "which coop tournament plays."
        )
    report.text(text)
    _add_conclusions(report, payoffs, selected)


def _add_conclusions(report: Report, payoffs: Payoffs, selected: Selected | None) -> dict[str, list[Row]]:
    """Adds the dilemmas, the invasions and, if there was selection, the ranking. Returns their rows by name."""
    conclusions = {
        "dilemmas": selection.dilemmas(payoffs),
        "invasions": selection.invasions(payoffs, selected),
    }
    report.heading("Is it a dilemma?")
    report.text(
        "Of two policies, the cooperator is the one that earns more among its own kind, by the cooperation gain. "
        "Fear is what defecting gains among defectors, and greed what it gains among cooperators. The game is a "
        "dilemma for the two if the cooperation gain is positive, and so is fear or greed."
    )
    _add_rows(report, conclusions["dilemmas"])
    report.heading("Invasions")
    text = f"The gain when rare is a mutant's payoff {_company(payoffs.seats)} the residents, "
    text += "minus what one more resident gets."
    if selected:
        text += (
            f" In a population of {selected.population:,}, players copy each other by the Fermi rule, with selection "
            f"of strength {selected.selection:g} on the {payoffs.unit}. A mutant invades if it takes over more often "
            f"than a neutral one, whose fixation probability is {1 / selected.population:.3g}."
        )
    report.text(text)
    _add_rows(report, conclusions["invasions"])
    if not selected:
        return conclusions

    conclusions["ranking"] = selection.ranking(payoffs, selected)
    report.heading("Ranking")
    report.text(
        "Policies are ranked by their stationary share, which is the share of time for which they hold that "
        "population if mutations are rare (alpha-rank). The mean payoff is that of a round robin, in which a policy "
        f"plays {_company(payoffs.seats)} each policy, itself included."
    )
    report.table(map(_texts, conclusions["ranking"]), latex="ranking")
    _add_dynamics(report, payoffs, selected)
    return conclusions


def _add_dynamics(report: Report, payoffs: Payoffs, selected: Selected) -> None:
    """Adds the figures of the stationary distribution and of the replicator equation."""
    count, orbit = len(payoffs.names), None
    caption = "The stationary distribution, with 95% bands. A dotted line marks the strength of the ranking."
    if replicator.has_orbits(payoffs):
        orbit = replicator.follow(payoffs, np.full((1, count), 1 / count))
        caption = (
            f"a: {caption} b: An infinite population that starts from equal shares. {_fate(payoffs, orbit)}"
        )
    else:
        caption += (
            " The replicator equation needs every mixture of the policies, which is played for two of them, or for "
            f"three in up to {MOST_SEATS_FOR_THREE} seats."
        )
    report.figure("selection", figures.dynamics(payoffs, selected, orbit), caption, vector=True)
    if orbit and count == 3:
        orbits = replicator.follow(payoffs, figures.SIMPLEX_STARTS, figures.SIMPLEX_POINTS)
        caption = "The replicator's orbits under the estimated payoffs. They settle at the filled marks."
        if unsettled := np.count_nonzero(~orbits.settled):
            caption += (
                f" Crosses end the {unsettled} that had not settled by time {number_text(orbits.times[-1])}, "
                f"of which {orbits.oscillating.sum()} were oscillating."
            )
        report.figure("simplex", figures.simplex(payoffs, orbits), caption, vector=True)


def _fate(payoffs: Payoffs, orbit: replicator.Orbits) -> str:
    """Returns a sentence on where a single orbit settles, or that it does not."""
    if orbit.settled.item():
        ends = zip(payoffs.names, orbit.shares[-1, 0], strict=True)
        held = ", ".join(f"{share:.0%} {name}" for name, share in ends if share > 0.005)
        return f"Under the estimated payoffs, it settles at {held}."
    state = "is still oscillating" if orbit.oscillating.item() else "has not settled"
    return f"It {state} at time {number_text(orbit.times[-1])}, so its last shares are not its outcome."


def _add_rows(report: Report, rows: list[Row]) -> None:
    report.table(map(_texts, rows), folded=f"All {len(rows):,} pairs" if len(rows) > MOST_OPEN_ROWS else None)


def _company(seats: int) -> str:
    return "beside one of" if seats == 2 else f"alone among {seats - 1} of"


def _cell(payoffs: Payoffs, policy: int, other: int, alike: int) -> Row:
    low, high = payoffs.intervals[policy, other, alike].tolist()
    return {"payoff": float(payoffs.table[0, policy, other, alike]), "payoff_low": low, "payoff_high": high}


def _schelling_table(payoffs: Payoffs) -> pd.DataFrame:
    """Returns a row for each pair of policies, either policy of it, and each number of cooperators among the others."""
    names, rows = payoffs.names, []
    for (cooperator, defector), count in itertools.product(
        selection.cooperator_first(payoffs), range(payoffs.seats)
    ):
        pair = {"cooperator": names[cooperator], "defector": names[defector], "other_cooperators": count}
        for policy, other, alike in (
            (cooperator, defector, count),
            (defector, cooperator, payoffs.seats - 1 - count),
        ):
            rows.append(pair | {"policy": names[policy]} | _cell(payoffs, policy, other, alike))
    return pd.DataFrame(rows)


def _texts(row: Row) -> dict[str, Any]:
    """Returns a row for a table, in which each estimate shares a cell with its interval, if that has any width."""
    cells = {}
    for name, value in row.items():
        if not name.endswith(("_low", "_high")):
            low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
            has_width = low is not None and high is not None and number_text(low) != number_text(high)
            cells[name] = (
                estimate_text(value, (row[f"{name}_low"], row[f"{name}_high"]))
                if has_width
                else number_text(value)
            )
    return titled(cells)
