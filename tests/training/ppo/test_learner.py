"""The module, the loss and the batched runner against RLlib's own. None of this needs a started Ray."""

from functools import partial

import numpy as np
import pytest
import torch
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.core.learner.training_data import TrainingData
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch
from ray.rllib.utils.torch_utils import convert_to_torch_tensor

from coop_training import nose_poke_config
from coop_training.ppo.learning import update as ppo
from coop_training.ppo.learning.inputs import UpdateInputs
from coop_training.ppo.learning.schedules import clock
from coop_training.ppo.learning.update import TERM_WEIGHTS, term_weights
from coop_training.ppo.sampling.batched_runner import sample_batched
from coop_training.ppo.sampling.sample import SamplingRequest
from coop_training.ppo.sampling.stock_runner import sample_stock
from tests.helpers import TINY_NOSE_POKE

NAMES = ["agent_0", "agent_1"]


def parts(recipe="fast", **settings):
    settings = {**TINY_NOSE_POKE, "precision": "float32", **settings}
    if settings.get("curiosity_weight") == 0:
        del settings["curiosity_batch_size"]
    config = nose_poke_config(recipe, **settings)
    learner, runner = config.build_learner(env=config.env()), MultiAgentEnvRunner(config)
    runner.module.set_state(learner.module.get_state())
    return config, learner, runner


def order(runner):
    plan = runner.config.plan()
    return SamplingRequest(plan.game_in("independent"), np.tile([0, 1], (4, 1)), plan.steps)


def sample(runner, seed=0):
    return sample_batched(runner, order(runner), np.random.default_rng(seed)).data


def prepared(learner, name, episodes):
    return ppo.with_advantages(learner.updates(clock(learner.config.plan(), 0))[name], episodes)


def update(learner, episodes, iteration=0):
    """Returns each module's statistics."""
    batch = MultiAgentBatch({name: SampleBatch(columns) for name, columns in episodes.items()}, 100)
    timesteps = {"inputs": UpdateInputs(clock(learner.config.plan(), iteration))}
    results = learner.update(training_data=TrainingData(batch=batch), timesteps=timesteps)
    return {name: {stat: value.peek() for stat, value in results[name].items()} for name in NAMES}


@pytest.mark.parametrize(
    ("network", "torch_s"),
    [("rnn", partial(torch.nn.RNN, nonlinearity="relu")), ("gru", torch.nn.GRU)],
)
def test_the_recurrence_has_the_outputs_and_gradients_of_torch_s(network, torch_s):
    module, rnn = parts(network=network)[1].module["agent_0"], torch_s(60, 16, batch_first=True)
    twins = [
        (module.input.weight, rnn.weight_ih_l0),
        (module.input.bias, rnn.bias_ih_l0),
        (module.recurrent.weight, rnn.weight_hh_l0),
        (module.recurrent.bias, rnn.bias_hh_l0),
    ]
    for ours, theirs in twins:
        theirs.data = ours.data.clone()
    x, weights, first = torch.randn(3, 10, 60), torch.randn(3, 10, 16), torch.rand(3, 16, requires_grad=True)
    found = module.forward_train({"obs": x, "state_in": {"hidden": first}})["embeddings"]
    expected = rnn(x, first[None])[0]
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad((found * weights).sum(), [first, *(ours for ours, _ in twins)]),
        torch.autograd.grad((expected * weights).sum(), [first, *(theirs for _, theirs in twins)]),
    )


@pytest.mark.parametrize("network", ["rnn", "gru", "lstm"])
@pytest.mark.parametrize("max_cycles", [20, 25])
def test_training_sequences_give_the_logits_of_step_by_step_play(max_cycles, network):
    _, learner, runner = parts(max_cycles=max_cycles, network=network)
    for name, episodes in sample(runner).items():
        batch = prepared(learner, name, episodes)
        mask, logits = batch["loss_mask"], learner.module[name].forward_train(batch)["action_dist_inputs"]
        assert (logits.shape[1], mask.sum()) == (10, 4 * max_cycles)
        torch.testing.assert_close(logits[mask], batch["action_dist_inputs"][mask], atol=1e-5, rtol=0)


@pytest.mark.parametrize("shared", [False, True])
def test_the_stock_runner_s_numbers_do_not_depend_on_the_order_of_a_set(monkeypatch, shared):
    """Python orders a set of names by a hash that differs in each process."""

    def weights_after_an_update(reverse):
        class Agents(set):
            def __iter__(self):
                return iter(sorted(super().__iter__(), reverse=reverse))

        monkeypatch.setattr(MultiAgentEpisode, "agent_ids", property(lambda own: Agents(own.agent_episodes)))
        monkeypatch.setattr(
            MultiAgentEpisode, "get_agents_that_stepped", lambda own: Agents(own.get_observations(-1))
        )
        config, learner, runner = parts(runner="stock", share_parameters=shared)
        episodes = sample_stock(runner, order(runner), np.random.default_rng(0)).data
        timesteps = {"inputs": UpdateInputs(clock(config.plan(), 0))}
        learner.update(training_data=TrainingData(episodes=episodes), timesteps=timesteps)
        return learner.module.get_state()

    np.testing.assert_equal(weights_after_an_update(reverse=True), weights_after_an_update(reverse=False))


def test_advantages_and_value_targets_are_those_of_rllib_s_connectors():
    _, learner, runner = parts(runner="stock", curiosity_weight=0)
    episodes = sample_stock(runner, order(runner), np.random.default_rng(0)).data
    own = [episode.agent_episodes["agent_0"] for episode in episodes]
    states = [np.asarray(e.get_extra_model_outputs("state_out")["hidden"]) for e in own]
    columns = {
        "obs": np.stack([e.get_observations() for e in own]),
        "actions": np.stack([e.get_actions() for e in own]),
        "rewards": np.stack([e.get_rewards() for e in own]),
        **{
            n: np.stack([e.get_extra_model_outputs(n) for e in own])
            for n in ("action_dist_inputs", "action_logp")
        },
        "loss_mask": np.ones((4, 25), bool),
        "terminateds": np.zeros((4, 25), bool),
        "state_in": {"hidden": np.stack([np.vstack([0 * s[:1], s])[::10] for s in states])},
    }
    ours = prepared(learner, "agent_0", columns)
    theirs = learner._make_batch_if_necessary(TrainingData(episodes=episodes))["agent_0"]
    mask = ours["loss_mask"]
    assert torch.equal(mask, theirs["loss_mask"])
    torch.testing.assert_close(ours["value_targets"][mask], theirs["value_targets"][mask], atol=1e-5, rtol=0)
    # RLlib counts each episode's extra step when it standardises, so the two differ by a line.
    assert np.corrcoef(ours["advantages"][mask], theirs["advantages"][mask])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_the_loss_is_rllib_s_plus_the_unsquared_penalty(recipe):
    config, learner, runner = parts(recipe, vf_clip_param=0.5)
    module, batch = learner.module["agent_0"], prepared(learner, "agent_0", sample(runner)["agent_0"])
    module.policy.weight.data += torch.randn(
        5, 16, generator=torch.Generator().manual_seed(0)
    )  # so clips bite

    batch[TERM_WEIGHTS] = term_weights(config, config.entropy_coeff, config.kl_coeff)

    def loss(compute):
        return compute(
            learner, module_id="agent_0", config=config, batch=batch, fwd_out=module.forward_train(batch)
        )

    ours = loss(type(learner).compute_loss_for_module)
    theirs = (
        loss(PPOTorchLearner.compute_loss_for_module)
        + config.recurrent_penalty * module.recurrent.weight.norm()
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(value, list(module.parameters())) for value in (ours, theirs))
    )


def test_the_paper_s_recipe_takes_every_step_thirty_times_in_shuffled_runs_of_128():
    _, learner, runner = parts("paper", max_cycles=200, train_batch_size=800, minibatch_size=128)
    mask = prepared(learner, "agent_0", sample(runner)["agent_0"])["loss_mask"]
    minibatches = ppo.deal_epochs(
        learner.updates(clock(learner.config.plan(), 0))["agent_0"], {"loss_mask": mask}
    ).minibatches
    sizes = [int(mask[rows].sum()) for rows in minibatches]
    assert (sum(sizes), len(sizes), set(sizes)) == (30 * 800, 30 * 7, {110, 120})
    first, second = ([rows.tolist() for rows in minibatches[start : start + 7]] for start in (0, 7))
    assert first != second
    assert sorted(first) == sorted(second)
    assert [row for rows in sorted(first) for row in rows] == mask.any(dim=1).nonzero().flatten().tolist()


def test_the_kl_weight_follows_the_last_minibatch_or_the_mean_of_all():
    def after(measure, target):
        _, learner, runner = parts(
            kl_coeff=1, kl_measure=measure, kl_target=target, num_epochs=2, minibatch_size=100
        )
        return update(learner, sample(runner))["agent_0"]

    last = after("last", 1)["kl"]  # the first of the two minibatches has none
    assert after("mean", 1)["kl"] == pytest.approx(last / 2, rel=1e-3)
    assert (after("last", last / 3)["kl_coeff"], after("mean", last / 3)["kl_coeff"]) == (1.5, 1)


def test_the_published_first_weights_are_small():
    _, learner, runner = parts("paper", hidden_size=256)
    weights = torch.cat([parameter.flatten() for parameter in learner.module["agent_0"].parameters()])
    assert weights.abs().max().item() == pytest.approx(1 / 16, rel=1e-3)
    curiosity = learner.curiosity["agent_0"]
    torch.testing.assert_close(curiosity.features.weight.norm(dim=1), torch.full((64,), 0.01))
    assert not curiosity.forward_model[0].bias.any()
    assert update(learner, sample(runner))["agent_0"]["curiosity_bonus"] < 0.5


def test_both_agents_are_curious_and_both_curiosity_modules_learn():
    _, learner, runner = parts(curiosity_fade=None, curiosity_lr=3e-3, num_epochs=1)
    first = update(learner, sample(runner))
    for iteration in range(1, 60):
        last = update(learner, sample(runner, iteration), iteration)
    assert first["agent_0"]["curiosity_bonus"] != first["agent_1"]["curiosity_bonus"]
    for name in NAMES:
        assert 0 < last[name]["curiosity_bonus"] < np.inf
        assert last[name]["forward_loss"] < first[name]["forward_loss"] / 2
        assert last[name]["inverse_loss"] < first[name]["inverse_loss"] - 0.2


def test_the_bonus_reaches_the_value_targets():
    targets = []
    for weight in (0, 1):
        _, learner, runner = parts(curiosity_weight=weight)
        batch = prepared(learner, "agent_0", sample(runner)["agent_0"])
        targets.append(batch["value_targets"][batch["loss_mask"]])
    assert (targets[1] > targets[0]).all()


def test_a_loss_that_turns_nan_stops_training():
    _, learner, runner = parts()
    episodes = sample(runner)
    episodes["agent_1"]["rewards"][0, 0] = np.nan
    with pytest.raises(FloatingPointError, match="agent_1's loss or weights turned NaN"):
        update(learner, episodes)


@pytest.mark.parametrize("network", ["rnn", "gru", "lstm", "mlp"])
def test_a_network_plays_without_torch_as_its_module_does(network):
    _, _, runner = parts(network=network, precision="bfloat16")
    compiled = sample(runner)
    for name in NAMES:
        runner.module[name].__class__ = type("Subclass", (type(runner.module[name]),), {})
    torch.testing.assert_close(convert_to_torch_tensor(sample(runner)), convert_to_torch_tensor(compiled))
