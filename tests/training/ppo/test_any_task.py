"""One PPO for any seats, actions and endings."""

import numpy as np
import pytest
import torch
from ray.rllib.algorithms.ppo.ppo_catalog import PPOCatalog
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule
from ray.rllib.core.distribution.torch.torch_distribution import TorchDiagGaussian
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

import coop_envs
from coop_envs import InputError, load_agents, play
from coop_envs.core.files import write_tensors
from coop_training import load_module, task_config
from coop_training.ppo.learning.update import gae
from coop_training.ppo.networks.distributions import Gaussian
from tests.helpers import TINY_NOSE_POKE
from tests.own_tasks import AIM, COUNTDOWN
from tests.training.ppo.test_algorithm import FeedForward, trained, weights

pytestmark = pytest.mark.usefixtures("ray_started")


def test_no_value_follows_a_terminal_step_but_one_follows_a_truncated_one():
    rewards = np.array([[1, 2, 0], [1, 2, 4]], np.float32)
    values = np.array([[10, 20, 99, 99], [10, 20, 30, 40]], np.float32)
    played = np.array([[True, True, False], [True] * 3])
    terminal = np.array([[False, True, False], [False] * 3])
    found = gae(rewards, values, played, terminal, gamma=0.5, lambda_=1)
    assert found.tolist() == [
        [1 + 1 - 10, 2 - 20, 0, 0],
        [1 + 1 + 1 + 5 - 10, 2 + 2 + 10 - 20, 4 + 20 - 30, 0],
    ]


def test_the_gaussian_is_rllib_s():
    first, second = torch.randn(2, 5, 4)
    actions = torch.randn(5, 2)
    ours, theirs = Gaussian(first), TorchDiagGaussian.from_logits(first)
    torch.testing.assert_close(ours.log_prob(actions), theirs.logp(actions))
    torch.testing.assert_close(ours.entropy(), theirs.entropy())
    torch.testing.assert_close(ours.kl(Gaussian(second)), theirs.kl(TorchDiagGaussian.from_logits(second)))


@pytest.mark.parametrize(
    "settings",
    [
        {"network": "rnn", "curiosity_weight": 0.01},
        {"network": "gru", "share_parameters": True},
        {"network": "lstm", "pay": 1000},
        {"network": "mlp", "share_parameters": True, "runner": "stock", "curiosity_weight": 0.01},
    ],
)
def test_three_seats_learn_a_game_that_terminates_and_their_files_play_it(tmp_path, settings):
    algorithm = trained(task_config(COUNTDOWN, paid_iterations=10, **settings))
    algorithm.save_to_path(tmp_path)
    first, *_, last = algorithm.history
    assert (first["stage"], first["return"], last["stage"]) == ("unpaid", 0, "paid")
    assert 400 <= first["env_steps"] < 420
    agents = load_agents(tmp_path)
    assert len(agents) == (1 if settings.get("share_parameters") else 3)
    assert play(COUNTDOWN, agents, 500).scores()["return"] > 3.5 * settings.get("pay", 1)  # the best is 4


@pytest.mark.parametrize("settings", [{"network": "mlp", "runner": "stock"}, {"curiosity_weight": 0.01}])
def test_continuous_actions_are_learned_in_the_game_s_units_and_each_seat_s_own(tmp_path, settings):
    algorithm = trained(task_config(AIM, iterations=14, num_epochs=4, **settings))
    algorithm.save_to_path(tmp_path)
    agents = load_agents(tmp_path)
    scored = play(AIM, agents, 200).scores()["return"]
    assert scored == pytest.approx(algorithm.history[-1]["return"], rel=0.3)
    assert scored > algorithm.history[0]["return"] / 3
    assert play(AIM, agents[::-1], 200).scores()["return"] < 3 * scored
    assert coop_envs.evaluate(AIM, agents[1])["random"].mean == pytest.approx(scored, rel=0.4)
    assert coop_envs.evaluate(AIM, algorithm.get_module("agent_1")) == coop_envs.evaluate(AIM, agents[1])


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (
            COUNTDOWN,
            {"pairs": 2, "pool_iterations": 2, "pool_partners": [lambda seen, state, rng: (0, state)]},
        ),
        (COUNTDOWN, {"pairs": 2, "pool_iterations": 2, "share_parameters": True, "num_env_runners": 2}),
        (COUNTDOWN, {"scenario": "random", "focal": "2,0", "runner": "stock", "network": "lstm"}),
        ("lattice-pd", {"recipe": "ppo", "iterations": 3, "train_batch_size": 1200}),
        (
            "group-pd",
            {"recipe": "ppo", "iterations": 3, "scenario": None, "agents": 10, "train_batch_size": 1500},
        ),
    ],
)
def test_pools_and_scenarios_resume_exactly(tmp_path, task, settings):
    config = task_config(task, **settings)
    unbroken = config.build_algo()
    unbroken.train()
    unbroken.train()
    unbroken.save_to_path(tmp_path)
    history, final = list(trained(config, unbroken).history), weights(unbroken)
    unbroken.restore_from_path(tmp_path)
    assert trained(config, unbroken).history == history
    np.testing.assert_equal(weights(unbroken), final)
    unbroken.stop()


def test_a_user_s_module_is_a_policy_live_and_from_its_file(tmp_path):
    config = task_config("nose-poke", **TINY_NOSE_POKE).rl_module(rl_module_spec=RLModuleSpec(FeedForward))
    algorithm = trained(config)
    algorithm.save_to_path(tmp_path)
    loaded = load_module("nose-poke", tmp_path / "agents/agent_1.safetensors", FeedForward)
    live, stored = (
        coop_envs.evaluate("nose-poke", m, 5, 0, "waiter") for m in (algorithm.get_module("agent_1"), loaded)
    )
    assert live == stored
    assert coop_envs.make_player("nose-poke", loaded).seat == 1
    assert np.isfinite(coop_envs.record("nose-poke", [loaded], 1).value).all()
    with pytest.raises(InputError, match="load_module"):
        load_agents(tmp_path)


def test_a_file_that_training_did_not_export_is_no_module(tmp_path):
    write_tensors(tmp_path / "other.safetensors", {"weight": np.zeros(1)}, {})
    with pytest.raises(InputError, match="not an agent file that training exported"):
        load_module("nose-poke", tmp_path / "other.safetensors", FeedForward)


@pytest.mark.parametrize("runner", ["batched", "stock"])
def test_rllib_s_own_lstm_trains_and_exposes_its_state(runner):
    model = {"use_lstm": True, "lstm_cell_size": 8, "fcnet_hiddens": [8]}
    spec = RLModuleSpec(DefaultPPOTorchRLModule, catalog_class=PPOCatalog, model_config=model)
    algorithm = trained(task_config(AIM, runner=runner).rl_module(rl_module_spec=spec))
    assert coop_envs.record(AIM, [algorithm.get_module("agent_0")], 2).units[0] >= 16


@pytest.mark.parametrize("network", ["rnn", "gru", "lstm", "mlp"])
def test_each_network_s_units_can_be_silenced(tmp_path, network):
    task_config(AIM, network=network).build_algo().save_to_path(tmp_path)
    activity = coop_envs.record(AIM, load_agents(tmp_path), 3, silence=[[1, 5], []]).activity
    assert not activity[:, :, 0, [1, 5]].any()
    assert activity[:, :, 0].any(axis=(0, 1)).sum() > 8
