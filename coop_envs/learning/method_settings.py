"""Turns the annotated attributes of a `Method`'s class into a class of checked settings."""

import copy
import functools
import inspect
from typing import Annotated, Any, ClassVar, get_origin, get_type_hints

from pydantic import BeforeValidator, Field, PydanticUserError, create_model

from coop_envs.core.errors import InputError
from coop_envs.core.settings import Settings, split_list

_BASE = ("coop_envs.learning.method", "Method")


def settings_class(kind: type) -> type[Settings]:
    """Returns the class of a method's settings, which has a field for each public attribute with an annotation."""
    defaults = [getattr(kind, name, ...) for name in setting_types(kind)]
    return _settings_class(kind, repr(defaults))  # A notebook may change a default between two runs.


def setting_types(kind: type) -> dict[str, Any]:
    """Returns the annotation of each of a method's settings, by name."""
    if "__setting_types__" not in vars(kind):
        try:
            hints = get_type_hints(kind, include_extras=True)
        except NameError as error:
            raise InputError(f"an annotation in {kind.__name__} cannot be read: {error}") from None
        # The base class annotates what the run gives to every method, and those are no settings.
        subclasses = [parent for parent in kind.__mro__ if (parent.__module__, parent.__name__) != _BASE]
        declared = {name for parent in subclasses for name in inspect.get_annotations(parent)}
        # They stay in the class, because a worker lacks the script in which annotations are looked up.
        kind.__setting_types__ = {  # type: ignore[attr-defined]
            name: hint
            for name, hint in hints.items()
            if name in declared and not name.startswith("_") and ClassVar not in (hint, get_origin(hint))
        }
    return dict(vars(kind)["__setting_types__"])


@functools.lru_cache(maxsize=256)
def _settings_class(kind: type, _defaults: str) -> type[Settings]:
    fields: dict[str, Any] = {}
    for name, hint in setting_types(kind).items():
        checks = [BeforeValidator(_as_list)] if (get_origin(hint) or hint) in (list, tuple) else []
        annotation: Any = Annotated[hint, Field(validate_default=True), *checks]
        fields[name] = (annotation, copy.copy(getattr(kind, name))) if hasattr(kind, name) else annotation
        try:
            create_model(name, __base__=Settings, **{name: fields[name]}).model_json_schema()
        except PydanticUserError:
            raise InputError(
                f"{kind.__name__}.{name} has an annotation, so it is a setting, but run.json cannot hold its type. "
                "Remove the annotation, or make the attribute in setup()"
            ) from None
    return create_model(kind.__name__, __base__=Settings, **fields)


def _as_list(value: Any) -> Any:
    return split_list(value) if isinstance(value, str) else value
