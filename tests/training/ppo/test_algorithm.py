import copy

import numpy as np
import pandas as pd
import pytest
import torch
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule

from coop_envs import InputError
from coop_envs.nose_poke import Game, load_agent, load_agents, play
from coop_training import RLlibEnv, nose_poke_config
from coop_training.ppo.learning.schedules import clock, coefficients
from tests.helpers import TINY_NOSE_POKE

pytestmark = pytest.mark.usefixtures("ray_started")


def tiny(recipe="fast", **settings):
    return nose_poke_config(recipe, **{**TINY_NOSE_POKE, "num_epochs": 2, **settings})


def trained(config, algorithm=None):
    algorithm = algorithm or config.build_algo()
    while not algorithm.train()["done"]:
        pass
    return algorithm


def weights(algorithm):
    return copy.deepcopy(algorithm.learner_group.get_weights())


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_agents_learn_to_cooperate_and_use_their_memory(precision):
    """On a small grid, where it takes seconds."""
    game = {"rows": 4, "columns": 2, "max_cycles": 50}
    lengths = {"independent_iterations": 15, "cooperative_iterations": 45, "lr_hold": 20, "lr_decay": 25}
    sizes = {"hidden_size": 64, "train_batch_size": 1600, "minibatch_size": 400, "lr": 5e-3}
    algorithm = trained(nose_poke_config(precision=precision, curiosity_fade=5, **game, **lengths, **sizes))

    def scores(memory):
        own = [{**w, "recurrent.weight": memory * w["recurrent.weight"]} for w in weights(algorithm).values()]
        return play(
            [algorithm.env_runner.module["agent_0"].as_network(w) for w in own], 200, game=Game(**game)
        ).scores()

    assert algorithm.history[0]["return"] < 5
    assert scores(1)["return"] > 13
    assert scores(1)["correct_ratio"] > 0.6
    assert scores(0)["return"] < scores(1)["return"] / 2


@pytest.mark.parametrize(
    ("recipe", "runner"), [("fast", "batched"), ("paper", "batched"), ("paper", "stock")]
)
def test_a_run_restored_at_any_iteration_ends_the_same(tmp_path, recipe, runner):
    config = tiny(recipe, runner=runner, independent_iterations=3)
    unbroken = config.build_algo()
    for iteration in range(4):
        unbroken.train()
        unbroken.save_to_path(tmp_path / str(iteration))
    trained(config, unbroken)
    history, final = list(unbroken.history), weights(unbroken)
    for iteration, algorithm in enumerate([config.build_algo(), None, config.build_algo(), unbroken]):
        if algorithm is None:
            algorithm = Algorithm.from_checkpoint(tmp_path / str(iteration))
        else:  # the last one is live, and holds newer weights
            algorithm.restore_from_path(tmp_path / str(iteration))
        assert trained(config, algorithm).history == history
        np.testing.assert_equal(weights(algorithm), final)


def test_the_seed_and_nothing_else_decides_the_numbers():
    def history(seed, threads):
        config = tiny(seed=seed, precision="bfloat16", curiosity_batch_size=5, independent_iterations=15)
        return trained(config.resources(num_cpus_for_main_process=threads)).history

    first = history(1, threads=2)
    torch.manual_seed(99)
    assert history(1, threads=1) == first
    assert [row["return"] for row in first] != [row["return"] for row in history(2, threads=2)]


@pytest.mark.parametrize("runner", ["batched", "stock"])
def test_stages_switch_the_game_and_returns_exclude_the_bonus(runner):
    rewards = {
        "step_reward": 0,
        "poke_reward": 0,
        "drink_reward": 0,
        "miss_reward": -1,
        "rows": 4,
        "columns": 1,
    }
    algorithm = tiny(runner=runner, curiosity_weight=5, **rewards).build_algo()
    results = [algorithm.train() for _ in range(4)]
    assert [r["stage"] for r in results] == ["independent"] * 2 + ["cooperative"] * 2
    assert [r["return"] for r in results] == [0, 0, -results[2]["missed"], -results[3]["missed"]]
    assert results[1]["env_runners"]["episode_return_mean"] == 0
    assert all(
        r["missed"] > 0 and r["agent_0/curiosity_bonus"] > 0 < r["agent_1/curiosity_bonus"] for r in results
    )
    assert results[-1]["num_env_steps_sampled_lifetime"] == results[-1]["env_steps"] == 400


@pytest.mark.parametrize("restore_best", [False, True])
def test_the_second_stage_starts_from_the_first_stage_s_weights(tmp_path, restore_best):
    algorithm, before = tiny(independent_iterations=5, restore_best=restore_best).build_algo(), []
    for _ in range(5):
        before.append(weights(algorithm))
        algorithm.train()
    handed_over = weights(algorithm)
    if restore_best:
        np.testing.assert_equal(handed_over, before[np.argmax([row["return"] for row in algorithm.history])])
    np.testing.assert_equal(algorithm.env_runner.module.get_state(), handed_over)
    trained(None, algorithm).save_to_path(tmp_path)
    for folder, expected in (("agents/independent", handed_over), ("agents", weights(algorithm))):
        np.testing.assert_equal(
            load_agent(tmp_path / folder / "agent_1.safetensors").weights, expected["agent_1"]
        )


def at(config, *place):
    return coefficients(config, clock(config.plan(), *place))


def test_the_rate_falls_and_curiosity_fades_on_schedule():
    decay = {"lr_hold": 1, "lr_decay": 2, "lr_floor": 0.2, "cooperative_iterations": 5}
    config = tiny(lr=1.0, **decay, curiosity_weight=3, curiosity_fade=2)
    assert [at(config, i).lr for i in range(7)] == pytest.approx([1, 1, 1, 1, 0.6, 0.2, 0.2])
    assert [at(config, i).curiosity for i in range(4)] == [3, 1.5, 0, 0]
    assert at(tiny().training(lr=[[0, 1.0], [200, 0.5]]), 1, 100).lr == pytest.approx(0.75)


def test_the_entropy_bonus_falls_in_a_line_to_its_floor():
    lengths = {"independent_iterations": 0, "cooperative_iterations": 5}
    config = tiny(entropy_coeff=0.4, entropy_floor=0.25, lr_hold=1, lr_decay=2, **lengths)
    weights = [coefficients(config, clock(config.plan(), iteration)).entropy for iteration in range(5)]
    assert weights == pytest.approx([0.4, 0.4, 0.25, 0.1, 0.1])


def test_a_user_s_tuner_searches_stops_by_itself_and_gives_the_same_agents(tmp_path):
    config = tiny().training(recurrent_penalty=tune.grid_search([0.0, 0.5]))
    run_config = tune.RunConfig(storage_path=str(tmp_path), verbose=0)
    results = tune.Tuner(config.algo_class, param_space=config, run_config=run_config).fit()
    assert (len(results), results.num_errors) == (2, 0)
    for result in results:
        direct = trained(tiny(recurrent_penalty=result.config["recurrent_penalty"]))
        with result.checkpoint.as_directory() as folder:
            np.testing.assert_equal(
                load_agent(f"{folder}/agents/agent_0.safetensors").weights, weights(direct)["agent_0"]
            )
            assert len(pd.read_csv(f"{folder}/metrics.csv")) == result.metrics["iteration"] == 4
            stages = [load_agents(place)[0].game for place in (f"{folder}/agents/independent", folder)]
            assert stages == [direct.plan.game.changed({"condition": "independent"}), direct.plan.game]


def test_remote_runners_draw_different_episodes_with_the_learner_s_weights():
    algorithm = trained(tiny(num_env_runners=2, train_batch_size=50))
    batch = algorithm.sample(clock(algorithm.plan, 0)).data["batch"]["agent_0"]
    assert not np.array_equal(*batch["obs"])
    for state in algorithm.env_runner_group.foreach_env_runner(lambda runner: runner.module.get_state()):
        np.testing.assert_equal(state, weights(algorithm))
    algorithm.stop()


def test_rllib_s_own_evaluation_works_beside_the_fast_path():
    algorithm = tiny().evaluation(evaluation_interval=1, evaluation_duration=2).build_algo()
    assert algorithm.train()["evaluation"]["env_runners"]["episode_len_mean"] == 25


@pytest.mark.parametrize("runner", ["batched", "stock"])
def test_the_runner_s_environment_renders_without_changing_the_run(runner):
    algorithm = trained(tiny(runner=runner).environment(env_config={"render_mode": "rgb_array"}))
    env = algorithm.env_runner.env.envs[0].unwrapped
    env.reset(seed=0)
    assert env.render().shape[2] == 3
    assert algorithm.history == trained(tiny(runner=runner)).history


class FeedForward(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.layer = torch.nn.Linear(60, 6)

    def _forward(self, batch, **kwargs):
        return {"action_dist_inputs": self.layer(batch["obs"])[..., :5]}

    def compute_values(self, batch, embeddings=None):
        return self.layer(batch["obs"])[..., 5]


@pytest.mark.parametrize("runner", ["batched", "stock"])
def test_a_user_s_own_module_trains_and_is_exported(tmp_path, runner):
    algorithm = tiny(runner=runner).rl_module(rl_module_spec=RLModuleSpec(FeedForward)).build_algo()
    before = weights(algorithm)["agent_0"]["layer.weight"]
    trained(None, algorithm).save_to_path(tmp_path)
    assert not np.array_equal(weights(algorithm)["agent_0"]["layer.weight"], before)
    assert (tmp_path / "agents" / "agent_0.safetensors").exists()


class NoRewards(ConnectorV2):
    def __call__(self, *, batch, episodes, **kwargs):
        raise LookupError("the user's connector ran")


class Watcher(RLlibCallback):
    def on_episode_end(self, **kwargs):
        raise LookupError("the user's callback ran")


class Wrapped(RLlibEnv):
    def __init__(self, config):
        raise LookupError("the user's wrapper ran")


@pytest.mark.parametrize(
    "change",
    [
        lambda config: config.environment(Wrapped),
        lambda config: config.learners(learner_connector=lambda *_: NoRewards()),
        lambda config: config.env_runners(env_to_module_connector=lambda *_: NoRewards()),
        lambda config: config.callbacks(Watcher),
    ],
)
def test_what_the_batched_runner_would_bypass_is_refused_and_the_stock_runner_runs_it(change):
    with pytest.raises(InputError, match='runner="stock"'):
        change(tiny()).build_algo()
    with pytest.raises(LookupError, match="the user's .* ran"):
        change(tiny(runner="stock")).build_algo().train()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda config: config.environment(env_config={"lr": 1}), "unknown setting 'lr'"),
        (lambda config: config.training(train_batch_size_per_learner=110), "train_batch_size=110"),
        (lambda config: config.training(use_gae=False), "use_gae has no effect"),
        (lambda config: config.learners(num_learners=2), "one learner"),
    ],
)
def test_a_changed_config_is_checked(change, cause):
    with pytest.raises(InputError, match=cause):
        change(tiny()).validate()
