"""A user's rule goes through the same door as those that ship, and can do no harm."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

from coop_envs import InputError, evaluate, make_scenario
from coop_envs.lattice_pd import Rule, load, q_learning_on, simulate
from coop_envs.population import background

limit = 0


def my_choose(me):
    if me.chance < me.epsilon:
        return me.chance < me.epsilon / 2
    return me.value(me.state, 1) > me.value(me.state, 0)


def my_learn(me):
    best = max(me.value(me.state, 0), me.value(me.state, 1))
    old = me.value(me.last_state, me.action)
    me.set_value(me.last_state, me.action, old + me.alpha * (me.payoff + me.gamma * best - old))


MY_Q = Rule(my_choose, my_learn, memory=(), states="observations")


@pytest.mark.parametrize("mixing", ["structural", "adaptive"])
@pytest.mark.parametrize("rule", [MY_Q, q_learning_on(lambda me: me.state, 10)], ids=["copy", "own state"])
def test_a_copy_of_q_learning_gives_its_numbers(rule, mixing):
    own = simulate(300, size=8, rules=[rule, "tit_for_tat"], mixing=mixing)
    shipped = simulate(300, size=8, mixing=mixing)
    assert np.array_equal(own.cooperation, shipped.cooperation)
    assert np.array_equal(own.population.q_tables, shipped.population.q_tables)


def patient(me):
    me.remember(0, me.recall(0) + 1)
    return me.recall(0) <= limit


def test_a_rule_keeps_its_memory_and_follows_what_it_reads():
    global limit
    for limit in (2, 3):
        result = simulate(5, size=3, rules=patient)
        assert result.cooperation.tolist() == [1] * limit + [0] * (5 - limit)
    assert result.population.memory("patient")[:, 0].tolist() == [5] * 9
    assert simulate(5, size=3, rules=Rule(patient, memory=(2,))).cooperation.tolist() == [1, 0, 0, 0, 0]


def toss():
    return np.random.random() < 0.5


def two_back(me):
    me.remember(0, me.recall(0) * me.gamma)
    return 1 - me.last_state % 2


def test_a_stored_rule_still_knows_its_last_state_and_its_infinities():
    settings = {"size": 3, "start": 1, "rules": Rule(two_back, memory=(-np.inf,))}
    assert simulate(7, **settings).cooperation.tolist() == [0, 0, 1, 1, 0, 0, 1]
    restored = simulate(4, **settings).population
    restored.set_state(simulate(1, **settings).population.get_state())
    assert copy.deepcopy(restored).advance(6).tolist() == [0, 1, 1, 0, 0, 1]
    assert (restored.memory("two_back") == -np.inf).all()


def test_a_memory_that_turns_nan_is_refused_by_name():
    settings = {"size": 3, "rules": Rule(two_back, memory=(np.inf,)), "gamma": 0}
    for record_every in (None, 1):
        with pytest.raises(InputError, match="two_back has stored NaN"):
            simulate(2, record_every=record_every, **settings)
    env = make_scenario("lattice-pd", "structural", warm_up=0, **settings)
    env.reset(seed=0)
    with pytest.raises(InputError, match="two_back has stored NaN"):
        [env.step({"agent_0": 1}) for _ in range(60)]


@pytest.mark.parametrize("cell", [np.nan, None, "a", (1, 2)])
def test_a_memory_starts_with_numbers(cell):
    with pytest.raises(InputError, match="as numbers"):
        Rule(patient, memory=(cell,))


def test_a_setting_that_no_rule_reads_is_refused():
    with pytest.raises(InputError, match="none of the rules reads me.alpha"):
        simulate(1, size=3, rules=["fermi", patient], alpha=0.5)
    assert simulate(1, size=3, rules=["fermi", patient], temperature=1).population.players.temperature == 1


def test_start_q_fills_every_table():
    rules = ["q_learning", q_learning_on(lambda me: me.state, 10)]  # it reads alpha in a helper
    state = simulate(1, size=3, rules=rules, start_q=5, alpha=0).population.get_state()
    assert {*state["table_0"], *state["table_1"]} == {5}
    assert (simulate(1, size=3, rules=rules[1], start_q=5, alpha=0).population.q_tables == 5).all()


def stray(me):
    """`temperature` picks the mistake, so that they share one compilation."""
    mistake = me.temperature
    if mistake == 1:
        return me.neighbour_action(me.degree)
    if mistake == 2:
        return me.neighbour_payoff(-1) > 0
    if mistake == 3:
        me.remember(4, 1)
    if mistake == 4:
        me.set_value(0, 0, 1)
    if mistake == 5:
        return me.recall(0.5)
    if mistake == 5.5:
        return me.random(0.5) < 1
    if mistake == 6:
        return (0, 1)[me.degree]
    if mistake == 7:
        return None
    return np.nan if mistake == 8 else mistake - 9.5


@pytest.mark.parametrize("updating", ["synchronous", "asynchronous"])
@pytest.mark.parametrize("mistake", [1, 2, 3, 4, 5, 5.5, 6, 7, 8, 8.5, 10, 11.5, 265.5])
def test_a_rule_that_strays_is_refused_by_name(mistake, updating):
    cause = "read or wrote out of range" if mistake < 8 else "returned something other than an action"
    with pytest.raises(InputError, match=f"the rule stray {cause}.*test_own_rules.py, line"):
        simulate(1, size=3, rules=["fermi", stray], shares=[0, 1], temperature=mistake, updating=updating)


def test_a_state_out_of_range_is_refused_by_name():
    with pytest.raises(InputError, match="the rule narrow read or wrote out of range"):
        simulate(5, size=5, rules=q_learning_on(lambda me: me.state, 2, "narrow"))


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda me: "C", "<lambda> must return 0 or 1"),
        (lambda me: me.mood, "<lambda> must return 0 or 1.*mood"),
        (lambda me, you: 1, "plain function of"),
        (lambda me: toss(), "<lambda> draws from numpy.random"),
        (Rule(patient, lambda me: me.payoff), "patient returns something from learn"),
    ],
)
def test_what_is_no_rule_is_refused(rule, cause):
    with pytest.raises(InputError, match=cause):
        simulate(1, size=3, rules=[rule])


def test_a_stored_rule_runs_only_when_it_is_named_again(tmp_path):
    code = "from coop_envs.lattice_pd import q_learning_on\nmine = q_learning_on(lambda me: me.action, 2)\n"
    (tmp_path / "mine.py").write_text(code)
    settings = {"size": 4, "rules": f"fermi,{tmp_path}/mine.py:mine", "mixing": "adaptive", "start_q": 3}
    whole = simulate(30, **settings)
    first = simulate(10, **settings)
    first.save(tmp_path / "a")
    moved = (tmp_path / "mine.py").rename(tmp_path / "moved.py")
    stored = load(tmp_path / "a").population
    assert stored.measures() == first.population.measures()
    assert np.array_equal(stored.q_tables, first.population.q_tables)
    with pytest.raises(InputError, match="does not execute.*rules=FILE.py:mine"):
        stored.advance(1)
    assert np.array_equal(
        load(tmp_path / "a", rules=f"{moved}:mine").population.advance(20), whole.cooperation[10:]
    )


def test_a_copy_of_a_population_plays_by_itself():
    population = simulate(5, size=5, mixing="adaptive").population
    copies = [copy.deepcopy(population), pickle.loads(pickle.dumps(population))]
    expected = population.advance(20).tolist()
    assert [own.advance(20).tolist() for own in copies] == [expected] * 2


def test_a_rule_plays_a_scenario_s_background():
    global limit
    limit = 1
    env = make_scenario("lattice-pd", "structural", size=3, rules=[patient], warm_up=0)
    env.reset(seed=0)
    assert [env.step({"agent_0": 1})[1]["agent_0"] for _ in range(2)] == pytest.approx([4, -0.4])


@pytest.mark.parametrize(
    ("name", "given", "action"),
    [
        ("LatticePD", {"scenario": "adaptive", "size": 4}, 1),
        ("GroupPD", {"scenario": "learning_society", "games": 3}, 0.5),
    ],
)
def test_backgrounds_in_one_call_play_as_they_do_one_by_one(monkeypatch, name, given, action):
    def rewards():
        envs = gymnasium.make_vec(f"coop/{name}-v0", 3, max_cycles=7, warm_up=5, **given)
        envs.reset(seed=1)
        return np.array([envs.step(np.full(3, action))[1] for _ in range(30)])

    together = rewards()
    for kind in ("lattice_pd.simulation.Lattice", "group_pd.simulation.Society"):
        monkeypatch.setattr(f"coop_envs.{kind}.crowd", background.Crowd)
    background._WARMED.clear()
    assert np.array_equal(together, rewards())
    assert together.std() > 0


def test_a_warm_up_that_is_kept_gives_the_same_scores():
    background._WARMED.clear()
    first, second = (evaluate("lattice-pd", "tit_for_tat", 2, scenarios="adaptive") for _ in range(2))
    assert len(background._WARMED) == 2
    assert np.array_equal(first["adaptive"].returns, second["adaptive"].returns)
