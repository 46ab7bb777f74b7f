"""A setting without effect is refused if the user gave it, and never because a recipe or a folder holds it."""

import pytest

from coop_envs import InputError
from coop_training import task_config
from coop_training.ppo.learning.schedules import clock, coefficients
from tests.helpers import BUILT_IN


@pytest.mark.parametrize(
    ("task", "settings", "cause"),
    [
        ("matrix-game", {"lr_floor": 0.1, "iterations": 30}, "ends before the decay"),
        ("matrix-game", {"entropy_floor": 0.1, "iterations": 30}, "ends before the decay"),
        ("matrix-game", {"alignment_floor": 0.1, "alignment_weight": 1, "lr_hold": 60}, "before the decay"),
        ("matrix-game", {"curiosity_fade": 3}, "without curiosity_weight"),
        ("matrix-game", {"curiosity_batch_size": 64}, "without curiosity_weight"),
        ("matrix-game", {"svo_angle": 30}, "without svo_weight"),
        ("matrix-game", {"reward_smoothing": 0.5, "reward_sharing": 0.5}, "without envy or guilt"),
        ("matrix-game", {"svo_origin": -3}, "without svo_weight"),
        ("matrix-game", {"alignment_discount": 0.5}, "without alignment_weight"),
        ("matrix-game", {"past_selves": 3}, "without past_self_share"),
        ("matrix-game", {"max_seq_len": 4, "network": "mlp"}, "without a recurrent network"),
        ("coin-game", {"entropy_floor": 0.5, "entropy_coeff": 0, "recipe": "alignment"}, "entropy_coeff"),
        ("nose-poke", {"kl_target": 0.5}, "without kl_coeff"),
        ("nose-poke", {"lr_decay": 5, "cooperative_iterations": 20}, "ends before the decay"),
        ("nose-poke", {"restore_best": True, "independent_iterations": 0}, "without an earlier stage"),
        ("nose-poke", {"condition": "unilateral", "cooperative_iterations": 0}, "each stage"),
    ],
)
def test_a_given_setting_without_effect_is_refused(task, settings, cause):
    with pytest.raises(InputError, match=f"^{next(iter(settings))} has no effect .*{cause}"):
        task_config(task, **settings)


@pytest.mark.parametrize(
    ("task", "recipe"),
    [(task, name) for task in BUILT_IN.values() for name in task.recipe_names if name in task.recipes],
)
@pytest.mark.parametrize(
    "off",
    [
        {"alignment_weight": 0},
        {"network": "mlp"},
        {"entropy_coeff": 0},
        {"curiosity_weight": 0, "kl_coeff": 0, "past_self_share": 0, "lr_floor": 1},
    ],
)
def test_any_part_of_a_recipe_can_be_turned_off(task, recipe, off):
    task_config(task, recipe, **off).validate()


def test_a_floor_is_taken_from_the_first_length_at_which_it_acts():
    config = task_config("matrix-game", lr_floor=0.5, lr_hold=3, iterations=5)
    rates = [coefficients(config, clock(config.plan(), iteration)).lr for iteration in range(5)]
    assert rates[3] == config.lr > rates[4]
    with pytest.raises(InputError, match="lr_floor has no effect"):
        config.training(iterations=4).validate()


def test_a_setting_may_serve_one_module_alone_but_not_none():
    def config(**overrides):
        return task_config("matrix-game").multi_agent(
            algorithm_config_overrides_per_module={"agent_1": overrides}
        )

    config(curiosity_weight=0.1).training(curiosity_fade=3).validate()
    with pytest.raises(InputError, match="curiosity_fade has no effect"):
        config(curiosity_weight=0, curiosity_fade=3).training(curiosity_weight=0.1).validate()
