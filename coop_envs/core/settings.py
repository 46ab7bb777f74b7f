"""Typed settings. Each task has three classes of them, and each setting has one flat name."""

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from coop_envs.core.errors import InputError, unknown
from coop_envs.core.number_rows import NumberRows

MAX_SEED = 2**32 - 1
MAX_STEPS = 10**9


@dataclass(frozen=True)
class Added:
    """Marks a setting that came after the first release: `noise: Annotated[float, Added(before=0.0)] = ...`.

    A folder or file that lacks the setting takes `before`, whatever the default and the recipes now say.
    """

    before: Any
    """The value that gives the behaviour from before the setting."""


class Settings(BaseModel):
    """Settings that cannot change, and that refuse what they do not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, ser_json_inf_nan="strings")

    replaces: ClassVar[dict[str, tuple[str, ...]]] = {}
    """For a setting, the others whose place it takes when it is given. Those become None."""

    def __init__(self, /, **values: Any) -> None:
        """Checks the values, and raises an `InputError` that names the first setting at fault."""
        for name, replaced in ((name, old) for name, olds in self.replaces.items() for old in olds):
            if _is_given(values, name):
                if _is_given(values, replaced):
                    raise InputError(
                        f"{name} takes the place of {replaced}: leave {replaced} out, or make it none"
                    )
                values[replaced] = None
            elif replaced in values and not _is_given(values, replaced) and self._has_default(replaced):
                raise InputError(f"give {replaced} or {name}")
        if unknown_names := values.keys() - type(self).model_fields.keys():
            raise unknown("setting", min(unknown_names), type(self).model_fields)
        try:
            super().__init__(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if problem["loc"]:
                name, value = ".".join(map(str, problem["loc"])), values.get(str(problem["loc"][0]))
                whole = problem["type"] == "missing" or isinstance(value, dict)
                cause = (
                    f"{name}: {cause}"
                    if whole
                    else f"{problem['loc'][0]}={' '.join(str(value).splitlines())[:60]}: {cause}"
                )
            raise InputError(cause) from None

    @classmethod
    def _has_default(cls, name: str) -> bool:
        return cls.model_fields[name].default is not None

    @classmethod
    def further_names(cls, values: Mapping[str, Any], unknown_names: list[str]) -> list[str]:
        """Returns those of the names that are no fields, but settings of the code that `values` name."""
        return []

    @classmethod
    def replaced_by(cls, values: Mapping[str, Any]) -> set[str]:
        """Returns the names of the settings whose place these values take."""
        return {old for new, olds in cls.replaces.items() if _is_given(values, new) for old in olds}

    @classmethod
    def added(cls) -> dict[str, Any]:
        """Returns, for each setting that is marked as `Added`, the value that older folders take."""
        marks = ((name, mark) for name, field in cls.model_fields.items() for mark in field.metadata)
        return {name: mark.before for name, mark in marks if isinstance(mark, Added)}

    def changed(self, values: Mapping[str, Any]) -> Self:
        """Returns a checked copy with these values in place of the present ones."""
        kept = {name: value for name, value in self if name not in self.replaced_by(values)}
        return type(self)(**{**kept, **values})

    def as_json(self) -> dict[str, Any]:
        tables = {name: value.listed for name, value in self if isinstance(value, NumberRows)}
        rest = self.model_copy(update=dict.fromkeys(tables)) if tables else self
        return dict(json.loads(rest.model_dump_json())) | tables

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """Prepares a value from the command line or from NumPy for pydantic's check of its type."""
        annotation = cls.model_fields[str(info.field_name)].annotation
        kinds = [kind for part in (annotation, *get_args(annotation)) for kind in (part, *get_args(part))]
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bool) and bool not in kinds:
            raise ValueError("is not a yes-or-no setting")
        if isinstance(value, str):
            value = value.strip()
            if is_none(value) and type(None) in kinds:
                return None
            if int in kinds:
                with contextlib.suppress(ValueError):
                    return float(value)  # so that a count may be typed as 1e5
        return value


def _is_given(values: Mapping[str, Any], name: str) -> bool:
    return not is_none(values.get(name))


class GameSettings(Settings):
    """A game's settings. A subclass declares its own as pydantic fields, each with a default.

    Example:
        >>> class Game(GameSettings):
        ...     fishers: int = Field(3, ge=2, description="Number of players")
        >>> Game(fishers="5").fishers
        5
    """

    layout: ClassVar[tuple[str, ...]] = ()
    """The settings that give the observations their meaning. An agent is refused where they differ."""

    max_cycles: int = Field(100, description="Number of steps after which an episode is truncated")

    @field_validator("max_cycles")
    @classmethod
    def _has_a_step(cls, steps: int) -> int:
        if steps < 1:
            raise ValueError("should be greater than or equal to 1")
        return steps

    @property
    def symmetric(self) -> bool:
        """Whether all seats have the same rules, so that an agent may be scored in any."""
        return False

    @property
    def unseen_inputs(self) -> range:
        """The network inputs that these settings keep at zero."""
        return range(0)

    def inputs_read(self) -> list[str]:
        """Returns sentences on what was read from the user's data, such as a graph, so that the user can check it."""
        return []

    def warnings(self) -> list[str]:
        """Returns the sentences that a report must say of a game with these settings."""
        return []


class TrainingSettings(Settings):
    """The settings of how a task is learned, beside those of the game and of its players."""

    @property
    def length(self) -> str:
        """The name of the setting that may be raised to extend a run."""
        return "steps"

    def check_with(self, game: Any, players: Any) -> None:
        """Refuses these settings if they cannot be run with the game's and the players' settings."""

    def without_effect(self, game: Any, players: Any) -> dict[str, str]:
        """Maps each setting that cannot affect this run to the reason, which completes "NAME has no effect ..."."""
        return {}


SettingsT = TypeVar("SettingsT", bound=Settings)


def from_stored(kind: type[SettingsT], text: str) -> SettingsT:
    """Returns settings from the JSON in a file, with the old behaviour for each that was added since."""
    return kind(**{**kind.added(), **json.loads(text)})


def is_default(settings: Settings, name: str) -> bool:
    return bool(getattr(settings, name) == type(settings).model_fields[name].default)


def is_none(value: Any) -> bool:
    """Whether the value is None, or the word "none" as a user types it."""
    return value is None or (isinstance(value, str) and value.strip().lower() == "none")


def split_list(text: str) -> list[str]:
    """Splits a list that a user typed. Plus signs separate entries too, because in `--grid` commas separate values."""
    return [entry.strip() for entry in re.split(r"[,+]", text)]


def as_typed(value: Any) -> str:
    """Returns a setting's value as `--set` takes it."""
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def check_count(name: str, value: object, low: int, high: int) -> int:
    """Returns the value if it is a whole number from `low` to `high`, and otherwise refuses it by `name`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def check_seed(seed: object) -> int:
    return check_count("seed", seed, 0, MAX_SEED)
