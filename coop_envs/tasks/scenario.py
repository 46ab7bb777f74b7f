"""Scenarios: named, versioned backgrounds in which to test a focal player."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from coop_envs.core.errors import InputError, unknown
from coop_envs.core.settings import Settings, split_list
from coop_envs.game.players import Player, Policy
from coop_envs.tasks.registry import TaskLike, find_task


def as_list(value: Any) -> tuple[Policy, ...]:
    """Returns the entries of a setting that lists policies. In text, commas or plus signs separate them."""
    if isinstance(value, str):
        value = split_list(value)
    entries = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not entries:
        raise ValueError("must list names or paths")
    return entries


class Background(Settings):
    """The settings of the players in the seats that are not focal. A subclass adds its fields and `players`."""

    def players(self, game: Any) -> list[Player]:
        """Returns the players for this game, of which one is drawn for each episode and takes all those seats."""
        raise NotImplementedError


class Partners(Background):
    """A background of fixed policies."""

    partners: Annotated[tuple[Any, ...], BeforeValidator(as_list)] = Field(
        description="The policies of the other seats. One of them is drawn for each episode."
    )


class Clones(Partners):
    """Copies of one partner take all the other seats, whichever seat it trained in."""


@dataclass(frozen=True, eq=False)
class Scenario:
    """A named test of a focal player: who plays the other seats beside it.

    Args:
        name: Its name, in lower case with underscores.
        description: One line that says how the other seats play.
        partners: Policies, of which one is drawn for each episode and takes all the other seats. Where the
            seats differ, a trained agent comes with its teammates among them, and each keeps its seat.
        background: In place of `partners`, a background with settings of its own.
        held_out: Whether no agent that ships with the task has met this background in training.
        version: A number to raise with any change that can move a score.

    Example:
        >>> import coop_envs
        >>> coop_envs.Scenario("noisy", partners="tit_for_tat:erratic=0.1").label
        'noisy-v0'
    """

    name: str
    description: str = ""
    _: KW_ONLY
    partners: InitVar[Policy | Sequence[Policy] | None] = None
    background: Background = None  # type: ignore[assignment]
    held_out: bool = True
    version: int = 0

    def __post_init__(self, partners: Any) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name):
            rule = "a player's or scenario's name is in lower case, with underscores"
            raise InputError(f"{rule}, unlike {self.name!r}")
        if (partners is None) == (self.background is None):
            raise InputError(f"the scenario {self.name} needs either partners or a background")
        if partners is not None:
            object.__setattr__(self, "background", Partners(partners=partners))
        if not self.description:
            object.__setattr__(self, "description", f"Every other seat plays {self.name}")

    @property
    def label(self) -> str:
        return f"{self.name}-v{self.version}"

    def with_clones(self) -> "Scenario":
        """Returns the variant in which copies of one partner take all the other seats, whichever it trained in."""
        if not isinstance(self.background, Partners):
            return self
        return replace(self, background=Clones(partners=self.background.partners))


def scenarios(task: TaskLike) -> tuple[Scenario, ...]:
    """Returns a task's scenarios, with the default first.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
    """
    return tuple(find_task(task).scenarios)


def find_scenario(task: TaskLike, name: str | Scenario | None) -> Scenario:
    """Returns the task's scenario of this name or label, or its default for None. A `Scenario` is returned as is."""
    if isinstance(name, Scenario):
        return name
    for scenario in scenarios(task):
        if name in (None, scenario.name, scenario.label):
            return scenario
    raise unknown(f"{find_task(task).name} scenario", name, (scenario.label for scenario in scenarios(task)))
