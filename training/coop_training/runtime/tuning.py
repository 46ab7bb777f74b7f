"""Trains runs as the trials of one Tuner."""

import contextlib
import os
import pickle
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray import tune

from coop_envs.batched.plan import Plan
from coop_envs.core.errors import InputError, RunFailed
from coop_envs.core.runs import Run
from coop_training.runtime import private
from coop_training.runtime.trainable import RunTrainable

BYTES_PER_PROCESS = 800_000_000
"""What a worker holds, with torch and RLlib loaded, in a run of the default size."""


class _Watcher(tune.Callback):
    def __init__(self, on_progress: Callable[[Run, float], None], meanwhile: Callable[[], object]) -> None:
        self.on_progress = on_progress
        self.meanwhile: Callable[[], object] | None = meanwhile
        self.failures: list[tuple[Run, Exception]] = []
        self.own_error: Exception | None = None

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if self.meanwhile and trials and trials[0].status != trials[0].PENDING:
            self.meanwhile()
            self.meanwhile = None

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.failures.append((trial.config["run"], _failure(trial)))

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **info: Any) -> None:
        try:
            self.on_progress(trial.config["run"], result["progress"])
        except Exception as error:
            self.own_error = self.own_error or error  # Tune will pass on its text alone
            raise

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return tune.Callback, ()  # Tune pickles its callbacks for a restore that we never use


def train_runs(
    runs: Sequence[Run],
    scratch: Path,
    on_progress: Callable[[Run, float], None],
    checkpoint_seconds: float,
    workers: int | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[tuple[Run, Exception]]:
    """Returns the runs that failed, each with its cause.

    It needs a started Ray. On a cluster, every node must see `scratch` and the runs' folders. `meanwhile` is
    called while the first worker loads torch, and this process has nothing to do.
    """
    workers = _trials_at_once(runs, workers)
    cpus, bundles = _resources(runs, workers)
    shutil.rmtree(scratch, ignore_errors=True)
    watcher = _Watcher(on_progress, meanwhile)
    tuner = tune.Tuner(
        tune.with_resources(RunTrainable, tune.PlacementGroupFactory(bundles)),
        param_space={"run": tune.grid_search(runs), "cpus": cpus, "checkpoint_seconds": checkpoint_seconds},
        tune_config=tune.TuneConfig(
            reuse_actors=True,
            max_concurrent_trials=workers,
            trial_name_creator=lambda trial: trial.trial_id,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(scratch.resolve()),
            callbacks=[watcher],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    )
    try:
        with (
            mock.patch.dict(
                os.environ, TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", TUNE_DISABLE_SIGINT_HANDLER="1"
            ),
            private.trials_on_waiting_workers() if len(ray.nodes()) == 1 else contextlib.nullcontext(),
        ):
            tuner.fit()  # it returns as usual after a trial has crashed
    except Exception:
        if not (watcher.failures or watcher.own_error):
            raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    if watcher.own_error:
        raise watcher.own_error
    return watcher.failures


def _trials_at_once(runs: Sequence[Run], workers: int | None) -> int:
    """No more than the memory holds. A job may have many cores and little of it."""
    processes = 1 + max(run.settings.get("num_env_runners", 0) for run in runs)
    room = ray.cluster_resources().get("memory", 0) // BYTES_PER_PROCESS - 1  # one for Ray and the driver
    return max(min(len(runs), workers or len(runs), int(room // processes)), 1)


def _resources(runs: Sequence[Run], workers: int) -> tuple[int, list[dict[str, float]]]:
    """Refuses what the cluster lacks, for which Tune would wait for ever."""
    available = ray.cluster_resources()
    runners = max(run.settings.get("num_env_runners", 0) for run in runs)
    gpus = max(run.settings.get("num_gpus_per_learner", 0) for run in runs)
    cores = int(available.get("CPU", 0))
    if gpus > available.get("GPU", 0):
        raise InputError(f"num_gpus_per_learner={gpus:g}, but Ray finds no GPU")
    if runners + 1 > cores:
        raise InputError(f"num_env_runners={runners} needs {runners + 1} CPUs, but Ray finds {cores}")
    learners = max(1 if run.online else len(Plan(*run.resolved()).agents) for run in runs)  # a core each
    cpus = min(max(cores // workers - runners, 1), learners)
    return cpus, [{"CPU": cpus, "GPU": gpus}, *({"CPU": 1} for _ in range(runners))]


def _failure(trial: Any) -> Exception:
    # Tune's own copy, because the one in the output folder comes later, and on a full disk never.
    error = pickle.loads(Path(trial.pickled_error_file).read_bytes()) if trial.pickled_error_file else None
    if isinstance(refusal := getattr(error, "cause", None), InputError):
        return refusal
    cause = "its Ray worker died, perhaps for lack of memory"
    if isinstance(error, ray.exceptions.RayTaskError):
        cause = f"{type(error.cause).__name__}: {error.cause}".splitlines()[0]
    return RunFailed(f"training failed in {trial.config['run'].folder}: {cause}")
