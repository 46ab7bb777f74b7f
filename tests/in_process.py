"""Trains runs in the test's own process, where a Ray worker would first spend seconds on loading torch and RLlib."""

import cloudpickle

from coop_training.trials.trainable import RunTrainable


def train_runs(runs, scratch, on_progress, checkpoint_seconds, workers=None, meanwhile=None, callbacks=()):
    """Stands in for `tuning.train_runs`. Each run is pickled and stepped as on a worker, but any failure is raised."""
    assert not callbacks, "only Tune calls them"
    for run in runs:
        trial = RunTrainable.__new__(RunTrainable)  # Tune's constructor would make a folder for its logs
        trial.config = {
            "run": cloudpickle.loads(cloudpickle.dumps(run)),
            "cpus": 1,
            "checkpoint_seconds": checkpoint_seconds,
            "sends_rows": False,
        }
        trial.setup(trial.config)
        try:
            while not (result := trial.step())["done"]:
                pass
        finally:
            trial.cleanup()
        on_progress(run, result["progress"])
    return []
