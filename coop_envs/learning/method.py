"""The interface through which a method, ours or a user's, changes what PPO learns from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array


@dataclass(frozen=True)
class Batch:
    """One iteration's play, of all seats. Its arrays are indexed [episode, step, seat]."""

    rewards: Array
    """The game's rewards. They are 0 after an episode's end."""
    first_steps: Array
    """For each episode, the number of steps that it had played before. It is 0 unless these are fragments."""
    iteration: int = 0
    decayed: float = 0
    """The share of the learning rate's decay that has passed."""

    @classmethod
    def of(cls, rewards: Array) -> "Batch":
        """Returns the batch of whole episodes with these rewards, as if in a run's first iteration."""
        return cls(rewards, np.zeros(len(rewards), int))


class Method:
    """Changes what PPO learns from. Each run makes its own, and its checkpoints save the attributes."""

    def __init__(self, **settings: Any) -> None:
        vars(self).update(settings)
        self._last_sums: dict[str, Array] = {}

    def rewards(self, batch: Batch) -> Array:
        """Returns the rewards to learn from, in the shape of the game's."""
        return batch.rewards

    def advantages(self, batch: Batch, advantages: Array) -> Array:
        """Returns the advantages for PPO to follow, in the shape of its own."""
        return advantages

    def running_sums(self, batch: Batch, values: Array, decay: float, name: str = "") -> Array:
        """Returns `sum = decay * sum + value` at each step of each episode, also across fragments.

        Call it once in each iteration for each `name`.
        """
        last = self._last_sums.get(name, ())
        before = np.where(batch.first_steps[:, None] > 0, last, 0) if len(last) == len(values) else 0
        sums = running_sums(values, decay, before)
        self._last_sums[name] = sums[:, -1]
        return sums


def running_sums(values: Array, decay: float, before: Array | float = 0) -> Array:
    """Returns running sums along the steps of an array [episode, step, seat], which shrink by `decay` at each step."""
    sums = np.array(values, float)
    for step in range(sums.shape[1] if decay else 0):
        sums[:, step] += decay * (sums[:, step - 1] if step else before)
    return sums
