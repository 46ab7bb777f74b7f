"""The methods of a comparison, and what its `run.json` keeps so that it resumes with the same ones."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coop_envs import user_code
from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_count
from coop_envs.learning.run_methods import RunMethods
from coop_envs.running.recipes import TaskSettings, check_effects, resolve
from coop_envs.running.run import Run, python_code
from coop_envs.tasks.task import Task
from coop_studies.store.method_sources import (
    CONFIG_CODE,
    UserConfig,
    is_config,
    is_to_train,
    loaded,
    read_config,
)

MAX_METHODS = 24
_NAME = re.compile(r"[^\W_]([\w .+-]{0,38}\w)?")
_FILE_ENDINGS = (".json", ".csv", ".html", ".png", ".pdf", ".log", ".tex")


@dataclass(frozen=True)
class TrainedMethod:
    """One named way of training in a comparison."""

    name: str
    recipe: str
    resolved: TaskSettings
    specific: list[str]
    """The names of the settings that were given for this method alone."""
    config: UserConfig | None = None

    @property
    def config_code(self) -> dict[str, str]:
        """The digest of its changes to RLlib's own settings, if it makes any."""
        return self.config.code if self.config else {}

    def run(self, task: Task, seed: int, out: Path) -> Run:
        """Plans the run of one seed, in the comparison's folder `out`."""
        run = Run.of(task, self.recipe, self.resolved, seed, out.resolve() / self.name / f"seed_{seed}")
        return (
            replace(run, config=self.config.for_runs, code=run.code | self.config_code)
            if self.config
            else run
        )

    def manifest(self, task: Task) -> dict[str, Any]:
        """Returns the method's entry in `run.json`."""
        entry = {"recipe": self.recipe, "own": self.specific, "settings": self.resolved.flat()}
        source = {"source": self.config.source} if self.config else {}
        return entry | python_code(task, self.resolved.objects()) | self.config_code | source


def neural_recipe(task: Task, name: str | None) -> str:
    """Returns `name`, or by default the task's first recipe for PPO. Refuses a population's recipe."""
    neural = [recipe for recipe in task.recipe_names if not task.learns_online(recipe)]
    if name is not None and task.learns_online(name):
        raise InputError(
            f"recipe {name} saves no agents that could meet others. Use coop sweep for it, or recipe {neural[0]}"
        )
    return name or neural[0]


def make_methods(
    task: Task,
    given: Mapping[str, Any],
    shared: dict[str, Any],
    recipe: str,
    stored: dict[str, Any],
    out: Path,
) -> list[TrainedMethod]:
    """Returns the methods that a comparison trains, the stored ones first, after checking the settings of each.

    `given` holds each method's config or its specific settings, which override `shared` and may name another
    `recipe`, or else its ready policies, which are passed over. `stored` is the manifest of the comparison to resume
    in `out`, or is empty.
    """
    stored_methods = {name: entry for name, entry in stored.get("methods", {}).items() if "settings" in entry}
    methods: list[TrainedMethod] = []
    for name in method_names(given, stored):
        try:
            is_bound = name in stored_methods and has_trained(out / name)
            if not is_to_train(given.get(name, {})):
                if is_bound:
                    raise InputError("it has trained here. Give the ready policies another name")
                continue
            # One that has not trained and is given settings again keeps none of those that failed.
            kept = stored_methods.get(name) if is_bound or given.get(name, {}) == {} else None
            method = _method(task, name, given.get(name, {}), shared, recipe, kept)
            if is_bound:
                _check_unchanged(task, method, stored_methods[name])
            elif name in given:
                check_effects(task, method.specific, [(method.recipe, method.resolved)])
                # Loaded now, so that a fault in these functions shows before other methods have trained.
                RunMethods(method.resolved.training)
        except InputError as error:
            raise InputError(f"method {name}: {error}") from None
        _check_differs(task, method, methods)
        methods.append(method)
    for setting in () if stored else shared:
        users = [(method.recipe, method.resolved) for method in methods if setting not in method.specific]
        check_effects(task, [setting], users)
    return methods


def method_names(given: Mapping[str, Any], stored: dict[str, Any]) -> list[str]:
    """Returns the checked names of all methods, the stored ones first."""
    names = list(dict.fromkeys([*stored.get("methods", {}), *given]))
    if not names:
        raise InputError("give at least one --method NAME[:KEY=VALUE,...]")
    check_count("the number of methods", len(names), 1, MAX_METHODS)
    for index, name in enumerate(names):
        _check_name(name, names[:index])
    return names


def has_trained(folder: Path) -> bool:
    """Whether a method has work that a change of its settings would lose."""
    return any(any(folder.glob(f"seed_*/{name}")) for name in ("checkpoint/[!.]*", "summary.json"))


def shared_settings(
    shared: dict[str, Any], methods: list[TrainedMethod], game: dict[str, Any]
) -> dict[str, Any]:
    """Returns the checked values of the `shared` settings. Refuses one that no method uses, unless `game` has it."""
    checked = {}
    for name in shared:
        users = [method for method in methods if name not in method.specific]
        if not users and name not in game:
            raise InputError(
                f"--set {name} has no effect, because each method sets its own, or is trained already"
            )
        checked[name] = (users[0].resolved.flat() if users else game)[name]
    return checked


def _method(
    task: Task, name: str, given: Any, shared: dict[str, Any], recipe: str, stored: dict[str, Any] | None
) -> TrainedMethod:
    """Returns a method whose `given` settings override the `shared` ones, which override its `stored` entry's."""
    if is_config(given):  # it holds all its settings, so none come from the stored entry
        config = read_config(task, given)
        resolved = resolve(task, shared | config.settings, neural_recipe(task, config.recipe))
        return TrainedMethod(name, config.recipe, resolved, list(config.settings), config)
    specific = dict(loaded(given))
    stored_settings = {}
    if stored:
        recipe = stored["recipe"]
        stored_settings = stored["settings"]
        specific = {key: stored_settings[key] for key in stored["own"]} | specific
    elif name in task.recipe_names:
        recipe = name
    recipe = neural_recipe(task, specific.pop("recipe", recipe))
    if stored and recipe != stored["recipe"]:
        stored_settings = {}
    resolved = resolve(task, stored_settings | shared | specific, recipe)
    user_code.check_unchanged(resolved.flat())
    return TrainedMethod(name, recipe, resolved, list(specific))


def _check_name(name: object, earlier: list[str]) -> None:
    """Refuses a name that cannot be a folder's, or that an earlier method has."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)) or name.lower().endswith(_FILE_ENDINGS):
        raise InputError(
            f"a method's name is also its folder's: up to 40 letters, digits, spaces and ._+-, unlike {name!r}. "
            "Its settings follow a colon, as in team:reward_sharing=0.5"
        )
    if name.casefold() in map(str.casefold, earlier):
        raise InputError(f"two methods are named {name}, but for their capitals")


def _definition(task: Task, method: TrainedMethod) -> dict[str, Any]:
    """Returns all that decides how a method trains: its settings, and the digests of the user's Python objects."""
    return method.resolved.flat() | python_code(task, method.resolved.objects()) | method.config_code


def _check_unchanged(task: Task, method: TrainedMethod, stored: dict[str, Any]) -> None:
    """Refuses a method that differs from its `stored` entry, with which it has already trained."""
    old = stored | stored["settings"]
    if not user_code.same_content(old.get(CONFIG_CODE), method.config_code.get(CONFIG_CODE)):
        raise InputError(
            "it has trained with another RLlib config, or the config's code has changed. "
            "Put that back as it was, or give the new one another name"
        )
    for key, value in ({"recipe": method.recipe} | _definition(task, method)).items():
        if not user_code.same_content(old.get(key), value):
            raise InputError(
                f"it has trained with {key} = {old.get(key)}, which is now {value}. Give the new one another name"
            )


def _check_differs(task: Task, method: TrainedMethod, earlier: list[TrainedMethod]) -> None:
    for other in earlier:
        if _definition(task, other) == _definition(task, method):
            raise InputError(
                f"the methods {other.name} and {method.name} have the same settings. A name alone changes nothing: "
                "give settings after it, as in team:reward_sharing=0.5"
            )
