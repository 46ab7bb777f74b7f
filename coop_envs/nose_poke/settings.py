"""The nose-poke task's settings and recipes."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from coop_envs.errors import InputError
from coop_envs.settings import Settings, TrainingSettings

Reward = Annotated[float, Field(ge=-1e6, le=1e6)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Iterations = Annotated[int, Field(ge=0, le=1_000_000)]
Steps = Annotated[int, Field(ge=1, le=1_000_000)]


class Game(Settings):
    condition: Literal["cooperative", "independent", "unilateral"] = Field(
        "cooperative", description="What earns water. In training, the second stage's condition"
    )
    window: int = Field(2, ge=0, le=1000, description="Steps for which a poke waits for the partner's")
    max_cycles: Steps = Field(200, description="Steps in an episode")
    see_partner: bool = Field(True, description="Whether an agent observes its partner's tile and poke port")
    unmotivated: bool = Field(False, description="Replace agent_1's rewards by noise, uniform on [-1, 1)")
    rows: int = Field(8, ge=4, le=64, description="Rows of each side")
    columns: int = Field(4, ge=1, le=64, description="Columns of each side")
    step_reward: Reward = Field(-0.1, description="Reward for a step on which nothing else happens")
    poke_reward: Reward = Field(2.0, description="Reward for a poke that earns water")
    drink_reward: Reward = Field(2.0, description="Reward for drinking")
    miss_reward: Reward = Field(-0.5, description="Reward when a poke goes unanswered")

    @property
    def observation_size(self) -> int:
        return 5 * (self.rows + self.columns)


class Players(Settings):
    hidden_size: int = Field(256, ge=1, le=4096, description="Units in each agent's network")


class Training(TrainingSettings):
    """The defaults are recipe `fast`."""

    lengths: ClassVar[tuple[str, ...]] = ("cooperative_iterations",)

    independent_iterations: Iterations = Field(55, description="Iterations of the first stage")
    cooperative_iterations: Iterations = Field(165, description="Iterations of the second stage")
    restore_best: bool = Field(False, description="Start the second stage from the first's best iteration")
    train_batch_size: Steps = Field(4800, description="Steps per pair and iteration, in whole episodes")
    minibatch_size: Steps = Field(1200, description="Steps in a minibatch")
    num_epochs: int = Field(2, ge=1, le=1000, description="Passes over each batch")
    max_seq_len: int = Field(10, ge=1, le=10_000, description="Steps through which gradients flow")
    lr: float = Field(0.0045, gt=0, description="Adam's learning rate")
    lr_hold: Iterations = Field(45, description="Iterations of the second stage before the rate falls")
    lr_decay: Iterations = Field(120, description="Iterations over which the rate falls, in a line")
    lr_floor: Fraction = Field(0.05, description="The share of the rate that is left after its fall")
    gamma: Fraction = Field(0.92, description="Discount factor")
    lambda_: Fraction = Field(0.6, description="GAE's lambda")
    clip_param: float = Field(0.2, gt=0, description="PPO's clip on the probability ratio")
    vf_clip_param: float = Field(1e6, gt=0, description="Cap on the squared value error")
    vf_loss_coeff: Weight = Field(0.5, description="Weight of the value loss")
    entropy_coeff: Weight = Field(0.015, description="Weight of the entropy bonus")
    kl_coeff: Weight = Field(0.0, description="First weight of the adaptive KL penalty; 0 is off")
    kl_target: float = Field(0.01, gt=0, description="The KL divergence that the penalty aims for")
    grad_clip: float | None = Field(1.0, gt=0, description="Cap on each agent's gradient norm")
    recurrent_penalty: Weight = Field(0.005, description="Weight of the recurrent matrix's Frobenius norm")
    curiosity_weight: Weight = Field(0.1, description="Weight of the curiosity bonus; 0 is off")
    curiosity_fade: int | None = Field(
        10, ge=1, description="Iterations over which the bonus fades out; none keeps it"
    )
    curiosity_lr: float = Field(1e-3, gt=0, description="Learning rate of the curiosity modules")
    curiosity_batch_size: Steps = Field(1600, description="Steps per update of a curiosity module")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="For the learner's matrix products; auto is bfloat16 where the CPU has it"
    )
    runner: Literal["batched", "stock"] = Field("batched", description="The fast path, or RLlib's own runner")
    num_env_runners: int = Field(0, ge=0, le=1024, description="Remote runners; 0 samples beside the learner")
    num_gpus_per_learner: float = Field(0.0, ge=0, le=1, description="1 runs the learner on a GPU")

    def check_with(self, game: Game, players: Players) -> None:
        if self.independent_iterations + self.cooperative_iterations == 0:
            raise InputError("independent_iterations and cooperative_iterations are both 0")
        if self.train_batch_size % game.max_cycles:
            raise InputError(
                f"train_batch_size={self.train_batch_size} must be a multiple of "
                f"max_cycles={game.max_cycles}, because batches hold whole episodes"
            )
        if not self.max_seq_len <= self.minibatch_size <= self.train_batch_size:
            raise InputError(
                f"minibatch_size={self.minibatch_size} must lie between max_seq_len={self.max_seq_len} "
                f"and train_batch_size={self.train_batch_size}"
            )
        if self.num_env_runners > self.train_batch_size // game.max_cycles:
            raise InputError(f"num_env_runners={self.num_env_runners} is more than the episodes in a batch")


RECIPES: dict[str, dict[str, Any]] = {
    "fast": {},
    "paper": {
        "independent_iterations": 4000,
        "cooperative_iterations": 4000,
        "restore_best": True,
        "train_batch_size": 4000,
        "minibatch_size": 128,
        "num_epochs": 30,
        "lr": 5e-5,
        "lr_floor": 1.0,
        "gamma": 0.99,
        "lambda_": 1.0,
        "clip_param": 0.3,
        "vf_clip_param": 10.0,
        "vf_loss_coeff": 1.0,
        "entropy_coeff": 0.0,
        "kl_coeff": 0.2,
        "grad_clip": None,
        "recurrent_penalty": 0.1,
        "curiosity_weight": 1.5,
        "curiosity_fade": None,
        "curiosity_batch_size": 200,
        "precision": "float32",
    },
}
