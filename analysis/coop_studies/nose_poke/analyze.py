"""`coop analyze` for agents: a run, a pretrained pair or a recording."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coop_envs.errors import InputError
from coop_envs.nose_poke import Game, Recording, load_agent, load_agents
from coop_envs.nose_poke.catalogue import PRETRAINED, agent_files, pretrained_names
from coop_studies.nose_poke import ablation
from coop_studies.nose_poke.figures import all_figures
from coop_studies.nose_poke.measures import Measures, measure
from coop_studies.nose_poke.pairs import study_pair
from coop_studies.report import NO_DATA, Report
from coop_studies.tables import write_csv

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
    "poke_interval": "Mean steps between the two agents' pokes",
    "waiting_correct": "Gap closed per step before correct pokes",
    "hold_decisions": "Correct hold decisions",
    "proceed_decisions": "Correct proceed decisions",
    "unique_self": "Unique variance of self",
    "unique_partner": "Unique variance of partner",
    "hold_units": "Share of hold units",
    "proceed_units": "Share of proceed units",
    "silent_units": "Share of units that never fire, and so cannot be tested",
}


def analyze_agents(source: str, out: Path, pair: int, seed: int) -> dict[str, Any]:
    conditions: dict[str, Measures] = {}
    if Path(source).is_file():
        if pair:
            raise InputError("a recording holds one pair: leave out --pair")
        recording = Recording.load(source)
        conditions[recording.game.condition.capitalize()] = measure(recording, seed)
    else:
        for place, game in stages(source):
            agents = load_agents(place)[2 * pair : 2 * pair + 2]
            if len(agents) < 2:
                raise InputError(
                    f"{source} has no pair {pair}: it needs agent_{2 * pair} and agent_{2 * pair + 1}"
                )
            recording, conditions[game.condition.capitalize()] = study_pair(agents, game, seed)
        recording.save(out / "recording.safetensors")
    recording.to_matlab(out / "recording.mat")
    write_csv(out / "steps.csv", recording.to_table())
    main = list(conditions.values())[-1]
    _write_tables(out, main)
    with Report(out, f"Inside the agents: {source}") as report:
        report.text(
            f"{len(recording.action)} episodes of {recording.game.max_cycles} steps. Trials are scored from the poke "
            "times in every condition. One pair tests no claim: that is for coop reproduce."
        )
        report.settings(recording.game.as_json())
        report.table(
            {"Measure": label, **{c: float(m[name]) if name in m else NO_DATA for c, m in conditions.items()}}
            for name, label in ROWS.items()
        )
        for name, figure, caption in all_figures({label: [found] for label, found in conditions.items()}):
            report.figure(name, figure, caption, vector=True)
        if gaps := [
            {"Condition": c, "Analysis": what, "Why": why}
            for c, m in conditions.items()
            for what, why in m.gaps.items()
        ]:
            report.heading("Left out")
            report.table(gaps)
    numbers = {
        label.lower(): dict.fromkeys(ROWS) | {k: float(v) for k, v in m.items() if not v.ndim}
        for label, m in conditions.items()
    }
    return {**list(numbers.values())[-1], "conditions": numbers, "not_enough_data": main.gaps}


def stages(source: str) -> list[tuple[str | Path, Game]]:
    """Where the agents are, and the game of each stage. The independent stage comes first, where it is kept."""
    first = agent_files(source)[0]
    folder, agent = first.parent, load_agent(first)
    game = agent.game or Game(rows=agent.rows, columns=agent.columns)
    independent = game.in_stage("independent")
    if game == independent:
        return [(folder, independent)]
    shipped = f"{folder.name}_independent"
    earlier = (
        PRETRAINED / shipped
        if folder.parent == PRETRAINED and shipped in pretrained_names()
        else folder / "independent"
    )
    return [(earlier, independent), (folder, game)] if earlier.is_dir() else [(folder, game)]


def _write_tables(out: Path, found: Measures) -> None:
    tables = []
    for seat, units in enumerate(found.units):
        tested = units.own.tested
        table: dict[str, Any] = {"agent": seat, "unit": np.arange(len(tested)), "fires": tested}
        for name in ("own", "partner", "difference"):
            tuning = getattr(units, name)
            table |= {f"r_{name}": np.where(tested, tuning.value, np.nan), f"sign_{name}": tuning.sign}
        tables.append(
            pd.DataFrame(
                table | {kind: np.isin(table["unit"], getattr(units, kind)) for kind in ("hold", "proceed")}
            )
        )
    if tables:
        write_csv(out / "units.csv", pd.concat(tables))
    rows = [
        {"silenced": kind, "count": count, **dict(zip(ablation.OUTCOMES, outcomes, strict=True))}
        for kind in ablation.KINDS
        for count, outcomes in enumerate(found.get(f"ablation_{kind}", ()))
    ]
    if rows:
        write_csv(out / "ablation.csv", pd.DataFrame(rows))
