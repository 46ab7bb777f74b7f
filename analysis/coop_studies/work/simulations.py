"""Runs of the population tasks as jobs. Worker processes import this, so it stays light."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from coop_envs import user_code
from coop_envs.running import late
from coop_envs.running.recipes import TaskSettings
from coop_envs.running.simulation import resolve_simulated, simulate
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.task import Task
from coop_studies.store import folders
from coop_studies.work import display
from coop_studies.work.workers import Job, JobStore, Result, Workers

TIMED_MOVES = 3e7


def outcome(
    task: str,
    seed: int,
    settings: dict[str, Any],
    given: tuple[Task, dict[str, Any]] | None = None,
    detailed: bool = False,
) -> Result:
    """A run's summary.

    Args:
        task: Its name.
        seed: The run's.
        settings: As JSON holds them.
        given: The task itself and the settings that are Python objects, where the user gave any.
        detailed: Add what a sweep's tables hold beside the summary.
    """
    own, objects = given or (find_task(task), {})
    assert own.population
    if detailed:
        game, players, training = resolve_simulated(own, settings | objects)
        values = late.run_in_detail(own.population(game, players, seed), training.steps)
    else:
        values = simulate(own.population, seed, None, settings | objects).summary()
    return {name: np.array(value) for name, value in values.items()}


def outcome_job(
    task: TaskLike,
    seed: int,
    settings: dict[str, Any],
    objects: dict[str, Any] | None = None,
    resolved: TaskSettings | None = None,
    detailed: bool = False,
) -> Job:
    """`resolved` holds the settings as they are already checked, which for a large graph takes a while."""
    task = find_task(task)
    resolved = resolved or resolve_simulated(task, settings)
    arguments = {"task": task.name, "seed": seed, "settings": settings}
    tuples = {name: value for name, value in resolved.game if isinstance(value, tuple)}
    more = {"given": (task, tuples | (objects or {})), "detailed": detailed}
    has_user_code = bool(objects) or any(file.name for file in user_code.pinned_files(settings))
    return Job(outcome, arguments, _moves(resolved), objects=more, isolated=has_user_code)


def with_stored_recipe(jobs: Sequence[Job], store: JobStore, task: str) -> list[Job]:
    """Returns a study's jobs under the same names, set to run with the task's recipe as it was when the study began."""
    begun = folders.changed_since_study_began(store.out, task)
    return [
        replace(job, objects=job.objects | {"settings": begun | job.arguments["settings"]}) for job in jobs
    ]


def moves(task: TaskLike, settings: dict[str, Any]) -> float:
    """How many actions a run takes, which is what its time depends on."""
    return _moves(resolve_simulated(task, settings))


def _moves(settings: TaskSettings) -> float:
    game, _, training = settings
    return float(game.players * game.rounds_per_step * training.steps)


def announce_estimate(
    task: str, typical: dict[str, Any], jobs: Sequence[Job], store: JobStore, workers: Workers
) -> None:
    """Times a short run with `typical` settings, and scales it to the moves of the jobs that are left."""
    left = sum({job.name: job.cost for job in jobs if job not in store}.values())
    if not left:
        return
    kind = find_task(task).population
    assert kind
    population = simulate(kind, 0, None, {**typical, "steps": 1}).population  # which compiles the rules
    steps = math.ceil(TIMED_MOVES / population.moves_per_step)
    start = time.thread_time()  # by the wall clock, a busy moment would be scaled to the whole study
    population.advance(steps)
    seconds_per_move = (time.thread_time() - start) / (steps * population.moves_per_step)
    processes = 1 if workers.address else workers.processes
    minutes = left * seconds_per_move / processes / 60
    cores = "one free core" if processes == 1 else f"{processes} free cores"
    if workers.address:
        cores += " here; divide by the cluster's cores"
    length = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{math.ceil(minutes)} min"
    display.current().announce(f"Estimated time for {task}: {length} on {cores}.")
