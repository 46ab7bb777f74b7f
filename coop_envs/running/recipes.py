"""From a task, a recipe and some values to checked settings."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from coop_envs import user_code
from coop_envs.core.errors import InputError, unknown
from coop_envs.core.settings import GameSettings, Settings, TrainingSettings
from coop_envs.learning.task_settings import ppo_settings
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
        return [name for part in self.classes for name in part.model_fields]

    def replaced_by(self, values: Mapping[str, Any]) -> set[str]:
        """The settings whose place these values take."""
        return {old for part in self.classes for old in part.replaced_by(values)}

    def is_usual(self, name: str, value: Any) -> bool:
        """Whether a value is this recipe's, the task's default, or the one that older folders take."""
        (part,) = (part for part in self.classes if name in part.model_fields)
        default = part.model_fields[name].default
        return value in (default, self.values.get(name, default), part.added().get(name, default))


def find_recipe(task: Task, name: str | None = None) -> Recipe:
    """Returns the task's recipe of this name, or its default one."""
    return _recipes_of(task)[task.recipe_name(name)]


@functools.lru_cache(maxsize=256)
def _recipes_of(task: Task) -> dict[str, Recipe]:
    recipes = {}
    if population := task.population:
        for name, values in population.recipes.items():
            classes = (task.settings, population.players_settings, population.training_settings)
            recipes[name] = Recipe(name, values, *classes, online=True)
    defaults = next(iter(task.recipes.values()))
    networks, training = ppo_settings(task, defaults)
    own_game = {name: value for name, value in defaults.items() if name in task.settings.model_fields}
    for name, values in task.recipes.items():
        recipes[name] = Recipe(name, {**own_game, **values}, task.settings, networks, training, online=False)
    settings = {name for recipe in recipes.values() for name in recipe.names}
    if both := settings & {metric.name for metric in task.all_metrics}:
        raise InputError(
            f"{min(both)} names both a setting and an event or metric of {task.name}, "
            "which share a sweep's table. Rename one"
        )
    return recipes


class TaskSettings(NamedTuple):
    game: Any
    players: Any
    training: Any

    def flat(self) -> dict[str, Any]:
        """Every setting by its name, as JSON holds it."""
        return dict(self.game.as_json() | self.players.as_json() | self.training.as_json())

    def objects(self) -> dict[str, Any]:
        """The settings that hold Python objects, such as functions, which JSON gives by name alone."""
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
    """A task's settings: `values` over the recipe's over the defaults."""
    settings = each_checked(task, values, recipe)
    settings.training.check_with(settings.game, settings.players)
    return settings


def each_checked(task: TaskLike, values: Mapping[str, Any], recipe_name: str | None) -> TaskSettings:
    """As `resolve`, but the parts need not fit each other."""
    task = find_task(task)
    recipe = find_recipe(task, recipe_name)
    replaced = recipe.replaced_by(values)
    values = {**{name: value for name, value in recipe.values.items() if name not in replaced}, **values}
    if strange := [name for name in values if name not in recipe.names]:
        if others := [other for other in task.recipe_names if strange[0] in find_recipe(task, other).names]:
            raise InputError(f"{strange[0]} is no setting of recipe {recipe.name}, but of recipe {others[0]}")
        raise unknown(f"{task.name} setting", strange[0], recipe.names)
    parts = (
        {name: value for name, value in values.items() if name in part.model_fields}
        for part in recipe.classes
    )
    return TaskSettings(*(part(**own) for part, own in zip(recipe.classes, parts, strict=True)))


def check_effects(task: TaskLike, given: Iterable[str], runs: Iterable[tuple[str, TaskSettings]]) -> None:
    """Refuses a setting that the user changed and that affects none of the runs for which it was given.

    Only new work is judged so. What a recipe or a stored folder holds is never refused for having no effect.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        given: The names of the settings that the user gave.
        runs: The recipe's name and the resolved settings of each run, such as the points of a sweep.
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
    """The names of the settings that are marked as `Added`."""
    return [name for part in find_recipe(find_task(task), recipe).classes for name in part.added()]


def completed(task: TaskLike, stored: Mapping[str, Any], recipe: str | None = None) -> dict[str, Any]:
    """Stored settings, with the old behaviour for each that they lack: its `Added.before`, or else its default."""
    values: dict[str, Any] = {}
    for part in find_recipe(find_task(task), recipe).classes:
        values |= part.model_construct(**part.added()).as_json()
        values |= dict.fromkeys(part.replaced_by(stored))
    return values | dict(stored)


def opened(task: TaskLike, stored: Mapping[str, Any], recipe: str | None = None) -> dict[str, Any]:
    """The settings of a result that may be anyone's: `completed`, and with the code that they name disarmed."""
    values = completed(task, stored, recipe)
    # Only checked values have one form, with each reference by itself.
    with user_code.without_running():
        checked = each_checked(task, values, recipe).flat()
    for name, value in checked.items():
        if (disarmed := user_code.disarm(value)) != value:
            values[name] = disarmed
    return values
