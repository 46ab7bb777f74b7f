"""One RLlib config with a PPO learner at the hub, among Tit-for-Tat and Q-learning policies that learn online."""

import sys

import networkx as nx
import pettingzoo
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

import coop_training

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1  # below 1 for a brief run
coop_training.start_ray()

game = {"graph": nx.star_graph(4), "one_hot": True}
players = {"mixing": "probabilistic", "tft_share": 0.7}  # each round, each neighbour is TFT or a Q-learner
tune.register_env(
    "star", lambda _: coop_training.RLlibEnv(pettingzoo.make("parallel", "coop/LatticePD-v0", **game))
)
modules = {
    "ppo": RLModuleSpec(model_config={"fcnet_hiddens": [32]}),
    "population": RLModuleSpec(
        coop_training.PopulationModule, model_config={"task": "lattice-pd", "settings": game | players}
    ),
}
config = (
    PPOConfig()
    .environment("star")
    .env_runners(num_env_runners=0, env_to_module_connector=lambda *_, **__: coop_training.OnlineLearning())
    .multi_agent(
        policies=set(modules),
        policy_mapping_fn=lambda agent, *_, **__: "ppo" if agent == "agent_0" else "population",
        policies_to_train=["ppo"],
    )
    .rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=modules))
    .training(
        train_batch_size_per_learner=600, num_epochs=5, lr=3e-3, gamma=0.8, lambda_=0.8, vf_clip_param=1000
    )
    .reporting(metrics_num_episodes_for_smoothing=3)
    .debugging(seed=0)
)
algorithm = config.build_algo()
returns = [
    algorithm.train()["env_runners"]["module_episode_returns_mean"]["ppo"]
    for _ in range(max(round(10 * scale), 2))
]
print(f"return: {returns[0]:.1f} -> {returns[-1]:.1f}")
