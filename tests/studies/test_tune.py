import math
import shutil

import pytest
from ray import tune

import coop_studies
from coop_envs import InputError
from coop_envs.tasks.registry import find_task
from coop_studies.reporting.tuning_report import tuning_notes
from coop_studies.store.searches import make_searches

METHODS = {"selfish": {}, "team": {"reward_sharing": 0.5}}
FAILS = "def rewards(rewards, *_):\n    raise KeyError('stock')\n"


def searches(space, methods=METHODS, count=6):
    task = find_task("matrix-game")
    return make_searches(task, methods, space, {}, task.recipe_name(None), count, 0, {})


def notes(found, best):
    trials = [
        {
            "method": name,
            "trial": number,
            "score": number,
            "env_steps": 10,
            "best": values == best(search.trials),
        }
        for name, search in found.items()
        for number, values in enumerate(search.trials)
    ]
    return " ".join(tuning_notes(found, trials))


def test_methods_try_the_same_values_of_a_shared_setting():
    found = searches(
        {"lr": "1e-4:1e-2:log", "num_epochs": "1:3", "team:gamma": tune.uniform(0.5, 0.9)}, count=30
    )
    selfish, team = found["selfish"].trials, found["team"].trials
    assert len(selfish) == len(team) == 30
    assert [trial["lr"] for trial in selfish] == [trial["lr"] for trial in team]
    assert 8 < sum(trial["lr"] < 1e-3 for trial in team) < 22
    assert {trial["num_epochs"] for trial in team} == {1, 2, 3}
    assert "gamma" not in selfish[0]
    assert all(0.5 <= trial["gamma"] <= 0.9 for trial in team)


def test_even_a_few_trials_cover_the_range():
    trials = searches({"lr": "1e-4:1e-1:log", "num_epochs": "1,2,3"}, count=3)["selfish"].trials
    assert sorted(math.floor(math.log10(trial["lr"])) for trial in trials) == [-4, -3, -2]
    assert sorted(trial["num_epochs"] for trial in trials) == [1, 2, 3]


def test_unequal_budgets_and_edges_are_warned_of():
    found = searches(
        {"selfish:lr": "0.1,0.2,0.3", "team:lr": "0.1:0.3"}, METHODS | {"third": {"envy": 1}}, 40
    )
    text = notes(found, lambda trials: max(trials, key=lambda values: values["lr"]))
    assert "differ in trials: selfish had 3, team had 40" in text
    assert "differ in environment steps: selfish had 30, team had 400" in text
    assert "as they were given: third" in text
    assert text.count("at the edge") == 2
    assert "edge" not in notes(found, lambda trials: min(trials, key=lambda values: abs(values["lr"] - 0.2)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": {}}, "at least one --space"),
        ({"space": {"lr": "0:1:log"}}, "above 0"),
        ({"space": {"gamma": "0.5:2"}}, "gamma=2"),
        ({"space": {"teem:lr": [1]}}, "Did you mean 'team'"),
        ({"space": {"team:reward_sharing": [1]}}, "both tuned and set"),
        ({"space": {"reward_sharing": [0.2, 0.5]}}, "same settings"),
        ({"space": {"curiosity_lr": [0.1, 0.2]}}, "no effect"),
        ({"methods": {"ready": ["defector"]}}, "Add those afterwards"),
        ({"metric": "joy"}, "unknown metric"),
        ({"scenarios": ["nobody"]}, "nobody"),
    ],
)
def test_a_mistake_is_refused_before_any_training(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        coop_studies.tune(
            "matrix-game", tmp_path / "out", **{"methods": METHODS, "space": {"lr": [0.1]}} | arguments
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_best_trial_that_finished_is_compared_on_fresh_seeds_and_resumes(tmp_path, ray_started, undrawn):
    (tmp_path / "fails.py").write_text(FAILS)
    out, space = tmp_path / "out", {"reward_fn": ["none", f"{tmp_path}/fails.py:rewards"], "lr": [0.001, 0.1]}
    small = {"trials": 4, "tuning_seeds": 1, "episodes": 4, "iterations": 2, "workers": 1}
    result = coop_studies.tune("matrix-game", out, methods={"selfish": {}}, space=space, **small)
    table = result.table
    failed = table[table["reward_fn"].notna()]
    assert failed["status"].str.contains("fails.py, line 2").tolist() == [True, True]
    assert failed["score"].isna().all()
    assert table["score"].nunique() == 2
    assert result.summary["best"]["selfish"]["lr"] == table["lr"][table["score"].idxmax()]
    assert f"lr={result.summary['best']['selfish']['lr']}" in (out / "report.html").read_text()
    assert {path.name for path in out.glob("trials/*/*/seed_*")} == {"seed_1000000"}
    assert (out / "comparison/selfish/seed_0/summary.json").exists()

    before = (out / "trials.csv").read_text()
    for name in ("summary.json", "report.html", "trials.csv"):
        (out / name).unlink()
    shutil.rmtree(out / "trials")  # The choice stands, so no trial trains again.
    assert coop_studies.tune("matrix-game", out, resume=True).summary == result.summary
    assert (out / "trials.csv").read_text() == before
    with pytest.raises(InputError, match="trials was 4"):
        coop_studies.tune("matrix-game", out, resume=True, trials=5)
