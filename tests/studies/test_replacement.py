"""In every job the old result stands until the new one is whole, and no name of a user's makes anything go."""

import json
import shutil
from pathlib import Path
from unittest import mock

import pytest

import coop_envs
from coop_studies.papers.birk import experiments
from coop_studies.reporting import report
from tests.helpers import DATA, TINY, assert_refused, coop, sets
from tests.studies.animals.cohort_files import write_crossover
from tests.studies.test_extensions import results

pytestmark = pytest.mark.usefixtures("undrawn")
SWEEP = ("sweep", "lattice-pd", "--grid", "b=0,0.2", *sets(TINY["lattice-pd"]), "--workers", 1)


def cohort(folder, monkeypatch):
    monkeypatch.setattr("coop_studies.animals.groups.figures.draw", lambda _: report.Figure())
    return "analyze", write_crossover(folder, pairs=2, days=1), "--workers", 1


def study(folder, monkeypatch, name="group-pd"):
    monkeypatch.setattr(experiments, "DEFAULT", experiments.Scale(runs=3, map_seeds=2, steps=100))
    monkeypatch.setattr(
        "coop_studies.papers.birk.study.all_figures", lambda _: [("one", report.Figure(), "")]
    )
    return "reproduce", name, "--workers", 1


def all_studies(folder, monkeypatch):
    monkeypatch.setattr("coop_studies.jobs.reproduce.built_in_tasks", lambda: ["group-pd"])
    return study(folder, monkeypatch, "all")


def sweep(folder, monkeypatch):
    return SWEEP


@pytest.mark.slow
@pytest.mark.parametrize("job", [cohort, study, all_studies, sweep])
def test_a_finished_result_outlives_a_stop_while_it_is_drawn_again(tmp_path, monkeypatch, job):
    out = tmp_path / "out"
    command = (*job(tmp_path, monkeypatch), "--out", out, "--resume")
    assert coop(*command).returncode == 0
    before, jobs = results(out), {path: path.stat().st_mtime_ns for path in out.rglob("jobs/*")}

    monkeypatch.setattr(report, "_saved", lambda *_: b"redrawn")
    with mock.patch("jinja2.Environment", side_effect=KeyboardInterrupt):
        assert coop(*command).returncode == 130
    assert results(out) == before

    assert coop(*command).returncode == 0
    assert results(out).keys() == before.keys()
    assert {path.read_bytes() for path in out.rglob("*.png")} == {b"redrawn"}
    assert {path: path.stat().st_mtime_ns for path in out.rglob("jobs/*")} == jobs
    assert not list(out.rglob(".extension"))


def test_a_stop_while_the_files_change_places_waits_for_them(tmp_path):
    command = (*SWEEP, "--out", tmp_path, "--resume")
    coop(*command)
    stops, replace = [KeyboardInterrupt], Path.replace

    def stop_once(path, target):
        if target == tmp_path / "results.csv" and stops:
            raise stops.pop()
        return replace(path, target)

    with mock.patch.object(Path, "replace", stop_once):
        assert coop(*command, "--seeds", 2).returncode == 130
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 1 + 4
    assert "Seeds for each: 2." in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_methods_with_the_names_of_a_run_s_own_files_keep_all_their_runs(tmp_path, trained_here):
    names = ("checkpoint", "events.out.tfevents.1")
    methods = ("--method", names[0], "--method", f"{names[1]}:lr=0.01")
    command = ("compare", "matrix-game", *sets(TINY["matrix-game"]), "--episodes", 2, "--workers", 1)
    assert coop(*command, *methods, "--out", tmp_path).returncode == 0
    assert coop(*command, "--out", tmp_path, "--resume", "--seeds", 2).returncode == 0
    finished = {path.parent.relative_to(tmp_path).parts for path in tmp_path.glob("*/*/summary.json")}
    assert finished == {(name, f"seed_{seed}") for name in names for seed in range(2)}


def test_the_name_of_an_extension_is_no_output_folder(tmp_path):
    assert_refused(coop(*SWEEP, "--out", tmp_path / ".extension"), "Choose another folder")


def test_resuming_a_folder_of_either_earlier_release_names_both_and_records_this_one(tmp_path):
    out = shutil.copytree(DATA / "format_1/sweep", tmp_path / "sweep")
    task = json.loads((out / "run.json").read_text())["task"]
    done = coop("sweep", task, "--resume", "--workers", 1, "--out", out)
    assert f"{out} began with other versions of " in done.stderr
    assert f"coop-envs (0.1.0 or 0.2.0, now {coop_envs.__version__})" in done.stderr
    manifest = json.loads((out / "run.json").read_text())
    assert manifest["versions"]["coop-envs"] == "0.1.0"
    assert manifest["resumed_with"][-1]["coop-envs"] == coop_envs.__version__
