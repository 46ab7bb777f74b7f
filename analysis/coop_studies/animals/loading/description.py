"""The TOML file that describes a session. Its own times are in seconds on the events' clock."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator, model_validator

from coop_analysis.readers.tables.time_units import TimeUnit
from coop_analysis.timeline import DRIFT_SECONDS
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_toml
from coop_envs.core.settings import Settings

Point = tuple[float, float]
Rate = Annotated[float, Field(gt=0)]
Shuffles = Annotated[int, Field(ge=39, le=100_000)]
"""Fewer than 39 could never reach the 2.5% tail."""
Name = Annotated[str, BeforeValidator(str)]
RESPONSE_SECONDS = (-0.15, 0.15)
"""Jiang et al.'s window for a response, in seconds from a poke or a drink."""
AMPLITUDE_SECONDS = (0, 1.5)
"""The window for a response's amplitude, which is wide enough for slow sensors."""
BASELINE_SECONDS = 1.5


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Names = Annotated[list[Name], BeforeValidator(_listed)]


def _split(value: Any) -> Any:
    """Returns the names as a list, also where `--set` gives them as one text with commas."""
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else _listed(value)


def _columns_and_values(value: Any) -> Any:
    """Parses a `where` that `--set` gives as `COLUMN=VALUE,VALUE`."""
    if not isinstance(value, str):
        return value
    column, equals, values = value.partition("=")
    if not equals:
        raise ValueError("should be COLUMN=VALUE, or COLUMN=VALUE,VALUE")
    return {column.strip(): _split(values)}


_Values = Annotated[list[float | bool | str], BeforeValidator(_listed)]
Where = Annotated[dict[str, _Values], BeforeValidator(_columns_and_values)]
_FORMS = {
    "epochs": "give each as [start, end] in seconds, or as a list of those if it repeats",
    "epoch_seconds": "should be a number of seconds, shortest or whole",
    "response_window": "should be [start, end] in seconds from the event, or start,end with --set",
}


class Events(Settings):
    """The `[events]` table, which says where the events are and how to read them."""

    file: str
    event: str | None = None
    drink: str | None = None
    cue: Annotated[list[Name], BeforeValidator(_split)] | None = None
    """The types of event, or the columns of trial starts, that both animals share."""
    duration: Rate | Literal["events"] | None = None
    """The length of each session in seconds, or `events` for the time from its first event to its last."""
    sheet: Name | None = None
    columns: str | list[Name] | dict[str, Name] | None = None
    time_unit: TimeUnit | None = None
    where: Where | None = None


EVENT_KEYS = Events.model_fields.keys() - {"file"}


class Stream(Settings):
    """The keys of a stream, which is a pose file or a neural signal, that put it on the events' clock."""

    fps: Rate | None = None
    times: str | None = None
    times_file: str | None = None
    time_unit: TimeUnit | None = None
    offset: float = 0
    duration: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _has_one_clock(self) -> Self:
        if self.fps is not None and self.times is not None:
            raise ValueError("give either fps or times")
        if self.times_file is not None and self.times is None:
            raise ValueError("name the column of times_file with times")
        return self


class Pose(Stream):
    file: str | dict[str, str]
    """One file holds both animals, or each animal has a file."""
    tracks: dict[str, Names] | None = None
    nose: str = "nose"
    head: str = "head"
    parts: list[str] | None = None
    min_confidence: float | None = Field(None, ge=0, le=1)


class ArenaPoints(Settings):
    divider: tuple[Point, Point] | None = None
    poke_ports: dict[str, Point]
    water_ports: dict[str, Point]
    corners: tuple[Point, Point] | None = None


class Signal(Stream):
    file: str
    animal: Name
    variable: str | None = None
    cells: Annotated[Names, Field(min_length=1)] | None = None
    where: Where | None = None
    neuropil: float | None = Field(None, ge=0, le=2)
    cells_in_rows: bool | None = None
    empty_rows_are_frames: bool | None = None
    decode: bool = True


class Stimulation(Settings):
    """The types of event that mark a stimulation and a sham, for a trial that opens `within` so many seconds."""

    stimulated: Name
    sham: Name
    within: float = Field(10, gt=0)

    @model_validator(mode="after")
    def _types_differ(self) -> Self:
        if self.stimulated.casefold() == self.sham.casefold():
            raise ValueError("stimulated and sham must be two types of event")
        return self


class Description(Settings):
    """The keys of a session file. docs/animal-analysis.md explains each of them."""

    events: Events
    window: float = Field(0.75, gt=0)
    simulated: bool = False
    epochs: dict[str, Point | list[Point]] = Field(default_factory=dict)
    epoch_seconds: Rate | Literal["shortest", "whole"] | None = None
    stimulation: dict[str, Stimulation] = Field(default_factory=dict)
    pose: Pose | None = None
    arena: ArenaPoints | None = None
    thresholds: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    signals: dict[str, Signal] = Field(default_factory=dict)
    response_window: Annotated[Point, BeforeValidator(_split)] | None = None
    """None stands for the defaults, so that the sessions in a stored cohort keep their jobs' names."""
    shuffles: Shuffles = 1000
    decoding_runs: int = Field(50, ge=1, le=100_000)
    decoding_shuffles: int = Field(500, ge=1, le=100_000)
    drift_seconds: float = Field(DRIFT_SECONDS, ge=10)
    map_frames: int = Field(3000, ge=0, le=100_000)
    clusters: int = Field(4, ge=2, le=8)
    agent_event: Name | None = None
    """With `--agents`: the event of the agents' task that stands for a poke."""
    step_seconds: Rate | None = None
    """With `--agents`: the seconds that one step of their task lasts."""

    @property
    def spans(self) -> dict[str, list[Point]]:
        """Each epoch's periods as (start, end) in seconds, in order of time."""
        return {name: sorted(_listed(spans)) for name, spans in self.epochs.items()}

    @property
    def response_seconds(self) -> Point:
        """The start and end of a cell's response, in seconds from a poke or a drink."""
        return self.response_window or RESPONSE_SECONDS

    @property
    def amplitude_seconds(self) -> Point:
        return self.response_window or AMPLITUDE_SECONDS

    @property
    def baseline_seconds(self) -> Point:
        """The window that an amplitude is measured against. It ends before both the event and the response."""
        end = min(self.amplitude_seconds[0], 0)
        return end - BASELINE_SECONDS, end

    @property
    def event_types(self) -> dict[str, str]:
        """The types of event that mark drinks and stimulation, by the keys that name them."""
        types = {"drink": self.events.drink} if self.events.drink else {}
        for name, protocol in self.stimulation.items():
            types[f"stimulation.{name}.stimulated"] = protocol.stimulated
            types[f"stimulation.{name}.sham"] = protocol.sham
        return types

    @field_validator("epochs", "epoch_seconds", "response_window", mode="wrap")
    @classmethod
    def _name_both_forms(cls, value: Any, validate: Callable[[Any], Any], info: ValidationInfo) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(_FORMS[str(info.field_name)]) from None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (self.pose is None) != (self.arena is None) or (self.thresholds and self.pose is None):
            raise ValueError("[pose] and [arena] need each other, and [thresholds] needs both")
        spans = sorted(itertools.chain(*self.spans.values()))
        overlap = any(before[1] > after[0] for before, after in itertools.pairwise(spans))
        if overlap or any(start >= end for start, end in spans) or not all(self.spans.values()):
            raise ValueError("each of the [epochs] must end after it starts, and none may overlap")
        if self.epoch_seconds and not self.epochs:
            raise ValueError("epoch_seconds needs [epochs]")
        if self.response_seconds[0] >= self.response_seconds[1]:
            raise ValueError("response_window must end after it starts")
        return self


def describe(source: Path, overrides: dict[str, Any]) -> tuple[Description, Path]:
    """Returns the description in a TOML file, or that of a bare event table, and the folder of its files.

    The `overrides` are settings by their flat names, and win over the file.
    """
    is_toml = source.suffix.lower() == ".toml"
    values: dict[str, Any] = read_toml(source) if is_toml else {"events": {"file": source.name}}
    values |= overrides
    if isinstance(values.get("events"), dict):
        for name in values.keys() & EVENT_KEYS:
            values["events"][name] = values.pop(name)
    try:
        return Description(**values), source.parent
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
