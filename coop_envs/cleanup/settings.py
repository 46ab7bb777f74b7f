"""Cleanup's settings."""

from typing import ClassVar, Self

from pydantic import Field, model_validator

from coop_envs.orchard.maps import DIRT, RIVER
from coop_envs.orchard.settings import MAP_HELP, Chance, Ecology, OrchardGame

MAP = """
HFHFHHFHHFHFHHHFFHHFHHFFHHHF
HHFFHFHHHFHFFHHHHHFHFFFHHFFF
FFHFFFFFFFHFHFFHFFFHHFHHFHFH
HFFFHFHFFFHHFFFFFFHHFFFFFFHF
FHHHHFHFHHFFFFHFHHFHFFHHFFHH
...............FHFFFHH......
..P.......P......SS.....P...
......P.......P..SS.........
.P.........P......SS..P.....
....P...........P.SS......P.
........P....P.....SS.......
..P................SS..P....
......P.........P..SS.......
...........P......SS......P.
.BBB...BBB...BBB..SS...BBB..
BBBBBBBBBBBBBBBBBBSSBBBBBBBB
BBBBBBBBBBBBBBBBBBBBBBBBBBBB
BBBBBBBBBBBBBBBBBBBBBBBBBBBB
BBBBBBBBBBBBBBBBBBBBBBBBBBBB
"""


class Game(OrchardGame):
    """The settings of Cleanup, each given as a keyword argument."""

    map_symbols: ClassVar[str] = ".ABPQHFS"

    map: str = Field("/".join(MAP.split()), description=MAP_HELP)
    growth: Chance = Field(
        0.05, description="Probability per step that an orchard cell grows an apple when the river is clean"
    )
    dirt_limit: float = Field(
        0.4, gt=0, le=1, description="Fraction of the water that is dirty when apples stop growing"
    )
    dirt_chance: Chance = Field(0.5, description="Probability per step that one more river cell gets dirty")
    dirt_delay: int = Field(50, ge=0, le=100_000, description="Steps before new dirt begins to appear")

    @model_validator(mode="after")
    def _has_a_river(self) -> Self:
        if RIVER not in self.map and DIRT not in self.map:
            raise ValueError(
                f"the map has no river. Mark its cells with {RIVER} if clean, or {DIRT} if dirty"
            )
        return self

    @property
    def ecology(self) -> Ecology:
        growth = (self.growth, self.growth, self.growth, self.growth)
        return Ecology(growth, self.dirt_limit, self.dirt_chance, self.dirt_delay)
