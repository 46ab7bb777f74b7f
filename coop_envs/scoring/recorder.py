"""Plays episodes, and keeps every step as a recording."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coop_envs.agents.network import Network
from coop_envs.agents.policies import make_player, trained_game
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.resources import check_memory
from coop_envs.core.settings import GameSettings
from coop_envs.game.batched_game import BatchedGame
from coop_envs.game.players import Player, Policy
from coop_envs.game.seating import Table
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
    """Plays as `play` does, and keeps every step.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        players: A policy for each seat, or one for all.
        episodes: How many.
        game: The settings. By default, those that the agents trained in, with the task's long episodes.
        seed: It repeats the recording.
        silence: For each player, the units to silence.
        options: Those of the environment's `reset`.
    """
    task = find_task(task)
    seated = [make_player(task, player) for player in players]
    game = game or trained_game(task, seated, task.long_episode)
    seating = seat_as_listed(task, game, seated, episodes)
    if silence is not None:
        if len(silence) != len(seated):
            raise InputError(f"silence takes one list of units for each of the {len(seated)} players")
        seated = [
            own.silenced(units) if len(units) else own for own, units in zip(seated, silence, strict=True)
        ]
    return record_seated(task, game, seated, seating, seed, options)


def record_seated(
    task: Task,
    game: GameSettings,
    players: Sequence[Player],
    seating: Array,
    seed: int,
    options: Mapping[str, Any] | None = None,
) -> Recording:
    """Records one episode for each row of `seating`."""
    widest = max(player.units if isinstance(player, Network) else 1 for player in players)
    what = f"a recording of {len(seating) * game.max_cycles:,} steps"
    check_memory(what, 8 * seating.size * game.max_cycles * widest)
    steps: list[dict[str, Array]] = []
    units = np.zeros(seating.shape[1], int)

    def keep(table: Table) -> None:
        steps.append(_faced(table.batch) | _computed(table, units))

    rollout = play_seated(task, game, players, seating, np.random.default_rng(seed), options, keep)
    arrays = {name: np.stack([step[name] for step in steps], axis=1) for name in steps[0]}
    brought = {"action": rollout.actions, "reward": rollout.rewards, **rollout.events}
    arrays |= {name: np.ascontiguousarray(array.swapaxes(0, 1)) for name, array in brought.items()}
    if (rollout.lengths < game.max_cycles).any():
        played = np.arange(len(steps)) < rollout.lengths[:, None]
        arrays["played"] = np.repeat(played[..., None], seating.shape[1], axis=2)
    return task.recording(task, game, arrays, units.tolist())


def _faced(batch: BatchedGame[Any]) -> dict[str, Array]:
    """A checked copy of the game's snapshot."""
    where = f"{type(batch).__name__}.snapshot()"
    faced = {name: np.array(array) for name, array in batch.snapshot().items()}
    for name, array in faced.items():
        if name in (*RESERVED_NAMES, *batch.event_names):
            raise InputError(f"{where} gave {name}, which a recording has already. Give it another name")
        if array.shape[:2] != (batch.episodes, batch.seats):
            raise InputError(
                f"{where} gave {name} of shape {array.shape}. It is indexed [episode, seat, ...]"
            )
    return faced


def _computed(table: Table, units: Array) -> dict[str, Array]:
    """The players' activity and values behind their last actions. Notes each seat's count of `units`."""
    shape = table.batch.rewards.shape
    exposed = [
        (sitter, _activity(sitter.player, sitter.memory, len(sitter.seats)))
        for sitter in table.sitters.values()
    ]
    activity = np.zeros((*shape, max(own.shape[1] for _, own in exposed)), np.float32)
    value = np.full(shape, np.nan, np.float32)
    for sitter, own in exposed:
        where = sitter.seats.episode, sitter.seats.seat
        activity[(*where, slice(own.shape[1]))] = own
        units[sitter.seats.seat] = own.shape[1]
        if (values := sitter.player.values(sitter.memory)) is not None:
            value[where] = values
    return {"activity": activity, "value": value}


def _activity(player: Player, memory: Any, seats: int) -> Array:
    exposed = player.activity(memory)
    activity = np.zeros((seats, 0)) if exposed is None else np.asarray(exposed)
    if activity.ndim != 2 or len(activity) != seats or not np.isfinite(activity).all():
        raise InputError(
            f"{player.label}.activity() must give finite numbers of shape ({seats}, units), not {activity.shape}"
        )
    return activity
