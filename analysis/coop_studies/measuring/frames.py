"""Plays one episode, and draws a picture of each step."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.players import Player
from coop_envs.game.seating import Table
from coop_envs.learning.plan import Plan
from coop_envs.running.run import Run
from coop_envs.tasks.task import Task
from coop_studies.measuring.run_agents import run_agents

MAX_FRAMES = 1000


def episode_frames(
    task: Task,
    game: Any,
    players: Sequence[Player],
    seating: Array,
    seed: int,
    animated: bool,
    most: int = MAX_FRAMES,
) -> Iterator[Array]:
    """Plays up to `most` steps of the first row of `seating`, and yields each state's picture, or only the last."""
    rng = np.random.default_rng(seed)
    table = Table(task.rules(game, 1, rng), players, seating[:1], rng.spawn(len(players)))
    while not table.batch.over and table.batch.cycle < most:
        if animated:
            yield table.batch.frame(0)
        table.batch.step_unchecked(table.actions())
    yield table.batch.frame(0)


def run_frames(
    run: Run, changes: Mapping[str, Any], seed: int, animated: bool, most: int = MAX_FRAMES
) -> Iterator[Array]:
    """Returns the pictures of an episode of a PPO run's first pair, in its last game with these `changes`."""
    plan = Plan(*run.resolved())
    plan = Plan(plan.last_game.changed(changes), plan.networks, plan.training)
    background = plan.background()
    players = [*run_agents(run), *background]
    if len(players) != len(plan.agents) + len(background):
        raise InputError("these settings change the number of seats, and the run has one agent for each")
    seating = plan.pair_seating(1, len(background), np.random.default_rng(seed))
    return episode_frames(run.task, plan.game, players, seating, seed, animated, most)
