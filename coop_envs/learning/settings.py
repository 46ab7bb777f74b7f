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
        False, description="Parameter sharing: whether all seats use one network"
    )
    critic: Annotated[Literal["local", "central"], Added(before="local")] = Field(
        "local",
        description="A local critic, as in IPPO, sees an agent's own observations. A centralised critic, as in "
        "MAPPO, also sees the global state",
    )


class PPOTraining(TrainingSettings):
    """The settings of PPO's training. A pair is one agent for each seat, however many seats there are."""

    task: ClassVar[Task]

    scenario: Annotated[str | None, Added(before=None)] = Field(
        None,
        description="Scenario to train in: the agents take its focal seats, beside its fixed players. With "
        "none, every seat learns",
    )
    co_players: Annotated[tuple[Any, ...] | None, Added(before=None)] = Field(
        None,
        description="Frozen policies for the seats that do not learn, in place of a scenario: one for each "
        "seat, or one for all",
    )
    focal: Annotated[tuple[int, ...] | None, BeforeValidator(_as_seats), Added(before=(0,))] = Field(
        None,
        description="Seats that learn, beside a scenario's players or co_players; none takes the scenario's "
        "focal seats",
    )
    clone_partners: Annotated[bool, Added(before=True)] = Field(
        False,
        description="Where seats have different roles, whether copies of one trained partner fill all other "
        "seats, in place of that partner's own team",
    )
    pairs: int | None = Field(
        1,
        ge=1,
        le=256,
        description="Number of teams to train, each with an agent for every seat. Two or more then train "
        "together in a pool",
    )
    held_out_pairs: int = Field(
        0,
        ge=0,
        description="Number of teams, counted from the last, that stay out of the pool to serve as unseen "
        "test partners",
    )
    pool_iterations: Iterations = Field(
        100, description="Iterations of the pool stage, in which agents of different teams play together"
    )
    pool_from: tuple[Any, ...] | None = Field(
        None,
        description="Runs or pretrained teams from which to form the pool, which skips the earlier stages",
    )
    pool_partners: tuple[Any, ...] | None = Field(
        None, description="Frozen policies to add to the pool as partners"
    )
    pool_partner_share: float = Field(
        0.5,
        gt=0,
        le=1,
        description="Fraction of an agent's episodes in the pool that it plays with pool_partners",
    )
    restore_best: bool = Field(
        False,
        description="Whether each stage starts from the previous stage's iteration with the highest return, "
        "and not from its last",
    )
    train_batch_size: Steps = Field(
        4800, description="Environment steps that each team plays in an iteration"
    )
    fragment_length: Annotated[Steps | None, Added(before=None)] = Field(
        None,
        description="Steps that each episode advances in an iteration, to continue in the next; none plays "
        "whole episodes",
    )
    staggered_groups: Annotated[int, Added(before=4)] = Field(
        4,
        ge=1,
        le=1024,
        description="With fragment_length, the number of groups of episodes that start at different times",
    )
    count_unplayed_steps: Annotated[bool, Added(before=True)] = Field(
        False,
        description="Whether an episode that ends early counts as max_cycles steps for train_batch_size and "
        "reward_scale, as before version 0.3",
    )
    minibatch_size: Steps = Field(1200, description="Steps of one agent in each minibatch")
    consecutive_minibatches: Annotated[bool, Added(before=False)] = Field(
        False,
        description="Whether each minibatch is a block of consecutive steps, so that only the order of the "
        "minibatches is shuffled",
    )
    num_epochs: int = Field(2, ge=1, le=1000, description="Epochs of gradient descent on each batch")
    max_seq_len: int = Field(
        10,
        ge=1,
        le=10_000,
        description="Sequence length for truncated backpropagation through time in a recurrent network",
    )
    lr: float = Field(0.003, gt=0, description="Adam's learning rate")
    lr_hold: Iterations = Field(
        50,
        description="Iterations of the last stage (the pool, if there is one) before the learning rate "
        "starts to decay",
    )
    lr_decay: Iterations = Field(50, description="Iterations over which the learning rate decays linearly")
    lr_floor: Fraction = Field(1.0, description="Final learning rate, as a fraction of lr; 1 means no decay")
    gamma: Fraction = Field(0.96, description="Discount factor")
    lambda_: Fraction = Field(0.8, description="Lambda of generalised advantage estimation (GAE)")
    central_lambda: Annotated[Fraction, Added(before=0.95)] = Field(
        0.95,
        description="Lambda of the centralised critic's TD(lambda) targets. A higher one credits delayed "
        "rewards sooner",
    )
    reward_scale: Annotated[float | None, Added(before=1.0)] = Field(
        None,
        gt=0,
        description="Factor by which rewards are multiplied for learning; none scales the discounted "
        "returns of random play to about 1",
    )
    terminal_end: Annotated[Literal["never", "last_stage", "always"], Added(before="never")] = Field(
        "never",
        description="Stages in which reaching max_cycles counts as termination. Otherwise it is a "
        "truncation, and the value is bootstrapped",
    )
    advantage_scaling: Annotated[Literal["standardise", "centre"], Added(before="standardise")] = Field(
        "standardise",
        description="Advantage normalisation: centre subtracts the mean, and standardise also divides by "
        "the standard deviation",
    )
    clip_param: float = Field(
        0.2, gt=0, description="PPO's clipping range (epsilon) for the probability ratio"
    )
    vf_clip_param: float = Field(
        1e6, gt=0, description="Upper limit on each step's squared error in the value loss"
    )
    vf_loss_coeff: Weight = Field(0.5, description="Weight of the value loss")
    entropy_coeff: Weight = Field(0.01, description="Entropy coefficient: the weight of the entropy bonus")
    entropy_floor: Annotated[Fraction, Added(before=1.0)] = Field(
        1.0,
        description="Final entropy coefficient, as a fraction of the initial one. It decays on the learning "
        "rate's schedule",
    )
    kl_coeff: Weight = Field(0.0, description="Initial weight of the adaptive KL penalty; 0 is off")
    kl_target: float = Field(0.01, gt=0, description="Target KL divergence of the adaptive KL penalty")
    kl_measure: Annotated[Literal["last", "mean"], Added(before="last")] = Field(
        "last",
        description="Whether the KL penalty adapts to the KL divergence of the last minibatch, or to the "
        "mean over all minibatches",
    )
    grad_clip: float | None = Field(
        1.0, gt=0, description="Gradient clipping: the largest norm of each agent's gradient"
    )
    recurrent_penalty: Weight = Field(
        0.0, description="Weight of a penalty on the Frobenius norm of the recurrent weights; 0 is off"
    )
    curiosity_weight: Weight = Field(
        0.0, description="Weight of the intrinsic reward from each agent's curiosity module (ICM); 0 is off"
    )
    curiosity_fade: int | None = Field(
        10, ge=1, description="Iterations over which the curiosity reward decays to 0; none keeps it constant"
    )
    curiosity_lr: float = Field(1e-3, gt=0, description="Learning rate of the curiosity modules")
    curiosity_batch_size: Steps = Field(1600, description="Steps in each minibatch of a curiosity module")
    method: MethodClass = Field(
        None,
        description="Your subclass of coop_envs.Method, as a class or as FILE.py:NAME. Its attributes "
        "become settings too",
    )
    team_reward: Annotated[bool, Added(before=False)] = Field(
        False, description="Whether every agent learns from the mean reward of all seats"
    )
    reward_sharing: Annotated[Fraction, OFF] = Field(
        0.0, description="Fraction of an agent's reward that is replaced by the other seats' mean reward"
    )
    envy: Annotated[Weight, OFF] = Field(
        0.0,
        description="Disadvantageous inequity aversion: the penalty for each unit of smoothed reward by "
        "which the others are ahead",
    )
    guilt: Annotated[Weight, OFF] = Field(
        0.0,
        description="Advantageous inequity aversion: the penalty for each unit of smoothed reward by which "
        "the others are behind",
    )
    svo_weight: Annotated[Weight, OFF] = Field(
        0.0,
        description="Social value orientation (SVO): the penalty for each radian between svo_angle and the "
        "angle of (own reward, the others' mean reward); 0 is off",
    )
    svo_angle: Annotated[float, Added(before=45.0)] = Field(
        45.0,
        ge=-180,
        le=180,
        description="Target angle of social value orientation, in degrees: 0 is selfish, 45 prosocial and "
        "90 altruistic",
    )
    svo_origin: Annotated[float | None, OFF] = Field(
        None,
        description="Reward that counts as zero in the angle of social value orientation; none takes the "
        "lowest reward seen, or 0 if no reward is negative",
    )
    reward_smoothing: Annotated[Fraction, Added(before=0.9)] = Field(
        0.9,
        description="Decay per step of the smoothed rewards that inequity aversion and social value "
        "orientation compare",
    )
    reward_fn: Code = Field(
        None,
        description="Your function that maps the game's rewards, an array [episode, step, seat], to the "
        "rewards to learn from",
    )
    alignment_weight: Annotated[Weight, OFF] = Field(
        0.0, description="Weight of the Advantage Alignment term in each agent's advantages; 0 is off"
    )
    alignment_discount: Annotated[Fraction, Added(before=0.9)] = Field(
        0.9, gt=0, description="Discount factor on an agent's past advantages in Advantage Alignment"
    )
    alignment_floor: Annotated[Fraction, Added(before=1.0)] = Field(
        1.0,
        description="Final alignment_weight, as a fraction of the initial one. It decays on the learning "
        "rate's schedule",
    )
    advantage_fn: Code = Field(
        None,
        description="Your function that maps PPO's advantages, an array [episode, step, seat], to the "
        "advantages to learn from",
    )
    past_self_share: Annotated[Fraction, OFF] = Field(
        0.0,
        description="Fraction of episodes in which one agent plays with frozen past copies of the others; 0 "
        "is off",
    )
    past_self_every: Annotated[int, Added(before=10)] = Field(
        10, ge=1, description="Iterations between the past copies that are stored for past_self_share"
    )
    past_selves: Annotated[int, Added(before=200)] = Field(
        200, ge=1, le=1000, description="Number of past copies to keep. The oldest is dropped first"
    )
    first_weights: Annotated[Literal["torch", "published"], Added(before="torch")] = Field(
        "torch",
        description="Weight initialisation: that of torch's linear layers, or the one published by Jiang et "
        "al., with which the curiosity reward starts near 0",
    )
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "float32",
        description="Floating-point type of the matrix products in learning; auto uses bfloat16 where torch "
        "computes them and the CPU supports it",
    )
    use_tape: Annotated[bool, Added(before=True)] = Field(
        True,
        description="Whether small built-in networks are updated by compiled code (the tape), which is "
        "faster than torch",
    )
    runner: Literal["batched", "stock"] = Field(
        "batched",
        description="What collects the episodes: our fast batched runner, or RLlib's stock EnvRunner",
    )
    num_env_runners: int = Field(
        0,
        ge=0,
        le=1024,
        description="Remote processes that collect episodes; 0 collects them in the main process",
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
