"""A Tune trial that trains one run into its folder, and goes on from what it finds there."""

import contextlib
import functools
import gc
import time
from pathlib import Path
from typing import Any

from filelock import FileLock
from ray import tune

import coop_envs
from coop_envs.running.run_code import fresh_code
from coop_envs.user_code.failures import naming_user_code
from coop_training.trials import checkpoints

REPORT_SECONDS = 0.5
"""A result costs a round trip to Tune's driver, so one step of the trial holds several iterations."""


@functools.cache
def _load_libraries() -> None:
    """Imports torch and RLlib on the worker alone, and keeps their lasting objects out of garbage collection."""
    gc.disable()
    try:
        import torch._dynamo  # noqa: F401 (the first optimizer would import it)

        import coop_training.configs  # noqa: F401

        gc.freeze()
    finally:
        gc.enable()


class RunTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        # Built in the first step, because Tune passes on an error from there whole.
        self.algorithm: Any = None
        self.resources = contextlib.ExitStack()

    def _build(self, config: dict[str, Any]) -> None:
        """Builds the run's algorithm on this worker, restores any checkpoint, and opens its TensorBoard log."""
        _load_libraries()
        from tensorboardX import SummaryWriter

        from coop_training.configs import run_config

        self.code = self.resources.enter_context(fresh_code(config["run"]))
        run = self.code.run
        self.folder = Path(run.folder)
        self.checkpoint_seconds = config["checkpoint_seconds"]
        self.store = self.folder / "checkpoint"
        self.store.mkdir(exist_ok=True)
        # The worker of a command that was killed may live a moment longer.
        self.resources.enter_context(FileLock(self.store / ".lock", timeout=60))
        algorithm_config = run_config(run)
        algorithm_config.num_cpus_for_main_process = config["cpus"]
        self.algorithm = algorithm_config.build_algo()
        self.resources.callback(self.algorithm.stop)
        self.algorithm.notes = {"command": run.command(), "coop-envs": coop_envs.__version__}
        checkpoints.restore(self.algorithm, self.store, self.code)
        # The events are written afresh, because those after the checkpoint will happen again.
        for events in self.folder.glob("events.out.tfevents.*"):
            events.unlink()
        self.events = self.resources.enter_context(SummaryWriter(str(self.folder)))
        self.rows_logged = 0
        self.saved_at = time.monotonic()

    @naming_user_code()
    def step(self) -> dict[str, Any]:
        """Trains for about `REPORT_SECONDS`, saves a checkpoint if one is due, and reports the progress to Tune."""
        if self.algorithm is None:
            self._build(self.config)
        algorithm = self.algorithm
        deadline = time.monotonic() + REPORT_SECONDS
        due = False
        while algorithm.progress < 1 and not due and time.monotonic() < deadline:
            algorithm.train()
            due = algorithm.at_milestone or time.monotonic() - self.saved_at >= self.checkpoint_seconds
        self._log_events()
        done = algorithm.progress >= 1
        if due or done:
            checkpoints.save(algorithm, self.store, self.code)
            algorithm.export(self.folder)
            self.saved_at = time.monotonic()
        if done:
            self.events.close()
            algorithm.forget()  # the report is written while this process still lives
        return {"progress": algorithm.progress, "done": done}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self.setup(new_config)
        return True

    def cleanup(self) -> None:
        self.resources.close()

    def _log_events(self) -> None:
        for row in self.algorithm.history[self.rows_logged :]:
            for name, value in row.items():
                if isinstance(value, float):
                    self.events.add_scalar(name, value, row["iteration"])
        self.rows_logged = len(self.algorithm.history)
