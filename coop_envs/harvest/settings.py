"""Harvest's settings."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from coop_envs.core.settings import split_list
from coop_envs.orchard.settings import MAP_HELP, Chance, Ecology, OrchardGame

MAP = """
AAA....A......A....AAA
AA....AAA....AAA....AA
A....AAAAA..AAAAA....A
......AAA....AAA......
.......A......A.......
..A................A..
.AAA..Q........Q..AAA.
AAAAA............AAAAA
.AAA..............AAA.
..A................A..
......................
......................
......................
..PPPPPPPPPPPPPPPPPP..
.PPPPPPPPPPPPPPPPPPPP.
PPPPPPPPPPPPPPPPPPPPPP
"""


def _four_chances(given: Any) -> Any:
    chances = split_list(given) if isinstance(given, str) else given
    if not hasattr(chances, "__len__") or len(chances) != 4:
        raise ValueError("needs four chances: with 0, 1, 2, and 3 or more apples near")
    return chances


class Game(OrchardGame):
    """The settings of Harvest, each given as a keyword argument."""

    map_symbols: ClassVar[str] = ".ABPQ"

    map: str = Field("/".join(MAP.split()), description=MAP_HELP)
    regrowth: Annotated[tuple[Chance, Chance, Chance, Chance], BeforeValidator(_four_chances)] = Field(
        (0.0, 0.001, 0.005, 0.025),
        description="Probabilities of regrowth per step, with 0, 1, 2, and 3 or more apples within two cells",
    )

    @property
    def ecology(self) -> Ecology:
        return Ecology(self.regrowth)
