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
    """From each session's digests. A file that is listed or copied twice would pass for two recordings."""
    owners: dict[str, str] = {}
    for entry, digests in sessions:
        for key, stream in layers.streams(entry.description.as_json()).items():
            files = [table[name] for table, name in layers.paths(stream, ("file",))]
            content = json.dumps([[digests[file] for file in files], *map(stream.get, PART_OF_A_FILE)])
            name = f"{files[0]} ({key} of {entry.labels})"
            if (first := owners.setdefault(content, name)) != name:
                faults.add(str(entry.labels), f"{files[0]} has the same content as {first}")


def check_animals(loaded: Loaded, faults: Faults) -> list[str]:
    """A pair is the same two animals throughout."""
    firsts: dict[str, tuple[Entry, list[str]]] = {}
    for entry, record in loaded:
        animals = record["animals"]
        first, known = firsts.setdefault(entry.labels.pair, (entry, animals))
        if set(map(folded, animals)) != set(map(folded, known)):
            cause = f"its animals are {' and '.join(animals)}, but those of {first.labels} are {' and '.join(known)}"
            faults.add(str(entry.labels), cause)
        if entry.focal and folded(entry.focal) not in map(folded, animals):
            faults.add(
                str(entry.labels), f"focal is {entry.focal}, but its animals are {' and '.join(animals)}"
            )
    # Names that always come together, as left and right do, are those of places.
    partners: dict[str, set[frozenset[str]]] = defaultdict(set)
    for _, animals in firsts.values():
        for animal in animals:
            partners[animal].add(frozenset(map(folded, animals)))
    shared = [animal for animal, pairs in partners.items() if len(pairs) > 1]
    text = f"The tests take pairs as independent, but these animals are in several: {', '.join(shared)}."
    return [text] if shared else []


def check_labels(loaded: Loaded) -> list[str]:
    """An event table that names another of the cohort's pairs or conditions may be in the wrong row."""
    clashes = []
    for name in ("pair", "condition"):
        known = {folded(getattr(entry.labels, name)) for entry, _ in loaded}
        for entry, record in loaded:
            stated = record.get("labels", {}).get(name, "")
            if stated and folded(stated) in known - {folded(getattr(entry.labels, name))}:
                clashes.append(
                    f"{entry.description.events.file} has the {name} {stated}, but is listed as {entry.labels}"
                )
    text = f"The list of sessions is followed where an event table contradicts it: {few(clashes)}."
    return [text] if clashes else []


def check_types(loaded: Loaded, faults: Faults) -> list[str]:
    """A session may lack drinks or stimulation, but some session must have each type that is named."""
    known = sorted({kind for _, record in loaded for kind in record["types"]})
    named = {item for entry, _ in loaded for item in entry.description.event_types.items()}
    for key, kind in sorted(named):
        if folded(kind) not in map(folded, known):
            faults.add("", unknown(f"event type for {key}", kind, known))
    lopsided = [
        str(entry.labels)
        for entry, record in loaded
        for own in entry.description.stimulation.values()
        if len({folded(own.stimulated), folded(own.sham)} & set(map(folded, record["types"]))) == 1
    ]
    return (
        [f"Stimulation is not compared in {few(lopsided)}, for want of either it or its sham."]
        if lopsided
        else []
    )
