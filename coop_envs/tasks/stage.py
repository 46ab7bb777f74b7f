"""A stage of a curriculum."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class Stage:
    """A part of the curriculum. With several, each has the setting `NAME_iterations`, and otherwise it is `iterations`.

    Args:
        name: For the metrics and the folder of its agents.
        game: The game's settings that differ in this stage. The seats and spaces must stay the same.
    """

    name: str
    game: Mapping[str, Any] = field(default_factory=dict)
