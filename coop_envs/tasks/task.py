"""The record that declares a task. Environments, training, scenarios and reports all follow from it."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError, unknown
from coop_envs.core.settings import GameSettings
from coop_envs.game.batched_game import BatchedGame
from coop_envs.game.players import Policy
from coop_envs.population.population import Population
from coop_envs.tasks import registry
from coop_envs.tasks.recording import RESERVED_NAMES, Recording
from coop_envs.tasks.scenario import Scenario


@dataclass(frozen=True)
class Metric:
    """A score that tables and figures show.

    Args:
        name: `return`, one of the game's events, or a new name.
        label: The text for axes and column headers.
        bounds: The lowest and highest possible values, past which no interval is drawn.
        from_means: For a new name, a function of the means per episode: `return`, `steps`, and each event's count.
        headline: Whether commands print it, and sweeps draw it.
        from_episode: In place of `from_means`, a function of each episode's totals: `return`, `steps` and each
            event's count, as arrays indexed [episode, seat]. It returns a value for each episode, or for each
            episode and seat. NaN marks an episode in which the metric is undefined, and means leave it out.
    """

    name: str
    label: str
    bounds: tuple[float, float] | None = None
    from_means: Callable[[Mapping[str, float]], float] | None = None
    headline: bool = True
    from_episode: Callable[[Mapping[str, Array]], Array] | None = None

    def by_seat(self, totals: Mapping[str, Array]) -> Array:
        """Returns the checked values of `from_episode`, indexed [episode, seat]."""
        assert self.from_episode
        shape = totals["return"].shape
        with np.errstate(divide="ignore", invalid="ignore"):  # so that 0 / 0 may stand for "undefined"
            values = np.asarray(self.from_episode(totals), float)
        if values.shape not in (shape[:1], shape):
            expected = f"the shape {shape[:1]} (episodes) or {shape} (episodes, seats)"
            raise InputError(f"the metric {self.name} must have {expected}, not {values.shape}")
        if np.isinf(values).any():
            raise InputError(
                f"the metric {self.name} is infinite in an episode. Give NaN where it is undefined"
            )
        return np.array(np.broadcast_to(values.reshape(shape[0], -1), shape))


RETURN = Metric("return", "Return per agent")
RETURN_PER_STEP = Metric(
    "return_per_step", "Return per step", None, lambda means: means["return"] / means["steps"]
)
"""The methods of a task that lists this metric are compared per step, and otherwise per episode."""
COOPERATION = Metric("cooperation", "Cooperation", (0.0, 1.0))
COOPERATION_PER_STEP = dataclasses.replace(
    COOPERATION, from_means=lambda means: means["cooperated"] / means["steps"]
)
"""The cooperation of policies in a game that has the event `cooperated`."""
TAKEN_NAMES = {
    "every episode": ("return", "steps"),
    "an agent's info": ("masked_action",),
    "a recording": ("observation", *RESERVED_NAMES),
    "a run's table": ("iteration", "stage", "env_steps", "lr"),
    "RLlib's result": ("done", "config", "date", "evaluation", "learners", "env_runners", "timers"),
    "a run's summary": (
        "format_version",
        "episodes",
        "references",
        "return_interval",
        "return_by_agent",
        "undefined",
    ),
    "a table of results": ("seed", "scenario", "held_out", "low", "high", "background_return", "focal_seats"),
}
"""The names that no event or metric may have, by the table in which it would overwrite something."""


@dataclass(frozen=True)
class Stage:
    """A stage of a training curriculum. Its length is the setting `NAME_iterations`, or `iterations` if it is alone.

    Args:
        name: Its name in the metrics, and that of the folder of its agents.
        game: The game's settings that differ in this stage. The seats and spaces must stay the same.
        length: Another name for the setting that holds its length, such as `iterations` for the main stage.
    """

    name: str
    game: Mapping[str, Any] = field(default_factory=dict)
    length: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """A game with its players, scenarios, metrics and recipes. Only `name`, `settings` and `rules` are needed.

    Args:
        name: Its name in commands, in lower case with hyphens.
        settings: The subclass of `GameSettings` that holds the game's settings.
        rules: The subclass of `BatchedGame` that holds the game's rules.
        summary: One line that describes it in `coop list`.
        env_id: Its id in PettingZoo and Gymnasium. By default, `my-game` has `coop/MyGame-v0`.
        players: Scripted players by name. The first is the scripted baseline. `random` is always there.
        defector: The scripted player beside which `compare` measures a method's loss.
        scenarios: The tests of a focal player, with the default first. Without any, each scripted player makes one.
        metrics: The scores that are shown beside the return.
        recipes: Settings for PPO, by name. The first gives the defaults, which the others change.
        stages: The curriculum. Each stage has a setting for its length.
        population: The population's class, for a game whose own players learn online. Its recipes come before PPO's.
        pretrained: A folder of pretrained agents, with a subfolder of agent files for each name.
        recording: The class of this task's recordings.
        long_episode: The steps of an episode in recordings and cross-play, if they are more than usual.
        report: `report(page, run, trained)` adds to a run's report, and may return more of its summary.
            `trained` is the list of agents, or a population's simulation.
        analysis: `analysis(subject, out, seed)` takes the place of the general analysis of agents.
        study: A paper's experiments and claims, for `coop reproduce`.
        source: The pinned `FILE.py:NAME` that it came from. The loader sets it.

    Example:
        >>> import coop_envs
        >>> matrix = coop_envs.TASKS["matrix-game"]
        >>> coop_envs.Task(name="my-game", settings=matrix.settings, rules=matrix.rules).env_id
        'coop/MyGame-v0'
    """

    name: str
    settings: type[GameSettings]
    rules: type[BatchedGame[Any]]
    summary: str = ""
    env_id: str = ""
    players: Mapping[str, Policy] = field(default_factory=dict)
    defector: str | None = None
    scenarios: Sequence[Scenario] = ()
    metrics: Sequence[Metric] = ()
    recipes: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"fast": {}})
    stages: Sequence[Stage] = (Stage("main"),)
    population: type[Population] | None = None
    pretrained: Path | None = None
    recording: type[Recording] = Recording
    long_episode: int | None = None
    report: Callable[..., Any] | None = None
    analysis: Callable[..., Any] | None = None
    study: Callable[..., Any] | None = None
    source: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", self.name):
            raise InputError(f"a task's name is in lower case, with hyphens, unlike {self.name!r}")
        for name, base in (("settings", GameSettings), ("rules", BatchedGame)):
            if not (isinstance(getattr(self, name), type) and issubclass(getattr(self, name), base)):
                raise InputError(f"{self.name}'s {name} must be a subclass of coop_envs.{base.__name__}")
        if missing := sorted(self.rules.__abstractmethods__):
            raise InputError(f"{self.rules.__name__} lacks the method {missing[0]}()")
        if self.defector is not None and self.defector not in self.players:
            raise unknown(f"{self.name} player", self.defector, self.players)
        if not self.recipes or not self.stages:
            raise InputError(f"{self.name} needs at least one recipe and one stage")
        self._check_metrics()
        names = [scenario.name for scenario in self.scenarios]
        if len(set(names)) < len(names):
            raise InputError(f"two of {self.name}'s scenarios have the same name")
        if not self.env_id:
            object.__setattr__(self, "env_id", registry.default_env_id(self.name))
        if not self.scenarios:
            scripted = dict.fromkeys([*self.players, "random"])
            object.__setattr__(self, "scenarios", tuple(Scenario(name, partners=name) for name in scripted))

    @property
    def key(self) -> str:
        """The text that identifies this task in a command and in `run.json`: its source file, or else its name."""
        return self.source or self.name

    @property
    def recipe_names(self) -> list[str]:
        """The names of all its recipes, with the default first."""
        return [*(self.population.recipes if self.population else ()), *self.recipes]

    def recipe_name(self, name: str | None = None) -> str:
        """Returns the name if the task has such a recipe, and the default recipe's name for None."""
        if name is not None and name not in self.recipe_names:
            raise unknown(f"{self.name} recipe", name, self.recipe_names)
        return self.recipe_names[0] if name is None else name

    def learns_online(self, recipe: str | None = None) -> bool:
        """Whether a population learns as it plays in this recipe. Otherwise PPO trains networks."""
        return self.recipe_name(recipe) not in self.recipes

    def headline(self, recipe: str | None = None) -> list[Metric]:
        """Returns the few metrics that sum up a run of this recipe."""
        if self.learns_online(recipe):
            return [COOPERATION]
        return [metric for metric in self.all_metrics if metric.headline]

    @property
    def all_metrics(self) -> list[Metric]:
        """The metrics of this task: the return, those that it declares, and one for each of the game's other events."""
        metrics = {RETURN.name: RETURN} | {metric.name: metric for metric in self.metrics}
        for event in self.rules.event_names:
            metrics.setdefault(event, Metric(event, event.replace("_", " ").capitalize(), headline=False))
        return list(metrics.values())

    @property
    def episode_metrics(self) -> list[Metric]:
        """The metrics that have a value in each episode, where they may be undefined."""
        return [metric for metric in self.metrics if metric.from_episode]

    def with_episode_metrics(self, totals: Mapping[str, Array]) -> dict[str, Array]:
        """Returns the totals of all seats, indexed [episode, seat], with an entry for each `from_episode` metric."""
        return {**totals, **{each.name: each.by_seat(totals) for each in self.episode_metrics}}

    def scores(self, means: Mapping[str, float]) -> dict[str, float]:
        """Returns the mean return, each event's mean count and the derived metrics, given the means per episode."""
        counted = {name: mean for name, mean in means.items() if name != "steps"}
        derived = {each.name: float(each.from_means(means)) for each in self.metrics if each.from_means}
        return counted | derived

    def _check_metrics(self) -> None:
        """Refuses a metric that cannot be computed, and an event or metric whose name is taken."""
        events = self.rules.event_names
        if isinstance(events, str):
            raise InputError(f"{self.rules.__name__}.event_names must be a tuple, such as ({events!r},)")
        for metric in self.metrics:
            name = metric.name
            counted = name in (RETURN.name, *events)
            functions = [field for field in ("from_means", "from_episode") if getattr(metric, field)]
            if not counted and len(functions) != 1:
                need = "so it needs from_means or from_episode, but not both"
                raise InputError(f"the metric {name} is none of the game's events, {need}")
            if counted and functions:
                raise InputError(f"the metric {name} has {functions[0]}, so it needs a name of its own")
        names = {*events, *(metric.name for metric in self.metrics if metric.name != RETURN.name)}
        for owner, taken in TAKEN_NAMES.items():
            if clashes := names & {*taken}:
                noun = "an event" if min(clashes) in events else "a metric"
                raise InputError(f"{noun} cannot be named {min(clashes)}, which {owner} has already")

    def __repr__(self) -> str:
        return f"Task({self.key!r})"

    def __deepcopy__(self, memo: Any) -> "Task":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the task by its key where another process can find it so, and otherwise field by field."""
        if registry.is_importable(self):
            return registry.find_task, (self.key,)
        return _rebuilt, ({item.name: getattr(self, item.name) for item in dataclasses.fields(self)},)


def _rebuilt(fields: dict[str, Any]) -> Task:
    """Returns and registers a task that was pickled field by field."""
    return registry.register(Task(**fields))
