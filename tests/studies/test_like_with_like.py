"""Evaluations and comparisons score the same seats with the same luck, and their intervals mean what they say."""

import itertools

import pandas as pd
import pytest

import coop_envs
import coop_studies
from coop_envs.core.files import write_json
from tests.own_tasks import COUNTDOWN
from tests.seat_games import INCOMES, SEATS, TRADES, OneRound, among, save_team, worker

pytestmark = pytest.mark.usefixtures("undrawn")


def save_seeds(folder, teams, task=TRADES, **settings):
    """A folder of finished runs with these agents."""
    coop_envs.register(task)
    for seed, agents in enumerate(teams):
        run = folder / f"seed_{seed}"
        save_team(run / "agents", agents)
        manifest = {"command": "train", "task": task.name, "recipe": "fast", "seed": seed}
        write_json(run / "run.json", manifest | {"settings": settings})
        write_json(run / "summary.json", {})
        (run / "metrics.csv").write_text("env_steps,return\n1,0\n")
    return folder


def team(working, mark=0):
    """Its first seats work, and the others idle."""
    return [worker(seat, None if seat < working else SEATS, mark) for seat in range(SEATS)]


@pytest.mark.parametrize("notes", [{}, {"shared": "true"}])
def test_a_method_of_one_seat_is_compared_with_the_others_in_that_seat(tmp_path, notes):
    methods = {
        "whole": save_seeds(tmp_path / "whole", [team(4)]),
        "focal": save_seeds(tmp_path / "focal", [[worker(2, **notes)]], scenario="idler", focal=[2]),
    }
    result = coop_studies.evaluate(methods, tmp_path / "out", task=TRADES, scenarios="idler", episodes=4)
    assert pd.read_csv(tmp_path / "out/scenarios.csv")["return"].tolist() == [201, 201]
    assert result.table["beside_defector"].tolist() == [201, 201]
    assert result.table["return"].tolist() == pytest.approx([154, float("nan")], nan_ok=True)
    assert any("seats that they have in common: 2" in note for note in result.notes)


def test_methods_without_a_common_seat_share_no_score(tmp_path):
    methods = {
        str(seat): save_seeds(tmp_path / str(seat), [[worker(seat)]], scenario="idler", focal=[seat])
        for seat in (0, 1)
    }
    result = coop_studies.evaluate(methods, tmp_path / "out", task=TRADES, episodes=4)
    assert pd.read_csv(tmp_path / "out/differences.csv").empty
    assert any("no seat in common" in note for note in result.notes)


def test_an_evaluation_scores_a_policy_in_each_seat_of_the_agents_beside_it(tmp_path):
    task = among(save_team(tmp_path / "crew", team(4, mark=1)))
    result = coop_studies.evaluate(
        [save_team(tmp_path / "run"), "idler"], tmp_path / "out", task=task, episodes=4
    )
    idlers = result.table[result.table["agent"].str.startswith("idler")]
    assert idlers["return"].tolist() == (INCOMES + 3).tolist()
    assert idlers["focal_seat"].tolist() == list(range(SEATS))
    cells = pd.read_csv(tmp_path / "out/cross_play.csv")["return_per_episode"].to_numpy().reshape(5, 5)
    assert (cells[:4, :4] == INCOMES[:, None] + 4).all()


def test_cross_play_leaves_out_a_partner_that_has_no_team(tmp_path):
    coop_studies.evaluate([worker(1), "idler"], tmp_path / "out", task=TRADES, episodes=2)
    assert (
        pd.read_csv(tmp_path / "out/cross_play.csv")["return_per_episode"].isna().tolist()
        == [True, False] * 2
    )


def test_cross_play_plays_the_episodes_that_are_asked_for_and_has_intervals(tmp_path):
    coop_studies.evaluate(["patient"], tmp_path / "out", task=COUNTDOWN, episodes=2000, max_cycles=100)
    (cell,) = pd.read_csv(tmp_path / "out/cross_play.csv").itertuples()
    assert cell.low < 4 < cell.high
    assert (cell.high - cell.low) / 2 == pytest.approx(1.96 * (2 / 2000) ** 0.5, rel=0.05)


def test_the_cells_of_cross_play_have_the_same_luck(tmp_path):
    coop_studies.evaluate(save_team(tmp_path / "run"), tmp_path / "out", task=TRADES, episodes=3, weather=500)
    cells = pd.read_csv(tmp_path / "out/cross_play.csv")["return_per_episode"].to_numpy().reshape(4, 4)
    assert cells - INCOMES[:, None] == pytest.approx(cells[0, 0])


def test_the_luck_of_scoring_is_no_spread_of_seeds_but_is_in_the_interval(tmp_path):
    methods = {
        "keen": save_seeds(tmp_path / "keen", map(team, (4, 4, 3, 4))),
        "lazy": save_seeds(tmp_path / "lazy", map(team, (0, 1, 0, 0))),
    }
    result = coop_studies.evaluate(
        methods, tmp_path / "out", task=TRADES, scenarios="idler", weather=500, episodes=101
    )
    returns = result.table["return"]
    assert (returns - returns[0]).tolist() == pytest.approx([0, 0, -1, 0, -4, -3, -4, -4])
    assert result.table["with_strangers"].mean() == pytest.approx(returns.mean())
    differences = pd.read_csv(tmp_path / "out/differences.csv").set_index("measure")
    assert differences.loc["return", "verdict"] == "lower"
    cell = result.report.read_text().split("<td>Own play</td>")[1].split("</td>")[0]
    low, high = map(float, cell.split("(")[1].rstrip(")").replace("\N{MINUS SIGN}", "-").split(" to "))
    assert low < 153.75 < high
    assert (high - low) / 2 == pytest.approx(2 * 500 / 100**0.5, rel=0.4)


class Conventions(coop_envs.BatchedGame):
    """Everyone gets 1 if all take the same action."""

    spaces = staticmethod(TRADES.rules.spaces)
    observe = TRADES.rules.observe

    def begin(self):
        pass

    def advance(self, actions):
        return coop_envs.Step((actions == actions[:, :1]).all(axis=1, keepdims=True).repeat(SEATS, axis=1))


@pytest.mark.parametrize("seeds", [3, 5])
def test_seeds_that_share_a_convention_by_chance_get_no_verdict(tmp_path, seeds):
    task = coop_envs.Task(name="conventions", settings=OneRound, rules=Conventions)
    methods = {}
    for name, actions in {"alike": [0], "split": [0, 1]}.items():
        chosen = itertools.islice(itertools.cycle(actions), seeds)
        teams = [[worker(seat, action, task=task.name) for seat in range(SEATS)] for action in chosen]
        methods[name] = save_seeds(tmp_path / name, teams, task)
    result = coop_studies.evaluate(methods, tmp_path / "out", task=task, episodes=16)
    verdicts = pd.read_csv(tmp_path / "out/differences.csv").set_index("measure")["verdict"]
    assert verdicts["with_strangers"] not in ("higher", "lower")
    assert "(1 to 1)" not in result.report.read_text()


def test_episodes_that_all_fail_leave_room_for_a_rare_success():
    task = coop_envs.Task(name="conventions", settings=OneRound, rules=Conventions, players=TRADES.players)
    score = coop_envs.evaluate(task, lambda observation, state: (0, state), 100)["idler"]
    assert score.interval == pytest.approx((0, 1 - 0.025 ** (1 / 100)))
