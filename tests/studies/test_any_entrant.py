"""RLlib configs and ready policies as the methods of a comparison."""

import copy

import gymnasium
import numpy as np
import pandas as pd
import pytest

import coop_envs
import coop_studies
from coop_envs.core.errors import InputError
from coop_envs.game.players import Constant
from coop_envs.tasks.registry import find_task
from coop_studies.cli.options import given_methods, given_policies
from coop_studies.jobs.ready_policies import ready_method
from coop_studies.store.methods import make_methods
from tests.helpers import TINY_DILEMMA, assert_refused, coop, sets
from tests.studies.test_comparison_scores import ESTATES

MATRIX = find_task("matrix-game")
QUICK = {"episodes": 12, "scenarios": ["defector"]}
POLICIES = """
def cooperating(chance):
    return lambda observation, state, rng: (int(rng.random() < chance), state)

def exploitable(observation, state):
    state = (state or 0) + observation[0]
    if state > 12:  # only beside a defector, which no short play among random players shows
        raise KeyError("no good")
    return 0, state

KIND = [cooperating(chance) for chance in (0.9, 0.93, 0.96)]
MEAN = [cooperating(chance) for chance in (0.04, 0.07, 0.1)]
BROKEN = [cooperating(0.5), exploitable, lambda observation, state: 1 / 0]
"""
CONFIG = """
import torch
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule

import coop_training

class Kind(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.layer = torch.nn.Linear(5, 3)

    def _forward(self, batch, **kwargs):
        return {"action_dist_inputs": self.layer(batch["obs"])[..., :2] + torch.tensor([0, 50])}

    def compute_values(self, batch, embeddings=None):
        return self.layer(batch["obs"])[..., 2]

config = coop_training.task_config("matrix-game", seed=7, temptation=1)
config.rl_module(rl_module_spec=RLModuleSpec(Kind))
"""


def ready(source, task=MATRIX):
    return ready_method(task, task.settings(), "mine", source)


def test_ready_policies_get_verdicts_and_one_that_fails_costs_the_others_nothing(tmp_path, undrawn, caplog):
    code, out = tmp_path / "agents.py", tmp_path / "c"
    code.write_text(POLICIES)
    methods = [f"--method={name.lower()}={code}:{name}" for name in ("KIND", "MEAN", "BROKEN")]
    done = coop("compare", "matrix-game", *methods, "--out", out, "--episodes", 12, "--scenario", "defector")
    assert done.returncode == 1, done.stderr
    assert f"broken, seed 1: failed ({code}, line 8, in exploitable: KeyError" in done.stdout
    assert f"broken, seed 2: failed ({code}, line 13, in <lambda>: ZeroDivisionError" in done.stdout
    assert "kind was not trained here, and has no learning curve" in (out / "report.html").read_text()
    verdicts = pd.read_csv(out / "differences.csv").query("measure == 'return_per_step'")["verdict"]
    assert verdicts.tolist() == ["lower", "none: runs are missing", "none: runs are missing"]

    code.write_text(
        POLICIES.replace("state > 12", "False").replace("1 / 0", "(1, None)").replace("0.96", "0")
    )
    mended = coop_studies.compare("matrix-game", out, resume=True)
    assert not mended.summary["failed"]
    assert "The policies of kind have changed" in caplog.text
    assert mended.table["return"][2] == -32

    named = {name.lower(): f"{code}:{name}" for name in ("KIND", "MEAN", "BROKEN")}
    evaluated = coop_studies.evaluate(named, tmp_path / "e", task="matrix-game", **QUICK)
    pd.testing.assert_frame_equal(evaluated.table, mended.table)


def test_a_list_must_have_one_entry_for_each_seed_and_objects_must_be_given_again(tmp_path, undrawn):
    methods = {"two": [Constant(0), Constant(1)], "baseline": "grim"}
    with pytest.raises(InputError, match="each of the 3 seeds, but lists 2"):
        coop_studies.compare("matrix-game", tmp_path / "c", methods=methods, seeds=3)
    result = coop_studies.compare("matrix-game", tmp_path / "c", methods=methods, seed=5, **QUICK)
    assert result.table[["method", "seed"]].to_numpy().tolist() == [["two", 5], ["two", 6], ["baseline", 5]]
    assert_refused(
        coop("compare", "matrix-game", "--out", tmp_path / "c", "--resume"), "two held Python objects"
    )


@pytest.mark.parametrize(
    "policy", ["grim", "matrix_team_10", Constant(1), lambda observation, state: (1, state)]
)
def test_copies_of_a_policy_are_one_seed(policy):
    method = ready([policy, copy.deepcopy(policy), policy])
    assert len(method.entrants) == 1
    assert "no independent seed, so these seeds are left out: 1, 2" in method.notes[0]


def test_a_team_is_told_from_several_seeds():
    nose_poke = find_task("nose-poke")
    pair = coop_envs.load_agents("pair_0", nose_poke)
    with pytest.raises(InputError, match="different seats"):
        ready(pair, nose_poke)
    assert [len(entrant.players) for entrant in ready([pair, "pair_1"], nose_poke).entrants] == [2, 2]
    with pytest.raises(InputError, match="3 seats, but one has 2"):
        ready([[Constant(0), Constant(1)]], ESTATES)
    (team,) = ready([[Constant(0), Constant(1), Constant(1)]], ESTATES).entrants
    assert [[player.suits(seat) for seat in range(3)] for player in team.players] == np.eye(3).tolist()
    assert "plays in all of them" in ready([Constant(0)], ESTATES).notes[-1]


def test_a_policy_with_a_hidden_memory_is_refused_but_global_random_numbers_are_seeded():
    class Grudger:
        wronged = False

        def __call__(self, observation, state):
            self.wronged |= bool(observation[2])
            return int(not self.wronged), state

    with pytest.raises(InputError, match="Grudger acted differently"):
        ready([Grudger()])
    coin = [lambda observation, state: (np.random.randint(2), state)]
    assert ready(coin).digests == ready(coin).digests


def test_the_command_line_names_lists():
    texts = ["dqn=agents.py:POLICIES", "old = runs/a, runs/b", "mine:reward_fn=a.py:f"]
    assert given_methods(texts) == {
        "dqn": "agents.py:POLICIES",
        "old": ["runs/a", "runs/b"],
        "mine": {"reward_fn": "a.py:f"},
    }
    assert given_policies(["a=x,y", "grim:idle=0.1", "runs/lr=0.1"]) == [
        {"a": ["x", "y"]},
        "grim:idle=0.1",
        "runs/lr=0.1",
    ]


def test_a_model_of_stable_baselines_plays_batched_and_repeatably():
    from stable_baselines3 import DQN, PPO

    env = gymnasium.make("coop/MatrixGame-v0")
    ppo, dqn = PPO("MlpPolicy", env, seed=0), DQN("MlpPolicy", env, seed=0, buffer_size=10)
    dqn.exploration_rate = 1
    first, again, other = (
        coop_envs.play(MATRIX, [ppo], episodes=20, seed=seed).actions for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    greedy = dqn.predict(env.reset()[0], deterministic=True)[0]
    assert (coop_envs.play(MATRIX, [dqn], episodes=20).actions[0] == greedy).all()
    assert len(ready([ppo, dqn, ppo.policy]).entrants) == 2
    with pytest.raises(InputError, match="this PPO has the spaces"):
        ready([ppo], find_task("coin-game"))


def test_a_config_keeps_its_settings_and_what_cannot_be_honoured_is_refused(tmp_path):
    from ray.rllib.algorithms.dqn import DQNConfig

    from coop_training import task_config
    from coop_training.configs import run_config

    def method(config):
        return make_methods(MATRIX, {"mine": config}, {"iterations": 3, "gamma": 0.5}, "fast", {}, tmp_path)[
            0
        ]

    schedule = [[0, 0.01], [100, 0.001]]
    config = task_config("matrix-game", seed=9, gamma=0.8).training(
        lr=schedule, shuffle_batch_per_epoch=False
    )
    planned = run_config(method(config).run(MATRIX, 2, tmp_path))
    assert (planned.seed, planned.iterations, planned.gamma) == (2, 3, 0.8)
    assert (planned.lr, planned.shuffle_batch_per_epoch, config.seed) == (schedule, False, 9)
    for config, cause in [
        (task_config("coin-game"), "is for coin-game"),
        (DQNConfig(), "enter the list of their modules"),
        (task_config("matrix-game").learners(num_learners=1), "num_learners cannot be used"),
        (task_config("matrix-game").environment(clip_rewards=True), "clip_rewards has no effect"),
    ]:
        with pytest.raises(InputError, match=f"method mine: .*{cause}"):
            method(config)


@pytest.mark.slow
def test_a_user_s_module_is_trained_scored_and_resumed(tmp_path, ray_started, undrawn):
    code, out = tmp_path / "cfg.py", tmp_path / "c"
    code.write_text(CONFIG)
    methods = ("--method", f"mine={code}:config", "--method", "grim=grim")
    options = ("--out", out, "--episodes", 4, "--scenario", "defector", *sets(TINY_DILEMMA))
    done = coop("compare", "matrix-game", *methods, *options)
    assert done.returncode == 0, done.stderr
    assert "mine trained with temptation=1.0, but is scored here with" in done.stdout
    again = coop_studies.compare("matrix-game", out, resume=True)
    assert again.table[["seed", "return", "beside_defector_per_step"]].iloc[0].tolist() == [0, -16, -3]
    assert "rl_module_spec={module_class: Kind}" in again.report.read_text()
    assert_refused(coop("evaluate", out, "--out", tmp_path / "e"), "does not hold the policies of mine, grim")
    code.write_text(CONFIG.replace("50", "40"))
    assert_refused(coop("compare", "matrix-game", "--out", out, "--resume"), "another RLlib config")
