"""Folders from before a setting was added resume, with the behaviour that they had."""

import functools
import json
import shutil
from typing import Annotated

import pytest
from pydantic import Field

from coop_envs.core.settings import Added
from coop_envs.group_pd import settings as group_settings
from coop_envs.group_pd import simulation as group_simulation
from coop_envs.lattice_pd import load, settings, simulation
from coop_envs.running import recipes
from coop_envs.running.run import Run
from coop_studies.papers.birk import experiments
from coop_studies.store import migrations
from tests.helpers import DATA, assert_refused, coop, job_results, snapshot

pytestmark = pytest.mark.usefixtures("undrawn")
STORED = DATA / "format_1"


def add_settings(monkeypatch, module, population):
    """Adds two settings to a task, as a later release would. Returns the values of each population that plays."""

    class Players(module.Players):
        noise: Annotated[float, Added(before=0.0)] = Field(0.1, description="Its default is not its past")
        memory: int = Field(1, description="Its default is its past")

    played, advance = [], population.advance_into

    def watched(self, cooperation):
        if not self.steps:  # a run advances many times
            played.append((self.players.noise, self.players.memory))
        advance(self, cooperation)

    monkeypatch.setattr(population, "players_settings", Players)
    monkeypatch.setitem(module.RECIPES, "paper", {**module.RECIPES["paper"], "noise": 0.2, "memory": 2})
    monkeypatch.setattr(recipes, "_recipes_of", functools.cache(recipes._recipes_of.__wrapped__))
    monkeypatch.setattr(population, "advance_into", watched)
    return played


@pytest.fixture
def played(monkeypatch):
    return add_settings(monkeypatch, settings, simulation.Lattice)


def test_a_sweep_keeps_its_jobs_and_adds_more_of_the_same_kind(tmp_path, played):
    out = shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    jobs, resume = job_results(out), ("sweep", "lattice-pd", "--resume", "--workers", 1, "--out", out)
    assert_refused(coop(*resume, "--set", "noise=0.2"), "noise was 0.0 and is now 0.2")
    assert coop(*resume).returncode == 0
    assert (played, job_results(out)) == ([], jobs)
    for _ in range(2):
        assert coop(*resume, "--seeds", 2).returncode == 0
        assert played == [(0.0, 1)] * 2
    assert (
        coop(
            "sweep", "lattice-pd", "--grid", "size=3", "--set", "steps=5", "--out", tmp_path / "new"
        ).returncode
        == 0
    )
    assert played[-1] == (0.2, 2)


def test_a_sweep_that_was_stopped_while_its_jobs_were_renamed_loses_none(tmp_path, played, monkeypatch):
    out = shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    jobs, resume = job_results(out), ("sweep", "lattice-pd", "--resume", "--workers", 1, "--out", out)
    old_paths, rename = snapshot(out / "jobs").keys(), migrations.rename_jobs

    def rename_one(out, new_names):
        rename(out, dict([new_names.popitem()]))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(migrations, "rename_jobs", rename_one)
        assert coop(*resume).returncode == 130
    assert len(old_paths & snapshot(out / "jobs").keys()) == 1
    assert coop(*resume).returncode == 0
    assert (played, job_results(out)) == ([], jobs)


def test_a_run_resumes_opens_and_gives_the_command_that_repeats_it(tmp_path, played):
    out = shutil.copytree(STORED / "lattice-pd", tmp_path / "run")
    before = snapshot(out)
    assert coop("train", "lattice-pd", "--resume", "--out", out).returncode == 0
    assert snapshot(out) == before
    assert load(out).population.players.noise == Run.load(out).resolved().players.noise == 0
    assert "--set noise=0.0 --set memory=1" in Run.load(out).command()


@pytest.mark.parametrize("stores_recipes", [False, True])
def test_a_study_keeps_its_jobs_and_finishes_the_rest_as_it_began(tmp_path, monkeypatch, stores_recipes):
    monkeypatch.setattr(experiments, "DEFAULT", experiments.Scale(runs=1, map_seeds=1, steps=100))
    monkeypatch.setattr("coop_studies.papers.birk.study.all_figures", lambda _: [])
    monkeypatch.setattr("coop_studies.papers.birk.study.announce_estimate", lambda *_: None)
    reproduce = ("reproduce", "group-pd", "--workers", 1, "--resume", "--out")
    coop(*reproduce, tmp_path / "old")
    manifest = json.loads((tmp_path / "old/run.json").read_text())
    if not stores_recipes:
        del manifest["recipes"]  # as the first release wrote it
    (tmp_path / "old/run.json").write_text(json.dumps(manifest))
    jobs = snapshot(tmp_path / "old/jobs")
    min(jobs).unlink()
    played = add_settings(monkeypatch, group_settings, group_simulation.Society)
    assert coop(*reproduce, tmp_path / "old").returncode == 0
    assert {noise for noise, _ in played} == {0.0}
    assert not stores_recipes or set(played) == {(0.0, 1)}
    assert snapshot(tmp_path / "old/jobs") == jobs
    played.clear()
    assert coop(*reproduce, tmp_path / "new").returncode == 0
    assert {noise for noise, _ in played} == {0.2}
