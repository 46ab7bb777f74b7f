"""A short seeded play of the user's game and methods, which catches many changes that no digest of a file shows."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import coop_envs
from coop_envs.core.arrays import Array
from coop_envs.core.files import read_json
from coop_envs.core.settings import GameSettings
from coop_envs.game.players import Random
from coop_envs.game.seating import Table
from coop_envs.game.spaces import as_dict
from coop_envs.learning.batch import Batch, Steps
from coop_envs.learning.plan import Plan
from coop_envs.learning.run_methods import RunMethods
from coop_envs.running.run import READS, Run
from coop_envs.running.run_code import code_left_as_it_was, users_code
from coop_envs.scoring.rollout import play_seated
from coop_envs.user_code import file_reads, loader

EPISODES = 8


def with_trial_play(runs: Sequence[Run]) -> list[Run]:
    """Gives each run with code of the user's its `trial_play`, and refuses one whose checkpoint holds other numbers."""
    by_settings: dict[str, dict[str, Any]] = {}
    planned = []
    for run in runs:
        key = json.dumps([run.settings, run.code])
        if key not in by_settings:
            by_settings[key] = run.trial_play or (
                {} if run.online or not users_code(run) else _trial_play(run)
            )
        now = by_settings[key]
        for stored in map(read_json, run.folder.glob(f"checkpoint/iteration_*/{READS}")):
            if _differ(stored, now):
                raise loader.changed(f"something that your code in {run.folder} reads")
        planned.append(replace(run, trial_play=now))
    return planned


def _differ(stored: dict[str, Any], now: dict[str, Any]) -> bool:
    """Whether two plays that can be compared gave other numbers. Older checkpoints hold only the first few."""
    if not ("numbers" in now and "numbers" in stored and stored["versions"] == now["versions"]):
        return False
    count = min(len(stored["numbers"]), len(now["numbers"]))
    return not np.allclose(stored["numbers"][:count], now["numbers"][:count], rtol=1e-5, atol=1e-7)


def _trial_play(run: Run) -> dict[str, Any]:
    """Plays twice, and keeps the numbers only if they repeat. Code that fails is left for training to report."""
    with contextlib.suppress(Exception, SystemExit), file_reads.watching(in_imports=False) as reads:
        numbers = _numbers(run)
        if numbers == _numbers(run) and np.isfinite(numbers).all():
            versions = [coop_envs.__version__, np.__version__]  # others may draw other episodes
            return {"numbers": numbers, "versions": versions, "files": reads.digests}
    return {"files": {}}


def _numbers(run: Run) -> list[float]:
    """Returns the numbers of a play of the run's game, and then those of each stage's game that differs from it."""
    with code_left_as_it_was(replace(run, seed=0)):
        plan = Plan(*run.resolved())
        stage_games = [plan.game_in(stage.name) for stage in run.task.stages]
        games = [plan.game, *(game for game in stage_games if game != plan.game)]
        return [number for game in games for number in _weighted_means(plan, game)]


def _weighted_means(plan: Plan, game: GameSettings) -> list[float]:
    """Returns randomly weighted means of the rewards, actions, methods' results and observations in seeded episodes."""
    rng, observation_rng = np.random.default_rng(0), np.random.default_rng(1)
    observed: list[list[float]] = []
    seen: list[Array] = []

    def observe(table: Table) -> None:
        if plan.training.method:
            seen.append(table.batch.observations)
        observations = as_dict(table.batch.observations)
        parts = observations.values() if isinstance(observations, dict) else [observations]
        observed.append(
            [_weighted_mean(np.nan_to_num(part, posinf=0, neginf=0), observation_rng) for part in parts]
        )

    players = [Random(), *plan.fixed_players()]
    seating = rng.integers(len(players), size=(EPISODES, plan.spaces.seats))
    rollout = play_seated(plan.task, game, players, seating, rng, before_step=observe)
    rewards = rollout.rewards.swapaxes(0, 1)
    methods = RunMethods(plan.training).start(plan, np.random.default_rng(2))
    batch = Batch.of(rewards, Steps(rollout.actions, seen, rollout.events, rollout.lengths))
    arrays = [rewards, rollout.actions]
    arrays += [methods.rewards(batch)] if methods.change_rewards else []
    arrays += [methods.advantages(batch, rewards)] if methods.change_advantages else []
    return [*(_weighted_mean(array, rng) for array in arrays), *np.mean(observed, axis=0).tolist()]


def _weighted_mean(array: Array, rng: np.random.Generator) -> float:
    return float(np.mean(array * rng.random(array.shape)))
