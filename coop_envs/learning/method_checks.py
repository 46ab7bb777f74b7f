"""Loads a user's `Method`, and refuses one with a part that would be ignored."""

import difflib
import inspect
import weakref
from typing import Any

from coop_envs import user_code
from coop_envs.core.errors import InputError
from coop_envs.core.settings import is_none
from coop_envs.learning.method import HOOKS, Method
from coop_envs.learning.method_settings import setting_types
from coop_envs.user_code.variables import Reach, names_read

_CHECKED: weakref.WeakSet[type] = weakref.WeakSet()


def as_method(value: Any) -> Any:
    """Checks the form of the setting `method`. Returns the class itself, or `FILE.py:NAME` with the file's digest."""
    if is_none(value):
        return None
    if isinstance(value, type):
        return value
    if isinstance(value, Method):
        raise ValueError(f"give the class {type(value).__name__} itself, with its settings beside it")
    if not (isinstance(value, str) and (user_code.parse(value).name or value.startswith(user_code.UNSTORED))):
        raise ValueError("must be a subclass of coop_envs.Method, or FILE.py:NAME")
    return user_code.pin(value.strip())


def method_class(value: Any) -> type[Method] | None:
    """Returns the checked class that `method` holds or names. It is None if there is none, or if it may not run."""
    if value is None or not user_code.can_load(value) or (isinstance(value, str) and not user_code.may_run()):
        return None
    kind = user_code.load(value) if isinstance(value, str) else value
    if not (isinstance(kind, type) and issubclass(kind, Method)):
        name = getattr(kind, "__name__", type(kind).__name__)
        raise InputError(
            f"method must be a subclass of coop_envs.Method, which {name} is not. "
            "A function goes in reward_fn or advantage_fn"
        )
    if kind not in _CHECKED:
        _check(kind)
        _CHECKED.add(kind)
    return kind


def has_hook(kind: type[Method] | None, *hooks: str) -> bool:
    """Whether a method's class overrides any of these hooks."""
    return kind is not None and any(getattr(kind, hook) is not getattr(Method, hook) for hook in hooks)


def names_used(kind: type[Method] | None) -> set[str]:
    """Returns the names of the attributes and globals that a method's code mentions."""
    functions = filter(inspect.isfunction, Reach([kind]).code)
    return {name for function in functions for name in names_read(function.__code__)}


def place_of(kind: type[Method], name: str) -> str:
    """Returns where one of a method's functions is defined, as in `mine.py, line 12, in rewards`."""
    function = inspect.unwrap(getattr(kind, name))
    if not inspect.isfunction(function):
        return f"{kind.__name__}.{name}"
    file = function.__globals__.get("__file__", function.__code__.co_filename)
    return f"{file}, line {function.__code__.co_firstlineno}, in {name}"


def _check(kind: type[Method]) -> None:
    if kind.__init__ is not Method.__init__:
        raise InputError(
            f"{place_of(kind, '__init__')}: a Method has no __init__ of its own. "
            "Annotate its settings, as in `fade: int = 20`, and make its state in setup(self)"
        )
    settings = setting_types(kind)
    if taken := [name for name in settings if hasattr(Method, name) or name in Method.__annotations__]:
        raise InputError(f"{kind.__name__}'s setting {taken[0]} has a name that Method uses. Give it another")
    used = names_used(kind)
    for name in (name for name in dir(kind) if not (name.startswith("_") or name in settings)):
        _check_attribute(kind, name, is_used=name in used)
    if not has_hook(kind, *HOOKS):
        raise InputError(f"{kind.__name__} has no effect. Give it one of the hooks {', '.join(HOOKS)}")


def _check_attribute(kind: type[Method], name: str, is_used: bool) -> None:
    """Refuses a hook with other arguments than it will get, and a function or a `Field` that nothing would use."""
    value = inspect.getattr_static(kind, name)
    if type(value).__module__.startswith("pydantic."):
        raise InputError(
            f"{kind.__name__}.{name} has no effect. A setting needs an annotation, as in "
            "`fade: int = Field(20, ge=1)`, and further checks go in setup(self)"
        )
    if not inspect.isfunction(value):
        return
    if name in (*HOOKS, "setup"):
        arguments = list(inspect.signature(getattr(Method, name)).parameters)
        try:
            inspect.signature(value).bind(*arguments)
        except TypeError:
            raise InputError(f"{place_of(kind, name)}: it must take ({', '.join(arguments)})") from None
    elif not (is_used or hasattr(Method, name)):
        close = difflib.get_close_matches(name, (*HOOKS, "setup"), n=1)
        if close or name in vars(kind):  # A base class may offer helpers that this subclass does not need.
            hint = f"Did you mean {close[0]!r}?" if close else f"The hooks are setup, {', '.join(HOOKS)}."
            raise InputError(
                f"{place_of(kind, name)}: {kind.__name__}.{name} would never be called. {hint} "
                "If it is a helper, start its name with an underscore"
            )
