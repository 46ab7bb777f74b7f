"""Turns the keyword arguments of an outside environment into a task's settings."""

import contextlib
import functools
import inspect
import math
import sys
from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import Field, create_model

from coop_envs.core.settings import GameSettings
from coop_envs.learning.settings import Networks, PPOTraining
from coop_envs.learning.task_settings import _RESERVED
from coop_envs.outside.instances import Arguments
from coop_envs.user_code.origins import is_users_module

_PLAIN_TYPES = (bool, int, float, str)
_NO_SETTINGS = ("render_mode", "seed")


class SettingsType(type(GameSettings)):  # type: ignore[misc]
    """The metaclass of `OutsideSettings`."""

    def __instancecheck__(cls, game: Any) -> bool:
        """Accepts settings from another process too, whose class was made there and so arrives as a copy."""
        return isinstance(type(game), SettingsType) and game.keyword_of == cls.keyword_of


class OutsideSettings(GameSettings, metaclass=SettingsType):
    """The base class of the settings of a task from `from_pettingzoo`."""

    keyword_of: ClassVar[dict[str, str]] = {}
    """For each setting that the environment takes, the name of its keyword argument."""
    seats_are_alike: ClassVar[bool] = False

    @property
    def symmetric(self) -> bool:
        return self.seats_are_alike

    def as_arguments(self) -> Arguments:
        """Returns the keyword arguments that make the environment with these settings."""
        return tuple((keyword, getattr(self, name)) for name, keyword in self.keyword_of.items())


class Keyword(NamedTuple):
    """A keyword argument's default, and its annotation if it has one."""

    default: Any
    annotation: Any = None


def is_installed(code: Any) -> bool:
    """Whether a function or class, or the one inside a partial, comes from an installed library."""
    module = getattr(code.func if isinstance(code, functools.partial) else code, "__module__", None)
    return module in sys.modules and not is_users_module(module)


def takes_any_keyword(make: Callable[..., Any]) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(make).parameters.values())


def keywords_of(make: Callable[..., Any], env: Any) -> dict[str, Keyword]:
    """Returns the keyword arguments that `make` is known to take, given an environment that it made.

    A library's `parallel_env(**kwargs)` hands them all to the environment's class, so the class's count too.
    A user's function may do anything with its `**kwargs`, so only those that it names count.
    """
    hands_on = takes_any_keyword(make) and is_installed(make)
    keywords = _named_keywords(type(getattr(env, "unwrapped", env))) if hands_on else {}
    for name, keyword in _named_keywords(make).items():
        if keyword.default is not None or name not in keywords:
            keywords[name] = keyword
    for name, value in getattr(make, "keywords", {}).items():  # those that a partial has set
        keywords[name] = keywords.get(name, Keyword(value))._replace(default=value)
    return keywords


def settings_class(
    keywords: Mapping[str, Keyword], max_cycles: int, symmetric: bool
) -> type[OutsideSettings]:
    """Returns a class with a setting for each keyword that holds a number, a text or a switch.

    A keyword whose name is taken, such as `gamma`, becomes the setting `env_gamma`.
    """
    taken = {*Networks.model_fields, *PPOTraining.model_fields, *_RESERVED, *dir(OutsideSettings)}
    limit_help = GameSettings.model_fields["max_cycles"].description
    fields: dict[str, Any] = {"max_cycles": (int, Field(max_cycles, description=limit_help))}
    keyword_of = {"max_cycles": "max_cycles"} if "max_cycles" in keywords else {}
    for name, keyword in keywords.items():
        if name in ("max_cycles", *_NO_SETTINGS) or (kind := _setting_type(keyword)) is None:
            continue
        setting = f"env_{name}" if name in taken or name.startswith(("_", "model_")) else name
        fields[setting] = (kind, Field(keyword.default, description=f"The environment's argument {name}"))
        keyword_of[setting] = name
    settings: type[OutsideSettings] = create_model("Game", __base__=OutsideSettings, **fields)
    settings.keyword_of = keyword_of
    settings.seats_are_alike = symmetric
    return settings


def _named_keywords(function: Callable[..., Any]) -> dict[str, Keyword]:
    signature = inspect.signature(function)
    with contextlib.suppress(Exception):  # An annotation may name what only a type checker imports.
        signature = inspect.signature(function, eval_str=True)
    return {
        name: Keyword(parameter.default, parameter.annotation)
        for name, parameter in signature.parameters.items()
        if parameter.default is not parameter.empty and parameter.kind is not parameter.POSITIONAL_ONLY
    }


def _setting_type(keyword: Keyword) -> Any:
    """Returns the annotation if it is plain and suits the default, or else the default's type if plain, or None."""
    default, annotation = keyword
    if isinstance(default, float) and not math.isfinite(default):
        return None
    if get_origin(annotation) is Literal and default in get_args(annotation):
        return annotation
    kinds = set(get_args(annotation)) if get_origin(annotation) in (Union, UnionType) else {annotation}
    suits = type(default) in kinds or (type(default) is int and float in kinds)
    if suits and kinds <= {*_PLAIN_TYPES, NoneType} and len(kinds - {NoneType}) == 1:
        return annotation
    return type(default) if type(default) in _PLAIN_TYPES else None
