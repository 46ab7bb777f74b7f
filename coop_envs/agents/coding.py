"""The encoding of a game's observations as a network's inputs, and the decoding of its outputs as actions."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Discrete

from coop_envs.core.arrays import Array


@dataclass(frozen=True)
class Inputs:
    """The encoding of observations: a `Discrete` is one-hot, and a `Box` is flattened and shrunk into [-1, 1]."""

    size: int
    one_hot: bool = False
    scale: list[float] | None = None
    """The factor by which each input is multiplied, or None if all are 1."""

    @classmethod
    def of(cls, space: Any) -> Self:
        """Returns the encoding for an observation space. Unbounded numbers keep their size."""
        if isinstance(space, Discrete):
            return cls(int(space.n), one_hot=True)
        bounds = np.abs(np.array([space.low, space.high], float)).max(axis=0).ravel()
        # Some spaces stand for "no bound" with the largest float.
        scale = 1 / np.where((bounds > 1) & (bounds < 1e30), bounds, 1)
        return cls(math.prod(space.shape), scale=scale.tolist() if (scale != 1).any() else None)

    def encode(self, observations: Array) -> Array:
        """Returns a float32 row of network inputs for each observation."""
        if self.one_hot:
            rows = np.zeros((len(observations), self.size), np.float32)
            rows[np.arange(len(rows)), observations] = 1
            return rows
        rows = np.ascontiguousarray(observations, np.float32).reshape(len(observations), -1)
        return rows if self.scale is None else rows * np.array(self.scale, np.float32)


@dataclass(frozen=True)
class Outputs:
    """A policy's outputs: logits for a `Discrete`, and for a `Box` a Gaussian in which -1 and 1 are the bounds."""

    size: int
    """The width of the policy head."""
    low: list[float] | None = None
    high: list[float] | None = None

    @classmethod
    def of(cls, space: Any) -> Self:
        if isinstance(space, Discrete):
            return cls(int(space.n))
        return cls(space.low.size, space.low.tolist(), space.high.tolist())

    @property
    def continuous(self) -> bool:
        return self.low is not None

    def sample(self, outputs: Array, rng: np.random.Generator) -> Array:
        """Samples once from each row of logits, or of means and log deviations. `actions` rescales the draws."""
        if not self.continuous:  # the Gumbel-max trick
            return np.asarray((outputs + rng.gumbel(size=outputs.shape)).argmax(axis=1))
        means, log_deviations = np.split(outputs, 2, axis=1)
        return np.asarray(means + np.exp(log_deviations) * rng.standard_normal(means.shape), np.float32)

    def actions(self, draws: Array) -> Array:
        """Returns draws as actions. For a `Box` it maps [-1, 1] to the bounds and clips, as RLlib does."""
        if not self.continuous:
            return draws
        low, high = np.array([self.low, self.high], np.float32)
        return np.asarray(np.clip(low + (draws + 1) * (high - low) / 2, low, high))
