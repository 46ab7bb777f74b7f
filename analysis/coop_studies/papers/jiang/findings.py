"""What the claims are measured on: the results of a study's pairs, or of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from coop_envs.core.arrays import Array

Pair = Mapping[str, Array]


def column(pairs: Sequence[Pair], name: str) -> Array:
    """Returns the named measure of each pair, and NaN for a pair that had too little data."""
    return np.array([float(pair.get(name, np.nan)) for pair in pairs])


@dataclass(frozen=True)
class Findings:
    """What a study measured of its nose-poke agents. Indexing it by a group's name gives that group's pairs."""

    groups: Mapping[str, Sequence[Pair]]
    """The measures of each pair, by group, such as `cooperative`, `independent` or `blind`."""
    cross_play: Array = field(default_factory=lambda: np.zeros((0, 0)))
    """The returns of the cooperative pairs' agents, indexed [agent, partner]. Pair n has agents 2n and 2n + 1."""
    pool_with_strangers: Array = field(default_factory=lambda: np.zeros(0))
    """The mean return of each pair of the pool beside agents that it never met."""

    def __getitem__(self, group: str) -> Sequence[Pair]:
        return self.groups.get(group, [])

    @property
    def own_partner(self) -> Array:
        """The return of each pair's first agent beside the partner that it trained with."""
        return self.cross_play.diagonal(1)[::2]

    @property
    def with_strangers(self) -> Array:
        """Each agent's mean return beside the agents of all other pairs, indexed [pair, seat]."""
        pair = np.arange(len(self.cross_play)) // 2
        strangers = pair[:, None] != pair
        return np.asarray((self.cross_play * strangers).sum(axis=1) / strangers.sum(axis=1)).reshape(-1, 2)

    @property
    def waiting_by_agent(self) -> Array:
        """How fast the gap closes before correct pokes while each agent is ahead, indexed [pair, seat]."""
        return np.column_stack([column(self["cooperative"], f"waiting_correct_agent_{s}") for s in (0, 1)])
