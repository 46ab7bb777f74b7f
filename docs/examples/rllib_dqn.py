"""Another RLlib algorithm on the stock runner: DQN at the hub of four Tit-for-Tat players. The best return is 800."""

import sys

import gymnasium
import networkx as nx
from ray import tune
from ray.rllib.algorithms.dqn import DQNConfig

import coop_training

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1  # below 1 for a brief run
coop_training.start_ray()


def make_env(_):
    # The prefix imports coop_envs wherever this runs.
    return gymnasium.make(
        "coop_envs:coop/LatticePD-v0", scenario="tit_for_tat", graph=nx.star_graph(4), one_hot=True
    )


tune.register_env("hub", make_env)
config = (
    DQNConfig()
    .environment("hub")
    .env_runners(rollout_fragment_length=8)
    .training(gamma=0.8, lr=2e-3, target_network_update_freq=80, epsilon=[[0, 1.0], [3000, 0.01]])
    .rl_module(model_config={"fcnet_hiddens": [32]})
    .reporting(
        min_sample_timesteps_per_iteration=1000,
        min_time_s_per_iteration=0,
        metrics_num_episodes_for_smoothing=5,
    )
    .debugging(seed=0)
)
algorithm = config.build_algo()
returns = [algorithm.train()["env_runners"]["episode_return_mean"] for _ in range(max(round(6 * scale), 2))]
print(f"return: {returns[0]:.1f} -> {returns[-1]:.1f}")
