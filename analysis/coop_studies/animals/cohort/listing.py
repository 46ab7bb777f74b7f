"""A cohort's sessions as its file lists them: one by one, in a table, or by a pattern of file names."""

import datetime
import glob
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coop_analysis import DataError
from coop_analysis.readers.events.roles import HEADERS
from coop_analysis.readers.tables.names import name_key
from coop_analysis.readers.tables.numbers import is_number, read_numbers
from coop_analysis.readers.tables.rows import iter_rows
from coop_studies.animals.cohort.settings import CohortSettings
from coop_studies.animals.loading.description import EVENT_KEYS, Description

PLACEHOLDER = re.compile(r"\{([^{}:]+)(?::0(\d))?\}")
"""`{day}`, or `{day:02}` for leading zeros."""
SESSION_KEYS = (*Description.model_fields, *sorted(EVENT_KEYS), "file", "focal")
NAMED_TABLES = ("signals", "epochs", "stimulation")
LABELS = {
    "pair": "|".join(HEADERS["pair"]),
    "day": "|".join((*HEADERS["session"], "date")),
    "condition": "condition|treatment|group",
}
"""The names that a table's columns may have, if none bears the label's own."""
ABSENT = ("none", "na", "n/a", "nan", "-", "no", "false")
_SPAN = r"(\d+(?:\.\d+)?) ?(?:-|\N{EN DASH}|to) ?(\d+(?:\.\d+)?)"
Key = tuple[str, ...]  # A setting's path through the nested tables.


@dataclass
class Listed:
    """One session, before the shared settings are added."""

    where: str
    """Its place in the list, for messages."""
    labels: dict[str, str] = field(default_factory=dict)
    """Its pair, day and condition and whatever else a placeholder may name, each under its `name_key`."""
    headers: dict[str, str] = field(default_factory=dict)
    """The labels' columns as a table spells them, for messages."""
    settings: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None


def list_sessions(settings: CohortSettings, folder: Path) -> list[Listed]:
    if isinstance(settings.sessions, list):
        return [_from_entry(number, entry) for number, entry in enumerate(settings.sessions, 1)]
    name = settings.sessions.replace("\\", "/")
    if PLACEHOLDER.search(name) or "*" in name:
        return _from_pattern(name, folder)
    return _from_table(folder / name, settings.sessions_sheet)


def as_text(value: Any) -> str:
    """Returns a label as it was typed, although a workbook or TOML made a number or a date of it."""
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00").replace("T", " ")
    return re.sub(r"^(\d+)[.,]0+$", r"\1", str(value).strip())


def _from_entry(number: int, entry: dict[str, Any]) -> Listed:
    listed = Listed(f"[[sessions]] entry {number}")
    for key, value in entry.items():
        if key in SESSION_KEYS or isinstance(value, dict | list):
            listed.settings[key] = value
        else:
            listed.labels[name_key(key)] = as_text(value)
    return listed


def _from_pattern(pattern: str, folder: Path) -> list[Listed]:
    """Lists the event tables or session files that fit the pattern, with the labels that its placeholders match."""
    if "pair" not in (name_key(match[1]) for match in PLACEHOLDER.finditer(pattern)):
        raise DataError(f"the pattern of sessions, {pattern}, needs {{pair}} in it")
    escaped = "*".join(map(glob.escape, PLACEHOLDER.sub("*", pattern).split("*")))
    wild = re.sub("[a-zA-Z]", lambda letter: f"[{letter[0].lower()}{letter[0].upper()}]", escaped)
    found = sorted(Path(name).as_posix() for name in glob.glob(wild, root_dir=folder))  # noqa: PTH207
    sessions = []
    for name in found:
        if Path(name).name.startswith("~$"):  # Excel's lock on an open workbook
            continue
        key = "file" if name.lower().endswith(".toml") else "events"
        listed = Listed(name, settings={key: name})
        shortest, longest = (re.fullmatch(_regex(pattern, end), name, re.IGNORECASE) for end in ("?", ""))
        if not (shortest and longest):
            rule = "a day is a number or a date and a name has one value"
            listed.fault = f"it does not fit {pattern}, where {rule}"
        elif shortest.groups() != longest.groups():
            listed.fault = f"it fits {pattern} in two ways. List the sessions in a table"
        else:
            listed.labels = {name.removeprefix("_"): text for name, text in shortest.groupdict().items()}
        sessions.append(listed)
    if not sessions:
        raise DataError(f"no file in {folder.resolve()} fits the pattern of sessions, {pattern}")
    return sessions


def _regex(pattern: str, quantifier: str) -> str:
    """Turns a pattern of file names into a regex with a group for each placeholder, lazy if `quantifier` is "?"."""
    pieces = PLACEHOLDER.split(pattern)
    texts = [re.escape(text).replace(r"\*", "[^/]*") for text in pieces[::3]]
    names = [name_key(name) for name in pieces[1::3]]
    regex = texts[0]
    for place, name in enumerate(names):
        value = r"\d+(?:[-._]\d+[-._]\d+)?" if name == "day" else f"[^/]+{quantifier}"
        regex += (f"(?P=_{name})" if name in names[:place] else f"(?P<_{name}>{value})") + texts[place + 1]
    return regex


def _from_table(path: Path, sheet: str | None) -> list[Listed]:
    """Lists a session for each row of a table, whose columns hold labels or settings."""
    try:
        rows = list(iter_rows(path, sheet))
    except DataError as error:
        cause = str(error).replace("an event table's with --sheet", "it with sessions_sheet")
        raise DataError(cause) from None
    # A title may stand above the header.
    top = next((place for place, (_, fields) in enumerate(rows) if _label_columns("pair", fields)), None)
    if top is None:
        raise DataError(f"{path} has no column named pair")
    header = [str(entry) for entry in rows[top][1]]
    for label in LABELS:
        places = _label_columns(label, header)
        if len(places) > 1:
            first, second = (header[place] for place in places[:2])
            raise DataError(f"{path}: both {first} and {second} may be the {label}. Name one column {label}")
        if places:
            header[places[0]] = label
    keys = [_setting_key(name) for name in header]
    named = [key or name_key(name) for key, name in zip(keys, header, strict=True) if name]
    if twice := [name for name, key in zip(filter(None, header), named, strict=True) if named.count(key) > 1]:
        raise DataError(f"{path} has the column {twice[0]} twice")
    sessions = []
    for number, fields in rows[top + 1 :]:
        listed = Listed(f"{path.name}, row {number}")
        try:
            _read_row(listed, header, keys, fields, (path, number))
        except DataError as error:
            listed.fault = str(error).removeprefix(f"{path}, row {number}: ")
        sessions.append(listed)
    if not sessions:
        raise DataError(f"{path} lists no sessions")
    return sessions


def _label_columns(label: str, header: list[Any]) -> list[int]:
    """Returns the indices of the columns that may hold a label: those of its name, or else those of its synonyms."""
    names = [name_key(entry) for entry in header]
    pattern = label if label in names else LABELS[label]
    return [place for place, name in enumerate(names) if re.fullmatch(pattern, name)]


def _setting_key(column: str) -> Key | None:
    """Returns the path of the setting that a column such as `pose.offset` holds, or None for a column of labels."""
    first, *rest = (part.strip() for part in column.split("."))
    known = {name_key(key): key for key in SESSION_KEYS}
    known |= {"eventfile": "events", "eventsfile": "events", "posefile": "pose", "poses": "pose"}
    key = known.get(name_key(first))
    if not (key and any(rest)):
        return (key,) if key else None
    # The name of a signal, an epoch or an animal keeps its letter case.
    name_place = 0 if key in NAMED_TABLES else 1
    return (key, *(part if place == name_place else part.lower() for place, part in enumerate(rest)))


def _read_row(
    listed: Listed, header: list[str], keys: list[Key | None], fields: list[Any], place: tuple[Path, int]
) -> None:
    """Fills in a session's labels and settings from a row. `keys` gives the setting that each column holds."""
    names = header + [""] * len(fields)
    if stray := [entry for entry, name in zip(fields, names, strict=False) if entry != "" and not name]:
        raise DataError(f"{stray[0]!r} stands in a column without a name")
    for name, key, entry in zip(header, keys, fields + [""] * len(header), strict=False):
        if name and key is None:
            listed.labels[name_key(name)] = as_text(entry)
            listed.headers[name_key(name)] = name
        elif key and (value := _value(key, entry, place)) is not None:
            table = listed.settings
            for part in key[:-1]:
                if not isinstance(table.setdefault(part, {}), dict):
                    table[part] = {"file": table[part]}
                table = table[part]
            if isinstance(table.get(key[-1]), dict):
                table[key[-1]]["file"] = value
            else:
                table[key[-1]] = value


def _value(key: Key, entry: Any, place: tuple[Path, int]) -> Any:
    """Parses a table's entry for a setting. None leaves the shared setting as it is, and False takes it away."""
    text = as_text(entry)
    is_removable = key in (("pose",), ("epochs",)) or (key[0] in NAMED_TABLES and len(key) == 2)
    if text.casefold() in ABSENT and (is_removable or key[-1] == "file"):
        return False
    if text.casefold() in ("", "na", "n/a", "nan", "-"):
        return None
    if key[0] == "epochs" and re.fullmatch(rf"{_SPAN}(?:(?: ?[;&+] ?|, ?| and | ){_SPAN})*", text):
        return [[float(start), float(end)] for start, end in re.findall(_SPAN, text)]
    if text.startswith("["):
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            raise DataError(f"{'.'.join(key)} is {text}, which is no list such as [0, 600]") from None
    if "," in text and is_number(text):
        path, row = place
        return read_numbers(path, [(row, text)], ".".join(key))[0]
    return text
