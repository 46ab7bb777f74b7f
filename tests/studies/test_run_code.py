"""A run is its settings, its seed and its code: the same alone, among others, and after resuming."""

import pandas as pd
import pytest

import coop_studies
from coop_envs import InputError
from tests.helpers import TINY_DILEMMA, assert_refused, coop, snapshot
from tests.studies.test_python_jobs import FISHERY

pytestmark = pytest.mark.usefixtures("undrawn", "ray_started")
FADING = """import helper
def fading(rewards):
    weight = helper.next_weight()
    return (1 - weight) * rewards + weight * rewards[..., ::-1]
"""
COUNTER = "calls = 0\ndef next_weight():\n    global calls\n    calls += 1\n    return 1 / calls\n"
GENERATOR = "weights = (1 / n for n in range(1, 99))\ndef next_weight(): return next(weights)\n"


def losses(run):
    return pd.read_csv(run / "metrics.csv")["agent_0/vf_loss"].tolist()


@pytest.mark.parametrize(
    ("helper", "where"), [(COUNTER, "ray_started"), (GENERATOR, "trained_here")], ids=["counter", "generator"]
)
def test_a_method_that_keeps_state_is_the_same_in_a_comparison_and_after_resuming(
    tmp_path, request, helper, where
):
    request.getfixturevalue(where)
    (tmp_path / "mine.py").write_text(FADING)
    (tmp_path / "helper.py").write_text(helper)
    method = {"reward_fn": f"{tmp_path}/mine.py:fading"}
    longer = TINY_DILEMMA | {"iterations": 4}
    coop_studies.compare(
        "matrix-game", tmp_path / "all", methods={"m": method}, seeds=2, workers=1, episodes=2, **longer
    )
    coop_studies.train("matrix-game", tmp_path / "alone", seed=1, **method, **TINY_DILEMMA)
    assert losses(tmp_path / "all/m/seed_1")[:2] == losses(tmp_path / "alone")
    coop_studies.train("matrix-game", tmp_path / "alone", resume=True, iterations=4)
    assert losses(tmp_path / "all/m/seed_1") == losses(tmp_path / "alone")


CALLS = []


def by_reference(rewards):
    CALLS.append(0)
    return rewards / len(CALLS)


def test_an_imported_function_that_keeps_state_is_the_same_in_every_run(tmp_path):
    settings = TINY_DILEMMA | {"reward_fn": by_reference}
    coop_studies.sweep("matrix-game", tmp_path / "all", grid={"lr": [0.01]}, seeds=2, workers=1, **settings)
    coop_studies.train("matrix-game", tmp_path / "alone", seed=1, lr=0.01, **settings)
    assert losses(tmp_path / "all/setting_0/seed_1") == losses(tmp_path / "alone")


def test_a_game_s_helper_and_the_data_that_it_reads_in_play_may_not_change(
    tmp_path, monkeypatch, trained_here
):
    monkeypatch.chdir(tmp_path)
    game = FISHERY.replace("100 * catch", "helper.PRICE * float(Path('tax.txt').read_text()) * catch")
    game = f"from pathlib import Path\n{game}"
    files = {"fishery.py": f"import helper\n{game}", "helper.py": "PRICE = 100", "tax.txt": "1"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    train = ("train", "fishery.py:TASK", "--resume", "--out", "run", "--set")
    assert coop(*train, "iterations=1").returncode == 0
    before = snapshot(tmp_path / "run")
    for name in ("helper.py", "tax.txt"):
        (tmp_path / name).write_text(files[name] + "0")
        assert_refused(coop(*train, "iterations=2"), name, "has changed")
        (tmp_path / name).write_text(files[name])
    assert snapshot(tmp_path / "run") == before
    assert coop(*train, "iterations=2").returncode == 0


def test_a_sweep_refuses_a_rule_whose_data_has_changed(tmp_path):
    rule = f"import numpy as np\nP = float(np.loadtxt({str(tmp_path / 'p.txt')!r}))\n"
    (tmp_path / "mine.py").write_text(rule + "def f(me): return me.random(0) < P")
    (tmp_path / "p.txt").write_text("0.1")
    sweep = ("sweep", "lattice-pd", "--resume", "--workers", 1, "--out", tmp_path / "out")
    first = ("--grid", "b=0.1", "--set", f"rules={tmp_path}/mine.py:f", "--set", "steps=20")
    assert coop(*sweep, *first).returncode == 0
    (tmp_path / "p.txt").write_text("0.9")
    assert_refused(coop(*sweep, "--seeds", 2), "p.txt", "has changed")
    assert_refused(coop(*sweep, *first, "--seeds", 2), "has changed")


def test_a_python_function_is_known_by_what_it_reads_from_a_module(tmp_path, monkeypatch):
    (tmp_path / "levels.py").write_text("LEVEL = 0.25")
    monkeypatch.syspath_prepend(tmp_path)
    import levels

    settings = {"steps": 5, "workers": 1, "strategies": [lambda a, b, c, d, e: levels.LEVEL], "resume": True}
    coop_studies.sweep("group-pd", tmp_path / "out", grid={"cost": [50]}, **settings)
    levels.LEVEL = 0.5
    with pytest.raises(InputError, match="code of strategies was"):
        coop_studies.sweep("group-pd", tmp_path / "out", seeds=2, **settings)


def test_a_change_that_python_s_open_does_not_see_is_noticed_too(tmp_path, monkeypatch, trained_here):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "import os\ndef f(r): return r * (2 if os.path.exists('double') else 1)"
    )
    settings = TINY_DILEMMA | {"reward_fn": "mine.py:f", "resume": True}
    coop_studies.train("matrix-game", "run", **settings)
    (tmp_path / "double").touch()
    with pytest.raises(InputError, match="something that your code in .* reads has changed"):
        coop_studies.train("matrix-game", "run", **settings | {"iterations": 3})
    (tmp_path / "double").unlink()
    assert len(coop_studies.train("matrix-game", "run", **settings | {"iterations": 3}).table) == 3
