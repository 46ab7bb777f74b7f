import json

import pandas as pd
import pytest
from ray import tune
from ray.tune.logger import JsonLoggerCallback

import coop_studies
from coop_envs import InputError, RunFailed

SMALL = {"iterations": 4, "workers": 1, "grid": {"lr": [0.01, 0.02]}}


class FailsInSecondRun(tune.Callback):
    def on_trial_result(self, iteration, trials, trial, result, **info):
        if trial.config["lr"] == 0.02:
            raise KeyError("no such project")


@pytest.mark.slow
def test_a_logger_gets_every_iteration_and_a_failing_callback_loses_no_run(tmp_path, ray_started, undrawn):
    with pytest.raises(
        RunFailed,
        match=r"FailsInSecondRun failed: .*test_tune_callbacks.py, line \d+, in on_trial_result.*no such",
    ):
        coop_studies.sweep(
            "matrix-game", tmp_path, callbacks=[JsonLoggerCallback(), FailsInSecondRun()], **SMALL
        )
    assert (tmp_path / "setting_0/seed_0/summary.json").exists()
    coop_studies.sweep("matrix-game", tmp_path, resume=True, callbacks=[JsonLoggerCallback()], **SMALL)
    for number, lr in enumerate(SMALL["grid"]["lr"]):
        run = tmp_path / f"setting_{number}/seed_0"
        logged, metrics = (
            pd.read_json(run / "callbacks/result.json", lines=True),
            pd.read_csv(run / "metrics.csv"),
        )
        assert logged["training_iteration"].tolist() == [1, 2, 3, 4]
        assert logged["done"].tolist() == [False, False, False, True]
        assert logged["return"].tolist() == pytest.approx(metrics["return"].tolist())
        assert (
            json.loads((run / "callbacks/params.json").read_text()).items() >= {"lr": lr, "seed": 0}.items()
        )
    assert r"95\% interval of return" in (tmp_path / "results.tex").read_text()


def test_callbacks_that_would_not_be_called_are_refused(tmp_path):
    with pytest.raises(InputError, match="list of instances"):
        coop_studies.train("matrix-game", tmp_path, callbacks=[JsonLoggerCallback])
    with pytest.raises(InputError, match="does not run under Tune"):
        coop_studies.sweep("lattice-pd", tmp_path, grid={"b": [0.1]}, callbacks=[JsonLoggerCallback()])
