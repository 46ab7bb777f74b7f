"""PPO's settings. They lie beside the games, so that a mistake is refused before torch and Ray are imported."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, field_serializer, field_validator

from coop_envs import user_code
from coop_envs.agents.policies import expand_policies, make_player
from coop_envs.core.settings import Added, Settings, TrainingSettings, is_none, split_list
from coop_envs.learning.method import Method
from coop_envs.learning.method_checks import as_method, method_class
from coop_envs.tasks.task import Task

POOL = "pool"
"""The name of the last stage of a run in which several pairs train with each other."""


def as_code(value: Any) -> Any:
    """Checks a setting that holds a function. Returns the function itself, or `FILE.py:NAME` with the file's digest."""
    if is_none(value):
        return None
    if callable(value):
        return value
    if not (isinstance(value, str) and (user_code.parse(value).name or value.startswith(user_code.UNSTORED))):
        raise ValueError("must be a function, or FILE.py:NAME")
    return user_code.pin(value.strip())


def code_name(value: Any) -> str | None:
    """Returns the text that stands for a setting's function in JSON."""
    if callable(value):
        return user_code.UNSTORED + str(getattr(value, "__name__", type(value).__name__))
    return None if value is None else str(value)


Fraction = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Iterations = Annotated[int, Field(ge=0, le=1_000_000)]
Steps = Annotated[int, Field(ge=1, le=1_000_000)]
Code = Annotated[
    Any, BeforeValidator(as_code), PlainSerializer(code_name, when_used="json"), Added(before=None)
]
MethodClass = Annotated[
    Any, BeforeValidator(as_method), PlainSerializer(code_name, when_used="json"), Added(before=None)
]
OFF = Added(before=0.0)


def _as_seats(value: Any) -> Any:
    if is_none(value):
        return None
    if isinstance(value, str):
        return split_list(value)
    return (value,) if isinstance(value, int | float) else value


class Networks(Settings):
    """The settings of the agents' networks."""

    network: Annotated[Literal["rnn", "gru", "lstm", "mlp"], Added(before="rnn")] = Field(
        "gru", description="Architecture of each agent's network"
    )
    hidden_size: int = Field(64, ge=1, le=4096, description="Hidden units in each agent's network")
    share_parameters: Annotated[bool, Added(before=False)] = Field(
        False, description="Whether all seats share one network"
    )
    critic: Annotated[Literal["local", "central"], Added(before="local")] = Field(
        "local",
        description="Whether values come from an agent's own observations alone (IPPO), or also from the game's "
        "global state (MAPPO)",
    )


class PPOTraining(TrainingSettings):
    """The settings of PPO's training. A pair is one agent for each seat, however many seats there are."""

    task: ClassVar[Task]

    scenario: Annotated[str | None, Added(before=None)] = Field(
        None, description="Scenario in whose focal seats the agents train; none trains in every seat"
    )
    co_players: Annotated[tuple[Any, ...] | None, Added(before=None)] = Field(
        None,
        description="In place of a scenario, frozen policies for the other seats: one each, or one for all",
    )
    focal: Annotated[tuple[int, ...] | None, BeforeValidator(_as_seats), Added(before=(0,))] = Field(
        None, description="The learners' seats in the scenario; none takes the scenario's own focal seats"
    )
    clone_partners: Annotated[bool, Added(before=True)] = Field(
        False,
        description="Where the seats differ, whether copies of one partner fill the other seats, in place of its team",
    )
    pairs: int | None = Field(
        1,
        ge=1,
        le=256,
        description="Pairs to train, each with an agent for every seat; two or more go on to form a pool",
    )
    held_out_pairs: int = Field(0, ge=0, description="How many of the last pairs stay out of the pool")
    pool_iterations: Iterations = Field(
        100, description="Iterations of the pool stage, in which the pairs mix"
    )
    pool_from: tuple[Any, ...] | None = Field(
        None, description="Runs or pretrained pairs that start in the pool"
    )
    pool_partners: tuple[Any, ...] | None = Field(None, description="Policies in the pool that do not learn")
    pool_partner_share: float = Field(
        0.5, gt=0, le=1, description="Share of pool episodes with fixed partners"
    )
    restore_best: bool = Field(
        False,
        description="Whether the next stage starts from the iteration with an early stage's best return",
    )
    train_batch_size: Steps = Field(
        4800, description="Steps per pair and iteration, played as whole episodes or as fragments"
    )
    fragment_length: Annotated[Steps | None, Added(before=None)] = Field(
        None,
        description="Steps that each episode plays in an iteration, to go on in the next; none plays whole episodes",
    )
    staggered_groups: Annotated[int, Added(before=4)] = Field(
        4,
        ge=1,
        le=1024,
        description="Groups of episodes that start at different times, when they play fragments",
    )
    count_unplayed_steps: Annotated[bool, Added(before=True)] = Field(
        False,
        description="Count the steps after an episode's early end towards train_batch_size and reward_scale, "
        "as runs from before version 0.3 do",
    )
    minibatch_size: Steps = Field(1200, description="Steps of one agent in each minibatch")
    consecutive_minibatches: Annotated[bool, Added(before=False)] = Field(
        False, description="Whether minibatches keep consecutive steps, so that only their order is shuffled"
    )
    num_epochs: int = Field(2, ge=1, le=1000, description="Passes over each batch")
    max_seq_len: int = Field(
        10, ge=1, le=10_000, description="Steps through which a recurrent gradient flows"
    )
    lr: float = Field(0.003, gt=0, description="Adam's learning rate")
    lr_hold: Iterations = Field(
        50, description="Iterations of the last stage, or the pool, before the learning rate decays"
    )
    lr_decay: Iterations = Field(50, description="Iterations over which the learning rate decays linearly")
    lr_floor: Fraction = Field(1.0, description="Final learning rate, as a fraction of lr")
    gamma: Fraction = Field(0.96, description="Discount factor")
    lambda_: Fraction = Field(0.8, description="Lambda of generalised advantage estimation")
    central_lambda: Annotated[Fraction, Added(before=0.95)] = Field(
        0.95,
        description="Lambda of the returns that a central critic learns; a high one finds late rewards sooner",
    )
    reward_scale: Annotated[float | None, Added(before=1.0)] = Field(
        None,
        gt=0,
        description="Factor on the rewards that PPO learns from; none picks one that makes random play's "
        "returns about 1",
    )
    terminal_end: Annotated[Literal["never", "last_stage", "always"], Added(before="never")] = Field(
        "never",
        description="In which stages max_cycles ends an episode for good; otherwise the critic estimates what "
        "would follow",
    )
    advantage_scaling: Annotated[Literal["standardise", "centre"], Added(before="standardise")] = Field(
        "standardise",
        description="Whether advantages are only centred, or also divided by their standard deviation",
    )
    clip_param: float = Field(0.2, gt=0, description="PPO's clip on the probability ratio")
    vf_clip_param: float = Field(1e6, gt=0, description="Cap on the squared value error")
    vf_loss_coeff: Weight = Field(0.5, description="Weight of the value loss")
    entropy_coeff: Weight = Field(0.01, description="Weight of the entropy bonus")
    entropy_floor: Annotated[Fraction, Added(before=1.0)] = Field(
        1.0,
        description="Final entropy coefficient, as a fraction of the initial one. It decays on the learning "
        "rate's schedule",
    )
    kl_coeff: Weight = Field(0.0, description="Initial weight of the adaptive KL penalty; 0 is off")
    kl_target: float = Field(0.01, gt=0, description="KL divergence that the KL penalty aims for")
    kl_measure: Annotated[Literal["last", "mean"], Added(before="last")] = Field(
        "last",
        description="Whether the KL penalty adapts to the last minibatch's divergence, or to the mean of all",
    )
    grad_clip: float | None = Field(1.0, gt=0, description="Cap on each agent's gradient norm")
    recurrent_penalty: Weight = Field(0.0, description="Weight of the recurrent matrix's Frobenius norm")
    curiosity_weight: Weight = Field(0.0, description="Weight of the curiosity bonus; 0 is off")
    curiosity_fade: int | None = Field(
        10, ge=1, description="Iterations over which the curiosity bonus decays to 0; none keeps it"
    )
    curiosity_lr: float = Field(1e-3, gt=0, description="Learning rate of the curiosity modules")
    curiosity_batch_size: Steps = Field(1600, description="Steps per update of a curiosity module")
    method: MethodClass = Field(
        None, description="Your subclass of coop_envs.Method, whose own settings are then given like these"
    )
    team_reward: Annotated[bool, Added(before=False)] = Field(
        False, description="Whether every agent learns from the mean reward of all seats"
    )
    reward_sharing: Annotated[Fraction, OFF] = Field(
        0.0, description="Share of an agent's reward that is replaced by the other seats' mean reward"
    )
    envy: Annotated[Weight, OFF] = Field(
        0.0, description="Inequity aversion's cost for each unit of reward by which the others are ahead"
    )
    guilt: Annotated[Weight, OFF] = Field(
        0.0, description="Inequity aversion's cost for each unit of reward by which the others are behind"
    )
    svo_weight: Annotated[Weight, OFF] = Field(
        0.0,
        description="Social value orientation's cost for each radian between the rewards' angle and svo_angle",
    )
    svo_angle: Annotated[float, Added(before=45.0)] = Field(
        45.0, ge=-180, le=180, description="Social value orientation in degrees: 0 is selfish, 90 altruistic"
    )
    svo_origin: Annotated[float | None, OFF] = Field(
        None,
        description="Reward from which svo_angle is measured; none takes the game's lowest, and at most 0",
    )
    reward_smoothing: Annotated[Fraction, Added(before=0.9)] = Field(
        0.9,
        description="Decay per step of the running sums of rewards that envy, guilt and svo_weight compare",
    )
    reward_fn: Code = Field(
        None, description="Your function from rewards [episode, step, seat] to those that are learned from"
    )
    alignment_weight: Annotated[Weight, OFF] = Field(0.0, description="Weight of Advantage Alignment")
    alignment_discount: Annotated[Fraction, Added(before=0.9)] = Field(
        0.9, gt=0, description="Discount on an agent's past advantages in Advantage Alignment"
    )
    alignment_floor: Annotated[Fraction, Added(before=1.0)] = Field(
        1.0,
        description="Final alignment_weight, as a fraction of the initial one. It decays on the learning "
        "rate's schedule",
    )
    advantage_fn: Code = Field(
        None, description="Your function from advantages [episode, step, seat] to those that PPO follows"
    )
    past_self_share: Annotated[Fraction, OFF] = Field(
        0.0, description="Share of episodes that an agent plays with earlier copies of the agents"
    )
    past_self_every: Annotated[int, Added(before=10)] = Field(
        10, ge=1, description="Iterations between two stored copies of the agents"
    )
    past_selves: Annotated[int, Added(before=200)] = Field(
        200, ge=1, le=1000, description="How many of the agents' latest stored copies are kept"
    )
    first_weights: Annotated[Literal["torch", "published"], Added(before="torch")] = Field(
        "torch",
        description="Initial weights: those of torch's linear layers, or Jiang et al.'s, with which curiosity "
        "starts near 0",
    )
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "float32",
        description="Type of the learner's matrix products; auto uses bfloat16 if the CPU has it, except on the tape",
    )
    use_tape: Annotated[bool, Added(before=True)] = Field(
        True,
        description="Whether small built-in networks learn on a compiled tape, which is faster than torch",
    )
    runner: Literal["batched", "stock"] = Field(
        "batched", description="What plays the episodes: the fast batched runner, or RLlib's stock runner"
    )
    num_env_runners: int = Field(
        0, ge=0, le=1024, description="Remote processes that play the episodes; 0 plays them in the learner's"
    )
    num_gpus_per_learner: float = Field(
        0.0, ge=0, le=1, description="GPUs for the learner; 0 learns on the CPU"
    )

    @field_validator("co_players", "pool_from", "pool_partners", mode="before")
    @classmethod
    def _one_entry_for_each_player(cls, value: Any) -> Any:
        return None if is_none(value) else expand_policies(cls.task, value)

    @field_serializer("co_players", "pool_from", "pool_partners", when_used="json-unless-none")
    def _by_name(self, policies: tuple[Any, ...]) -> list[str]:
        return [
            policy if isinstance(policy, str) else user_code.UNSTORED + make_player(self.task, policy).label
            for policy in policies
        ]

    @property
    def method_class(self) -> type[Method] | None:
        """The class of the user's method. It is None if there is none, or if a stored result only names it."""
        return method_class(self.method)

    @property
    def has_pool(self) -> bool:
        return bool(self.pool_from or self.pool_partners or (self.pairs or 0) - self.held_out_pairs > 1)

    @property
    def stages(self) -> dict[str, int]:
        """The number of iterations of each stage that has any, in the stages' order."""
        lengths = {stage: getattr(self, name) for stage, name in length_settings(self.task).items()}
        lengths[POOL] = self.pool_iterations if self.has_pool else 0
        return {stage: length for stage, length in lengths.items() if length}

    @property
    def length(self) -> str:
        return "pool_iterations" if self.has_pool else list(length_settings(self.task).values())[-1]


def length_settings(task: Task) -> dict[str, str]:
    """Maps each of the task's stages to the name of the setting that holds its iterations."""
    alone = len(task.stages) == 1
    return {
        stage.name: stage.length or ("iterations" if alone else f"{stage.name}_iterations")
        for stage in task.stages
    }
