"""Turns a task, a recipe and some values into checked settings."""

import contextlib
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic import create_model

from coop_envs import user_code
from coop_envs.core.errors import InputError, unknown
from coop_envs.core.settings import GameSettings, Settings, TrainingSettings
from coop_envs.learning.method_checks import as_method, method_class
from coop_envs.learning.method_settings import setting_types, settings_class
from coop_envs.learning.task_settings import check_method_names, ppo_settings, with_method_settings
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.task import Task


@dataclass(frozen=True)
class Recipe:
    """A way to learn a task: its three classes of settings, and the values that differ from their defaults."""

    name: str
    values: Mapping[str, Any]
    game: type[GameSettings]
    players: type[Settings]
    training: type[TrainingSettings]
    online: bool
    """Whether a population learns as it plays. Otherwise PPO trains networks."""

    @property
    def classes(self) -> tuple[type[Settings], ...]:
        return self.game, self.players, self.training

    @property
    def names(self) -> list[str]:
        return [name for group in self.classes for name in group.model_fields]

    def replaced_by(self, values: Mapping[str, Any]) -> set[str]:
        """Returns the names of the settings whose place these values take."""
        return {old for group in self.classes for old in group.replaced_by(values)}

    @property
    def takes_method(self) -> bool:
        return "method" in self.training.model_fields

    def with_method(self, values: Mapping[str, Any]) -> "Recipe":
        """Returns this recipe with the settings of the `Method` that `values`, or else the recipe, name.

        Where that is a stored result's code, which may not run, the unknown names among `values` are its settings.
        """
        if not (self.takes_method and ("method" in values or "method" in self.values)):
            return self
        method = _named_method(values.get("method", self.values.get("method")))
        training: Any = self.training
        taken = [*self.names, *(metric.name for metric in training.task.all_metrics)]
        if kind := method_class(method):
            check_method_names(kind.__name__, setting_types(kind), training, taken)
            training = with_method_settings(training, settings_class(kind))
        elif method:
            names = tuple(name for name in values if name not in self.names)
            check_method_names("the method", names, training, taken)
            training = with_method_settings(training, _unchecked_settings(names))
        recipe = replace(self, training=training)
        if "method" not in values:
            return recipe
        # The recipe may hold settings for a method of its own, which has now been replaced.
        return replace(
            recipe, values={name: value for name, value in self.values.items() if name in recipe.names}
        )

    def is_usual(self, name: str, value: Any) -> bool:
        """Whether a value is this recipe's, the task's default, or the one that older folders take."""
        (group,) = (group for group in self.classes if name in group.model_fields)
        default = group.model_fields[name].default
        return value in (default, self.values.get(name, default), group.added().get(name, default))


def _named_method(value: Any) -> Any:
    """Returns the value of `method` in its checked form, or None if the check of all settings will refuse it."""
    with contextlib.suppress(ValueError):
        return as_method(value)
    return None


@functools.lru_cache(maxsize=256)
def _unchecked_settings(names: tuple[str, ...]) -> type[Settings]:
    fields: dict[str, Any] = dict.fromkeys(names, (Any, None))
    return create_model("Unchecked", __base__=Settings, **fields)


def find_recipe(task: Task, name: str | None = None) -> Recipe:
    """Returns the task's recipe of this name, or its default one."""
    return _recipes_of(task)[task.recipe_name(name)]


@functools.lru_cache(maxsize=256)
def _recipes_of(task: Task) -> dict[str, Recipe]:
    """Returns a task's recipes by name. Those for PPO all share the game settings of the first."""
    recipes = {}
    classes: tuple[Any, Any, Any]
    if population := task.population:
        for name, values in population.recipes.items():
            classes = (task.settings, population.players_settings, population.training_settings)
            recipes[name] = Recipe(name, values, *classes, online=True)
    defaults = next(iter(task.recipes.values()))
    classes = (task.settings, *ppo_settings(task, defaults))
    shared_game = {name: value for name, value in defaults.items() if name in task.settings.model_fields}
    for name, values in task.recipes.items():
        recipes[name] = Recipe(name, {**shared_game, **values}, *classes, online=False)
    settings = {name for recipe in recipes.values() for name in recipe.names}
    if both := settings & {metric.name for metric in task.all_metrics}:
        raise InputError(
            f"{min(both)} names both a setting and an event or metric of {task.name}, "
            "which share a sweep's table. Rename one"
        )
    return recipes


class TaskSettings(NamedTuple):
    """The checked settings of one run: those of its game, of its players and of their training."""

    game: Any
    players: Any
    training: Any

    def flat(self) -> dict[str, Any]:
        """Returns every setting by its name, as JSON holds it."""
        return dict(self.game.as_json() | self.players.as_json() | self.training.as_json())

    def objects(self) -> dict[str, Any]:
        """Returns the settings that hold Python objects, such as functions, which JSON gives by name alone."""
        values = dict(self.game) | dict(self.players) | dict(self.training)
        objects = {
            name: values[name] for name, stored in self.flat().items() if user_code.UNSTORED in str(stored)
        }
        for name, value in objects.items():
            if user_code.UNSTORED in str(value):
                raise InputError(
                    f"{name} held a Python object, which a folder cannot. Give it again, from Python"
                )
        return objects


def resolve(task: TaskLike, values: Mapping[str, Any], recipe: str | None = None) -> TaskSettings:
    """Returns a task's checked settings: `values` override the recipe's, which override the defaults."""
    settings = each_checked(task, values, recipe)
    settings.training.check_with(settings.game, settings.players)
    return settings


def each_checked(task: TaskLike, values: Mapping[str, Any], recipe_name: str | None) -> TaskSettings:
    """Returns a task's settings with game, players and training each checked alone, but not against each other."""
    task = find_task(task)
    recipe = find_recipe(task, recipe_name).with_method(values)
    replaced = recipe.replaced_by(values)
    values = {**{name: value for name, value in recipe.values.items() if name not in replaced}, **values}
    unknown_names = [name for name in values if name not in recipe.names]
    further = {recipe.players: recipe.players.further_names(values, unknown_names)}
    unknown_names = [name for name in unknown_names if name not in further[recipe.players]]
    if unknown_names and "method" in values and recipe.takes_method:
        _refuse_for_method(values["method"], unknown_names[0])
    for name in unknown_names:
        if others := [other for other in task.recipe_names if name in find_recipe(task, other).names]:
            raise InputError(f"{name} is no setting of recipe {recipe.name}, but of recipe {others[0]}")
        raise unknown(f"{task.name} setting", name, recipe.names)

    def checked(group: type[Settings]) -> Settings:
        names = {*group.model_fields, *further.get(group, ())}
        return group(**{name: value for name, value in values.items() if name in names})

    return TaskSettings(*map(checked, recipe.classes))


def _refuse_for_method(method: Any, name: str) -> None:
    """Refuses an unknown setting whose cause lies in the method: in how it was given, or in a missing annotation."""
    try:
        kind = method_class(as_method(method))
    except ValueError as error:
        raise InputError(f"method: {error}") from None
    if kind and name in dir(kind):
        raise InputError(f"{kind.__name__}.{name} is no setting. Annotate it, as in `fade: int = 20`")


def check_effects(task: TaskLike, given: Iterable[str], runs: Iterable[tuple[str, TaskSettings]]) -> None:
    """Refuses a setting that the user changed, named in `given`, if it affects none of the new `runs`.

    Each run is a recipe's name and its settings. What a recipe or a stored folder holds is never refused.
    """
    task = find_task(task)
    unused = list(given)
    refusals: dict[str, str] = {}
    for recipe, (game, players, training) in runs:
        reasons = training.without_effect(game, players)
        unused = [name for name in unused if name in reasons]
        if not unused:
            return
        values = dict(game) | dict(players) | dict(training)
        changed = [name for name in unused if not find_recipe(task, recipe).is_usual(name, values[name])]
        refusals |= {name: reasons[name] for name in changed}
    for name in unused:
        if name in refusals:
            raise InputError(f"{name} has no effect {refusals[name]}")


def added_settings(task: TaskLike, recipe: str | None = None) -> list[str]:
    """Returns the names of the recipe's settings that are marked as `Added`, which older folders may lack."""
    return [name for group in find_recipe(find_task(task), recipe).classes for name in group.added()]


def completed(task: TaskLike, stored: Mapping[str, Any], recipe: str | None = None) -> dict[str, Any]:
    """Returns stored settings, with the old behaviour for each that they lack: `Added.before`, or else its default."""
    values: dict[str, Any] = {}
    for group in find_recipe(find_task(task), recipe).classes:
        values |= group.model_construct(**group.added()).as_json()
        values |= dict.fromkeys(group.replaced_by(stored))
    return values | dict(stored)


def opened(task: TaskLike, stored: Mapping[str, Any], recipe: str | None = None) -> dict[str, Any]:
    """Returns the completed settings of a result that may be anyone's, changed so that no code they name will load."""
    values = completed(task, stored, recipe)
    # Only checked values have one form, with each reference by itself.
    with user_code.without_running():
        checked = each_checked(task, values, recipe).flat()
    for name, value in checked.items():
        if (disarmed := user_code.disarm(value)) != value:
            values[name] = disarmed
    return values
