"""Trains runs as the trials of one Tuner."""

import contextlib
import pickle
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray import tune

from coop_envs.core import environment
from coop_envs.core.errors import InputError, RunFailed
from coop_envs.learning.plan import Plan
from coop_envs.running.run import Run
from coop_envs.user_code.failures import failure_text, naming_user_code
from coop_training.runtime import private, scheduling
from coop_training.trials.callbacks import Relay
from coop_training.trials.trainable import RunTrainable

BYTES_PER_PROCESS = 800_000_000
"""What a worker holds, with torch and RLlib loaded, in a run of the default size."""
THREADS_PER_RUN = 4
"""The cores that a PPO run can use even with one network. With more networks, it can use one for each."""
TUNE_SWITCHES = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new reporter prints about failed trials even when it is told to be silent
}


@dataclass(eq=False)
class _Watcher(tune.Callback):
    """Passes on the trials' progress, keeps their failures, and checks that the cluster still has their nodes."""

    on_progress: Callable[[Run, float], None]
    meanwhile: Callable[[], object] | None
    needs: scheduling.Needs
    cpus: int
    checked_at: float = field(default_factory=time.monotonic)
    failures: list[tuple[Run, Exception]] = field(default_factory=list)
    error: Exception | None = None

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if self.meanwhile and trials and trials[0].status != trials[0].PENDING:
            self.meanwhile()
            self.meanwhile = None
        if time.monotonic() - self.checked_at > scheduling.CHECK_SECONDS:
            self.checked_at = time.monotonic()
            with self._keeping_error():
                scheduling.check_nodes_remain(self.needs, self.cpus)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.failures.append((trial.config["run"], _failure(trial)))

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **info: Any) -> None:
        with self._keeping_error(), naming_user_code():
            self.on_progress(trial.config["run"], result["progress"])

    @contextlib.contextmanager
    def _keeping_error(self) -> Iterator[None]:
        """Keeps the first error that is raised in this process, of which Tune passes on the text alone."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error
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
    callbacks: Sequence[tune.Callback] = (),
) -> list[tuple[Run, Exception]]:
    """Trains each run into its folder, and returns those that failed, each with its cause.

    It needs a started Ray. On a cluster, every node must see `scratch` and the runs' folders. `meanwhile` is
    called while the first worker loads torch, and this process has nothing to do. `callbacks` are the user's.
    """
    plans = [Plan(*run.resolved()) for run in runs if not run.online]
    workers = _trials_at_once(runs, workers, max((plan.memory for plan in plans), default=0))
    needs = scheduling.Needs(
        runners=max(run.settings.get("num_env_runners", 0) for run in runs),
        gpus=max(run.settings.get("num_gpus_per_learner", 0) for run in runs),
    )
    useful_cpus = max((max(len(plan.agents), THREADS_PER_RUN) for plan in plans), default=1)
    cpus = min(scheduling.most_cpus(needs, workers), useful_cpus)
    bundles = [{"CPU": cpus, "GPU": needs.gpus}, *({"CPU": 1} for _ in range(needs.runners))]
    shutil.rmtree(scratch, ignore_errors=True)
    watcher = _Watcher(on_progress, meanwhile, needs, cpus)
    relay = Relay(callbacks, scratch.parent.resolve())
    tuner = tune.Tuner(
        tune.with_resources(RunTrainable, tune.PlacementGroupFactory(bundles)),
        param_space={
            "run": tune.grid_search(runs),
            "cpus": cpus,
            "checkpoint_seconds": checkpoint_seconds,
            "sends_rows": bool(callbacks),
        },
        tune_config=tune.TuneConfig(
            reuse_actors=not any(run.has_python_objects for run in runs),  # they may keep state
            max_concurrent_trials=workers,
            trial_name_creator=lambda trial: trial.trial_id,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(scratch.resolve()),
            # The user's come first, so that a run counts as finished only when they have seen all of it.
            callbacks=[relay, watcher] if callbacks else [watcher],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
            progress_reporter=tune.CLIReporter(),  # the one for notebooks would erase what the cell has shown
        ),
    )
    try:
        with (
            environment.variables(**TUNE_SWITCHES),
            private.trials_on_waiting_workers() if len(ray.nodes()) == 1 else contextlib.nullcontext(),
        ):
            tuner.fit()  # it returns as usual after a trial has crashed
    except Exception:
        if not (watcher.failures or watcher.error or relay.error):
            raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    if error := watcher.error or relay.error:
        raise error
    return watcher.failures


def _trials_at_once(runs: Sequence[Run], workers: int | None, batch_bytes: int = 0) -> int:
    """Returns how many runs may train at once: at most `workers`, and no more than the cluster's memory holds."""
    processes = 1 + max(run.settings.get("num_env_runners", 0) for run in runs)
    room = ray.cluster_resources().get("memory", 0) - BYTES_PER_PROCESS  # which Ray and the driver take
    fitting = int(room // (processes * BYTES_PER_PROCESS + batch_bytes))
    return max(min(len(runs), workers or len(runs), fitting), 1)


def _failure(trial: Any) -> Exception:
    """Returns the error to show the user for a failed trial."""
    # Tune's own copy, because the one in the output folder comes later, and on a full disk never.
    error = pickle.loads(Path(trial.pickled_error_file).read_bytes()) if trial.pickled_error_file else None
    while isinstance(error, ray.exceptions.RayTaskError):  # twice, if it comes from a runner
        error = error.cause
    if isinstance(error, InputError):
        return error
    if error is None or isinstance(error, ray.exceptions.RayError):
        cause = "its Ray worker died: it was killed, crashed or ran out of memory"
    else:
        cause = str(error).partition("\n")[0] if isinstance(error, RunFailed) else failure_text(error)
    return RunFailed(f"training failed in {trial.config['run'].folder}: {cause}")
