"""Finished work stands until the longer work that replaces it is whole."""

import functools
import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from coop_envs.lattice_pd import load, simulate
from coop_envs.running.run import Run
from coop_studies.jobs import train
from coop_studies.reporting import population_report
from tests.helpers import DATA, TINY, assert_refused, coop, sets, snapshot

pytestmark = pytest.mark.usefixtures("undrawn")
TRAIN = ("train", "lattice-pd", "--resume", "--out")


def results(out):
    """All that a user sees, but for what only grows."""
    return {
        path: content
        for path, content in snapshot(out).items()
        if not any(part.startswith((".", "jobs", "ray.log")) for part in path.relative_to(out).parts)
    }


def assert_whole(folder, steps):
    run = Run.load(folder)
    expected = simulate(steps, run.seed, size=run.settings["size"], mixing=run.settings["mixing"])
    assert run.settings["steps"] == pd.read_csv(folder / "metrics.csv")["step"].iloc[-1] == steps
    assert np.array_equal(load(folder).cooperation, expected.cooperation)
    assert json.loads((folder / "summary.json").read_text())["cooperation"] == expected.final_cooperation
    assert f"{steps:,} steps" in (folder / "report.html").read_text()
    assert len(list(folder.glob("checkpoint/iteration_*"))) == len(list(folder.glob("events.out.*"))) == 1


def test_a_run_outlives_a_failed_extension_and_goes_back_or_to_another_length(tmp_path, trained_here):
    out = shutil.copytree(DATA / "format_1/lattice-pd", tmp_path / "run")
    before, steps = results(out), Run.load(out).settings["steps"]
    with mock.patch.object(population_report, "write_report", side_effect=OSError("the disk is full")):
        assert coop(*TRAIN, out, "--set", f"steps={9 * steps}").returncode == 1
    assert results(out) == before
    assert_refused(coop(*TRAIN, out, "--set", f"steps={steps - 1}"), f"steps was {steps}")

    back = shutil.copytree(out, tmp_path / "back")
    assert coop(*TRAIN, back, "--set", f"steps={steps}").returncode == 0
    assert list(results(back).values()) == [before[out / path.relative_to(back)] for path in results(back)]
    assert not (back / ".extension").exists()

    # Stopped as its files take their places, the new run is completed by the next command.
    replace = Path.replace

    def stop_at_the_metrics(path, target):
        if target == out / "metrics.csv":
            raise KeyboardInterrupt
        return replace(path, target)

    with mock.patch.object(Path, "replace", stop_at_the_metrics):
        assert coop(*TRAIN, out, "--set", f"steps={2 * steps}").returncode == 130
    assert not (out / "summary.json").exists()
    assert coop(*TRAIN, out).returncode == 0
    assert_whole(out, 2 * steps)


def test_no_seed_is_replaced_until_all_are_whole(tmp_path, trained_here, monkeypatch):
    one_worker = functools.partial(train.complete_runs, workers=1)  # each takes seconds to start
    monkeypatch.setattr(train, "complete_runs", one_worker)
    assert coop(*TRAIN, tmp_path, *sets(TINY["lattice-pd"]), "--seeds", 2).returncode == 0
    before = results(tmp_path)
    with mock.patch(
        "coop_studies.reporting.overview.write_overview", side_effect=OSError("the disk is full")
    ):
        assert coop(*TRAIN, tmp_path, "--set", "steps=400", "--seeds", 3).returncode == 1
    assert results(tmp_path) == before
    assert coop(*TRAIN, tmp_path, "--seeds", 2).returncode == 0
    assert [path.name for path in sorted(tmp_path.glob("seed_*"))] == ["seed_0", "seed_1"]
    for seed in range(2):
        assert_whole(tmp_path / f"seed_{seed}", 400)
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["steps"] == 400


@pytest.mark.parametrize(("options", "seeds"), [((), 9), (("--seeds", 1), 1), (("--seeds", 3), 3)])
def test_a_sweep_outlives_a_stopped_extension(tmp_path, options, seeds):
    sweep = ("sweep", "lattice-pd", *sets(TINY["lattice-pd"]), "--workers", 1, "--resume", "--out", tmp_path)
    coop(*sweep, "--grid", "b=0,0.2")
    before = results(tmp_path)
    with mock.patch("coop_studies.reporting.sweep_report.write_sweep_report", side_effect=KeyboardInterrupt):
        assert coop(*sweep, "--seeds", 9).returncode == 130
    assert results(tmp_path) == before
    assert coop(*sweep, *options).returncode == 0
    assert len(pd.read_csv(tmp_path / "results.csv")) == 2 * seeds
    assert json.loads((tmp_path / "run.json").read_text())["seeds"] == seeds
    assert f"Seeds for each: {seeds}." in (tmp_path / "report.html").read_text()
