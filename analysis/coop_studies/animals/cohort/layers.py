"""One session's settings, from the layers that speak of it: the cohort's, its condition's, its pair's and its own."""

import copy
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coop_analysis.readers.tables.names import name_key
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_toml
from coop_studies.animals.cohort.listing import PLACEHOLDER
from coop_studies.animals.loading.description import EVENT_KEYS
from coop_studies.animals.loading.tracking import folded

Table = dict[str, Any]


def in_full(layer: Table) -> Table:
    """Returns a copy in which `events = "a.csv"` is a table with that `file`, and so for the pose and each signal.

    Keys of `[events]` that stand at the top move into it.
    """
    layer = copy.deepcopy(layer)
    signals = layer["signals"] if isinstance(layer.get("signals"), dict) else {}
    for table, name in ((layer, "events"), (layer, "pose"), *((signals, name) for name in signals)):
        if isinstance(table.get(name), str) or table.get(name) is False:
            table[name] = {"file": table[name]}
    for name in layer.keys() & EVENT_KEYS:
        if isinstance(layer.setdefault("events", {}), dict):
            layer["events"][name] = layer.pop(name)
    return layer


def session_file(name: str, folder: Path) -> Table:
    """Returns a session file's settings, with their paths counted from the cohort's `folder`."""
    name = name.replace("\\", "/")
    layer = in_full(read_toml(folder / name))
    for stream in streams(layer).values():
        for table, key in paths(stream):
            table[key] = posixpath.join(posixpath.dirname(name), table[key])
    return layer


def merged(lowest: Table, *upper: Table) -> Table:
    """Merges nested tables of settings. A later one wins, key by key and whatever the keys' letter case."""
    result = dict(lowest)
    for layer in upper:
        spelled = {folded(key): key for key in result}
        for key, value in layer.items():
            key = spelled.get(folded(key), key)
            both_tables = isinstance(result.get(key), dict) and isinstance(value, dict)
            result[key] = merged(result[key], value) if both_tables else value
    return result


def filled(value: Any, labels: dict[str, str], used: set[str]) -> Any:
    """Returns a copy with the `labels` in place of placeholders such as `{pair}`, and adds their names to `used`."""
    if isinstance(value, dict):
        return {filled(key, labels, used): filled(item, labels, used) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, labels, used) for item in value]
    if not isinstance(value, str):
        return value
    for match in PLACEHOLDER.finditer(value):
        if name_key(match[1]) not in labels:
            raise InputError(f"{value} asks for {match[1]}, but its labels are: {', '.join(labels)}")
        used.add(name_key(match[1]))
    return PLACEHOLDER.sub(lambda match: labels[name_key(match[1])].zfill(int(match[2] or 0)), value)


def streams(settings: Table) -> dict[str, Table]:
    """Returns the tables of settings that name files: `events`, `pose` and each `signals.NAME`."""
    signals = settings["signals"] if isinstance(settings.get("signals"), dict) else {}
    tables = {name: settings.get(name) for name in ("events", "pose")}
    tables |= {f"signals.{name}": table for name, table in signals.items()}
    return {name: table for name, table in tables.items() if isinstance(table, dict)}


def paths(stream: Table, keys: tuple[str, ...] = ("file", "times_file")) -> Iterator[tuple[Table, str]]:
    """Yields where each of a stream's file names stands, as a table and its key, so that it can be replaced."""
    for key in keys:
        if isinstance(stream.get(key), str):
            yield stream, key
        elif isinstance(stream.get(key), dict):
            yield from paths(stream[key], tuple(stream[key]))


def remove_false(settings: Table) -> None:
    """Removes the signals, epochs or stimulation that a layer has set to `false`, all together or singly."""
    for key in ("signals", "epochs", "stimulation"):
        if settings.get(key) is False:
            del settings[key]
        elif isinstance(settings.get(key), dict):
            settings[key] = {name: item for name, item in settings[key].items() if item is not False}
