"""Means of scores among which NaN marks those that are undefined."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from coop_envs.core.arrays import Array


def mean_where_defined(values: ArrayLike, axis: int) -> Array:
    """Returns the mean along an axis without the NaNs, which mark undefined values. It is NaN where all are."""
    values = np.asarray(values, float)
    undefined = np.isnan(values)
    if not undefined.any():
        return np.asarray(values.mean(axis=axis))
    with np.errstate(invalid="ignore"):  # np.nanmean would warn
        return np.asarray(np.nansum(values, axis=axis) / (~undefined).sum(axis=axis))


def defined_mean(values: Array) -> float:
    """Returns the mean of values indexed [episode, ...] over the episodes in which they are defined, or else NaN."""
    if not np.isnan(values).any():
        return float(values.mean())
    return float(mean_where_defined(mean_where_defined(values.reshape(len(values), -1), axis=1), axis=0))


def seat_means(totals: Mapping[str, Array], seats: Sequence[int] | None = None) -> dict[str, Array]:
    """Returns each episode's totals as means over these seats, or over all, without the undefined values."""
    columns = slice(None) if seats is None else list(seats)
    return {name: mean_where_defined(values[:, columns], axis=1) for name, values in totals.items()}
