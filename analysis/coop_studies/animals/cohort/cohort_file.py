"""A cohort file, read: its sessions, and which conditions are compared."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coop_analysis.readers.events.session_order import LARGEST_NUMBER, date_keys, natural
from coop_envs.core.errors import InputError, unknown
from coop_envs.core.files import read_toml
from coop_studies.animals.cohort.doubts import label_notes
from coop_studies.animals.cohort.entries import Entry, Labels, Resolver
from coop_studies.animals.cohort.faults import Faults
from coop_studies.animals.cohort.layers import Table
from coop_studies.animals.cohort.listing import LABELS, SESSION_KEYS, Listed, list_sessions
from coop_studies.animals.cohort.settings import CohortSettings
from coop_studies.animals.loading.tracking import folded

MOST_SESSIONS = 20_000
_NUMBERED = re.compile(r"(?:(?:day|session|d|s)[ _]?)?(-?\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Cohort:
    source: Path
    settings: CohortSettings
    entries: list[Entry]
    """The sessions without a fault so far, sorted by condition, pair and day."""
    conditions: list[str]
    comparisons: list[list[str]]
    """Lists of conditions, each with its control first."""
    notes: list[str]
    faults: Faults

    def find(self, wanted: str) -> Entry:
        """Returns the session that `PAIR,DAY` or `PAIR,DAY,CONDITION` names."""
        parts = [folded(part) for part in wanted.split(",", 2)]
        found = []
        for entry in self.entries:
            pair, day, condition, date = (folded(str(label)) for label in vars(entry.labels).values())
            if parts in ([pair, day, condition][: len(parts)], [pair, date, condition][: len(parts)]):
                found.append(entry)
        if len(found) != 1:
            example = (found or self.entries)[0].labels
            raise InputError(
                f"session={wanted} fits {len(found)} sessions. Name one as "
                + ",".join(filter(None, (example.pair, str(example.day), example.condition)))
            )
        return found[0]


def read_cohort(source: Path, overrides: dict[str, Any]) -> Cohort:
    """Reads a cohort file, over which the `overrides` win. The sessions' faults are collected, and not raised."""
    settings, (shared, overrides) = _split(source, read_toml(source), overrides)
    listed = list_sessions(settings, source.parent)
    if len(listed) > MOST_SESSIONS:
        raise InputError(f"{source} has {len(listed):,} sessions, and the limit is {MOST_SESSIONS:,}")
    faults = Faults(source)
    labelled = _labelled(source, listed, faults)
    resolver = Resolver(settings, shared, overrides, source.parent, faults)
    entries = [entry for session, labels in labelled if (entry := resolver.entry(session, labels))]
    notes = resolver.finish()
    sessions = [labels for _, labels in labelled]
    conditions = list(dict.fromkeys(labels.condition for labels in sessions))
    pairs = list(dict.fromkeys(labels.pair for labels in sessions))
    if sessions:
        _spelled("condition under [conditions]", list(settings.conditions), conditions, faults)
        _spelled("pair under [pairs]", list(settings.pairs), pairs, faults)
    comparisons = _comparisons(settings, conditions, faults, notes) if sessions else []
    conditions = list(dict.fromkeys([*(name for names in comparisons for name in names), *conditions]))
    if entries:
        notes += _unused_labels(listed, resolver)
    notes += label_notes(source, sessions)
    entries.sort(key=lambda entry: (natural(entry.labels.pair), entry.labels.day))
    entries.sort(key=lambda entry: conditions.index(entry.labels.condition))
    return Cohort(source, settings, entries, conditions, comparisons, notes, faults)


def _split(source: Path, *layers: Table) -> tuple[CohortSettings, list[Table]]:
    """Returns the cohort's settings, and what each layer gives to all sessions. A later layer wins."""
    cohort_keys = CohortSettings.model_fields
    values = {name: value for layer in layers for name, value in layer.items()}
    try:
        if strange := [name for name in values if name not in (*cohort_keys, *SESSION_KEYS)]:
            raise unknown("setting", strange[0], (*cohort_keys, *SESSION_KEYS))
        settings = CohortSettings(**{name: values[name] for name in values if name in cohort_keys})
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return settings, [{name: layer[name] for name in layer if name not in cohort_keys} for layer in layers]


def _labelled(source: Path, listed: list[Listed], faults: Faults) -> list[tuple[Listed, Labels]]:
    """Returns the sessions whose pair, day and condition are clear. Labels that differ in letter case are one."""
    stated = {name for row in listed for name, text in row.labels.items() if text}
    needed = [name for name in ("pair", "day", "condition") if name == "pair" or name in stated]
    sound = []
    for row in listed:
        lacking = [name for name in needed if not row.labels.get(name)]
        if row.fault or lacking:
            faults.add(row.where, row.fault or f"its {' and '.join(lacking)} must be given")
        else:
            sound.append(row)
    spellings: dict[tuple[str, str], str] = {}

    def spelled(row: Listed, name: str) -> str:
        text = row.labels.get(name, "")
        return spellings.setdefault((name, folded(text)), text)

    owners = [(spelled(row, "pair"), spelled(row, "condition")) for row in sound]
    texts = [row.labels.get("day") or "1" for row in sound]
    days = _number_days(source, list(zip(owners, texts, strict=True)))
    labelled = []
    places: dict[tuple[str, int, str], str] = {}
    for row, (pair, condition), text, day in zip(sound, owners, texts, days, strict=True):
        if day is None:
            faults.add(row.where, f"its day is {text!r}. Use numbers throughout, or dates as 2026-01-31")
            continue
        labels = Labels(pair, day, condition, text if _as_number(text) is None else "")
        if (first := places.setdefault((pair, day, condition), row.where)) == row.where:
            labelled.append((row, labels))
        else:
            faults.add(row.where, f"{labels} is also the session of {first}")
    return labelled


def _spelled(kind: str, names: list[str], known: list[str], faults: Faults) -> list[str]:
    """Returns the `names` as the sessions spell them, and adds a fault for each that is not `known`."""
    spellings = {folded(name): name for name in known}
    for name in names:
        if folded(name) not in spellings:
            cause = unknown(kind, name, known) if any(known) else f"no session has a condition, as {name}"
            faults.add("", cause)
    return list(dict.fromkeys(spellings[folded(name)] for name in names if folded(name) in spellings))


def _comparisons(
    settings: CohortSettings, conditions: list[str], faults: Faults, notes: list[str]
) -> list[list[str]]:
    """Returns the lists of conditions to compare, each with its control first."""
    if settings.compare is not None:
        return [_spelled("condition in compare", names, conditions, faults) for names in settings.compare]
    control = _spelled("control", [settings.control], conditions, faults) if settings.control else []
    if len(conditions) < 2:
        return []
    if not control:
        notes.append(f"The control is {conditions[0]}, since it comes first. Set control to change that.")
    return [list(dict.fromkeys(control + conditions))]


def _unused_labels(listed: list[Listed], resolver: Resolver) -> list[str]:
    """Notes the unused columns of a table, which may be remarks. An unused key in the cohort file is a fault."""
    unused = sorted({name for row in listed for name in row.labels} - resolver.used_labels)
    if isinstance(resolver.settings.sessions, list):
        for name in unused:
            resolver.faults.add("", unknown("key under [[sessions]]", name, (*LABELS, *SESSION_KEYS)))
        return []
    headers = {name: header for row in listed for name, header in row.headers.items()}
    names = [headers.get(name, name) for name in unused if name]
    return [f"These labels of the sessions are not used: {', '.join(names)}."] if names else []


def _as_number(day: str) -> int | None:
    """Returns the number in `3` or `Day 3`. A large number is a date, as a spreadsheet counts days, and gives None."""
    match = _NUMBERED.fullmatch(day)
    return int(match[1]) if match and int(match[1]) <= LARGEST_NUMBER else None


def _number_days(source: Path, sessions: list[tuple[Any, str]]) -> list[int | None]:
    """Numbers each (series, day). A date becomes its rank in its series, and what is no number or date gives None."""
    texts = list(dict.fromkeys(day for _, day in sessions))
    if not texts or any(_as_number(text) is not None for text in texts):
        return [_as_number(day) for _, day in sessions]
    numbers = {text: int(text) for text in texts if text.isdecimal()}
    order: dict[str, Any] = date_keys(source, texts) or numbers
    series = defaultdict(set)
    for name, day in sessions:
        if day in order:
            series[name].add(day)
    places = {name: sorted(days, key=order.__getitem__) for name, days in series.items()}
    return [places[name].index(day) + 1 if day in order else None for name, day in sessions]
