"""Earlier copies of the agents, as a kind of pool."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.game.seating import balanced_draws
from coop_envs.learning.plan import Plan

Weights = dict[str, dict[str, Array]]
"""The networks' tensors, by the name of the module and then of the tensor."""
COPIES_PER_ITERATION = 2
"""How many of the stored copies play in an iteration. Each costs a forward pass at every step."""


def seat_past_selves(
    plan: Plan, seating: Array, kept: Sequence[Weights], first_index: int, rng: np.random.Generator
) -> tuple[Array, list[tuple[str, dict[str, Array]]]]:
    """In a share of the episodes among learners, one stays and the others give way to their earlier copies.

    Returns the seating, and for each player from `first_index` on, its module's name and its weights.
    """
    agents = plan.agents
    among_learners = np.flatnonzero((seating < len(agents)).all(axis=1))
    count = min(max(round(plan.training.past_self_share * len(among_learners)), 1), len(among_learners))
    episodes = rng.choice(among_learners, count, replace=False)
    drawn = rng.choice(len(kept), min(COPIES_PER_ITERATION, len(kept)), replace=False)
    seats = seating.shape[1]
    stays = np.arange(seats) == balanced_draws(seats, count, rng)[:, None]
    earlier = first_index + len(agents) * balanced_draws(len(drawn), count, rng)[:, None] + seating[episodes]
    seating = seating.copy()
    seating[episodes] = np.where(stays, seating[episodes], earlier)
    return seating, [(name, kept[index][name]) for index in drawn for name in agents]


def earlier_module(module: Any, weights: dict[str, Array]) -> Any:
    """Returns a copy of the module with these weights."""
    earlier = copy.deepcopy(module)
    earlier.set_state(weights)
    return earlier
