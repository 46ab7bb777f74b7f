"""Who plays with whom. Learners are numbered from 0, and pair k is learners 2k and 2k + 1.

Fixed partners are numbered after all the learners. A learner always keeps its own seat, because under
`unilateral` and `unmotivated` the seats differ.
"""

import math

import numpy as np

from coop_envs.compiled import Array
from coop_envs.nose_poke.settings import Training


def pool_seating(settings: Training, episodes: int, rng: np.random.Generator) -> Array:
    """Each of the pool's learners plays `episodes` episodes, and meets all of a kind equally often, within one."""
    pairs, fixed = settings.pool_pairs, len(settings.pool_partners or ())
    with_fixed = settings.fixed_partner_episodes(episodes)
    left, right = 2 * np.arange(pairs), 2 * rng.permutation(pairs) + 1
    rows = [
        np.column_stack([left, np.roll(right, shift)]) for shift in _evenly(pairs, episodes - with_fixed, rng)
    ]
    for learner in range(2 * pairs if with_fixed else 0):
        seats = np.full((with_fixed, 2), learner)
        seats[:, 1 - learner % 2] = 2 * settings.pair_count + _evenly(fixed, with_fixed, rng)
        rows.append(seats)
    return np.concatenate(rows)


def _evenly(choices: int, count: int, rng: np.random.Generator) -> Array:
    return np.array([rng.permutation(choices) for _ in range(math.ceil(count / choices))], int).ravel()[
        :count
    ]
