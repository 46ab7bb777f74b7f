"""The encoding of a game's observations as a network's inputs, and the decoding of its outputs as actions."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete

from coop_envs.core.arrays import Array
from coop_envs.game.spaces import ACTION_MASK

FORBIDDEN = -1e9
"""The logit of an action that the mask forbids. With minus infinity, the entropy would be NaN."""


@dataclass(frozen=True)
class Inputs:
    """The encoding of observations as rows, which hold first codes and then numbers.

    A `MultiDiscrete` gives codes, whose embeddings the first layer sums. A `Discrete` becomes one-hot numbers, and a
    `Box` is flattened and shrunk into [-1, 1]. A `Dict` joins the codes and the numbers of its parts.
    """

    size: int
    """How many numbers a row holds."""
    one_hot: bool = False
    scale: list[float] | None = None
    """The factor by which each number is multiplied, or None if all are 1."""
    codes: list[int] | None = None
    """How many values each code of a row can take."""
    parts: "dict[str, Inputs] | None" = None

    @classmethod
    def of(cls, space: Any) -> Self:
        """Returns the encoding for an observation space. Unbounded numbers keep their size."""
        if isinstance(space, Dict):
            parts: dict[str, Inputs] = {name: cls.of(part) for name, part in space.items()}
            codes = [count for part in parts.values() for count in part.codes or ()]
            return cls(sum(part.size for part in parts.values()), codes=codes or None, parts=parts)
        if isinstance(space, Discrete):
            return cls(int(space.n), one_hot=True)
        if isinstance(space, MultiDiscrete):
            return cls(0, codes=space.nvec.ravel().tolist())
        if isinstance(space, MultiBinary):
            return cls(math.prod(space.shape))
        bounds = np.abs(np.array([space.low, space.high], float)).max(axis=0).ravel()
        # Some spaces stand for "no bound" with the largest float.
        scale = 1 / np.where((bounds > 1) & (bounds < 1e30), bounds, 1)
        return cls(math.prod(space.shape), scale=scale.tolist() if (scale != 1).any() else None)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        parts = {name: Inputs.from_json(part) for name, part in (fields.pop("parts", None) or {}).items()}
        return cls(**fields, parts=parts or None)

    @property
    def entries(self) -> int:
        """How many codes a row holds."""
        return len(self.codes or ())

    @property
    def embeddings(self) -> int:
        """How many embeddings the codes need. Code 0 has none, since the layer's bias can stand for it."""
        return sum(self.codes or ()) - self.entries

    @property
    def has_mask(self) -> bool:
        return ACTION_MASK in (self.parts or ())

    @property
    def keys_in_order(self) -> list[str]:
        """A `Dict`'s keys in the order in which a row holds their parts."""
        parts = self.parts or {}
        return sorted(parts, key=lambda key: not parts[key].codes)

    def unscaled(self) -> "Inputs":
        """Returns the encoding without its factors, which is the same for all spaces that a network can read."""
        parts = self.parts and {name: part.unscaled() for name, part in self.parts.items()}
        return replace(self, scale=None, parts=parts)

    def encode(self, observations: Array) -> Array:
        """Returns a row of network inputs for each observation: as float32, or as it is if it holds codes alone."""
        if self.parts:
            encoded = [self.parts[key].encode(observations[key]) for key in self.keys_in_order]
            return np.hstack(encoded, dtype=np.float32)
        if self.one_hot:
            rows = np.zeros((len(observations), self.size), np.float32)
            rows[np.arange(len(rows)), observations] = 1
            return rows
        rows = np.ascontiguousarray(observations, None if self.codes else np.float32)
        rows = rows.reshape(len(observations), -1)
        return rows if self.scale is None else rows * np.array(self.scale, np.float32)


def masked(logits: Array, observations: Any) -> Array:
    """Returns the logits with those of the actions that the observations' `action_mask` forbids made impossible."""
    return np.where(observations[ACTION_MASK], logits, np.float32(FORBIDDEN))


@dataclass(frozen=True)
class Outputs:
    """A policy's outputs: logits for discrete actions, and for a `Box` a Gaussian in which -1 and 1 are the bounds."""

    size: int
    """The width of the policy head."""
    low: list[float] | None = None
    high: list[float] | None = None
    choices: list[int] | None = None
    """For a `MultiDiscrete`, how many values each part can take. The parts' logits lie end to end."""

    @classmethod
    def of(cls, space: Any) -> Self:
        if isinstance(space, Discrete):
            return cls(int(space.n))
        if isinstance(space, MultiDiscrete):
            return cls(int(space.nvec.sum()), choices=space.nvec.tolist())
        return cls(space.low.size, space.low.tolist(), space.high.tolist())

    @property
    def continuous(self) -> bool:
        return self.low is not None

    def sample(self, outputs: Array, rng: np.random.Generator) -> Array:
        """Samples once from each row of logits, or of means and log deviations. `actions` rescales the draws."""
        if self.continuous:
            means, log_deviations = np.split(outputs, 2, axis=1)
            return np.asarray(means + np.exp(log_deviations) * rng.standard_normal(means.shape), np.float32)
        # The Gumbel-max trick, with the draws of `rng.gumbel` but vectorised logarithms.
        scores = outputs - np.log(-np.log(1 - rng.random(outputs.shape)))
        if self.choices is None:
            return np.asarray(scores.argmax(axis=1))
        parts = np.split(scores, np.cumsum(self.choices[:-1], dtype=int), axis=1)
        return np.column_stack([part.argmax(axis=1) for part in parts])

    def actions(self, draws: Array) -> Array:
        """Returns draws as actions. For a `Box` it maps [-1, 1] to the bounds and clips, as RLlib does."""
        if not self.continuous:
            return draws
        low, high = np.array([self.low, self.high], np.float32)
        return np.asarray(np.clip(low + (draws + 1) * (high - low) / 2, low, high))
