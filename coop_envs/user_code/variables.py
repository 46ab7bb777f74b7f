"""The variables of a user's code: its globals, closures, defaults and attributes.

Code that counts its calls, or draws from a generator of its own, keeps its state there. So a checkpoint saves them,
and a digest of their first values tells whether the code has read something else than before.
"""

import contextlib
import dataclasses
import dis
import functools
import gc
import hashlib
import inspect
import io
import os
import pickle
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from coop_envs.user_code.origins import OUR_PACKAGES, is_users_module

_SCALARS = (bool, int, float, complex, str, bytes, type(None))
_CONTAINERS = (list, tuple, set, frozenset, dict)
_DESCRIPTIONS = ("description", "summary", "env_id", "label")
"""Fields of our records that change no result, and that we may fill in differently in another version."""


class Place(NamedTuple):
    """Some variables, by name, with a function that reads them and one that sets them."""

    get: Callable[[], dict[str, Any]]
    put: Callable[[dict[str, Any]], object]


class Reach:
    """All the user's code that some objects lead to, in an order that is the same in every process.

    Args:
        roots: The functions, classes and other objects to start from.
        installed: Whether the module of a root counts as the user's even if it is part of an installed package.
    """

    def __init__(self, roots: Iterable[Any], installed: bool = True) -> None:
        self.code: list[Any] = []
        """The functions, classes, modules and instances."""
        self.foreign: list[Any] = []
        """The libraries' objects that they hold, such as arrays and open files."""
        self.places: list[Place] = []
        self.records: list[Any] = []
        """Our own dataclasses that the user has filled in, such as a `Task` or a `Rule`."""
        self._names: dict[str, None] = {}
        """Every global or attribute that the functions mention."""
        self._seen: dict[Any, Any] = {}
        self._waiting = list(roots)
        self._root_modules = {getattr(root, "__module__", None) for root in self._waiting if installed}
        while self._waiting:
            while self._waiting:
                self._visit(self._waiting.pop())
            for module in self.modules:
                self._add_globals(vars(module), [name for name in self._names if name in vars(module)])

    @property
    def modules(self) -> list[ModuleType]:
        return [part for part in self.code if isinstance(part, ModuleType)]

    @property
    def files(self) -> set[str]:
        """The source files of the modules that all this code comes from."""
        names = {
            part.__name__ if isinstance(part, ModuleType) else getattr(part, "__module__", "")
            for part in self.code
        }
        modules = (sys.modules.get(name) for name in names - {"__main__"} if is_users_module(name))
        return {module.__file__ for module in modules if module and module.__file__}

    def _visit(self, value: Any) -> None:
        """Files an object under `code` or `foreign`, and queues the objects that it leads to."""
        if isinstance(value, _SCALARS) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, list | tuple | dict):  # but no set, whose order differs between processes
            self._waiting += value.values() if isinstance(value, dict) else value
        elif inspect.isfunction(value) and self._is_users(value.__module__):
            self._add_function(value)
        elif isinstance(value, type) and self._is_users(value.__module__):
            self._add_class(value)
        elif isinstance(value, ModuleType) and self._is_users(value.__name__):
            self.code.append(value)
        elif self._is_users(type(value).__module__) and hasattr(value, "__dict__"):
            self.code.append(value)
            self._waiting.append(type(value))
            self._add_attributes(value)
        elif wrapped := _wrapped_by(value):
            self.code.append(value)
            self._waiting += wrapped
            if dataclasses.is_dataclass(value):
                self.records.append(value)
            if isinstance(value, functools.partial):
                self._add_partial(value)
        else:
            self.foreign.append(value)

    def _is_users(self, module: str | None) -> bool:
        is_ours = str(module).partition(".")[0] in (*OUR_PACKAGES, "builtins", "functools")
        return is_users_module(module) or (module in self._root_modules and not is_ours)

    def _add(self, get: Callable[[], dict[str, Any]], put: Callable[[dict[str, Any]], object]) -> None:
        self.places.append(Place(get, put))
        self._waiting += get().values()

    def _add_function(self, function: Any) -> None:
        self.code.append(function)
        names = [name for name in names_read(function.__code__) if not name.startswith("__")]
        self._names |= dict.fromkeys(names)
        self._add_globals(function.__globals__, names)
        self._waiting += _imported_by(function)
        self._add_attributes(function)
        self._add_settable(function, lambda: ["__defaults__", "__kwdefaults__"])
        for cell in function.__closure__ or ():
            self._add_settable(cell, lambda: ["cell_contents"])

    def _add_class(self, kind: type) -> None:
        self.code.append(kind)
        self._waiting += kind.__bases__
        self._waiting += [part for part in vars(kind).values() if inspect.isfunction(part)]
        # Python, enum and pydantic keep their own records in a class.
        self._add_settable(
            kind,
            lambda: [n for n in vars(kind) if not (n.endswith("_") or n.startswith(("_abc", "model_")))],
        )

    def _add_globals(self, namespace: dict[str, Any], names: list[str]) -> None:
        for name in names:
            if (id(namespace), name) not in self._seen:
                self._seen[id(namespace), name] = namespace
                self._add(
                    functools.partial(_entry, namespace, name), functools.partial(_put, namespace, name)
                )

    def _add_attributes(self, owner: Any) -> None:
        def put(values: dict[str, Any]) -> None:
            vars(owner).clear()
            vars(owner).update(values)

        self._add(lambda: dict(vars(owner)), put)

    def _add_settable(self, owner: Any, names: Callable[[], list[str]]) -> None:
        """Adds a place for attributes that only `setattr` can change: those of a class, a function or a closure."""

        def get() -> dict[str, Any]:
            if isinstance(owner, type):
                return {name: vars(owner)[name] for name in names()}
            with contextlib.suppress(ValueError):  # a closure's variable that has no value yet
                return {name: getattr(owner, name) for name in names()}
            return {}

        def put(values: dict[str, Any]) -> None:
            for name in get().keys() - values.keys():
                delattr(owner, name)
            for name, value in values.items():
                setattr(owner, name, value)

        self._add(get, put)

    def _add_partial(self, partial: Any) -> None:
        self._add(
            lambda: {"args": partial.args, "keywords": partial.keywords},
            lambda new: partial.__setstate__((partial.func, new["args"], new["keywords"], vars(partial))),
        )


def _imported_by(function: Any) -> Iterator[ModuleType]:
    """Imports and yields the modules beside the function's file that its own `import` statements name."""
    folder = Path(function.__code__.co_filename).parent
    for name in (step.argval for step in dis.get_instructions(function) if step.opname == "IMPORT_NAME"):
        if name and (
            folder.joinpath(*name.split(".")).with_suffix(".py").exists() or (folder / name).is_dir()
        ):
            with contextlib.suppress(Exception):  # the function may never get that far
                yield function.__builtins__["__import__"](name, function.__globals__, None, ["__name__"])


def _entry(namespace: dict[str, Any], name: str) -> dict[str, Any]:
    return {name: namespace[name]} if name in namespace else {}


def _put(namespace: dict[str, Any], name: str, entry: dict[str, Any]) -> None:
    namespace.pop(name, None)
    namespace.update(entry)


def _wrapped_by(value: Any) -> list[Any]:
    """Returns the objects inside a method, a decorated function or one of our own records, such as a `Task`."""
    kind = type(value)
    if kind.__module__.partition(".")[0] in OUR_PACKAGES and dataclasses.is_dataclass(kind):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, type | ModuleType):
        return []
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    names = ("__wrapped__", "func", "fget", "py_func")
    return [getattr(value, name) for name in names if inspect.getattr_static(value, name, None) is not None]


def names_read(code: CodeType) -> tuple[str, ...]:
    """Returns the names of the globals and attributes that the code, or a function inside it, may read."""
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in names_read(part))
    return (*code.co_names, *inner)


def data_digests(reach: Reach, clock_readings: list[tuple[float, float]]) -> list[tuple[str, str]]:
    """Returns the name and digest of each variable that holds numbers or text, sorted.

    Stored runs are checked against these, so they may depend on no version of ours or of a library. A time that
    lies between one of the pairs of `clock_readings` is left out: code keeps it to log how long it has run.
    """
    variables = [variable for place in reach.places for variable in place.get().items()]
    for record in reach.records:
        fields = (field for field in dataclasses.fields(record) if field.name not in _DESCRIPTIONS)
        values = ((field, getattr(record, field.name)) for field in fields)
        variables += [(field.name, value) for field, value in values if value is not field.default]
    digests = []
    for name, value in variables:
        is_time = isinstance(value, float) and any(first < value < last for first, last in clock_readings)
        if not is_time and (data := b"\0".join(_data_in(value, set()))):
            digests.append((name, hashlib.sha256(data).hexdigest()))
    return sorted(digests)


def _data_in(value: Any, within: set[int]) -> Iterator[bytes]:
    """Yields the numbers and texts in a value as bytes. `within` holds the ids of the containers around it."""
    if isinstance(value, np.random.Generator):
        value = value.bit_generator.state
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "biufc":
            yield value.tobytes()
    elif isinstance(value, str):
        if os.sep not in value:  # a path changes when the files are moved
            yield ascii(value).encode()
    elif isinstance(value, int | float):
        yield repr(value + 0).encode()
    elif isinstance(value, _CONTAINERS) and id(value) not in within:
        entries = value.items() if isinstance(value, Mapping) else value
        parts = [b"\0".join(_data_in(entry, within | {id(value)})) for entry in entries]
        yield from filter(None, parts if isinstance(value, list | tuple) else sorted(parts))


class Variables:
    """The variables of the user's code, with the values that they had when this object was made.

    The global generators of NumPy, `random` and torch count among them.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        reach = Reach(roots)
        arrays = [value for value in reach.foreign if isinstance(value, np.ndarray) and value.flags.writeable]
        self._kept = [*reach.code, *arrays, *(value for value in reach.foreign if not _can_copy(value))]
        """Objects that are saved as their numbers in this list, and so keep their identity."""
        self._numbers = {id(value): number for number, value in enumerate(self._kept)}
        states: list[Any] = [(array.copy, functools.partial(np.copyto, array)) for array in arrays]
        states += [(np.random.get_state, np.random.set_state), (random.getstate, random.setstate)]
        if torch := sys.modules.get("torch"):
            states.append((torch.get_rng_state, torch.set_rng_state))
        self._places = [*reach.places, *(_state_place(*functions) for functions in states)]
        self._first = [self._dumps(place.get()) for place in self._places]

    def save(self) -> bytes | None:
        """Returns the changed variables as a pickle, or None if they cannot be saved, as a running generator cannot."""
        if any(inspect.isgenerator(value) or _caches_a_state(value) for value in self._kept):
            return None
        changed = {number: self._places[number].get() for number in self._changed()}
        try:
            return self._dumps(changed)
        except (TypeError, pickle.PicklingError):
            return None

    def restore(self, saved: bytes | None = None) -> None:
        """Sets the variables to their first values, and then to the `saved` ones."""
        values = {number: self._loads(self._first[number]) for number in self._changed()}
        if saved:
            values |= self._loads(saved)
        for number, value in values.items():
            self._places[number].put(value)

    def _changed(self) -> Iterator[int]:
        """Yields the numbers of the places whose variables no longer have their first values."""
        for number, place in enumerate(self._places):
            with contextlib.suppress(TypeError, pickle.PicklingError):
                if self._dumps(place.get()) == self._first[number]:
                    continue
            yield number

    def _dumps(self, value: Any) -> bytes:
        numbers = self._numbers

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                return numbers.get(id(part))

        file = io.BytesIO()
        Pickler(file).dump(value)
        return file.getvalue()

    def _loads(self, content: bytes) -> Any:
        kept = self._kept

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, number: int) -> Any:
                return kept[number]

        return Unpickler(io.BytesIO(content)).load()


def _state_place(get: Callable[[], Any], put: Callable[[Any], object]) -> Place:
    return Place(lambda: {"state": get()}, lambda values: put(values["state"]))


def _caches_a_state(function: Any) -> bool:
    """Whether a function from `functools.cache` holds a result that can change, such as a random generator."""
    if not isinstance(function, functools._lru_cache_wrapper):
        return False
    inside = [
        part for part in gc.get_referents(function) if part is not vars(function) and not callable(part)
    ]
    results = Reach(inside, installed=False)
    stateful = (np.random.Generator, np.random.RandomState, random.Random, Iterator)
    return bool(results.code) or any(isinstance(value, stateful) for value in results.foreign)


def _can_copy(value: Any) -> bool:
    if isinstance(value, io.IOBase):
        return False
    try:
        cloudpickle.dumps(value)
    except Exception:  # a library's object may refuse with any error
        return False
    return True
