"""Scenarios: named, versioned backgrounds in which to test a focal player."""

import functools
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

_COUNTED = re.compile(r"(.+):(\d+)")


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
    """Returns (policy, count) pairs, given those, a mapping, or text such as `cleaner:2,free_rider:4`."""
    if isinstance(value, str):
        entries = [_COUNTED.fullmatch(entry) for entry in split_list(value)]
        if not all(entries):
            raise ValueError("should give each policy its number of seats, as in cleaner:2,free_rider:4")
        return [entry.groups() for entry in entries if entry]
    return list(value.items()) if isinstance(value, Mapping) else value


class Mixed(Background):
    """A background in which several policies play side by side."""

    seats: Annotated[tuple[tuple[Any, PositiveInt], ...], BeforeValidator(as_counts)] = Field(
        min_length=1, description="The policies of the other seats, each with its number of seats"
    )

    @property
    def counts(self) -> list[int]:
        return [count for _, count in self.seats]

    @property
    def names(self) -> list[str]:
        """A short name for each of its policies."""
        return [
            " or ".join(
                str(getattr(policy, "label", getattr(policy, "__name__", policy)))
                for policy in as_list(entry)
            )
            for entry, _ in self.seats
        ]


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
            With None, the numbers in `seats` never scale, and all the seats that they leave are focal.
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
    focal: int | None = 1
    held_out: bool = True
    version: int = 0

    def __post_init__(self, partners: Any, seats: Any) -> None:
        if not (re.fullmatch(r"[a-z][a-z0-9_]*", self.name) or (partners is None and self.is_composed)):
            rule = "a player's or scenario's name is in lower case, with underscores"
            raise InputError(f"{rule}, unlike {self.name!r}")
        if sum(given is not None for given in (partners, seats, self.background)) != 1:
            raise InputError(f"the scenario {self.name} needs either partners or a background, or else seats")
        if seats is not None:
            object.__setattr__(self, "background", Mixed(seats=seats))
        if partners is not None:
            object.__setattr__(self, "background", Partners(partners=partners))
        if self.focal is not None or not self._counts:
            check_count(f"focal, the number of {self.name}'s focal seats,", self.focal, 1, 10**6)
        if not self.description:
            object.__setattr__(self, "description", self._default_description())

    def _default_description(self) -> str:
        if not isinstance(self.background, Mixed):
            return f"Every other seat plays {self.name}"
        return f"The other seats play {' and '.join(self.background.names)}"

    @property
    def _counts(self) -> list[int]:
        return self.background.counts if isinstance(self.background, Mixed) else []

    @property
    def is_composed(self) -> bool:
        """Whether its name spells out its seats, as `cleaner:2,free_rider:4` does."""
        return bool(_COUNTED.fullmatch(self.name))

    @property
    def label(self) -> str:
        return self.name if self.is_composed else f"{self.name}-v{self.version}"

    @property
    def fewest_seats(self) -> int:
        """The number of seats that a game needs for this scenario."""
        if self.focal is None:
            return 1 + sum(self._counts)
        if self._counts:
            return 1 + len(self._counts)
        return 1 if self.focal == 1 else self.focal + 1

    def focal_seats(self, seats: int, first: int = 0) -> list[int]:
        """Returns the focal seats, from the seat `first` on, in a game of this many seats. Refuses one too small."""
        if seats < self.fewest_seats:
            need = f"needs at least {self.fewest_seats} seats, with the focal ones"
            raise InputError(f"the scenario {self.name} {need}, and the game has {seats}")
        count = self.focal or seats - sum(self._counts)
        if self._counts and self.focal not in (None, 1):
            count = scaled_counts([count, *self._counts], seats)[0]
        return sorted((first + place) % seats for place in range(count))

    def lineup(self, seats: int) -> str:
        """Returns who sits in a game of this many seats, such as `1 focal, 2 cleaner, 4 free_rider`."""
        focal = len(self.focal_seats(seats))
        if not isinstance(self.background, Mixed):
            return f"{focal} focal, {seats - focal} in the background"
        others = zip(scaled_counts(self._counts, seats - focal), self.background.names, strict=True)
        return ", ".join([f"{focal} focal", *(f"{count} {name}" for count, name in others)])

    def with_focal(self, focal: int, seats: int) -> "Scenario":
        """Returns the variant with this many focal seats among `seats`, whose background shares out the rest."""
        check_count(
            f"focal, in {self.name} with {seats} seats,", focal, 1, max(seats - max(len(self._counts), 1), 1)
        )
        if self.fewest_seats <= seats and focal == len(self.focal_seats(seats)):
            return self
        if self.focal is None:
            raise InputError(f"{self.name} and {focal} focal seats do not add up to the game's {seats} seats")
        background = self.background
        if isinstance(background, Mixed):
            counts = scaled_counts(background.counts, seats - focal).tolist()
            background = Mixed(
                seats=[(entry[0], count) for entry, count in zip(background.seats, counts, strict=True)]
            )
        base = self.description if self.description.startswith("A variant") else f"A variant of {self.label}"
        return replace(self, background=background, focal=focal, description=f"{base}, with focal={focal}")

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
    """Returns the task's scenario of this name or label, or its default for None. A `Scenario` is returned as is.

    A name such as `cleaner:2,free_rider:4` composes a scenario, in which the seats that are left are focal.
    """
    if isinstance(name, Scenario):
        return name
    for scenario in scenarios(task):
        if name in (None, scenario.name, scenario.label):
            return scenario
    if isinstance(name, str) and ":" in name:
        return _composed(name.strip())
    raise unknown(f"{find_task(task).name} scenario", name, (scenario.label for scenario in scenarios(task)))


@functools.cache
def _composed(text: str) -> Scenario:
    """Returns the scenario that the text spells out. Scenarios compare by identity, so each is made once."""
    return Scenario(text, background=Mixed(seats=text), focal=None, held_out=False)


def fitting(candidates: Sequence[Scenario], seats: int, focal: int | None = None) -> list[Scenario]:
    """Returns the scenarios that fit into this many seats, with `focal` of them focal if that is given.

    If none does, all are returned, so that playing them gives the reason.
    """
    needs = [each.fewest_seats if focal is None else focal + max(len(each._counts), 1) for each in candidates]
    return [each for each, needed in zip(candidates, needs, strict=True) if needed <= seats] or list(
        candidates
    )
