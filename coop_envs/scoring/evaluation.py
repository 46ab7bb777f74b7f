"""Scores of a policy in a task's scenarios, beside a scripted and a random baseline."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from coop_envs.agents.policies import background_players, fits, make_player, misfits
from coop_envs.agents.strangers import strangers
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import GameSettings, check_count, check_seed
from coop_envs.game.players import Player, Policy
from coop_envs.game.seating import seating_with_partners
from coop_envs.game.teams import focal_seat, warn_of_other_seats
from coop_envs.scoring.intervals import episode_interval
from coop_envs.scoring.means import seat_means
from coop_envs.scoring.rollout import Totals, default_episodes, mean_scores, play_totals
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.scenario import Scenario, find_scenario, fitting
from coop_envs.tasks.task import Task

MAX_EPISODES = 100_000


@dataclass(frozen=True)
class Score:
    """A player's results in the focal seats, over several episodes: its `mean` return and more."""

    returns: Array = field(repr=False, compare=False)
    """The return in each episode, as the mean over the focal seats."""
    mean: float
    interval: tuple[float, float]
    """The mean's 95% interval over episodes."""
    background: float | None
    """The mean return of the other seats, if the game has any."""
    events: dict[str, float]
    """The events per focal seat and episode, and the task's metrics. One that no episode defined is NaN."""
    episode_metrics: dict[str, Array] = field(repr=False, compare=False)
    """The value of each `from_episode` metric in each episode, with NaN where it is undefined."""


@dataclass(frozen=True)
class ScenarioScore(Score):
    """A policy's `Score` in one scenario, with the scores of a scripted and a `random` baseline in its place."""

    scripted: Score | None
    """The score of the task's first scripted player, or None if it has none or that cannot play the game."""
    random: Score
    version: int
    held_out: bool
    seat: int
    """The focal seat, or the one from which several begin."""
    focal: tuple[int, ...]
    """All the focal seats."""


def evaluate(
    task: TaskLike,
    policy: Policy,
    episodes: int | None = None,
    seed: int = 0,
    scenarios: Sequence[str | Scenario] | None = None,
    game: GameSettings | None = None,
    seat: int | None = None,
    focal: int | None = None,
) -> dict[str, ScenarioScore]:
    """Scores a policy in a task's scenarios, over independent episodes.

    A scripted and a random baseline play from the same seed, in the same seats and beside the same partners.
    Where a scenario has several focal seats, a copy of the policy plays in each.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        policy: The policy to score, in any form that `make_player` takes.
        episodes: The number of episodes in each scenario. By default 100, or fewer in a task with large episodes.
        seed: The seed of the games and the players.
        scenarios: The scenarios or their names, among which may be compositions such as `cleaner:2,free_rider:4`.
            By default, all of the task's that fit into the game's seats.
        game: Settings other than the game's defaults. The scores are then those of your own variants.
        seat: The focal seat. By default the first, or where the seats differ, the one that the policy trained in.
            Further focal seats follow it.
        focal: The number of focal seats, in place of each scenario's own. The background shares out the rest.

    Returns:
        The score in each scenario, by the scenario's name.

    Example:
        >>> import coop_envs
        >>> score = coop_envs.evaluate("matrix-game", "tit_for_tat", 10, scenarios=["cooperator"])["cooperator"]
        >>> score.events["cooperation"]
        1.0
    """
    task = find_task(task)
    episodes = default_episodes(task) if episodes is None else episodes
    episodes = check_count("episodes", episodes, 2, MAX_EPISODES)
    seed = check_seed(seed)
    player = make_player(task, policy)
    game = game or task.settings()
    seats = task.rules.checked_spaces(game).seats
    names = [scenarios] if isinstance(scenarios, str) else scenarios
    chosen = [find_scenario(task, name) for name in names or ()]
    if names is None:
        unfit = misfits(task, game, task.scenarios)
        chosen = fitting([each for each in task.scenarios if each not in unfit] or unfit, seats, focal)
    if focal is not None:
        chosen = [scenario.with_focal(focal, seats) for scenario in chosen]
    if seat is None:
        seat = focal_seat(player, game)
        if seat >= seats:
            raise InputError(f"this agent trained in seat {seat}, but the scenarios' game has {seats} seats")
    seat = check_count("seat", seat, 0, seats - 1)
    focal_seats = {scenario: tuple(scenario.focal_seats(seats, seat)) for scenario in chosen}
    scores = {}
    for scenario, taken in focal_seats.items():
        if not game.symmetric:
            warn_of_other_seats(player, taken)
        everyone = background_players(scenario.background, task, game)
        met = strangers(task, player, everyone, set(range(seats)) - set(taken))
        if not met:
            cause = f"this agent has trained with everyone in {scenario.name}"
            raise InputError(f"{cause}. Choose other scenarios")
        totals = play_beside(task, game, player, taken, [everyone[index] for index in met], episodes, seed)
        scripted, random = _baselines(task, game.model_dump_json(), scenario, taken, met, episodes, seed)
        scores[scenario.name] = ScenarioScore(
            **vars(_score(task, totals, taken)),
            scripted=scripted,
            random=random,
            version=scenario.version,
            held_out=scenario.held_out,
            seat=seat,
            focal=taken,
        )
    return scores


@functools.lru_cache(maxsize=64)
def _baselines(
    task: Task,
    settings: str,
    scenario: Scenario,
    focal: tuple[int, ...],
    met: tuple[int, ...],
    episodes: int,
    seed: int,
) -> tuple[Score | None, Score]:
    """Returns the scripted and the random player's scores beside the partners with the indices `met`.

    The game's `settings` are JSON, which can be a key of the cache whatever they hold.
    """
    game = task.settings(**json.loads(settings))
    everyone = background_players(scenario.background, task, game)
    partners = [everyone[index] for index in met]

    def score(name: str) -> Score:
        totals = play_beside(task, game, make_player(task, name), focal, partners, episodes, seed)
        return _score(task, totals, focal)

    first = next(iter(task.players), None)
    return score(first) if first and fits(task, game, first) else None, score("random")


def play_beside(
    task: Task,
    game: GameSettings,
    player: Player,
    focal: Sequence[int],
    partners: list[Player],
    episodes: int,
    seed: int,
) -> Totals:
    """Returns the totals of episodes with the player in the `focal` seats, and each partner in turn in the others."""
    seats = task.rules.checked_spaces(game).seats
    seating = seating_with_partners(1 + np.arange(episodes) % len(partners), seats, focal, 0)
    return play_totals(task, game, [player, *partners], seating, np.random.default_rng(seed))


def _score(task: Task, totals: Totals, focal: Sequence[int]) -> Score:
    """Returns the score of the focal seats, given every seat's totals in each episode.

    Seats that share an episode share its luck, so each episode counts once, with their mean.
    """
    by_episode = seat_means(totals, focal)
    returns = by_episode["return"]
    others = np.delete(totals["return"], focal, axis=1)
    events = mean_scores(task, by_episode)
    mean = events.pop("return")
    background = float(others.mean()) if others.size else None
    episode_metrics = {metric.name: by_episode[metric.name] for metric in task.episode_metrics}
    return Score(returns, mean, episode_interval(returns), background, events, episode_metrics)
