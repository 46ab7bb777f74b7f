"""A comparison's scores, intervals and groups of runs, without training."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from coop_envs import BatchedGame, GameSettings, InputError, Spaces, Step, Task
from coop_envs.agents.policies import make_player
from coop_envs.core.files import write_json
from coop_envs.tasks.registry import find_task
from coop_studies.measuring.comparison import Comparison, Entrant, score
from coop_studies.measuring.comparison_statistics import independent, league_sample
from coop_studies.reporting.comparison_figures import by_method
from coop_studies.reporting.comparison_report import write_comparison
from coop_studies.store.methods import make_methods, shared_settings
from coop_studies.store.seed_groups import seed_groups

MATRIX = find_task("matrix-game")


class Once(GameSettings):
    max_cycles: int = 1


class Estates(BatchedGame):
    """Three seats with incomes of 1000, 1030 and 1060. Each gift pays every seat 1."""

    @staticmethod
    def spaces(game):
        return Spaces(3, Box(0, 1, (1,)), Discrete(2))

    def begin(self):
        pass

    def advance(self, actions):
        return Step(np.array([1000.0, 1030, 1060]) + actions.sum(axis=1, keepdims=True))

    def observe(self):
        return np.zeros((self.episodes, 3, 1))


PLAYERS = {"giver": lambda observation, state: (1, state), "keeper": lambda observation, state: (0, state)}
ESTATES = Task(name="estates", settings=Once, rules=Estates, players=PLAYERS, defector="keeper")


def estates(**methods):
    entrants = [
        Entrant(method, seed, [make_player(ESTATES, name)])
        for method, names in methods.items()
        for seed, name in enumerate(names)
    ]
    return Comparison(ESTATES, Once(), entrants, ESTATES.scenarios, 13)


def scored(comparison):
    return score(comparison, lambda done: None)


def test_unequal_seats_count_equally_in_every_score():
    tables = scored(estates(kind=["giver"] * 2))
    means = tables.results[["return", "with_strangers", "beside_defector", "defector_return"]].mean()
    assert means.tolist() == [1033, 1033, 1031, 1031]
    assert tables.scenarios.groupby("scenario")["return"].mean()[["giver", "keeper"]].tolist() == [1033, 1031]


def test_a_scripted_player_meets_every_seed():
    league = scored(estates(mixed=["giver", "keeper"], lone=["keeper"])).league
    met = league.query("method == 'lone'")
    assert met[["partner_seed", "return"]].to_numpy().tolist() == [[0, 1032], [1, 1030]]


def test_the_interval_with_strangers_counts_a_seed_as_a_partner_too(tmp_path, undrawn):
    comparison = estates(mixed=["giver", "keeper", "keeper", "giver", "giver"])
    tables = scored(comparison)
    # A meeting pays the visitor's gift and two of the host's, so its mean is own play's, and no more certain.
    own_play, with_strangers = (
        tables.outcome_samples[name]["mixed"] for name in ("return", "with_strangers")
    )
    assert with_strangers.mean == pytest.approx(own_play.mean)
    assert own_play.variance < with_strangers.variance < 1.3 * own_play.variance
    write_comparison(tmp_path, comparison, tables, [])
    # Own play: 1031.8, and 2.776 * 2.7 ** 0.5 / 5 ** 0.5 to each side.
    assert "1,031.8 (1,029.8 to 1,033.8)" in (tmp_path / "report.html").read_text()


def test_a_side_with_one_run_is_taken_as_given():
    scores = [np.full(3, value) for value in (1.0, 2, 6)]
    expected = independent(scores).interval
    assert league_sample({(seed, 0): score for seed, score in enumerate(scores)}).interval == expected
    assert league_sample({(0, seed): score for seed, score in enumerate(scores)}).interval == expected


def test_a_method_s_name_hides_no_column_and_is_drawn_whole(tmp_path, undrawn):
    names = ["Measure", *(f"envy={envy}, reward_sharing=0.25, past_self_share=0.5" for envy in (1, 2))]
    comparison = estates(**{name: ["giver"] for name in names})
    write_comparison(tmp_path, comparison, scored(comparison), [])
    assert "<td>Own play</td>" in (tmp_path / "report.html").read_text().split("Scenarios")[0]
    samples = {name: independent([np.ones(3)]) for name in names}
    figure = by_method(comparison.methods, {comparison.measures[0]: samples})
    assert [" ".join(label.get_text().split()) for label in figure.axes[0].get_yticklabels()] == names


def test_a_method_with_a_recipe_s_name_starts_from_that_recipe(tmp_path):
    given = {"alignment": {"iterations": 5}, "fast": {"recipe": "alignment"}}
    methods = make_methods(MATRIX, given, {}, "fast", {}, tmp_path)
    assert [method.resolved.training.alignment_weight for method in methods] == [1, 1]


@pytest.mark.parametrize(("given", "expected"), [({"guilt": 1}, (0, 1)), ({}, (2, 0))])
def test_new_settings_replace_those_of_a_method_that_has_not_trained(tmp_path, given, expected):
    (first,) = make_methods(MATRIX, {"mine": {"envy": 2}}, {}, "fast", {}, tmp_path)
    stored = {"methods": {"mine": first.manifest(MATRIX)}}
    (again,) = make_methods(MATRIX, {"mine": given}, {}, "fast", stored, tmp_path)
    assert (again.resolved.training.envy, again.resolved.training.guilt) == expected


@pytest.mark.parametrize("hook", ["reward_fn", "advantage_fn"])
def test_a_misspelt_function_is_refused_before_anything_trains(tmp_path, hook):
    (tmp_path / "mine.py").write_text("def same(values):\n    return values\n")
    with pytest.raises(InputError, match=r"method mine: .* defines no sane"):
        make_methods(MATRIX, {"mine": {hook: f"{tmp_path}/mine.py:sane"}}, {}, "fast", {}, tmp_path)


def test_all_methods_may_train_in_other_games_than_the_one_that_is_set(tmp_path):
    methods = make_methods(MATRIX, {"a": {"temptation": 1}}, {"temptation": "2"}, "fast", {}, tmp_path)
    assert shared_settings({"temptation": "2"}, methods, {"temptation": 2.0}) == {"temptation": 2.0}


def store(folder, **manifest):
    write_json(folder / "run.json", {"command": "train", "settings": {}, **manifest})


def test_runs_that_never_began_stay_in_their_group(tmp_path):
    store(tmp_path, seed=3, seeds=3)
    store(tmp_path / "seed_3", seed=3)
    assert list(seed_groups(tmp_path)[str(tmp_path)]) == [3, 4, 5]


def test_a_sweep_that_grew_is_grouped_in_rising_order(tmp_path):
    grid = {"envy": [0.0, 1.0, 0.5], "reward_fn": ["/far/a.py:f@0123456789ab", None]}
    store(tmp_path, command="sweep", seed=0, seeds=1, grid=grid, earlier_shapes=[[2, 1]])
    store(tmp_path / "setting_1/seed_0", seed=0, settings={"envy": 1.0, "reward_fn": grid["reward_fn"][0]})
    assert [(label, runs[0].parent.name) for label, runs in seed_groups(tmp_path).items()] == [
        ("envy=0.0, reward_fn=a.py:f", "setting_0"),
        ("envy=0.0, reward_fn=none", "setting_2"),
        ("envy=0.5, reward_fn=a.py:f", "setting_4"),
        ("envy=0.5, reward_fn=none", "setting_5"),
        ("envy=1.0, reward_fn=a.py:f", "setting_1"),
        ("envy=1.0, reward_fn=none", "setting_3"),
    ]


@pytest.mark.parametrize(
    ("seed", "envy", "cause"), [(1, 2, "differ in envy"), (0, 1, "both have the seed 0")]
)
def test_runs_side_by_side_must_be_seeds_of_one_method(tmp_path, seed, envy, cause):
    store(tmp_path / "seed_0", seed=0, settings={"envy": 1})
    store(tmp_path / "seed_1", seed=seed, settings={"envy": envy})
    with pytest.raises(InputError, match=cause):
        seed_groups(tmp_path)
