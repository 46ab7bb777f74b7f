"""Recordings: all that the players saw, did and computed, step by step."""

import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.files import FORMAT_VERSION, read_tensors, write_atomically, write_tensors
from coop_envs.core.settings import GameSettings, from_stored
from coop_envs.game.spaces import split_records
from coop_envs.tasks.registry import TASKS

if TYPE_CHECKING:
    from coop_envs.tasks.task import Task

KIND = " recording"
RESERVED_NAMES = ("episode", "step", "agent", "activity", "value", "action", "reward", "played", "game")
"""The names of the arrays and columns that a recording has in any game, which no event may take."""


class Recording:
    """Recorded episodes, as arrays indexed [episode, step, agent] that are also its attributes. `record` makes one.

    A step holds the state that the agent met (the game's `snapshot`), what it computed from that (`activity` and
    `value`), its `action`, and what the action brought (`reward` and the events). `value` is NaN for a player
    that gives none. If episodes ended early, `played` marks their real steps. A `Dict` observation is kept as
    one array for each key, `observation_KEY`.

    Args:
        task: The task that was played.
        game: The game's settings.
        arrays: The recorded arrays, by name.
        units: How many columns of `activity` each agent fills. The rest are 0. By default, each fills all.
    """

    def __init__(
        self, task: "Task", game: Any, arrays: Mapping[str, Array], units: Sequence[int] | None = None
    ) -> None:
        self.task = task
        self.game = game
        self._arrays = dict(arrays)
        self.units = list(units or [self.activity.shape[-1]] * self.activity.shape[2])

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_") or name not in self._arrays:
            raise AttributeError(f"this recording has no {name}")
        return self._arrays[name]

    def arrays(self) -> dict[str, Array]:
        """Returns all the recorded arrays, by name."""
        return dict(self._arrays)

    @property
    def _real_steps(self) -> Array:
        """Whether each [episode, step] was played, and is not padding after an early end."""
        return self.played[..., 0] if "played" in self._arrays else np.ones(self.reward.shape[:2], bool)

    @property
    def bounds(self) -> Array:
        """The times at which the episodes begin, and the last one ends, in the arrays that `flat` returns."""
        return np.concatenate([[0], self._real_steps.sum(axis=1).cumsum()])

    def flat(self, name: str) -> Array:
        """Returns the named array with its episodes laid end to end, indexed [time, agent], for the analyses."""
        # An event may share its name with a method, such as `save`.
        array: Array = self._arrays[name] if name in self._arrays else getattr(self, name)
        if "played" in self._arrays:
            return array[self._real_steps]
        return array.reshape(self.bounds[-1], *array.shape[2:])

    def save(self, path: str | Path) -> None:
        """Writes the recording to a safetensors file at `path`, which `Recording.load` reads."""
        notes = {"kind": self.task.name + KIND, "game": json.dumps(self.game.as_json()), "units": self.units}
        write_tensors(Path(path), self._arrays, notes)

    @staticmethod
    def load(path: str | Path) -> "Recording":
        """Returns the recording that `save` wrote to `path`. Its task must be registered."""
        arrays, notes = read_tensors(Path(path))
        name = notes.get("kind", "").removesuffix(KIND)
        if not notes.get("kind", "").endswith(KIND) or "game" not in notes:
            raise InputError(f"{path} is not a recording")
        if name not in TASKS:
            raise InputError(f"{path} is a recording of {name}, which is no registered task")
        task = TASKS[name]
        game = from_stored(task.settings, notes["game"])
        _check_arrays(path, task, game, arrays)
        recording = task.recording(task, game, arrays, json.loads(notes.get("units", "null")))
        if impossible := recording.impossible():
            raise InputError(f"{path} holds impossible values in {impossible}")
        return recording

    def impossible(self) -> str | None:
        """Returns the name of an array whose values no game could have given, or None if there is none."""
        for name, array in self._arrays.items():
            if np.isinf(array).any() or (name != "value" and np.isnan(array).any()):
                return name
        return None

    def to_matlab(self, path: str | Path) -> None:
        """Writes the arrays and the game's settings to a .mat file at `path`. Indices still count from 0."""
        from scipy.io import savemat

        game = {name: "none" if value is None else value for name, value in self.game.as_json().items()}
        buffer = io.BytesIO()
        savemat(buffer, {**self._arrays, "game": game, "format_version": FORMAT_VERSION}, do_compression=True)
        write_atomically(Path(path), buffer.getvalue())

    def to_table(self, activity: bool = False) -> Any:
        """Returns a DataFrame with a row for each episode, step and agent, and with `activity` a column per unit."""
        import pandas as pd

        shape = self.reward.shape
        columns: dict[str, Array] = dict(zip(("episode", "step", "agent"), np.indices(shape), strict=True))
        for name, array in self._arrays.items():
            if array.ndim == 3:
                columns[name] = array
            elif name != "activity":
                components = np.moveaxis(array.reshape(*shape, -1), -1, 0)
                columns |= {self.column_name(name, i): values for i, values in enumerate(components)}
        columns.pop("played", None)
        if activity:
            columns |= {f"unit_{unit}": self.activity[..., unit] for unit in range(self.activity.shape[-1])}
        return pd.DataFrame({name: array[self._real_steps].ravel() for name, array in columns.items()})

    def column_name(self, array: str, index: int) -> str:
        """Returns the name of the `to_table` column for one component of an array that holds vectors."""
        return f"{array}_{index}"


def _check_arrays(path: str | Path, task: "Task", game: GameSettings, arrays: Mapping[str, Array]) -> None:
    """Refuses a file that lacks one of the arrays that this game's recordings have, or holds it in another shape."""
    batch = task.rules(game, 1, 0)
    axes = {name: array.ndim + 1 for name, array in split_records(batch.snapshot()).items()}
    axes |= {"activity": 4, "action": batch.no_actions().ndim + 1}
    axes |= dict.fromkeys(("value", "reward", *batch.event_names), 3)
    episodes, steps, *_ = (*np.shape(arrays.get("reward", ())), 0, 0)
    shape = (episodes, steps if "played" in arrays else game.max_cycles, batch.seats)
    for name, count in axes.items():
        if name not in arrays or (arrays[name].shape[:3], arrays[name].ndim) != (shape, count):
            wanted = f"{shape[1]} steps of {batch.seats} agents"
            raise InputError(f"{path} lacks {name} for {wanted} in each episode")
