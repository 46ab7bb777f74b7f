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
from coop_studies.store.axes import MAX_RUNS, Axes


@dataclass(frozen=True)
class Point:
    """One combination of a sweep's values. Its `number` names its folder, and stays when the grid grows."""

    number: int
    labels: dict[str, Any]
    """The values that differ over the grid."""
    resolved: TaskSettings

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The point's settings by name, as JSON holds them."""
        flat = self.resolved.flat()
        return without_rllib(flat) if isinstance(self.resolved.training, PopulationTraining) else flat


@dataclass(frozen=True)
class Grid:
    """The checked points of a sweep."""

    task: Task
    recipe: str
    axes: Axes
    """Each axis' labels: numbers in their settings' types, and lists and files as they were typed."""
    points: list[Point]
    fixed: dict[str, Any]
    """The settings that all points share."""
    files: Axes
    """For each axis that names files, its values as they hold from any folder, with their digests."""
    earlier_shapes: list[list[int]]
    """The lengths of the axes before each time that they grew."""

    def manifest(self) -> dict[str, Any]:
        """Returns the grid's entries in `run.json`."""
        optional = {
            "grid_files": self.files,
            "earlier_shapes": self.earlier_shapes,
            "rule_parameters": self.rule_parameters,
        }
        filled = {key: value for key, value in optional.items() if value}
        return {"grid": self.axes, "settings": self.fixed} | filled

    @cached_property
    def rule_parameters(self) -> dict[str, Any]:
        """The value of each parameter of a population's rules that is no axis, or its values if the rules differ."""
        population = self.task.population
        if not (population and self.task.learns_online(self.recipe)):
            return {}
        found: dict[str, set[float]] = {}
        for point in self.points:
            for name, value in population.rule_parameters(point.resolved.players).items():
                if name not in self.axes:
                    found.setdefault(name, set()).add(value)
        return {name: sorted(values) if len(values) > 1 else min(values) for name, values in found.items()}

    def column(self, measure: str) -> str:
        """Returns a measure's column in the tables, which has a prefix if an axis has the same name."""
        return f"measured_{measure}" if measure in self.axes else measure

    def check_against(self, stored: dict[str, Any], out: Path) -> None:
        """Refuses a grid that lacks an axis or a value of the stored one, or has a new axis. Files may have moved."""
        if not (misfits := self.misfits(stored)):
            return
        key = misfits[0]
        if key in stored["grid"] and all(label in self.axes.get(key, ()) for label in stored["grid"][key]):
            raise InputError(
                f"cannot resume {out}: a file in --grid {key} has changed since the sweep began. "
                "Put it back as it was, or use a new folder"
            )
        raise InputError(
            f"cannot resume {out} with other settings: grid was {str(stored['grid'])[:80]} "
            f"and is now {str(self.axes)[:80]}. Give every axis with all its old values, and any new ones"
        )

    def misfits(self, stored: dict[str, Any]) -> list[str]:
        """Returns the axes that only one of the two grids has, or that no longer begin with their stored values."""
        old = stored["grid"] | stored.get("grid_files", {})
        new = self.axes | (self.files if "grid_files" in stored else {})
        return [
            key
            for key in old | new
            if not (key in old and key in new and user_code.same_content(old[key], new[key][: len(old[key])]))
        ]


def make_grid(
    task: Task, typed: Axes, shared: dict[str, Any], recipe: str, seeds: int, stored: dict[str, Any]
) -> Grid:
    """Returns a sweep's grid, after checking the settings of every point.

    `typed` holds the values of each axis, and `shared` the settings of all points. `stored` is the manifest of the
    sweep to resume, or is empty. It supplies whatever is not given again.
    """
    stored_axes = stored.get("grid", {})
    given = typed or stored_axes
    # In the stored order, so that runs keep their numbers.
    axis_labels = {key: given[key] for key in (*stored_axes, *given) if key in given}
    for key in axis_labels:
        if key in shared:
            raise InputError(f"{key} is both on the grid and set to one value")
    values = dict(axis_labels)
    if not typed:
        values |= {key: list(map(_source, files)) for key, files in stored.get("grid_files", {}).items()}
    if not values:
        raise InputError("give at least one --grid KEY=A,B,C")
    count = math.prod(_shape(values)) * seeds
    if count > MAX_RUNS:
        raise InputError(f"this sweep has {count:,} runs, and the limit is {MAX_RUNS:,}")
    points = _points(task, axis_labels, values, stored.get("settings", {}) | shared, recipe)
    if not stored:
        check_effects(task, [*shared, *axis_labels], [(recipe, point.resolved) for point in points])
    axes = {key: list(dict.fromkeys(point.labels[key] for point in points)) for key in axis_labels}
    for key in axis_labels:
        if len(axes[key]) < len(axis_labels[key]):
            raise InputError(f"--grid {key} lists a value twice. Commas part the values: write 0.5, not 0,5")
        if stored_labels := stored_axes.get(key):
            order = _old_ones_first(axes[key], stored_labels)
            axes[key] = [axes[key][index] for index in order]
            values[key] = [values[key][index] for index in order]
    shapes = stored.get("earlier_shapes", [])
    if stored and _shape(stored["grid"]) != _shape(axes):
        shapes = [*shapes, _shape(stored["grid"])]
    points = _in_order(points, axes, shapes)
    files = {}
    for key in axis_labels:
        checked = {point.labels[key]: point.settings[key] for point in points}
        pinned = list(map(_pinned, values[key], checked.values()))
        if user_code.pinned_files(pinned):
            files[key] = pinned
    varying = axes.keys() | find_recipe(task, recipe).replaced_by(axes)
    # With several methods on an axis, their own settings may differ from point to point.
    fixed = {
        name: value
        for name, value in points[0].settings.items()
        if name not in varying
        and ("method" not in axes or all(point.settings.get(name, ...) == value for point in points))
    }
    user_code.check_unchanged([fixed, *(list(map(_source, axis_files)) for axis_files in files.values())])
    return Grid(task, recipe, axes, points, fixed, files, shapes)


def _shape(axes: Axes) -> list[int]:
    return list(map(len, axes.values()))


def _old_ones_first(labels: list[Any], stored: list[Any]) -> list[int]:
    """Returns the indices of `labels` with the stored ones first. If a file has moved, they stay in order."""
    if not all(label in labels for label in stored):
        return list(range(len(labels)))
    old = [labels.index(label) for label in stored]
    return old + [index for index in range(len(labels)) if index not in old]


def _in_order(points: list[Point], axes: Axes, earlier_shapes: list[list[int]]) -> list[Point]:
    """Returns the points in the order of the axes' labels, each with the number that it has always had."""
    by_labels = {tuple(point.labels.values()): point for point in points}
    number_at = point_numbers([*earlier_shapes, _shape(axes)])
    places = zip(itertools.product(*axes.values()), np.ndindex(*_shape(axes)), strict=True)
    return [replace(by_labels[labels], number=number_at[place]) for labels, place in places]


def point_numbers(shapes: list[list[int]]) -> dict[tuple[int, ...], int]:
    """Returns each point's number by its indices on the axes, given each shape that the grid has had in turn.

    A point keeps the number that it had in a smaller grid, since that names its folder.
    """
    places = dict.fromkeys(place for shape in shapes for place in np.ndindex(*shape))
    return {place: number for number, place in enumerate(places)}


def _points(task: Task, axis_labels: Axes, values: Axes, shared: dict[str, Any], recipe: str) -> list[Point]:
    """Returns a point for each combination of the axes' `values`. `axis_labels` has those as the user typed them."""
    points: list[Point] = []
    # A value keeps its first label, though its checked form may depend on another axis, as a node's does on the graph.
    known: dict[tuple[str, str], Any] = {}
    all_texts = itertools.product(*axis_labels.values())
    for texts, combination in zip(all_texts, itertools.product(*values.values()), strict=True):
        chosen = shared | dict(zip(values, combination, strict=True))
        resolved = (resolve_simulated if task.learns_online(recipe) else resolve)(task, chosen, recipe)
        settings = resolved.flat()
        labels = {
            key: known.setdefault(
                (key, repr(text)), text if isinstance(settings[key], list | None) else settings[key]
            )
            for key, text in zip(axis_labels, texts, strict=True)
        }
        points.append(Point(len(points), labels, resolved))
    return points


def _pinned(typed: Any, checked: Any) -> Any:
    """Returns an axis' value for the manifest. A file whose content a setting holds, as `graph` does, gets a digest."""
    holds_rows = isinstance(checked, list) and any(isinstance(entry, list) for entry in checked)
    if holds_rows and isinstance(typed, str | Path):
        digest = loader.digest_of(json.dumps(checked).encode())
        return str(user_code.Reference(Path(typed).resolve(), None, digest))
    return checked


def _source(pinned: Any) -> Any:
    """Returns a manifest's value as a setting takes it: a data file's path loses its digest, and the rest stays."""
    reference = user_code.parse(pinned) if isinstance(pinned, str) else None
    return str(reference.path) if reference and reference.digest and not reference.name else pinned
