"""The jobs refuse a setting that affects none of their runs, and never one that a folder holds."""

import json
import shutil

import pytest

from coop_envs import TASKS
from coop_envs.running.run import Run
from coop_studies.store.grids import make_grid
from coop_studies.store.methods import make_methods
from tests.helpers import DATA, assert_refused, coop


@pytest.mark.parametrize(
    "job",
    [
        ("train", "--set", "curiosity_fade=3"),
        ("sweep", "--set", "curiosity_fade=3", "--grid", "lr=0.1,0.2"),
        ("sweep", "--grid", "curiosity_fade=10,20"),
        ("compare", "--method", "curious:curiosity_fade=3"),
        ("compare", "--set", "curiosity_fade=3", "--method", "plain", "--method", "slow:lr=0.0001"),
    ],
)
def test_a_job_refuses_a_setting_that_affects_none_of_its_runs(tmp_path, job):
    done = coop(job[0], "matrix-game", *job[1:], "--out", tmp_path / "out")
    assert_refused(done, "curiosity_fade has no effect without curiosity_weight")
    assert not (tmp_path / "out").exists()


def test_a_shared_setting_need_not_affect_the_baseline(tmp_path):
    task = TASKS["matrix-game"]
    shared = {"svo_angle": 30}
    assert len(make_grid(task, {"svo_weight": [0, 1]}, shared, "fast", 1, {}).points) == 2
    assert len(make_methods(task, {"plain": {}, "svo": {"svo_weight": 1}}, shared, "fast", {}, tmp_path)) == 2


@pytest.mark.usefixtures("trained_here", "undrawn")
def test_a_stored_run_goes_on_whatever_its_settings_affect(tmp_path):
    out = shutil.copytree(DATA / "format_1/nose-poke", tmp_path / "run")
    manifest = json.loads((out / "run.json").read_text())
    manifest["settings"] |= {"lr_floor": 0.5, "pool_partner_share": 0.1}
    (out / "run.json").write_text(json.dumps(manifest))
    done = coop("train", "nose-poke", "--resume", "--set", "cooperative_iterations=3", "--out", out)
    assert done.returncode == 0, done.stderr
    assert Run.load(out).resolved().training.lr_floor == 0.5
