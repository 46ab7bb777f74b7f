"""The nose-poke task's settings and recipes."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from coop_envs.core.settings import GameSettings

NAME = "nose-poke"
FIRST_STAGE = {"condition": "independent"}
Reward = Annotated[float, Field(ge=-1e6, le=1e6)]


class Game(GameSettings):
    """The nose-poke task's settings. Each is a keyword argument, which its field's description explains."""

    layout: ClassVar[tuple[str, ...]] = ("rows", "columns")

    condition: Literal["cooperative", "independent", "unilateral"] = Field(
        "cooperative", description="Which pokes earn water. In training, this is the second stage's condition"
    )
    window: int = Field(2, ge=0, le=1000, description="Steps within which the partner must answer a poke")
    max_cycles: int = Field(200, ge=1, le=100_000, description="Steps in an episode")
    see_partner: bool = Field(True, description="Whether an agent observes its partner's tile and poke port")
    unmotivated: bool = Field(False, description="Replace agent_1's rewards by noise, uniform on [-1, 1)")
    rows: int = Field(8, ge=4, le=64, description="Rows of each agent's side of the arena")
    columns: int = Field(4, ge=1, le=64, description="Columns of each agent's side of the arena")
    step_reward: Reward = Field(-0.1, description="Reward for a step on which nothing else happens")
    poke_reward: Reward = Field(2.0, description="Reward for a poke that earns water")
    drink_reward: Reward = Field(2.0, description="Reward for drinking")
    miss_reward: Reward = Field(-0.5, description="Reward when a poke goes unanswered")

    @property
    def observation_size(self) -> int:
        return 5 * (self.rows + self.columns)

    @property
    def own_side_inputs(self) -> int:
        """The number of inputs, at the start of an observation, that show the agent's own tile and ports."""
        return 3 * (self.rows + self.columns)

    @property
    def symmetric(self) -> bool:
        return self.condition != "unilateral" and not self.unmotivated

    @property
    def unseen_inputs(self) -> range:
        return range(0) if self.see_partner else range(self.own_side_inputs, self.observation_size)

    def warnings(self) -> list[str]:
        if self.unmotivated:
            return ["agent_1 is unmotivated: its rewards are noise, and they count in the mean return."]
        return []


RECIPES: dict[str, dict[str, Any]] = {
    "fast": {
        "network": "rnn",
        "hidden_size": 256,
        "independent_iterations": 45,
        "cooperative_iterations": 165,
        "pool_iterations": 165,
        "minibatch_size": 600,
        "lr": 0.0035,
        "lr_hold": 45,
        "lr_decay": 120,
        "lr_floor": 0.05,
        "gamma": 0.92,
        "lambda_": 0.7,
        "reward_scale": 1.0,
        "entropy_coeff": 0.015,
        "recurrent_penalty": 0.005,
        "curiosity_weight": 0.1,
    },
    "paper": {
        "independent_iterations": 4000,
        "cooperative_iterations": 4000,
        "restore_best": True,
        "train_batch_size": 4000,
        "minibatch_size": 128,
        "consecutive_minibatches": True,
        "num_epochs": 30,
        "lr": 5e-5,
        "lr_floor": 1.0,
        "gamma": 0.99,
        "lambda_": 1.0,
        "terminal_end": "always",
        "clip_param": 0.3,
        "vf_clip_param": 10.0,
        "vf_loss_coeff": 1.0,
        "entropy_coeff": 0.0,
        "kl_coeff": 0.2,
        "kl_measure": "mean",
        "grad_clip": None,
        "recurrent_penalty": 0.1,
        "curiosity_weight": 1.5,
        "curiosity_fade": None,
        "curiosity_batch_size": 200,
        "first_weights": "published",
    },
}
