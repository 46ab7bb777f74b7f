"""A short play of the user's game and methods, which shows any change in what they read, by whatever means."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import coop_envs
from coop_envs.core.files import read_json
from coop_envs.game.players import Random
from coop_envs.learning.method import Batch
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
            by_settings[key] = {} if run.online or not users_code(run) else _trial_play(run)
        now = by_settings[key]
        for stored in map(read_json, run.folder.glob(f"checkpoint/iteration_*/{READS}")):
            comparable = "numbers" in now and "numbers" in stored and stored["versions"] == now["versions"]
            if comparable and not np.allclose(stored["numbers"], now["numbers"], rtol=1e-5, atol=1e-7):
                raise loader.changed(f"something that your code in {run.folder} reads")
        planned.append(replace(run, trial_play=now))
    return planned


def _trial_play(run: Run) -> dict[str, Any]:
    """Plays twice, and keeps the numbers only if they repeat. Code that fails is left for training to report."""
    with contextlib.suppress(Exception, SystemExit), file_reads.watching(in_imports=False) as reads:
        numbers = _numbers(run)
        if numbers == _numbers(run) and np.isfinite(numbers).all():
            versions = [coop_envs.__version__, np.__version__]  # others may draw other episodes
            return {"numbers": numbers, "versions": versions, "files": reads.digests}
    return {}


def _numbers(run: Run) -> list[float]:
    """Returns randomly weighted means of the rewards, the actions and the hooks' results in seeded episodes."""
    with code_left_as_it_was(replace(run, seed=0)):
        plan, rng = Plan(*run.resolved()), np.random.default_rng(0)
        players = [Random(), *plan.fixed_players()]
        seating = rng.integers(len(players), size=(EPISODES, plan.spaces.seats))
        rollout = play_seated(run.task, plan.game, players, seating, rng)
        rewards = rollout.rewards.swapaxes(0, 1)
        methods, batch = RunMethods(plan.training), Batch.of(rewards)
        arrays = [rewards, rollout.actions]
        arrays += [methods.rewards(batch)] if methods.change_rewards else []
        arrays += [methods.advantages(batch, rewards)] if methods.change_advantages else []
    return [float(np.mean(array * rng.random(array.shape))) for array in arrays]
