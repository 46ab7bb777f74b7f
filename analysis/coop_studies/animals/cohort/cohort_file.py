"""A cohort file, read: its sessions, and which conditions are compared."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coop_analysis.readers.events.session_order import natural
from coop_envs.core.errors import InputError, unknown
from coop_envs.core.files import read_toml
from coop_studies.animals.cohort.days import as_number, number_days
from coop_studies.animals.cohort.doubts import label_notes
from coop_studies.animals.cohort.entries import Entry, Labels, Resolver
from coop_studies.animals.cohort.faults import Faults
from coop_studies.animals.cohort.listing import SESSION_KEYS, Listed, list_sessions
from coop_studies.animals.cohort.settings import CohortSettings
from coop_studies.animals.loading.tracking import folded

MOST_SESSIONS = 20_000


@dataclass(frozen=True)
class Cohort:
    source: Path
    settings: CohortSettings
    entries: list[Entry]
    """Those without a fault so far, by condition, pair and day."""
    conditions: list[str]
    comparisons: list[list[str]]
    """Lists of conditions, each with its control first."""
    notes: list[str]
    faults: Faults

    def find(self, wanted: str) -> Entry:
        """The session that `PAIR,DAY` or `PAIR,DAY,CONDITION` names."""
        parts = [folded(part) for part in wanted.split(",", 2)]
        found = [entry for entry in self.entries if _fits(parts, entry.labels)]
        if len(found) != 1:
            example = (found or self.entries)[0].labels
            raise InputError(
                f"session={wanted} fits {len(found)} sessions. Name one as "
                + ",".join(filter(None, (example.pair, str(example.day), example.condition)))
            )
        return found[0]


def _fits(parts: list[str], labels: Labels) -> bool:
    names = [(labels.pair, day, labels.condition) for day in (str(labels.day), labels.date)]
    return any(parts == [folded(part) for part in name[: len(parts)]] for name in names)


def read_cohort(source: Path, given: dict[str, Any]) -> Cohort:
    """`given` holds settings by their flat names, and wins over the file. Sessions' faults are kept, not raised."""
    settings, shared, given = _split(source, read_toml(source), given)
    listed = list_sessions(settings, source.parent)
    if len(listed) > MOST_SESSIONS:
        raise InputError(f"{source} has {len(listed):,} sessions, and the limit is {MOST_SESSIONS:,}")
    faults = Faults(source)
    labelled = _labelled(source, listed, faults)
    resolver = Resolver(settings, shared, given, source.parent, faults)
    entries = [entry for own, labels in labelled if (entry := resolver.entry(own, labels))]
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
        notes += _unused_labels(settings, listed, resolver.used_labels, faults)
    notes += label_notes(source, sessions)
    entries.sort(
        key=lambda own: (conditions.index(own.labels.condition), natural(own.labels.pair), own.labels.day)
    )
    return Cohort(source, settings, entries, conditions, comparisons, notes, faults)


def _split(
    source: Path, values: dict[str, Any], given: dict[str, Any]
) -> tuple[CohortSettings, dict[str, Any], dict[str, Any]]:
    """The cohort's own settings, and what the file and the command give to all sessions."""
    own = CohortSettings.model_fields
    try:
        if strange := [name for name in values | given if name not in (*own, *SESSION_KEYS)]:
            raise unknown("setting", strange[0], (*own, *SESSION_KEYS))
        settings = CohortSettings(**{name: value for name, value in (values | given).items() if name in own})
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    shared, given = ({name: table[name] for name in table if name not in own} for table in (values, given))
    return settings, shared, given


def _labelled(source: Path, listed: list[Listed], faults: Faults) -> list[tuple[Listed, Labels]]:
    """The sessions whose pair, day and condition are clear. Labels that differ in letter case are one."""
    needed = ["pair", *(name for name in ("day", "condition") if any(own.labels.get(name) for own in listed))]
    sound = []
    for own in listed:
        lacking = [name for name in needed if not own.labels.get(name)]
        if own.fault or lacking:
            faults.add(own.where, own.fault or f"its {' and '.join(lacking)} must be given")
        else:
            sound.append(own)
    spellings: dict[tuple[str, str], str] = {}

    def spelled(own: Listed, name: str) -> str:
        text = own.labels.get(name, "")
        return spellings.setdefault((name, folded(text)), text)

    series = [
        ((spelled(own, "pair"), spelled(own, "condition")), own.labels.get("day") or "1") for own in sound
    ]
    labelled = []
    places: dict[tuple[str, int, str], str] = {}
    for own, ((pair, condition), text), day in zip(sound, series, number_days(source, series), strict=True):
        if day is None:
            faults.add(own.where, f"its day is {text!r}. Use numbers throughout, or dates as 2026-01-31")
            continue
        labels = Labels(pair, day, condition, text if as_number(text) is None else "")
        if (first := places.setdefault((pair, day, condition), own.where)) == own.where:
            labelled.append((own, labels))
        else:
            faults.add(own.where, f"{labels} is also the session of {first}")
    return labelled


def _spelled(kind: str, names: list[str], known: list[str], faults: Faults) -> list[str]:
    """The `names` as the sessions spell them."""
    spellings = {folded(name): name for name in known}
    for name in names:
        if folded(name) not in spellings:
            faults.add(
                "", unknown(kind, name, known) if any(known) else f"no session has a condition, as {name}"
            )
    return list(dict.fromkeys(spellings[folded(name)] for name in names if folded(name) in spellings))


def _comparisons(
    settings: CohortSettings, conditions: list[str], faults: Faults, notes: list[str]
) -> list[list[str]]:
    if settings.compare is not None:
        return [_spelled("condition in compare", names, conditions, faults) for names in settings.compare]
    control = _spelled("control", [settings.control], conditions, faults) if settings.control else []
    if len(conditions) < 2:
        return []
    if not control:
        notes.append(f"The control is {conditions[0]}, since it comes first. Set control to change that.")
    return [list(dict.fromkeys(control + conditions))]


def _unused_labels(
    settings: CohortSettings, listed: list[Listed], used: set[str], faults: Faults
) -> list[str]:
    """A table may well have columns of remarks, but a key that is typed into the cohort file is meant."""
    unused = sorted({name for own in listed for name in own.labels} - used)
    if isinstance(settings.sessions, list):
        for name in unused:
            faults.add(
                "", unknown("key under [[sessions]]", name, ("pair", "day", "condition", *SESSION_KEYS))
            )
        return []
    headers = {name: header for own in listed for name, header in own.headers.items()}
    names = [headers.get(name, name) for name in unused if name]
    return [f"These labels of the sessions are not used: {', '.join(names)}."] if names else []
