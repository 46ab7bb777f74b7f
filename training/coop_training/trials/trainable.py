"""A Tune trial that trains one run into its folder, and goes on from what it finds there."""

import contextlib
import time
from pathlib import Path
from typing import Any

from filelock import FileLock
from ray import tune

import coop_envs
from coop_envs.running.run_code import fresh_code
from coop_envs.user_code.failures import naming_user_code
from coop_training.trials import checkpoints, libraries

REPORT_SECONDS = 0.5
"""A result costs a round trip to Tune's driver, so one step of the trial holds several iterations."""


class RunTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        # Built in the first step, because Tune passes on an error from there whole.
        self.algorithm: Any = None
        self.resources = contextlib.ExitStack()

    def _build(self, config: dict[str, Any]) -> None:
        """Builds the run's algorithm on this worker, restores any checkpoint, and opens its TensorBoard log."""
        libraries.load()
        from tensorboardX.event_file_writer import EventsWriter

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
        algorithm_config.log_sys_usage = False  # nothing reads it, and its thread takes 0.7 s to stop
        self.algorithm = algorithm_config.build_algo()
        self.resources.callback(self.algorithm.stop)
        self.algorithm.notes = {"command": run.command(), "coop-envs": coop_envs.__version__}
        checkpoints.restore(self.algorithm, self.store, self.code)
        # The events are written afresh, because those after the checkpoint will happen again.
        for events in self.folder.glob("events.out.tfevents.*"):
            events.unlink()
        self.events = EventsWriter(str(self.folder / "events"))
        self.resources.callback(self.events.close)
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
        rows = algorithm.history[self.rows_logged :]
        self._log_events(rows)
        done = algorithm.progress >= 1
        if due or done:
            checkpoints.save(algorithm, self.store, self.code)
            algorithm.export(self.folder)
            self.saved_at = time.monotonic()
        if done:
            algorithm.forget()  # the report is written while this process still lives
        sent_rows = rows if self.config["sends_rows"] else []
        return {"progress": algorithm.progress, "done": done, "rows": sent_rows}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self.setup(new_config)
        return True

    def cleanup(self) -> None:
        self.resources.close()

    def _log_events(self, rows: list[dict[str, Any]]) -> None:
        """Writes one TensorBoard event for each new row of metrics."""
        from tensorboardX.proto.event_pb2 import Event

        for row in rows:
            event = Event(wall_time=time.time(), step=row["iteration"])
            for name, value in row.items():
                if isinstance(value, float):
                    event.summary.value.add(tag=name, simple_value=value)
            self.events.write_event(event)
        self.events.flush()
        self.rows_logged = len(self.algorithm.history)
