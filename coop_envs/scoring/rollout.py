"""Plays whole episodes between players, in one batch."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Dict

from coop_envs.agents.policies import make_player, trained_game
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.resources import check_memory
from coop_envs.core.settings import GameSettings, check_count
from coop_envs.game.batched_game import MAX_EPISODES
from coop_envs.game.players import Player, Policy
from coop_envs.game.seating import Table
from coop_envs.game.spaces import observation_bytes
from coop_envs.game.teams import warn_of_other_seats
from coop_envs.scoring.means import defined_mean
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.task import Task

Totals = dict[str, Array]
"""The return, the steps, the count of each event, and each metric of an episode, indexed [episode, seat]."""
SEATS_AT_ONCE = 4000
"""Many episodes are played in batches of about this many seats, so that memory does not grow with their number."""
OBSERVED_PER_SCORE = 40_000_000
FEWEST_EPISODES = 20


@dataclass(frozen=True)
class Rollout:
    """The episodes that `play` played, in arrays indexed [step, episode, seat].

    After an episode's end, its rewards and events are 0.
    """

    task: Task
    actions: Array
    rewards: Array
    events: dict[str, Array]
    lengths: Array
    """The number of steps in each episode."""
    table: Table
    """The game and the players' memories at the end."""

    def totals(self) -> Totals:
        """Returns each episode's `return`, `steps`, event counts and episode metrics, indexed [episode, seat]."""
        return self.task.with_episode_metrics(self.sums())

    def sums(self) -> Totals:
        """Returns the `totals` without the episode metrics, so that those of an episode's parts can be added up."""
        counts = {name: values.sum(axis=0, dtype=float) for name, values in self.events.items()}
        steps = np.broadcast_to(self.lengths[:, None], self.rewards.shape[1:]).astype(float)
        return {"return": self.rewards.sum(axis=0), "steps": steps, **counts}

    def scores(self) -> dict[str, float]:
        """Returns the mean return and event counts per agent and episode, and the task's metrics, by name."""
        return mean_scores(self.task, self.totals())


def mean_scores(task: Task, totals: Mapping[str, Array]) -> dict[str, float]:
    """Returns the task's scores from the means of these totals over all their episodes and seats.

    A metric's mean leaves out the episodes in which it is undefined, and is NaN if that is all of them.
    """
    return task.scores({name: defined_mean(values) for name, values in totals.items()})


def play(
    task: TaskLike,
    players: Sequence[Policy],
    episodes: int = 100,
    *,
    game: GameSettings | None = None,
    seed: int | np.random.Generator = 0,
    options: Mapping[str, Any] | None = None,
) -> Rollout:
    """Plays episodes of a task between the given policies.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        players: A policy for each seat, or one for all, in any form that `make_player` takes.
        episodes: The number of episodes.
        game: The game's settings. By default, those that the agents among the players trained in.
        seed: The seed of the game and the players.
        options: The options of the environment's `reset`.

    Returns:
        The actions, rewards and events of every step. Its `scores()` and `totals()` sum them up.

    Example:
        >>> import coop_envs
        >>> coop_envs.play("matrix-game", ["cooperator", "defector"], episodes=10).scores()["cooperation"]
        0.5
    """
    task = find_task(task)
    seated = [make_player(task, player) for player in players]
    game = game or trained_game(task, seated)
    seating = seat_as_listed(task, game, seated, episodes)
    return play_seated(task, game, seated, seating, np.random.default_rng(seed), options)


def seat_as_listed(task: Task, game: GameSettings, players: Sequence[Player], episodes: int) -> Array:
    """Returns the seating with player k in seat k, and warns of each agent that did not train in its seat."""
    seating = seating_in_order(task, game, len(players), episodes)
    for index, player in enumerate(() if game.symmetric else players):
        warn_of_other_seats(player, np.flatnonzero(seating[0] == index).tolist())
    return seating


def seating_in_order(task: Task, game: GameSettings, players: int, episodes: int) -> Array:
    """Returns the seating, indexed [episode, seat], with player k in seat k or a lone player in every seat."""
    seats = task.rules.checked_spaces(game).seats
    if players not in (1, seats):
        raise InputError(f"an episode takes {seats} players, or one for all seats, not {players}")
    return np.tile(np.arange(seats) % players, (check_count("episodes", episodes, 1, MAX_EPISODES), 1))


def play_seated(
    task: Task,
    game: GameSettings,
    players: Sequence[Player],
    seating: Array,
    rng: np.random.Generator,
    options: Mapping[str, Any] | None = None,
    before_step: Callable[[Table], None] | None = None,
) -> Rollout:
    """Plays one episode for each row of `seating`, which holds an index into `players` for each seat.

    `before_step` is called at each step, after the players have chosen and before the game advances.
    """
    bytes_per_move = 32 + 8 * len(task.rules.event_names)
    table = seat_table(task, game, players, seating, rng, options, kept_bytes=bytes_per_move)
    return play_on(task, table, before_step=before_step)


def seat_table(
    task: Task,
    game: GameSettings,
    players: Sequence[Player],
    seating: Array,
    rng: np.random.Generator,
    options: Mapping[str, Any] | None = None,
    kept_bytes: int = 0,
) -> Table:
    """Begins an episode for each row of `seating`, and seats the players. Refuses a batch too large for memory.

    `kept_bytes` is what the caller will keep of each seat's every step.
    """
    if not isinstance(game, task.settings):
        raise InputError(f"game must be {task.name}'s settings, not {type(game).__name__}")
    space = task.rules.checked_spaces(game).observation
    what = f"{len(seating):,} episodes of {game.max_cycles:,} steps"
    # The game holds two steps' observations, a player its seats' copy, and a network its inputs as float32.
    observed_bytes = 3 * observation_bytes(space) + 4 * _entries(space)
    check_memory(what, seating.size * (observed_bytes + game.max_cycles * kept_bytes))
    return Table(task.rules(game, len(seating), rng, options), players, seating, rng.spawn(len(players)))


def play_on(
    task: Task, table: Table, steps: int | None = None, before_step: Callable[[Table], None] | None = None
) -> Rollout:
    """Plays the table's episodes to their end, or for at most `steps` more steps, and returns those steps alone."""
    batch = table.batch
    last_cycle = batch.game.max_cycles if steps is None else batch.cycle + steps
    actions, rewards, events = [], [], []
    lengths = np.zeros(batch.episodes, int)
    while not batch.over and batch.cycle < last_cycle:
        actions.append(table.actions())
        if before_step:
            before_step(table)
        lengths += ~batch.terminated
        batch.step_unchecked(actions[-1])
        rewards.append(batch.rewards)
        events.append({name: values.copy() for name, values in batch.events.items()})
    stacked = {name: np.array([step[name] for step in events]) for name in batch.event_names}
    return Rollout(task, np.array(actions), np.array(rewards), stacked, lengths, table)


def play_totals(
    task: Task, game: GameSettings, players: Sequence[Player], seating: Array, rng: np.random.Generator
) -> Totals:
    """Plays an episode for each row of `seating`, a batch at a time to bound memory, and returns their totals."""
    at_once = min(max(SEATS_AT_ONCE // seating.shape[1], 1), task.rules.episodes_at_once)
    seatings = np.split(seating, range(at_once, len(seating), at_once))
    sums = [_play_sums(seat_table(task, game, players, rows, rng)) for rows in seatings]
    return task.with_episode_metrics(
        {name: np.concatenate([batch[name] for batch in sums]) for name in sums[0]}
    )


def _play_sums(table: Table) -> Totals:
    """Plays the table's episodes to their end, and returns what `Rollout.sums` would, without keeping any step."""
    batch = table.batch
    sums = {name: np.zeros(batch.rewards.shape) for name in ("return", "steps", *batch.event_names)}
    lengths = np.zeros(batch.episodes)
    while not batch.over:
        lengths += ~batch.terminated
        batch.step_unchecked(table.actions())
        sums["return"] += batch.rewards
        for name, values in batch.events.items():
            sums[name] += values
    sums["steps"] += lengths[:, None]
    return sums


def default_episodes(task: Task, usual: int = 100) -> int:
    """Returns how many episodes a score takes unless the user says: the `usual` number, or fewer if they are large.

    An episode's size is the count of numbers that its seats observe in the task's standard game. A score takes as
    many tens of episodes as fit into `OBSERVED_PER_SCORE`, and at least `FEWEST_EPISODES`.
    """
    game = task.settings()
    seats, observation_space, _ = task.rules.checked_spaces(game)
    size = seats * game.max_cycles * max(_entries(observation_space), 1)
    return min(usual, max(OBSERVED_PER_SCORE // size // 10 * 10, FEWEST_EPISODES))


def _entries(space: Any) -> int:
    """Returns the count of numbers in one observation of this space."""
    return sum(map(_entries, space.values())) if isinstance(space, Dict) else math.prod(space.shape)
