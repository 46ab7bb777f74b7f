"""Long commands that are killed, starved of disk or raced, and then resumed."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import psutil

from coop_envs.core.files import read_tensors
from coop_envs.lattice_pd import load, simulate
from coop_studies.papers.birk import experiments
from coop_studies.work import workers
from tests.helpers import COOP, TINY, assert_refused, coop, coop_process, sets

LENGTHS = {"independent_iterations": 4, "cooperative_iterations": 8, "lr_hold": 1, "lr_decay": 4}
NOSE_POKE = {**TINY["nose-poke"], **LENGTHS, "kl_coeff": 0.2, "restore_best": True}
TRAIN = ("train", "nose-poke", "--checkpoint-every", 0)

# Every process of the command imports this. The one that meets the trap says so, and waits or fails.
TRAPS = """
import errno, os, pathlib, time
call, trigger, effect = os.environ["TRAP"].split()
original = getattr(os, call)
def trapped(source, target, **options):
    if str(target).endswith(trigger):
        if effect == "full":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if effect == "after":
            original(source, target, **options)
        pathlib.Path(__file__).with_name(f"trapped.{os.getpid()}").touch()
        time.sleep(600)
    return original(source, target, **options)
setattr(os, call, trapped)
"""


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Command:
    def __init__(self, scratch, arguments, trap=None):
        self.scratch, environment = scratch, dict(os.environ)
        scratch.mkdir()
        if trap:
            (scratch / "sitecustomize.py").write_text(TRAPS)
            paths = filter(None, [str(scratch), environment.get("PYTHONPATH")])
            environment |= {"TRAP": trap, "PYTHONPATH": os.pathsep.join(paths)}
        with (scratch / "errors").open("w") as errors:
            self.process = psutil.Popen(
                [*COOP, *map(str, arguments)],
                env=environment,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(
                    signal.SIGINT, signal.SIG_DFL
                ),  # a background shell ignores it
            )
        self.family = set()

    def until(self, condition):
        def watch():
            ended = self.process.poll() is not None
            result = condition()
            assert result or not ended, (self.scratch / "errors").read_text()
            return result

        result = wait_for(watch)
        self.family |= set(self.process.children(recursive=True))
        return result

    def trapped(self):
        return psutil.Process(int(self.until(lambda: list(self.scratch.glob("trapped.*")))[0].suffix[1:]))

    def interrupt(self):
        os.killpg(self.process.pid, signal.SIGINT)  # as a terminal sends it

    def ended(self):
        """The exit status and the messages, once every process of the command is gone."""
        status = self.process.wait(300)
        wait_for(lambda: not any(map(_lives, self.family)))
        return status, (self.scratch / "errors").read_text()


def _lives(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def numbers(folder):
    agents = {
        str(p.relative_to(folder)): read_tensors(p)[0] for p in (folder / "agents").rglob("*.safetensors")
    }
    return agents, (folder / "metrics.csv").read_text(), json.loads((folder / "summary.json").read_text())


def checkpoints(out):
    return [int(path.name.split("_")[1]) for path in (out / "checkpoint").glob("iteration_*")]


def test_training_that_is_killed_in_every_way_and_extended_ends_as_an_unbroken_run(tmp_path, trained_here):
    out, unbroken = tmp_path / "run", tmp_path / "unbroken"
    arguments = (*TRAIN, "--out", out, "--resume")

    # SIGKILL inside the first stage, during the write of a checkpoint. A second command is refused meanwhile.
    shorter = sets({**NOSE_POKE, "cooperative_iterations": 6})
    command = Command(tmp_path / "1", (*arguments, *shorter), "rename iteration_000000003 before")
    command.trapped()
    assert_refused(coop(*arguments), "another coop command is at work")
    command.process.kill()
    assert (command.ended()[0], checkpoints(out)) == (-signal.SIGKILL, [2])

    # Ctrl-C between the stages.
    command = Command(tmp_path / "2", arguments, "rename iteration_000000004 after")
    command.trapped()
    command.interrupt()
    status, messages = command.ended()
    assert (status, max(checkpoints(out))) == (130, 4)
    assert "--resume" in messages
    assert "Traceback" not in messages

    # A dead Ray worker, inside the second stage.
    command = Command(tmp_path / "3", arguments, "rename iteration_000000006 before")
    command.trapped().kill()
    status, messages = command.ended()
    assert (status, checkpoints(out)) == (1, [5])
    assert "worker died" in messages
    assert not (out / "report.html").exists()

    # A full disk, as the report is written.
    status, messages = Command(tmp_path / "4", arguments, "replace report.html full").ended()
    assert (status, checkpoints(out)) == (1, [10])
    assert "No space left on device" in messages
    assert not (out / "summary.json").exists()

    assert coop(*arguments, "--set", "cooperative_iterations=8").returncode == 0
    assert coop(*TRAIN, *sets(NOSE_POKE), "--out", unbroken).returncode == 0
    np.testing.assert_equal(numbers(out), numbers(unbroken))
    assert checkpoints(out) == [12]
    assert len(list(out.glob("events.out.*"))) == 1


def test_a_population_survives_a_full_disk_and_a_finished_run_can_be_extended(
    tmp_path, trained_here, undrawn
):
    out = tmp_path / "run"
    arguments = ("train", "lattice-pd", "--checkpoint-every", 0, "--out", out, "--resume")
    settings = sets({"size": 5, "mixing": "adaptive", "steps": 250, "steps_per_iteration": 100})
    status, messages = Command(
        tmp_path / "1", (*arguments, *settings), "rename iteration_000000002 full"
    ).ended()
    assert (status, checkpoints(out)) == (1, [1])
    assert "No space left on device" in messages
    for steps in (250, 420):
        assert coop(*arguments, "--set", f"steps={steps}").returncode == 0
        expected = simulate(steps, size=5, mixing="adaptive")
        assert np.array_equal(load(out / "agents/population.safetensors").cooperation, expected.cooperation)
        assert json.loads((out / "summary.json").read_text())["cooperation"] == expected.final_cooperation


def test_a_loss_that_turns_nan_ends_with_the_cause_and_no_report(tmp_path, ray_started):
    done = coop(*TRAIN, *sets({**TINY["nose-poke"], "lr": 1e30}), "--out", tmp_path)
    assert done.returncode == 1
    assert "turned NaN" in done.stderr
    assert not {"report.html", "summary.json"} & {path.name for path in tmp_path.iterdir()}


def test_a_sweep_that_is_killed_in_every_way_ends_as_an_unbroken_one(tmp_path):
    out = tmp_path / "sweep"
    sweep = ("sweep", "lattice-pd", "--grid", "b=0,0.1", "--seeds", 20, *sets({"size": 30, "steps": 30_000}))
    arguments = (*sweep, "--workers", 2, "--out", out, "--resume")

    def finished():
        return len(list(out.glob("jobs/*.safetensors")))

    def kill_a_worker(command):
        next(child for child in command.family if "LokyProcess" in " ".join(child.cmdline())).kill()

    stops = [
        (lambda command: command.process.kill(), -signal.SIGKILL),
        (Command.interrupt, 130),
        (kill_a_worker, 1),
    ]
    for number, (stop, expected) in enumerate(stops):
        before, command = finished(), Command(tmp_path / str(number), arguments)
        command.until(lambda before=before: finished() > before + 1)
        stop(command)
        status, messages = command.ended()
        assert status == expected
        assert "Traceback" not in messages
    assert 6 <= len(pd.read_csv(out / "results.csv")) == finished() < 40
    status, messages = Command(tmp_path / "full", arguments, "replace .safetensors full").ended()
    assert (status, "No space left on device" in messages) == (1, True)
    assert coop(*arguments).returncode == coop(*sweep, "--out", tmp_path / "unbroken").returncode == 0
    assert (out / "results.csv").read_text() == (tmp_path / "unbroken" / "results.csv").read_text()


def test_a_study_that_is_interrupted_ends_with_the_same_claims(tmp_path, monkeypatch):
    monkeypatch.setattr(experiments, "DEFAULT", experiments.Scale(runs=3, map_seeds=2, steps=100))
    monkeypatch.setattr("coop_studies.papers.birk.study.all_figures", lambda _: [])
    arguments, written, write = (
        ("reproduce", "group-pd", "--workers", 1, "--resume", "--out"),
        [],
        workers.write_tensors,
    )

    def write_or_stop(path, *content):
        written.append(path)
        if len(written) == 50:
            raise KeyboardInterrupt
        write(path, *content)

    monkeypatch.setattr(workers, "write_tensors", write_or_stop)
    assert coop(*arguments, tmp_path / "a").returncode == 130
    assert coop(*arguments, tmp_path / "a").returncode == 0
    assert len(written) == len(set(written)) + 1
    assert_refused(coop(*arguments, tmp_path / "a", "--full"), "full was False and is now True")
    coop(*arguments, tmp_path / "b")
    assert (tmp_path / "a/claims.json").read_text() == (tmp_path / "b/claims.json").read_text()


def test_a_ray_that_cannot_start_is_named_and_leaves_no_folder(tmp_path):
    (tmp_path / "home").touch()  # no folder for Ray's token can be made in a file
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_AUTH")}
    done = coop_process(*TRAIN, "--out", tmp_path / "run", env=environment | {"HOME": str(tmp_path / "home")})
    assert_refused(done, "Ray could not start", ".ray")
    assert not (tmp_path / "run").exists()
