"""What a release stored must open in every later one. Never rewrite these samples: add one for each new format."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import coop_studies
from coop_envs import group_pd, lattice_pd
from coop_envs.agents.agent_file import load_agents as load_any_agents
from coop_envs.core.files import read_json, write_json
from coop_envs.nose_poke import Recording, load_agents, play
from coop_envs.running.recipes import completed, resolve
from coop_envs.running.run import Run
from coop_envs.scoring import rollout
from coop_envs.tasks.recording import Recording as AnyRecording
from coop_studies.store import folders
from coop_training.trials import checkpoints
from tests.helpers import DATA, coop

STORED = DATA / "format_1"


def assert_same_tables(folder, stored, *names):
    for name in names:
        table = pd.read_csv(folder / name).filter(regex="^(?!improvement)")  # these columns came later
        pd.testing.assert_frame_equal(table, pd.read_csv(stored / name))


def test_every_json_file_opens():
    names = {
        path.name for path in STORED.rglob("*.json") if "checkpoint" not in path.parts and read_json(path)
    }
    assert names == {"run.json", "summary.json", "claims.json", "cohort.json"}


def test_agent_files_play_as_their_summary_says():
    run = Run.load(STORED / "nose-poke")
    scores = play(load_agents(run.folder), 200, game=run.resolved().game, seed=run.seed).scores()
    assert scores["return"] == pytest.approx(read_json(run.folder / "summary.json")["return"], abs=0.05)


@pytest.mark.parametrize("task", [lattice_pd, group_pd])
def test_a_population_opens_and_plays_on_as_an_unbroken_run(task):
    run = Run.load(STORED / task.__name__.split(".")[1].replace("_", "-"))
    stored = task.load(run.folder / "agents/population.safetensors")
    assert stored.final_cooperation == read_json(run.folder / "summary.json")["cooperation"]
    fresh = type(stored.population)(*run.resolved()[:2], run.seed).advance(stored.population.steps + 20)
    assert [*stored.cooperation, *stored.population.advance(20)] == pytest.approx(fresh)


def test_a_recording_opens():
    recording = Recording.load(STORED / "recording.safetensors")
    assert recording.activity.shape == (2, 25, 2, 16)
    assert recording.reward.min() == -0.5


def test_a_sweep_resumes_from_its_stored_runs(tmp_path):
    out = shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    assert coop("sweep", "lattice-pd", "--resume", "--workers", 1, "--out", out).returncode == 0
    assert len(list((out / "jobs").iterdir())) == 2
    assert (out / "results.csv").read_text() == (STORED / "sweep/results.csv").read_text()


def test_a_cohort_resumes_from_its_stored_sessions(tmp_path, undrawn):
    folder = shutil.copytree(STORED / "cohort", tmp_path / "cohort")
    done = coop("analyze", folder / "cohort.toml", "--resume", "--workers", 1, "--out", folder / "out")
    assert "0 analysed now and 4 kept" in done.stdout
    stored, now = (pd.read_csv(root / "out/animals.csv") for root in (STORED / "cohort", folder))
    pd.testing.assert_frame_equal(now, stored)
    stored, now = (
        pd.read_csv(root / "out/tests.csv").set_index(["figure", "measure"])[["n", "effect", "p"]]
        for root in (STORED / "cohort", folder)
    )
    stored = stored.drop(["local_index", "missed_above_chance"], level="measure", errors="ignore")
    pd.testing.assert_frame_equal(now.loc[stored.index], stored)


@pytest.mark.parametrize("task", ["nose-poke", "lattice-pd", "group-pd"])
def test_a_checkpoint_restores_and_trains_on(ray_started, task):
    import coop_training

    run = Run.load(STORED / task)
    algorithm = getattr(coop_training, f"{task.replace('-', '_')}_config")(
        seed=run.seed, **run.settings
    ).build_algo()
    algorithm.restore_from_path(next(run.folder.glob("checkpoint/iteration_*")))
    rows = pd.read_csv(run.folder / "metrics.csv", float_precision="round_trip").to_dict("records")
    assert json.dumps(algorithm.history[0]) == json.dumps(rows[0])
    assert algorithm.train()["iteration"] == len(rows) + 1


@pytest.mark.parametrize(
    "name", ["comparison/gru/seed_0", "comparison/lstm/seed_0", "comparison/mlp/seed_0", "group-ppo"]
)
def test_each_kind_of_network_plays_as_its_summary_says(name):
    run = Run.load(STORED / name)
    agents = load_any_agents(run.folder)
    assert {agent.notes["network"] for agent in agents} == {run.settings["network"]}
    assert ("log_std" in agents[0].weights) == (name == "group-ppo")
    scores = rollout.play(run.task, agents, 200, game=run.resolved().game, seed=run.seed).scores()
    assert scores["return"] == pytest.approx(read_json(run.folder / "summary.json")["return"], rel=1e-4)


def test_a_recording_of_another_task_holds_what_its_agent_computes():
    stored = AnyRecording.load(STORED / "matrix-recording.safetensors")
    assert (stored.task.name, stored.units) == ("matrix-game", [4, 0])
    assert np.isnan(stored.value[..., 1]).all()
    agent = load_any_agents(STORED / "comparison/gru/seed_0")[0]
    state = agent.first_state(2)
    for step in range(stored.game.max_cycles):
        computed = agent.forward(stored.observation[:, step, 0], state)
        np.testing.assert_allclose(computed.activity, stored.activity[:, step, 0], atol=1e-5)
        state = computed.state


@pytest.mark.parametrize(("task", "name"), [(lattice_pd, "lattice-rules"), (group_pd, "group-product")])
def test_a_saved_population_plays_on_as_an_unbroken_run(task, name):
    stored = task.load(STORED / f"{name}.safetensors")
    population = stored.population
    if task is lattice_pd:
        measured_then = {
            name: value for name, value in population.measures().items() if "payoff_" not in name
        }
        assert stored.measures[-1] == pytest.approx({"step": population.steps, **measured_then})
    fresh = type(population)(population.game, population.players, population.seed)
    assert fresh.advance(population.steps + 20) == pytest.approx(
        [*stored.cooperation, *population.advance(20)]
    )
    for key, values in fresh.get_state().items():
        np.testing.assert_allclose(population.get_state()[key], values, rtol=1e-6, err_msg=key)


def test_a_grown_sweep_finishes_its_extension_from_its_stored_series(tmp_path, undrawn):
    out = shutil.copytree(STORED / "sweep-series", tmp_path / "sweep")
    assert coop_studies.sweep("lattice-pd", out, resume=True, workers=1).summary["runs"] == 4
    assert len(list((out / "jobs").iterdir())) == 4
    assert_same_tables(out, STORED / "sweep-series/.extension", "results.csv", "series.csv")


def test_a_comparison_resumes_without_training_and_scores_as_it_did(tmp_path, undrawn, monkeypatch):
    monkeypatch.setattr("coop_studies.work.training.ray_session", None)
    out = shutil.copytree(STORED / "comparison", tmp_path / "comparison")
    tables = ("results.csv", "scenarios.csv", "league.csv", "differences.csv")
    for name in tables:
        (out / name).unlink()
    coop_studies.compare("matrix-game", out, resume=True)
    assert_same_tables(out, STORED / "comparison", *tables)


def test_a_checkpoint_with_digests_restores_and_trains_on(ray_started):
    import coop_training

    run = Run.load(STORED / "comparison/lstm/seed_0")
    settings = run.settings | {"iterations": 3}
    algorithm = coop_training.task_config(run.task, run.recipe, run.seed, **settings).build_algo()
    checkpoints.restore(algorithm, run.folder / "checkpoint")
    weights = algorithm.get_module("agent_0").get_state()
    for name, stored in load_any_agents(run.folder)[0].weights.items():
        np.testing.assert_array_equal(weights[name], stored, err_msg=name)
    assert algorithm.train()["iteration"] == 3
    algorithm.stop()


def test_a_pool_whose_agent_files_have_no_digests_is_the_same_work(tmp_path):
    agent = str(shutil.copy(STORED / "nose-poke/agents/agent_0.safetensors", tmp_path))
    stored = read_json(STORED / "nose-poke/run.json")
    stored["settings"]["pool_partners"] = [agent, "waiter"]
    write_json(tmp_path / "run.json", stored)
    settings = resolve("nose-poke", completed("nose-poke", stored["settings"])).flat()
    assert settings["pool_partners"][0].startswith(f"{agent}@")
    assert folders.changes(tmp_path, stored | {"settings": settings}) == {}
    other = resolve("nose-poke", settings | {"pool_partners": ["pair_0/agent_0", "waiter"]}).flat()
    assert list(folders.changes(tmp_path, stored | {"settings": other})) == ["pool_partners"]
