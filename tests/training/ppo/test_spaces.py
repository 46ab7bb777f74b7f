"""PPO on games with codes, Dict observations, action masks and MultiDiscrete actions."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, MultiDiscrete

import coop_envs
from coop_envs.agents.coding import Inputs
from coop_envs.game.spaces import as_dict, as_records
from coop_training import task_config
from coop_training.ppo.networks.encoders import EmbeddingLayer, Encoder
from coop_training.ppo.networks.module_player import episode_outputs
from coop_training.ppo.networks.modules import NETWORKS
from tests.spaces_games import locks, market, masked_locks

SMALL = {"train_batch_size": 800, "minibatch_size": 200, "hidden_size": 24, "lr": 0.01, "gamma": 0.5}


def samples(space, count):
    space.seed(0)
    return np.array([as_records(space, space.sample()) for _ in range(count)])


def test_a_sum_of_embeddings_is_a_linear_layer_on_one_hot_codes():
    space = Dict(grid=MultiDiscrete([[3, 1], [5, 2]]), level=Box(0, 4, (2,)))
    seen = samples(space, 50)
    layer = EmbeddingLayer(Inputs.of(space), 7)
    found = layer(Encoder(space)({key: torch.from_numpy(part) for key, part in as_dict(seen).items()}))
    codes = seen["grid"].reshape(50, -1).T
    one_hot = np.hstack(
        [np.eye(count)[entry][:, 1:] for count, entry in zip((3, 1, 5, 2), codes, strict=True)]
    )
    expected = torch.tensor(one_hot).float() @ layer.embeddings
    expected = expected + torch.tensor(seen["level"] / 4) @ layer.weight.T + layer.bias
    torch.testing.assert_close(found, expected)
    gradients = [
        torch.autograd.grad(each.square().sum(), list(layer.parameters())) for each in (found, expected)
    ]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("task", [market, locks, coop_envs.TASKS["cleanup"]], ids=lambda task: task.name)
def test_an_agent_file_computes_what_its_module_does(task, network, tmp_path):
    _, observation, action = task.rules.spaces(task.settings())
    module = NETWORKS[network](
        observation_space=observation, action_space=action, model_config={"hidden_size": 70}
    )
    coop_envs.save_agent(module.as_network(), tmp_path / "agent.safetensors")
    agent = coop_envs.load_agent(tmp_path / "agent.safetensors")
    seen, state = samples(observation, 5), agent.first_state(1)
    for step, expected in enumerate(episode_outputs(module, seen)):
        outputs, _, _, state = agent.forward(seen[step : step + 1], state)
        np.testing.assert_allclose(outputs[0], expected, atol=1e-5)
    assert not agent.silenced([3, 69]).forward(seen, agent.first_state(5)).activity[:, [3, 69]].any()


@pytest.mark.parametrize("code", [3, -1])
def test_a_code_outside_its_space_is_refused(code):
    _, observation, action = locks.rules.spaces(locks.settings())
    agent = NETWORKS["mlp"](observation_space=observation, action_space=action, model_config={}).as_network()
    with pytest.raises(coop_envs.InputError, match="outside its space"):
        agent.forward(np.array([[0, 1], [code, 0]]), {})


@pytest.mark.usefixtures("ray_started")
@pytest.mark.parametrize(
    ("task", "settings", "least"),
    [
        (market, {"network": "mlp", "critic": "central"}, 12),  # random play gets 8.7, and the best 12.8
        (locks, {"network": "rnn", "share_parameters": True}, 15),  # the best gets 16
        (masked_locks, {"network": "gru", "curiosity_weight": 0.01, "fragment_length": 4}, 15),
    ],
    ids=["market", "locks", "masked locks"],
)
def test_ppo_learns_them_on_the_tape_and_never_takes_a_masked_action(task, settings, least):
    algorithm = task_config(task, **SMALL, **settings).build_algo()
    for _ in range(16):
        result = algorithm.train()
    assert result["agent_0/on_tape"] == 1
    assert coop_envs.play(task, [algorithm.get_module("agent_0")], 200).scores()["return"] > least


@pytest.mark.usefixtures("ray_started")
def test_the_stock_runner_trains_with_masks_and_dicts_too():
    sizes = {"train_batch_size": 80, "minibatch_size": 40, "max_seq_len": 4}
    algorithm = task_config(masked_locks, **sizes, runner="stock", curiosity_weight=0.1).build_algo()
    result = algorithm.train()
    assert result["agent_0/entropy"] == pytest.approx(np.log(2 * 2), abs=0.1)  # one of three places is masked
