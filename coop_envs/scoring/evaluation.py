"""Scores of a policy in a task's scenarios, beside a scripted and a random baseline."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from coop_envs.agents.policies import background_players, make_player
from coop_envs.agents.strangers import strangers
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import GameSettings, check_count, check_seed
from coop_envs.game.players import Player, Policy
from coop_envs.game.seating import seating_with_partners
from coop_envs.game.teams import focal_seat, warn_of_other_seats
from coop_envs.scoring.intervals import episode_interval
from coop_envs.scoring.rollout import Totals, mean_scores, play_totals
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.scenario import Scenario, find_scenario
from coop_envs.tasks.task import Task

MAX_EPISODES = 100_000


@dataclass(frozen=True)
class Score:
    returns: Array = field(repr=False, compare=False)
    """The focal seat's return in each episode."""
    mean: float
    interval: tuple[float, float]
    """The mean's 95% interval over episodes."""
    background: float | None
    """The mean return of the other seats, if the game has any."""
    events: dict[str, float]
    """The focal seat's events per episode, and the task's metrics."""


@dataclass(frozen=True)
class ScenarioScore(Score):
    scripted: Score | None
    """That of the task's first scripted player, if it has any."""
    random: Score
    version: int
    held_out: bool
    seat: int
    """The focal seat."""


def evaluate(
    task: TaskLike,
    policy: Policy,
    episodes: int = 100,
    seed: int = 0,
    scenarios: Sequence[str | Scenario] | None = None,
    game: GameSettings | None = None,
    seat: int | None = None,
) -> dict[str, ScenarioScore]:
    """A policy's scores by scenario, as in `evaluate("nose-poke", "pool_varied")["waiter"].mean`.

    Episodes are independent. The baselines play from the same seed, in the same seat and beside the same partners.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        policy: Anything that `make_player` takes.
        episodes: For each scenario.
        seed: It repeats the scores.
        scenarios: Their names. By default, all.
        game: Other settings than the standard ones. The scores are then those of variants of your own.
        seat: The focal seat. By default the first, or where the seats differ, the one that the policy trained in.

    Returns:
        A score for each scenario's name.
    """
    task = find_task(task)
    episodes = check_count("episodes", episodes, 2, MAX_EPISODES)
    seed = check_seed(seed)
    names = [scenarios] if isinstance(scenarios, str) else scenarios
    chosen = task.scenarios if names is None else [find_scenario(task, name) for name in names]
    player = make_player(task, policy)
    game = game or task.settings()
    seats = task.rules.checked_spaces(game).seats
    if seat is None:
        seat = focal_seat(player, game)
        if seat >= seats:
            raise InputError(f"this agent trained in seat {seat}, but the scenarios' game has {seats} seats")
    seat = check_count("seat", seat, 0, seats - 1)
    if not game.symmetric:
        warn_of_other_seats(player, [seat])
    scores = {}
    for scenario in chosen:
        everyone = background_players(scenario.background, task, game)
        met = strangers(task, player, everyone, set(range(seats)) - {seat})
        if not met:
            raise InputError(
                f"this agent has trained with everyone in {scenario.name}. Choose other scenarios"
            )
        score = _score(task, game, player, seat, [everyone[index] for index in met], episodes, seed)
        scripted, random = _baselines(task, game.model_dump_json(), scenario, seat, met, episodes, seed)
        scores[scenario.name] = ScenarioScore(
            **vars(score),
            scripted=scripted,
            random=random,
            version=scenario.version,
            held_out=scenario.held_out,
            seat=seat,
        )
    return scores


@functools.lru_cache(maxsize=64)
def _baselines(
    task: Task, settings: str, scenario: Scenario, seat: int, met: tuple[int, ...], episodes: int, seed: int
) -> tuple[Score | None, Score]:
    """The game's `settings` are JSON, which can be a key of the cache whatever they hold."""
    game = task.settings(**json.loads(settings))
    everyone = background_players(scenario.background, task, game)

    def score(name: str) -> Score:
        return _score(
            task, game, make_player(task, name), seat, [everyone[index] for index in met], episodes, seed
        )

    return score(next(iter(task.players))) if task.players else None, score("random")


def play_beside(
    task: Task,
    game: GameSettings,
    player: Player,
    seat: int,
    partners: Sequence[Player],
    episodes: int,
    seed: int,
) -> Totals:
    """Returns the totals of episodes with the player in one seat, and each partner in turn in all the others."""
    seats = task.rules.checked_spaces(game).seats
    seating = seating_with_partners(1 + np.arange(episodes) % len(partners), seats, [seat], 0)
    return play_totals(task, game, [player, *partners], seating, np.random.default_rng(seed))


def _score(
    task: Task,
    game: GameSettings,
    player: Player,
    seat: int,
    partners: Sequence[Player],
    episodes: int,
    seed: int,
) -> Score:
    totals = play_beside(task, game, player, seat, partners, episodes, seed)
    returns = totals["return"][:, seat]
    others = np.delete(totals["return"], seat, axis=1)
    events = mean_scores(task, {name: values[:, seat] for name, values in totals.items()})
    mean = events.pop("return")
    background = float(others.mean()) if others.size else None
    return Score(returns, mean, episode_interval(returns), background, events)
