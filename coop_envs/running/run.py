"""One training run, as its `run.json` describes it."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from coop_envs import user_code
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_json
from coop_envs.core.manifests import finished_manifest
from coop_envs.core.settings import as_typed
from coop_envs.running.recipes import TaskSettings, completed, find_recipe, opened, resolve
from coop_envs.tasks.registry import find_task, is_built_in
from coop_envs.tasks.task import Task
from coop_envs.user_code.file_reads import edited
from coop_envs.user_code.fingerprint import fingerprint, fingerprint_of_variables

READS = "reads.json"
"""In a checkpoint: the digests of the files that training read, and the numbers of the run's `trial_play`."""


@dataclass(frozen=True)
class Run:
    """One training run: its task, recipe, settings as JSON holds them, seed and folder."""

    task: Task
    recipe: str
    settings: dict[str, Any]
    seed: int
    folder: Path
    objects: dict[str, Any] = field(default_factory=dict)
    """The settings that hold Python objects, which `settings` gives by name alone."""
    code: dict[str, str] = field(default_factory=dict)
    """The digests of those objects and of the task, as they were when the run was planned."""
    working_folder: Path = field(default_factory=Path.cwd)
    """Where the user gave the command. Relative paths in the user's code start there, on any worker."""
    trial_play: dict[str, Any] = field(default_factory=dict)
    """What the user's code gave in a short play before training: its `numbers`, and the `files` that it read."""
    config: Any = None
    """A user's RLlib config, or its pinned `FILE.py:NAME`, whose changes to RLlib's own settings the run takes."""

    @classmethod
    def of(cls, task: Task, recipe: str, settings: TaskSettings, seed: int, folder: Path) -> Self:
        """Plans a run from checked settings."""
        objects = settings.objects()
        return cls(task, recipe, settings.flat(), seed, folder, objects, python_code(task, objects))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Opens a finished run, which may be anyone's. Of its code, only what this user has named too will load."""
        stored = finished_manifest(folder)
        task = stored_task(stored["task"])
        settings = opened(task, stored["settings"], stored["recipe"])
        return cls(task, stored["recipe"], settings, stored["seed"], folder)

    @property
    def finished(self) -> bool:
        return (self.folder / "summary.json").exists()

    @property
    def online(self) -> bool:
        """Whether a population learned as it played. Otherwise PPO trained networks."""
        return self.task.learns_online(self.recipe)

    @property
    def has_python_objects(self) -> bool:
        """Whether some of the user's code came as objects. Unlike a file, those cannot be run anew."""
        return bool(self.code)

    def resolved(self) -> TaskSettings:
        return resolve(self.task, self.settings | self.objects, self.recipe)

    def command(self) -> str:
        """Returns the shell command that repeats this run, without its `--out`."""
        words = ["coop", "train", self.task.key, "--recipe", self.recipe, "--seed", str(self.seed)]
        settings = user_code.as_named(completed(self.task, self.settings, self.recipe))
        replaced = find_recipe(self.task, self.recipe).replaced_by(settings)
        defaults = resolve(self.task, {}, self.recipe).flat()
        names_code = settings.get("method") or settings.get("rules")
        of_code = [name for name in settings if name not in defaults and names_code]
        for name in (name for name in (*defaults, *of_code) if name in settings and name not in replaced):
            if name in of_code or settings[name] != defaults[name]:
                words += ["--set", f"{name}={as_typed(settings[name])}"]
        return shlex.join(words) + ("" if self.config is None else "  # with a user's RLlib config")

    def manifest(self) -> dict[str, Any]:
        """Returns the content of the run's `run.json`, without the package versions."""
        description = {"command": "train", "task": self.task.key, "recipe": self.recipe, "seed": self.seed}
        return description | {"settings": self.settings} | self.code


def python_code(task: Task, objects: dict[str, Any]) -> dict[str, str]:
    """Returns, for a manifest, the digests of the user's code that came as Python objects and not in a file."""
    digests = {
        f"code of {name}": fingerprint(value) + fingerprint_of_variables([value])
        for name, value in objects.items()
    }
    if not (task.source or is_built_in(task)):
        backgrounds = [dict(scenario.background) for scenario in task.scenarios]
        stages = [stage.game for stage in task.stages]
        definition = [task.settings, task.rules, task.players, backgrounds, stages]
        digests["code of the task"] = fingerprint(definition) + fingerprint_of_variables([task])
    return digests


def edited_task_notes(sources: Iterable[Any], task: Task) -> list[str]:
    """Returns a note for each run among the sources that trained in another version of the task's file."""
    notes = []
    for source in sources:
        if task.source and isinstance(source, str | Path) and (Path(source) / "run.json").exists():
            trained = finished_manifest(Path(source))["task"]
            if not user_code.same_content(trained, task.source):
                notes.append(
                    f"{source} trained in {trained}, but plays here in {task.source}, which differs."
                )
            notes += [
                f"{source} trained with another content of {file}." for file in edited_inputs(Path(source))
            ]
    return notes


def edited_inputs(folder: Path) -> list[str]:
    """Returns the files that a training run below `folder` read, and that now have another content."""
    records = (read_json(path)["files"] for path in folder.glob(f"**/iteration_*/{READS}"))
    return edited({entry for record in records for entry in record.items()})


def stored_task(key: str) -> Task:
    """Returns the task that a stored result names. One from a file must have been named by this user too."""
    try:
        return find_task(user_code.disarm(key))
    except user_code.NotNamed as error:
        raise InputError(
            f"{error}. If you trust it, name your copy, with the same content: --task FILE.py:{error.reference.name}"
        ) from None
