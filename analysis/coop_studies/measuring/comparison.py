"""Plays the meetings of a comparison of methods, and returns tidy tables. The unit of replication is the seed."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coop_envs.agents.policies import background_players, make_player, scripted_names
from coop_envs.agents.strangers import strangers
from coop_envs.core.arrays import Array
from coop_envs.game.players import Player
from coop_envs.game.seating import OPEN
from coop_envs.game.teams import Mixture
from coop_envs.scoring import league
from coop_envs.scoring.evaluation import play_beside
from coop_envs.scoring.means import mean_where_defined, seat_means
from coop_envs.tasks.scenario import Scenario
from coop_envs.tasks.task import RETURN_PER_STEP, Metric, Task
from coop_studies.measuring import comparison_statistics as statistics
from coop_studies.measuring.comparison_statistics import BLOCKS, FromMeans, Jackknifed, Sample

Scores = dict[str, Jackknifed]
Players = Sequence[Player]
FINISHED = "finished"
RETURNS = ("return", RETURN_PER_STEP.name)
UNDEFINED = "_undefined"
"""The end of the name of a column that holds the share of episodes in which a metric is undefined."""
EQUALITY = Metric("equality", "Equality", (0.0, 1.0))
MOST_HOSTS = 4
"""In the league, a run's agents visit at most this many seeds of each method."""
MOST_AGENTS = 8
"""At most this many of a run's agents play the scenarios."""


@dataclass(frozen=True)
class Entrant:
    """One seed of a method. One that did not finish has no players, and its status says why."""

    method: str
    seed: int
    players: Players = ()
    folder: Path | None = None
    status: str = FINISHED
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings of its run, if it comes from one."""


@dataclass(frozen=True)
class Comparison:
    """The entrants of a comparison of methods, and the game and scenarios in which they are scored."""

    task: Task
    game: Any
    entrants: Sequence[Entrant]
    scenarios: Sequence[Scenario]
    episodes: int
    seed: int = 0
    definitions: dict[str, str] = field(default_factory=dict)
    """The settings that set each method apart, as text."""
    same_luck: bool = True
    """Whether every meeting plays the same episodes. In older comparisons, each seed goes on with its own."""

    def generator(self, entrant: Entrant) -> np.random.Generator:
        """Returns a new generator for one of a run's meetings."""
        return np.random.default_rng([self.seed] if self.same_luck else [self.seed, entrant.seed])

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(entrant.method for entrant in self.entrants))

    @property
    def per_step(self) -> bool:
        return any(metric.name == RETURN_PER_STEP.name for metric in self.task.metrics)

    def column(self, name: str) -> str:
        """Returns the name of a column of returns, which ends in `_per_step` if that is their unit."""
        return f"{name}_per_step" if self.per_step else name

    @property
    def seats(self) -> int:
        return int(self.task.rules.checked_spaces(self.game).seats)

    def episodes_in(self, seats: int) -> int:
        """Returns how many episodes a meeting has, in which a visitor takes each of so many seats equally often."""
        return league.in_whole_rounds(self.episodes, 1 if self.game.symmetric else seats)

    @property
    def own_episodes(self) -> int:
        """The number of episodes of own play. With as many as the league has, they are the very same ones."""
        return self.episodes_in(self.seats) if self.same_luck else self.episodes

    def seats_of(self, entrant: Entrant) -> set[int]:
        """Returns the seats for which a run has an agent."""
        teams = league.teams(entrant.players, self.seats, self.game.symmetric)
        return max((set(np.flatnonzero(team != OPEN).tolist()) for team in teams), key=len, default=set())

    def has_whole_team(self, entrant: Entrant) -> bool:
        """Whether the run has an agent for every seat."""
        return len(league.whole_teams(entrant.players, self.seats, self.game.symmetric)) > 0

    @functools.cached_property
    def common_seats(self) -> list[int]:
        """The seats for which every finished run has an agent. Only these are scored among fixed partners."""
        finished = [self.seats_of(entrant) for entrant in self.entrants if entrant.players]
        return sorted(set(range(self.seats)).intersection(*finished))

    @property
    def scenario_seats(self) -> list[int]:
        """The focal seats of the scenarios."""
        return [0] if self.game.symmetric else self.common_seats[:MOST_AGENTS]

    @property
    def has_partners(self) -> bool:
        return self.seats > 1

    @functools.cached_property
    def has_defector(self) -> bool:
        return self.has_partners and self.task.defector in scripted_names(self.task, self.game)

    @property
    def equality(self) -> Metric:
        """The measure of equality: the task's metric of that name, or else the general one."""
        return next((metric for metric in self.task.metrics if metric.name == EQUALITY.name), EQUALITY)

    @property
    def scenario_measures(self) -> list[Metric]:
        """What is shown of each scenario beside the focal return. Methods are not tested on these."""
        background = [Metric("background_return", "The background's return per episode")]
        return background * self.has_partners + [
            metric for metric in self.task.episode_metrics if metric.headline
        ]

    @functools.cached_property
    def backgrounds(self) -> dict[str, list[Player]]:
        """The players of each scenario's background."""
        return {
            each.name: background_players(each.background, self.task, self.game) for each in self.scenarios
        }

    @functools.cached_property
    def mutual_defection(self) -> dict[int | None, Jackknifed]:
        """A cache of the defector's return among defectors, by the seed whose luck it had, or None for all."""
        return {}

    @property
    def measures(self) -> list[Metric]:
        """The columns of the results that methods are tested on."""
        returns = {"return": "Own play"}
        if self.has_partners:
            strangers = "Alone among strangers" if self.seats > 2 else "Beside other seeds"
            returns |= {"with_strangers": strangers, "collective_return": "Collective return"}
        if self.has_defector and self.seats > 2:
            returns |= {
                "beside_defector": "Alone among defectors",
                "defector_return": "Those defectors' return",
                "loss_beside_defector": "Loss among defectors",
                "with_one_defector": "With one defector",
                "one_defector_return": "That defector's return",
            }
        elif self.has_defector:
            returns |= {
                "beside_defector": "Beside the defector",
                "defector_return": "The defector's return",
                "loss_beside_defector": "Loss beside the defector",
            }
        fairness = [self.equality] if self.has_partners else []
        headline = [
            m for m in self.task.metrics if m.headline and m.name not in RETURNS and m not in fairness
        ]
        return [*(Metric(self.column(name), label) for name, label in returns.items()), *fairness, *headline]


@dataclass(frozen=True)
class Tables:
    """The results of a comparison: its four CSV tables, and the samples behind its intervals."""

    results: pd.DataFrame
    scenarios: pd.DataFrame
    league: pd.DataFrame
    """A row for each run and each run that it met."""
    differences: pd.DataFrame
    outcome_samples: dict[str, dict[str, Sample]]
    """The samples by measure, and then by method."""
    scenario_samples: dict[str, dict[str, Sample]]
    """The samples of the return by scenario, and then by method."""
    scenario_measure_samples: dict[tuple[str, Metric], dict[str, Sample]]
    """The samples of the `scenario_measures` by scenario and measure, and then by method."""
    league_samples: dict[str, dict[str, Sample]]
    """The samples of the return by method, and then by its partner's method."""


def score(comparison: Comparison, show: Callable[[float], None]) -> Tables:
    """Plays every finished run's meetings, and returns the tables. `show` is called with the share that is done."""
    returns = comparison.column("return")
    with_strangers = comparison.column("with_strangers")
    results, scenarios, meetings = [], [], []
    for done, entrant in enumerate(comparison.entrants, 1):
        key = {"method": entrant.method, "seed": entrant.seed}
        row: dict[str, Any] = key | {"status": entrant.status}
        if comparison.has_whole_team(entrant):
            visits = _league(comparison, entrant)
            row |= _own_play(comparison, entrant) | _with_one_defector(comparison, entrant)
            if at_home := [visit[returns] for visit in visits if visit["partner"] == entrant.method]:
                row[with_strangers] = np.mean(at_home, axis=0)
            meetings += [key | visit for visit in visits]
        if entrant.players and comparison.common_seats:
            row |= _beside_defector(comparison, entrant)
            for scenario in comparison.scenarios:
                if scores := _in_scenario(comparison, entrant, scenario):
                    scenarios.append(key | {"scenario": scenario.name} | scores)
        results.append(row)
        show(done / len(comparison.entrants))

    league_samples = {method: _league_row(comparison, meetings, method) for method in comparison.methods}
    outcomes = {m.name: _by_method(comparison, results, m.name, m.bounds) for m in comparison.measures}
    if comparison.has_partners:
        outcomes[with_strangers] = {method: league_samples[method][method] for method in comparison.methods}
    played = {
        scenario.name: rows
        for scenario in comparison.scenarios
        if (rows := [row for row in scenarios if row["scenario"] == scenario.name])
    }
    by_scenario = {name: _by_method(comparison, rows, returns) for name, rows in played.items()}
    scenario_measures = {
        (name, metric): _by_method(comparison, rows, metric.name, metric.bounds)
        for name, rows in played.items()
        for metric in comparison.scenario_measures
    }
    tested = outcomes | {f"scenario {name}": samples for name, samples in by_scenario.items()}
    failed = {entrant.method for entrant in comparison.entrants if entrant.status != FINISHED}
    return Tables(
        _frame(results, ["method", "seed", "status", "return", *(m.name for m in comparison.measures)]),
        _frame(scenarios, ["method", "seed", "scenario", returns]),
        _frame(meetings, ["method", "seed", "partner", "partner_seed", returns]),
        statistics.differences(tested, failed),
        outcomes,
        by_scenario,
        scenario_measures,
        league_samples,
    )


def _by_method(
    comparison: Comparison, rows: list[dict[str, Any]], column: str, bounds: tuple[float, float] | None = None
) -> dict[str, Sample]:
    """Returns each method's sample of one column of the rows, which each hold one run's scores."""
    scored = [row for row in rows if column in row]
    return {
        method: statistics.independent([row[column] for row in scored if row["method"] == method], bounds)
        for method in comparison.methods
    }


def _league_row(comparison: Comparison, meetings: list[dict[str, Any]], method: str) -> dict[str, Sample]:
    """Returns the sample of one method's returns beside each method, from the rows of the league's meetings."""
    by_partner: dict[str, dict[tuple[int, int], Jackknifed]] = {name: {} for name in comparison.methods}
    for row in meetings:
        if row["method"] == method:
            by_partner[row["partner"]][row["seed"], row["partner_seed"]] = row[comparison.column("return")]
    return {partner: statistics.league_sample(returns) for partner, returns in by_partner.items()}


def _frame(rows: list[dict[str, Any]], first: list[str]) -> pd.DataFrame:
    """Returns a table of the rows' scores over all episodes, which begins with the columns `first`."""
    plain = [
        {name: value[0] if isinstance(value, np.ndarray) else value for name, value in row.items()}
        for row in rows
    ]
    table = pd.DataFrame(plain, columns=list(dict.fromkeys([*first, *itertools.chain(*rows)])))
    return table.drop(columns=[name for name in table if name.endswith(UNDEFINED) and not table[name].any()])


def _scores(comparison: Comparison, totals: Mapping[str, Array], from_means: FromMeans = dict) -> Scores:
    """Returns the scores that `from_means` derives from the episodes' totals, each with its jackknife values.

    Luck that the runs do not share is in their spread already, and needs no jackknife.
    """
    return statistics.jackknife(totals, from_means, BLOCKS if comparison.same_luck else 0)


def _task_scores(comparison: Comparison, by_episode: Mapping[str, Array]) -> Scores:
    """Returns the task's scores, and for each metric of an episode the share of episodes that leave it undefined."""
    task = comparison.task
    undefined = {each.name + UNDEFINED: np.isnan(by_episode[each.name]) for each in task.episode_metrics}
    return _scores(comparison, {**by_episode, **undefined}, task.scores)


def _own_play(comparison: Comparison, entrant: Entrant) -> Scores:
    """Returns the scores of a run's agents when they play with each other."""
    task, episodes = comparison.task, comparison.own_episodes
    rng = comparison.generator(entrant)
    totals = league.play_within_teams(task, comparison.game, entrant.players, episodes, rng)
    scores = _task_scores(comparison, seat_means(totals))
    if comparison.has_partners:
        collective_return = comparison.seats * scores[comparison.column("return")]
        scores[comparison.column("collective_return")] = collective_return
        if comparison.equality is EQUALITY:
            scores |= _scores(comparison, {EQUALITY.name: league.equality(totals["return"])})
    return scores


def _visit(
    comparison: Comparison, entrant: Entrant, visitors: Players, hosts: list[Players], seats: Sequence[int]
) -> dict[int, Scores]:
    """Plays the visitors in each of the `seats` of each host team, and returns scores by the host's index.

    The scores are the visitors' `return` and that of the `others`, per step or per episode.
    """
    game_rng = comparison.generator(entrant)
    seating_rng = np.random.default_rng([comparison.seed, 1]) if comparison.same_luck else game_rng
    task, game, episodes = comparison.task, comparison.game, comparison.episodes
    met = league.visit(task, game, visitors, hosts, seats, episodes, seating_rng, game_rng)

    def in_unit(means: Mapping[str, float]) -> dict[str, float]:
        steps = means["steps"] if comparison.per_step else 1
        return {name: means[name] / steps for name in ("return", "others")}

    return {index: _scores(comparison, totals, in_unit) for index, totals in met.items()}


def _beside_defector(comparison: Comparison, entrant: Entrant) -> Scores:
    """Returns a run's return beside the task's defector, the defector's, and the loss against mutual defection."""
    if not (comparison.has_defector and comparison.task.defector):
        return {}
    defector = [make_player(comparison.task, comparison.task.defector)]
    met = _visit(comparison, entrant, entrant.players, [defector], comparison.common_seats)[0]
    mutual, luck = comparison.mutual_defection, None if comparison.same_luck else entrant.seed
    if luck not in mutual:
        mutual[luck] = _visit(comparison, entrant, defector, [defector], comparison.common_seats)[0]["return"]
    scores = {
        "beside_defector": met["return"],
        "defector_return": met["others"],
        "loss_beside_defector": mutual[luck] - met["return"],
    }
    return {comparison.column(name): value for name, value in scores.items()}


def _with_one_defector(comparison: Comparison, entrant: Entrant) -> Scores:
    """Returns both sides' returns when a defector takes one seat in a run's team. With two seats, that is not new."""
    if not (comparison.seats > 2 and comparison.task.defector):
        return {}
    defector = [make_player(comparison.task, comparison.task.defector)]
    met = _visit(comparison, entrant, defector, [entrant.players], range(comparison.seats))[0]
    scores = {"with_one_defector": met["others"], "one_defector_return": met["return"]}
    return {comparison.column(name): value for name, value in scores.items()}


def _league(comparison: Comparison, entrant: Entrant) -> list[dict[str, Any]]:
    """Plays a run's agents among other seeds of each method, and returns a row for each host."""
    rows = []
    for method in comparison.methods if comparison.has_partners else ():
        hosts = _hosts(comparison, entrant, method)
        # In older comparisons, a method's hosts share the episodes of one meeting.
        for group in filter(None, [[host] for host in hosts] if comparison.same_luck else [hosts]):
            teams = [host.players for host in group]
            visits = _visit(comparison, entrant, entrant.players, teams, range(comparison.seats))
            for index, met in visits.items():
                returns = {comparison.column("return"): met["return"]}
                rows.append({"partner": method, "partner_seed": group[index].seed, **returns})
    return rows


def _hosts(comparison: Comparison, entrant: Entrant, method: str) -> list[Entrant]:
    """Returns the seeds of a method that the entrant visits in the league: those that follow its seed.

    Runs that trained from one seed start alike, so they meet only if there are no others.
    """
    others = [other for other in comparison.entrants if other.method == method and other is not entrant]
    others = list(filter(comparison.has_whole_team, others))
    unrelated = [e for e in others if not (e.seed == entrant.seed and e.folder and entrant.folder)]
    return sorted(unrelated or others, key=lambda e: (e.seed < entrant.seed, e.seed))[:MOST_HOSTS]


def _in_scenario(comparison: Comparison, entrant: Entrant, scenario: Scenario) -> Scores:
    """Returns the mean over the focal seats, or nothing if a seat has no agent to whom the background is new.

    Several focal seats are played together, by the agents that trained together in them.
    """
    symmetric = comparison.game.symmetric
    focal = scenario.focal_seats(comparison.seats)
    if len(focal) > 1:
        teams = league.teams(entrant.players, comparison.seats, symmetric)[:, focal]
        candidates = [(focal, [team for team in teams.tolist() if OPEN not in team])]
    else:
        teams = league.teams(entrant.players, comparison.seats)
        everyone = range(len(entrant.players))
        candidates = [
            ([seat], [[index] for index in (everyone if symmetric else teams[:, seat]) if index != OPEN])
            for seat in comparison.scenario_seats
        ]
    seed = int(comparison.generator(entrant).integers(2**31))
    by_seat = []
    for seats, lineups in candidates:
        scores = [
            _as_focal(comparison, [entrant.players[index] for index in lineup], seats, scenario, seed)
            for lineup in lineups[: MOST_AGENTS // len(candidates)]
        ]
        if not any(scores):
            return {}
        by_seat.append(_mean(list(filter(None, scores))))
    return _mean(by_seat)


def _as_focal(
    comparison: Comparison, agents: Players, seats: list[int], scenario: Scenario, seed: int
) -> Scores:
    """Returns the scores of agents, one in each of the `seats`, among the background that they never trained with."""
    task, background = comparison.task, comparison.backgrounds[scenario.name]
    other_seats = sorted(set(range(comparison.seats)) - set(seats))
    new_to_each = [set(strangers(task, agent, background, other_seats)) for agent in agents]
    partners = [background[index] for index in sorted(set.intersection(*new_to_each))]
    if not partners:
        return {}
    player = agents[0] if all(agent is agents[0] for agent in agents) else Mixture(agents, [1] * len(agents))
    totals = play_beside(task, comparison.game, player, seats, partners, comparison.episodes, seed)
    scores = _task_scores(comparison, seat_means(totals, seats))
    others = totals["return"][:, other_seats]
    background_returns = others.mean(axis=1) if other_seats else np.full(len(others), np.nan)
    of_background = _scores(comparison, {"background_return": background_returns})
    return {"return": scores["return"]} | of_background | scores


def _mean(scores: Sequence[Scores]) -> Scores:
    return {name: mean_where_defined([by_name[name] for by_name in scores], axis=0) for name in scores[0]}
