"""Which column of an event table is which: as `--columns` says, and otherwise by the header's names."""

import csv
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from coop_analysis.errors import DataError
from coop_analysis.readers.tables.names import listed, name_key
from coop_analysis.readers.tables.table import Table
from coop_analysis.readers.tables.time_units import split_unit

Columns = str | Sequence[str] | Mapping[str, str | Sequence[str]] | None
_TIME = r"(event|poke|press|pull)?(time|timestamp|onset|t)s?"
_NUMBER = r"(no|nr|num|number|id|name)?"
HEADERS = {
    "time": (rf"{_TIME}(in)?(s|sec|secs|seconds)?|seconds", rf"{_TIME}|start(time)?|"),
    "animal": (
        r"(animal|subject|mouse|rat|monkey|marmoset|individual|agent)(id|name)?",
        rf"(animal|subject|mouse|rat|monkey|marmoset){_NUMBER}",
    ),
    "event": (r"event(type|name)?|type|behaviou?r",),
    "pair": (r"(pair|dyad)(id|name)?", rf"(pair|dyad){_NUMBER}"),
    "session": (r"(session|day)(id|number)?", rf"(session|day){_NUMBER}", r"observationid"),
    "condition": (r"condition",),
    "duration": (),
}
"""Patterns for the names of each role's column. A later pattern counts only where no column fits an earlier one."""
HOW_TO_NAME = "--columns time=NAME,animal=NAME, or each animal's column of times with --columns LEFT,RIGHT"


class Choice(NamedTuple):
    """The columns that the user named."""

    roles: dict[str, str]
    animals: list[str]
    """The columns of times, where each animal has one."""
    ignored: list[str]

    @property
    def names(self) -> list[str]:
        return [*self.roles.values(), *self.animals, *self.ignored]

    @property
    def is_whole(self) -> bool:
        """Whether it says where both the times and the animals are."""
        return bool(self.animals) or {"time", "animal"} <= self.roles.keys()


class Layout(NamedTuple):
    """The places in the header of the columns that have a role."""

    roles: dict[str, int]
    animals: list[int]
    ignored: list[int]


def read_choice(columns: Columns) -> Choice:
    """Reads the text of `--columns`, a list of its entries, or a mapping of roles to names."""
    if isinstance(columns, str):
        columns = next(csv.reader([" ".join(columns.split())], skipinitialspace=True))
    if isinstance(columns, Mapping):
        lists = {role: [names] if isinstance(names, str) else names for role, names in columns.items()}
        entries = [(role, name) for role, names in lists.items() for name in names]
    else:
        split = (entry.partition("=") for entry in columns or ())
        entries = [(role, name) if equals else ("", role) for role, equals, name in split]
    choice = Choice({}, [], [])
    for role, name in ((role.strip().casefold(), " ".join(name.split())) for role, name in entries):
        if not name or role not in ("", "ignore", *HEADERS):
            raise DataError(
                f"--columns takes ROLE=NAME, or two names, and not {role + '=' + name!r}. "
                f"The roles are {', '.join(HEADERS)} and ignore"
            )
        if role in choice.roles:
            raise DataError(f"--columns names the {role} twice, as {choice.roles[role]!r} and as {name!r}")
        if role in HEADERS:
            choice.roles[role] = name
        else:
            (choice.ignored if role else choice.animals).append(name)
    if choice.animals and (len(choice.animals) != 2 or {"time", "animal"} & choice.roles.keys()):
        raise DataError(f"name either the time and the animal with {HOW_TO_NAME}")
    return choice


def names_roles(row: list[str]) -> bool:
    """Whether a row names a time and an animal."""
    return all(_columns_for_role(role, dict(enumerate(row))) for role in ("animal", "time"))


def find_layout(table: Table, choice: Choice, taken: Sequence[int] = ()) -> Layout:
    """Finds the columns of `choice`, and others whose names give them a role. The `taken` ones get none."""
    path, header = table.path, table.header
    places = {name: table.column(name) for name in choice.names}
    if len(set(places.values())) < len(choice.names):
        raise DataError(f"--columns names one column twice among: {', '.join(choice.names)}")
    roles = {role: places[name] for role, name in choice.roles.items()}
    used = {*places.values(), *taken}
    free = {place: name for place, name in enumerate(header) if name and place not in used}
    for role in HEADERS:
        if role in roles or (choice.animals and role in ("time", "animal")):
            continue
        found = _columns_for_role(role, free)
        if role == "animal" and "time" not in roles and found:
            stem = name_key(header[found[0]])
            if sum(name_key(name).startswith(stem) for name in header) > 1:
                continue  # "mouse" beside "mouse 2" is an animal's name
        if len(found) > 1:
            how = HOW_TO_NAME if role in ("time", "animal") else f"--columns {role}=NAME"
            raise DataError(
                f"{path} has two {role} columns: {header[found[0]]!r} and {header[found[1]]!r}. Choose with {how}"
            )
        if found:
            roles[role] = found[0]
    if ("time" in roles) != ("animal" in roles):
        raise DataError(
            f"{path} has no {'animal' if 'time' in roles else 'time'} column among: {listed(header)}. "
            f"Name them with {HOW_TO_NAME}"
        )
    return Layout(roles, [places[name] for name in choice.animals], [places[name] for name in choice.ignored])


def _columns_for_role(role: str, header: dict[int, str]) -> list[int]:
    """Returns the places of the columns whose names fit the first of the role's patterns that any name fits."""
    for rank, pattern in enumerate(HEADERS[role]):
        found = []
        for place, name in header.items():
            stem, unit = split_unit(name) if role == "time" and rank else (name_key(name), None)
            if (stem or unit in ("s", "ms")) and re.fullmatch(pattern, stem):
                found.append(place)
        if found:
            return found
    return []
