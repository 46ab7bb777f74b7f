"""How much of a population's variance belongs to each group of predictors alone."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from coop_analysis.errors import DataError, NotEnoughData
from coop_analysis.segments import Array, checked_bounds, checked_signals
from coop_analysis.shifts import ALPHA, check_shuffles, draw_shifts, shifted_products, upper_tail

SAMPLES_PER_PREDICTOR = 10


@dataclass(frozen=True)
class UniqueVariance:
    """The fractions of the activity's whole variance that groups of predictors explain."""

    total: float
    """The fraction that all predictors explain together."""
    unique: dict[str, float]
    """The fraction that is lost, on average, when one group is shifted in time."""
    chance: float
    """The fraction that is explained, on average, when all groups are shifted."""
    shifts: dict[str, Array] = field(repr=False)
    """The shifts of each group, indexed [shuffle, segment]."""
    p: float
    """The one-sided p of the total, against the shifts of all groups."""

    @property
    def shares(self) -> dict[str, float | None]:
        """Each group's unique variance over the total minus chance, as in Jiang et al.'s Figs. 4P and 4Q.

        They are None unless the total is above chance, as they would divide noise by noise.
        """
        above = self.total - self.chance
        is_significant = self.p <= ALPHA and above > 0
        return {name: unique / above if is_significant else None for name, unique in self.unique.items()}


def unique_variance(
    activity: ArrayLike,
    predictors: Mapping[str, ArrayLike],
    bounds: ArrayLike | None = None,
    shuffles: int = 1000,
    seed: int = 0,
) -> UniqueVariance:
    """Returns the fractions of the activity's variance that groups of predictors explain, together and each alone.

    This is Jiang et al.'s PLSR analysis. With as many components as the predictors have dimensions, PLSR explains
    what least squares does. That needs only the predictors' products with the activity, so no shuffle is fitted anew.

    Args:
        activity: The units' activity, indexed [time, unit].
        predictors: Each group's values under its name, indexed [time] or [time, predictor].
        bounds: The samples at which episodes meet, from 0 to the number of samples. Shifts stay within an episode.
        shuffles: The number of circular shifts in each null distribution.
        seed: The seed of the shifts.
    """
    y = checked_signals("activity", activity)
    edges, rng = checked_bounds(bounds, len(y)), np.random.default_rng(seed)
    if not predictors:
        raise DataError("predictors must name at least one group")
    groups = {name: _basis(name, checked_signals(name, x, len(y))) for name, x in predictors.items()}
    if len(y) < SAMPLES_PER_PREDICTOR * sum(x.shape[1] for x in groups.values()):
        raise NotEnoughData(f"{len(y)} samples are fewer than {SAMPLES_PER_PREDICTOR} for each predictor")
    y = y[:, np.ptp(y, axis=0) > 0]
    if not y.size:
        raise NotEnoughData("no unit's activity varies")
    y -= y.mean(axis=0)
    shifts = {name: draw_shifts(edges, shuffles, rng) for name in groups}
    moved = {name: shifted_products(x, y, edges, shifts[name]) for name, x in groups.items()}
    still = {name: (x.T @ y)[None] for name, x in groups.items()}
    squares = np.vdot(y, y)

    def explained(*names: str) -> Array:
        """Returns the fraction that is explained in each shuffle, with the groups of these names shifted."""
        count = shuffles if names else 1
        lags = {name: shifts[name][:count] * (name in names) for name in groups}
        blocks = {(name, name): np.tile(np.eye(x.shape[1]), (count, 1, 1)) for name, x in groups.items()}
        for a, b in itertools.combinations(groups, 2):
            blocks[a, b] = shifted_products(groups[a], groups[b], edges, lags[a] - lags[b])
            blocks[b, a] = blocks[a, b].mT
        gram = np.block([[blocks[a, b] for b in groups] for a in groups])
        by_group = [moved[name] if name in names else still[name].repeat(count, 0) for name in groups]
        products = np.concatenate(by_group, axis=1)
        inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)
        return np.asarray((inverse * (products @ products.mT)).sum(axis=(1, 2)) / squares)

    total = float(explained()[0])
    unique = {name: total - float(explained(name).mean()) for name in groups}
    null = explained(*groups)
    return UniqueVariance(total, unique, float(null.mean()), shifts, float(upper_tail(total, null)))


def unique_variance_in_samples(
    activity: Array, samples: Array, predictors: Mapping[str, Array], shuffles: int = 1000, seed: int = 0
) -> UniqueVariance:
    """Returns `unique_variance` of `activity[samples]`, such as the seconds before each poke.

    The `predictors` are given at the samples alone. Chance and p come from shifting the whole activity, and only then
    taking the samples. A shift of the joined pieces would cut slow noise at their edges, and so lower chance.
    """
    result = unique_variance(activity[samples], predictors, None, shuffles, seed)
    basis = linalg.orth(np.hstack([_basis(name, checked_signals(name, x)) for name, x in predictors.items()]))
    # Column 0 projects onto the samples' mean, and the others onto the predictors. All are 0 outside the samples.
    weights = np.zeros((len(activity), 1 + basis.shape[1]))
    weights[samples] = np.column_stack([np.full(len(samples), len(samples) ** -0.5), basis])
    whole = np.array([0, len(activity)])
    shifts = draw_shifts(whole, shuffles, np.random.default_rng(seed))
    projections = np.square(shifted_products(weights, activity, whole, shifts)).sum(axis=2)
    powers = np.square(activity).sum(axis=1, keepdims=True)
    squares = shifted_products(np.square(weights[:, :1]) * len(samples), powers, whole, shifts)[:, 0, 0]
    # For each shift, the explained sum of squares over the centred one.
    null = projections[:, 1:].sum(axis=1) / np.maximum(squares - projections[:, 0], 1e-9)
    return replace(result, chance=float(null.mean()), p=float(upper_tail(result.total, null)))


def unrelated_unique_variance(
    activity: Array, samples: Array, predictors: Mapping[str, Array], shuffles: int = 20, seed: int = 0
) -> dict[str, float]:
    """Returns the unique variances that `activity[samples]` has on average if it follows none of the predictors.

    They are near 0, but not at it where the groups go with each other or the samples are short pieces. Over many
    animals, a test would find that. So this shifts the whole activity, and only then takes the samples.
    """
    rng = np.random.default_rng(seed)
    groups = {name: _basis(name, checked_signals(name, x, len(samples))) for name, x in predictors.items()}
    lost = dict.fromkeys(groups, 0.0)
    for shift in rng.integers(len(activity), size=check_shuffles(shuffles)):
        y = activity[(samples + shift) % len(activity)]
        y -= y.mean(axis=0)
        squares = np.vdot(y, y) or 1
        total = _explained(groups, y)
        for name, x in groups.items():
            moved = groups | {name: np.roll(x, rng.integers(len(x)), axis=0)}
            lost[name] += float((total - _explained(moved, y)) / squares / shuffles)
    return lost


def _explained(groups: Mapping[str, Array], y: Array) -> float:
    """Returns the sum of the squares of `y` that a least-squares fit of all groups of predictors explains."""
    return float(np.square(linalg.orth(np.hstack(list(groups.values()))).T @ y).sum())


def _basis(name: str, x: Array) -> Array:
    """Returns orthonormal columns that span the centred predictors `x[time, predictor]` of the group `name`."""
    x = x[:, np.ptp(x, axis=0) > 0]
    if not x.size:
        raise NotEnoughData(f"{name} never varies")
    return np.asarray(linalg.orth((x - x.mean(axis=0)) / x.std(axis=0)))
