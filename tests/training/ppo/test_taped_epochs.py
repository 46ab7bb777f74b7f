"""Epochs on a tape against the same epochs in torch."""

import contextlib

import numpy as np
import pytest
import torch
import tree
from gymnasium.spaces import Box
from torch.optim.optimizer import register_optimizer_step_pre_hook

from coop_envs import BatchedGame, GameSettings, Spaces, Step, Task
from coop_training import task_config
from coop_training.ppo.learning import update
from coop_training.ppo.tape import eligibility, operators, taped_epochs
from tests.helpers import TINY_NOSE_POKE
from tests.own_tasks import AIM, COUNTDOWN

pytestmark = pytest.mark.usefixtures("ray_started")
NOSE_POKE = {**TINY_NOSE_POKE, "precision": "float32"}


def learner_of(algorithm):
    return algorithm.learner_group._learner


@pytest.fixture
def taped(monkeypatch):
    """The epochs that ran on a tape, which is used from the first minibatch."""
    calls = []

    def counted(tapes, epochs, *arguments):
        calls.append(epochs)
        return taped_epochs.descend_on_tape(tapes, epochs, *arguments)

    monkeypatch.setattr(eligibility, "MINIBATCHES_BEFORE_TAPE", 0)
    monkeypatch.setattr(update, "descend_on_tape", counted)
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
        if not isinstance(one, str) and not str(path[-1]).endswith("on_tape"):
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
def test_a_tape_learns_what_torch_does_as_weights_and_coefficients_change(task, settings, taped, monkeypatch):
    config = task_config(task, kl_coeff=0.2, lr=1e-3, **settings)
    config.training(entropy_coeff=[[0, 0.1], [2000, 0.0]])
    on_tape = learned(config, 3)
    assert len(taped) == 3 * len(on_tape[0])
    monkeypatch.setattr(eligibility, "MINIBATCHES_BEFORE_TAPE", np.inf)
    assert_close(on_tape, learned(config, 3))


def test_a_module_with_settings_of_its_own_has_a_tape_of_its_own(taped, monkeypatch):
    config = task_config("nose-poke", **NOSE_POKE)
    config.multi_agent(algorithm_config_overrides_per_module={"agent_1": {"recurrent_penalty": 5.0}})
    on_tape = learned(config, 2)
    assert len(taped) == 4
    monkeypatch.setattr(eligibility, "MINIBATCHES_BEFORE_TAPE", np.inf)
    assert_close(on_tape, learned(config, 2))


@pytest.mark.parametrize("stop", [1, 3])
def test_a_run_resumes_to_the_last_bit_before_and_after_it_turns_to_the_tape(stop, taped, monkeypatch):
    monkeypatch.setattr(eligibility, "MINIBATCHES_BEFORE_TAPE", 32)  # two iterations
    config = task_config(AIM, share_parameters=True)
    unbroken = config.build_algo()
    for _ in range(stop):
        unbroken.train()
    resumed = config.build_algo()
    resumed.set_state(unbroken.get_state())
    for algorithm in (unbroken, resumed):
        for _ in range(4 - stop):
            algorithm.train()
    assert len(taped) == 2 + min(4 - stop, 2)
    np.testing.assert_equal(resumed.learner_group.get_weights(), unbroken.learner_group.get_weights())


def test_torch_does_the_work_if_it_uses_an_operator_that_a_tape_lacks(taped, monkeypatch):
    config = task_config(AIM, network="mlp")
    monkeypatch.delitem(operators.RULES, "tanh_backward")
    without_rule = learned(config, 1)[0]
    assert not taped
    monkeypatch.setattr(eligibility, "MINIBATCHES_BEFORE_TAPE", np.inf)
    np.testing.assert_equal(without_rule, learned(config, 1)[0])


def test_a_hook_a_changed_optimiser_or_a_frozen_weight_counts_from_the_next_iteration(taped):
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
    assert len(taped) == 1


def unfreeze_after_an_iteration(algorithm, module, optimizer, undo):
    module.input.requires_grad_(False)
    algorithm.train()
    module.input.requires_grad_(True)


def narrow_the_clip(algorithm, module, optimizer, undo):
    learner_of(algorithm).config.clip_param = 1e-3


def wrap_the_loss(algorithm, module, optimizer, undo):
    loss = learner_of(algorithm).compute_loss_for_module
    learner_of(algorithm).compute_loss_for_module = lambda **arguments: -loss(**arguments)


def replace_the_step(algorithm, module, optimizer, undo):
    optimizer.step = lambda: None


def hook_all_modules(algorithm, module, optimizer, undo):
    hook = torch.nn.modules.module.register_module_forward_hook(lambda *arguments: arguments[-1] * 2)
    undo.enter_context(hook)


def hook_all_optimisers(algorithm, module, optimizer, undo):
    undo.enter_context(register_optimizer_step_pre_hook(lambda optimizer, *_: optimizer.zero_grad()))


def leave_out_a_parameter(algorithm, module, optimizer, undo):
    del optimizer.param_groups[0]["params"][1]


def wrap_a_layer(algorithm, module, optimizer, undo):
    module.encoder = torch.nn.Sequential(module.encoder, torch.nn.Hardtanh(-0.1, 0.1))


@pytest.mark.parametrize(
    "change",
    [
        unfreeze_after_an_iteration,
        narrow_the_clip,
        wrap_the_loss,
        replace_the_step,
        hook_all_modules,
        hook_all_optimisers,
        leave_out_a_parameter,
        wrap_a_layer,
    ],
)
def test_a_change_to_the_learner_during_a_run_has_the_effect_that_it_has_in_torch(change, taped, monkeypatch):
    results = []
    for before_tape in (0, np.inf):
        monkeypatch.setattr(eligibility, "MINIBATCHES_BEFORE_TAPE", before_tape)
        algorithm = task_config(AIM, network="mlp", share_parameters=True, lr=1e-3).build_algo()
        algorithm.train()
        own = learner_of(algorithm)
        with contextlib.ExitStack() as undo:
            change(algorithm, own.module["agent_0"], own.get_optimizer("agent_0", "policy"), undo)
            algorithm.train()
        results.append(algorithm.learner_group.get_weights())
    assert taped
    assert_close(*results)


def test_weights_that_turn_nan_on_a_tape_stop_the_run(taped):
    algorithm = task_config(AIM, share_parameters=True).build_algo()
    algorithm.train()
    with torch.no_grad():
        learner_of(algorithm).module["agent_0"].recurrent.weight[0, 0] = np.nan
    with pytest.raises(FloatingPointError, match="iteration 2"):
        algorithm.train()
    assert len(taped) == 2


class Still(BatchedGame):
    @staticmethod
    def spaces(game):
        return Spaces(1, Box(-1, 1, (2,)), Box(-1, 1, (48,)))

    def begin(self):
        pass

    def advance(self, actions):
        return Step(-np.abs(actions).mean(axis=-1))

    def observe(self):
        return np.zeros((self.episodes, 1, 2))


@pytest.mark.parametrize(("network", "before_tape"), [("mlp", 0), ("gru", np.inf)])
def test_padding_does_not_overflow_a_narrow_gaussian_of_many_actions(network, before_tape, monkeypatch):
    monkeypatch.setattr(eligibility, "MINIBATCHES_BEFORE_TAPE", before_tape)
    task = Task(name="still", settings=GameSettings, rules=Still)
    algorithm = task_config(task, network=network, max_cycles=25, lr=1e-6).build_algo()
    weights = tree.map_structure(np.zeros_like, algorithm.learner_group.get_weights())
    weights["agent_0"]["log_std"] -= 4
    algorithm.learner_group.set_weights(weights)
    algorithm.share_weights()
    assert algorithm.train()["agent_0/kl"] < 0.01


def on_tape(history):
    return [row["agent_0/on_tape"] for row in history]


def test_the_metrics_say_which_path_learned_and_the_tape_can_be_turned_off(monkeypatch):
    assert on_tape(learned(task_config(AIM, share_parameters=True), 3)[2]) == [0, 0, 1]
    weights, _, history = learned(task_config(AIM, share_parameters=True, use_tape=False), 3)
    assert on_tape(history) == [0, 0, 0]
    monkeypatch.setattr(eligibility, "MINIBATCHES_BEFORE_TAPE", np.inf)
    np.testing.assert_equal(weights, learned(task_config(AIM, share_parameters=True), 3)[0])


def test_a_tape_with_wrong_gradients_is_found_out_before_it_learns(taped, monkeypatch, caplog):
    monkeypatch.setitem(operators.RULES, "tanh_backward", operators.RULES["sigmoid_backward"])
    weights, _, history = learned(task_config(AIM, network="mlp"), 2)
    assert on_tape(history) == [0, 0]
    assert caplog.text.count("differ from torch's") == 1
    np.testing.assert_equal(weights, learned(task_config(AIM, network="mlp", use_tape=False), 2)[0])


def test_the_check_against_torch_changes_no_number(taped, monkeypatch):
    checked = learned(task_config(AIM), 2)
    assert on_tape(checked[2]) == [1, 1]
    monkeypatch.setattr(taped_epochs, "_agrees_with_torch", lambda *_: True)
    np.testing.assert_equal(learned(task_config(AIM), 2)[::2], checked[::2])


def test_a_buffer_that_changes_is_read_anew_for_each_module_and_iteration(taped):
    results = []
    for use_tape in (True, False):
        algorithm = task_config("nose-poke", **NOSE_POKE, lr=1e-3, use_tape=use_tape).build_algo()
        modules = learner_of(algorithm).module
        for module in modules.values():
            module.encoder.scale = torch.ones(60)
        for _ in range(3):
            algorithm.train()
            modules["agent_0"].encoder.scale.mul_(0.5)
            modules["agent_1"].encoder.scale = 2 * modules["agent_1"].encoder.scale
        results.append(algorithm.learner_group.get_weights())
    assert len(taped) == 6
    assert_close(*results)
