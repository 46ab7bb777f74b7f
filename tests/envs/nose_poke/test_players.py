import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from coop_envs import InputError
from coop_envs.agents.coding import Outputs
from coop_envs.nose_poke import Game, Hasty, Waiter, load_agent, play, save_agent
from tests.helpers import python, random_network, without


@pytest.mark.parametrize(
    ("player", "condition", "expected"),
    [
        (Waiter(), "cooperative", {"return": 40.5, "correct": 14.1, "missed": 0}),
        (Hasty(), "cooperative", {"return": 34.8, "correct": 13.7, "missed": 10.0}),
        (Hasty(), "independent", {"return": 47.0}),
    ],
)
def test_the_scripted_players_reach_their_reference_scores(player, condition, expected):
    scores = play([player] * 2, 4000, game=Game(condition=condition)).scores()
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=0.3)


@given(st.integers(1, 6), st.integers(4, 12), st.integers(1, 6), st.integers(0, 100))
def test_hasty_players_never_stall_on_any_grid(window, rows, columns, seed):
    game = Game(condition="independent", window=window, rows=rows, columns=columns)
    drinks = play([Hasty()] * 2, 5, game=game, seed=seed).totals()["drank"]
    assert drinks.min() >= 200 // (2 * (rows + columns) + 3) - 1


@given(st.integers(1, 40), st.integers(0, 100))
def test_the_compiled_network_is_the_paper_s_formula(units, seed):
    network, rng = random_network(seed, units), np.random.default_rng(seed)
    x, h, w = rng.normal(size=(3, 60)) * (rng.random((3, 60)) < 0.5), rng.random((3, units)), network.weights
    hidden = np.maximum(
        x @ w["input.weight"].T + w["input.bias"] + h @ w["recurrent.weight"].T + w["recurrent.bias"], 0
    )
    logits, values = (hidden @ w[f"{head}.weight"].T + w[f"{head}.bias"] for head in ("policy", "value"))
    for found, expected in zip(
        network.forward(x, {"hidden": h.astype(np.float32)})[:3], (logits, values[:, 0], hidden), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_actions_are_drawn_from_the_softmax():
    logits = np.array([0.0, 1, -1, 2, 0.5])
    counts = np.bincount(Outputs(5).sample(np.tile(logits, (50_000, 1)), np.random.default_rng(0)))
    assert counts / 50_000 == pytest.approx(special.softmax(logits), abs=0.01)


def test_an_agent_s_memory_is_its_own_and_ends_with_the_episode():
    agent, game = random_network(), Game(condition="independent", see_partner=False)
    partners = (agent, random_network(1), agent)
    alone = [play([agent, partner], 4, game=game).actions[..., 0] for partner in partners]
    assert np.array_equal(alone[0], alone[1])
    assert np.array_equal(alone[0], alone[2])


def test_an_agent_refuses_another_grid_and_wrong_shapes():
    with pytest.raises(
        InputError, match="trained with rows=8, columns=4, and cannot play with rows=7, columns=5"
    ):
        play([random_network()] * 2, game=Game(rows=7, columns=5))
    with pytest.raises(InputError, match="takes 60 inputs"):
        random_network().forward(np.zeros((2, 61)), {"hidden": np.zeros((2, 16))})


def test_a_saved_agent_plays_the_same_in_a_process_without_torch_or_ray(tmp_path):
    save_agent(random_network(), tmp_path / "a.safetensors")
    code = (
        "from coop_envs.nose_poke import *; print(play([load_agent('a.safetensors')] * 2).scores()['return'])"
    )
    assert (
        float(python(without("torch", "ray") + code, cwd=tmp_path))
        == play([random_network()] * 2).scores()["return"]
    )


@pytest.mark.parametrize(
    ("tensors", "metadata", "cause"),
    [
        ({}, {"format_version": "2"}, "format_version 2"),
        ({}, {"rows": "x"}, "rows and columns"),
        ({}, {"rows": "9"}, "input.weight has shape"),
        ({"policy.weight": np.zeros((4, 16), np.float32)}, {}, "policy.weight has shape"),
        ({"value.bias": np.full(1, np.nan, np.float32)}, {}, "not finite"),
        ({"extra": np.zeros(1)}, {}, "extra is not one of an agent"),
    ],
)
def test_a_wrong_agent_file_is_refused(tmp_path, tensors, metadata, cause):
    metadata = {"format_version": "1", "rows": "8", "columns": "4", **metadata}
    safetensors.numpy.save_file({**random_network().weights, **tensors}, tmp_path / "a", metadata)
    with pytest.raises(InputError, match=cause):
        load_agent(tmp_path / "a")


def test_a_truncated_file_and_a_pickle_are_refused(tmp_path):
    save_agent(random_network(), tmp_path / "a")
    makes_a_folder = f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode()
    for content in ((tmp_path / "a").read_bytes()[:-9], b"", makes_a_folder):
        (tmp_path / "b").write_bytes(content)
        with pytest.raises(InputError, match="truncated, or is not a safetensors file"):
            load_agent(tmp_path / "b")
    assert not (tmp_path / "ran").exists()
