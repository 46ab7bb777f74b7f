"""Scenarios: named, versioned backgrounds in which to test a focal player."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from coop_envs.core.errors import InputError, unknown
from coop_envs.core.settings import Settings, check_count, split_list
from coop_envs.game.players import Player, Policy
from coop_envs.game.seating import scaled_counts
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


def as_counts(value: Any) -> Any:
    """Returns (policy, count) pairs, given those, a mapping, or text such as `cleaner*2+free_rider*4`."""
    if isinstance(value, str):
        entries = [entry.rpartition("*") for entry in split_list(value)]
        return [(policy.strip(), count) if star else (count, 1) for policy, star, count in entries]
    return list(value.items()) if isinstance(value, Mapping) else value


class Mixed(Background):
    """A background in which several policies play side by side."""

    seats: Annotated[tuple[tuple[Any, PositiveInt], ...], BeforeValidator(as_counts)] = Field(
        min_length=1, description="The policies of the other seats, each with its number of seats"
    )

    @property
    def counts(self) -> list[int]:
        return [count for _, count in self.seats]


@dataclass(frozen=True, eq=False)
class Scenario:
    """A named test of a focal player: who plays the other seats beside it.

    Args:
        name: Its name, in lower case with underscores.
        description: One line that says how the other seats play.
        partners: Policies, of which one is drawn for each episode and takes all the other seats. Where the
            seats differ, a trained agent comes with its teammates among them, and each keeps its seat.
        seats: In place of `partners`, policies that play side by side, each with its number of seats, such as
            `{"cleaner": 2, "free_rider": 4}`. They take the other seats in this order. An entry that names several
            agents has one of them drawn for each episode. In a game with more or fewer seats than these and the
            focal ones, the numbers scale in proportion, and each policy keeps at least one seat.
        background: In place of `partners`, a background with settings of its own.
        focal: The number of focal seats, which are the game's first. Several scale along with `seats`.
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
    seats: InitVar[Mapping[Any, int] | Sequence[tuple[Any, int]] | str | None] = None
    background: Background = None  # type: ignore[assignment]
    focal: int = 1
    held_out: bool = True
    version: int = 0

    def __post_init__(self, partners: Any, seats: Any) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name):
            rule = "a player's or scenario's name is in lower case, with underscores"
            raise InputError(f"{rule}, unlike {self.name!r}")
        if sum(given is not None for given in (partners, seats, self.background)) != 1:
            raise InputError(f"the scenario {self.name} needs either partners or a background, or else seats")
        check_count(f"focal, the number of {self.name}'s focal seats,", self.focal, 1, 10**6)
        if seats is not None:
            object.__setattr__(self, "background", Mixed(seats=seats))
        if partners is not None:
            object.__setattr__(self, "background", Partners(partners=partners))
        if not self.description:
            object.__setattr__(self, "description", self._default_description())

    def _default_description(self) -> str:
        if not isinstance(self.background, Mixed):
            return f"Every other seat plays {self.name}"
        entries = (f"{count} x {getattr(policy, 'label', policy)}" for policy, count in self.background.seats)
        return f"The other seats play {', '.join(entries)}"

    @property
    def label(self) -> str:
        return f"{self.name}-v{self.version}"

    def focal_seats(self, seats: int) -> list[int]:
        """Returns the focal seats in a game of this many seats, and refuses a game that is too small."""
        counts = self.background.counts if isinstance(self.background, Mixed) else []
        scales = bool(counts) and self.focal > 1
        needed = 1 + len(counts) if counts else self.focal + (self.focal > 1)
        if seats < needed:
            raise InputError(
                f"the scenario {self.name} needs at least {needed} seats, and the game has {seats}"
            )
        return list(range(scaled_counts([self.focal, *counts], seats)[0] if scales else self.focal))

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
