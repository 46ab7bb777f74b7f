"""BenchMARL's MAPPO, with its default networks, on a small lattice whose players learn from the team's reward.

Mutual cooperation pays each player 80. BenchMARL needs a virtualenv of its own, as docs/trainers.md shows.
"""

import sys
import tempfile

import pettingzoo
import torch
from benchmarl.algorithms import MappoConfig
from benchmarl.environments import PettingZooClass
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from torchrl.envs import PettingZooWrapper

import coop_envs

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1  # below 1 for a brief run
torch.set_num_threads(1)


class CoopTask(PettingZooClass):
    """One of our games as a BenchMARL task. Its name is the environment's id, and its config the game's settings."""

    def get_env_fun(self, num_envs, continuous_actions, seed, device):
        def make_env():
            game = pettingzoo.make("parallel", f"coop/{self.name}", **self.config)
            game = coop_envs.SocialRewards(game, team_reward=True)
            groups = {"agents": game.possible_agents}
            return PettingZooWrapper(game, return_state=True, group_map=groups, seed=seed, device=device)

        return make_env

    def supports_continuous_actions(self):
        return False

    def supports_discrete_actions(self):
        return True

    def has_state(self):
        return True

    def has_render(self, env):
        return False

    def max_steps(self, env):
        return self.config["max_cycles"]

    @staticmethod
    def env_name():
        return "coop"


class Returns(Callback):
    """Keeps each batch's mean return of a player, in the game's own rewards."""

    def __init__(self):
        super().__init__()
        self.means = []

    def on_batch_collected(self, batch):
        rewards = batch["next", "agents", "info", "game_reward"]
        self.means.append(rewards.mean().item() * self.experiment.max_steps)


config = ExperimentConfig.get_from_yaml()
config.loggers = ["csv"]  # the default also logs to Weights & Biases
config.evaluation = False
config.gamma = 0.5
config.lr = 1e-3
config.max_n_frames = None
config.max_n_iters = max(round(12 * scale), 2)
config.on_policy_collected_frames_per_batch = 200
config.on_policy_n_envs_per_worker = 1
config.on_policy_n_minibatch_iters = 4
config.on_policy_minibatch_size = 100
returns = Returns()
with tempfile.TemporaryDirectory() as config.save_folder:
    Experiment(
        task=CoopTask("LatticePD-v0", {"size": 3, "max_cycles": 20, "one_hot": True}),
        algorithm_config=MappoConfig.get_from_yaml(),
        model_config=MlpConfig.get_from_yaml(),
        config=config,
        callbacks=[returns],
        seed=0,
    ).run()
print(f"return: {returns.means[0]:.1f} -> {returns.means[-1]:.1f}")
