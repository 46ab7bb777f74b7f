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
    """Measures how well each cell's activity tells a behaviour's frames from the baseline, by the auROC.

    The value is exact, with ties as halves. Significance comes from the difference of the two classes' mean
    ranks, in the data and in every shift alike: it follows the auROC closely, and one FFT gives all shifts.
    The ranks first lose their slow trend in each segment, or cells that bleach together would pass or fail as one.

    Args:
        activity: The cells' activity, indexed [frame, cell].
        behaviours: For each name, a mask of the frames that show that behaviour.
        baseline: A mask of the frames without any behaviour.
        bounds: The frames at which segments meet, from 0 to the number of frames. Shifts stay within a segment.
        shuffles: The number of circular shifts in the null distribution.
        seed: The seed of the shifts.
        times: Each frame's seconds. Without them, a segment's trend is one straight line.
        drift_seconds: With `times`, the seconds after which the trend may bend.

    Returns:
        For each behaviour, the cells' auROCs and their significance, or the reason why there is too little data.
    """
    signals = checked_signals("activity", activity)
    edges, is_baseline = checked_bounds(bounds, len(signals)), np.asarray(baseline, bool)
    masks = {name: np.asarray(mask, bool) for name, mask in behaviours.items()}
    has_wrong_shape = any(mask.shape != (len(signals),) for mask in (is_baseline, *masks.values()))
    if has_wrong_shape or any((mask & is_baseline).any() for mask in masks.values()):
        raise DataError(f"each behaviour and the baseline must mark different frames out of {len(signals)}")
    counts = {name: len(bouts(mask)) for name, mask in masks.items()}
    need = f"and {is_baseline.sum()} baseline frames; {FEWEST_EVENTS} of each are needed"
    lacking = {name: NotEnoughData(f"{counts[name]} bouts {need}") for name in masks}
    masks = {name: masks[name] for name in masks if min(counts[name], is_baseline.sum()) >= FEWEST_EVENTS}
    if not masks:
        return dict(lacking)
    baseline_weights = is_baseline / is_baseline.sum()
    contrasts = np.column_stack([mask / mask.sum() - baseline_weights for mask in masks.values()])
    shifts = draw_shifts(edges, shuffles, np.random.default_rng(seed))
    clock = np.arange(len(signals)) if times is None else checked_signals("times", times, len(signals))[:, 0]
    bend = np.inf if times is None else drift_seconds
    areas, signs = np.zeros((2, len(masks), signals.shape[1]))
    for first in range(0, signals.shape[1], SIGNALS_AT_ONCE):
        cells = np.ascontiguousarray(signals[:, first : first + SIGNALS_AT_ONCE].T)
        ranks = stats.rankdata(cells, axis=1).T / len(signals)
        for start, end in itertools.pairwise(edges):
            ranks[start:end] = without_drift(ranks[start:end], clock[start:end], bend)
        null = shifted_products(contrasts, ranks, edges, shifts)
        signs[:, first : first + len(cells)] = significance(contrasts.T @ ranks, null)
        for index, cell in enumerate(cells, first):
            negatives = np.sort(cell[is_baseline])
            for row, positives in enumerate(cell[mask] for mask in masks.values()):
                below = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
                areas[row, index] = below.mean() / (2 * len(negatives))
    tested = np.ptp(signals, axis=0) > 0
    return lacking | {name: Tuning(areas[i], signs[i].astype(int), tested) for i, name in enumerate(masks)}


def compare_responses(first: Array, second: Array) -> Tuning:
    """Tests which cells respond differently to two kinds of event, by the Mann-Whitney test over single events.

    Both arrays are indexed [event, cell]. The result has each cell's auROC, with the sign +1 where `first` is larger.
    """
    tested = np.ptp(np.r_[first, second], axis=0) > 0
    test = stats.mannwhitneyu(first, second, method="asymptotic")
    areas = test.statistic / (len(first) * len(second))
    signs = np.where(tested & (test.pvalue <= ALPHA), np.sign(areas - 0.5), 0)
    return Tuning(areas, signs.astype(int), tested)
