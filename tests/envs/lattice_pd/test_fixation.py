import json
import math

import networkx as nx
import numpy as np
import pytest

from coop_envs import lattice_pd
from coop_envs.core.errors import InputError
from coop_envs.lattice_pd import Lattice, Rule, fixation, simulate
from coop_envs.lattice_pd.settings import Players

ASYNC = {"updating": "asynchronous"}
# The donation game [[2, -1], [3, 0]] among ten players who all meet, at a selection of 0.5.
COMPLETE = {"graph": nx.complete_graph(10), "table": "0 3/-1 2", "average_payoffs": True, "temperature": 2}
FERMI_FIXATION = math.expm1(2 / 3) / math.expm1(20 / 3)


def assert_near(found, exact):
    assert found.unabsorbed == found.mixed == 0
    assert abs(found.probability - exact) < 3.5 * math.sqrt(exact * (1 - exact) / found.trials)


def test_death_birth_on_a_cycle_has_the_exact_chains_probability():
    cycle = {"graph": nx.cycle_graph(10), "table": "0 5/-1 4", "selection": 0.1}
    assert_near(fixation(100_000, rules="death_birth", **cycle, **ASYNC), 0.1493597703)


@pytest.mark.parametrize(("node", "exact"), [(0, 1 / 2), (3, 1 / 8), (None, 1 / 5)])
def test_neutral_death_birth_on_a_star_goes_by_degree(node, exact):
    star = {"graph": nx.star_graph(4), "start_node": node, "selection": 0}
    assert_near(fixation(40_000, rules="death_birth", **star, **ASYNC), exact)


def test_fermi_on_the_complete_graph_has_the_exact_probability_and_time():
    found = fixation(300_000, **COMPLETE, **ASYNC)
    assert_near(found, FERMI_FIXATION)
    # A defector earns 4/3 more than a cooperator, however many there are of each.
    chain = np.zeros((11, 11))
    for count in range(1, 10):
        meeting = count * (10 - count) / 90
        up = meeting / (1 + math.exp(2 / 3))
        chain[count, count - 1 : count + 2] = meeting - up, 1 - meeting, up
    waiting = np.linalg.inv(np.eye(9) - np.linalg.matrix_power(chain[1:10, 1:10], 10))
    assert found.absorption_time == pytest.approx(waiting[0].sum(), rel=0.01)
    fixing = np.expm1(np.arange(1, 10) * 2 / 3) / math.expm1(20 / 3)
    low, high = found.time_interval
    assert abs(found.time - waiting[0] @ fixing / fixing[0]) < high - low


def test_a_third_strategy_and_an_imitated_rule_fix_as_the_same_defector_does():
    exact = math.expm1(-2 / 3) / math.expm1(-20 / 3)
    three = COMPLETE | {"table": "9 9 9/9 2 -1/9 3 0"}
    assert_near(fixation(20_000, mutant=2, resident="cooperate", **three, **ASYNC), exact)
    assert_near(fixation(20_000, rules="cooperate,defect", mixing="imitation", **COMPLETE, **ASYNC), exact)


def test_unabsorbed_and_frozen_trials_are_counted():
    cut = fixation(500, size=5, mutant="defect", steps=8, **ASYNC)
    assert cut.unabsorbed > 50
    assert cut.interval[0] < cut.probability < (cut.fixed + cut.unabsorbed) / 500 <= cut.interval[1]
    assert f"{cut.unabsorbed} of 500 trials were not absorbed" in cut.notes[0]
    apart = nx.disjoint_union(nx.cycle_graph(4), nx.cycle_graph(4))
    frozen = fixation(500, graph=apart, mutant="defect", **ASYNC)
    assert (frozen.fixed, frozen.unabsorbed, frozen.time) == (0, 0, None)
    assert frozen.mixed > 100
    assert "2 components, of which the largest has 4 of the 8 nodes" in frozen.notes[0]
    assert "cannot take over" in frozen.notes[1]
    from_half = fixation(50, graph=apart, mutant="defect", start=0.5, **ASYNC)
    assert from_half.fixed > 0
    assert len(from_half.notes) == 1


def test_trials_do_not_depend_on_how_often_compiled_code_returns(monkeypatch):
    whole = fixation(200, size=5, mutant="defect", **ASYNC)
    monkeypatch.setattr("coop_envs.lattice_pd.trials.MOVES_PER_CALL", 75)
    assert np.array_equal(fixation(200, size=5, mutant="defect", **ASYNC).times, whole.times)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"action_noise": 0.01}, "action_noise"),
        ({"rules": "q_learning"}, "never end"),
        ({"rules": [lambda me: me.action]}, "imitates=True"),
        ({"trials": 10**9}, "trials must be"),
        ({"trials": 10**8, "size": 1000}, "at most 100,000"),
        ({"mutant": "defect", "resident": 0}, "both defect"),
        ({"mutant": "loner"}, "loner"),
        ({"start": 0.3, "resident": 0}, "no effect"),
        ({"rules": "defect,fermi", "mixing": "imitation", "start": "single_cooperator"}, "cannot place"),
        ({"rules": "defect,cooperate", "mixing": "imitation", "start": 0.3}, "cannot place"),
        ({"table": "0 0 0/0 1 0/2 2 2", "mutant": 2, "start": "single_cooperator"}, "gives no player"),
        ({"rules": "defect,cooperate", "mixing": "imitation", "start_rules": [0] * 25}, "gives no player"),
    ],
)
def test_trials_that_cannot_be_played_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        fixation(**{"size": 5} | settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": "fermi", "b": 0.3, **ASYNC},
        {"rules": "fermi", "table": "0 0 0/0 1 0/2 2 2"},
        {"rules": "imitate_best", "start": "single_defector", "b": 0.01},
        {"rules": "fermi,defect", "b": 0.3},
        {"rules": "cooperate,defect", "mixing": "imitation"},
    ],
)
def test_an_absorbed_run_reports_what_playing_on_gives(settings, monkeypatch, tmp_path):
    stopped = simulate(300, size=7, record_every=7, **settings)
    assert 0 < stopped.absorbed_at < 300
    assert simulate(stopped.absorbed_at, size=7, **settings).absorbed_at == stopped.absorbed_at
    stopped.save(tmp_path / "run")
    assert lattice_pd.load(tmp_path / "run").summary() == stopped.summary()
    monkeypatch.setattr(Lattice, "_watch", lambda self: None)
    played = simulate(300, size=7, record_every=7, **settings)
    assert np.array_equal(stopped.cooperation, played.cooperation)
    assert stopped.measures == played.measures


def copying(me):
    return me.neighbour_action(int(me.chance * me.degree))


def test_only_a_run_that_cannot_change_stops():
    defectors = {"steps": 20, "size": 4, "start": 0.0}
    for settings in ({"rules": "fermi", "action_noise": 1e-9}, {}, {"rules": [copying]}):
        assert simulate(**defectors, **settings).absorbed_at is None
    assert simulate(**defectors, rules=[Rule(copying, imitates=True)]).absorbed_at == 0


def test_measures_have_payoffs_by_rule_and_shares_by_strategy():
    lattice = simulate(2, size=20, rules="fermi,tit_for_tat", table="0 1 2/3 1 0/1 2 1").population
    measures = lattice.measures()
    assert measures["payoff_tft"] == pytest.approx(lattice.arrays.payoffs[lattice.tft].mean())
    assert measures["playing_2"] == np.mean(lattice.actions == 2)
    grid = lattice.actions.reshape(20, 20)
    unlike = np.mean([grid != np.roll(grid, 1, axis) for axis in (0, 1)])
    assert measures["unlike_neighbours"] == pytest.approx(unlike)


@pytest.mark.parametrize(
    ("table", "reading", "warned"),
    [("1 5/0 3", "R=3, S=0, T=5 and P=1", False), ("3 0/5 1", "R=1, S=5, T=0 and P=3", True)],
)
def test_a_table_is_echoed_and_a_reversed_dilemma_is_warned_of(table, reading, warned):
    found = fixation(5, size=3, table=table, **ASYNC)
    assert reading in found.method[-1]
    assert any('table="1 5/0 3"' in note for note in found.notes) == warned


def warm(me, temperature=0.0, b=0.0):
    return temperature > b


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rules": "fermi", "table": "0 0 0/0 1 0/2 2 2", "start": 0.5}, "each of the 3 strategies"),
        ({"rules": [warm, "fermi"], "temperature": 1}, "another name"),
        ({"rules": [warm], "b": 0.3}, "another name"),
    ],
)
def test_a_setting_that_would_be_misread_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        simulate(1, size=3, **settings)


@pytest.mark.parametrize("hub", [1, 3, "hub"])
def test_start_node_is_the_label_in_the_users_graph(hub, tmp_path):
    star = nx.Graph((leaf, hub) for leaf in ("abcde" if hub == "hub" else {*range(1, 7)} - {hub}))
    nx.write_edgelist(star, tmp_path / "star.txt")
    for graph, typed in ((star, hub), (tmp_path / "star.txt", str(hub))):
        found = fixation(4000, graph=graph, start_node=typed, rules="death_birth", selection=0, **ASYNC)
        assert_near(found, 1 / 2)
        assert np.array_equal(fixation(4000, **json.loads(json.dumps(found.settings))).times, found.times)
    with pytest.raises(InputError, match="start_node=0: the graph has no such node"):
        fixation(graph=star, start_node=0)


def greedy(me, selection=0.5, b=2):
    return me.action


def test_the_settings_of_trials_have_every_parameter_and_nothing_idle():
    found = fixation(5, graph=nx.cycle_graph(4), rules="death_birth", **ASYNC)
    assert found.settings["selection"] == 0.1
    assert not {"nodes", "degree", "temperature", "synergy"} & found.settings.keys()
    assert fixation(5, size=3).settings["temperature"] == 0.1
    assert Players(rules=["death_birth", greedy], **ASYNC).all_parameter_values == {
        "selection of death_birth": 0.1,
        "selection of greedy": 0.5,
        "b of greedy": 2,
    }


def majority(me):
    return me.action if 2 * me.cooperators == me.degree else int(2 * me.cooperators > me.degree)


def test_a_users_rule_that_freezes_is_not_told_to_use_more_steps():
    domains = {"graph": nx.cycle_graph(4), "start": [0, 0, 1, 1], "rules": [Rule(majority, imitates=True)]}
    found = fixation(5, steps=20, **domains)
    assert found.unabsorbed == 5
    assert "frozen pattern" in found.notes[0]
    assert "Use more steps" not in found.notes[0]
