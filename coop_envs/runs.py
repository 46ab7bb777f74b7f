"""One training run, as its `run.json` describes it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from coop_envs.errors import InputError
from coop_envs.files import read_json
from coop_envs.settings import TaskSettings, resolve


@dataclass(frozen=True)
class Run:
    task: str
    recipe: str
    settings: dict[str, Any]
    seed: int
    folder: Path

    @classmethod
    def load(cls, folder: Path) -> Self:
        """A finished run."""
        stored = read_json(folder / "run.json")
        if stored.get("command") != "train" or "seeds" in stored:
            raise InputError(f"{folder} is not one training run. Name the folder of a single seed")
        run = cls(stored["task"], stored["recipe"], stored["settings"], stored["seed"], folder)
        if not run.finished:
            raise InputError(f"the run in {folder} has not finished. Finish it with coop train --resume")
        return run

    @property
    def finished(self) -> bool:
        return (self.folder / "summary.json").exists()

    def resolved(self) -> TaskSettings[Any, Any, Any]:
        return resolve(self.task, self.settings, self.recipe)

    def manifest(self) -> dict[str, Any]:
        own = {"task": self.task, "recipe": self.recipe, "seed": self.seed, "settings": self.settings}
        return {"command": "train", **own}
