"""What the algorithm asks of a runner, and what it gets back."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import tree

from coop_envs.core.arrays import Array
from coop_envs.game.players import Player
from coop_envs.learning.batch import Steps
from coop_envs.scoring.rollout import Totals
from coop_training.ppo.learning.sequences import Batch

Arrays = TypeVar("Arrays", Batch, Array)


class SamplingRequest(NamedTuple):
    """The episodes that one runner is asked to play."""

    game: Any
    seating: Array
    """Who plays in each [episode, seat], as an index into the modules, then the `fixed` and then the `past` players."""
    steps: int
    """The most steps to play."""
    fixed: Sequence[Player] = ()
    past: Sequence[tuple[str, dict[str, Array]]] = ()
    """The earlier copies of the agents, each as its module's name and its weights."""
    terminal_end: bool = False
    """Whether no value follows a truncated episode's last step either."""
    keeps_states: bool = False
    first_episode: int | None = None
    """Where this share starts in the iteration's episodes, if a method's hook needs each step's place."""
    keeps_steps: bool = False
    """Whether a user's method may ask for every seat's actions, observations and events."""

    def places(self, episode: Any, seat: Any, steps: int) -> Array:
        """Returns the flat index into the iteration's array [episode, step, seat] for each step of these seats."""
        shape = (self.steps, self.seating.shape[1])
        first = (np.asarray(episode) + self.first_episode) * shape[0] * shape[1] + seat
        return np.asarray(first[..., None] + np.arange(steps) * shape[1])


class Sample(NamedTuple):
    """The episodes that were played."""

    data: Any
    """Each module's columns, or RLlib's episodes."""
    seating: Array
    totals: Totals
    env_steps: int
    rewards: Array
    """Every seat's rewards, indexed [episode, step, seat]. They are 0 after an episode's end."""
    first_steps: Array
    """How many steps each episode had played before."""
    states: Array | None = None
    """For central critics, the game's global states, indexed [episode, step]."""
    past: Sequence[Batch] = ()
    """The rewards and values of the agents' earlier copies, which a hook on the advantages needs."""
    altered: bool = False
    """Whether a wrapper or a connector changed what the modules saw or did."""
    steps: Sequence[Steps] = ()
    """For a user's method, what happened in the episodes, in their order."""


def joined_samples(samples: Sequence[Sample], agents: Sequence[str]) -> Sample:
    """Returns the episodes of several samples as one sample, in their order."""
    data: Any
    if isinstance(samples[0].data, list):
        data = [episode for sample in samples for episode in sample.data]
    else:
        parts = {name: [sample.data[name] for sample in samples if name in sample.data] for name in agents}
        data = {name: joined(columns) for name, columns in parts.items() if columns}
    return Sample(
        data,
        np.concatenate([sample.seating for sample in samples]),
        {name: np.concatenate([sample.totals[name] for sample in samples]) for name in samples[0].totals},
        sum(sample.env_steps for sample in samples),
        joined([sample.rewards for sample in samples]),
        np.concatenate([sample.first_steps for sample in samples]),
        None if samples[0].states is None else joined([sample.states for sample in samples]),  # type: ignore[type-var]
        [columns for sample in samples for columns in sample.past],
        any(sample.altered for sample in samples),
        [steps for sample in samples for steps in sample.steps],
    )


def joined(by_runner: Sequence[Arrays]) -> Arrays:
    """Concatenates several runners' columns [episode, step], with zeros after the ends of the shorter episodes."""
    if len(by_runner) == 1:
        return by_runner[0]
    columns: Arrays = tree.map_structure(_padded_together, *by_runner)
    return columns


def _padded_together(*arrays: Array) -> Array:
    longest = max(array.shape[1] for array in arrays)
    if all(array.shape[1] == longest for array in arrays):
        return np.concatenate(arrays)
    widths = [[(0, 0), (0, longest - array.shape[1]), *[(0, 0)] * (array.ndim - 2)] for array in arrays]
    return np.concatenate([np.pad(array, padding) for array, padding in zip(arrays, widths, strict=True)])
