"""The paper's analyses of one pair of agents, or of their recording."""

from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from coop_envs.nose_poke import Game, Recording
from coop_studies.measuring.agent_analysis import Subject
from coop_studies.papers.jiang import ablation
from coop_studies.papers.jiang.claims import CLAIMS, Findings
from coop_studies.papers.jiang.figures import all_figures
from coop_studies.papers.jiang.measures import Measures, measure
from coop_studies.papers.jiang.pairs import study_pair, untrained_performance
from coop_studies.reporting import verdicts
from coop_studies.reporting.report import NO_DATA, Report, titled
from coop_studies.reporting.tables import write_csv

ROWS = {
    "return": "Return per agent and episode",
    "correct": "Correct trials per episode",
    "missed": "Missed trials per episode",
    "ratio": "Correct ratio",
    "chance": "Chance ratio, circular shifts",
    "p": "p against circular shifts",
    "period_chance": "Chance ratio, period shuffle",
    "period_p": "p against the period shuffle",
    "index": "Cooperation index",
    "hazard_ratio": "Hazard ratio",
    "coordination_p": "p of the test of coordination",
    "poke_interval": "Mean steps between the two agents' pokes",
    "waiting_correct": "Gap closed per step before correct pokes, since the last trial *",
    "waiting_correct_agent_0": "The same while agent_0 is ahead *",
    "waiting_correct_agent_1": "The same while agent_1 is ahead *",
    "waiting_correct_15_steps": "Gap closed per step before correct pokes, over all 15 steps",
    "hold_decisions": "Correct hold decisions",
    "proceed_decisions": "Correct proceed decisions",
    "unique_self": "Unique variance of self",
    "unique_partner": "Unique variance of partner",
    "hold_units": "Share of hold units",
    "hold_only_units": "Share of hold-only units, which are not negative proceed units *",
    "proceed_units": "Share of negative proceed units, which fall with both distances",
    "positive_proceed_units": "Share of positive proceed units, which rise with both *",
    "silent_units": "Share of units that never fire, and so cannot be tested",
}


def analyze_agents(subject: Subject, out: Path, seed: int) -> dict[str, Any]:
    """Analyses a pair at each kept stage, or a recording. Writes the report into `out`, and returns the summary."""
    conditions: dict[str, Measures] = {}
    recording = cast(Recording, subject.recording)
    if subject.recording:
        conditions[recording.game.condition.capitalize()] = measure(recording, seed)
    else:
        for players, game in subject.stages:
            pair = players * (2 // len(players))  # a lone agent plays with a copy of itself
            recording, conditions[game.condition.capitalize()] = study_pair(pair, game, seed)
        recording.save(out / "recording.safetensors")
    recording.to_matlab(out / "recording.mat")
    write_csv(out / "steps.csv", recording.to_table())
    main = list(conditions.values())[-1]
    _write_tables(out, main)
    numbers = {label.lower(): _numbers(measures) for label, measures in conditions.items()}
    with Report(out, f"Inside the agents: {subject.label}") as report:
        sentences = [f"In the {name} condition, {verdicts.verdict(row)}." for name, row in numbers.items()]
        sentences += verdicts.limits((measures["above_chance"] for measures in numbers.values()), cued=False)
        report.text(" ".join(sentences))
        report.text(
            f"{len(recording.action)} episodes of {recording.game.max_cycles} steps. Trials are scored from the poke "
            "times in every condition. One pair tests no claim: that is for coop reproduce. "
            + verdicts.method(cued=False)
        )
        report.settings(recording.game.as_json())
        report.table(_row(name, conditions) for name in ROWS)
        report.text("* This reading of the paper was found after the fact, on the pairs pair_0 to pair_5.")
        one_pair = {label: [measures] for label, measures in conditions.items()}
        for name, figure, caption in all_figures(one_pair):
            report.figure(name, figure, caption, vector=True)
        if values := _claim_values(conditions, recording.game, seed):
            write_csv(out / "claim_values.csv", pd.DataFrame(values))
            report.heading("This pair's values for the paper's claims")
            report.text(
                "What this pair would add to coop reproduce nose-poke, for the claims that need no other pair. "
                "One value has no interval, and so no verdict."
            )
            report.table(map(titled, values))
        if gaps := [
            {"Condition": condition, "Analysis": what, "Why": why}
            for condition, measures in conditions.items()
            for what, why in measures.gaps.items()
        ]:
            report.heading("Left out")
            report.table(gaps)
    return {**list(numbers.values())[-1], "conditions": numbers, "not_enough_data": main.gaps}


def _row(name: str, conditions: dict[str, Measures]) -> dict[str, Any]:
    """Returns one measure's row of the table, which has a column for each condition."""
    values = {label: float(row[name]) if name in row else NO_DATA for label, row in conditions.items()}
    return {"Measure": ROWS[name], **values}


def _numbers(measures: Measures) -> dict[str, Any]:
    """Returns a condition's single numbers for the summary, with None for those that had too little data."""
    numbers = dict.fromkeys(ROWS) | {name: float(value) for name, value in measures.items() if not value.ndim}
    return numbers | {"above_chance": bool(measures["above_chance"]) if "above_chance" in measures else None}


def _claim_values(conditions: dict[str, Measures], game: Game, seed: int) -> list[dict[str, Any]]:
    """Returns a row with this pair's value for each claim that one cooperative pair can measure."""
    if game.condition != "cooperative":
        return []
    groups = {label.lower(): [measures] for label, measures in conditions.items()}
    data = Findings(groups | {"untrained": [untrained_performance(game, seed)]})
    fields = ("source", "claim", "measurement", "after_the_fact", "criterion")
    return [
        {**{name: getattr(claim, name) for name in fields}, "value": float(value)}
        for claim in CLAIMS
        for value in claim.values(data)
    ]


def _write_tables(out: Path, measures: Measures) -> None:
    """Writes `units.csv` and `ablation.csv`, if the pair's units were analysed and silenced."""
    tables = []
    for seat, units in enumerate(measures.units):
        tested = units.own.tested
        table: dict[str, Any] = {"agent": seat, "unit": np.arange(len(tested)), "fires": tested}
        for name in ("own", "partner", "difference"):
            tuning = getattr(units, name)
            table |= {f"r_{name}": np.where(tested, tuning.value, np.nan), f"sign_{name}": tuning.sign}
        for kind in (*ablation.CODING, "non_significant"):
            table[kind] = np.isin(table["unit"], getattr(units, kind))
        tables.append(pd.DataFrame(table))
    if tables:
        write_csv(out / "units.csv", pd.concat(tables))
    rows = [
        {"silenced": kind, "count": count, **dict(zip(ablation.OUTCOMES, outcomes, strict=True))}
        for kind in ablation.KINDS
        for count, outcomes in enumerate(measures.get(f"ablation_{kind}", ()))
    ]
    if rows:
        write_csv(out / "ablation.csv", pd.DataFrame(rows))
