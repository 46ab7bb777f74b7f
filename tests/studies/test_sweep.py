import json
import pickle
import random

import numpy as np
import pandas as pd
import pytest

from coop_envs import TASKS
from coop_envs.lattice_pd import simulate
from tests.helpers import TINY, assert_refused, coop, python, sets, snapshot, without

SWEEP = ("sweep", "lattice-pd", *sets(TINY["lattice-pd"]))


def results(out):
    return pd.read_csv(out / "results.csv")


def test_results_are_those_of_simulate_with_any_workers_in_any_order(tmp_path):
    one = coop(
        *SWEEP,
        "--grid",
        "b=0,0.2",
        "--grid",
        "mixing=adaptive,structural",
        "--seeds",
        2,
        "--workers",
        1,
        "--out",
        tmp_path / "1",
    )
    # After the first sweep, because some libraries draw a number as they are imported.
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    two = coop(
        *SWEEP,
        "--grid",
        "mixing=structural,adaptive",
        "--grid",
        "b=0.2,0",
        "--seeds",
        2,
        "--workers",
        2,
        "--out",
        tmp_path / "2",
    )
    assert (one.returncode, two.returncode) == (0, 0)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before
    first, second = (results(tmp_path / n).set_index(["b", "mixing", "seed"]).sort_index() for n in "12")
    pd.testing.assert_frame_equal(first, second)
    assert len(first) == 8
    for (b, mixing, seed), row in first.iterrows():
        assert (
            row["cooperation"]
            == simulate(seed=seed, b=b, mixing=mixing, **TINY["lattice-pd"]).final_cooperation
        )
    assert {"cooperation.png", "cooperation.pdf", "report.html"} <= {
        p.name for p in (tmp_path / "1").iterdir()
    }


@pytest.mark.parametrize("task", [name for name, task in TASKS.items() if task.population])
def test_a_population_sweep_needs_neither_ray_nor_torch(tmp_path, task):
    arguments = [
        "coop",
        "sweep",
        task,
        *sets(TINY[task])[2:],
        "--grid",
        "steps=10,20",
        "--workers",
        "1",
        "--out",
        "a",
    ]
    python(
        f"{without('ray', 'torch')}sys.argv = {arguments}\nfrom coop_studies.cli import main; main()",
        cwd=tmp_path,
    )
    assert results(tmp_path / "a")["steps"].tolist() == [10, 20]


def test_resuming_keeps_what_is_finished_and_can_add_seeds(tmp_path):
    coop(*SWEEP, "--grid", "q_learners=1,2", "--workers", 1, "--out", tmp_path)
    finished = {path: path.stat().st_mtime_ns for path in (tmp_path / "jobs").iterdir()}
    assert (
        coop("sweep", "lattice-pd", "--resume", "--seeds", 2, "--workers", 1, "--out", tmp_path).returncode
        == 0
    )
    assert results(tmp_path)[["q_learners", "seed"]].to_numpy().tolist() == [[1, 0], [1, 1], [2, 0], [2, 1]]
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    before = snapshot(tmp_path)
    assert_refused(coop(*SWEEP, "--grid", "q_learners=1,3", "--resume", "--out", tmp_path), "grid was")
    assert_refused(coop("train", "lattice-pd", "--resume", "--out", tmp_path), "holds coop sweep")
    assert snapshot(tmp_path) == before


def test_resuming_with_the_axes_in_another_order_changes_nothing(tmp_path):
    axes, rest = (
        [("--grid", "b=0,0.2"), ("--grid", "gamma=0.1,0.9")],
        ("--workers", 1, "--resume", "--out", tmp_path),
    )
    coop(*SWEEP, *axes[0], *axes[1], *rest)
    before = (tmp_path / "results.csv").read_text()
    assert coop(*SWEEP, *axes[1], *axes[0], *rest).returncode == 0
    assert (tmp_path / "results.csv").read_text() == before


def test_resuming_with_other_versions_says_so_and_records_them(tmp_path, monkeypatch):
    coop(*SWEEP, "--grid", "b=0,0.2", "--workers", 1, "--out", tmp_path)
    monkeypatch.setattr("platform.python_version", lambda: "3.99")
    assert "other versions of python" in coop("sweep", "lattice-pd", "--resume", "--out", tmp_path).stderr
    assert json.loads((tmp_path / "run.json").read_text())["resumed_with"][0]["python"] == "3.99"


def test_a_nose_poke_sweep_trains_each_run_into_its_own_folder(tmp_path, trained_here):
    done = coop(
        "sweep",
        "nose-poke",
        *sets(TINY["nose-poke"]),
        "--grid",
        "window=1,3",
        "--workers",
        1,
        "--out",
        tmp_path,
    )
    assert done.returncode == 0, done.stderr
    summaries = [json.loads((tmp_path / f"setting_{n}/seed_0/summary.json").read_text()) for n in range(2)]
    assert results(tmp_path)["return"].tolist() == [summary["return"] for summary in summaries]
    assert summaries[0]["return"] != summaries[1]["return"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "at least one --grid"),
        (["--grid", "tft_share=0.5,1.5"], "tft_share=1.5"),
        (["--grid", "b=0.1,0.10"], "lists a value twice"),
        (["--grid", "b=0.1,"], "b="),
        (["--grid", "size=3,4"], "both on the grid and set"),
        (["--grid", "b=0,1", "--set", "runner=stock"], "under RLlib alone"),
        (["--grid", "b=0,1", "--workers", "0"], "--workers"),
        (["--grid", f"b={','.join(map(str, range(100)))}", "--seeds", "5000"], "the limit is"),
    ],
)
def test_a_mistake_anywhere_on_the_grid_is_refused_before_any_run(tmp_path, arguments, cause):
    assert_refused(coop(*SWEEP, *arguments, "--out", tmp_path / "a"), cause)
    assert list(tmp_path.iterdir()) == []
