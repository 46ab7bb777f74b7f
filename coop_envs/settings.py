"""Typed settings. Each task has three classes of them, and each setting has one flat name."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from coop_envs.errors import InputError, unknown
from coop_envs.tasks import find_task

MAX_SEED = 2**32 - 1


class Settings(BaseModel):
    """Settings that cannot change, and that refuse what they do not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, ser_json_inf_nan="strings")

    def __init__(self, /, **values: Any) -> None:
        for name in values.keys() - type(self).model_fields.keys():
            raise unknown("setting", name, type(self).model_fields)
        try:
            super().__init__(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if problem["loc"]:
                name = str(problem["loc"][0])
                cause = f"{name}={str(values.get(name))[:60]}: {cause}"
            raise InputError(cause) from None

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        kinds = (annotation, *get_args(annotation))
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bool) and bool not in kinds:
            raise ValueError("is not a yes-or-no setting")
        if isinstance(value, str):
            value = value.strip()
            if value.lower() == "none" and type(None) in kinds:
                return None
            if int in kinds:
                with contextlib.suppress(ValueError):
                    return float(value)  # so that a count may be typed as 1e5
        return value


class TrainingSettings(Settings):
    lengths: ClassVar[tuple[str, ...]] = ()
    """The settings that may be raised to extend a run."""

    def check_with(self, game: Any, players: Any) -> None:
        """Refuses a mix of the three classes that cannot be run."""


GameT = TypeVar("GameT", bound=Settings)
PlayersT = TypeVar("PlayersT", bound=Settings)
TrainingT = TypeVar("TrainingT", bound=TrainingSettings)


class TaskSettings(NamedTuple, Generic[GameT, PlayersT, TrainingT]):
    game: GameT
    players: PlayersT
    training: TrainingT

    def flat(self) -> dict[str, Any]:
        """Every setting by its name, as JSON holds it."""
        parts = (self.game, self.players, self.training)
        return {k: v for part in parts for k, v in json.loads(part.model_dump_json()).items()}


def default_recipe(task: str) -> str:
    return str(next(iter(find_task(task).module("settings").RECIPES)))


def resolve(task: str, values: Mapping[str, Any], recipe: str | None = None) -> TaskSettings[Any, Any, Any]:
    """A task's settings: `values` over the recipe's over the defaults."""
    module = find_task(task).module("settings")
    recipe = default_recipe(task) if recipe is None else recipe
    if recipe not in module.RECIPES:
        raise unknown(f"{task} recipe", recipe, module.RECIPES)
    values = {**module.RECIPES[recipe], **values}
    classes = (module.Game, module.Players, module.Training)
    known = [name for part in classes for name in part.model_fields]
    for name in values:
        if name not in known:
            raise unknown(f"{task} setting", name, known)
    game, players, training = (
        part(**{name: value for name, value in values.items() if name in part.model_fields})
        for part in classes
    )
    training.check_with(game, players)
    return TaskSettings(game, players, training)


def check_count(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def check_seed(seed: object) -> int:
    return check_count("seed", seed, 0, MAX_SEED)
