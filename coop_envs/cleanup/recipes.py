"""The settings with which PPO learns Cleanup."""

from typing import Any

EASY = {"dirt_limit": 0.75}
"""The game of the first stage. In the standard one, random players eat too few apples to learn from."""
RECIPES: dict[str, dict[str, Any]] = {
    "team": {
        "team_reward": True,
        "network": "mlp",
        "share_parameters": True,
        "critic": "central",
        "easy_iterations": 55,
        "iterations": 185,
        "fragment_length": 25,
        "staggered_groups": 2,
        "train_batch_size": 12800,
        "minibatch_size": 2048,
        "num_epochs": 1,
        "lr": 0.002,
        "lr_hold": 0,
        "lr_decay": 185,
        "lr_floor": 0.05,
        "gamma": 0.99,
        "reward_scale": 0.1,
        "entropy_coeff": 0.03,
        "entropy_floor": 0.1,
    },
    "selfish": {"team_reward": False},
}
