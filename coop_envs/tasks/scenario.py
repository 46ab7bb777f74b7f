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
    """The entries of a setting that lists policies. In text, commas or plus signs part them."""
    if isinstance(value, str):
        value = split_list(value)
    entries = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not entries:
        raise ValueError("must list names or paths")
    return entries


class Background(Settings):
    """Who plays the seats that are not focal."""

    def players(self, game: Any) -> list[Player]:
        """Returns the players of which one is drawn for each episode, and takes all those seats."""
        raise NotImplementedError


class Partners(Background):
    partners: Annotated[tuple[Any, ...], BeforeValidator(as_list)] = Field(
        description="One of these is drawn for each episode"
    )


class Clones(Partners):
    """Copies of one partner take all the other seats, whichever seat it trained in."""


@dataclass(frozen=True, eq=False)
class Scenario:
    """A background with a name, as in `Scenario("noisy", partners="tit_for_tat:erratic=0.1")`.

    Args:
        name: In lower case, with underscores.
        description: One line on the background.
        partners: Policies, of which one is drawn for each episode and takes all the other seats. Where the
            seats differ, a trained agent comes with its teammates among them, and each keeps its seat.
        background: In place of `partners`, a background with settings of its own.
        held_out: Whether no agent that ships with the task has met this background in training.
        version: Raise it with any change that can move a score.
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
            raise InputError(
                f"a player's or scenario's name is in lower case, with underscores, unlike {self.name!r}"
            )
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
    """A task's scenarios, with the default first."""
    return tuple(find_task(task).scenarios)


def find_scenario(task: TaskLike, name: str | Scenario | None) -> Scenario:
    """By its name, with or without its version. None is the task's default, and a variant is itself."""
    if isinstance(name, Scenario):
        return name
    for scenario in scenarios(task):
        if name in (None, scenario.name, scenario.label):
            return scenario
    raise unknown(f"{find_task(task).name} scenario", name, (scenario.label for scenario in scenarios(task)))
