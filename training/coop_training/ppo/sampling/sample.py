"""What the algorithm asks of a runner, and what it gets back."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import tree

from coop_envs.core.arrays import Array
from coop_envs.game.players import Player
from coop_envs.scoring.rollout import Totals
from coop_training.ppo.learning.sequences import Batch

Arrays = TypeVar("Arrays", Batch, Array)
MAX_GROWTH = 8
"""A round has at most this many times the episodes of the iteration's earlier rounds."""


class Order(NamedTuple):
    """One runner's share of an iteration."""

    game: Any
    seating: Array
    """Indices into the modules, then the `fixed` players, and then the `past` selves."""
    fixed: Sequence[Player] = ()
    past: Sequence[tuple[str, dict[str, Array]]] = ()
    """Each one's module, and its earlier weights."""
    terminal_end: bool = False
    """Whether no value follows a truncated episode's last step either."""
    first_episode: int | None = None
    """Where this share starts in the iteration's episodes, if a hook on the advantages needs each step's place."""

    def places(self, episode: Any, seat: Any, steps: int) -> Array:
        """Indices into the iteration's [episode, step, seat] laid flat, indexed [episode, step]."""
        shape = (self.game.max_cycles, self.seating.shape[1])
        first = (np.asarray(episode) + self.first_episode) * shape[0] * shape[1] + seat
        return np.asarray(first[..., None] + np.arange(steps) * shape[1])


class Sample(NamedTuple):
    data: Any
    """Each module's columns, or RLlib's episodes."""
    seating: Array
    totals: Totals
    env_steps: int
    rewards: Array
    """Every seat's rewards, indexed [episode, step, seat]. They are 0 after an episode's end."""
    past: Sequence[Batch] = ()
    """For a hook on the advantages: the past selves' rewards and values."""
    altered: bool = False
    """Whether a wrapper or a connector changed what the modules saw or did."""


def further_episodes(episodes: int, steps: int, batch_size: int, max_cycles: int) -> int:
    """Returns how many episodes to play next, after `episodes` gave only `steps` of a batch's steps.

    A few episodes say little about the mean length. So this errs on the short side, and the batch overshoots little.
    """
    long_mean = min(steps / episodes * (1 + 2 / math.sqrt(episodes)), max_cycles)
    return min(math.ceil((batch_size - steps) / long_mean), MAX_GROWTH * episodes)


def joined_samples(parts: Sequence[Sample], agents: Sequence[str]) -> Sample:
    """Returns the episodes of several samples as one sample, in their order."""
    data: Any
    if isinstance(parts[0].data, list):
        data = [episode for part in parts for episode in part.data]
    else:
        by_module = {name: [part.data[name] for part in parts if name in part.data] for name in agents}
        data = {name: joined(columns) for name, columns in by_module.items() if columns}
    return Sample(
        data,
        np.concatenate([part.seating for part in parts]),
        {name: np.concatenate([part.totals[name] for part in parts]) for name in parts[0].totals},
        sum(part.env_steps for part in parts),
        joined([part.rewards for part in parts]),
        [columns for part in parts for columns in part.past],
        any(part.altered for part in parts),
    )


def joined(parts: Sequence[Arrays]) -> Arrays:
    """Columns from several runners, whose longest episodes may differ."""
    if len(parts) == 1:
        return parts[0]
    columns: Arrays = tree.map_structure(_padded_together, *parts)
    return columns


def _padded_together(*arrays: Array) -> Array:
    longest = max(array.shape[1] for array in arrays)
    widths = [[(0, 0), (0, longest - array.shape[1]), *[(0, 0)] * (array.ndim - 2)] for array in arrays]
    return np.concatenate([np.pad(array, own) for array, own in zip(arrays, widths, strict=True)])
