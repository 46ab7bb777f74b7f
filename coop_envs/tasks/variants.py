"""Variants of a task's scenarios, in which the user has changed the settings of the background."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, WrapValidator

from coop_envs import user_code
from coop_envs.core.errors import InputError
from coop_envs.core.settings import Added, Settings, as_typed, is_default, is_none
from coop_envs.tasks.scenario import Mixed, Partners, Scenario
from coop_envs.tasks.task import Task

PREFIX = "background_"
"""This goes before the name of a background's setting if PPO has a setting of the same name, such as `gamma`."""


def variant_of(scenario: Scenario, changes: Mapping[str, Any]) -> Scenario:
    """Returns the scenario with these settings of its background changed, and a description that says so."""
    if not changes:
        return scenario
    try:
        background = scenario.background.changed(changes)
    except InputError as error:
        raise InputError(f"in the scenario {scenario.name}, {error}") from None
    stored = user_code.as_named(background.as_json())
    listed = ", ".join(
        f"{name}={as_typed(changes[name] if stored[name] is None else stored[name])[:80]}" for name in changes
    )
    description = f"A variant of {scenario.label}, with {listed}"
    return replace(scenario, background=background, description=description)


def is_variant(task: Task, scenario: Scenario) -> bool:
    """Whether a scenario has the name of one of the task's, but is not that one."""
    return scenario not in task.scenarios and not scenario.is_composed


def split_variants(
    task: Task, named: Sequence[Scenario] | None, settings: Mapping[str, Any]
) -> tuple[list[Scenario], dict[str, Any]]:
    """Applies the backgrounds' settings among `settings` to scenarios, and returns those and the game's settings.

    The scenarios are the `named` ones that the user chose. Without any, they are those of the task that can take
    the settings and still be what their names say.
    """
    changes = background_values(task, named or task.scenarios, settings, _background_fields(task))
    for_game = {name: value for name, value in settings.items() if name not in changes}
    if named:
        return [variant_of(scenario, changes) for scenario in named], for_game
    variants = {}
    refusals = []
    for scenario in task.scenarios:
        try:
            variants[scenario] = variant_of(scenario, changes)
        except InputError as error:
            refusals.append(error)
    if not variants:
        raise refusals[0]
    fitting = [variant for scenario, variant in variants.items() if _keeps_its_nature(scenario, variant)]
    return fitting or list(variants.values()), for_game


def background_values(
    task: Task, scenarios: Sequence[Scenario], settings: Mapping[str, Any], fields: Collection[str]
) -> dict[str, Any]:
    """Returns the settings that are among the backgrounds' `fields`, or belong to the code that those name."""
    unknown_names = [name for name in settings if name not in (*fields, *task.settings.model_fields)]
    names = set(fields)
    for background in (scenario.background for scenario in scenarios):
        names.update(background.further_names({**dict(background), **settings}, unknown_names))
    return {name: value for name, value in settings.items() if name in names}


def training_fields(task: Task, taken: Collection[str]) -> dict[str, Any]:
    """Returns the backgrounds' settings as pydantic fields for a PPO run, in which None keeps the scenario's value.

    A name that is `taken` by one of PPO's own settings gets the `PREFIX`.
    """
    fields = {}
    for name, info in _background_fields(task).items():
        checks = [mark for mark in info.metadata if not isinstance(mark, Added)]
        optional: Any = Annotated[info.annotation | None, *checks, WrapValidator(_unless_none), Added(None)]
        description = f"For the scenario's background: {info.description}"
        fields[PREFIX + name if name in taken else name] = (optional, Field(None, description=description))
    return fields


def background_changes(task: Task, training: Settings) -> dict[str, Any]:
    """Returns the backgrounds' settings that a PPO run's `training` settings change, without their prefix."""
    by_name = dict(training)
    values = {name: by_name.get(PREFIX + name, by_name.get(name)) for name in _background_fields(task)}
    return {name: value for name, value in values.items() if value is not None}


def _background_fields(task: Task) -> dict[str, Any]:
    """Returns the pydantic fields of the task's backgrounds, but not those that only name the players."""
    classes = [type(scenario.background) for scenario in task.scenarios]
    classes = [cls for cls in classes if cls not in (Partners, Mixed)]
    fields = {name: info for cls in classes for name, info in cls.model_fields.items()}
    return {name: info for name, info in fields.items() if name not in task.settings.model_fields}


def _keeps_its_nature(scenario: Scenario, variant: Scenario) -> bool:
    """Whether the variant has kept every setting that sets the scenario apart. A warm-up's length does not."""
    original = scenario.background
    defining = [name for name, _ in original if name != "warm_up" and not is_default(original, name)]
    return all(getattr(original, name) == getattr(variant.background, name) for name in defining)


def _unless_none(value: Any, check: Any) -> Any:
    """Validates a field's value with `check`, unless it stands for None."""
    return None if is_none(value) else check(value)
