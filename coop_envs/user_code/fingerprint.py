"""A digest of users' Python objects, which have no file to be known by. It holds within one version of Python."""

import inspect
import pickle
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, ModuleType
from typing import Any

from pydantic import BaseModel

from coop_envs.user_code.loader import digest_of
from coop_envs.user_code.variables import Reach, names_read

_OUR_DEPENDENCIES = ("gymnasium", "numba", "numpy", "pydantic", "ray", "scipy", "torch")
_LIBRARIES = {"coop_envs", "coop_training", *_OUR_DEPENDENCIES, *sys.stdlib_module_names}
"""The packages whose functions and classes are known by name alone, because a run records their versions."""


def fingerprint(value: Any) -> str:
    """Returns a digest of an object's code and of all that it reads: globals, closures, defaults and attributes."""
    return digest_of(b"\0".join(_parts(value, [])))


def fingerprint_of_variables(roots: list[Any]) -> str:
    """Returns a digest of what `fingerprint` knows by name alone: the variables of users' modules, and of functions."""
    return fingerprint([place.get() for place in Reach(roots, installed=False).places])


def _parts(value: Any, within: list[Any]) -> Iterator[bytes]:
    """Yields the bytes that stand for a value. `within` holds the values that led to it, which ends any circle."""
    value = getattr(value, "py_func", value)  # of a function that numba has compiled
    if any(value is outer for outer in within):
        return
    if (content := _content(value)) is None:
        yield _plain(value)
        return
    for part in content:
        yield from _parts(part, [*within, value])


def _content(value: Any) -> list[Any] | None:
    """Returns the objects that a value is made of, or None if it is not to be taken apart."""
    if isinstance(value, Mapping):
        return [part for item in value.items() for part in item]
    if isinstance(value, list | tuple):
        return [len(value), *value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if hasattr(value, "func") and hasattr(value, "keywords"):  # a partial
        return [value.func, value.args, value.keywords]
    if not isinstance(value, type) and getattr(type(value), "holds_users_code", False):
        return [vars(value)]
    if inspect.isfunction(value) and value.__closure__ and str(value.__module__).startswith("coop_envs."):
        # One of ours that was made around a user's.
        return [value.__name__, [cell.cell_contents for cell in value.__closure__]]
    if isinstance(value, ModuleType) or _is_from_a_library(value):
        return None
    if inspect.isfunction(value):
        read = {
            name: value.__globals__[name] for name in names_read(value.__code__) if name in value.__globals__
        }
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, read, cells, value.__defaults__, value.__kwdefaults__]
    if isinstance(value, type):
        fields = value.model_fields if issubclass(value, BaseModel) else {}
        attributes = {
            name: part for name, part in vars(value).items() if not name.startswith(("__", "_abc", "model_"))
        }
        return [
            value.__bases__,
            attributes,
            vars(value).get("__init__"),
            vars(value).get("__call__"),
            list(fields),
        ]
    return [type(value), getattr(value, "__dict__", None)]


def _is_from_a_library(value: Any) -> bool:
    module = str(getattr(value, "__module__", "sys"))
    made_on_the_fly = (
        isinstance(value, type) and module == "abc" and value.__name__ not in dir(sys.modules["abc"])
    )
    return module.partition(".")[0] in _LIBRARIES and not made_on_the_fly


def _plain(value: Any) -> bytes:
    """Returns the bytes that stand for a value which is not taken apart."""
    if isinstance(value, str | bytes | int | float | None):
        return repr(value).encode()
    if hasattr(value, "__name__"):
        return str(value.__name__).encode()
    if hasattr(value, "tobytes"):
        return bytes(value.tobytes())
    try:
        return pickle.dumps(value)
    except (TypeError, AttributeError, pickle.PicklingError):
        # A lock or an open file, which decides no number.
        return type(value).__name__.encode()
