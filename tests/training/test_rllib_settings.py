"""Each of RLlib's settings is honoured, or refused by name."""

import copy

import gymnasium
import numpy as np
import pettingzoo
import pytest
import torch
from pettingzoo.utils import BaseParallelWrapper
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.connectors.env_to_module import MeanStdFilter
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.policy.policy import PolicySpec

import coop_training
from coop_envs import TASKS, InputError
from coop_envs.nose_poke import load_agent, load_agents
from coop_training import RecurrentAgent, RLlibEnv, nose_poke_config
from coop_training.base import honoured
from tests.helpers import TINY_NOSE_POKE

CONFIGS = [coop_training.nose_poke_config, coop_training.lattice_pd_config, coop_training.group_pd_config]


def tiny(**settings):
    return nose_poke_config(**{**TINY_NOSE_POKE, **settings})


def trained(config):
    algorithm = config.build_algo()
    while not algorithm.train()["done"]:
        pass
    return algorithm


def weights(algorithm):
    return copy.deepcopy(algorithm.learner_group.get_weights())


@pytest.mark.parametrize("runner", ["batched", "stock"])
@pytest.mark.parametrize("make", CONFIGS)
def test_every_attribute_of_the_config_is_honoured_or_refused_by_name(make, runner):
    config = make(runner=runner)
    listed = config.honours | config.stock_honours
    assert listed <= vars(config).keys()  # or Ray has renamed one
    working = config.honours | {*config.setting_names()} | honoured.BOOKKEEPING
    if runner == "stock":
        working |= config.stock_honours
    others = [name for name in (*vars(config), "from_a_later_ray") if name not in working]
    assert len(others) > 150
    for name in others:
        changed = copy.copy(config)
        vars(changed)[name] = "changed"
        with pytest.raises(InputError, match=name):
            changed.validate()
    config.validate()


class OwnLosses(tiny().learner_class):
    def compute_losses(self, **kwargs):
        return super().compute_losses(**kwargs)


def per_module(config, **overrides):
    return config.multi_agent(algorithm_config_overrides_per_module={"agent_1": overrides})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: c.rl_module(model_config={"use_lstm": True}), "use_lstm"),
        (lambda c: c.rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[8])), "fcnet_hiddens"),
        (
            lambda c: c.rl_module(rl_module_spec=RLModuleSpec(model_config={"fcnet_hiddens": [8]})),
            "fcnet_hid",
        ),
        (lambda c: c.experimental(_torch_lr_scheduler_classes=[list]), "_torch_lr_scheduler_classes"),
        (lambda c: c.learners(learner_class=OwnLosses), "OwnLosses.compute_losses"),
        (lambda c: c.learners(learner_class=PPOTorchLearner), "learner_class"),
        (lambda c: c.reporting(min_train_timesteps_per_iteration=100), "min_train_timesteps"),
        (lambda c: c.reporting(min_sample_timesteps_per_iteration=500), "min_sample_timesteps"),
        (lambda c: c.training(runner="stock").environment(clip_rewards=True), "clip_rewards"),
        (lambda c: c.training(lr=[[0, 1e-3], [100, 1e-4]], lr_floor=0.5), "lr_floor has no effect"),
        (lambda c: c.training(lr=[[0, 1e-3], [100, -1.0]]), "schedule of lr"),
        (lambda c: per_module(c, hidden_size=8), "hidden_size is the same for all"),
        (lambda c: per_module(c, lr=-1.0), "lr=-1"),
        (lambda c: per_module(c.training(runner="stock"), gamma=0.5), "gamma is the same for all"),
        (lambda c: c.multi_agent(policies={"agent_0": PolicySpec(config={"lr": 1.0})}), "policies gives"),
        (lambda c: c.evaluation(evaluation_config={"lr": 1.0}), "evaluation_config's lr"),
        (lambda c: c.update_from_dict({"recurent_penalty": 1}), "recurent_penalty"),
    ],
)
def test_what_ppo_would_ignore_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        change(tiny()).validate()


def test_a_population_refuses_to_be_left_untrained():
    with pytest.raises(InputError, match="policies_to_train"):
        coop_training.lattice_pd_config().multi_agent(policies_to_train=[]).validate()


@pytest.mark.usefixtures("ray_started")
class TestTraining:
    @pytest.mark.parametrize(
        "overrides",
        [
            {"lr": 1e-4},
            {"entropy_coeff": 1.0},
            {"num_epochs": 1},
            {"minibatch_size": 20},
            {"curiosity_weight": 3},
        ],
    )
    def test_a_module_s_own_setting_is_as_if_it_were_everyone_s(self, overrides):
        def first_update(config):
            algorithm = config.build_algo()
            algorithm.train()
            return weights(algorithm)

        mixed, plain, changed = map(
            first_update, (per_module(tiny(), **overrides), tiny(), tiny(**overrides))
        )
        np.testing.assert_equal(mixed, {"agent_0": plain["agent_0"], "agent_1": changed["agent_1"]})
        assert not np.array_equal(plain["agent_1"]["policy.bias"], changed["agent_1"]["policy.bias"])

    def test_a_schedule_is_followed_as_it_is(self):
        config = tiny(cooperative_iterations=60, pairs=1).training(lr=[[0, 0.0], [200, 1e-3]])
        rates = [row["lr"] for row in trained(config).history]
        assert rates == pytest.approx([0, 5e-4, *[1e-3] * 60])

    @pytest.mark.parametrize("modules", [("agent_0", "agent_0"), ("agent_1", "agent_0")])
    def test_each_seat_s_file_holds_the_module_that_played_it(self, tmp_path, modules):
        config = tiny(runner="stock").multi_agent(
            policy_mapping_fn=lambda agent, *_, **__: modules[int(agent[-1])]
        )
        algorithm = trained(config)
        algorithm.save_to_path(tmp_path)
        exported = [agent.weights for agent in load_agents(tmp_path)]
        np.testing.assert_equal(exported, [weights(algorithm)[name] for name in modules])
        assert ("agent_1/return" in algorithm.history[-1]) == ("agent_1" in modules)

    @pytest.mark.parametrize(
        ("change", "exported"),
        [
            (
                lambda c: c.env_runners(env_to_module_connector=lambda *_: MeanStdFilter(multi_agent=True)),
                False,
            ),
            (lambda c: c.environment(wrapped(Mirrored)), False),
            (lambda c: c.env_runners(env_to_module_connector=lambda *_: Passive()), True),
            (lambda c: c.environment(wrapped(Shaped)), True),
        ],
    )
    def test_agents_that_need_more_than_their_file_are_not_exported(self, tmp_path, change, exported):
        trained(change(tiny(runner="stock"))).save_to_path(tmp_path)
        if exported:
            assert len(load_agents(tmp_path)) == 2
        else:
            with pytest.raises(InputError, match="a wrapper or a connector changed"):
                load_agents(tmp_path)
            assert not list(tmp_path.rglob("*.safetensors"))

    def test_logged_returns_are_the_game_s_own(self):
        plain = tiny(runner="stock").build_algo().train()
        shaped = tiny(runner="stock").environment(wrapped(Shaped)).build_algo().train()
        assert shaped["return"] == plain["return"] < 10
        assert shaped["env_runners"]["episode_return_mean"] == pytest.approx(2 * plain["return"])
        assert shaped["agent_0/vf_loss"] > 100 * plain["agent_0/vf_loss"]

    def test_a_subclass_keeps_its_first_weights_and_is_exported_only_as_what_it_computes(self, tmp_path):
        for module_class in (Identity, Doubled):
            algorithm = tiny().rl_module(rl_module_spec=RLModuleSpec(module_class)).build_algo()
            np.testing.assert_equal(weights(algorithm)["agent_0"]["recurrent.weight"], 0.5 * np.eye(16))
            algorithm.train()
            algorithm.save_to_path(tmp_path / module_class.__name__)
        assert len(load_agents(tmp_path / "Identity")) == 2
        with pytest.raises(InputError, match="tensors of Doubled"):
            load_agents(tmp_path / "Doubled")

    def test_a_pool_s_agents_note_whom_they_met(self, tmp_path):
        trained(tiny(pool_partners="pair_3/agent_1", pool_iterations=1)).save_to_path(tmp_path)
        assert load_agents(tmp_path)[0].notes["met"] == load_agent("pair_3/agent_1").identity

    @pytest.mark.parametrize("make", [tiny, lambda: coop_training.lattice_pd_config(size=3, steps=10)])
    def test_evaluation_takes_settings_of_its_own(self, make):
        own = {"env_config": {"max_cycles": 7}, **({"explore": False} if make is tiny else {})}
        config = make().evaluation(evaluation_interval=1, evaluation_duration=1, evaluation_config=own)
        assert config.build_algo().train()["evaluation"]["env_runners"]["episode_len_mean"] == 7


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_setting_np_random_seeds_the_next_episodes(task):
    def seen(env, **seed):
        steps = [env.reset(**seed)[0]]
        env.action_space.seed(0)
        return steps + [env.step(env.action_space.sample())[0] for _ in range(10)]

    env = gymnasium.make(task.env_id)
    expected = seen(env, seed=5)
    env.np_random = np.random.default_rng(5)
    np.testing.assert_equal(seen(env), expected)
    with pytest.raises(InputError, match="unknown reset option 'strat'"):
        env.reset(options={"strat": 1})


class Shaped(BaseParallelWrapper):
    def step(self, actions):
        observations, rewards, *rest = self.env.step(actions)
        return observations, {agent: reward + 100 for agent, reward in rewards.items()}, *rest


class Mirrored(BaseParallelWrapper):
    def step(self, actions):
        return self.env.step({agent: 4 - action for agent, action in actions.items()})


def wrapped(wrapper):
    class Wrapped(RLlibEnv):
        def __init__(self, config):
            super().__init__(wrapper(pettingzoo.make("parallel", "coop/NosePoke-v0", **config)))

    return Wrapped


class Passive(ConnectorV2):
    def __call__(self, *, batch, **kwargs):
        return batch


class Identity(RecurrentAgent):
    def setup(self):
        super().setup()
        self.recurrent.weight.data = 0.5 * torch.eye(self.recurrent.in_features)


class Doubled(Identity):
    def run(self, inputs, state):
        activity, state = super().run(inputs, state)
        return 2 * activity, state
