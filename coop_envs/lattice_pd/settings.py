"""The settings of the lattice dilemma's players and runs, and its recipes."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, ValidationInfo, model_validator

from coop_envs import user_code
from coop_envs.core.errors import InputError
from coop_envs.core.resources import check_memory
from coop_envs.core.settings import Added, Settings, is_default
from coop_envs.lattice_pd import starts
from coop_envs.lattice_pd.game_settings import Game, refuse_unused
from coop_envs.lattice_pd.update_rules import READERS, RULES, Rule
from coop_envs.population.settings import SMALL_PPO, PopulationTraining
from coop_envs.user_code.plugins import Plugins, as_stored, name_of

BYTES_PER_PLAYER = 300
PAPERS_RULES = ("q_learning", "tit_for_tat")
ONE_HOT_UNUSED = "on the lattice's own players. It is for networks that play in an environment"


def is_built_in(rule: Any) -> bool:
    return isinstance(rule, str) and rule in RULES


def as_rule(value: Any) -> Rule:
    return value if isinstance(value, Rule) else Rule(value)


def _checked_rule(value: Any) -> Any:
    as_rule(value)
    return value


RULE_PLUGINS = Plugins("rules", "rule", RULES, _checked_rule)


def load_rule(rule: Any) -> Rule:
    return RULES[rule] if is_built_in(rule) else as_rule(RULE_PLUGINS.load(rule))


def _can_run(rule: Any) -> bool:
    """Whether a rule may be loaded now. A stored result's code may not."""
    return (
        is_built_in(rule) or not isinstance(rule, str) or (user_code.can_load(rule) and user_code.may_run())
    )


def _defaults_of(rules: Iterable[Any]) -> list[tuple[str, float]]:
    """Returns the name and the default of each of these rules' named parameters."""
    return [pair for rule in rules for defaults in load_rule(rule).parameters for pair in defaults.items()]


def _as_modes(value: Any, info: ValidationInfo) -> Any:
    return starts.as_modes(value, info.data.get("rules") or PAPERS_RULES)


class Players(Settings):
    """The settings of the lattice's own players: their update rules, how those are mixed, and how they learn."""

    replaces: ClassVar[dict[str, tuple[str, ...]]] = {
        "q_learners": ("tft_share", "shares"),
        "shares": ("tft_share",),
        "start_rules": ("tft_share", "shares", "q_learners"),
    }

    rules: Annotated[
        tuple[Any, ...],
        BeforeValidator(RULE_PLUGINS.checked),
        PlainSerializer(as_stored, when_used="json-unless-none"),
        Added(before=PAPERS_RULES),
    ] = Field(PAPERS_RULES, description="Players' update rules: built-in names, functions, or FILE.py:NAME")
    parameters: Annotated[str | None, BeforeValidator(starts.parameters_text), Added(before=None)] = Field(
        None,
        description="Values of the rules' named parameters, as in greed:0.5. Each can also be set by its own name",
    )
    mixing: Literal["structural", "probabilistic", "adaptive", "imitation"] = Field(
        "structural",
        description="Whether a player keeps its rule, redraws it, switches when its payoff drops, or imitates a rule",
    )
    shares: Annotated[Any, BeforeValidator(starts.as_shares), Added(before=None)] = Field(
        None, description="Share of players who start with each rule; none gives equal shares"
    )
    tft_share: float | None = Field(
        None, ge=0, le=1, description="Tit-for-Tat's share of players. Other rules split the rest equally"
    )
    q_learners: int | None = Field(
        None, ge=0, description="Exact number of Q-learners in structural mixing, in place of a share"
    )
    start_rules: Annotated[Any, BeforeValidator(_as_modes), Added(before=None)] = Field(
        None, description="Each player's initial rule, by name or by index in rules, in place of shares"
    )
    updating: Annotated[Literal["synchronous", "asynchronous"], Added(before="synchronous")] = Field(
        "synchronous", description="Whether players update all at once, or randomly drawn ones one at a time"
    )
    learn_at: Annotated[Literal["next_turn", "own_move"], Added(before="own_move")] = Field(
        "next_turn",
        description="In asynchronous updating, whether a player learns at its next turn or right after its move",
    )
    temperature: Annotated[float, Added(before=0.1)] = Field(
        0.1, gt=0, description="Noise K of the Fermi rule, which is the inverse of the selection strength"
    )
    alpha: float = Field(0.1, ge=0, le=1, description="Learning rate of Q-learning")
    gamma: float = Field(0.9, ge=0, lt=1, description="Discount factor of Q-learning")
    epsilon: float = Field(
        0.01, ge=0, le=1, description="Exploration rate: the probability that a Q-learner acts at random"
    )
    start_q: Annotated[Any, BeforeValidator(starts.as_values), Added(before=None)] = Field(
        None, description="Initial Q values: a number, or an array that broadcasts to [player, state, action]"
    )

    def __init__(self, /, **values: Any) -> None:
        """Checks the values, among which the rules' parameters may stand by their own names."""
        unknown_names = [name for name in values if name not in type(self).model_fields]
        if named := {name: values.pop(name) for name in self.further_names(values, unknown_names)}:
            try:
                values["parameters"] = starts.as_parameters(values.get("parameters")) | starts.as_parameters(
                    named
                )
            except ValueError as error:
                raise InputError(str(error)) from None
        super().__init__(**values)

    @classmethod
    def further_names(cls, values: Mapping[str, Any], unknown_names: list[str]) -> list[str]:
        if not unknown_names:
            return []
        try:
            rules = RULE_PLUGINS.checked(values.get("rules", PAPERS_RULES))
        except InputError as error:
            raise InputError(f"rules: {error}") from None
        if not all(map(_can_run, rules)):
            return unknown_names
        known = dict(_defaults_of([*rules, *RULES]))  # so that one without its rule gets a clear refusal
        return [name for name in unknown_names if name in known]

    def as_json(self) -> dict[str, Any]:
        """Returns the settings as JSON holds them, with each parameter by its own name."""
        return super().as_json() | {"parameters": None} | self.parameter_values

    @property
    def parameter_values(self) -> dict[str, float]:
        """The values that were given to the rules' named parameters. The others keep their defaults."""
        return starts.as_parameters(self.parameters)

    @property
    def all_parameter_values(self) -> dict[str, float]:
        """The value of every named parameter. One whose name alone would be ambiguous is called `NAME of RULE`."""
        rules, given = list(filter(_can_run, self.rules)), self.parameter_values
        values = {}
        for rule in rules:
            for name, default in _defaults_of([rule]):
                differs = (
                    len({given.get(name, value) for other, value in _defaults_of(rules) if other == name}) > 1
                )
                is_setting = name in (*type(self).model_fields, *Game.model_fields, *Training.model_fields)
                values[f"{name} of {name_of(rule)}" if differs or is_setting else name] = given.get(
                    name, default
                )
        return values

    @model_validator(mode="after")
    def _parameters_suit_the_rules(self) -> Self:
        values = self.parameter_values
        if "death_birth" in self.rules:
            if self.updating != "asynchronous":
                raise ValueError("death_birth replaces one player at a time. Set updating=asynchronous")
            if not 0 <= values.get("selection", 0) <= 1:
                raise ValueError("selection must be from 0 to 1")
        if not (values and all(map(_can_run, self.rules))):
            return self
        defaults = _defaults_of(self.rules)
        for name, value in values.items():
            if name in (*type(self).model_fields, *Game.model_fields, *Training.model_fields):
                raise ValueError(
                    f"{name} is a setting of the lattice. Give the rule's parameter another name"
                )
            if name not in dict(defaults):
                raise ValueError(f"{name} has no effect, since none of the rules has such a parameter")
            is_whole = value.is_integer() and abs(value) <= 2**53
            if not is_whole and any(isinstance(default, int) for known, default in defaults if known == name):
                raise ValueError(f"{name} must be a whole number, unless its default is a float such as 1.0")
        return self

    @model_validator(mode="after")
    def _all_have_an_effect(self) -> Self:
        if self.shares is not None and len(self.shares) != len(self.rules):
            raise ValueError(f"shares has {len(self.shares)} numbers for {len(self.rules)} rules")
        if self.tft_share is not None and ("tit_for_tat" not in self.rules or len(self.rules) < 2):
            raise ValueError("tft_share needs tit_for_tat and another among the rules. Give shares instead")
        if self.q_learners is not None and ("q_learning" not in self.rules or len(self.rules) != 2):
            raise ValueError("q_learners needs two rules, of which one is q_learning")
        if self.start_rules is not None and self.mixing == "probabilistic":
            raise ValueError("start_rules has no effect with mixing=probabilistic, which draws them anew")
        if len(self.rules) == 1:
            refuse_unused(self, ("mixing",), "with one rule")
        if all(map(is_built_in, self.rules)):  # for a user's, see check_code
            for name, reader in READERS.items():
                if not self.built_in_reads(name):
                    refuse_unused(self, (name,), f"without {reader} among the rules")
        return self

    def built_in_reads(self, name: str) -> bool:
        """Whether a built-in rule or the mixing reads this one of the `READERS`' settings."""
        return READERS[name] in self.rules or (name, self.mixing) == ("temperature", "imitation")

    @property
    def rule_shares(self) -> tuple[float, ...]:
        """Each player's chance of each rule, in the order of `rules`."""
        if self.shares is not None:
            return tuple(self.shares)
        if self.tft_share is None:
            return (1 / len(self.rules),) * len(self.rules)
        rest = (1 - self.tft_share) / (len(self.rules) - 1)
        return tuple(self.tft_share if rule == "tit_for_tat" else rest for rule in self.rules)


class Training(PopulationTraining):
    def check_with(self, game: Game, players: Players) -> None:
        self.check_players(game, players)
        if self.runner == "stock":
            self.check_environment(game, players, 'runner="stock"')
        super().check_with(game, players)

    def without_effect(self, game: Game, players: Players) -> dict[str, str]:
        return {"one_hot": ONE_HOT_UNUSED}

    @staticmethod
    def check_players(game: Game, players: Players) -> None:
        if players.q_learners is not None and players.mixing != "structural":
            raise InputError(f"q_learners needs mixing=structural, not {players.mixing}")
        if (players.q_learners or 0) > game.players:
            raise InputError(f"q_learners={players.q_learners} is more than the {game.players} players")
        if players.start_rules is not None and len(players.start_rules) != game.players:
            raise InputError(f"start_rules has {len(players.start_rules)} rules for {game.players} players")
        for rule in filter(_can_run, players.rules if game.strategies > 2 else ()):
            if rule == "win_stay_lose_shift" or load_rule(rule).states:
                raise InputError(
                    f"the rule {name_of(rule)} knows two actions, and table has {game.strategies}. "
                    "Give other rules, such as fermi, imitate_best or death_birth"
                )
        for name, default in _defaults_of(filter(_can_run, players.rules)):
            settings = game if name in Game.model_fields else players
            is_changed = name in type(settings).model_fields and not is_default(settings, name)
            if is_changed and getattr(settings, name) not in (default, None):
                raise InputError(
                    f"{name} is a setting of the lattice, and does not reach the rule's parameter of that name. "
                    "Give the parameter another name"
                )
        check_memory(f"size={game.size}", BYTES_PER_PLAYER * game.players)

    @staticmethod
    def check_environment(game: Game, players: Players, where: str) -> None:
        """Refuses players who cannot play in an environment's episodes. `where` names that use in the message."""
        if players.updating == "asynchronous":
            raise InputError(
                f"with {where} all act at once. For updating=asynchronous, use simulate, a sweep or the batched runner"
            )
        if game.graph_varies:
            raise InputError(
                f"with {where} the players outlast an episode, and so need one graph for all. Give graph_seed"
            )


RECIPES: dict[str, dict[str, Any]] = {"paper": {"size": 100}}
PPO_RECIPES = {"ppo": {"size": 4, "scenario": "tit_for_tat", **SMALL_PPO}}
