"""One-hot observations change what a policy is shown, and nothing else."""

import networkx as nx
import numpy as np
import pettingzoo
import pytest

import coop_envs
from coop_envs import InputError
from coop_envs.lattice_pd.game_settings import Game
from coop_envs.lattice_pd.settings import Players
from coop_envs.lattice_pd.simulation import Lattice, simulate
from coop_envs.running.recipes import check_effects, resolve


@pytest.mark.parametrize("board", [{"size": 3}, {"graph": nx.star_graph(5), "action_noise": 0.1}])
def test_a_background_that_learns_plays_the_same_with_either_form(board):
    plain, one_hot = (
        coop_envs.make_scenario("lattice-pd", "adaptive", warm_up=20, one_hot=form, **board)
        for form in (False, True)
    )
    space = one_hot.observation_space("agent_0")
    assert space.shape == (plain.observation_space("agent_0").n,)
    plain.reset(seed=1)
    one_hot.reset(seed=1)
    for step in range(40):
        numbers, rewards, *_ = plain.step({"agent_0": step % 2})
        vectors, same_rewards, *_ = one_hot.step({"agent_0": step % 2})
        assert vectors["agent_0"] in space
        assert vectors["agent_0"].tolist() == np.eye(*space.shape)[numbers["agent_0"]].tolist()
        assert same_rewards == rewards
        assert np.array_equal(one_hot.state(), plain.state())


def test_tit_for_tat_plays_the_same_with_either_form():
    plain, one_hot = (
        coop_envs.play("lattice-pd", ["tit_for_tat"], 3, game=Game(size=3, max_cycles=9, one_hot=form))
        for form in (False, True)
    )
    assert np.array_equal(plain.rewards, one_hot.rewards)


def test_a_population_in_a_one_hot_environment_plays_as_it_does_by_itself():
    env = pettingzoo.make("parallel", "coop/LatticePD-v0", size=3, one_hot=True)
    lattice = Lattice(env.game, Players(), seed=2)
    lattice.begin(np.array([*env.reset(seed=2)[0].values()]))
    cooperation = []
    for _ in range(30):
        actions = lattice.act()
        observations, rewards, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
        vectors = np.array([*observations.values()])
        lattice.learn(vectors, np.array([*rewards.values()]))
        cooperation.append(lattice.played(actions, vectors).mean())
    assert cooperation == pytest.approx(simulate(30, seed=2, size=3).cooperation)


def test_it_is_refused_where_only_the_lattice_s_players_play():
    with pytest.raises(InputError, match="one_hot has no effect"):
        simulate(10, size=3, one_hot=True)
    run = "paper", resolve("lattice-pd", {"one_hot": True})
    with pytest.raises(InputError, match="one_hot has no effect"):
        check_effects("lattice-pd", ["one_hot"], [run])


def test_vectors_too_large_for_memory_are_refused():
    game = Game(graph="barabasi_albert", nodes=10**6, one_hot=True)
    with pytest.raises(InputError, match="one_hot with 1,000,000 players"):
        coop_envs.TASKS["lattice-pd"].rules(game, 1)
