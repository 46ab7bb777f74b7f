"""The settings that Harvest and Cleanup share."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from coop_envs.core.settings import GameSettings
from coop_envs.orchard.maps import SPAWN, read_map

Chance = Annotated[float, Field(ge=0, le=1)]
MAP_HELP = "The map: its rows, with line breaks or slashes between them, or the path of a .txt file"


class Ecology(NamedTuple):
    """The constants of growth and dirt, in the form that the compiled rules read."""

    growth: tuple[float, float, float, float]
    """The chance that an apple grows beside a clean river, with 0, 1, 2, and 3 or more apples near it."""
    dirt_limit: float = 1.0
    dirt_chance: float = 0.0
    dirt_delay: int = 0


class OrchardGame(GameSettings):
    """The settings of both games. A subclass gives the map a default, and adds its constants."""

    symmetric: ClassVar[bool] = True
    layout: ClassVar[tuple[str, ...]] = ("observation",)
    map_symbols: ClassVar[str]

    max_cycles: int = Field(1000, ge=1, le=100_000, description="Steps in an episode")
    agents: int = Field(
        7, ge=1, le=100, description="Number of players. The map needs a spawn cell for each."
    )
    map: str = Field(description=MAP_HELP)
    observation: Literal["codes", "planes", "rgb"] = Field(
        "codes", description="How a player sees each cell: as a code, as a one-hot vector, or as a colour"
    )

    @field_validator("map", mode="before")
    @classmethod
    def _read_map(cls, given: Any) -> str:
        return read_map(given, cls.map_symbols)

    @model_validator(mode="after")
    def _everyone_can_respawn(self) -> Self:
        spawn_cells = self.map.count(SPAWN)
        if spawn_cells < self.agents:
            raise ValueError(
                f"agents={self.agents} needs as many spawn cells ({SPAWN}), but the map has {spawn_cells}. "
                "Add some to the map, or lower agents"
            )
        return self

    @property
    @abstractmethod
    def ecology(self) -> Ecology:
        """The constants of growth and dirt."""
