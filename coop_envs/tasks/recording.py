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
from coop_envs.tasks.registry import TASKS

if TYPE_CHECKING:
    from coop_envs.tasks.task import Task

KIND = " recording"
RESERVED_NAMES = ("episode", "step", "agent", "activity", "value", "action", "reward", "played", "game")
"""The arrays and columns that a recording has in any game."""


class Recording:
    """Arrays indexed [episode, step, agent], which are also its attributes.

    A step holds what the agent faced (the game's `snapshot`), what it computed from that (`activity` and
    `value`), its `action`, and what the action brought (`reward` and the events). `value` is NaN for a player
    that gives none. If episodes ended early, `played` marks their real steps.
    """

    def __init__(
        self, task: "Task", game: Any, arrays: Mapping[str, Array], units: Sequence[int] | None = None
    ) -> None:
        self.task = task
        self.game = game
        self._arrays = dict(arrays)
        self.units = list(units or [self.activity.shape[-1]] * self.activity.shape[2])
        """How many of the columns of `activity` each agent has. The rest are 0."""

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_") or name not in self._arrays:
            raise AttributeError(f"this recording has no {name}")
        return self._arrays[name]

    def arrays(self) -> dict[str, Array]:
        return dict(self._arrays)

    @property
    def _real_steps(self) -> Array:
        """Indexed [episode, step]."""
        return self.played[..., 0] if "played" in self._arrays else np.ones(self.reward.shape[:2], bool)

    @property
    def bounds(self) -> Array:
        """Where the episodes begin and end when they are laid end to end, as `flat` lays them."""
        return np.concatenate([[0], self._real_steps.sum(axis=1).cumsum()])

    def flat(self, name: str) -> Array:
        """An array indexed [time, agent], as the analyses take it."""
        # An event may share its name with a method, such as `save`.
        array: Array = self._arrays[name] if name in self._arrays else getattr(self, name)
        return (
            array[self._real_steps]
            if "played" in self._arrays
            else array.reshape(self.bounds[-1], *array.shape[2:])
        )

    def save(self, path: str | Path) -> None:
        notes = {"kind": self.task.name + KIND, "game": json.dumps(self.game.as_json()), "units": self.units}
        write_tensors(Path(path), self._arrays, notes)

    @staticmethod
    def load(path: str | Path) -> "Recording":
        """A recording of any registered task."""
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
        """The name of an array whose values no game could have given."""
        for name, array in self._arrays.items():
            if np.isinf(array).any() or (name != "value" and np.isnan(array).any()):
                return name
        return None

    def to_matlab(self, path: str | Path) -> None:
        """A .mat file of the same arrays. Everything still counts from 0."""
        from scipy.io import savemat

        game = {name: "none" if value is None else value for name, value in self.game.as_json().items()}
        buffer = io.BytesIO()
        savemat(buffer, {**self._arrays, "game": game, "format_version": FORMAT_VERSION}, do_compression=True)
        write_atomically(Path(path), buffer.getvalue())

    def to_table(self, activity: bool = False) -> Any:
        """A pandas table with one row for each episode, step and agent, and with `activity` a column for each unit."""
        import pandas as pd

        shape = self.reward.shape
        columns: dict[str, Array] = dict(zip(("episode", "step", "agent"), np.indices(shape), strict=True))
        for name, array in self._arrays.items():
            if array.ndim == 3:
                columns[name] = array
            elif name != "activity":
                parts = np.moveaxis(array.reshape(*shape, -1), -1, 0)
                columns |= {self.column_name(name, index): part for index, part in enumerate(parts)}
        columns.pop("played", None)
        if activity:
            columns |= {f"unit_{unit}": part for unit, part in enumerate(np.moveaxis(self.activity, -1, 0))}
        return pd.DataFrame({name: array[self._real_steps].ravel() for name, array in columns.items()})

    def column_name(self, array: str, index: int) -> str:
        """In `to_table`, for one number of an array that has several at each step."""
        return f"{array}_{index}"


def _check_arrays(path: str | Path, task: "Task", game: GameSettings, arrays: Mapping[str, Array]) -> None:
    batch = task.rules(game, 1, 0)
    axes = {name: array.ndim + 1 for name, array in batch.snapshot().items()}
    axes |= {"activity": 4, "action": batch.no_actions().ndim + 1}
    axes |= dict.fromkeys(("value", "reward", *batch.event_names), 3)
    episodes, steps, *_ = (*np.shape(arrays.get("reward", ())), 0, 0)
    shape = (episodes, steps if "played" in arrays else game.max_cycles, batch.seats)
    for name, count in axes.items():
        if name not in arrays or (arrays[name].shape[:3], arrays[name].ndim) != (shape, count):
            raise InputError(
                f"{path} lacks {name} for {shape[1]} steps of {batch.seats} agents in each episode"
            )
