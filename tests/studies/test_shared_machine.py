"""Commands under a scheduler's folders, limits and signals."""

import contextlib
import importlib.metadata
import os
import resource
import signal
import subprocess
import tomllib

import psutil
import pytest

from tests.docs.tables import ROOT
from tests.helpers import TINY, assert_refused, coop, coop_process, sets
from tests.studies.test_interruptions import Command

TRAIN = ("train", "nose-poke", *sets(TINY["nose-poke"]), "--checkpoint-every", 0)


def ulimit_v(kilobytes):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (1024 * kilobytes,) * 2)


def to_the_command(command, number):
    command.process.send_signal(number)


def to_its_group(command, number):
    os.killpg(command.process.pid, number)


def to_all_its_processes(command, number):
    """As Slurm does."""
    for process in (*command.family, command.process):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def assert_stopped(command, expected):
    status, messages = command.ended()
    assert status == expected, messages
    assert messages.strip().splitlines()[-1].startswith("Stopped.")
    assert "Traceback" not in messages


def test_a_tiny_run_trains_with_a_long_tmpdir_and_4_gb_and_leaves_nothing(tmp_path):
    # The libraries of a CUDA build of torch may be larger than this by themselves.
    limit = ulimit_v(4_000_000) if importlib.metadata.version("torch").endswith("+cpu") else None
    place = tmp_path / ("x" * 53)
    place.mkdir()
    environment = os.environ | {"TMPDIR": str(place)}
    environment.pop("TORCHINDUCTOR_CACHE_DIR", None)  # torch sets it in a process that has trained
    done = coop_process(*TRAIN, "--out", tmp_path / "run", env=environment, preexec_fn=limit)
    assert done.returncode == 0, done.stderr
    assert list(place.iterdir()) == []


def test_too_little_memory_for_training_is_refused_with_the_need(tmp_path):
    done = coop_process(*TRAIN, "--out", tmp_path / "run", preexec_fn=ulimit_v(1_000_000))
    assert_refused(done, "training needs about 1.8 GB", "ulimit allows each process 1.0 GB")


@pytest.mark.parametrize("error", [RuntimeError("no raylet"), MemoryError("no raylet")])
def test_a_failure_of_ray_keeps_its_log(tmp_path, monkeypatch, error):
    def fail(address):
        os.write(2, b"what Ray said")
        raise error

    monkeypatch.setattr("coop_training.start_ray", fail)
    done = coop(*TRAIN, "--out", tmp_path / "run")
    assert done.returncode == 1
    assert "Error: Ray could not start: no raylet" in done.stderr
    assert "what Ray said" in (tmp_path / "run/ray.log").read_text()


def test_running_out_of_memory_is_named(tmp_path, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr("coop_studies.cli.listing.show", fail)
    done = coop("list")
    assert done.returncode == 1
    assert "ran out of memory" in done.stderr


def test_sigterm_to_every_process_stops_training_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path / "temporary"))
    command = Command(tmp_path / "1", (*TRAIN, "--out", tmp_path / "run"), "rename iteration_000000002 after")
    command.trapped()
    to_all_its_processes(command, signal.SIGTERM)
    assert_stopped(command, 143)
    assert (tmp_path / "run/checkpoint/iteration_000000002").exists()
    assert list((tmp_path / "temporary").iterdir()) == []


@pytest.mark.parametrize(
    ("send", "number", "expected"),
    [(to_the_command, signal.SIGTERM, 143), (to_its_group, signal.SIGHUP, 129)],
)
def test_a_signal_stops_a_sweep_as_ctrl_c_does(tmp_path, send, number, expected):
    out = tmp_path / "sweep"
    sweep = ("sweep", "lattice-pd", "--seeds", 200, *sets({"size": 30, "steps": 30_000}), "--workers", 2)
    ignored = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # in case the tests run under nohup
    command = Command(tmp_path / "1", (*sweep, "--grid", "b=0,0.1", "--out", out))
    signal.signal(signal.SIGHUP, ignored)
    command.until(lambda: list(out.glob("jobs/*.safetensors")))
    send(command, number)
    assert_stopped(command, expected)


def test_a_hangup_stays_ignored_under_nohup(monkeypatch):
    monkeypatch.setattr("coop_studies.cli.listing.show", lambda _: signal.raise_signal(signal.SIGHUP))
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert coop("list").returncode == 0
    finally:
        signal.signal(signal.SIGHUP, before)


def test_the_version_is_shown():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    done = coop("--version")
    assert (done.returncode, done.stdout) == (0, f"coop-envs {version}\n")


@pytest.mark.parametrize(("target", "extras"), [("demo", "'.[train]'"), ("test", "'.[train,pose,docs,dev]'")])
def test_make_installs_what_the_target_needs(target, extras):
    plan = subprocess.check_output(["make", "--dry-run", "--always-make", target], cwd=ROOT, text=True)
    assert [line.split()[-1] for line in plan.splitlines() if "pip install" in line] == [extras]
