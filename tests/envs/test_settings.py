import numpy as np
import pytest

from coop_envs import TASKS, InputError
from coop_envs.running.recipes import resolve


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_each_setting_has_one_name_and_a_meaning_and_survives_json(task):
    for recipe in task.recipe_names:
        settings = resolve(task.name, {}, recipe)
        fields = [item for part in settings for item in type(part).model_fields.items()]
        assert len(dict(fields)) == len(fields)
        assert all(field.description for _, field in fields)
        assert resolve(task.name, settings.flat(), recipe) == settings


def test_values_are_read_as_users_type_them():
    typed = {"window": " 3", "see_partner": "False", "grad_clip": "None", "cooperative_iterations": "1e3"}
    game, _, training = resolve("nose-poke", {**typed, "rows": np.int32(6), "unmotivated": np.True_})
    assert (game.window, game.see_partner, game.rows, game.unmotivated) == (3, False, 6, True)
    assert (training.grad_clip, training.cooperative_iterations) == (None, 1000)


def test_given_values_win_over_the_recipe():
    training = resolve("nose-poke", {"lr": 0.5}, "paper").training
    assert (training.lr, training.num_epochs) == (0.5, 30)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"windw": 1}, "Did you mean 'window'"),
        ({"window": -1}, "window=-1: should be greater than or equal to 0"),
        ({"lr": "nan"}, "lr=nan: should be a finite number"),
        ({"lr": "0,5"}, "lr=0,5: should be a valid number"),
        ({"condition": "rival"}, "'cooperative', 'independent' or 'unilateral'"),
        ({"max_cycles": 333}, "multiple of max_cycles=333"),
        ({"minibatch_size": 5}, "between max_seq_len=10"),
        ({"independent_iterations": 0, "cooperative_iterations": 0}, "no stage has any"),
    ],
)
def test_impossible_settings_are_refused_with_the_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        resolve("nose-poke", values)
