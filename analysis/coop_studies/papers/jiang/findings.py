"""What the claims are measured on: the results of a study's pairs, or of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from coop_envs.core.arrays import Array

Pair = Mapping[str, Array]


def column(pairs: Sequence[Pair], name: str) -> Array:
    """One number for each pair, and NaN for a pair that had too little data."""
    return np.array([float(pair.get(name, np.nan)) for pair in pairs])


@dataclass(frozen=True)
class Findings:
    groups: Mapping[str, Sequence[Pair]]
    """One result for each pair of each group."""
    cross_play: Array = field(default_factory=lambda: np.zeros((0, 0)))
    """The returns of the cooperative pairs' agents, indexed [agent, partner]. Pair n has agents 2n and 2n + 1."""
    pool_with_strangers: Array = field(default_factory=lambda: np.zeros(0))
    """For each pair of the pool."""

    def __getitem__(self, group: str) -> Sequence[Pair]:
        return self.groups.get(group, [])

    @property
    def own_partner(self) -> Array:
        """Each pair's return."""
        return self.cross_play.diagonal(1)[::2]

    @property
    def with_strangers(self) -> Array:
        """Each agent's mean return beside the agents of all other pairs, indexed [pair, seat]."""
        pair = np.arange(len(self.cross_play)) // 2
        strangers = pair[:, None] != pair
        return np.asarray((self.cross_play * strangers).sum(axis=1) / strangers.sum(axis=1)).reshape(-1, 2)

    @property
    def waiting_by_agent(self) -> Array:
        """Before correct pokes, indexed [pair, seat]."""
        return np.column_stack([column(self["cooperative"], f"waiting_correct_agent_{s}") for s in (0, 1)])
