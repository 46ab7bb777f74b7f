import signal
import subprocess
import sys
import tracemalloc

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coop_envs import InputError
from coop_envs.lattice_pd import Lattice, load, simulate
from coop_envs.running.recipes import resolve
from coop_envs.wrappers.parallel import parallel_env
from tests.reference.lattice_pd import LiteralLattice, torus, vectorised

MIXINGS = ["structural", "probabilistic", "adaptive"]


def lattice(seed=0, **settings):
    game, players, _ = resolve("lattice-pd", settings)
    return Lattice(game, players, seed)


def test_payoffs_and_observations_worked_by_hand():
    env = parallel_env("lattice-pd", size=3, b=0.2)
    env.reset(seed=0)
    observations, rewards, *_ = env.step(dict(zip(env.agents, [1, 0, 1, 0, 1, 0, 1, 0, 0], strict=True)))
    # Player 0 cooperates beside two cooperators, both across an edge. Player 1 defects beside three.
    assert [observations[f"agent_{i}"] for i in (0, 1, 4, 8)] == [5, 6, 1, 4]
    assert [rewards[f"agent_{i}"] for i in (0, 1, 4, 8)] == pytest.approx([2 - 0.4, 3 * 1.2, -0.8, 2 * 1.2])


def test_any_payoff_matrix_on_a_graph_worked_by_hand():
    star = nx.Graph([("hub", "a"), ("hub", "b"), ("hub", "c")])
    env = parallel_env("lattice-pd", graph=star, reward=3, sucker=1, temptation=5, punishment=-2)
    env.reset(seed=0)
    observations, rewards, *_ = env.step(dict(zip(env.agents, [0, 1, 1, 0], strict=True)))
    assert (list(observations.values()), list(rewards.values())) == ([4, 1, 1, 0], [5 + 5 - 2, 1, 1, -2])
    assert env.observation_space("agent_3").n == 8


@pytest.mark.parametrize(("mixing", "tft_learns"), list(zip(MIXINGS, [False, True, True], strict=True)))
def test_an_update_worked_by_hand(mixing, tft_learns):
    pair = lattice(graph=[(0, 1)], mixing=mixing, tft_share=0)
    pair = pair if tft_learns else lattice(graph=[(0, 1)], q_learners=1)
    learner = int(pair.learners[0])
    pair.q_tables[:] = [[0.5, 0.25], [0, 0], [1, 2], [0, 0]]
    pair.begin([0, 0])
    played = np.array([1, 2])[[learner, 1 - learner]]  # the learner cooperated, and the other defected
    pair.learn(played, np.array([-0.1, 1.1])[[learner, 1 - learner]])
    assert pair.q_table(learner)[0] == pytest.approx([0.5, 0.25 + 0.1 * (-0.1 + 0.9 * 0 - 0.25)])
    assert pair.q_table(1 - learner)[0] == pytest.approx(
        [0.5 + tft_learns * 0.1 * (1.1 + 0.9 * 2 - 0.5), 0.25]
    )


def test_an_adaptive_player_switches_only_when_strictly_worse_off():
    players = lattice(graph=[(0, 1), (1, 2)], mixing="adaptive", tft_share=0)
    players.begin([0, 0, 0])
    players.learn(np.zeros(3, int), [-0.01, 0, 0.01])
    players.act()
    assert players.tft.tolist() == [True, False, False]


@given(
    mixing=st.sampled_from(MIXINGS),
    shape=st.sampled_from([3, 4, 7, "irregular", "ring"]),
    tft_share=st.sampled_from([0, 0.3, 0.5, 1]),
    epsilon=st.sampled_from([0, 0.01, 0.4, 1]),
    payoffs=st.sampled_from([{}, {"b": 1 / 3}, {"sucker": 0.3, "temptation": 1.7, "punishment": 0.1}]),
    seed=st.integers(0, 2**32 - 1),
)
def test_the_kernel_agrees_with_the_literal_model(mixing, shape, tft_share, epsilon, payoffs, seed):
    if isinstance(shape, int):
        place, neighbours = {"size": shape}, torus(shape)
    else:
        graph = nx.barabasi_albert_graph(15, 2, seed=seed) if shape == "irregular" else nx.cycle_graph(7)
        place, neighbours = {"graph": graph}, [list(graph[node]) for node in graph]
    compiled = lattice(seed, mixing=mixing, tft_share=tft_share, epsilon=epsilon, **place, **payoffs)
    literal = LiteralLattice(compiled, neighbours)
    assert compiled.advance(60).tolist() == [literal.step() for _ in range(60)]
    for player, table in enumerate(literal.q):
        np.testing.assert_allclose(compiled.q_table(player), table, atol=1e-12)


def test_the_kernel_agrees_with_a_version_that_has_its_own_random_numbers():
    ours = np.mean(
        [simulate(1500, seed, size=30, mixing="adaptive").cooperation for seed in range(4)], axis=0
    )
    theirs = np.mean([vectorised(1500, "adaptive", size=30, seed=seed) for seed in range(4)], axis=0)
    assert ours.reshape(5, -1).mean(axis=1) == pytest.approx(theirs.reshape(5, -1).mean(axis=1), abs=0.06)


@pytest.mark.parametrize(
    ("mixing", "tft_share", "steps", "expected", "tolerance"),
    [
        ("structural", 0, 10_000, 0.50, 0.04),
        ("structural", 0, 100_000, 0.41, 0.04),
        ("structural", 0.3, 100_000, 0.61, 0.05),
        ("structural", 0.5, 100_000, 0.73, 0.04),
        ("structural", 0.9, 100_000, 0.88, 0.03),
        ("probabilistic", 0.3, 10_000, 0.978, 0.02),
        ("probabilistic", 0.5, 10_000, 0.992, 0.01),
        ("adaptive", 0.5, 10_000, 0.995, 0.01),
    ],
)
@pytest.mark.slow
def test_an_independent_implementation_s_values_hold(mixing, tft_share, steps, expected, tolerance):
    runs = [simulate(steps, seed, size=50, mixing=mixing, tft_share=tft_share) for seed in range(4)]
    assert np.mean([run.final_cooperation for run in runs]) == pytest.approx(expected, abs=tolerance)


def test_an_exact_number_of_learners():
    assert (~simulate(5, size=20, q_learners=3).population.tft).sum() == 3


def test_a_torus_given_as_a_graph_plays_the_same():
    graph = nx.grid_2d_graph(5, 5, periodic=True)
    assert np.array_equal(simulate(300, graph=graph).cooperation, simulate(300, size=5).cooperation)


def test_pair_measures_worked_by_hand():
    chain = lattice(graph=[(0, 1), (1, 2), (2, 3)])
    chain.arrays.modes[:] = [0, 0, 1, 1]
    chain.begin([2, 3, 5, 3])
    names = ("tft_share", *(f"cooperation_{kind}" for kind in ("q", "tft", "q_q", "q_tft", "tft_tft")))
    assert chain.measures() == dict(zip(names, [0.5, 0.5, 1, 0.5, 1, 1], strict=True)) | {
        "payoff_q": pytest.approx((1.1 + 0.9) / 2),
        "payoff_tft": pytest.approx((2 + 1) / 2),
        "unlike_neighbours": 1 / 3,
    }


@pytest.mark.parametrize("mixing", MIXINGS)
def test_recording_saving_and_going_on_change_no_number(tmp_path, mixing):
    whole, first = (
        simulate(300, 5, size=6, mixing=mixing),
        simulate(200, 5, size=6, mixing=mixing, record_every=64),
    )
    assert [row["step"] for row in first.measures] == [64, 128, 192, 200]
    first.save(tmp_path / "a")
    loaded = load(tmp_path / "a")
    assert np.array_equal(np.r_[loaded.cooperation, loaded.population.advance(100)], whole.cooperation)


def test_an_observation_that_is_no_index_never_reaches_compiled_code():
    players = lattice(size=3)
    for bad in (np.full(9, 10), np.full(9, -1), np.zeros(8, int), np.zeros(9)):
        with pytest.raises(InputError, match="observation"):
            players.learn(bad, np.zeros(9))
        with pytest.raises(InputError, match="observation"):
            players.set_state({**players.get_state(), "observations": bad})


def test_memory_grows_with_the_series_alone():
    simulate(1, size=3)
    tracemalloc.start()
    simulate(1_000_000, size=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 8e6 < peak < 8.5e6


def test_ctrl_c_stops_a_run_that_would_take_days():
    code = """from coop_envs.lattice_pd import simulate
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell would have it ignored
simulate(1)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
simulate(10**8, size=300)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert done.returncode == -signal.SIGINT


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tft_share": 1.5}, "tft_share=1.5"),
        ({"size": 10**6}, "size=1000000"),
        ({"size": 2}, "size=2"),
        ({"steps": 0}, "steps=0"),
        ({"gamma": 1}, "gamma=1"),
        ({"seed": -1}, "seed must be"),
        ({"max_cycles": 200}, "max_cycles applies under RLlib alone"),
        ({"q_learners": 3, "tft_share": 0.5}, "q_learners takes the place of tft_share"),
        ({"q_learners": 3, "mixing": "adaptive"}, "needs mixing=structural"),
        ({"q_learners": 10, "size": 3}, "more than the 9 players"),
        ({"sucker": 0, "temptation": 2, "b": 0.3}, "b has no effect"),
        ({"graph": nx.path_graph(3), "size": 100}, "graph takes the place of size"),
        ({"graph": nx.Graph({"a": ["b"], "hermit": []})}, "'hermit' is isolated"),
        ({"graph": [(0, 2)]}, "node 1 is isolated"),
        ({"graph": nx.Graph([(0, 1), (1, 1)])}, "its own neighbour"),
        ({"graph": nx.DiGraph([(0, 1)])}, "is directed"),
        ({"graph": nx.MultiGraph([(0, 1), (0, 1)])}, "parallel edges"),
        ({"graph": nx.Graph()}, "no edges"),
        ({"graph": "absent.txt"}, "cannot be read"),
    ],
)
def test_impossible_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**settings)


def test_a_size_beyond_this_machine_s_memory_is_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 8e9}))
    with pytest.raises(InputError, match="size=9000 needs about 24 GB"):
        simulate(size=9000)


def test_a_blinking_chequerboard_is_told_from_a_true_half():
    blinking = simulate(10_000, size=12, mixing="probabilistic", tft_share=0.65, b=0.15)
    tossing = simulate(100, size=30, tft_share=0, epsilon=1)
    assert [blinking.final_cooperation, tossing.final_cooperation] == pytest.approx([0.5, 0.5], abs=0.01)
    assert blinking.population.measures()["unlike_neighbours"] > 0.95
    assert tossing.population.measures()["unlike_neighbours"] == pytest.approx(0.5, abs=0.05)


def test_saving_keeps_the_measures_though_rows_differ_in_their_names(tmp_path):
    result = simulate(60, size=3, mixing="probabilistic", tft_share=0.9, record_every=1)
    assert len({tuple(row) for row in result.measures}) > 1
    result.save(tmp_path / "a")
    measures = load(tmp_path / "a").measures
    assert measures == result.measures
    assert isinstance(measures[0]["step"], int)
