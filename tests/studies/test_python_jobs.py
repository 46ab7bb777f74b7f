"""The jobs as functions, with users' own tasks: from a script, a file, a package and a notebook."""

import dataclasses
import os
import re
import sys

import pandas as pd
import pytest

import coop_envs
import coop_studies
from coop_envs import InputError
from tests.docs.tables import ROOT
from tests.helpers import assert_refused, coop, coop_process, python
from tests.own_tasks import COUNTDOWN, with_rules

TUTORIAL = (ROOT / "docs/your-own-game.md").read_text()
FISHERY = re.search(r"```python fishery.py\n(.*?)```", TUTORIAL, re.DOTALL)[1]


def test_the_tutorial_s_game_is_short():
    assert len(FISHERY.splitlines()) <= 60


def test_a_task_object_goes_through_every_job_without_a_word(tmp_path, ray_started, capfd):
    capfd.readouterr()
    run = coop_studies.train(COUNTDOWN, tmp_path / "run", network="lstm")
    assert run.table["stage"].tolist() == ["unpaid", "paid", "paid"]
    assert run.summary["references"]["patient"]["return"] == pytest.approx(4, abs=0.3)
    assert {"learning_curves", "episode"} <= run.figures.keys()
    assert "&lt;h1&gt;countdown" in run._repr_html_()

    scores = coop_studies.evaluate(
        {"mine": run.folder, "lazy": lambda seen, state: (1, state)}, tmp_path / "scores"
    )
    table = scores.table.set_index(["agent", "scenario"])
    assert table.loc[("lazy", "patient-v0"), ["return", "waited"]].tolist() == [0, 0]
    assert table.loc[("lazy", "patient-v0"), "background_return"] == pytest.approx(4, abs=0.4)
    assert len(pd.read_csv(scores.folder / "cross_play.csv")) == 4 * 4

    inside = coop_studies.analyze(run.folder, tmp_path / "inside")
    assert {"episode", "step", "agent", "observation", "waited"} <= set(inside.table)
    assert coop_studies.render(run.folder, tmp_path / "a.gif").summary["frames"] >= 3
    assert capfd.readouterr() == ("", "")

    changed = with_rules(observe=lambda self: self.left[:, None] * [0, 0, 0])
    with pytest.raises(InputError, match="code of the task was"):
        coop_studies.train(type(changed)(**{**vars(changed), "name": "countdown"}), run.folder, resume=True)
    assert coop_studies.train(COUNTDOWN, run.folder, resume=True).summary == run.summary


def test_a_function_as_a_setting_is_known_by_what_it_reads(tmp_path, undrawn):
    def sweep(level, **options):
        strategies = [lambda a, b, c, d, e: level]
        return coop_studies.sweep(
            "group-pd",
            tmp_path,
            grid={"cost": [50, 75]},
            steps=5,
            strategies=strategies,
            workers=1,
            **options,
        )

    assert sweep(0.25).table["cooperation"].tolist() == [0.25, 0.25]
    with pytest.raises(InputError, match="code of strategies was"):
        sweep(0.5, resume=True)
    assert len(sweep(0.25, resume=True, seeds=2).table) == 4
    assert_refused(coop("sweep", "group-pd", "--resume", "--out", tmp_path), "held a Python object")


def test_a_script_without_a_main_guard_can_sweep(tmp_path):
    call = "sweep('lattice-pd', 'out', grid={'b': [0, 1]}, steps=5, workers=2)"
    (tmp_path / "script.py").write_text(f"from coop_studies import sweep\nprint(len({call}.table))")
    assert python("import runpy; runpy.run_path('script.py', run_name='__main__')", cwd=tmp_path) == "2\n"


def test_a_file_s_task_runs_only_when_it_is_named_and_unchanged(tmp_path, trained_here, undrawn):
    file = tmp_path / "fishery.py"
    file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{FISHERY}")
    train = ("train", f"{file}:TASK", "--set", "iterations=1", "--resume", "--out", tmp_path / "run")
    assert coop(*train).returncode == 0
    (tmp_path / "ran").unlink()
    assert_refused(
        coop_process("render", tmp_path / "run", "--out", tmp_path / "a.png"), "--task FILE.py:TASK"
    )
    assert not (tmp_path / "ran").exists()
    moved = file.rename(tmp_path / "moved.py")
    assert (
        coop("render", tmp_path / "run", "--task", f"{moved}:TASK", "--out", tmp_path / "a.png").returncode
        == 0
    )
    file.write_text(moved.read_text().replace("0.6", "0.5"))
    assert_refused(coop(*train), "has changed since this run began")


def test_an_installed_task_trains_in_a_sweep_on_ray_s_workers(tmp_path):
    site = tmp_path / "site"
    (site / "fishery-1.dist-info").mkdir(parents=True)
    (site / "fishery.py").write_text(FISHERY)
    (site / "fishery-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: fishery\nVersion: 1\n")
    (site / "fishery-1.dist-info/entry_points.txt").write_text("[coop_envs.tasks]\nfishery = fishery:TASK\n")
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(site), *sys.path])}
    options = ("--grid", "fishers=2,4", "--set", "iterations=1", "--workers", 1, "--out", tmp_path / "out")
    done = coop_process("sweep", "fishery", *options, env=env)
    assert done.returncode == 0, done.stderr
    returns = pd.read_csv(tmp_path / "out/results.csv")["return"]
    assert returns[0] > 1.5 * returns[1] > 0


def test_a_notebook_trains_its_own_game_and_shows_the_report(tmp_path):
    from jupyter_client.manager import start_new_kernel

    manager, kernel = start_new_kernel(cwd=tmp_path)
    messages = []
    try:
        for cell in (FISHERY, "import coop_studies\ncoop_studies.train(TASK, out='run', iterations=1)"):
            reply = kernel.execute_interactive(cell, output_hook=messages.append, timeout=600)
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    assert [message["content"]["text"] for message in messages if message["msg_type"] == "stream"] == []
    (shown,) = (message["content"]["data"] for message in messages if message["msg_type"] == "execute_result")
    assert "fishery: recipe fast" in shown["text/html"]


def test_a_metric_that_is_not_finite_is_named_and_the_agents_are_kept(trained_here, tmp_path):
    odd = coop_envs.Metric("odd", "Odd", from_means=lambda means: float("nan"))
    task = dataclasses.replace(COUNTDOWN, name="odd-metric", metrics=(odd,))
    with pytest.raises(coop_envs.InputError, match="the metric odd is nan for the trained agents"):
        coop_studies.train(task, out=tmp_path / "run")
    assert len(list((tmp_path / "run/agents").glob("*.safetensors"))) == 3
