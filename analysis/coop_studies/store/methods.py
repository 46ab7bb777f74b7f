"""The methods of a comparison, and what its `run.json` keeps so that it resumes with the same ones."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coop_envs import user_code
from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_count
from coop_envs.learning.methods import advantage_hook, reward_hook
from coop_envs.running.recipes import TaskSettings, check_effects, resolve
from coop_envs.running.run import python_code
from coop_envs.tasks.task import Task

MAX_METHODS = 24
_NAME = re.compile(r"[^\W_]([\w .+-]{0,38}\w)?")
_FILE_ENDINGS = (".json", ".csv", ".html", ".png", ".pdf", ".log")


@dataclass(frozen=True)
class Method:
    name: str
    recipe: str
    resolved: TaskSettings
    own: list[str]
    """The names of the settings that were given for this method alone."""

    def manifest(self, task: Task) -> dict[str, Any]:
        code = python_code(task, self.resolved.objects())
        return {"recipe": self.recipe, "own": self.own, "settings": self.resolved.flat(), **code}


def neural_recipe(task: Task, name: str | None) -> str:
    """The recipe of this name, or the first that PPO trains."""
    neural = [own for own in task.recipe_names if not task.learns_online(own)]
    if name is not None and task.learns_online(name):
        raise InputError(
            f"recipe {name} saves no agents that could meet others. Use coop sweep for it, or recipe {neural[0]}"
        )
    return name or neural[0]


def make_methods(
    task: Task,
    given: Mapping[str, Mapping[str, Any]],
    shared: dict[str, Any],
    recipe: str,
    stored: dict[str, Any],
    out: Path,
) -> list[Method]:
    """Checks every method before any trains. The stored ones come first.

    Args:
        task: Whose settings these are.
        given: Each method's own settings, which may include `recipe`.
        shared: The settings of all methods that do not set their own.
        recipe: That of all methods that do not name one.
        stored: The `run.json` of the comparison to resume, or nothing.
        out: Its folder.
    """
    before = stored.get("methods", {})
    names = list(dict.fromkeys([*before, *given]))
    if not names:
        raise InputError("give at least one --method NAME[:KEY=VALUE,...]")
    check_count("the number of methods", len(names), 1, MAX_METHODS)
    methods: list[Method] = []
    for name in names:
        _check_name(name, [method.name for method in methods])
        try:
            is_bound = name in before and has_trained(out / name)
            # One that has not trained and is given settings again keeps none of those that failed.
            held = before.get(name) if is_bound or not given.get(name) else None
            method = _method(task, name, given.get(name, {}), shared, recipe, held)
            if is_bound:
                _check_unchanged(task, method, before[name])
            elif name in given:
                check_effects(task, given[name], [(method.recipe, method.resolved)])
                _check_hooks(method.resolved.training)
        except InputError as error:
            raise InputError(f"method {name}: {error}") from None
        _check_differs(task, method, methods)
        methods.append(method)
    for setting in () if stored else shared:
        users = [(method.recipe, method.resolved) for method in methods if setting not in method.own]
        check_effects(task, [setting], users)
    return methods


def has_trained(folder: Path) -> bool:
    """Whether a method has work that a change of its settings would lose."""
    return any(any(folder.glob(f"seed_*/{name}")) for name in ("checkpoint/[!.]*", "summary.json"))


def shared_settings(shared: dict[str, Any], methods: list[Method], game: dict[str, Any]) -> dict[str, Any]:
    """In their checked form, for `run.json`. Those of the `game` in which all are scored always have an effect."""
    checked = {}
    for name in shared:
        users = [method for method in methods if name not in method.own]
        if not users and name not in game:
            raise InputError(f"--set {name} has no effect, because each method sets its own")
        checked[name] = (users[0].resolved.flat() if users else game)[name]
    return checked


def _method(
    task: Task,
    name: str,
    given: Mapping[str, Any],
    shared: dict[str, Any],
    recipe: str,
    stored: dict[str, Any] | None,
) -> Method:
    if not isinstance(given, Mapping):
        raise InputError(f"its settings must be a dict, such as {{'reward_sharing': 0.5}}, not {given!r}")
    own = dict(given)
    held = {}
    if stored:
        recipe = stored["recipe"]
        held = stored["settings"]
        own = {key: held[key] for key in stored["own"]} | own
    elif name in task.recipe_names:
        recipe = name
    recipe = neural_recipe(task, own.pop("recipe", recipe))
    if stored and recipe != stored["recipe"]:
        held = {}
    resolved = resolve(task, held | shared | own, recipe)
    user_code.check_unchanged(resolved.flat())
    return Method(name, recipe, resolved, list(own))


def _check_hooks(training: Any) -> None:
    """A function that does not load would otherwise be found only after other methods have trained."""
    reward_hook(training)
    advantage_hook(training)


def _check_name(name: object, earlier: list[str]) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)) or name.lower().endswith(_FILE_ENDINGS):
        raise InputError(
            f"a method's name is also its folder's: up to 40 letters, digits, spaces and ._+-, unlike {name!r}. "
            "Its settings follow a colon, as in team:reward_sharing=0.5"
        )
    if name.casefold() in map(str.casefold, earlier):
        raise InputError(f"two methods are named {name}, but for their capitals")


def _definition(task: Task, method: Method) -> dict[str, Any]:
    return method.resolved.flat() | python_code(task, method.resolved.objects())


def _check_unchanged(task: Task, method: Method, stored: dict[str, Any]) -> None:
    old = stored | stored["settings"]
    for key, value in ({"recipe": method.recipe} | _definition(task, method)).items():
        if not user_code.same_content(old.get(key), value):
            raise InputError(
                f"it has trained with {key} = {old.get(key)}, which is now {value}. Give the new one another name"
            )


def _check_differs(task: Task, method: Method, earlier: list[Method]) -> None:
    for other in earlier:
        if _definition(task, other) == _definition(task, method):
            raise InputError(
                f"the methods {other.name} and {method.name} have the same settings. A name alone changes nothing: "
                "give settings after it, as in team:reward_sharing=0.5"
            )
