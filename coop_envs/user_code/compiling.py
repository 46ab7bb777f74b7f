"""Compiles a user's function as it stands now.

numba freezes the globals, closures and helpers that a function reads when it first compiles it. So compiled code
is kept by `content_of` its function, and new content is compiled from copies that numba has never seen. Its
`lasting_digest` names that content in every process.
"""

import functools
import hashlib
import inspect
import sys
import uuid
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from coop_envs.jit.native import at
from coop_envs.user_code.variables import names_read

_LIBRARIES = {"numpy", "numba", "scipy", *sys.stdlib_module_names}
"""The packages whose functions numba implements itself, so that they need no copy."""
_SEEN: dict[int, Any] = {}
"""Objects that are known by their `id`, kept so that no other gets it."""
_STEADY_LIBRARIES = ("builtins", "cmath", "math", "numba", "numpy", "operator", "_operator")
"""The packages whose content follows from the versions of Python, NumPy and numba."""
_CODE_PARTS = (
    *("code", "consts", "exceptiontable", "flags", "names", "varnames", "freevars", "cellvars"),
    *("argcount", "posonlyargcount", "kwonlyargcount"),
)
_LARGEST_CACHED_ARRAY = 10**6
"""numba caches no code that reads an array of more bytes."""


@dataclass(frozen=True)
class _Seen:
    """Stands for one of the objects in `_SEEN`, which need not be hashable."""

    identity: int


@dataclass(frozen=True)
class _Recursion:
    """Stands for a function or module that leads back to itself."""

    depth: int


def content_of(value: Any, names: tuple[str, ...] = (), within: tuple[Any, ...] = ()) -> Hashable:
    """Returns a key that is equal for two functions only if they compute the same. It holds in this process alone.

    `value` is a function, or something that one reads. `names` are those in the code that reads it, and so all that
    can be taken from a module. `within` holds the functions and modules that led here.
    """
    if isinstance(value, functools.partial):
        return content_of((value.func, value.args, tuple(value.keywords.items())), names, within)
    if isinstance(value, tuple | list):
        return type(value), *(content_of(part, names, within) for part in value)
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, int | float | complex | str | bytes | None):
        return repr(value)
    for depth, outer in enumerate(within):
        if value is outer:
            return _Recursion(depth)
    if _is_users_module(value):
        return content_of(tuple(_read_from(vars(value), names).items()), names, (*within, value))
    if not _is_users_function(value):
        read = _read_from(vars(value), names) if inspect.ismodule(value) else {}
        constants = [pair for pair in read.items() if isinstance(pair[1], int | float | tuple | np.ndarray)]
        return _Seen(id(_SEEN.setdefault(id(value), value))), content_of(constants)
    function = getattr(value, "py_func", value)
    names = names_read(function.__code__)
    inputs = (
        tuple(_read_from(function.__globals__, names).items()),
        [cell.cell_contents for cell in function.__closure__ or ()],
        function.__defaults__,
        tuple((function.__kwdefaults__ or {}).items()),
    )
    return function.__code__, repr(_options(value)), content_of(inputs, names, (*within, value))


def lasting_digest(value: Any) -> str | None:
    """Returns a digest of `content_of(value)` that holds in every process.

    It is None if the code reads anything whose content is not known in full, such as a class or an object. It is
    also None for recursion, whose calls numba does not link again when it loads cached code.
    """
    words = list(_words(content_of(value)))
    if None in words:
        return None
    return hashlib.sha256(repr([np.__version__, words]).encode()).hexdigest()[:32]


def _words(content: Any) -> Iterator[str | None]:
    """Yields texts that together spell out a content, and None for each part that no text can stand for."""
    if isinstance(content, CodeType):
        yield "code"
        yield from _words(tuple(getattr(content, f"co_{part}") for part in _CODE_PARTS))
    elif isinstance(content, tuple | frozenset):
        yield f"{type(content).__name__} of {len(content)}"
        for part in content if isinstance(content, tuple) else sorted(content, key=repr):
            yield from _words(part)
    elif isinstance(content, bytes):
        yield repr(content) if len(content) <= _LARGEST_CACHED_ARRAY else None
    elif isinstance(content, int | float | complex | str | np.dtype | None):
        yield repr(content)
    else:
        yield _library_name(_SEEN[content.identity] if isinstance(content, _Seen) else content)


def _library_name(value: Any) -> str | None:
    """Returns the full name of a module, function or class of a steady library, and None for anything else."""
    name = getattr(value, "__name__", "")
    if inspect.ismodule(value):
        return f"module {name}" if name.partition(".")[0] in _STEADY_LIBRARIES else None
    module = "numpy" if isinstance(value, np.ufunc) else str(getattr(value, "__module__", ""))
    is_there = (
        module.partition(".")[0] in _STEADY_LIBRARIES and getattr(sys.modules[module], name, None) is value
    )
    return f"object {module}.{name}" if is_there else None


def compile_afresh(function: Any, arguments: int, parameters: Mapping[str, float] | None = None) -> Any:
    """Compiles a user's function into one that takes its arguments as a tuple, and checks its indices.

    The tuple has `arguments` values. Any others come from the defaults, or from a `functools.partial`.
    If `parameters` is given, the result also takes the address of an array of their values, in their order. Each
    value gets the type that it has in `parameters`.
    """
    before: tuple[Any, ...] = ()
    keywords: dict[str, Any] = {}
    while isinstance(function, functools.partial):
        before = function.args + before
        keywords = function.keywords | keywords
        function = function.func
    function = getattr(function, "py_func", function)
    bound = inspect.signature(function).bind(*before, *range(arguments), **keywords)
    bound.apply_defaults()
    copies: dict[int, Any] = {}
    values = _fresh(tuple(bound.arguments.values()), names_read(function.__code__), copies)
    first, last = values[: len(before)], values[len(before) + arguments :]

    plain = _blank_copy(function)
    _fill(plain, function, copies)
    code = plain.__code__
    plain.__code__ = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    plain.__defaults__ = None
    rule = numba.njit(error_model="numpy", boundscheck=True, forceinline=True)(plain)
    if not parameters:
        return numba.njit(forceinline=True)(lambda given, address=0: rule(*(first + given + last)))
    call = numba.njit(forceinline=True)(lambda given, address: rule(*(first + given)))
    last_names = list(bound.arguments)[len(before) + arguments :]
    for name, value in reversed(list(zip(last_names, last, strict=True))):
        call = _with_next_argument(call, name, value, parameters)
    return call


def _with_next_argument(call: Any, name: str, value: Any, parameters: Mapping[str, float]) -> Any:
    """Returns `call` with one more argument supplied: the parameter of this name if it is one, or else `value`."""
    if name not in parameters:
        constant = (value,)
        return numba.njit(forceinline=True)(lambda given, address: call(given + constant, address))
    index = list(parameters).index(name)
    kind = np.int64 if isinstance(parameters[name], int) else np.float64

    def supplied(given: Any, address: int) -> Any:
        read = (kind(at(address, np.float64)[index]),)
        return call(given + read, address)

    return numba.njit(forceinline=True)(supplied)


def _fresh(value: Any, names: tuple[str, ...], copies: dict[int, Any]) -> Any:
    """Returns `value`, with every user's function in it replaced by a copy that is yet to be compiled."""
    if type(value) is tuple:
        return tuple(_fresh(part, names, copies) for part in value)
    if isinstance(value, np.ndarray):
        return value.copy()  # numba would keep only the address of a large one
    if _is_users_module(value):
        module = copies.setdefault(id(value), ModuleType(value.__name__))
        for name, part in _read_from(vars(value), names).items():
            if name not in vars(module):
                setattr(module, name, None)  # modules may import each other
                setattr(module, name, _fresh(part, names, copies))
        return module
    if not _is_users_function(value):
        return value
    if id(value) not in copies:
        function = getattr(value, "py_func", value)
        plain = _blank_copy(function)
        options, signatures = _options(value)
        compiled = copies[id(value)] = numba.jit(**options)(plain)
        _fill(plain, function, copies)
        for signature in signatures:
            compiled.compile(signature)
        if signatures:
            compiled.disable_compile()
    return copies[id(value)]


def _blank_copy(function: Any) -> Any:
    """Returns a function with the same code, but with empty globals and an empty closure."""
    cells = tuple(CellType() for _ in function.__closure__ or ())
    namespace = {"__name__": __name__, "__builtins__": function.__builtins__}
    copy = FunctionType(function.__code__, namespace, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    # Machine code is linked by this name, so cached code must never share one with an edited function.
    copy.__qualname__ = f"{function.__name__}_{uuid.uuid4().hex}"
    return copy


def _fill(copy: Any, function: Any, copies: dict[int, Any]) -> None:
    """Gives a blank copy fresh versions of the globals and the closure that `function` reads."""
    names = names_read(function.__code__)
    for name, value in _read_from(function.__globals__, names).items():
        copy.__globals__[name] = _fresh(value, names, copies)
    for new, old in zip(copy.__closure__ or (), function.__closure__ or (), strict=True):
        new.cell_contents = _fresh(old.cell_contents, names, copies)


def _options(function: Any) -> tuple[dict[str, Any], list[Any]]:
    """Returns numba's options for a helper function, and the signatures to which the user has held it."""
    if not is_jitted(function):
        checked = {"nopython": True, "error_model": "numpy", "boundscheck": True}
        calls_itself = function.__name__ in names_read(function.__code__)
        return checked | {"forceinline": not calls_itself}, []
    signatures = [] if function._can_compile else function.nopython_signatures
    return {**function.targetoptions, "locals": function.locals}, signatures


def _is_users_function(value: Any) -> bool:
    return bool(is_jitted(value)) or (inspect.isfunction(value) and not _in_a_library(value.__module__))


def _is_users_module(value: Any) -> bool:
    return inspect.ismodule(value) and not _in_a_library(value.__name__)


def _in_a_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _read_from(namespace: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace}
