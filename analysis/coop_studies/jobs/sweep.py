"""`sweep`: a grid of settings, each with several seeds."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from coop_envs.core.errors import InputError, RunFailed
from coop_envs.core.files import read_json
from coop_envs.running.run import Run, python_code
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.task import Task
from coop_studies.jobs.arguments import check_callbacks, seed_range, seeds_manifest, where_to_run
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.result import Result, result_in
from coop_studies.papers.hooks import add_to_report
from coop_studies.reporting.sweep_tables import SweepTables
from coop_studies.store import folders, migrations
from coop_studies.store.axes import as_axes
from coop_studies.store.grids import Grid, make_grid
from coop_studies.work.ray_session import require_training_extra
from coop_studies.work.simulations import outcome_job
from coop_studies.work.training import complete_runs, ready_to_train
from coop_studies.work.workers import Job, JobStore, Workers

GROWABLE = ("seeds", "points")
MOST_PRINTED_FAILURES = 5


@as_job
def sweep(
    task: TaskLike,
    out: str | Path,
    *,
    grid: Mapping[str, Iterable[Any]] | None = None,
    recipe: str | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    resume: bool = False,
    workers: int | None = None,
    address: str | None = None,
    callbacks: Sequence[Any] = (),
    **settings: Any,
) -> Result:
    """Runs every combination of some settings' values with several seeds, and draws the results.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        out: A new folder for the results.
        grid: The values of each axis, or a range such as "0:0.4:21". On resuming, they may be more.
        recipe: The name of the settings to start from. By default, the task's first recipe.
        seed: The first seed; 0 by default.
        seeds: How many seeds to run for each point; 1 by default.
        resume: Whether to go on with the work in `out`. Whatever is not given again comes from there.
        workers: How many runs to do at a time. By default, one for each core.
        address: The address of a Ray cluster to run on. By default, the work runs on this machine.
        callbacks: Tune's callbacks, such as a logger's. They get each run's settings and every iteration's metrics.
        settings: The settings that all points share, by the names that `coop list` shows.

    Returns:
        A result whose table has a row for each run.

    Raises:
        RunFailed: If some runs failed. The other runs are first finished, and written to the tables and the report.

    Example:
        >>> len(sweep("lattice-pd", "runs/b", grid={"b": [0.1, 0.2]}, size=4, steps=50, workers=1).table)
        2
    """
    task = find_task(task)
    out = Path(out)
    check_callbacks(callbacks)
    where = where_to_run(workers, address)
    stored = folders.stored_manifest(out, resume, "sweep", task.key)
    recipe = folders.same_recipe(out, stored, task, recipe)
    online = task.learns_online(recipe)
    if online and callbacks:
        raise InputError(f"a sweep of recipe {recipe} does not run under Tune. Give the callbacks to train")
    seed_numbers = seed_range(seed, seeds, stored)
    axes = as_axes(grid or {})
    points = make_grid(task, axes, settings, recipe, len(seed_numbers), stored)
    if stored and points.misfits(stored):  # The user may go back on a larger grid that was never finished.
        stored = migrations.up_to_date(read_json(out / "run.json"), task.key)
        points = make_grid(task, axes, settings, recipe, len(seed_numbers), stored)
    if stored:
        points.check_against(stored, out)
    objects = points.points[0].resolved.objects()
    if not online or address:
        require_training_extra()
    manifest = seeds_manifest("sweep", task, recipe, seed_numbers)
    manifest |= points.manifest() | python_code(task, objects)
    folders.check(out, manifest, resume, growable=GROWABLE)
    runs = list(itertools.product(points.points, seed_numbers))
    jobs = [
        outcome_job(task, run_seed, point.settings, objects, point.resolved, detailed=True)
        for point, run_seed in runs
        if online
    ]
    new_names = migrations.outdated_jobs(out, points, {job.name: job.arguments for job in jobs})
    if online:
        _check_code(points, stored)
    folders.check(out, manifest, resume, GROWABLE)
    training_runs = [
        Run.of(
            task, recipe, point.resolved, run_seed, out.resolve() / f"setting_{point.number}/seed_{run_seed}"
        )
        for point, run_seed in runs
        if not online
    ]
    training_runs = ready_to_train(training_runs, address)
    rename_jobs = partial(migrations.rename_jobs, out, new_names)
    with folders.claim(out, manifest, resume, GROWABLE, rename_jobs) as work:
        table = SweepTables(work, points, runs)
        if online:
            _simulate(task, jobs, out, table, where)
        else:
            _train(training_runs, out, table, where, callbacks)
        if len(table.failures) == len(runs):
            raise table.failures[0]

        from coop_studies.reporting.sweep_report import sweep_notes, write_sweep_report

        results = table.frame()
        if online:
            table.write_series()
        failures = table.failure_notes()
        notes = sweep_notes(points, len(seed_numbers), results)
        if failures:
            counted = f"{len(table.failures)} of {len(runs)} runs failed"
            notes = [f"{counted}, and the tables and figures leave them out.", *failures, *notes]
        write_sweep_report(work, points, len(seed_numbers), results, notes)
        if failures:  # inside the claim, so that a larger grid with gaps does not replace a whole result
            named = "\n".join(failures[:MOST_PRINTED_FAILURES])
            raise RunFailed(
                f"{counted}. {work / 'report.html'} shows the rest, and names each failure.\n{named}"
            )
    lines = list(dict.fromkeys(text for point in points.points for text in point.resolved.game.inputs_read()))
    lines.append(f"Runs: {len(runs)} ({len(seed_numbers)} for each setting). Table: {out / 'results.csv'}")
    summary = {"runs": len(runs), "seeds": len(seed_numbers), "grid": points.axes}
    return result_in(out, results, lines, notes, summary)


def _check_code(grid: Grid, stored: dict[str, Any]) -> None:
    """Checks the user's code at the grid's new points, before the folder records a file that must then be mended."""
    assert grid.task.population
    stored_points = math.prod(map(len, stored["grid"].values())) if stored else 0
    for point in grid.points:
        if point.number >= stored_points:
            grid.task.population.check_code(point.resolved.players)


def _simulate(task: Task, jobs: list[Job], out: Path, table: SweepTables, workers: Workers) -> None:
    """Runs the unfinished jobs of a population's sweep, and adds the outcome of every job to `table`."""
    store = JobStore(out)
    indices: dict[str, list[int]] = {}
    for index, job in enumerate(jobs):
        indices.setdefault(job.name, []).append(index)

    def add(job: Job) -> None:
        for index in indices[job.name]:
            table.add_outcome(index, store[job])

    def fail(job: Job, error: Exception) -> None:
        table.failures |= dict.fromkeys(indices[job.name], error)

    for job in filter(store.__contains__, jobs):
        add(job)
    try:
        store.complete(jobs, workers, f"Sweeping {task.name}", add, fail)
    finally:
        table.write()


def _train(runs: list[Run], out: Path, table: SweepTables, where: Workers, callbacks: Sequence[Any]) -> None:
    """Trains the unfinished runs of a sweep with PPO, and adds the summary of every run to `table`."""
    indices = {run.folder: index for index, run in enumerate(runs)}

    def add(run: Run, summary: dict[str, Any]) -> None:
        table.add(indices[run.folder], summary)
        table.write()

    def fail(run: Run, error: Exception) -> None:
        table.failures[indices[run.folder]] = error

    complete_runs(
        runs,
        out,
        where.address,
        workers=where.count,
        on_summary=add,
        on_failure=fail,
        add_to_report=add_to_report,
        callbacks=callbacks,
    )
