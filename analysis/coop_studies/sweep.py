"""`coop sweep`: a grid of settings, each with several seeds."""

import itertools
import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coop_envs.errors import InputError
from coop_envs.runs import Run
from coop_envs.settings import default_recipe, resolve, resolve_simulated, without_rllib
from coop_envs.tasks import Task, find_task
from coop_studies import folders
from coop_studies.jobs import Job, JobStore, Workers
from coop_studies.terminal import require_training_extra
from coop_studies.train import complete_runs, seed_range

MAX_RUNS = 200_000


@dataclass(frozen=True)
class Point:
    number: int
    labels: dict[str, Any]
    """The values that differ over the grid."""
    settings: dict[str, Any]


def sweep(
    name: str,
    out: Path,
    axes: dict[str, str],
    given: dict[str, Any],
    recipe: str | None,
    seed: int | None,
    seeds: int | None,
    resume: bool,
    workers: int | None,
    address: str | None,
) -> None:
    task = find_task(name)
    stored = folders.stored_manifest(out, resume, "sweep", name)
    recipe = recipe or stored.get("recipe") or default_recipe(name)
    chosen = seed_range(seed, seeds, stored)
    typed = {key: [part.strip() for part in text.split(",")] for key, text in axes.items()} or stored.get(
        "grid", {}
    )
    typed = {
        key: typed[key] for key in (*stored.get("grid", ()), *typed) if key in typed
    }  # runs keep their numbers
    for key in typed.keys() & given.keys():
        raise InputError(f"{key} is both on the grid and set to one value")
    grid, points = _points(task, typed, {**stored.get("settings", {}), **given}, recipe, len(chosen))
    if not task.population or address:
        require_training_extra()
    first = points[0].settings
    fixed = {
        key: value for key, value in first.items() if key not in grid and key not in _replaced(task, grid)
    }
    manifest = {"command": "sweep", "task": name, "recipe": recipe, "seed": chosen[0], "seeds": len(chosen)}
    with folders.claim(out, {**manifest, "grid": grid, "settings": fixed}, resume, growable=("seeds",)):
        runs, where = list(itertools.product(points, chosen)), Workers(workers, address)
        table = _Results(out, runs)
        if task.population:
            _simulate(task, table, where)
        else:
            _train(task, recipe, table, where)

        from coop_studies.sweep_report import write_sweep_report

        write_sweep_report(out, task, grid, fixed, table.frame())
    print(f"Runs: {len(runs)} ({len(chosen)} for each setting). Table: {out / 'results.csv'}")
    print(f"Report: {(out / 'report.html').resolve()}")


def _replaced(task: Task, grid: dict[str, Any]) -> set[str]:
    return {old for part in resolve(task.name, {}) for old in part.replaced_by(grid)}


def _points(
    task: Task, typed: dict[str, list[Any]], given: dict[str, Any], recipe: str, seeds: int
) -> tuple[dict[str, list[Any]], list[Point]]:
    """Checks every point before any runs. The grid comes back with its values in their settings' types."""
    if not typed:
        raise InputError("give at least one --grid KEY=A,B,C")
    count = math.prod(map(len, typed.values())) * seeds
    if count > MAX_RUNS:
        raise InputError(f"this sweep has {count:,} runs, and the limit is {MAX_RUNS:,}")
    points: list[Point] = []
    for values in itertools.product(*typed.values()):
        own = dict(zip(typed, values, strict=True))
        if task.population:
            settings = without_rllib(resolve_simulated(task.name, {**given, **own}, recipe).flat())
        else:
            settings = resolve(task.name, {**given, **own}, recipe).flat()
        labels = {key: own[key] if isinstance(settings[key], list | None) else settings[key] for key in own}
        points.append(Point(len(points), labels, settings))
    grid = {key: list(dict.fromkeys(point.labels[key] for point in points)) for key in typed}
    for key in typed:
        if len(grid[key]) < len(typed[key]):
            raise InputError(f"--grid {key} lists a value twice. Commas part the values: write 0.5, not 0,5")
    return grid, points


class _Results:
    """`results.csv`, in the grid's order whatever the order in which runs end."""

    def __init__(self, out: Path, runs: list[tuple[Point, int]]) -> None:
        self.out, self.runs = out, runs
        self._rows: dict[int, dict[str, Any]] = {}
        self._next_write = time.monotonic() + 1

    def add(self, index: int, summary: dict[str, Any]) -> None:
        point, seed = self.runs[index]
        numbers = {name: value for name, value in summary.items() if isinstance(value, float)}
        self._rows[index] = {**point.labels, "seed": seed, **numbers}
        if time.monotonic() > self._next_write:
            self.write()

    def frame(self) -> Any:
        import pandas as pd

        return pd.DataFrame([self._rows[index] for index in sorted(self._rows)])

    def write(self) -> None:
        from coop_studies.tables import write_csv

        if self._rows:
            write_csv(self.out / "results.csv", self.frame())
        self._next_write = (
            time.monotonic() + 1 + len(self._rows) / 5000
        )  # so that writing stays a small share


def _simulate(task: Task, table: _Results, workers: Workers) -> None:
    from coop_studies.simulations import outcome_job

    store, jobs = (
        JobStore(table.out),
        [outcome_job(task.name, seed, point.settings) for point, seed in table.runs],
    )
    indices: dict[str, list[int]] = {}
    for index, job in enumerate(jobs):
        indices.setdefault(job.name, []).append(index)

    def add(job: Job) -> None:
        for index in indices[job.name]:
            table.add(index, {name: float(value) for name, value in sorted(store[job].items())})

    for job in filter(store.__contains__, jobs):
        add(job)
    try:
        store.complete(jobs, workers, f"Sweeping {task.name}", add)
    finally:
        table.write()


def _train(task: Task, recipe: str, table: _Results, workers: Workers) -> None:
    runs = [
        Run(
            task.name,
            recipe,
            point.settings,
            seed,
            table.out.resolve() / f"setting_{point.number}/seed_{seed}",
        )
        for point, seed in table.runs
    ]
    indices = {run.folder: index for index, run in enumerate(runs)}

    def add(run: Run, summary: dict[str, Any]) -> None:
        table.add(indices[run.folder], summary)
        table.write()

    complete_runs(runs, table.out, workers.address, workers=workers.count, on_summary=add)
