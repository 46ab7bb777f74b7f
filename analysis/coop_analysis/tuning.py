"""Single units that follow a variable, and the "hold" and "proceed" units of Jiang et al."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coop_analysis.errors import NotEnoughData
from coop_analysis.segments import Array, checked_bounds, checked_signals
from coop_analysis.shifts import draw_shifts, shifted_products, significance

FEWEST_SAMPLES = 50


@dataclass(frozen=True)
class Tuning:
    """Each unit's statistic and its significance. Where `tested` is False the unit never varies, and both are void."""

    value: Array
    sign: Array
    """+1 or -1 where the value lies outside the central 95% of its null distribution, and otherwise 0."""
    tested: Array

    @property
    def fraction(self) -> float:
        """The significant share of all units, silent ones included."""
        return float(np.mean(self.sign != 0))


def correlate(
    activity: ArrayLike,
    variable: ArrayLike,
    bounds: ArrayLike | None = None,
    shuffles: int = 500,
    seed: int = 0,
) -> Tuning:
    """Returns each unit's Pearson correlation with a variable, and its significance against circular shifts.

    Args:
        activity: The units' activity, indexed [time, unit].
        variable: One value for each time.
        bounds: The samples at which episodes meet, from 0 to the number of samples. Shifts stay within an episode.
        shuffles: The number of shifts in the null distribution.
        seed: The seed of the shifts.
    """
    y = checked_signals("activity", activity)
    x, edges = checked_signals("variable", np.ravel(variable), len(y)), checked_bounds(bounds, len(y))
    tested = np.ptp(y, axis=0) > 0
    if len(y) < FEWEST_SAMPLES:
        raise NotEnoughData(f"{len(y)} samples are fewer than {FEWEST_SAMPLES}")
    if not np.ptp(x) or not tested.any():
        raise NotEnoughData("no unit's activity varies" if np.ptp(x) else "the variable never varies")
    x, y = (x - x.mean()) / (x.std() * len(x)), y - y.mean(axis=0)
    y *= tested / np.where(tested, y.std(axis=0), 1)
    null = shifted_products(x, y, edges, draw_shifts(edges, shuffles, np.random.default_rng(seed)))[:, 0]
    observed = x[:, 0] @ y
    return Tuning(observed, significance(observed, null), tested)


@dataclass(frozen=True)
class DecisionUnits:
    """The units' tuning to the agent's and the partner's distances from their ports, and the classes it gives."""

    own: Tuning
    partner: Tuning
    difference: Tuning
    """The tuning to the partner's distance minus the agent's."""
    hold: Array
    """Units that are active when the agent is near its port and the partner is far, the strongest first."""
    proceed: Array
    """Units whose activity falls with both distances, the strongest first."""

    @property
    def positive_proceed(self) -> Array:
        """The other reading of `proceed`: units whose activity rises with both distances, the strongest first."""
        return _ranked((self.own.sign > 0) & (self.partner.sign > 0), self.own.value + self.partner.value)

    @property
    def hold_only(self) -> Array:
        """The other reading of `hold`: those of its units that are not in `proceed`, the strongest first."""
        return np.asarray(self.hold[~np.isin(self.hold, self.proceed)])

    @property
    def non_significant(self) -> Array:
        """Units that follow neither distance nor their difference, with those that never fire."""
        return np.flatnonzero((self.own.sign == 0) & (self.partner.sign == 0) & (self.difference.sign == 0))


def decision_units(
    activity: ArrayLike,
    own_distance: ArrayLike,
    partner_distance: ArrayLike,
    bounds: ArrayLike | None = None,
    shuffles: int = 500,
    seed: int = 0,
) -> DecisionUnits:
    """Returns the "hold" and "proceed" units, which correlate with the two agents' distances from their ports.

    Args:
        own_distance, partner_distance: The agent's and its partner's distance from the poke port at each time.
        activity, bounds, shuffles, seed: These are as for `correlate`.
    """
    lead = np.asarray(partner_distance, float) - np.asarray(own_distance, float)
    variables = own_distance, partner_distance, lead
    agent, partner, difference = (correlate(activity, values, bounds, shuffles, seed) for values in variables)
    hold = _ranked(difference.sign > 0, difference.value)
    proceed = _ranked((agent.sign < 0) & (partner.sign < 0), -agent.value - partner.value)
    return DecisionUnits(agent, partner, difference, hold, proceed)


def _ranked(chosen: Array, strength: Array) -> Array:
    """Returns the indices of the units that the mask `chosen` marks, the strongest first."""
    units = np.flatnonzero(chosen)
    return units[np.argsort(-strength[units], kind="stable")]
