"""An error or an exit in a user's code is named by its file and line, wherever that code runs."""

import signal
import sys

import pytest

import coop_studies
from coop_envs.core.errors import RunFailed
from coop_studies.work.workers import Job, JobStore, Workers
from tests.helpers import assert_refused, coop, sets

GAME = """import sys
import numpy as np
from gymnasium.spaces import Discrete
from coop_envs import BatchedGame, GameSettings, Spaces, Step, Task
class Rounds(GameSettings):
    max_cycles: int = 10
class Broken(BatchedGame):
    @staticmethod
    def spaces(game):
        return Spaces(2, Discrete(2), Discrete(%d))
    def begin(self):
        pass
    def advance(self, actions):
        %s
    def observe(self):
        return np.zeros((self.episodes, 2), int)
TASK = Task(name="broken", settings=Rounds, rules=Broken)
"""
FAULTS = {"{}['stock']": "KeyError: 'stock'", "sys.exit(0)": "it called sys.exit(0)"}
SMALL = sets({"iterations": 1, "train_batch_size": 40, "minibatch_size": 20})


def broken_task(folder, fault, actions=2):
    (folder / "game.py").write_text(GAME % (actions, fault))
    return f"{folder / 'game.py'}:TASK"


@pytest.mark.parametrize("actions", [50_000, 18_000])  # the second would fit, but not beside torch and Ray
def test_a_policy_too_large_for_the_memory_is_refused(tmp_path, monkeypatch, actions):
    monkeypatch.setattr("coop_envs.core.resources.process_limit", lambda: 4 * 10**9)
    done = coop("train", broken_task(tmp_path, "pass", actions), "--out", tmp_path / "run")
    assert_refused(done, "train_batch_size", "ulimit allows each process 4.0 GB")


def assert_named(done, folder, fault):
    assert done.returncode == 1, done.stderr
    assert f"{folder / 'game.py'}, line 14, in advance: {FAULTS[fault]}" in done.stderr


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("command", ["evaluate", "analyze", "render"])
def test_a_fault_in_the_command_s_own_process_is_named(tmp_path, command, fault):
    done = coop(command, "random", "--task", broken_task(tmp_path, fault), "--out", tmp_path / "out.gif")
    assert_named(done, tmp_path, fault)
    assert not (tmp_path / "out.gif").exists()


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_training_is_named(tmp_path, ray_started, fault):
    done = coop("train", broken_task(tmp_path, fault), *SMALL, "--out", tmp_path / "run")
    assert_named(done, tmp_path, fault)
    assert "Traceback" in (tmp_path / "run/ray.log").read_text()


def test_an_exit_in_a_job_does_not_end_the_caller_s_program(tmp_path):
    with pytest.raises(RunFailed, match="game.py, line 14"):
        coop_studies.evaluate("random", tmp_path / "out", task=broken_task(tmp_path, "sys.exit(0)"))


def test_an_exit_from_the_caller_s_signal_handler_is_obeyed(tmp_path):
    task = broken_task(tmp_path, "import signal; signal.raise_signal(signal.SIGTERM)")
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(9))
    try:
        with pytest.raises(SystemExit):
            coop_studies.evaluate("random", tmp_path / "out", task=task)
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [Workers(2), Workers(address="auto")], ids=["pool", "ray"])
@pytest.mark.parametrize("exits", [True, False])
def test_a_fault_on_a_worker_is_named(tmp_path, ray_started, workers, exits):
    def failing(seed):
        class Unpicklable(Exception):
            def __init__(self, first, second):
                super().__init__(first + second)

        raise SystemExit(3) if exits else Unpicklable("no ", "fish")

    line = failing.__code__.co_firstlineno + 5
    what = r"it called sys.exit\(3\)" if exits else "Unpicklable: no fish"
    with pytest.raises(RunFailed, match=f"test_user_failures.py, line {line}, in failing: {what}"):
        JobStore(tmp_path).complete([Job(failing, {"seed": seed}) for seed in range(2)], workers, "Failing")
