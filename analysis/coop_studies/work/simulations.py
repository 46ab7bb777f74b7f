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
    """Simulates a population and returns its summary, or with `detailed` all that a sweep's tables hold.

    `task` and `settings` are as JSON holds them. `given` has the task and the settings that are Python objects.
    """
    simulated, objects = given or (find_task(task), {})
    assert simulated.population
    if detailed:
        game, players, training = resolve_simulated(simulated, settings | objects)
        values = late.run_in_detail(simulated.population(game, players, seed), training.steps)
    else:
        values = simulate(simulated.population, seed, None, settings | objects).summary()
    return {name: np.array(value) for name, value in values.items()}


def outcome_job(
    task: TaskLike,
    seed: int,
    settings: dict[str, Any],
    objects: dict[str, Any] | None = None,
    resolved: TaskSettings | None = None,
    detailed: bool = False,
) -> Job:
    """Returns the job of one simulation. Passing `resolved` saves checking the settings again, which may be slow."""
    task = find_task(task)
    resolved = resolved or resolve_simulated(task, settings)
    arguments = {"task": task.name, "seed": seed, "settings": settings}
    tuples = {name: value for name, value in resolved.game if isinstance(value, tuple)}
    unnamed = {"given": (task, tuples | (objects or {})), "detailed": detailed}
    has_user_code = bool(objects) or any(file.name for file in user_code.pinned_files(settings))
    return Job(outcome, arguments, _moves(resolved), objects=unnamed, isolated=has_user_code)


def with_stored_recipe(jobs: Sequence[Job], store: JobStore, task: str) -> list[Job]:
    """Returns a study's jobs under the same names, set to run with the task's recipe as it was when the study began."""
    begun = folders.changed_since_study_began(store.out, task)
    return [
        replace(job, objects=job.objects | {"settings": begun | job.arguments["settings"]}) for job in jobs
    ]


def moves(task: TaskLike, settings: dict[str, Any]) -> float:
    """Returns how many actions a run takes, which is what its time depends on."""
    return _moves(resolve_simulated(task, settings))


def _moves(settings: TaskSettings) -> float:
    game, _, training = settings
    return float(game.players * game.rounds_per_step * training.steps)


def announce_estimate(
    task: str, typical: dict[str, Any], jobs: Sequence[Job], store: JobStore, workers: Workers
) -> None:
    """Announces how long the unfinished jobs will take, from the speed of a short run with `typical` settings."""
    moves_left = sum({job.name: job.cost for job in jobs if job not in store}.values())
    if not moves_left:
        return
    population_class = find_task(task).population
    assert population_class
    # A first step compiles the rules, and is not timed.
    population = simulate(population_class, 0, None, {**typical, "steps": 1}).population
    steps = math.ceil(TIMED_MOVES / population.moves_per_step)
    start = time.thread_time()  # by the wall clock, a busy moment would be scaled to the whole study
    population.advance(steps)
    seconds_per_move = (time.thread_time() - start) / (steps * population.moves_per_step)
    processes = 1 if workers.address else workers.processes
    minutes = moves_left * seconds_per_move / processes / 60
    cores = "one free core" if processes == 1 else f"{processes} free cores"
    if workers.address:
        cores += " here; divide by the cluster's cores"
    length = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{math.ceil(minutes)} min"
    display.current().announce(f"Estimated time for {task}: {length} on {cores}.")
