"""Trains runs under Ray, and reports each as it ends."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from coop_envs.core import resources
from coop_envs.core.errors import InputError, UserCodeFailed
from coop_envs.core.files import read_json, write_json
from coop_envs.learning.plan import Plan
from coop_envs.running.run import Run
from coop_envs.running.run_code import code_left_as_it_was
from coop_envs.user_code.failures import naming_user_code
from coop_studies.store import folders
from coop_studies.work import display
from coop_studies.work.ray_session import ray_session
from coop_studies.work.trial_play import with_trial_play
from coop_training.trials import checkpoints

CHECKPOINT_SECONDS = 15.0


def ready_to_train(runs: Sequence[Run], address: str | None) -> list[Run]:
    """Returns the runs with their trial plays, and refuses those that lack memory or whose code has changed.

    It writes nothing, so a job calls it before it claims its folder. Runs that it has returned do not play again.
    """
    to_train = [run for run in runs if not run.finished or folders.changes(run.folder, run.manifest())]
    for run in to_train:
        if not (run.online or address):
            needed = Plan(*run.resolved()).memory + resources.training_overhead()
            resources.check_memory("training with this train_batch_size and these networks", needed)
    return with_trial_play(runs) if to_train else list(runs)


def complete_runs(
    runs: Sequence[Run],
    out: Path,
    address: str | None,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    workers: int | None = None,
    on_summary: Callable[[Run, dict[str, Any]], None] = lambda *_: None,
    on_failure: Callable[[Run, Exception], None] | None = None,
    *,
    add_to_report: Callable[..., Any],
    callbacks: Sequence[Any] = (),
) -> list[dict[str, Any]]:
    """Trains and reports the runs that are unfinished, and returns the summaries of all.

    The first failure is raised when the other runs have ended. With `on_failure`, it and its summary are left out.
    `add_to_report(report, run, trained)` adds the task's own parts to each report. `callbacks` go to Tune.
    """
    for run in runs:
        folders.check(run.folder, run.manifest(), resume=True, growable=[run.resolved().training.length])
    runs = ready_to_train(runs, address)
    for run in runs:
        folders.record(run.folder, run.manifest())
        if run.finished:
            on_summary(run, read_json(run.folder / "summary.json"))
    unfinished = [run for run in runs if not run.finished]
    progress = {run.folder: 0.0 for run in unfinished}
    for run in unfinished:
        checkpoints.check(run.folder / "checkpoint")  # now, and not after Ray's slow start
    if unfinished:
        bar = display.current().progress(f"Training {runs[0].task.name}")
        with bar as show, ray_session(out / "ray.log", address):
            from coop_training.trials.tuning import train_runs

            def on_progress(run: Run, done: float) -> None:
                progress[run.folder] = done
                show(sum(progress.values()) / len(progress))
                if done < 1:
                    return
                try:
                    with code_left_as_it_was(run), naming_user_code():
                        summary = _reporter(run, add_to_report)(run)
                except (InputError, UserCodeFailed) as error:
                    if on_failure is None:
                        raise
                    on_failure(run, error)  # agents that cannot be scored must not stop the other runs
                    return
                write_json(run.folder / "summary.json", summary)  # last, as it marks the run as finished
                on_summary(run, summary)

            prepare = partial(_prepare_to_report, unfinished[0], add_to_report)
            failures = train_runs(
                unfinished, out / ".tune", on_progress, checkpoint_seconds, workers, prepare, callbacks
            )
            for run, error in failures:
                if on_failure is None:
                    raise error
                on_failure(run, error)
    return [read_json(run.folder / "summary.json") for run in runs if run.finished]


def _prepare_to_report(run: Run, add_to_report: Callable[..., Any]) -> None:
    """Loads what scores and reports need, so that this is done while the first worker starts."""
    from numba.core.registry import cpu_target

    from coop_studies.reporting.report import warm_up

    _reporter(run, add_to_report)
    cpu_target.target_context.refresh()  # what numba loads before it calls its first kernel
    warm_up()


def _reporter(run: Run, add_to_report: Callable[..., Any]) -> Callable[[Run], dict[str, Any]]:
    """Imports and returns the function that scores and reports runs like this one, and returns their summary."""
    from coop_studies.measuring.run_scores import score_run
    from coop_studies.reporting import population_report, run_report

    if run.online:
        return partial(population_report.write_report, add_to_report=add_to_report)
    return lambda trained: run_report.write_report(trained, score_run(trained), add_to_report)
