"""Plays episodes, and keeps every step as a recording."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coop_envs.agents.policies import make_player, trained_game
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.resources import check_memory
from coop_envs.core.settings import GameSettings
from coop_envs.game.batched_game import BatchedGame
from coop_envs.game.players import Player, Policy
from coop_envs.game.seating import Table
from coop_envs.game.spaces import split_records
from coop_envs.scoring.rollout import play_seated, seat_as_listed
from coop_envs.tasks.recording import RESERVED_NAMES, Recording
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.task import Task


def record(
    task: TaskLike,
    players: Sequence[Policy],
    episodes: int = 10,
    *,
    game: GameSettings | None = None,
    seed: int = 0,
    silence: Sequence[Sequence[int]] | None = None,
    options: Mapping[str, Any] | None = None,
) -> Recording:
    """Plays episodes as `play` does, and keeps what each player saw, computed and did at every step.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        players: A policy for each seat, or one for all, in any form that `make_player` takes.
        episodes: The number of episodes.
        game: The game's settings. By default, those that the agents trained in, with the task's long episodes.
        seed: The seed of the game and the players.
        silence: For each player, the indices of the units to hold at zero.
        options: The options of the environment's `reset`.

    Returns:
        The recording, whose arrays are indexed [episode, step, agent].

    Example:
        >>> import coop_envs
        >>> coop_envs.record("matrix-game", ["tit_for_tat", "defector"], episodes=1).action[0, :2].tolist()
        [[1, 0], [0, 0]]
    """
    task = find_task(task)
    seated = [make_player(task, player) for player in players]
    game = game or trained_game(task, seated, task.long_episode)
    seating = seat_as_listed(task, game, seated, episodes)
    if silence is not None:
        if len(silence) != len(seated):
            raise InputError(f"silence takes one list of units for each of the {len(seated)} players")
        pairs = zip(seated, silence, strict=True)
        seated = [player.silenced(units) if len(units) else player for player, units in pairs]
    return record_seated(task, game, seated, seating, seed, options)


def record_seated(
    task: Task,
    game: GameSettings,
    players: Sequence[Player],
    seating: Array,
    seed: int,
    options: Mapping[str, Any] | None = None,
) -> Recording:
    """Records one episode for each row of `seating`, which holds an index into `players` for each seat."""
    widest = max(player.unit_count() for player in players)
    what = f"a recording of {len(seating) * game.max_cycles:,} steps"
    check_memory(what, 8 * seating.size * game.max_cycles * widest)
    steps: list[dict[str, Array]] = []
    units = np.zeros(seating.shape[1], int)

    def keep(table: Table) -> None:
        steps.append(_checked_snapshot(table.batch) | _computed(table, units))
        if len(steps) == 1:  # The first step shows the real size. All are held twice while they are stacked.
            check_memory(what, 2 * game.max_cycles * sum(array.nbytes for array in steps[0].values()))

    rollout = play_seated(task, game, players, seating, np.random.default_rng(seed), options, keep)
    arrays = {name: np.stack([step[name] for step in steps], axis=1) for name in steps[0]}
    outcomes = {"action": rollout.actions, "reward": rollout.rewards, **rollout.events}
    arrays |= {name: np.ascontiguousarray(array.swapaxes(0, 1)) for name, array in outcomes.items()}
    if (rollout.lengths < game.max_cycles).any():
        played = np.arange(len(steps)) < rollout.lengths[:, None]
        arrays["played"] = np.repeat(played[..., None], seating.shape[1], axis=2)
    return task.recording(task, game, arrays, units.tolist())


def _checked_snapshot(batch: BatchedGame[Any]) -> dict[str, Array]:
    """Returns a copy of the game's snapshot, and refuses arrays whose names are taken or whose shapes are wrong."""
    where = f"{type(batch).__name__}.snapshot()"
    snapshot = split_records(batch.snapshot())
    for name, array in snapshot.items():
        if name in (*RESERVED_NAMES, *batch.event_names):
            raise InputError(f"{where} gave {name}, which a recording has already. Give it another name")
        if array.shape[:2] != (batch.episodes, batch.seats):
            given = f"{name} of shape {array.shape}"
            raise InputError(f"{where} gave {given}. It is indexed [episode, seat, ...]")
    return snapshot


def _computed(table: Table, units: Array) -> dict[str, Array]:
    """Returns the activity and values behind the players' last actions, and writes each seat's width to `units`."""
    shape = table.batch.rewards.shape
    sitters = table.sitters.values()
    activities = [_activity(sitter.player, sitter.memory, len(sitter.seats)) for sitter in sitters]
    activity = np.zeros((*shape, max(rows.shape[1] for rows in activities)), np.float32)
    value = np.full(shape, np.nan, np.float32)
    for sitter, rows in zip(sitters, activities, strict=True):
        where = sitter.seats.episode, sitter.seats.seat
        activity[(*where, slice(rows.shape[1]))] = rows
        units[sitter.seats.seat] = rows.shape[1]
        if (values := sitter.player.values(sitter.memory)) is not None:
            value[where] = values
    return {"activity": activity, "value": value}


def _activity(player: Player, memory: Any, seats: int) -> Array:
    """Returns a player's checked activity, indexed [seat, unit]. It has no columns if the player has no units."""
    exposed = player.activity(memory)
    activity = np.zeros((seats, 0)) if exposed is None else np.asarray(exposed)
    if activity.ndim != 2 or len(activity) != seats or not np.isfinite(activity).all():
        raise InputError(
            f"{player.label}.activity() must give finite numbers of shape ({seats}, units), not {activity.shape}"
        )
    return activity
