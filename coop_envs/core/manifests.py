"""Reads the `run.json` that describes a folder of results."""

from pathlib import Path
from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.core.files import read_json


def finished_manifest(folder: Path) -> dict[str, Any]:
    """Returns the `run.json` of one finished training run, and refuses any other folder."""
    stored = read_json(folder / "run.json")
    if stored.get("command") not in ("train", "sweep"):
        raise InputError(f"{folder} is from coop {stored.get('command')}, and is no run. Name a file in it")
    if (
        stored["command"] == "sweep"
        or "seeds" in stored
        or not {"task", "recipe", "settings", "seed"} <= set(stored)
    ):
        raise InputError(f"{folder} is not one training run. Name the folder of a single seed")
    if not (folder / "summary.json").exists():
        raise InputError(f"the run in {folder} has not finished. Finish it with coop train --resume")
    return stored
