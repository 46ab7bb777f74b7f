"""The trials of each method in a tuning, and what its `run.json` keeps so that it resumes with the same ones."""

import itertools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from coop_envs.core.errors import InputError, unknown
from coop_envs.running.recipes import TaskSettings, check_effects, resolve
from coop_envs.tasks.task import Task
from coop_studies.store.methods import neural_recipe
from coop_studies.store.spaces import dimension

DRAWS_PER_TRIAL = 50
"""Draws that repeat a trial are passed over. After this many for each trial, a space counts as used up."""


@dataclass
class Search:
    """One method's part in a tuning. A method without trials goes into the comparison as it is."""

    task: Task
    recipe: str
    shared: dict[str, Any]
    fixed: dict[str, Any]
    """The settings that were given for this method alone."""
    space: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The description of each tuned setting's values."""
    trials: list[dict[str, Any]] = field(default_factory=list)
    """The values of the tuned settings in each trial."""

    def resolved(self, values: Mapping[str, Any]) -> TaskSettings:
        """Returns the method's checked settings with these values of the tuned ones."""
        return resolve(self.task, {**self.shared, **self.fixed, **values}, self.recipe)

    def method(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the method as `compare` takes it, with these values of the tuned settings."""
        return {"recipe": self.recipe, **self.fixed, **values}

    def draw(self, space: Mapping[str, Any], count: int, seed: int) -> None:
        """Draws `count` different trials, or all that the space holds. Each omits the settings that it cannot use."""
        dimensions = {
            key: dimension(key, given, lambda value, key=key: self.resolved({key: value}).flat()[key])  # type: ignore[misc]
            for key, given in space.items()
        }
        draws = zip(*(each.draws(key, seed, count) for key, each in dimensions.items()), strict=True)
        seen = set()
        for draw in itertools.islice(draws, DRAWS_PER_TRIAL * count):
            if len(self.trials) == count:
                break
            if draw in seen:
                continue
            seen.add(draw)
            settings = self.resolved(dict(zip(dimensions, draw, strict=True)))
            check_effects(self.task, self.fixed, [(self.recipe, settings)])
            unused = settings.training.without_effect(settings.game, settings.players)
            values = {key: settings.flat()[key] for key in dimensions if key not in unused}
            if values not in self.trials:
                self.trials.append(values)
        self.space = {
            key: each.description() for key, each in dimensions.items() if any(key in t for t in self.trials)
        }
        if not self.space:
            self.trials = []

    def manifest(self) -> dict[str, Any]:
        """Returns the method's entry in `run.json`."""
        settings = self.resolved(self.trials[0] if self.trials else {}).flat()
        fixed = {key: settings[key] for key in self.fixed}
        return {"given": {"recipe": self.recipe, **fixed}, "space": self.space, "trials": self.trials}


def make_searches(
    task: Task,
    methods: Mapping[str, Any],
    space: Mapping[str, Any],
    shared: dict[str, Any],
    recipe: str,
    count: int,
    seed: int,
    stored: dict[str, Any],
) -> dict[str, Search]:
    """Returns each method's search, with `count` checked trials that are drawn from `seed`.

    A key of `space` is a setting for all methods that do not set it, or is `METHOD:SETTING`. Without a `space`, the
    trials are those of the `stored` methods of the tuning to resume.
    """
    targets = {key: str(key).rpartition(":")[::2] for key in space}
    for key, (method, _) in targets.items():
        if method and method not in methods:
            raise unknown("method", method, methods)
        if key in shared:
            raise InputError(f"{key} is both tuned and set to one value")
    searches = {}
    for name, given in methods.items():
        try:
            if not isinstance(given, Mapping):
                raise InputError(
                    "only settings can be tuned, and not a config or ready policies. Add those afterwards, untuned, "
                    "with coop compare --resume on the folder comparison of the results"
                )
            fixed = dict(given)
            its_recipe = neural_recipe(
                task, fixed.pop("recipe", name if name in task.recipe_names else recipe)
            )
            search = searches[name] = Search(task, its_recipe, shared, fixed)
            specific = {setting: space[key] for key, (method, setting) in targets.items() if method == name}
            if both := specific.keys() & fixed.keys():
                raise InputError(f"{min(both)} is both tuned and set to one value")
            if space:
                common = {key: space[key] for key in space if not (targets[key][0] or key in fixed)}
                search.draw(common | specific, count, seed)
            elif name in stored:
                search.space, search.trials = stored[name]["space"], stored[name]["trials"]
        except InputError as error:
            raise InputError(f"method {name}: {error}") from None
    for key, (method, setting) in targets.items():
        if not any(setting in searches[name].space for name in ([method] if method else searches)):
            raise InputError(
                f"--space {key} has no effect: no method that it applies to leaves it open and uses it"
            )
    if not any(search.trials for search in searches.values()):
        raise InputError("give at least one --space KEY=LOW:HIGH or KEY=A,B,C")
    _check_methods_differ(searches.items())
    return searches


def _check_methods_differ(searches: Iterable[tuple[str, Search]]) -> None:
    """Refuses two methods that could end with the same settings, since they could then not be compared."""
    owners: dict[str, str] = {}
    for name, search in searches:
        for values in search.trials or [{}]:
            settings = search.resolved(values)
            definition = json.dumps([settings.flat(), list(map(id, settings.objects().values()))])
            if (other := owners.setdefault(definition, name)) != name:
                raise InputError(
                    f"the methods {other} and {name} could end with the same settings. Give each a setting of its "
                    f"own, as in {name}:reward_sharing=0.5, or leave the value that they share out of the space"
                )
