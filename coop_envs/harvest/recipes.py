"""The settings with which PPO learns Harvest."""

from typing import Any

RECIPES: dict[str, dict[str, Any]] = {
    "team": {
        "team_reward": True,
        "network": "mlp",
        "share_parameters": True,
        "critic": "central",
        "iterations": 260,
        "fragment_length": 25,
        "staggered_groups": 2,
        "train_batch_size": 12800,
        "minibatch_size": 2048,
        "num_epochs": 1,
        "lr": 0.002,
        "lr_hold": 0,
        "lr_decay": 260,
        "lr_floor": 0.05,
        "gamma": 0.995,
        "lambda_": 0.6,
        "central_lambda": 1.0,
        "reward_scale": 0.1,
        "entropy_coeff": 0.04,
        "entropy_floor": 0.1,
    },
    "selfish": {"team_reward": False},
}
