"""Epochs on a tape against the same epochs in torch."""

import numpy as np
import pytest
import torch
import tree

from coop_training import task_config
from coop_training.ppo import learner, replay
from coop_training.recording import operators
from tests.helpers import TINY_NOSE_POKE
from tests.own_tasks import AIM, COUNTDOWN

pytestmark = pytest.mark.usefixtures("ray_started")
NOSE_POKE = {**TINY_NOSE_POKE, "precision": "float32"}


def learner_of(algorithm):
    return algorithm.learner_group._learner


@pytest.fixture
def replays(monkeypatch):
    """The epochs that ran on a tape, which is used from the first minibatch."""
    calls = []

    def counted(recordings, epochs, *arguments):
        calls.append(epochs)
        return replay.replay(recordings, epochs, *arguments)

    monkeypatch.setattr(replay, "MINIBATCHES_BEFORE_REPLAY", 0)
    monkeypatch.setattr(learner, "replay", counted)
    return calls


def learned(config, iterations):
    """The weights, Adam's state and the history."""
    algorithm = config.build_algo()
    for _ in range(iterations):
        algorithm.train()
    own = learner_of(algorithm)
    states = [own.get_optimizer(name, "policy").state_dict()["state"] for name in own.module.keys()]  # noqa: SIM118
    return algorithm.learner_group.get_weights(), states, algorithm.history


def assert_close(found, expected):
    for (path, one), other in zip(tree.flatten_with_path(found), tree.flatten(expected), strict=True):
        if not isinstance(one, str):
            np.testing.assert_allclose(one, other, rtol=1e-3, atol=3e-5, err_msg=str(path))


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("nose-poke", {**NOSE_POKE, "restore_best": True, "grad_clip": None, "kl_measure": "mean"}),
        (
            COUNTDOWN,
            {"network": "gru", "share_parameters": True, "alignment_weight": 0.1, "minibatch_size": 330},
        ),
        (COUNTDOWN, {"network": "mlp", "grad_clip": 0.01, "vf_clip_param": 0.3, "clip_param": 0.02}),
        (AIM, {"network": "rnn", "share_parameters": True, "hidden_size": 300}),
    ],
    ids=["penalty", "ragged", "one-hot and clipped", "continuous"],
)
def test_a_tape_learns_what_torch_does_as_weights_and_coefficients_change(
    task, settings, replays, monkeypatch
):
    config = task_config(task, kl_coeff=0.2, lr=1e-3, **settings)
    config.training(entropy_coeff=[[0, 0.1], [2000, 0.0]])
    on_tape = learned(config, 3)
    assert len(replays) == 3 * len(on_tape[0])
    monkeypatch.setattr(replay, "MINIBATCHES_BEFORE_REPLAY", np.inf)
    assert_close(on_tape, learned(config, 3))


def test_a_module_with_settings_of_its_own_has_a_tape_of_its_own(replays, monkeypatch):
    config = task_config("nose-poke", **NOSE_POKE)
    config.multi_agent(algorithm_config_overrides_per_module={"agent_1": {"recurrent_penalty": 5.0}})
    on_tape = learned(config, 2)
    assert len(replays) == 4
    monkeypatch.setattr(replay, "MINIBATCHES_BEFORE_REPLAY", np.inf)
    assert_close(on_tape, learned(config, 2))


@pytest.mark.parametrize("stop", [1, 3])
def test_a_run_resumes_to_the_last_bit_before_and_after_it_turns_to_the_tape(stop, replays, monkeypatch):
    monkeypatch.setattr(replay, "MINIBATCHES_BEFORE_REPLAY", 32)  # two iterations
    config = task_config(AIM, share_parameters=True)
    unbroken = config.build_algo()
    for _ in range(stop):
        unbroken.train()
    resumed = config.build_algo()
    resumed.set_state(unbroken.get_state())
    for algorithm in (unbroken, resumed):
        for _ in range(4 - stop):
            algorithm.train()
    assert len(replays) == 2 + min(4 - stop, 2)
    np.testing.assert_equal(resumed.learner_group.get_weights(), unbroken.learner_group.get_weights())


def test_torch_does_the_work_if_it_uses_an_operator_that_a_tape_lacks(replays, monkeypatch):
    config = task_config(AIM, network="mlp")
    monkeypatch.delitem(operators.RULES, "tanh_backward")
    without_rule = learned(config, 1)[0]
    assert not replays
    monkeypatch.setattr(replay, "MINIBATCHES_BEFORE_REPLAY", np.inf)
    np.testing.assert_equal(without_rule, learned(config, 1)[0])


def test_a_hook_a_changed_optimiser_or_a_frozen_weight_counts_from_the_next_iteration(replays):
    algorithm = task_config(AIM, network="mlp", share_parameters=True).build_algo()
    algorithm.train()
    module = learner_of(algorithm).module["agent_0"]
    calls = []
    with module.policy.register_forward_hook(lambda *_: calls.append(1)):
        algorithm.train()
    assert len(calls) == 16  # two epochs of 800 steps, by the hundred

    group = learner_of(algorithm).get_optimizer("agent_0", "policy").param_groups[0]
    group["weight_decay"] = 1e3
    size = module.input.weight.norm()
    algorithm.train()
    assert module.input.weight.norm() < 0.95 * size
    group["weight_decay"] = 0

    before = module.input.weight.requires_grad_(False).clone()
    algorithm.train()
    assert torch.equal(module.input.weight, before)
    assert len(replays) == 1


def test_weights_that_turn_nan_on_a_tape_stop_the_run(replays):
    algorithm = task_config(AIM, share_parameters=True).build_algo()
    algorithm.train()
    with torch.no_grad():
        learner_of(algorithm).module["agent_0"].recurrent.weight[0, 0] = np.nan
    with pytest.raises(FloatingPointError, match="iteration 2"):
        algorithm.train()
    assert len(replays) == 2
