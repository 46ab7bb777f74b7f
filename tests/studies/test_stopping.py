"""Commands stop when they are told to, and leave no process, whatever they are doing."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.helpers import COOP, python

pytestmark = pytest.mark.slow
ENDLESS_RULE = """
def endless(me):
    print("looping")
    while me.recall(0) >= 0:
        me.remember(0, 1 - me.recall(0))
    return 1
"""
SWEEP_IN_PYTHON = """
import coop_studies
try:
    coop_studies.sweep("lattice-pd", "out", grid={"b": [0.1]}, size=5, rules="rule.py:endless", workers=1)
except KeyboardInterrupt:
    raise SystemExit(7)
"""
RULE = ["lattice-pd", "--set", "size=5", "--set", "rules=rule.py:endless"]


@pytest.mark.parametrize(
    ("command", "number", "expected"),
    [
        ([*COOP, "sweep", *RULE, "--grid", "b=0.1", "--workers", "1", "--out", "out"], signal.SIGTERM, 143),
        ([*COOP, "render", *RULE, "--out", "out.gif"], signal.SIGINT, 130),
        ([sys.executable, "-c", SWEEP_IN_PYTHON], signal.SIGINT, 7),
    ],
    ids=["sweep", "render", "python"],
)
def test_a_signal_stops_a_rule_that_loops_for_ever(tmp_path, command, number, expected):
    (tmp_path / "rule.py").write_text(ENDLESS_RULE)
    process = subprocess.Popen(
        command,
        cwd=tmp_path,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    )
    try:
        assert process.stdout.readline() == b"looping\n"
        process.send_signal(number)
        process.communicate(timeout=60)  # the pipe closes once every worker has gone too
        assert process.returncode == expected
    finally:
        process.kill()


# The new worker is slow to start, as on a busy machine, and so cannot yet notice that its node has died.
SLOW_START = """
import os, pathlib, time
pathlib.Path(__file__).with_name(f"worker.{os.getpid()}").touch()
time.sleep(100)
"""
KILLED_BESIDE_A_LATE_WORKER = """
import glob, os, signal, time, ray, coop_training
coop_training.start_ray(num_cpus=1)
waiting = ray.remote(runtime_env={"env_vars": {"PYTHONPATH": os.path.abspath("slow")}})(lambda: 0).remote()
while not glob.glob("slow/worker.*"):
    time.sleep(0.1)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_worker_that_is_still_starting_does_not_outlive_a_killed_program(tmp_path):
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow/sitecustomize.py").write_text(SLOW_START)
    subprocess.run([sys.executable, "-c", KILLED_BESIDE_A_LATE_WORKER], cwd=tmp_path, timeout=600)
    pid = int(next(tmp_path.glob("slow/worker.*")).suffix[1:])
    workers = [process for process in psutil.process_iter() if process.pid == pid]
    _, alive = psutil.wait_procs(workers, timeout=20)
    alive = [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    for process in alive:
        process.kill()
    assert alive == []


def test_a_ray_outlives_the_thread_that_started_it():
    program = """
import threading, ray, coop_training
thread = threading.Thread(target=coop_training.start_ray)
thread.start()
thread.join()
print(ray.get(ray.remote(lambda: 7).remote(), timeout=200))
"""
    assert python(program).split()[-1] == "7"
