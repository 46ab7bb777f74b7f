"""The scores of a comparison, as tidy tables. The unit of replication is the seed."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import coop_envs
from coop_envs.batched.league import Meeting, equality, fits_every_seat, in_seat, own_play, visit
from coop_envs.batched.partners import make_player
from coop_envs.batched.players import Player
from coop_envs.batched.rollout import mean_scores
from coop_envs.batched.scenario import Scenario
from coop_envs.batched.strangers import strangers
from coop_envs.tasks import RETURN_PER_STEP, Metric, Task
from coop_studies.reporting.comparison_statistics import Sample, differences, independent, jackknifed

FINISHED = "finished"
MOST_HOSTS = 4
"""In the league, a run meets so many seeds of each method."""
MOST_AGENTS = 8
"""So many of a run's agents play the scenarios."""


@dataclass(frozen=True)
class Entrant:
    """One seed of a method. One that did not finish has no players, and its status says why."""

    method: str
    seed: int
    players: Sequence[Player] = ()
    folder: Path | None = None
    status: str = FINISHED
    settings: dict[str, Any] = field(default_factory=dict)
    """Those of its run, if it has one."""


@dataclass(frozen=True)
class Comparison:
    task: Task
    game: Any
    entrants: Sequence[Entrant]
    scenarios: Sequence[Scenario]
    episodes: int
    seed: int = 0
    definitions: dict[str, str] = field(default_factory=dict)
    """By method, what sets it apart."""

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(entrant.method for entrant in self.entrants))

    @property
    def per_step(self) -> bool:
        return any(metric.name == RETURN_PER_STEP.name for metric in self.task.metrics)

    def column(self, name: str) -> str:
        """The name of a column of returns, with their unit."""
        return f"{name}_per_step" if self.per_step else name

    @property
    def seats(self) -> int:
        return int(self.task.rules.checked_spaces(self.game).seats)

    @property
    def has_partners(self) -> bool:
        return self.seats > 1

    @property
    def has_defector(self) -> bool:
        return self.has_partners and bool(self.task.defector)

    @property
    def measures(self) -> list[Metric]:
        """The columns of the results that methods are tested on."""
        returns = {"return": "Own play"}
        if self.has_partners:
            returns |= {"with_strangers": "Beside other seeds", "collective_return": "Collective return"}
        if self.has_defector:
            returns |= {
                "beside_defector": "Beside the defector",
                "defector_return": "The defector's return",
                "loss_beside_defector": "Loss beside the defector",
            }
        own = [m for m in self.task.metrics if m.headline and m.name not in ("return", RETURN_PER_STEP.name)]
        fairness = [Metric("equality", "Equality", (0.0, 1.0))] if self.has_partners else []
        return [*(Metric(self.column(name), label) for name, label in returns.items()), *fairness, *own]


@dataclass(frozen=True)
class Tables:
    results: pd.DataFrame
    scenarios: pd.DataFrame
    league: pd.DataFrame
    """A row for each run and each run that it met."""
    differences: pd.DataFrame


def score(comparison: Comparison, show: Callable[[float], None]) -> Tables:
    """Plays every finished run's meetings. `show` takes the share that is done."""
    returns = comparison.column("return")
    results, scenarios, league = [], [], []
    for done, entrant in enumerate(comparison.entrants, 1):
        key = {"method": entrant.method, "seed": entrant.seed}
        row = key | {"status": entrant.status}
        if entrant.players:
            meetings = _league(comparison, entrant)
            row |= _own_play(comparison, entrant) | _beside_defector(comparison, entrant)
            if own := [meeting[returns] for meeting in meetings if meeting["partner"] == entrant.method]:
                row[comparison.column("with_strangers")] = np.mean(own)
            scenarios += [key | scores for scores in _scenarios(comparison, entrant)]
            league += [key | meeting for meeting in meetings]
        results.append(row)
        show(done / len(comparison.entrants))
    table = _frame(results, ["method", "seed", "status", "return", *(m.name for m in comparison.measures)])
    in_scenarios = _frame(scenarios, ["method", "seed", "scenario", returns])
    in_league = _frame(league, ["method", "seed", "partner", "partner_seed", returns])
    samples = outcome_samples(comparison, table, in_league)
    samples |= {f"scenario {name}": own for name, own in scenario_samples(comparison, in_scenarios).items()}
    failed = {entrant.method for entrant in comparison.entrants if entrant.status != FINISHED}
    return Tables(table, in_scenarios, in_league, differences(samples, failed))


def outcome_samples(
    comparison: Comparison, results: pd.DataFrame, league: pd.DataFrame
) -> dict[str, dict[str, Sample]]:
    """By measure, and then by method."""
    samples = {metric.name: _by_method(comparison, results, metric.name) for metric in comparison.measures}
    if comparison.has_partners:
        own_kind = {method: league_cell(comparison, league, method, method) for method in comparison.methods}
        samples[comparison.column("with_strangers")] = own_kind
    return samples


def scenario_samples(comparison: Comparison, scenarios: pd.DataFrame) -> dict[str, dict[str, Sample]]:
    """By scenario, and then by method."""
    return {
        str(name): _by_method(comparison, own, comparison.column("return"))
        for name, own in scenarios.groupby("scenario", sort=False)
    }


def league_cell(comparison: Comparison, league: pd.DataFrame, method: str, partner: str) -> Sample:
    meetings = league[(league["method"] == method) & (league["partner"] == partner)]
    return jackknifed(meetings, comparison.column("return"))


def _by_method(comparison: Comparison, table: pd.DataFrame, column: str) -> dict[str, Sample]:
    return {
        method: independent(table.loc[table["method"] == method, column]) for method in comparison.methods
    }


def _frame(rows: list[dict[str, Any]], first: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(dict.fromkeys([*first, *itertools.chain(*rows)])))


def _generator(comparison: Comparison, entrant: Entrant) -> np.random.Generator:
    """By seed, so that the luck of the episodes is part of the spread over seeds."""
    return np.random.default_rng([comparison.seed, entrant.seed])


def _in_unit(comparison: Comparison, per_episode: float, steps: float) -> float:
    return float(per_episode / steps if comparison.per_step else per_episode)


def _own_play(comparison: Comparison, entrant: Entrant) -> dict[str, float]:
    rng = _generator(comparison, entrant)
    totals = own_play(comparison.task, comparison.game, entrant.players, comparison.episodes, rng)
    scores = mean_scores(comparison.task, totals)
    if comparison.has_partners:
        collective = totals["return"].sum(axis=1).mean()
        scores[comparison.column("collective_return")] = _in_unit(
            comparison, collective, totals["steps"].mean()
        )
        scores["equality"] = float(equality(totals["return"]).mean())
    return scores


def _visit(
    comparison: Comparison, entrant: Entrant, players: Sequence[Player], hosts: Sequence[Sequence[Player]]
) -> dict[int, Meeting]:
    rng = _generator(comparison, entrant)
    return visit(comparison.task, comparison.game, players, hosts, comparison.episodes, rng)


def _beside_defector(comparison: Comparison, entrant: Entrant) -> dict[str, float]:
    if not comparison.has_defector:
        return {}
    defector = [make_player(comparison.task, comparison.task.defector)]
    met = _visit(comparison, entrant, entrant.players, [defector])[0]
    mutual = _visit(comparison, entrant, defector, [defector])[0]
    own = _in_unit(comparison, met.own, met.steps)
    scores = {
        "beside_defector": own,
        "defector_return": _in_unit(comparison, met.others, met.steps),
        "loss_beside_defector": _in_unit(comparison, mutual.own, mutual.steps) - own,
    }
    return {comparison.column(name): value for name, value in scores.items()}


def _league(comparison: Comparison, entrant: Entrant) -> list[dict[str, Any]]:
    rows = []
    for method in comparison.methods if comparison.has_partners else ():
        if hosts := _hosts(comparison, entrant, method):
            meetings = _visit(comparison, entrant, entrant.players, [host.players for host in hosts])
            for index, met in meetings.items():
                returns = {comparison.column("return"): _in_unit(comparison, met.own, met.steps)}
                rows.append({"partner": method, "partner_seed": hosts[index].seed, **returns})
    return rows


def _hosts(comparison: Comparison, entrant: Entrant, method: str) -> list[Entrant]:
    """The method's next seeds. Runs that trained from one seed start alike, so they meet only for want of others."""
    others = [e for e in comparison.entrants if e.method == method and e.players and e is not entrant]
    unrelated = [e for e in others if not (e.seed == entrant.seed and e.folder and entrant.folder)]
    return sorted(unrelated or others, key=lambda e: (e.seed < entrant.seed, e.seed))[:MOST_HOSTS]


def _scenario_agents(comparison: Comparison, entrant: Entrant) -> list[Player]:
    """Where the seats differ, every method must be scored in the same ones: whole teams, or else the first seats."""
    agents = list(entrant.players)
    seats = comparison.seats
    if comparison.game.symmetric or entrant.settings.get("scenario"):
        return agents[:MOST_AGENTS]
    if all(map(fits_every_seat, agents)):
        agents = [in_seat(agent, seat) for agent in agents for seat in range(seats)]
    return agents[: MOST_AGENTS // seats * seats or MOST_AGENTS]


def _scenarios(comparison: Comparison, entrant: Entrant) -> list[dict[str, Any]]:
    """Means over a run's agents. A scenario in which it knows everyone has no row."""
    task, game = comparison.task, comparison.game
    seed = int(_generator(comparison, entrant).integers(2**31))
    agents = _scenario_agents(comparison, entrant)
    rows = []
    for scenario in comparison.scenarios:
        background = scenario.background.players(task, game)
        scores = []
        for agent in (agent for agent in agents if strangers(task, agent, background)):
            own = coop_envs.evaluate(task, agent, comparison.episodes, seed, [scenario], game)
            (met,) = own.values()
            scores.append({"return": met.mean, "background_return": met.background, **met.events})
        if scores:
            rows.append({"scenario": scenario.name, **pd.DataFrame(scores, dtype=float).mean()})
    return rows
