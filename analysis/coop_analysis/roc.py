"""Single cells that respond to a behaviour, by the area under the ROC curve."""

import itertools
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from coop_analysis.errors import DataError, NotEnoughData
from coop_analysis.segments import FEWEST_EVENTS, Array, bouts, checked_bounds, checked_signals
from coop_analysis.shifts import ALPHA, SIGNALS_AT_ONCE, draw_shifts, shifted_products, significance
from coop_analysis.timeline import DRIFT_SECONDS, without_drift
from coop_analysis.tuning import Tuning


def auroc(
    activity: ArrayLike,
    behaviours: Mapping[str, ArrayLike],
    baseline: ArrayLike,
    bounds: ArrayLike | None = None,
    shuffles: int = 1000,
    seed: int = 0,
    times: ArrayLike | None = None,
    drift_seconds: float = DRIFT_SECONDS,
) -> dict[str, Tuning | NotEnoughData]:
    """Each cell's auROC for the frames of each behaviour against the `baseline` frames, which have none.

    The value is exact, with ties as halves. Significance comes from the difference of the two classes' mean
    ranks, in the data and in every shift alike: it follows the auROC closely, and one FFT gives all shifts.
    The ranks first lose their slow trend in each segment. Cells bleach together, so with that trend a whole
    recording would pass or fail as one.

    Args:
        activity: Indexed [frame, cell].
        behaviours: For each name, the frames that show it.
        baseline: The frames without any behaviour.
        bounds: The edges of the segments, within which the shifts stay.
        shuffles: How many shifts make the null distribution.
        seed: For the shifts.
        times: Each frame's seconds. Without them, a segment's trend is one straight line.
        drift_seconds: With `times`, how often the trend may bend.
    """
    y = checked_signals("activity", activity)
    edges, quiet = checked_bounds(bounds, len(y)), np.asarray(baseline, bool)
    masks = {name: np.asarray(mask, bool) for name, mask in behaviours.items()}
    if any(mask.shape != (len(y),) for mask in (quiet, *masks.values())) or any(
        (m & quiet).any() for m in masks.values()
    ):
        raise DataError(f"each behaviour and the baseline must mark different frames out of {len(y)}")
    found: dict[str, Tuning | NotEnoughData] = {
        name: NotEnoughData(
            f"{len(bouts(mask))} bouts and {quiet.sum()} baseline frames; {FEWEST_EVENTS} of each are needed"
        )
        for name, mask in masks.items()
    }
    masks = {
        name: mask for name, mask in masks.items() if min(len(bouts(mask)), quiet.sum()) >= FEWEST_EVENTS
    }
    if not masks:
        return found
    contrasts = np.column_stack([mask / mask.sum() - quiet / quiet.sum() for mask in masks.values()])
    shifts = draw_shifts(edges, shuffles, np.random.default_rng(seed))
    clock = np.arange(len(y)) if times is None else checked_signals("times", times, len(y))[:, 0]
    bend = np.inf if times is None else drift_seconds
    areas, signs = np.zeros((2, len(masks), y.shape[1]))
    for first in range(0, y.shape[1], SIGNALS_AT_ONCE):
        cells = np.ascontiguousarray(y[:, first : first + SIGNALS_AT_ONCE].T)
        ranks = stats.rankdata(cells, axis=1).T / len(y)
        for start, end in itertools.pairwise(edges):
            ranks[start:end] = without_drift(ranks[start:end], clock[start:end], bend)
        signs[:, first : first + len(cells)] = significance(
            contrasts.T @ ranks, shifted_products(contrasts, ranks, edges, shifts)
        )
        for index, cell in enumerate(cells, first):
            negatives = np.sort(cell[quiet])
            for row, positives in enumerate(cell[mask] for mask in masks.values()):
                below = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
                areas[row, index] = below.mean() / (2 * len(negatives))
    tested = np.ptp(y, axis=0) > 0
    return found | {
        name: Tuning(areas[row], signs[row].astype(int), tested) for row, name in enumerate(masks)
    }


def compare_responses(first: Array, second: Array) -> Tuning:
    """Test which cells respond differently to two kinds of event, by the Mann-Whitney test over single events.

    A cell that passes its test for one kind and fails it for the other need not tell the two apart.

    Args:
        first: The responses to one kind, indexed [event, cell].
        second: The responses to the other.

    Returns:
        Each cell's auROC, with the sign +1 where the first responses are significantly larger.
    """
    tested = np.ptp(np.r_[first, second], axis=0) > 0
    found = stats.mannwhitneyu(first, second, method="asymptotic")
    areas = found.statistic / (len(first) * len(second))
    return Tuning(
        areas, np.where(tested & (found.pvalue <= ALPHA), np.sign(areas - 0.5), 0).astype(int), tested
    )
