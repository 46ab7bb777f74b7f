"""The runs in a folder of seeds, a sweep or a comparison, grouped by their settings."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs.core.errors import InputError
from coop_envs.core.files import read_json, read_tensors
from coop_envs.core.settings import as_typed
from coop_envs.user_code.references import parse, same_content
from coop_studies.store.extensions import latest_manifest
from coop_studies.store.grids import point_numbers
from coop_studies.store.migrations import with_digests

_OF_ONE_RUN = ("seed", "settings", "versions", "resumed_with")


def seed_groups(folder: Path) -> dict[str, dict[int, Path]]:
    """Returns the folder of each planned run, begun or not, by its group's label and seed. Other folders give none."""
    stored = read_json(latest_manifest(folder)) if (folder / "run.json").exists() else {}
    if "seeds" not in stored or stored.get("command") not in ("train", "sweep", "compare"):
        runs = by_seed(path.parent for path in _begun(folder))
        return {str(folder): runs} if runs else {}
    if stored.get("command") == "compare":
        absent = left_out(folder)
        places = {name: folder / name for name in stored["methods"] if name not in absent}
        if not places:
            raise InputError(
                f"{folder} does not hold the policies of {', '.join(absent)}. "
                "To score them in other scenarios or episodes, use coop compare --resume"
            )
    elif stored.get("command") == "sweep":
        places = _points(folder, stored)
    else:
        places = {str(folder): folder}
    if not any(map(_begun, places.values())):
        return {}
    seeds = range(stored["seed"], stored["seed"] + stored["seeds"])
    return {label: {seed: place / f"seed_{seed}" for seed in seeds} for label, place in places.items()}


def left_out(folder: Path) -> list[str]:
    """Returns the methods of a comparison that are in no group, because its folder does not hold their policies."""
    stored = read_json(latest_manifest(folder)) if (folder / "run.json").exists() else {}
    absent = []
    for name, entry in stored["methods"].items() if stored.get("command") == "compare" else ():
        from_config = (folder / name).glob("seed_*/agents/agent_*") if "source" in entry else ()
        has_own_module = any("module" in read_tensors(path)[1] for path in from_config)
        if has_own_module or "settings" not in entry:
            absent.append(name)
    return absent


def _begun(place: Path) -> list[Path]:
    """Returns the manifests of the seeds that have begun in a folder."""
    return sorted(place.glob("seed_*/run.json"))


def by_seed(folders: Iterable[Path]) -> dict[int, Path]:
    """Returns, by seed, the runs that a user has gathered. Refuses runs that differ in anything else."""
    runs: dict[int, Path] = {}
    first: dict[str, Any] = {}
    for folder in folders:
        stored = read_json(folder / "run.json")
        entries = {name: value for name, value in stored.items() if name not in _OF_ONE_RUN}
        entries |= with_digests(stored["settings"])
        first = first or entries
        names = [name for name in first | entries if not same_content(first.get(name), entries.get(name))]
        if names:
            raise InputError(
                f"{next(iter(runs.values()))} and {folder} differ in {names[0]}, so they are not seeds of "
                "one method. Give each method a folder of its own"
            )
        if stored["seed"] in runs:
            raise InputError(f"{runs[stored['seed']]} and {folder} both have the seed {stored['seed']}")
        runs[stored["seed"]] = folder
    return dict(sorted(runs.items()))


def _points(folder: Path, stored: dict[str, Any]) -> dict[str, Path]:
    """Returns the folder of each point of a stored sweep by its label, with numbers rising along each axis."""
    grid = stored["grid"]
    shape = list(map(len, grid.values()))
    numbers = point_numbers([*stored.get("earlier_shapes", ()), shape])
    orders = [_rising(values) for values in grid.values()]
    varying = [name for name, values in grid.items() if len(values) > 1] or list(grid)
    points = {}
    for ranks in np.ndindex(*shape):
        place = tuple(order[rank] for order, rank in zip(orders, ranks, strict=True))
        point = folder / f"setting_{numbers[place]}"
        planned = {name: grid[name][index] for name, index in zip(grid, place, strict=True)}
        settings = read_json(begun[0])["settings"] if (begun := _begun(point)) else planned
        points[", ".join(f"{name}={_without_digests(settings[name])}" for name in varying)] = point
    without_folders = {re.sub(r"[^=+]*/", "", label): point for label, point in points.items()}
    return without_folders if len(without_folders) == len(points) else points


def _rising(values: list[Any]) -> list[int]:
    """Returns the indices that sort an axis of numbers. Any other axis keeps its order."""
    indices = list(range(len(values)))
    are_numbers = all(isinstance(value, int | float) for value in values)
    return sorted(indices, key=values.__getitem__) if are_numbers else indices


def _without_digests(value: object) -> str:
    """Returns a setting's value as a user types it, without the digests of its files."""
    entries = value if isinstance(value, list) else [value]
    return "+".join(
        str(parse(entry)._replace(digest=None)) if isinstance(entry, str) else as_typed(entry)
        for entry in entries
    )
