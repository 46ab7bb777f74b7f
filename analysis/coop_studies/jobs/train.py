"""`train`: one setting, with one seed or several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from coop_envs import user_code
from coop_envs.core.errors import InputError
from coop_envs.running.recipes import check_effects, resolve
from coop_envs.running.run import Run
from coop_envs.tasks.registry import TaskLike, find_task
from coop_studies.jobs.arguments import check_callbacks, seed_range
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.result import Result, result_in
from coop_studies.papers.hooks import add_to_report
from coop_studies.reporting.flags import flag_notes
from coop_studies.store import extensions, folders
from coop_studies.work.ray_session import require_training_extra
from coop_studies.work.training import CHECKPOINT_SECONDS, complete_runs, ready_to_train


@as_job
def train(
    task: TaskLike,
    out: str | Path,
    *,
    recipe: str | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    resume: bool = False,
    address: str | None = None,
    checkpoint_every: float = CHECKPOINT_SECONDS,
    callbacks: Sequence[Any] = (),
    **settings: Any,
) -> Result:
    """Trains agents or a population through RLlib and Tune, and writes a report.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        out: A new folder for the results.
        recipe: The name of the settings to start from. By default, the task's first recipe.
        seed: The first seed; 0 by default.
        seeds: How many seeds to train, each in its own folder; 1 by default.
        resume: Whether to go on with the work in `out`. Whatever is not given again comes from there.
        address: The address of a Ray cluster to run on. By default, Ray starts on this machine.
        checkpoint_every: The time between checkpoints, in seconds.
        callbacks: Tune's callbacks, such as a logger's. They get each run's settings and every iteration's metrics.
        settings: Changes to the recipe's settings, by the names that `coop list` shows.

    Returns:
        A result whose table has a row for each iteration, or with several seeds for each seed.

    Example:
        >>> train("nose-poke", out="runs/a", network="gru")  # doctest: +SKIP
    """
    task = find_task(task)
    out = Path(out)
    check_callbacks(callbacks)
    if not checkpoint_every >= 0:
        raise InputError(f"checkpoint_every must be 0 or more seconds, not {checkpoint_every}")
    stored = folders.stored_manifest(out, resume, "train", task.key)
    recipe = folders.same_recipe(out, stored, task, recipe)
    resolved = resolve(task, stored.get("settings", {}) | settings, recipe)
    if not stored:
        check_effects(task, settings, [(recipe, resolved)])
        if task.population and task.learns_online(recipe):
            task.population.check_code(resolved.players)
    user_code.check_unchanged(resolved.flat())
    seed_numbers = seed_range(seed, seeds, stored)
    several = len(seed_numbers) > 1
    runs = [
        Run.of(task, recipe, resolved, run_seed, (out / f"seed_{run_seed}" if several else out).resolve())
        for run_seed in seed_numbers
    ]
    require_training_extra()
    manifest = runs[0].manifest() | ({"seeds": len(runs)} if several else {})
    length = resolved.training.length
    growable = (length, "seeds")
    folders.check(out, manifest, resume, growable)
    runs = ready_to_train(runs, address)
    with folders.claim(out, manifest, resume, growable) as work:
        longer = work != out and length in folders.changes(out, manifest)
        runs = [_in_its_place(run, out.resolve(), length, longer) for run in runs]
        summaries = complete_runs(
            runs, out, address, checkpoint_every, add_to_report=add_to_report, callbacks=callbacks
        )
        if several:
            from coop_studies.reporting.overview import write_overview

            write_overview(work, runs, summaries)
        extensions.keep_only(out, [run.folder.name for run in runs])
    lines = [*resolved.game.inputs_read(), *map(_headline, runs, summaries)]
    notes = [*resolved.game.warnings(), *flag_notes(task, summaries), *summaries[0].get("notes", ())]
    return result_in(out, "results.csv" if several else "metrics.csv", lines, notes)


def _headline(run: Run, summary: dict[str, Any]) -> str:
    """Returns the line that the command prints for a run: its seed and its main scores."""
    names = [metric.name for metric in run.task.headline(run.recipe)]
    texts = {name: "undefined" if summary[name] is None else f"{summary[name]:.3f}" for name in names}
    return f"Seed {run.seed}: " + ", ".join(
        f"{name.replace('_', ' ')} {text}" for name, text in texts.items()
    )


def _in_its_place(run: Run, out: Path, length: str, longer: bool) -> Run:
    """Returns the run, moved with its checkpoint to the extension of `out` if it would replace finished results.

    `length` names the setting that gives a run's length, and `longer` says whether that has grown.
    """
    folders.check(run.folder, run.manifest(), resume=True, growable=[length])
    if not (longer or (run.finished and folders.changes(run.folder, run.manifest()))):
        return run
    place = extensions.folder_of(out) / run.folder.relative_to(out)
    extensions.begin_run(run.folder, place)
    return replace(run, folder=place)
