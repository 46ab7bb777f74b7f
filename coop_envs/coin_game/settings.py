"""The Coin Game's settings and recipes."""

from typing import Any, ClassVar

from pydantic import Field

from coop_envs.core.settings import GameSettings


class Game(GameSettings):
    """The Coin Game's settings. The only one is the keyword argument `max_cycles`, the steps in an episode."""

    symmetric: ClassVar[bool] = True

    max_cycles: int = Field(16, ge=1, le=100_000, description="Steps in an episode")


RECIPES: dict[str, dict[str, Any]] = {
    "fast": {
        "iterations": 200,
        "train_batch_size": 2048,
        "minibatch_size": 1024,
        "num_epochs": 1,
        "max_seq_len": 16,
        "lr": 0.02,
        "lambda_": 0.3,
        "entropy_coeff": 0.25,  # with much less, policies fix before they know the way from every tile
    },
    "alignment": {
        "share_parameters": True,
        "max_cycles": 32,
        "iterations": 2200,
        "train_batch_size": 4096,
        "minibatch_size": 2048,
        "max_seq_len": 32,
        "lr": 0.005,
        "lr_hold": 700,
        "lr_decay": 900,
        "lr_floor": 0.3,
        "gamma": 0.98,
        "lambda_": 0.0,
        "reward_scale": 1.0,
        "advantage_scaling": "centre",
        "vf_loss_coeff": 0.25,
        "entropy_coeff": 0.32,  # with less at first, agents know their copies by their gait, and rob all others
        "entropy_floor": 0.3,
        "alignment_weight": 0.6,
        "alignment_floor": 0.6,  # a low weight forgives more, but never leaves mutual defection
        "past_self_share": 0.3,
    },
}
