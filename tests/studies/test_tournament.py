"""Tournaments in games whose payoffs are known, and what a comparison's league says of evolution."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coop_studies
from coop_analysis import replicator
from coop_envs.core.errors import InputError
from coop_envs.game.players import Constant
from coop_envs.matrix_game.players import MemoryOne
from coop_studies.measuring import selection
from coop_studies.measuring.replicator import follow
from coop_studies.measuring.tournament import Payoffs
from coop_studies.reporting.report import Report
from coop_studies.reporting.tournament_report import _add_dynamics
from tests.helpers import assert_refused, coop
from tests.many_seats import VILLAGE
from tests.seat_games import TRADES, save_team, worker

AXELROD = {"reward": 3, "sucker": 0, "temptation": 5, "punishment": 1}


@pytest.fixture
def no_figures(monkeypatch, undrawn):
    monkeypatch.setattr("coop_studies.reporting.tournament_figures.dynamics", lambda *_: None)
    monkeypatch.setattr("coop_studies.reporting.report.Report.figure", lambda *_, **__: None)


def payoffs_of(result):
    return result.table.set_index(["policy", "partner"])


def always(chance):
    return MemoryOne(first=chance, cc=chance, cd=chance, dc=chance, dd=chance)


def test_the_command_gives_the_exact_values_of_three_classic_strategies(tmp_path):
    sets = [
        word for name, value in {**AXELROD, "max_cycles": 10}.items() for word in ("--set", f"{name}={value}")
    ]
    policies = ["cooperator", "defector", "<b>$t$=tit_for_tat"]
    done = coop("tournament", "matrix-game", *policies, *sets, "--episodes", 200, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert pd.read_csv(tmp_path / "payoffs.csv")["payoff"].tolist() == pytest.approx(
        [3, 0, 3, 5, 1, 1.4, 3, 0.9, 3]
    )
    summary = pd.read_json(tmp_path / "summary.json", typ="series")
    assert [row["rank"] for row in summary["ranking"]] == ["1", "2", "3"]
    shares = [row["stationary_share"] for row in summary["ranking"]]
    assert shares == pytest.approx([0.704709, 0.258173, 0.037118], abs=1e-6)
    assert [row["dilemma"] for row in summary["dilemmas"]] == ["yes, by fear and greed", "no", "yes, by fear"]
    assert [row["invades"] for row in summary["invasions"]] == ["no", "no", "yes", "no", "no", "yes"]
    assert {path.name for path in tmp_path.glob("*.png")} == {"selection.png", "simplex.png"}
    assert "<b>" not in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "schelling.csv").exists()


def test_press_and_dyson_s_extortioner_gets_its_share_from_a_cooperator(tmp_path, no_figures):
    policies = {
        "extortioner": MemoryOne(first=1, cc=11 / 13, cd=1 / 2, dc=7 / 26, dd=0),
        "saint": "cooperator",
    }
    payoffs = payoffs_of(
        coop_studies.tournament("matrix-game", policies, tmp_path, max_cycles=1000, **AXELROD)
    )
    assert payoffs.loc[("extortioner", "saint"), "payoff"] == pytest.approx(41 / 11, abs=0.02)
    assert payoffs.loc[("saint", "extortioner"), "payoff"] == pytest.approx(21 / 11, abs=0.03)


def test_birk_s_game_has_its_schelling_diagram(tmp_path, undrawn):
    policies = {"giver": Constant(1.0), "rider": "free_rider"}
    result = coop_studies.tournament("group-pd", policies, tmp_path, episodes=20, agents=10, max_cycles=1)
    table = pd.read_csv(tmp_path / "schelling.csv")
    gives = table["policy"] == "giver"
    assert len(table) == 20
    assert table["payoff"].tolist() == pytest.approx(
        list(10 * (table["other_cooperators"] + gives) - 75 * gives)
    )
    assert result.summary["dilemmas"][0]["dilemma"] == "yes, by fear and greed"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "policies"), [("harvest", "restrained greedy"), ("cleanup", "helper free_rider")]
)
def test_a_schelling_diagram_agrees_with_its_game_s_page(tmp_path, no_figures, task, policies):
    coop_studies.tournament(task, policies.split(), tmp_path, episodes=8)
    page = (Path(__file__).parents[2] / f"docs/{task}.md").read_text()
    for policy, rows in pd.read_csv(tmp_path / "schelling.csv").groupby("policy"):
        printed = np.array(re.search(rf"\| `{policy}` \|([\d. |]+)\|\n", page)[1].split("|"), float)
        # Twice the interval's reach allows for 14 cells, and for the page's own luck.
        assert (abs(rows["payoff"] - printed) <= rows["payoff_high"] - rows["payoff_low"]).all()


def test_three_policies_in_larger_groups_follow_the_replicator_of_their_linear_game(
    tmp_path, no_figures, monkeypatch
):
    played = []
    monkeypatch.setattr(
        "coop_studies.reporting.tournament_figures.simplex", lambda payoffs, _: played.append(payoffs)
    )
    policies = {"full": Constant(1.0), "half": Constant(0.5), "none": "free_rider"}
    coop_studies.tournament("group-pd", policies, tmp_path, episodes=2, agents=4, group_size=4, max_cycles=1)
    start = np.array([0.6, 0.3, 0.1])
    orbit = follow(played[0], start[None])
    times, shares = orbit.times, orbit.shares
    net_gains = (100 / 4 - 75) * np.array([1, 0.5, 0])
    assert shares[:, 0] == pytest.approx(replicator(np.tile(net_gains[:, None], 3), start, times), abs=1e-5)


def test_each_agent_keeps_its_seat_and_unequal_seats_add_no_luck(tmp_path, no_figures):
    result = coop_studies.tournament(
        TRADES, {"crew": save_team(tmp_path / "crew"), "idler": "idler"}, tmp_path / "out"
    )
    assert result.table["payoff"].tolist() == [154, 151, 153, 150]
    assert result.table["payoff_low"].tolist() == result.table["payoff_high"].tolist()
    assert result.summary["dilemmas"][0]["dilemma"] == "no"
    with pytest.raises(InputError, match="loner has no agent for seat 1"):
        coop_studies.tournament(TRADES, {"loner": worker(0), "idler": "idler"}, tmp_path / "other")


def test_among_many_policies_the_figure_names_those_that_do_best(tmp_path, undrawn, monkeypatch):
    figures = []
    monkeypatch.setattr(
        "coop_studies.reporting.report.Report.figure", lambda *given, **_: figures.append(given[2])
    )
    policies = {f"p{index}": always(1 - index / 25) for index in range(26)}
    result = coop_studies.tournament("matrix-game", policies, tmp_path, episodes=50, population=10)
    named = [text.get_text() for text in figures[0].legends[0].get_texts()]
    assert len(result.summary["ranking"]) == 26
    assert "p25" in named
    assert "p0" not in named
    assert named[-1] == "The other 19"


def test_luck_that_hides_the_payoffs_leaves_every_conclusion_undecided(tmp_path, no_figures):
    summary = coop_studies.tournament(
        VILLAGE, ["giver", "keeper"], tmp_path, weather=1000, villagers=4
    ).summary
    assert summary["dilemmas"][0]["dilemma"] == "undecided"
    assert {row["invades"] for row in summary["invasions"]} == {"undecided"}
    assert {row["rank"] for row in summary["ranking"]} == {"undecided (1 to 2)"}


@pytest.mark.parametrize(
    ("matrix", "verdict"),
    [([[3, 0], [2, 1]], "yes, by fear"), ([[0, -1], [1, -10]], "yes, by greed"), ([[3, 2], [1, 0]], "no")],
)
def test_a_dilemma_is_named_by_its_motive(matrix, verdict):
    table = np.array([[[cell, row[index]] for cell in row] for index, row in enumerate(matrix)])
    payoffs = Payoffs(["a", "b"], "", 2, np.array([table] * 2), np.zeros(0))
    assert selection.dilemmas(payoffs)[0]["dilemma"] == verdict


def test_five_seeds_widen_the_intervals_by_their_spread(tmp_path, no_figures):
    def width(chances):
        policies = {"mixed": list(map(always, chances)), "defector": "defector"}
        result = coop_studies.tournament("matrix-game", policies, tmp_path / str(len(chances)), episodes=400)
        cell = payoffs_of(result).loc["defector", "mixed"]
        return cell["payoff_high"] - cell["payoff_low"], " ".join(result.notes)

    as_given, note = width([0.1, 0.3, 0.7, 0.9])
    resampled, no_note = width([0.1, 0.3, 0.5, 0.7, 0.9])
    assert "these very agents" in note
    assert "seeds" not in no_note
    # Student's interval over the five seeds is 1.57 wide.
    assert as_given < 0.2
    assert resampled == pytest.approx(1.57, rel=0.2)


@pytest.mark.parametrize(("seeds", "verdict"), [(5, "yes, by fear and greed"), (2, "undecided")])
def test_a_comparison_judges_its_league_with_the_seeds_as_the_unit(tmp_path, no_figures, seeds, verdict):
    chances = np.linspace(0.01, 0.1, seeds)
    methods = {"kind": list(map(always, 1 - chances)), "mean": list(map(always, chances))}
    result = coop_studies.evaluate(methods, tmp_path, task="matrix-game", scenarios=["defector"], episodes=10)
    page = result.report.read_text()
    assert f">{verdict}<" in page
    assert "Fixation probability" in page
    assert "Stationary share" in page


def test_a_comparison_in_many_seats_claims_no_fixation(tmp_path, no_figures):
    def giver(chance):
        return lambda observation, state, rng: (int(rng.random() < chance), state)

    methods = {"kind": [giver(0.9), giver(0.8)], "mean": [giver(0.1), giver(0.2)]}
    page = coop_studies.evaluate(
        methods, tmp_path, task=VILLAGE, scenarios=["keepers"], episodes=2
    ).report.read_text()
    assert "Gain when rare" in page
    assert "alone among 6" in page
    assert "Fixation probability" not in page
    assert "Stationary share" not in page


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("matrix-game grim", "two or more"),
        ("matrix-game grim defector --population 2000000", "--population"),
        ("matrix-game grim defector --selection nan", "--selection"),
        ("matrix-game grim defector --episodes 10000 --set max_cycles=100000", "moves"),
        ("group-pd snob free_rider --set agents=1000", "2 to 100 seats"),
    ],
)
def test_what_cannot_be_played_is_refused_before_any_work(tmp_path, words, cause):
    assert_refused(coop("tournament", *words.split(), "--out", tmp_path / "out"), cause)
    assert not (tmp_path / "out").exists()


def test_a_verdict_on_exact_payoffs_does_not_depend_on_their_origin(tmp_path, no_figures):
    game = {"table": "0.03 0/0.05 0.01", "actions": "cooperate+defect", "end_chance": 0.2, "max_cycles": 1}
    result = coop_studies.tournament(
        "matrix-game", ["cooperator", "defector"], out=tmp_path, episodes=20, **game
    )
    assert (result.table["payoff_low"] == result.table["payoff_high"]).all()
    assert "fear and greed" in (tmp_path / "summary.json").read_text()
    assert any("under 15.0% of episodes" in note for note in result.notes)
    assert any("max_cycles" in note for note in result.notes)


@pytest.mark.parametrize(
    ("matrix", "fate"),
    [
        # a leads at time 20. But b gains 0.05 on it, and takes over once c, on which a fed, has gone.
        ([[3, 1, 5], [3.05, 1.05, 0], [0, 0, 2]], "it settles at 100% b."),
        ([[0, 3, 3], [1, 2, 2], [-1, -1, -1]], "it settles at 50% a, 50% b."),
        ([[0, -1, 2], [1, 0, -1], [-2, 1, 0]], "It is still oscillating"),
        ([[1.0002] * 3, [1] * 3, [0] * 3], "It has not settled"),
    ],
)
def test_the_replicator_is_followed_to_its_end_or_said_to_have_none(matrix, fate, tmp_path, undrawn):
    table = np.array(matrix, float)[None, :, :, None].repeat(2, axis=-1)
    table[0, :, :, 1] = np.diag(matrix)[:, None]
    payoffs = Payoffs(["a", "b", "c"], "return", 2, table, np.zeros((3, 3, 2, 2)))
    with Report(tmp_path, "Dynamics") as report:
        _add_dynamics(report, payoffs, selection.select(payoffs, 10, 0.1))
    page = (tmp_path / "report.html").read_text()
    assert fate in page
    assert ("Crosses end" in page) == fate.startswith("It")
