"""The replicator equation under a tournament's payoffs, followed until it settles or is seen to oscillate."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coop_analysis import evolution
from coop_envs.core.arrays import Array
from coop_studies.measuring.selection import payoff_range
from coop_studies.measuring.tournament import Payoffs

HORIZONS = (100, 300, 1000, 3000, 10_000)
"""The lengths of time that are tried in turn, in units of one over the range of the payoffs."""
SETTLED = 1e-5
"""An orbit has settled if no policy, however rare, earns more than the mean by this share of the payoffs' range."""
LEAST_TURNS = 4
LEAST_SWING = 0.001
"""An orbit oscillates if, in the last two thirds of the time, a share turns that often and spans this much."""


@dataclass(frozen=True)
class Orbits:
    """Orbits under the estimated payoffs. `settled` and `oscillating` have a truth value for each."""

    times: Array
    shares: Array
    """Indexed [time, orbit, policy]."""
    settled: Array
    oscillating: Array


def has_orbits(payoffs: Payoffs) -> bool:
    """Whether every group that a mixed population forms has been played."""
    return payoffs.seats == 2 or bool(payoffs.groups)


def follow(payoffs: Payoffs, starts: Array, points: int = 200) -> Orbits:
    """Follows `starts[orbit, policy]`, which hold every policy, to the first horizon at which all fates are clear.

    The orbits are sampled at `points` evenly spaced times, and at some early ones.
    """
    fitness, pace = _fitness(payoffs, slice(1)), payoff_range(payoffs)
    for horizon in HORIZONS:
        # The early times are for a logarithmic axis, and the even ones for cycles.
        times = np.union1d(np.geomspace(0.1, horizon, 120)[:-1], np.linspace(0, horizon, points)) / pace
        shares = evolution.orbits(fitness, starts, times, tolerance=1e-7)
        earned = fitness(shares[-1])
        settled = earned.max(axis=1) - (shares[-1] * earned).sum(axis=1) <= SETTLED * pace
        late = shares[times > times[-1] / 3]
        turns = np.count_nonzero(np.diff(np.diff(late, axis=0) > 0, axis=0), axis=0)
        oscillating = ((turns >= LEAST_TURNS) & (np.ptp(late, axis=0) > LEAST_SWING)).any(axis=1) & ~settled
        if (settled | oscillating).all():
            break
    return Orbits(times, shares, settled, oscillating)


def resampled(payoffs: Payoffs, orbit: Orbits) -> Array:
    """Returns the shares of a single orbit under every draw of the payoffs, indexed [draw, time, policy]."""
    starts = np.repeat(orbit.shares[0], len(payoffs.table), axis=0)
    return evolution.orbits(_fitness(payoffs, slice(None)), starts, orbit.times, tolerance=1e-7).swapaxes(
        0, 1
    )


def _fitness(payoffs: Payoffs, draws: slice) -> Callable[[Array], Array]:
    """Returns the function from `shares[orbit, policy]` to mean payoffs, under one draw or one for each orbit."""
    if payoffs.seats == 2:
        matrices = payoffs.table[draws, :, :, 0]
        return lambda shares: np.asarray((matrices @ shares[..., None])[..., 0])
    earned = np.stack(list(payoffs.groups.values()), axis=1)[draws]
    counts = np.array(list(payoffs.groups))
    # A policy's mean payoff weights each group by its chance, and by the seats that the policy has in it.
    ways = np.array(
        [math.factorial(payoffs.seats) // math.prod(map(math.factorial, row)) for row in counts], float
    )
    weighted = earned * ways[:, None] * counts / payoffs.seats

    def fitness(shares: Array) -> Array:
        log_shares = np.log(np.maximum(shares, 1e-300))
        log_chances = (log_shares @ counts.T)[..., None] - log_shares[:, None]
        return np.asarray((np.exp(log_chances) * weighted).sum(axis=1))

    return fitness
