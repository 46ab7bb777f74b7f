"""`coop compare`, and `coop evaluate` on groups of seeds."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coop_studies
from coop_envs import InputError
from coop_envs.agents.policies import make_player
from coop_envs.tasks.registry import find_task
from coop_studies.cli.options import given_methods
from coop_studies.jobs.entrants import entrant_of
from coop_studies.measuring.comparison import Comparison, Entrant, score
from coop_studies.measuring.comparison_statistics import difference, independent
from coop_studies.reporting.comparison_report import write_comparison
from tests.helpers import TINY_DILEMMA, assert_refused, coop, sets, snapshot
from tests.own_tasks import with_rules

MATRIX = find_task("matrix-game")
BROKEN = "def reward(rewards):\n    raise ValueError('no good')\n"


def scripted(tmp_path, missing=(), **methods):
    """A comparison whose seeds are scripted players, so that every score is known."""
    entrants = [
        Entrant(method, seed, [make_player(MATRIX, name)])
        for method, names in methods.items()
        for seed, name in enumerate(names)
    ]
    comparison = Comparison(MATRIX, MATRIX.settings(), [*entrants, *missing], MATRIX.scenarios[:3], 8)
    tables = score(comparison, lambda done: None)
    return tables, write_comparison(tmp_path, comparison, tables, [])


def verdicts(tables):
    return tables.differences.set_index(["measure", "method", "other"])["verdict"]


def test_scripted_players_get_their_known_scores(tmp_path):
    tables, notes = scripted(
        tmp_path, kind=["cooperator"] * 4, fair=["tit_for_tat"] * 4, mean=["defector"] * 4
    )
    means = tables.results.groupby("method").mean(numeric_only=True).loc[["kind", "fair", "mean"]]
    assert means["return"].tolist() == [-16, -16, -32]
    assert means["collective_return_per_step"].tolist() == [-2, -2, -4]
    assert means["beside_defector_per_step"].tolist() == [-3, -33 / 16, -2]
    assert means["defector_return_per_step"].tolist() == [0, -30 / 16, -2]
    assert means["loss_beside_defector_per_step"].tolist() == [1, 1 / 16, 0]
    league = tables.league.pivot_table("return_per_step", "method", "partner")
    assert (league.loc["kind", "mean"], league.loc["mean", "kind"]) == (-3, 0)
    assert (
        tables.scenarios.query("method == 'fair' and scenario == 'defector'")["return"].tolist() == [-33] * 4
    )
    assert verdicts(tables)["return_per_step"].tolist() == ["not shown to differ", "lower", "lower"]
    assert not notes
    assert {path.stem for path in tmp_path.glob("*.pdf")} == {
        "comparison",
        "outcomes",
        "scenarios",
        "differences",
        "selection",
        "simplex",
    }


def test_a_method_s_own_cell_of_the_league_is_with_other_seeds(tmp_path, undrawn):
    tables, _ = scripted(tmp_path, mixed=["cooperator", "defector"])
    assert tables.results["return_per_step"].tolist() == [-1, -2]
    assert tables.results["with_strangers_per_step"].tolist() == [-3, 0]


def test_a_missing_run_leaves_the_league_s_dilemma_undecided(tmp_path, undrawn):
    failed = Entrant("kind", 5, status="failed (ValueError: no good)")
    for missing, verdict in ([], "yes, by fear and greed"), ([failed], "undecided"):
        scripted(tmp_path, missing=missing, kind=["cooperator"] * 5, mean=["defector"] * 5)
        assert f">{verdict}<" in (tmp_path / "report.html").read_text()


def test_too_few_seeds_or_a_missing_run_give_no_verdict(tmp_path, undrawn):
    failed = Entrant("lucky", 3, status="failed (ValueError: no good)")
    methods = {"few": ["defector"] * 2, "lucky": ["defector"] * 3, "kind": ["cooperator"] * 3}
    tables, notes = scripted(tmp_path, [failed], **methods)
    assert set(verdicts(tables)["return_per_step"]) == {"none: runs are missing", "none: fewer than 3 seeds"}
    assert tables.differences.query("other == 'few'")[["low", "p"]].isna().all(axis=None)
    assert "lucky, seed 3: failed (ValueError: no good)" in notes[0]
    assert "3 of 4" in (tmp_path / "report.html").read_text()


def test_a_difference_is_welch_s():
    first, second = np.random.default_rng(0).normal(size=9) * 3, np.array([1, 2, 2.5])
    expected = stats.ttest_ind(first, second, equal_var=False)
    found = difference(*(independent(np.tile(seeds[:, None], 3)) for seeds in (first, second)))
    assert (found["low"], found["high"], found["p"]) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )


def test_a_comma_within_a_value_parts_no_settings():
    text = "pool: pool_partners=grim,tit_for_tat:erratic=0.1, lr=0.1"
    assert given_methods([text, "plain"]) == {
        "pool": {"pool_partners": "grim,tit_for_tat:erratic=0.1", "lr": "0.1"},
        "plain": {},
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("matrix-game", "at least one --method"),
        ("matrix-game --method selfish --method team", "have the same settings"),
        ("matrix-game --method reward_sharing=0.5", "follow a colon"),
        ("matrix-game --method ../away", "also its folder's"),
        ("matrix-game --method a --method a:lr=1", "names a twice"),
        ("matrix-game --method a:reward_shaing=0.5", "method a: "),
        ("matrix-game --method a:reward_sharing=0,5", "reward_sharing"),
        ("matrix-game --method a:lr=0.1 --set lr=0.2", "each method sets its own"),
        ("lattice-pd --method a:size=5", "other seats"),
        (f"lattice-pd --method a:recipe={find_task('lattice-pd').recipe_name()}", "Use coop sweep"),
    ],
)
def test_a_mistake_is_refused_before_anything_trains(tmp_path, arguments, cause):
    assert_refused(coop("compare", *arguments.split(), "--out", tmp_path / "c"), cause)
    assert not (tmp_path / "c").exists()


def test_a_comparison_shows_a_failure_grows_and_is_evaluated_again(tmp_path, request, ray_started, undrawn):
    out, code = tmp_path / "c", tmp_path / "mine.py"
    code.write_text(BROKEN)
    mine = ("--method", f"mine:reward_fn={code}:reward")
    options = ("--out", out, "--episodes", 4, "--scenario", "defector")
    done = coop("compare", "matrix-game", "--method", "selfish", *mine, *options, *sets(TINY_DILEMMA))
    assert done.returncode == 1, done.stderr
    assert "mine, seed 0: failed (" in done.stdout
    assert "ValueError: no good" in done.stdout
    first = snapshot(out / "selfish")

    request.getfixturevalue("trained_here")  # only the failure needed a worker
    code.write_text("def reward(rewards):\n    return -rewards\n")
    done = coop("compare", "matrix-game", *mine, "--out", out, "--resume")
    assert done.returncode == 0, done.stderr
    grown = coop_studies.compare(
        "matrix-game", out, methods={"team": {"reward_sharing": 0.5}}, seeds=2, resume=True
    )
    assert grown.table["method"].tolist() == ["selfish", "selfish", "mine", "mine", "team", "team"]
    assert "<td>recipe fast, hidden_size=8, iterations=2, " in grown.report.read_text()
    assert set(grown.table["status"]) == {"finished"}
    assert first.items() <= snapshot(out / "selfish").items()
    assert len(pd.read_csv(out / "team/seed_1/metrics.csv")) == TINY_DILEMMA["iterations"]

    whole = snapshot(out)
    changed = coop("compare", "matrix-game", "--method", "team:reward_sharing=0.2", "--out", out, "--resume")
    assert_refused(changed, "method team", "reward_sharing = 0.5")
    code.write_text(BROKEN)
    assert_refused(coop("compare", "matrix-game", "--out", out, "--resume"), "mine.py")
    assert snapshot(out) == whole

    again = coop_studies.evaluate(out, tmp_path / "again", scenarios="defector", episodes=4)
    pd.testing.assert_frame_equal(again.table, grown.table)
    pools = {"007": {"pairs": 3, "held_out_pairs": 1, "pool_iterations": 1, "pool_partners": "grim"}}
    pool = coop_studies.compare("matrix-game", tmp_path / "p", methods=pools, episodes=2, **TINY_DILEMMA)
    assert pool.table["method"].tolist() == ["007"]
    assert "007 trained beside grim" in pool.notes[0]
    assert len(entrant_of(MATRIX, "007", 0, tmp_path / "p/007/seed_0").players) == 4

    (shutil.copytree(out / "team", tmp_path / "seeds") / "seed_1/summary.json").unlink()
    mixed = coop_studies.evaluate(
        {"team": tmp_path / "seeds", "grim": "grim"}, tmp_path / "mixed", episodes=4
    )
    assert mixed.table[["method", "status"]].to_numpy().tolist() == [
        ["team", "finished"],
        ["team", "not finished"],
        ["grim", "finished"],
    ]


def test_evaluate_groups_a_sweep_by_its_settings(tmp_path, trained_here, undrawn):
    coop_studies.sweep("matrix-game", tmp_path / "s", grid={"temptation": [0, 0.5]}, **TINY_DILEMMA)
    result = coop_studies.evaluate(tmp_path / "s", tmp_path / "e", episodes=4)
    assert result.table["method"].tolist() == ["temptation=0.0", "temptation=0.5"]
    assert any("trained with temptation=0.5" in note for note in result.notes)


def test_an_event_may_not_take_the_name_of_a_column(tmp_path):
    task = with_rules(event_names=("status",))
    with pytest.raises(InputError, match="has a column status"):
        coop_studies.compare(task, tmp_path, methods={"plain": {}})
