"""The update rules and structures, against the literal model and the literature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coop_envs import InputError
from coop_envs.lattice_pd import RULES, simulate
from coop_envs.wrappers.parallel import parallel_env
from tests.envs.lattice_pd.test_simulation import MIXINGS, lattice
from tests.reference.lattice_pd import LiteralLattice, torus

PLACES = [{"size": 3}, {"size": 5, "neighbourhood": "moore"}, {"graph": "barabasi_albert", "nodes": 14}]
GAMES = [
    {},
    {"self_play": True, "b": 0.2},
    {"average_payoffs": True},
    {"game": "public_goods", "synergy": 3.5},
    {"game": "public_goods", "average_payoffs": True},
]
UPDATINGS = [{}, {"updating": "asynchronous"}, {"updating": "asynchronous", "learn_at": "own_move"}]
NOWAK_AND_MAY = {"rules": "imitate_best", "neighbourhood": "moore", "self_play": True}
NOWAK_AND_MAY |= {"sucker": 0, "temptation": 1.9}
FERMI = {"rules": "fermi", "updating": "asynchronous"}

ANY_UPDATING = [name for name in RULES if name != "death_birth"]


def agree(compiled):
    if compiled.edges is None:
        neighbours = torus(compiled.game.size, compiled.game.neighbourhood == "moore")
    else:
        neighbours = [[u + v - p for u, v in compiled.edges if p in (u, v)] for p in range(compiled.size)]
    literal = LiteralLattice(compiled, neighbours)
    assert compiled.advance(20).tolist() == [literal.step() for _ in range(20)]
    assert (compiled.actions.tolist(), compiled.modes.tolist()) == (literal.actions, literal.modes)
    assert compiled.arrays.payoffs == pytest.approx(list(map(literal.payoff, literal.everyone)))
    for player, table in enumerate(literal.q):
        np.testing.assert_allclose(compiled.q_table(player), table, atol=1e-12)


@pytest.mark.parametrize("updating", ["synchronous", "asynchronous"])
@pytest.mark.parametrize("rule", ANY_UPDATING)
def test_each_rule_agrees_with_the_literal_model(rule, updating):
    agree(lattice(size=6, rules=rule, updating=updating, action_noise=0.1))


@settings(max_examples=80, deadline=None)
@given(
    rules=st.lists(st.sampled_from(ANY_UPDATING), min_size=2, unique=True),
    mixing=st.sampled_from(MIXINGS),
    updating=st.sampled_from(UPDATINGS),
    place=st.sampled_from(PLACES),
    game=st.sampled_from(GAMES),
    action_noise=st.sampled_from([0, 0.2]),
    seed=st.integers(0, 2**32 - 1),
)
def test_any_mixture_agrees_with_the_literal_model(rules, mixing, updating, place, game, action_noise, seed):
    shares = np.random.default_rng(seed).dirichlet(np.ones(len(rules)))
    mixture = {"rules": rules, "shares": shares, "mixing": mixing, **updating}
    agree(lattice(seed, action_noise=action_noise, **mixture, **place, **game))


@pytest.mark.parametrize("place", PLACES)
def test_an_environment_plays_the_episode_that_a_simulation_does(place):
    game = {"action_noise": 0.1, "start": 0.8, "self_play": True, **place}
    players = {"rules": "fermi,q_learning,imitate_best", "mixing": "adaptive"}
    env = parallel_env("lattice-pd", **game)
    population = lattice(3, **game, **players)
    population.begin(np.array(list(env.reset(seed=3)[0].values())))
    for expected in simulate(25, 3, **game, **players).cooperation:
        observations, rewards, *_ = env.step(dict(zip(env.agents, population.act(), strict=True)))
        population.learn(np.array(list(observations.values())), list(rewards.values()))
        assert population.actions.mean() == expected


@pytest.mark.parametrize("mixing", ["structural", "probabilistic"])
@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, [1 / 3] * 3), ({"shares": "0.7,0,0.3"}, [0.7, 0, 0.3]), ({"tft_share": 0.2}, [0.4, 0.2, 0.4])],
)
def test_rules_come_in_their_shares(mixing, given, expected):
    measures = simulate(1, rules="cooperate,tit_for_tat,defect", mixing=mixing, **given).population.measures()
    shares = [measures[f"{name}_share"] for name in ("cooperate", "tft", "defect")]
    assert shares == pytest.approx(expected, abs=0.02)
    assert (measures["cooperation_cooperate"], measures["cooperation_defect"]) == (1, 0)


def test_public_goods_worked_by_hand():
    chain = lattice(graph=[(0, 1), (1, 2)], game="public_goods", synergy=3, start=[1, 0, 0])
    assert chain.arrays.payoffs == pytest.approx([3 / 2 + 3 / 3 - 2, 3 / 2 + 3 / 3, 3 / 3])


def test_actions_rules_and_values_can_be_placed():
    assert lattice(size=100, start=0.9).actions.mean() == pytest.approx(0.9, abs=0.01)
    assert lattice(size=5, start="single_cooperator").actions.nonzero()[0].tolist() == [12]
    diagonal = np.eye(3, dtype=bool)
    names = np.where(diagonal, "tit_for_tat", "q_learning")
    placed = lattice(size=3, start=diagonal, start_rules=names, start_q=[1, 2])
    assert placed.actions.tolist() == placed.tft.tolist() == diagonal.ravel().tolist()
    assert placed.q_table(4).tolist() == [[1, 2]] * 10
    values = np.arange(180).reshape(9, 10, 2)
    assert np.array_equal(lattice(size=3, start_q=values).q_tables, values)


def test_one_defector_keeps_its_fourfold_symmetry():
    picture = simulate(120, size=99, start="single_defector", **NOWAK_AND_MAY).population.actions.reshape(
        99, 99
    )
    assert np.array_equal(picture, np.rot90(picture))
    assert np.array_equal(picture, picture.T)
    assert 0.1 < picture.mean() < 0.6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "steps", "expected", "tolerance"),
    [
        ({**FERMI, "size": 200, "sucker": 0, "temptation": 1.02}, 5000, 0.398, 0.02),
        ({**FERMI, "size": 200, "sucker": 0, "temptation": 1.4, "self_play": True}, 1000, 0.520, 0.02),
        ({**NOWAK_AND_MAY, "size": 200, "start": 0.9}, 500, 0.315, 0.015),
        ({**NOWAK_AND_MAY, "size": 100, "start": 0.9, "updating": "asynchronous"}, 300, 0, 0),
        ({**FERMI, "game": "public_goods", "temperature": 0.5, "synergy": 4}, 4000, 0.51, 0.02),
        ({**FERMI, "game": "public_goods", "temperature": 0.5, "synergy": 3.6}, 2000, 0, 0),
        ({**FERMI, "game": "public_goods", "temperature": 0.5, "synergy": 5.7}, 2000, 0.998, 0.02),
    ],
)
def test_independent_simulations_values_hold(model, steps, expected, tolerance):
    assert simulate(steps, **model).final_cooperation == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"rules": "fermy"}, "'fermy' is neither one of"),
        ({"rules": "fermi,fermi"}, "two rules are named fermi"),
        ({"rules": "fermi", "tft_share": 0.5}, "tft_share needs tit_for_tat"),
        ({"rules": "fermi", "alpha": 0.5}, "alpha has no effect"),
        ({"rules": "fermi", "mixing": "adaptive"}, "mixing has no effect"),
        ({"rules": "fermi", "start_q": 1}, "no Q values"),
        ({"rules": "fermi,defect", "q_learners": 2}, "q_learners needs two rules"),
        ({"temperature": 1}, "temperature has no effect"),
        ({"shares": [0.5, 0.6]}, "sum must be 1"),
        ({"shares": [0.5, 0.25, 0.25]}, "3 numbers for 2 rules"),
        ({"shares": [0.5, 0.5], "tft_share": 0.5}, "shares takes the place of tft_share"),
        ({"synergy": 3}, "synergy has no effect"),
        ({"game": "public_goods", "b": 0.3}, "b has no effect"),
        ({"nodes": 50}, "nodes has no effect"),
        ({"graph": "erdos_renyi", "rewiring": 0.5}, "rewiring has no effect"),
        ({"graph": "erdos_renyi", "neighbourhood": "moore"}, "neighbourhood has no effect"),
        ({"graph": "watts_strogatz", "degree": 3}, "even degree"),
        ({"start": 2}, "share from 0 to 1"),
        ({"start": [0, 1]}, "2 actions for 10000 players"),
        ({"start_rules": [0, 2]}, "places from 0 to 1"),
        ({"start_rules": [0, 1]}, "2 rules for 10000 players"),
        ({"start_q": [1, 2, 3]}, "does not fit"),
    ],
)
def test_impossible_and_idle_settings_are_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        simulate(1, **given)
