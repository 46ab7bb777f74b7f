"""Training and evaluation take the settings of a scenario's background."""

import pytest

from coop_envs import TASKS, InputError
from coop_envs.learning.plan import Plan
from coop_envs.running.recipes import resolve
from coop_studies import evaluate, train

TINY = {"size": 3, "max_cycles": 10}


def background_of(task, **settings):
    (player,) = Plan(*resolve(task, settings, "ppo")).background()
    return player.settings


def test_ppo_s_settings_reach_the_background():
    assert background_of("lattice-pd").rule_shares == (0, 1)
    assert background_of("lattice-pd", tft_share=0.25).rule_shares == (0.75, 0.25)
    assert background_of("lattice-pd", rules="fermi,tit_for_tat").rule_shares == (0.5, 0.5)
    assert background_of("lattice-pd", rules="fermi,defect", shares="0.8,0.2").rule_shares == (0.8, 0.2)
    assert background_of("lattice-pd", gamma=0.5, background_gamma=0.25).gamma == 0.25
    assert background_of("group-pd", strategies="NA,AWD").strategies == ("NA", "AWD")


def test_a_background_s_setting_needs_a_scenario():
    with pytest.raises(InputError, match="rules has no effect without a scenario"):
        resolve("lattice-pd", {"scenario": None, "rules": "fermi"}, "ppo")


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["batched", "stock"])
def test_ppo_trains_among_the_user_s_rule(tmp_path, runner):
    (tmp_path / "mine.py").write_text("def kind(me):\n    return 1\n")
    short = {"iterations": 1, "train_batch_size": 40, "minibatch_size": 40, "runner": runner}
    game = TINY | {"temptation": 1}  # so that each of four cooperators pays 1, whatever the learner does
    result = train(
        "lattice-pd", tmp_path / "run", recipe="ppo", rules=f"{tmp_path}/mine.py:kind", **short, **game
    )
    assert result.table["return"].tolist() == [40]
    assert result.summary["return"] == 40


def test_evaluation_plays_among_the_given_rules(tmp_path):
    given = {"rules": "cooperate,defect", "shares": [1, 0], "warm_up": 0, **TINY}
    result = evaluate("cooperator", tmp_path, task="lattice-pd", episodes=2, **given)
    returns = result.table.set_index(["agent", "scenario"])["return"]
    assert returns["cooperator"].index.tolist() == ["structural-v0", "probabilistic-v0", "adaptive-v0"]
    assert returns["cooperator"].tolist()[:2] == [40, 40]
    assert "A variant of structural-v0, with rules=cooperate,defect" in result.report.read_text()
    assert TASKS["lattice-pd"].scenarios[3].background.shares is None


def test_a_chosen_scenario_that_cannot_take_the_settings_is_named(tmp_path):
    with pytest.raises(InputError, match="in the scenario defectors"):
        evaluate("cooperator", tmp_path, task="lattice-pd", scenarios=["defectors"], tft_share=0.2)
