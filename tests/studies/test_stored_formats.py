"""What a release stored must open in every later one. Never rewrite these samples: add one for each new format."""

import json
import pickle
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
from coop_envs.tasks.registry import find_task
from coop_studies.store import folders
from coop_training.trials import checkpoints
from tests.helpers import DATA, coop

STORED = DATA / "format_1"
CODE = STORED / "code"


def assert_same_tables(folder, stored, *names):
    for name in names:
        table = pd.read_csv(folder / name).filter(regex="^(?!improvement)")  # these columns came later
        pd.testing.assert_frame_equal(table, pd.read_csv(stored / name))


def test_every_json_file_opens():
    names = {
        path.name for path in STORED.rglob("*.json") if "checkpoint" not in path.parts and read_json(path)
    }
    assert names == {"run.json", "summary.json", "claims.json", "cohort.json", "trials.json"}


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
    rows = pd.read_csv(run.folder / "metrics.csv").to_dict("records")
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


def restored(name, **settings):
    """Returns the algorithm of a sample that stopped after two iterations, ready for a third."""
    import coop_training

    run = Run.load(STORED / name)
    settings = run.settings | settings | {"iterations": 3}
    algorithm = coop_training.task_config(run.task, run.recipe, run.seed, **settings).build_algo()
    checkpoints.restore(algorithm, run.folder / "checkpoint")
    return algorithm


def test_a_checkpoint_with_digests_restores_and_trains_on(ray_started):
    algorithm = restored("comparison/lstm/seed_0")
    weights = algorithm.get_module("agent_0").get_state()
    for name, stored in load_any_agents(STORED / "comparison/lstm/seed_0")[0].weights.items():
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


def resumed_without_training(name, tmp_path, monkeypatch, *files):
    """Copies a sample and deletes these of its files, so that only resuming can bring them back."""
    monkeypatch.setattr("coop_studies.work.training.ray_session", None)
    out = shutil.copytree(STORED / name, tmp_path / name)
    for file in files:
        (out / file).unlink()
    return out


def assert_same_files(folder, name, *files):
    """Every column that the sample's tables have must hold the same values. Later releases may add columns."""
    for file in files:
        stored = pd.read_csv(STORED / name / file)
        pd.testing.assert_frame_equal(pd.read_csv(folder / file)[stored.columns], stored)


def test_fixation_trials_repeat_from_their_stored_settings(tmp_path):
    stored = read_json(STORED / "fixation/summary.json")
    given = {name: stored[name] for name in ("trials", "mutant", "seed")}
    coop_studies.fixation(tmp_path / "again", **given, **stored["settings"])
    assert 0 < stored["probability"] < 1
    assert_same_files(tmp_path / "again", "fixation", "fixation.csv")


def test_a_tournament_resumes_and_ranks_as_it_did(tmp_path, undrawn, monkeypatch):
    out = resumed_without_training("tournament", tmp_path, monkeypatch, "payoffs.csv", "summary.json")
    policies = ["random", "defector", "grim"]
    result = coop_studies.tournament("matrix-game", policies, out, episodes=10, population=10, resume=True)
    assert_same_files(out, "tournament", "payoffs.csv")
    stored = pd.DataFrame(read_json(STORED / "tournament/summary.json")["ranking"])
    pd.testing.assert_frame_equal(pd.DataFrame(result.summary["ranking"])[stored.columns], stored)


def test_tuning_resumes_with_the_choice_that_it_made(tmp_path, undrawn, monkeypatch):
    tables = ("trials.csv", "comparison/results.csv", "comparison/estimates.csv")
    out = resumed_without_training("tune", tmp_path, monkeypatch, "summary.json", *tables)
    result = coop_studies.tune("matrix-game", out, resume=True)
    assert result.summary["best"] == read_json(STORED / "tune/summary.json")["best"]
    assert_same_files(out, "tune", *tables)


def test_stored_best_responses_gain_what_they_did(tmp_path, undrawn, monkeypatch):
    out = resumed_without_training("exploit", tmp_path, monkeypatch, "summary.json", "results.csv")
    coop_studies.exploit("grim", out, task="matrix-game", resume=True)
    assert_same_files(out, "exploit", "results.csv")


def test_a_comparison_of_a_config_and_ready_policies_resumes_once_they_are_named(
    tmp_path, undrawn, monkeypatch
):
    tables = ("results.csv", "scenarios.csv", "league.csv", "differences.csv", "estimates.csv")
    out = resumed_without_training("comparison-entrants", tmp_path, monkeypatch, *tables)
    methods = {"config": f"{CODE}/entrants.py:CONFIG", "ready": f"{CODE}/entrants.py:POLICIES"}
    coop_studies.compare("matrix-game", out, methods=methods, resume=True)
    assert_same_files(out, "comparison-entrants", *tables)


def test_a_cohort_with_cues_resumes_from_its_stored_sessions(tmp_path, undrawn, monkeypatch):
    tables = [f"out/{name}.csv" for name in ("sessions", "pairs", "animals", "tests")]
    folder = resumed_without_training("cohort-cues", tmp_path, monkeypatch, *tables)
    done = coop("analyze", folder / "cohort.toml", "--resume", "--workers", 1, "--out", folder / "out")
    assert "0 analysed now and 3 kept" in done.stdout
    assert_same_files(folder, "cohort-cues", *tables)


@pytest.mark.parametrize(
    ("name", "task", "code"),
    [
        ("harvest", "harvest", {}),
        ("own-method", "matrix-game", {"method": f"{CODE}/fading.py:Fading"}),
        ("outside", f"{CODE}/spread.py:TASK", {}),
    ],
    ids=["harvest", "own-method", "outside"],
)
def test_a_finished_run_resumes_elsewhere_and_plays_as_its_summary_says(
    name, task, code, tmp_path, monkeypatch
):
    out = resumed_without_training(name, tmp_path, monkeypatch)
    summary = coop_studies.train(task, out, resume=True, **code).summary
    assert summary["return"] == read_json(STORED / name / "summary.json")["return"]
    task = find_task(task)
    game = resolve(task, read_json(out / "run.json")["settings"] | code).game
    agents = load_any_agents(out, task)
    seating = rollout.seating_in_order(task, game, len(agents), summary["episodes"])
    returns = rollout.play_totals(task, game, agents, seating, np.random.default_rng(0))["return"]
    assert returns.mean() == pytest.approx(summary["return"], rel=1e-4)


def test_a_method_goes_on_with_the_state_in_its_checkpoint(ray_started):
    algorithm = restored("own-method", method=f"{CODE}/fading.py:Fading")
    algorithm.train()
    assert [row["weight"] for row in algorithm.history] == [1, 0.75, 0.5]
    algorithm.stop()


def test_a_checkpoint_restores_embeddings_a_central_critic_and_unfinished_episodes(ray_started):
    algorithm = restored("harvest")
    (checkpoint,) = (STORED / "harvest/checkpoint").iterdir()

    def stored(name):
        return pickle.loads((checkpoint / f"{name}.pkl").read_bytes())

    weights = algorithm.learner_group.get_weights()["agent_0"]
    assert "input.embeddings" in weights
    np.testing.assert_equal(weights, stored("learner_group/learner/rl_module/agent_0/module_state"))
    critics = algorithm.learner_group.get_state()["learner"]["central_critics"]
    assert critics
    np.testing.assert_equal(critics, stored("learner_group/learner/state")["central_critics"])
    fragments = algorithm.fragments.get_state()
    assert any(group["actions"] for group in fragments)
    np.testing.assert_equal(fragments, stored("algorithm_state")["fragments"])
    assert algorithm.train()["iteration"] == 3
    algorithm.stop()
