"""What can be wrong between a cohort's sessions, though each is sound by itself."""

import json
from collections import defaultdict
from typing import Any

from coop_envs.core.errors import unknown
from coop_studies.animals.cohort import layers
from coop_studies.animals.cohort.entries import Entry
from coop_studies.animals.cohort.faults import Faults, few
from coop_studies.animals.loading.tracking import folded

Loaded = list[tuple[Entry, dict[str, Any]]]
"""Each session with its `animals`, the `types` of its other events, and any `labels` in its event table."""
PART_OF_A_FILE = ("sheet", "columns", "tracks", "variable", "cells", "where", "offset")


def check_copies(sessions: list[tuple[Entry, dict[str, str]]], faults: Faults) -> None:
    """Adds a fault for a file that is listed or copied twice, since it would pass for two sessions' data."""
    owners: dict[str, str] = {}
    for entry, digests in sessions:
        for key, stream in layers.streams(entry.description.as_json()).items():
            files = [table[name] for table, name in layers.paths(stream, ("file",))]
            content = json.dumps([[digests[file] for file in files], *map(stream.get, PART_OF_A_FILE)])
            name = f"{files[0]} ({key} of {entry.labels})"
            if (first := owners.setdefault(content, name)) != name:
                faults.add(str(entry.labels), f"{files[0]} has the same content as {first}")


def check_animals(loaded: Loaded, faults: Faults) -> list[str]:
    """Adds a fault unless a pair is the same two animals throughout. Notes animals that are in several pairs."""
    firsts: dict[str, tuple[Entry, list[str]]] = {}
    for entry, record in loaded:
        animals = record["animals"]
        both = " and ".join(animals)
        first, known = firsts.setdefault(entry.labels.pair, (entry, animals))
        if set(map(folded, animals)) != set(map(folded, known)):
            cause = f"its animals are {both}, but those of {first.labels} are {' and '.join(known)}"
            faults.add(str(entry.labels), cause)
        if entry.focal and folded(entry.focal) not in map(folded, animals):
            faults.add(str(entry.labels), f"focal is {entry.focal}, but its animals are {both}")
    # Names that always come together, as left and right do, are those of places.
    partners: dict[str, set[frozenset[str]]] = defaultdict(set)
    for _, animals in firsts.values():
        for animal in animals:
            partners[animal].add(frozenset(map(folded, animals)))
    shared = [animal for animal, pairs in partners.items() if len(pairs) > 1]
    text = f"The tests take pairs as independent, but these animals are in several: {', '.join(shared)}."
    return [text] if shared else []


def check_labels(loaded: Loaded) -> list[str]:
    """Notes an event table that names another of the cohort's pairs or conditions, as it may be in the wrong row."""
    clashes = []
    for name in ("pair", "condition"):
        known = {folded(getattr(entry.labels, name)) for entry, _ in loaded}
        for entry, record in loaded:
            stated = record.get("labels", {}).get(name, "")
            if stated and folded(stated) in known - {folded(getattr(entry.labels, name))}:
                file = entry.description.events.file
                clashes.append(f"{file} has the {name} {stated}, but is listed as {entry.labels}")
    text = f"The list of sessions is followed where an event table contradicts it: {few(clashes)}."
    return [text] if clashes else []


def check_types(loaded: Loaded, faults: Faults) -> list[str]:
    """Adds a fault for a named type of event that no session has. Notes sessions with only stimulation or only sham."""
    known = sorted({event_type for _, record in loaded for event_type in record["types"]})
    named = {item for entry, _ in loaded for item in entry.description.event_types.items()}
    for key, event_type in sorted(named):
        if folded(event_type) not in map(folded, known):
            faults.add("", unknown(f"event type for {key}", event_type, known))
    lopsided = [
        str(entry.labels)
        for entry, record in loaded
        for protocol in entry.description.stimulation.values()
        if len({folded(protocol.stimulated), folded(protocol.sham)} & set(map(folded, record["types"]))) == 1
    ]
    text = f"Stimulation is not compared in {few(lopsided)}, for want of either it or its sham."
    return [text] if lopsided else []
