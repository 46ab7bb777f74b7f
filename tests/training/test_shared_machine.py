"""What `start_ray` takes from a machine, and what it leaves there."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest

from coop_envs.running.run import Run
from coop_training.runtime import janitor, temporary
from coop_training.trials import tuning
from tests.helpers import python

# On one core and at nice 3, where the first start times out. Its Ray is left to end with the program.
ONE_CORE = """
import json, os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
os.nice(3)
import ray, coop_training
init = ray.init
def too_slow(**options):
    ray.init = init
    raise Exception("The current node timed out during startup.")
ray.init = too_slow
coop_training.start_ray()
print(json.dumps({
    "behind": ray.get(ray.remote(lambda: os.nice(0)).remote(), timeout=200) - os.nice(0),
    "cpus": [ray.cluster_resources()["CPU"], coop_training.nose_poke_config().num_cpus_for_main_process],
    "folder": ray._private.worker._global_node.get_session_dir_path(),
    "held": os.listdir(os.environ["RAY_TMPDIR"]),
}))
"""
# The second start only records what Ray would have seen, and connects nowhere.
THEN_REMOTE = """
import json, os, psutil, ray, coop_training
from unittest import mock
coop_training.start_ray(nodes=[1])
started = [child for child in psutil.Process().children() if child.name() in ("raylet", "gcs_server")]
ray.shutdown()
seen = {"left": os.listdir(os.environ["TMPDIR"]), "running": [child.is_running() for child in started]}
def record(address, runtime_env=None):
    seen["outward"] = ray._private.ray_constants.ENABLE_RAY_CLUSTER
    seen["variable"] = os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")
    seen["runtime_env"] = runtime_env
with mock.patch("ray.init", record):
    coop_training.start_ray("cluster.invalid:6379")
print(json.dumps(seen))
"""


def test_ray_fits_the_job_s_priority_cores_and_folder_and_leaves_nothing_at_exit(tmp_path):
    place = tmp_path / ("long " * 40)
    seen = json.loads(python(ONE_CORE, env=os.environ | {"RAY_TMPDIR": str(place)}).splitlines()[-1])
    assert seen["behind"] == 0
    assert seen["cpus"] == [1, 1]
    assert len(seen["held"]) == 1
    assert list(place.iterdir()) == []
    assert not Path(seen["folder"]).parents[2].exists()  # the link's own folder


def test_shutdown_ends_the_nodes_their_files_and_loopback_mode(tmp_path_factory):
    place = tmp_path_factory.mktemp("t")
    seen = json.loads(python(THEN_REMOTE, env=os.environ | {"TMPDIR": str(place)}).splitlines()[-1])
    assert seen == {
        "left": [],
        "running": [False, False],
        "outward": True,
        "variable": None,
        "runtime_env": {"env_vars": {"RAY_worker_niceness": "0"}},
    }


def test_the_link_goes_to_the_next_place_that_can_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path / ("x" * 53)))
    monkeypatch.setattr(temporary, "SHORT_PLACES", (tmp_path / "absent", tmp_path))
    link, (folder, holder) = temporary.make_folders()
    assert link.resolve() == folder
    assert folder.parent.name == "x" * 53
    assert holder.parent == tmp_path


@pytest.mark.parametrize(
    ("memory", "batch", "expected"), [(4e9, 0, 4), (4e9, 7e8, 2), (1e9, 0, 1), (1e11, 0, 10)]
)
def test_no_more_runs_train_at_a_time_than_the_memory_holds(memory, batch, expected):
    runs = [Run("nose-poke", "fast", {}, seed, Path()) for seed in range(10)]
    with mock.patch("ray.cluster_resources", return_value={"CPU": 64, "memory": memory}):
        assert tuning._trials_at_once(runs, None, batch) == expected


def test_the_janitor_waits_for_an_owner_that_is_not_its_parent(tmp_path):
    folder = tmp_path / "ray"
    folder.mkdir()
    sleeper = [sys.executable, "-c", "import time; time.sleep(300)"]
    owner, ward = psutil.Popen(sleeper), psutil.Popen(sleeper, env=os.environ | janitor.mark([folder]))
    arguments = map(str, [janitor.__file__, owner.pid, folder])
    watcher = subprocess.Popen([sys.executable, "-P", *arguments])
    try:
        time.sleep(2)
        assert watcher.poll() is None
        assert ward.poll() is None
        owner.kill()  # nobody collects its status yet, so it lingers as a zombie
        assert watcher.wait(60) == 0
        assert ward.poll() is not None
        assert not folder.exists()
    finally:
        for process in (owner, ward, watcher):
            if process.poll() is None:
                process.kill()
            process.wait()
