"""Brings agent files and saved populations of earlier releases to today's form, in memory, as they are read.

A setting that a stored result lacks takes the value of its `Added` mark. Output folders are brought up to date by
`coop_studies.store.migrations`.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.batched_game import Spaces
from coop_envs.tasks.registry import built_in_tasks, find_task


def first_agent_spaces(path: Path, weights: dict[str, Array], notes: dict[str, str]) -> Spaces:
    """Returns the spaces of an agent file of release 0.1.0, and adds the agent's seat to its metadata, `notes`.

    Those files are all of nose-poke. Their metadata gives the arena's size, and their names give their seats.
    """
    task = find_task(built_in_tasks()[0])
    layout = task.settings.layout
    if not weights or not all(notes.get(name, "").isdecimal() for name in layout):
        raise InputError(f"its metadata does not give the {' and '.join(layout)} of its game")
    spaces = task.rules.spaces(task.settings(**{name: notes[name] for name in layout}))
    if numbered := re.fullmatch(r"agent_(\d+)", path.stem):
        notes.setdefault("seat", str(int(numbered[1]) % spaces.seats))
    return spaces


def lattice_state(
    stored: Mapping[str, Array], fresh_state: Callable[[], dict[str, Array]]
) -> dict[str, Array]:
    """Returns a lattice's stored state with today's arrays. `fresh_state` gives that of a new, like lattice."""
    if "tft" in stored:  # Release 0.1.0 had two rules, and its own names for their arrays.
        old_names = {"modes": "tft", "table_0": "q", "paid": "payoffs"}
        renamed = {name: np.asarray(stored.get(old, ())) for name, old in old_names.items()}
        stored = {**fresh_state(), **stored, **renamed}
    return {"last_observations": np.asarray(stored.get("observations", ())), **stored}
