"""A sweep's grid: its points, and what its `run.json` keeps so that it resumes with the same ones."""

import itertools
import json
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs import user_code
from coop_envs.core.errors import InputError
from coop_envs.population.settings import PopulationTraining, without_rllib
from coop_envs.running.recipes import TaskSettings, check_effects, find_recipe, resolve
from coop_envs.running.simulation import resolve_simulated
from coop_envs.tasks.task import Task
from coop_envs.user_code import loader
from coop_studies.store.axes import MAX_RUNS


@dataclass(frozen=True)
class Point:
    number: int
    labels: dict[str, Any]
    """The values that differ over the grid."""
    resolved: TaskSettings

    @cached_property
    def settings(self) -> dict[str, Any]:
        flat = self.resolved.flat()
        return without_rllib(flat) if isinstance(self.resolved.training, PopulationTraining) else flat


@dataclass(frozen=True)
class Grid:
    task: Task
    recipe: str
    axes: dict[str, list[Any]]
    """Each axis' labels: numbers in their settings' types, and lists and files as they were typed."""
    points: list[Point]
    fixed: dict[str, Any]
    """The settings that all points share."""
    files: dict[str, list[Any]]
    """For each axis that names files, its values as they hold from any folder, with their digests."""
    earlier_shapes: list[list[int]]
    """The lengths of the axes before each time that they grew."""

    def manifest(self) -> dict[str, Any]:
        optional = {"grid_files": self.files, "earlier_shapes": self.earlier_shapes}
        own = {"grid": self.axes, "settings": self.fixed}
        return own | {name: value for name, value in optional.items() if value}

    def column(self, measure: str) -> str:
        """In the tables. A measure may have the name of an axis, as `tft_share` has, and then gives way."""
        return f"measured_{measure}" if measure in self.axes else measure

    def check_against(self, stored: dict[str, Any], out: Path) -> None:
        """Refuses a grid that lacks an axis or a value of the stored one, or has a new axis. Files may have moved."""
        if self.holds(stored):
            return
        key = self._misfits(stored)[0]
        if key in stored["grid"] and all(label in self.axes.get(key, ()) for label in stored["grid"][key]):
            raise InputError(
                f"cannot resume {out}: a file in --grid {key} has changed since the sweep began. "
                "Put it back as it was, or use a new folder"
            )
        raise InputError(
            f"cannot resume {out} with other settings: grid was {str(stored['grid'])[:80]} "
            f"and is now {str(self.axes)[:80]}. Give every axis with all its old values, and any new ones"
        )

    def holds(self, stored: dict[str, Any]) -> bool:
        """Whether it has all of the stored grid's points."""
        return not self._misfits(stored)

    def _misfits(self, stored: dict[str, Any]) -> list[str]:
        old = stored["grid"] | stored.get("grid_files", {})
        new = self.axes | (self.files if "grid_files" in stored else {})
        return [
            key
            for key in old | new
            if not (key in old and key in new and user_code.same_content(old[key], new[key][: len(old[key])]))
        ]


def make_grid(
    task: Task,
    typed: dict[str, list[Any]],
    given: dict[str, Any],
    recipe: str,
    seeds: int,
    stored: dict[str, Any],
) -> Grid:
    """Checks every point before any runs.

    Args:
        task: Whose settings these are.
        typed: The values of each axis. With no axes, they are the stored ones.
        given: The settings that all points share.
        recipe: The settings to start from.
        seeds: How many runs each point has.
        stored: The `run.json` of the sweep to resume, or nothing.
    """
    shown = typed or stored.get("grid", {})
    # In the stored order, so that runs keep their numbers.
    shown = {key: shown[key] for key in (*stored.get("grid", ()), *shown) if key in shown}
    for key in shown:
        if key in given:
            raise InputError(f"{key} is both on the grid and set to one value")
    values = dict(shown)
    if not typed:
        values |= {key: list(map(_source, files)) for key, files in stored.get("grid_files", {}).items()}
    points = _points(task, shown, values, stored.get("settings", {}) | given, recipe, seeds)
    if not stored:
        check_effects(task, [*given, *shown], [(recipe, point.resolved) for point in points])
    axes = {key: list(dict.fromkeys(point.labels[key] for point in points)) for key in shown}
    for key in shown:
        if len(axes[key]) < len(shown[key]):
            raise InputError(f"--grid {key} lists a value twice. Commas part the values: write 0.5, not 0,5")
        if stored_labels := stored.get("grid", {}).get(key):
            order = _old_ones_first(axes[key], stored_labels)
            axes[key] = [axes[key][index] for index in order]
            values[key] = [values[key][index] for index in order]
    points = _in_order(points, axes)
    files = {}
    for key in shown:
        checked = {point.labels[key]: point.settings[key] for point in points}
        pinned = list(map(_pinned, values[key], checked.values()))
        if user_code.pinned_files(pinned):
            files[key] = pinned
    varying = axes.keys() | find_recipe(task, recipe).replaced_by(axes)
    fixed = {name: value for name, value in points[0].settings.items() if name not in varying}
    user_code.check_unchanged([fixed, *(list(map(_source, own)) for own in files.values())])
    shapes = stored.get("earlier_shapes", [])
    if stored and _shape(stored["grid"]) != _shape(axes):
        shapes = [*shapes, _shape(stored["grid"])]
    points = _numbered(points, [*shapes, _shape(axes)])
    return Grid(task, recipe, axes, points, fixed, files, shapes)


def _shape(axes: dict[str, list[Any]]) -> list[int]:
    return list(map(len, axes.values()))


def _old_ones_first(labels: list[Any], stored: list[Any]) -> list[int]:
    """The order in which the stored values keep their places. Moved files have new labels, and stay as given."""
    if not all(label in labels for label in stored):
        return list(range(len(labels)))
    old = [labels.index(label) for label in stored]
    return old + [index for index in range(len(labels)) if index not in old]


def _in_order(points: list[Point], axes: dict[str, list[Any]]) -> list[Point]:
    by_labels = {tuple(point.labels.values()): point for point in points}
    return [by_labels[labels] for labels in itertools.product(*axes.values())]


def point_numbers(shapes: list[list[int]]) -> dict[tuple[int, ...], int]:
    """By its place in the grid. A point keeps the number that it had in a smaller one, which names its folder."""
    places = dict.fromkeys(place for shape in shapes for place in np.ndindex(*shape))
    return {place: number for number, place in enumerate(places)}


def _numbered(points: list[Point], shapes: list[list[int]]) -> list[Point]:
    number_at = point_numbers(shapes)
    return [
        replace(point, number=number_at[place])
        for point, place in zip(points, np.ndindex(*shapes[-1]), strict=True)
    ]


def _points(
    task: Task,
    shown: dict[str, list[Any]],
    values: dict[str, list[Any]],
    given: dict[str, Any],
    recipe: str,
    seeds: int,
) -> list[Point]:
    if not values:
        raise InputError("give at least one --grid KEY=A,B,C")
    count = math.prod(map(len, values.values())) * seeds
    if count > MAX_RUNS:
        raise InputError(f"this sweep has {count:,} runs, and the limit is {MAX_RUNS:,}")
    points: list[Point] = []
    for texts, own in zip(
        itertools.product(*shown.values()), itertools.product(*values.values()), strict=True
    ):
        chosen = given | dict(zip(values, own, strict=True))
        resolved = (resolve_simulated if task.learns_online(recipe) else resolve)(task, chosen, recipe)
        settings = resolved.flat()
        labels = {
            key: text if isinstance(settings[key], list | None) else settings[key]
            for key, text in zip(shown, texts, strict=True)
        }
        points.append(Point(len(points), labels, resolved))
    return points


def _pinned(typed: Any, checked: Any) -> Any:
    """A setting that keeps a file's content in place of its name, as `graph` does, is pinned by that content."""
    if (
        isinstance(checked, list)
        and any(isinstance(part, list) for part in checked)
        and isinstance(typed, str | Path)
    ):
        digest = loader.digest_of(json.dumps(checked).encode())
        return str(user_code.Reference(Path(typed).resolve(), None, digest))
    return checked


def _source(pinned: Any) -> Any:
    """Undoes `_pinned`."""
    reference = user_code.parse(pinned) if isinstance(pinned, str) else None
    return str(reference.path) if reference and reference.digest and not reference.name else pinned
