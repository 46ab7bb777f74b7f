"""Saves the attributes of a user's object, for another instance of its class to take on in any process."""

import inspect
import io
import pickle
import sys
from collections import Counter
from typing import Any

import cloudpickle

from coop_envs.core.errors import InputError
from coop_envs.user_code.variables import Reach


def dump_attributes(owner: Any, names: list[str], live: dict[str, Any]) -> bytes:
    """Returns a pickle of the named attributes, which keeps what they share, such as an optimiser's parameters.

    Of the `live` objects, which others save and restore, it holds only the keys.
    """
    keys = {id(value): key for key, value in (_known_by_name(owner) | live).items()}
    torch = sys.modules.get("torch")
    parameters = {}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            is_own_tensor = torch and isinstance(value, torch.Tensor) and id(value) not in keys
            if is_own_tensor and value.is_leaf and value.grad is not None:
                parameters[id(value)] = value
            return keys.get(id(value))

    file = io.BytesIO()
    pickler = Pickler(file)
    pickler.dump(names)
    for name in names:
        try:
            pickler.dump(vars(owner)[name])
        except Exception as error:  # a library's object may refuse with any error
            raise InputError(
                f"{type(owner).__name__}'s self.{name} cannot be saved in a checkpoint: {error}"
            ) from None
    pickler.dump([(tensor, tensor.grad) for tensor in parameters.values()])  # torch leaves gradients out
    return file.getvalue()


def load_attributes(owner: Any, content: bytes, live: dict[str, Any]) -> dict[str, Any]:
    """Returns, by name, the attributes that `dump_attributes` saved, with `owner` in the place of the old object."""
    known = _known_by_name(owner) | live

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: str) -> Any:
            return known[key]

    unpickler = Unpickler(io.BytesIO(content))
    attributes = {name: unpickler.load() for name in unpickler.load()}
    for tensor, gradient in unpickler.load():
        tensor.grad = gradient
    return attributes


def _known_by_name(owner: Any) -> dict[str, Any]:
    """Returns the object and the user's classes and functions. A pickle holds only their names, so files may move."""
    code = [part for part in Reach([type(owner)]).code if inspect.isclass(part) or inspect.isfunction(part)]
    counts = Counter(part.__qualname__ for part in code)
    return {"<self>": owner} | {part.__qualname__: part for part in code if counts[part.__qualname__] == 1}
