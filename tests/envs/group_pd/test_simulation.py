import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from coop_envs import InputError
from coop_envs.group_pd import STRATEGIES, Society, load, players, simulate
from coop_envs.group_pd.settings import PRODUCT
from coop_envs.running.recipes import resolve
from coop_envs.wrappers.parallel import parallel_env
from tests.helpers import python
from tests.reference.group_pd import LiteralSociety, vectorised


def society(seed=0, **settings):
    game, own, _ = resolve("group-pd", settings)
    return Society(game, own, seed)


def play(env, levels):
    observations, rewards, *_ = env.step(dict(zip(env.agents, levels, strict=True)))
    return np.array(list(observations.values())), list(rewards.values())


def test_payoffs_and_observations_worked_by_hand():
    env = parallel_env("group-pd", agents=4, group_size=4, games=2, start_level=0.25)
    assert env.reset(seed=0)[0]["agent_0"].tolist() == [0.25, 0.25, 0, 0]
    observations, rewards = play(env, [1, 0.5, 0.1, 0])
    assert rewards == pytest.approx([40 - 75, 40 - 37.5, 40 - 7.5, 40])
    assert observations[1] == pytest.approx([0.5, 0.4, 2.5, 0.5])
    observations, rewards = play(env, [1] * 4)
    assert (rewards, observations.tolist()) == ([25] * 4, [[0.25, 0.25, 0, 0]] * 4)


def test_groups_stay_for_their_games_and_are_then_drawn_uniformly():
    env, partners = parallel_env("group-pd", agents=6, group_size=2, games=2, max_cycles=3000), []
    env.reset(seed=0)
    while env.agents:
        first, second = (play(env, [1, 0, 0, 0, 0, 0])[1] for _ in range(2))
        assert first == second
        partners.append(first.index(50))
    assert stats.chisquare(np.bincount(partners)[1:]).pvalue > 0.01
    assert np.mean(np.diff(partners) == 0) == pytest.approx(1 / 5, abs=0.04)


@pytest.mark.parametrize(
    ("strategy", "settings", "seen", "level"),
    [
        ("JS", {}, (0.2, 0.4, 0), 0.5),
        ("JS", {}, (0.9, 0.4, -1), 0.4),
        ("JS", {}, (0.9, 0.95, 5), 1),
        ("OSC-JS", {"short_change_rate": 0}, (0.2, 0.4, 1), 0.5),
        ("OSC-JS", {"short_change_rate": 1, "short_change": 0.25}, (0.2, 0.4, 1), 0.25),
        ("OC-JS", {"cheat_rate": 0}, (0.2, 0.4, -1), 0.4),
        ("OC-JS", {"cheat_rate": 1}, (0.2, 0.4, 1), 0),
        ("FTM", {}, (0.2, 0.4, 1), 0.4),
        ("HIM", {}, (0.2, 0.4, 1), 0.3),
        ("HIM", {}, (0.2, 0.05, 1), 0),
        ("CTM", {"challenge_level": 0.7}, (0.4, 0.4, 1), 0.7),
        ("CTM", {}, (0.3, 0.4, 1), 0),
        ("CTM", {"challenge_rule": "prose"}, (0.3, 0.4, 1), 0.5),
        ("CTM", {"challenge_rule": "prose"}, (0.5, 0.4, 1), 0),
        ("NA", {}, (1, 1, 25), 0),
        ("AWD", {"fixed_level": 0.6}, (0, 0, -5), 0.6),
    ],
)
def test_each_strategy_worked_by_hand(strategy, settings, seen, level):
    agents = society(agents=10, strategies=[strategy], **settings)
    agents.begin(np.tile([*seen, 0], (10, 1)))
    assert agents.act().ravel() == pytest.approx(level)


@pytest.mark.parametrize(
    ("payoff", "decay_all", "expected"),
    [(10, False, [5, 12, 0]), (0, False, [5, 4, 0]), (-10, False, [9, 20, 8]), (10, True, [1, 12, 0])],
)
def test_each_branch_of_the_update_worked_by_hand(payoff, decay_all, expected):
    assert updated(payoff, [5, 20, 0], decay_all=decay_all) == pytest.approx(expected)


def updated(payoff, preferences, **settings):
    """After two games with this payoff, in which the second strategy was played."""
    agent = society(agents=1, group_size=1, strategies=STRATEGIES[:3], **settings)
    agent.arrays.preferences[:] = preferences
    if agent.arrays.product:
        agent.arrays.log_preferences[:] = np.log(preferences)
    agent.arrays.active[:] = 1
    agent.arrays.earned[:] = 2 * payoff
    players.update(agent.arrays, 2)
    return agent.preferences[0]


def test_the_product_reading_worked_by_hand():
    # The factor is 0.2 * 0.8 * 25 = 4, and the favourite is then scaled to 1.
    assert updated(12.5, [5, 20, 2], reading="product") == pytest.approx([5 / 80, 1, 2 / 80])
    assert updated(-12.5, [10, 20, 2], reading="product") == pytest.approx([1, 20 / 40, 8 / 40])


@pytest.mark.parametrize("seed", range(3))
def test_the_product_reading_agrees_with_a_literal_model_that_never_renormalises(seed):
    compiled = society(seed, agents=12, group_size=4, games=5, **PRODUCT)
    literal = LiteralSociety(compiled)
    assert compiled.advance(40) == pytest.approx([literal.step() for _ in range(40)], abs=1e-12)


@pytest.mark.slow
def test_the_product_reading_gives_an_independent_implementation_s_values():
    runs = [simulate(seed=seed, **PRODUCT) for seed in range(12)]
    assert np.mean([run.final_cooperation for run in runs]) == pytest.approx(0.75, abs=0.06)
    favourites = np.mean([run.population.favourite_shares() for run in runs], axis=0)
    assert [favourites[:3].sum(), favourites[STRATEGIES.index("NA")]] == pytest.approx([0.56, 0.1], abs=0.06)


def test_a_product_that_has_fallen_far_behind_can_come_back(tmp_path):
    result = simulate(1500, **PRODUCT)
    assert (np.count_nonzero(result.population.preferences, axis=1) >= 1).all()
    behind = result.population.preferences == 0
    result.save(tmp_path / "a")
    loaded = load(tmp_path / "a").population
    assert np.array_equal(loaded.advance(1500), result.population.advance(1500))
    assert (loaded.preferences[behind] == 1).any()


@pytest.mark.parametrize(
    ("preferences", "sharpness", "weights"),
    [
        ([1, 0, 3, 4], 1, [1, 0, 3, 4]),
        ([1, 2, 3, 0], 2, [1, 4, 9, 0]),
        ([0, 0, 0, 0], 1, [1, 1, 1, 1]),
        ([0, 0, 0, 0], math.inf, [1, 1, 1, 1]),
        ([5, 0, 1, 2], 0, [1, 1, 1, 1]),
        ([100, 99.9, 50, 1], 1000, [1, 0.999**1000, 0, 0]),
        ([1e-300, 2e-300, 0, 0], 3, [1, 8, 0, 0]),
        ([7, 9, 9, 8.999], math.inf, [0, 1, 1, 0]),
    ],
)
def test_the_wheel_s_frequencies_match_its_weights(preferences, sharpness, weights):
    agents = society(agents=40_000, strategies=STRATEGIES[:4], sharpness=sharpness)
    agents.preferences[:] = preferences
    agents.act()
    counts = np.bincount(agents.arrays.active, minlength=4)
    assert counts / 40_000 == pytest.approx(np.divide(weights, sum(weights)), abs=0.008)
    assert not counts[np.equal(weights, 0)].any()


@given(
    groups=st.sampled_from([(6, 1), (6, 3), (8, 8)]),
    games=st.integers(1, 6),
    sharpness=st.sampled_from([0, 1, 2.5, math.inf]),
    strategies=st.lists(st.sampled_from(STRATEGIES), min_size=1, unique=True),
    readings=st.fixed_dictionaries(
        {"carry_over": st.booleans(), "decay_all": st.booleans(), "start_level": st.sampled_from([0, 0.3])}
        | {
            "challenge_rule": st.sampled_from(["formula", "prose"]),
            "first_preference": st.sampled_from([0, 100]),
        }
    ),
    seed=st.integers(0, 2**32 - 1),
)
def test_the_kernel_agrees_with_the_literal_model(groups, games, sharpness, strategies, readings, seed):
    settings = {
        "agents": groups[0],
        "group_size": groups[1],
        "cheat_rate": 0.3,
        "short_change_rate": 0.4,
        **readings,
    }
    compiled = society(seed, games=games, sharpness=sharpness, strategies=strategies, **settings)
    literal = LiteralSociety(compiled)
    assert compiled.advance(25) == pytest.approx([literal.step() for _ in range(25)], abs=1e-12)
    np.testing.assert_allclose(compiled.preferences, literal.preferences, atol=1e-9)


def test_the_kernel_agrees_with_a_version_that_has_its_own_random_numbers():
    assert simulate(3000).cooperation[100:].mean() == pytest.approx(vectorised(600)[100:].mean(), abs=0.01)


@pytest.mark.parametrize(
    ("sharpness", "seeds", "cooperation", "tolerance", "snobs", "non_altruists"),
    [
        (1, 4, 0.232, 0.015, 0.23, 0.35),
        (10, 12, 0.78, 0.07, None, None),
        (math.inf, 12, 0.78, 0.07, 0.9, 0.04),
    ],
)
@pytest.mark.slow
def test_an_independent_implementation_s_values_hold(
    sharpness, seeds, cooperation, tolerance, snobs, non_altruists
):
    runs = [simulate(seed=seed, sharpness=sharpness, record_every=100) for seed in range(seeds)]
    assert np.mean([run.final_cooperation for run in runs]) == pytest.approx(cooperation, abs=tolerance)
    if snobs:
        late = {
            s: np.mean([row[f"prefer_{s}"] for run in runs for row in run.measures[-10:]]) for s in STRATEGIES
        }
        assert late["JS"] + late["OSC-JS"] + late["OC-JS"] == pytest.approx(snobs, abs=0.05)
        assert late["NA"] == pytest.approx(non_altruists, abs=0.03)


def test_seeded_non_altruists_start_with_nine_tenths_on_na():
    preferences = society(non_altruist_share=0.25).preferences
    assert np.isclose(preferences[:, STRATEGIES.index("NA")] / preferences.sum(axis=1), 0.9).sum() == 25


def test_ties_for_the_favourite_are_broken_evenly():
    shares = society(agents=8000, first_preference=0).measures()
    assert list(shares.values()) == pytest.approx([1 / 8] * 8, abs=0.015)


def snob(level, mean, payoff, progress, chance):
    return 0 if chance < 0.01 else mean + 0.1 * (payoff >= 0)


def test_a_user_s_function_plays_as_its_built_in_twin():
    own, built_in = (simulate(200, strategies=["FTM", strategy, "NA"]) for strategy in (snob, "OC-JS"))
    assert np.array_equal(own.cooperation, built_in.cooperation)
    assert list(own.population.measures())[:3] == ["prefer_FTM", "prefer_snob", "prefer_NA"]


def test_a_user_s_function_sees_its_level_and_progress_and_is_clipped():
    result = simulate(
        1, games=4, strategies=[lambda level, mean, payoff, progress, chance: level + 2 * progress]
    )
    assert result.cooperation[0] == (0 + 0.5 + 1 + 1) / 4


def test_a_strategy_in_a_file_survives_pickling_and_must_not_change(tmp_path):
    (tmp_path / "my rule.py").write_text("def saint(level, mean, payoff, progress, chance):\n    return 1\n")
    result = simulate(5, strategies=f"{tmp_path / 'my rule.py'}:saint")
    result.save(tmp_path / "saved")
    (tmp_path / "pickled").write_bytes(pickle.dumps(result.population))
    assert (
        python("import pickle; print(*pickle.load(open('pickled', 'rb')).advance(1))", cwd=tmp_path)
        == "1.0\n"
    )
    (tmp_path / "my rule.py").write_text("raise SystemExit('loading a saved society ran this file')")
    code = "from coop_envs.group_pd import load; s = load('saved').population; print(s.measures())\n"
    printed = python(f"{code}try: s.advance(1)\nexcept ValueError as error: print(error)", cwd=tmp_path)
    assert "'prefer_saint': 1.0" in printed
    assert "does not execute" in printed


def test_a_saved_society_goes_on_with_an_infinite_sharpness(tmp_path):
    simulate(20, sharpness=math.inf, carry_over=True).save(tmp_path / "a")
    expected = simulate(50, sharpness=math.inf, carry_over=True).cooperation[20:]
    assert np.array_equal(load(tmp_path / "a").population.advance(30), expected)


def not_a_number(level, mean, payoff, progress, chance):
    return mean / level


def raises(level, mean, payoff, progress, chance):
    raise ValueError


def forgets(level, mean, payoff, progress, chance):
    if payoff > 0:
        return 1.0
    return None


def uses_python(level, mean, payoff, progress, chance):
    return len(pickle.dumps(level))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"agents": 101}, "agents=101 does not divide into groups of group_size=10"),
        ({"sharpness": math.nan}, "sharpness=nan"),
        ({"sharpness": -1}, "sharpness=-1"),
        ({"agents": 10**6, "games": 1000}, "at most"),
        ({"strategies": []}, "must list 1 to 64"),
        ({"strategies": "JS,js"}, "two strategies are named JS"),
        ({"strategies": "TFT"}, "'TFT' is neither one of"),
        ({"strategies": "absent.py:f"}, "cannot read"),
        ({"strategies": ["JS", "FTM"], "non_altruist_share": 0.1}, "needs NA"),
        ({"strategies": [lambda mean: mean]}, "plain function of"),
        ({"strategies": ["JS", not_a_number]}, "not_a_number returned NaN"),
        ({"strategies": [raises]}, "raises .*(raised an error|must return a number)"),
        ({"strategies": [forgets]}, "forgets returned NaN"),
        ({"strategies": [uses_python]}, "uses_python must return a number, in code that numba can compile"),
    ],
)
def test_impossible_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        simulate(10, **settings)
