"""A setting that lists built-in names, users' functions and `FILE.py:NAME`."""

import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.core.settings import split_list
from coop_envs.user_code import references

MAX_PLUGINS = 64


@dataclass(frozen=True)
class Plugins:
    """Checks and loads the entries of one such setting, as the lattice's `rules` or the group's `strategies`."""

    setting: str
    """The setting's name, which is the plural of `noun`."""
    noun: str
    built_in: Collection[str]
    check: Callable[[Any], Any]
    """Refuses a Python object that is not of this kind, and returns any other."""

    def checked(self, value: Any) -> tuple[Any, ...]:
        """Returns the setting's entries: built-in names, objects, and `FILE.py:NAME` with its file's digest added."""
        if isinstance(value, str):
            value = split_list(value)
        elif not isinstance(value, list | tuple):
            value = [value]
        if not 1 <= len(value) <= MAX_PLUGINS:
            raise InputError(f"must list 1 to {MAX_PLUGINS} {self.setting}")
        plugins = tuple(map(self._checked_one, value))
        for plugin in plugins:
            if plugins.count(plugin) > 1:
                raise InputError(f"two {self.setting} are named {name_of(plugin)}, and are the same")
        return plugins

    def load(self, plugin: Any) -> Any:
        """Returns the checked object that a user's entry is, or names."""
        if not isinstance(plugin, str):
            return plugin
        name = name_of(plugin)
        try:
            return self.check(references.load(plugin))
        except references.NotNamed as error:
            raise InputError(
                f"{error}. If you trust it, name your copy: --set {self.setting}=FILE.py:{name}, "
                f'or load(..., {self.setting}="FILE.py:{name}")'
            ) from None
        except InputError as error:
            raise InputError(f"the {self.noun} {name}: {error}") from None

    def named_again(self, value: Any) -> tuple[str, ...]:
        """Returns the references to files among the entries that a user gives when opening a stored population."""
        named = () if value is None else self.checked(value)
        if not all(isinstance(plugin, str) for plugin in named):
            raise InputError("a function cannot be checked against a stored one. Name it as FILE.py:NAME")
        return tuple(plugin for plugin in named if plugin not in self.built_in)

    def _checked_one(self, plugin: Any) -> Any:
        if not isinstance(plugin, str):
            return self.check(plugin)
        text = plugin.strip()
        for name in self.built_in:
            if name.lower() == text.lower():
                return name
        if not (references.parse(text).name or text.startswith(references.UNSTORED)):
            raise InputError(f"{text!r} is neither one of {', '.join(self.built_in)} nor FILE.py:NAME")
        return references.pin(text)


def as_stored(plugins: tuple[Any, ...]) -> list[str]:
    """Returns the entries as JSON holds them, where a Python object leaves only its name."""
    return [
        plugin if isinstance(plugin, str) else references.UNSTORED + name
        for plugin, name in zip(plugins, names_of(plugins), strict=True)
    ]


def names_of(plugins: Sequence[Any]) -> list[str]:
    """Returns a unique name for each entry. Entries that share a name become `rule`, `rule_2` and so on."""
    names: list[str] = []
    for stem in map(name_of, plugins):
        name, count = stem, 1
        while name in names:
            count += 1
            name = f"{stem}_{count}"
        names.append(name)
    return names


def name_of(plugin: Any) -> str:
    """Returns the name of an entry, which is a built-in name, a reference, a function or a `Rule`."""
    if isinstance(plugin, str):
        if plugin.startswith(references.UNSTORED):
            return plugin.removeprefix(references.UNSTORED)
        return references.parse(plugin).name or plugin
    if isinstance(plugin, functools.partial) and not hasattr(plugin, "__name__"):
        return name_of(plugin.func)
    return str(plugin.__name__ if callable(plugin) else plugin.name or name_of(plugin.choose))


def parameters_of(function: Any, arguments: int) -> dict[str, float]:
    """Returns the defaults of a function's named parameters: those after `arguments` whose defaults are numbers.

    A default is an int if the parameter takes whole numbers alone. What a partial has bound is no parameter.
    `compile_afresh` reads their values in this order.
    """
    parameters: dict[str, float] = {}
    for name, parameter in list(inspect.signature(function).parameters.items())[arguments:]:
        default = parameter.default
        is_number = isinstance(default, float) or (type(default) is int and abs(default) <= 2**53)
        if is_number and name not in getattr(function, "keywords", ()):
            parameters[name] = default
    return parameters


def is_function_of(plugin: Any, arguments: int) -> bool:
    """Whether the entry is a plain or compiled function, or a partial of one, that takes this number of arguments."""
    function = plugin
    while isinstance(function, functools.partial):
        function = function.func
    if not inspect.isfunction(getattr(function, "py_func", function)):
        return False
    try:
        signature = inspect.signature(plugin)
        signature.bind(*range(arguments))
    except (TypeError, ValueError):
        return False
    return all(p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in signature.parameters.values())
