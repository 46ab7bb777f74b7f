"""The built-in recipes and methods end as published."""

import pandas as pd
import pytest

from coop_envs import load_agents, play
from coop_training import task_config
from tests.helpers import TINY

pytestmark = pytest.mark.usefixtures("ray_started")


def trained(task, seed=1, **settings):
    algorithm = task_config(task, seed=seed, **settings).build_algo()
    while not algorithm.train()["done"]:
        pass
    algorithm.stop()
    return algorithm


def history(task, **settings):
    return pd.DataFrame(trained(task, **settings).history)


def trained_agents(folder, task, **settings):
    trained(task, **settings).export(folder)
    return load_agents(folder)


def test_selfish_prisoners_come_to_defect():
    assert history("matrix-game")["return_per_step"].tail(5).mean() == pytest.approx(-2, abs=0.03)


@pytest.mark.slow
def test_selfish_collectors_take_any_coin_and_earn_nothing():
    end = history("coin-game").tail(5).mean(numeric_only=True)
    assert end["return_per_step"] == pytest.approx(0, abs=0.03)
    assert end["own_coin_share"] == pytest.approx(0.5, abs=0.03)
    assert end["coins_per_step"] > 0.55  # random play, which also earns nothing, takes 0.11


def test_prosocial_prisoners_end_equal_though_their_payoffs_are_negative():
    end = history("matrix-game", seed=0, svo_weight=2).tail(5).mean(numeric_only=True)
    assert end["agent_0/return"] / 16 == pytest.approx(end["agent_1/return"] / 16, abs=0.3)


@pytest.mark.slow
def test_the_default_nose_poke_recipe_cooperates(tmp_path):
    scores = play("nose-poke", trained_agents(tmp_path, "nose-poke"), 200).scores()
    assert scores["return"] > 25
    assert scores["correct_ratio"] > 0.75


@pytest.mark.slow
def test_aligned_prisoners_reciprocate(tmp_path):
    (agent,) = trained_agents(tmp_path, "matrix-game", recipe="alignment")

    def cooperation_beside(partner):
        return play("matrix-game", [agent, partner], 500).events["cooperated"][..., 0].mean()

    assert cooperation_beside("cooperator") > 0.7
    assert cooperation_beside("defector") < 0.3


@pytest.mark.parametrize("runner", ["batched", "stock"])
def test_a_metric_knows_the_steps_of_an_episode_on_both_runners(runner):
    rows = history("matrix-game", **TINY["matrix-game"], max_cycles=32, runner=runner)
    assert rows["return_per_step"].tolist() == pytest.approx((rows["return"] / 32).tolist())
    assert "steps" not in rows
