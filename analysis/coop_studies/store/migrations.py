"""Brings the output folders of earlier releases to today's form, so that no other code needs to know theirs.

A manifest, or `run.json`, is brought up to date in memory as it is read, so reading a folder never writes to it.
Only `rename_jobs` writes, in a folder that is being resumed. `coop_envs.migrations` handles single files, and
`coop_training.moved_names` the classes that older checkpoints name.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from coop_envs.agents.catalogue import SUFFIX
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_json
from coop_envs.core.settings import as_typed
from coop_envs.game.players import Player
from coop_envs.population.settings import without_rllib
from coop_envs.running.recipes import added_settings, completed, find_recipe, resolve
from coop_envs.tasks.registry import find_task
from coop_envs.tasks.task import Task
from coop_envs.user_code.references import pin, same_content
from coop_studies.store.extensions import latest_manifest
from coop_studies.store.grids import Grid
from coop_studies.store.job_files import job_name, job_path

RETIRED_KEYS = ("began_with", "added_settings")
"""Keys of a manifest that only earlier releases wrote."""


def up_to_date(stored: dict[str, Any], task_key: str) -> dict[str, Any]:
    """Returns a manifest of this task in which each setting that was added since has its old behaviour."""
    if stored["command"] in ("train", "exploit"):
        return stored | {"settings": completed(task_key, with_digests(stored["settings"]), stored["recipe"])}
    if stored["command"] == "sweep":
        return stored | {"settings": _shared_settings(find_task(task_key), stored)}
    if stored["command"] == "compare":
        methods = {
            name: method | {"settings": completed(task_key, method["settings"], method["recipe"])}
            for name, method in stored["methods"].items()
            if "settings" in method  # ready policies have none
        }
        # Release 0.2.0 scored each seed in episodes of its own, and its comparisons keep those scores.
        return {"same_luck": False} | stored | {"methods": stored["methods"] | methods}
    return stored


def _shared_settings(task: Task, sweep: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings that all points of a stored sweep share, with those that were added since."""
    recipe = find_recipe(task, sweep["recipe"])
    varying = sweep["grid"].keys() | (recipe.replaced_by(sweep["grid"]) - sweep["settings"].keys())
    settings = completed(task, with_digests(sweep["settings"]), recipe.name)
    shared = {name: value for name, value in settings.items() if name not in varying}
    return without_rllib(shared) if recipe.online else shared


def with_digests(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns stored settings with a digest for each of a pool's agent files, which release 0.1.0 named by path."""
    return settings | {
        name: [
            pin(entry) if entry.endswith(SUFFIX) and Path(entry).is_file() else entry
            for entry in settings[name]
        ]
        for name in ("pool_from", "pool_partners")
        if settings.get(name)
    }


def first_versions(stored: dict[str, Any]) -> dict[str, str]:
    """Returns the package versions that a manifest's work began with. Release 0.2.0 called itself 0.1.0."""
    versions = dict(stored.get("versions", {}))
    if versions.get("coop-envs") == "0.1.0":
        versions["coop-envs"] = "0.1.0 or 0.2.0"
    return versions


def add_shared_seats(players: Iterable[Player], settings: Mapping[str, Any]) -> None:
    """Notes on each network that a run's focal seats shared which seats those were, as release 0.2.0 did not."""
    for player in players:
        if settings.get("scenario") and settings.get("focal") and player.notes.get("shared") == "true":
            player.notes = {"seats": as_typed(settings["focal"]), **player.notes}


def study_recipes(stored: dict[str, Any], folder: Path, task: Task) -> dict[str, dict[str, Any]]:
    """Returns the settings of each of the task's recipes, as they were when the study in `folder` began.

    `stored` is the manifest of `coop reproduce`, and is empty for a study that begins now.
    """
    recipes = {name: resolve(task, {}, name).flat() for name in task.recipe_names}
    if not stored:
        return recipes
    if "recipes" in stored:
        begun = stored["recipes"].get(task.name, {})
        return recipes | {name: completed(task, begun[name], name) for name in begun if name in recipes}
    # Earlier releases stored no values, but at most the names of the `Added` settings that they had.
    known = stored.get("added_settings", {}).get(task.name, ())
    for name, settings in recipes.items():
        before = completed(task, {}, name)
        settings |= {
            setting: before[setting] for setting in added_settings(task, name) if setting not in known
        }
    if (first_run := folder / "runs/cooperative_0/run.json").exists():  # Nose-poke's follows its recipe.
        run = read_json(first_run)
        recipes[run["recipe"]] = completed(task, run["settings"], run["recipe"])
    return recipes


def outdated_jobs(out: Path, grid: Grid, jobs: Mapping[str, dict[str, Any]]) -> dict[str, str]:
    """Returns today's name for each finished job of a sweep that is stored under another name.

    A job is named by its settings, so its name changes when a setting is added or a file that it names has moved.
    `jobs` holds the arguments of each of the sweep's jobs, by today's name.
    """
    found = {path.stem for path in out.glob("jobs/*.safetensors")}
    unclaimed = found - jobs.keys()
    if not unclaimed:
        return {}
    manifests = [read_json(path) for path in dict.fromkeys([out / "run.json", latest_manifest(out)])]
    # Release 0.2.0 renamed no jobs, and kept the settings by which it named them under `began_with`.
    pasts = [*manifests, *(manifest["began_with"] for manifest in manifests if "began_with" in manifest)]
    new_names = {}
    for name in jobs.keys() - found:
        for settings in _earlier_settings(grid, jobs[name]["settings"], pasts):
            if (old_name := job_name("outcome", jobs[name] | {"settings": settings})) in unclaimed:
                new_names[old_name] = name
    # Release 0.1.0 kept no digests of a grid's files. Only its jobs' names show that one was edited.
    latest = manifests[-1]
    if grid.files and "grid_files" not in latest and unclaimed - new_names.keys():
        seeds = range(latest["seed"], latest["seed"] + latest["seeds"])
        if any(jobs[name]["seed"] in seeds for name in jobs.keys() - found - set(new_names.values())):
            raise InputError(
                f"cannot resume {out}: a file on its grid has changed or moved since the sweep began. "
                "Put it back as it was, or use a new folder"
            )
    return new_names


def _earlier_settings(
    grid: Grid, settings: dict[str, Any], pasts: Sequence[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    """Yields each form that a grid point's `settings` may have had under one of the sweep's earlier manifests."""
    # A manifest does not list the settings whose place an axis takes, so any of the added ones may have been absent.
    replaced = find_recipe(grid.task, grid.recipe).replaced_by(grid.axes)
    added = replaced.intersection(added_settings(grid.task, grid.recipe))
    absences = [names for count in range(len(added) + 1) for names in itertools.combinations(added, count)]
    for past, absent in itertools.product(pasts, absences):
        earlier = {name: settings[name] for name in {*grid.axes, *replaced.difference(absent)}}
        for axis, files in past.get("grid_files", {}).items():
            # No file fits a value that was added since, or a graph, which the settings hold as its edges.
            fitting = (file for file in files if same_content(file, settings[axis]))
            earlier[axis] = next(fitting, settings[axis])
        yield earlier | past["settings"]


def rename_jobs(out: Path, new_names: Mapping[str, str]) -> None:
    """Renames a sweep's job files, before its manifest is replaced. After a kill, the next resume renames the rest."""
    for old_name, name in new_names.items():
        if job_path(out, old_name).exists():  # Another command may have renamed it meanwhile.
            job_path(out, old_name).replace(job_path(out, name))
