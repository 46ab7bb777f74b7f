"""More strategies, named parameters, neighbours' memories, imitated rules and death-birth, against literal models."""

import functools
import math
import re
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pettingzoo
import pytest

from coop_envs import InputError, make_scenario
from coop_envs.lattice_pd import Lattice, Rule, load, passes, simulate
from coop_envs.running.recipes import resolve
from coop_envs.user_code.compiling import lasting_digest
from tests.reference.lattice_pd import LiteralLattice, splitmix, uniform

LONERS = "0 1.5 0.3/0 1 0.3/0.3 0.3 0.3"
GRAPH = nx.barabasi_albert_graph(30, 2, seed=1)
UPDATINGS = ["synchronous", "asynchronous"]


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """The rules of the manual, as FILE.py:NAME by name."""
    folder = tmp_path_factory.mktemp("rules")
    page = (Path(__file__).parents[3] / "docs" / "your-own-rule.md").read_text()
    for name, code in re.findall(r"```python (\w+)\.py\n(.*?)```", page, re.DOTALL):
        (folder / f"{name}.py").write_text(code)
    return {file.stem: f"{file}:{file.stem}" for file in folder.iterdir()}


class Literal(LiteralLattice):
    def __init__(self, start, neighbours):
        super().__init__(start, neighbours)
        self.given = start.players.parameter_values
        self.scores = [1.0] * start.size

    def neighbour(self, player, chance):
        return self.neighbours[player][int(chance * len(self.neighbours[player]))]

    def step(self):
        self.earlier_modes = list(self.modes) if self.settings.updating == "synchronous" else self.modes
        return super().step()

    def choose(self, player, counter):
        if self.settings.mixing == "imitation":
            other = self.neighbour(player, (splitmix(self.key, counter) >> 32) / 2**32)
            lead = (self.payoff(player) - self.payoff(other)) / self.settings.temperature
            if uniform(splitmix(self.key, -4), counter) < 1 / (1 + math.exp(lead)):
                self.modes[player] = self.earlier_modes[other]
        return super().choose(player, counter)

    def learn(self, player, before):
        self.scores[player] += self.given.get("fading", 0.25) * (self.actions[player] - self.scores[player])

    def tit_for_tat(self, player, chance, counter):
        return self.actions[self.neighbour(player, chance)]

    def reputation(self, player, chance, counter):
        scores = [self.scores[other] for other in self.neighbours[player]]
        return int(sum(scores) >= self.given["standard"] * len(scores))

    def proportional(self, player, chance, counter):
        other = self.neighbour(player, chance)
        degree = max(len(self.neighbours[player]), len(self.neighbours[other]))
        copying = (self.payoff(other) - self.payoff(player)) / (self.given["spread"] * degree)
        return self.actions[
            other if uniform(splitmix(splitmix(self.key, -3), 0), counter) < copying else player
        ]

    def death_birth(self, player, chance, counter):
        w = self.given["selection"]
        ends = np.cumsum([1 - w + w * self.payoff(other) for other in self.neighbours[player]])
        return self.actions[self.neighbours[player][np.searchsorted(ends / ends[-1], chance, "right")]]


def start(seed=0, **settings):
    game, players, _ = resolve("lattice-pd", settings)
    return Lattice(game, players, seed)


def assert_literal(**settings):
    compiled = start(graph=GRAPH, action_noise=0.1, **settings)
    literal = Literal(compiled, [GRAPH[node] for node in GRAPH])
    for _ in range(15):
        assert compiled.advance(1)[0] == literal.step()
        assert compiled.actions.tolist() == literal.actions
        assert compiled.modes.tolist() == literal.modes
    assert compiled.arrays.payoffs == pytest.approx(list(map(literal.payoff, literal.everyone)))
    assert compiled.arrays.observations.tolist() == list(map(literal.state, literal.everyone))


@pytest.mark.parametrize("updating", UPDATINGS)
def test_loners_follow_the_literal_model(updating):
    rules = ["fermi", "tit_for_tat"]
    assert_literal(table=LONERS, rules=rules, updating=updating)
    assert_literal(table=LONERS, rules=rules, updating=updating, self_play=True, average_payoffs=True)


def test_loners_keep_cooperators_alive():
    """Szabo and Hauert (2002): all three coexist at a temptation at which cooperators alone die out."""
    settings = {"size": 50, "rules": "fermi", "updating": "asynchronous"}
    assert np.bincount(simulate(300, table=LONERS, **settings).population.actions).min() > 100
    assert simulate(300, table="0 1.5/0 1", **settings).cooperation[-1] == 0


@pytest.mark.parametrize("updating", UPDATINGS)
def test_the_manual_s_rules_follow_their_literal_models(manual, updating):
    assert_literal(rules=manual["proportional"], spread=1.2, updating=updating)
    assert_literal(rules=manual["reputation"], standard=0.77, fading=0.4, updating=updating)
    rules = [manual["reputation"], "cooperate", "defect"]
    assert_literal(rules=rules, standard=0.6, mixing="imitation", temperature=3, updating=updating)


def test_hubs_keep_cooperation_alive(manual):
    """Santos and Pacheco (2005): cooperators dominate a scale-free graph, and all but vanish from a regular one."""
    settings = {"rules": manual["proportional"], "sucker": 0, "temptation": 1.4, "spread": 1.4}
    assert simulate(5000, graph="barabasi_albert", **settings).final_cooperation > 0.9
    assert simulate(5000, graph="random_regular", **settings).final_cooperation < 0.1


@pytest.mark.parametrize("table", ["0 5/-1 4", LONERS])
def test_death_birth_follows_the_literal_model(table):
    assert_literal(table=table, rules="death_birth", selection=0.05, updating="asynchronous")


def test_a_table_of_two_is_the_usual_game():
    tabled = simulate(50, size=5, table=[[0, 1.1], [-0.1, 1]])
    assert np.array_equal(tabled.cooperation, simulate(50, size=5).cooperation)


def test_the_best_is_imitated_with_ties_between_strategies_broken_evenly():
    settings = {"graph": nx.star_graph(3), "rules": "imitate_best", "start": [0, 1, 2, 3]}
    table = "0 0 0 0/2 0 0 0/2 0 0 0/1 0 0 0"
    ends = Counter(
        tuple(simulate(1, seed, table=table, **settings).population.actions) for seed in range(100)
    )
    assert set(ends) == {(1, 1, 2, 3), (2, 1, 2, 3)}
    assert min(ends.values()) > 30


def test_shares_place_the_strategies():
    actions = start(size=50, table=LONERS, rules="fermi", start="0.2,0,0.8").actions
    assert np.bincount(actions) / 2500 == pytest.approx([0.2, 0, 0.8], abs=0.03)


def test_an_environment_shows_each_strategy_s_count():
    env = pettingzoo.make("parallel", "coop/LatticePD-v0", graph=nx.star_graph(3), table=LONERS)
    env.reset(seed=0)
    observations, rewards, *_ = env.step(dict(zip(env.agents, [0, 1, 2, 2], strict=True)))
    assert observations["agent_0"].tolist() == [0, 0, 1, 2]
    assert observations["agent_3"].tolist() == [2, 1, 0, 0]
    assert env.observation_space("agent_0").contains(observations["agent_0"])
    assert list(rewards.values()) == pytest.approx([2.1, 0, 0.3, 0.3])
    assert env.state().tolist() == [0, 1, 2, 2]


def test_a_background_imitates_a_third_strategy():
    env = make_scenario(
        "lattice-pd", "tit_for_tat", rules="tit_for_tat", graph=nx.star_graph(3), table=LONERS, start=[1] * 4
    )
    env.reset(seed=0)
    seen = [env.step({"agent_0": 2})[0]["agent_0"].tolist() for _ in range(2)]
    assert seen == [[2, 0, 3, 0], [2, 0, 0, 3]]


def test_three_strategies_and_parameters_are_stored_and_play_on(tmp_path):
    settings = {
        "size": 6,
        "table": LONERS,
        "rules": "death_birth",
        "selection": 0.5,
        "updating": "asynchronous",
    }
    simulate(3, **settings).save(tmp_path / "run")
    assert np.array_equal(
        load(tmp_path / "run").population.advance(5), simulate(8, **settings).cooperation[3:]
    )


def test_a_stored_parameter_opens_without_its_rule(manual, tmp_path):
    simulate(1, size=3, rules=manual["proportional"], spread=2).save(tmp_path / "run")
    assert load(tmp_path / "run").population.players.as_json()["spread"] == 2


def gossip(me, scale=1, extra=(0.0,), *, shift=0.0):
    heard = me.neighbour_recall(0, 0)
    me.remember(0, heard * scale + extra[0] + shift)
    me.remember(1, 10 * me.rule + me.neighbour_rule(0))
    return 1


def test_players_who_update_at_once_read_the_earlier_memory():
    players = start(
        graph=nx.path_graph(3), rules=["defect", gossip], start_rules=[0, 1, 1], scale=2, shift=0.5
    )
    players.memory("gossip")[:, 0] = 1, 2, 3
    players.advance(1)
    assert players.memory("gossip")[:, :2].tolist() == [[4.5, 1], [2.5, 10], [4.5, 11]]


def test_a_new_value_of_a_parameter_compiles_nothing():
    simulate(1, size=3, rules=gossip)
    compiled = len(passes._COMPILED)
    assert simulate(1, size=3, rules=gossip, shift=7).population.memory("gossip")[0, 0] == 7
    env = make_scenario("lattice-pd", "tit_for_tat", size=3, rules=gossip, shift=7)
    env.reset(seed=0)
    assert len(passes._COMPILED) == compiled


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"table": LONERS}, "q_learning knows two actions"),
        ({"table": LONERS, "rules": "win_stay_lose_shift"}, "win_stay_lose_shift knows two actions"),
        ({"table": LONERS, "game": "public_goods"}, "table has no effect with game=public_goods"),
        ({"table": LONERS, "b": 0.5}, "b has no effect when table"),
        ({"table": LONERS, "start": 0.3}, "each of the 3 strategies"),
        ({"table": LONERS, "start": [0.5, 0.5]}, "2 shares for 3"),
        ({"table": LONERS, "start": [3] * 9}, "0 to 2"),
        ({"table": "1 2 3/4 5 6"}, "must be square"),
        ({"rules": "death_birth"}, "updating=asynchronous"),
        ({"rules": "death_birth", "updating": "asynchronous", "selection": 2}, "from 0 to 1"),
        ({"rules": "death_birth", "updating": "asynchronous", "selection": 0.8}, "below 0.714"),
        ({"selection": 0.5}, "selection has no effect"),
        ({"rules": gossip, "scale": 0.5}, "scale must be a whole number"),
        ({"rules": gossip, "shift": "far"}, "shift must be one finite number"),
        ({"rules": gossip, "extra": 1}, "extra"),
        ({"rules": functools.partial(gossip, shift=1.0), "shift": 2}, "shift"),
    ],
)
def test_what_cannot_be_played_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        simulate(1, size=3, **settings)


SOURCE = """
import math
import numba
import numpy as np
LIMIT = 2
WEIGHTS = np.array([1.0, 2.0])
@numba.njit
def helper(x, power=1):
    return 0 if x < 1 else x * math.floor(WEIGHTS[0]) ** power
def rule(me):
    me.remember(0, helper(LIMIT, 1))
    return 1
"""


def defined(source):
    namespace = {"__name__": "mine"}
    exec(source, namespace)
    return namespace["rule"]


def test_a_digest_follows_all_that_a_rule_reads():
    edits = [
        ("LIMIT = 2", "LIMIT = 2.0"),
        ("[1.0,", "[3.0,"),
        ("floor", "ceil"),
        ("x < 1", "x < 2"),
        ("=1)", "=2)"),
    ]
    digests = {lasting_digest(defined(SOURCE.replace(*edit))) for edit in edits}
    assert lasting_digest(defined(SOURCE)) == lasting_digest(defined("\n\n" + SOURCE))
    assert len(digests - {None, lasting_digest(defined(SOURCE))}) == len(edits)
    assert lasting_digest(defined(SOURCE + "class LIMIT: pass")) is None
    assert lasting_digest(defined(SOURCE.replace("x * math", "helper(x - 1) + math"))) is None


def test_a_rule_comes_from_the_disk_unless_it_was_edited(monkeypatch):
    monkeypatch.setattr(passes, "_COMPILED", {})
    kept = []
    for _ in range(2):
        kept.append(dict(passes._COMPILED))
        passes._COMPILED.clear()
        for source, expected in ((SOURCE, 2), (SOURCE.replace("x * math", "2 * x * math"), 4)):
            assert simulate(1, size=3, rules=defined(source)).population.memory("rule")[0, 0] == expected
    assert [entry.cache_hits for entry in passes._COMPILED.values()] == [1, 1]


def test_a_refused_rule_is_refused_again():
    for _ in range(2):
        with pytest.raises(InputError, match="returns something from learn"):
            simulate(1, size=3, rules=Rule(gossip, lambda me: 1))


def test_a_rule_plays_the_same_once_it_is_inlined(manual, monkeypatch):
    settings = {"size": 5, "rules": manual["reputation"], "fading": 0.5, "action_noise": 0.2}
    by_address = simulate(20, updating="asynchronous", **settings).cooperation
    monkeypatch.setattr(passes, "UPDATES_BEFORE_INLINING", 0)
    assert np.array_equal(simulate(20, updating="asynchronous", **settings).cooperation, by_address)
