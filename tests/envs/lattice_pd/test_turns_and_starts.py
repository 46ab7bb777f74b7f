"""When asynchronous players learn, where a single player starts, and what can be written to a population."""

import json

import numpy as np
import pytest

from coop_envs import InputError, group_pd, make_scenario
from coop_envs.core.files import read_tensors, write_tensors
from coop_envs.lattice_pd import Rule, load, simulate

ASYNCHRONOUS = {"mixing": "probabilistic", "updating": "asynchronous"}
STAR = [(0, leaf) for leaf in range(1, 5)]


@pytest.mark.parametrize("mixing", ["probabilistic", "adaptive"])
def test_asynchronous_learners_see_their_neighbours_reply(mixing):
    run = simulate(30_000, size=31, mixing=mixing, updating="asynchronous")
    assert run.final_cooperation == pytest.approx(0.994, abs=0.005)


def test_a_saved_run_keeps_the_moves_that_it_has_yet_to_learn_from(tmp_path):
    simulate(20, size=5, **ASYNCHRONOUS).save(tmp_path / "a")
    population = load(tmp_path / "a").population
    population.advance(30)
    assert np.array_equal(population.q_tables, simulate(50, size=5, **ASYNCHRONOUS).population.q_tables)


def test_a_run_from_before_learn_at_goes_on_as_it_began(tmp_path):
    older = {"size": 5, "learn_at": "own_move", **ASYNCHRONOUS}
    simulate(20, **older).save(tmp_path / "a")
    tensors, notes = read_tensors(tmp_path / "a")
    settings = json.loads(notes["settings"])
    del settings["learn_at"], settings["start_node"]
    write_tensors(tmp_path / "a", tensors, notes | {"settings": json.dumps(settings)})
    assert np.array_equal(load(tmp_path / "a").population.advance(30), simulate(50, **older).cooperation[20:])


def note_chances(me):
    me.remember(0, me.chance + me.random(3))
    return 1


def compare_chances(me):
    me.remember(1, me.recall(1) + (me.recall(0) != me.chance + me.random(3)))
    me.remember(2, me.recall(2) + 1)


def test_learning_at_the_next_turn_has_the_chances_of_the_move():
    rule = Rule(note_chances, compare_chances, name="mine")
    memory = simulate(10, size=4, rules=rule, updating="asynchronous").population.memory("mine")
    assert memory[:, 1].sum() == 0
    assert memory[:, 2].sum() == 10 * 16 - 16


@pytest.mark.parametrize(("start", "action"), [("single_cooperator", 1), ("single_defector", 0)])
def test_a_single_player_stands_at_a_random_node(start, action):
    def node(seed, **settings):
        run = simulate(1, seed, graph=STAR, start=start, rules="fermi", **settings).population
        (single,) = np.flatnonzero(type(run)(run.game, run.players, seed).actions == action)
        return single

    assert np.bincount([node(seed) for seed in range(200)], minlength=5).min() > 25
    assert {node(seed, start_node=3) for seed in range(5)} == {3}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"start": "single_defector"}, "no effect"),
        ({"graph": STAR}, "no effect"),
        ({"graph": STAR, "start": "single_defector"}, "below the 5"),
    ],
)
def test_a_start_node_that_places_no_one_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        simulate(1, start_node=5, **given)


def test_a_write_to_a_population_holds_or_raises():
    lattice = simulate(1, size=3).population
    society = group_pd.simulate(1).population
    for copy in (
        lattice.modes,
        lattice.actions,
        lattice.tft,
        lattice.learners,
        lattice.q_table(0),
        society.favourites(),
    ):
        with pytest.raises(ValueError, match="read-only"):
            copy[:] = 0
    for population in (lattice, society):
        with pytest.raises(AttributeError, match="cannot change"):
            population.game = population.game.changed({"max_cycles": 3})
    learners = simulate(1, size=3, rules="q_learning", epsilon=0).population
    learners.q_tables[:] = [0, 100]
    assert learners.advance(1).tolist() == [1]


@pytest.mark.parametrize("rules", ["{}:fermi,fermi", "fermi,{}:fermi", "{}:tft,tit_for_tat", "{}:variance"])
def test_a_rule_that_would_take_another_s_measures_is_refused(tmp_path, rules):
    (tmp_path / "mine.py").write_text("fermi = tft = variance = lambda me: 1\n")
    rules = rules.format(tmp_path / "mine.py")
    with pytest.raises(InputError, match="another name"):
        simulate(1, size=3, rules=rules)
    with pytest.raises(InputError, match="another name"):
        make_scenario("lattice-pd", "structural", rules=rules)


def test_a_strategy_that_would_take_another_s_measures_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text("JS = lambda level, mean, payoff, progress, chance: 1\n")
    with pytest.raises(InputError, match="another name"):
        group_pd.simulate(1, strategies=f"{tmp_path}/mine.py:JS,JS")
