"""The group dilemma's settings."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from coop_envs.core.settings import MAX_STEPS, Added, GameSettings, Settings
from coop_envs.group_pd.custom import STRATEGY_PLUGINS
from coop_envs.group_pd.strategies import STRATEGIES
from coop_envs.population.settings import SMALL_PPO, PopulationTraining
from coop_envs.user_code.plugins import as_stored

Level = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=1e6)]
Repertoire = Annotated[
    tuple[Any, ...],
    BeforeValidator(STRATEGY_PLUGINS.checked),
    PlainSerializer(as_stored, when_used="json-unless-none"),
]
MAX_MOVES_PER_STEP = 10**8
"""A time step cannot be interrupted, and this many moves take about a second."""


class Game(GameSettings):
    """The group dilemma's settings. Each is a keyword argument, which its field's description explains."""

    symmetric: ClassVar[bool] = True

    agents: int = Field(100, ge=1, le=1_000_000, description="Number of agents in the society")
    group_size: int = Field(10, ge=1, le=1_000_000, description="Number of agents in a group")
    games: int = Field(50, ge=1, le=1_000_000, description="Games that a group plays in one time step")
    gain: Amount = Field(
        100.0, description="Benefit to each member per unit of the group's mean cooperation level"
    )
    cost: Amount = Field(75.0, description="Cost to a member per unit of its own cooperation level")
    start_level: Level = Field(
        0.0, description="Own level and group mean that an agent observes before a group's first game"
    )
    carry_over: bool = Field(
        False, description="Whether an agent in a new group first observes its old group's last game"
    )
    max_cycles: int = Field(500, ge=1, le=10**9, description="Games in an environment's episode")

    @model_validator(mode="after")
    def _groups_are_whole(self) -> Self:
        size = self.group_size
        if self.agents % size:
            raise ValueError(f"agents={self.agents} does not divide into groups of group_size={size}")
        if self.agents * self.games > MAX_MOVES_PER_STEP:
            raise ValueError(f"agents times games may be {MAX_MOVES_PER_STEP:,} at most")
        return self

    @property
    def players(self) -> int:
        return self.agents

    @property
    def rounds_per_step(self) -> int:
        return self.games

    def warnings(self) -> list[str]:
        if self.cost <= self.gain / self.group_size:
            reason = "an agent's own share of the gain covers its cost, so nothing tempts it to defect"
        elif self.cost >= self.gain:
            reason = "the cost is not below the gain, so a group is no better off when all cooperate"
        else:
            return []
        where = f"gain={self.gain:g}, cost={self.cost:g} and group_size={self.group_size}"
        return [f"With {where}, this game is no dilemma: {reason}."]


class Players(Settings):
    """The settings of Birk's learners: their strategies, and how they learn preferences among them."""

    strategies: Repertoire = Field(
        STRATEGIES, description="Agents' strategies: built-in names, functions, or FILE.py:NAME"
    )
    sharpness: float = Field(
        1.0,
        ge=0,
        allow_inf_nan=True,
        description="Exponent of the preferences in the choice of a strategy; inf always picks the favourite",
    )
    reading: Annotated[Literal["average", "product"], Added(before="average")] = Field(
        "average", description="Whether the paper's update of preferences is read as an average or a product"
    )
    q: Level = Field(0.2, description="Weight of the old preference when a preference is updated")
    non_altruist_share: Level = Field(
        0.0, description="Share of agents who start with 0.9 of their preference on non-altruism (NA)"
    )
    first_preference: Amount = Field(100.0, description="Upper limit of the uniform initial preferences")
    snob_step: Level = Field(0.1, description="What justified snobism (JS) adds to the group's mean")
    hide_step: Level = Field(0.1, description="What the strategy HIM subtracts from the group's mean")
    short_change: Level = Field(0.1, description="How far below JS's level OSC-JS occasionally plays")
    short_change_rate: Level = Field(0.01, description="Probability per game that OSC-JS plays below JS")
    cheat_rate: Level = Field(0.01, description="Probability per game that the strategy OC-JS gives nothing")
    challenge_level: Level = Field(0.5, description="Level that the strategy CTM plays when it cooperates")
    challenge_rule: Literal["formula", "prose"] = Field(
        "formula",
        description="Whether the strategy CTM follows the paper's formula or its text, which disagree",
    )
    fixed_level: Level = Field(0.5, description="Level that the strategy AWD always plays")
    decay_all: bool = Field(False, description="Whether preferences that are not raised decay by a factor q")

    @model_validator(mode="after")
    def _all_can_learn(self) -> Self:
        if self.reading == "product" and (self.q in (0, 1) or self.first_preference == 0):
            raise ValueError(
                "with reading=product, a q of 0 or 1, or a first_preference of 0, leaves only zeros"
            )
        if self.non_altruist_share and ("NA" not in self.strategies or len(self.strategies) < 2):
            raise ValueError("non_altruist_share needs NA and at least one more among the strategies")
        return self


class Training(PopulationTraining):
    steps: int = Field(
        10_000, ge=1, le=MAX_STEPS, description="Length of the run in time steps, that is, regroupings"
    )


PRODUCT = {
    "reading": "product",
    "q": 0.9,
    "snob_step": 0.2,
    "hide_step": 0.02,
    "short_change_rate": 0.02,
    "cheat_rate": 0.02,
    "challenge_level": 1.0,
    "fixed_level": 1.0,
}
"""The recipe that reads the paper's update as a product, with the constants that were fitted for that reading."""
RECIPES: dict[str, dict[str, Any]] = {"paper": {}, "product": PRODUCT}
PPO_RECIPES = {"ppo": {"scenario": "snobs", **SMALL_PPO}}
