"""Reading behaviour out of a population: SVM, SVR and linear regression (Jiang et al., Methods)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sklearn
from numpy.typing import ArrayLike
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, SVR

from coop_analysis.errors import DataError, NotEnoughData
from coop_analysis.segments import Array, checked_bounds, checked_signals, run_samples, segment_of
from coop_analysis.shifts import check_shuffles, draw_shifts, upper_tail
from coop_analysis.timeline import covered

GUARD_SECONDS = 5
FEWEST_BOUTS = 10
FRAMES_PER_CELL = 5
MOST_FOLDS = 20


class Decoding(NamedTuple):
    score: float
    """The auROC of a classifier, or the correlation of a regression's predictions with the truth."""
    chance: float
    """The mean score with the activity shifted circularly against the behaviour."""
    p: float
    bouts: int


def decode_classes(
    activity: ArrayLike,
    times: ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    window: tuple[float, float] = (-0.15, 0.15),
    runs: int = 50,
    shuffles: int = 500,
    seed: int = 0,
    on_round: Callable[[], None] = lambda: None,
    bounds: ArrayLike | None = None,
    bouts: int | None = None,
) -> Decoding:
    """Returns how well a linear SVM tells two classes of events apart by the cells' activity, against chance.

    Each run draws equally many of both, and tests them in up to 20 folds, trained on the bouts more than 5 s away.

    Args:
        activity: The cells' activity, indexed [frame, cell].
        times: Each frame's seconds. An event whose window touches a gap in them is left out.
        first: The times of one class of events.
        second: The times of the other class.
        window: The seconds from an event between which its activity is averaged.
        runs: The number of draws that the score is the mean of.
        shuffles: The number of circular shifts that estimate chance.
        seed: The seed of the draws and the shifts.
        on_round: A function to call after each run and each shuffle, as for a progress bar.
        bounds: The frames at which epochs meet, with 0 and the number of frames. Shifts stay within an epoch.
        bouts: How many of each class a run draws, so that animals can be compared. By default, all of the rarer.
    """
    rng = np.random.default_rng(seed)
    averager = _SpanAverager(activity, times, bounds)
    classes = [averager.within(np.add.outer(np.asarray(events, float), window)) for events in (first, second)]
    count = min(map(len, classes))
    if bouts is not None and bouts < FEWEST_BOUTS:
        raise DataError(f"bouts must be at least {FEWEST_BOUTS}, not {bouts}")
    if count < (needed := bouts or FEWEST_BOUTS):
        raise NotEnoughData(f"the rarer class has {count} bouts, and {needed} are needed")
    count = bouts or count
    labels = np.repeat([0, 1], count)

    def score(shift: Array) -> float:
        spans = np.concatenate([rng.permutation(spans)[:count] for spans in classes])
        features = averager.means(spans, shift)
        predicted = _held_out_predictions(features, labels, spans, SVC(kernel="precomputed"))
        on_round()
        return float(roc_auc_score(labels, predicted))

    observed = np.mean([score(averager.unshifted) for _ in range(check_shuffles(runs))])
    null = [score(shift) for shift in draw_shifts(averager.bounds, shuffles, rng)]
    return _against_null(float(observed), null, 2 * count)


def decode_values(
    activity: ArrayLike,
    times: ArrayLike,
    spans: ArrayLike,
    values: ArrayLike,
    shuffles: int = 500,
    seed: int = 0,
    on_round: Callable[[], None] = lambda: None,
    bounds: ArrayLike | None = None,
) -> Decoding:
    """Returns how well a linear SVR predicts a value for each bout from the cells' mean activity, against chance.

    Args:
        spans: The seconds at which each bout starts and ends, indexed [bout, start or end].
        values: The value to predict for each bout.
        activity, times, shuffles, seed, on_round, bounds: These are as for `decode_classes`.
    """
    averager = _SpanAverager(activity, times, bounds)
    table = averager.within(np.column_stack([np.reshape(spans, (-1, 2)), values]))
    if len(table) < FEWEST_BOUTS or np.ptp(table[:, 2]) < 1e-9:
        raise NotEnoughData(f"there are {len(table)} bouts, and {FEWEST_BOUTS} that differ are needed")
    truth = (table[:, 2] - table[:, 2].mean()) / table[:, 2].std()

    def score(shift: Array) -> float:
        features = averager.means(table[:, :2], shift)
        predicted = _held_out_predictions(features, truth, table[:, :2], SVR(kernel="precomputed"))
        on_round()
        return _correlation(predicted, truth)

    null = [score(shift) for shift in draw_shifts(averager.bounds, shuffles, np.random.default_rng(seed))]
    return _against_null(score(averager.unshifted), null, len(table))


def predict_position(activity: ArrayLike, position: ArrayLike) -> float:
    """Returns the correlation with the truth, in the frames' second half, of a regression fitted to the first half.

    Args:
        activity: The cells' activity, indexed [frame, cell].
        position: One coordinate of an animal in each frame.
    """
    y = checked_signals("activity", activity)
    x, half = checked_signals("position", position, len(y))[:, 0], len(y) // 2
    if half < FRAMES_PER_CELL * y.shape[1] or not np.ptp(x[:half]) or not np.ptp(x[half:]):
        raise NotEnoughData("each half needs five frames for each cell, and movement")
    return _correlation(LinearRegression().fit(y[:half], x[:half]).predict(y[half:]), x[half:])


class _SpanAverager:
    """Averages the cells' activity over spans of time, under any circular shift of each segment."""

    def __init__(self, activity: ArrayLike, times: ArrayLike, bounds: ArrayLike | None) -> None:
        self.activity = checked_signals("activity", activity)
        self.times = checked_signals("times", times, len(self.activity))[:, 0]
        self.bounds = checked_bounds(bounds, len(self.times))
        self.unshifted = np.zeros(len(self.bounds) - 1, int)
        if not np.ptp(self.activity, axis=0).any():
            raise NotEnoughData("no cell's activity varies")

    def within(self, spans: Array) -> Array:
        """Keeps the rows whose first two columns, a start and an end in seconds, lie within the signal."""
        return np.asarray(spans[covered(self.times, spans[:, 0], spans[:, 1])])

    def means(self, spans: Array, shift: Array) -> Array:
        """Returns the mean activity, indexed [span, cell], with each segment rolled by its frames in `shift`."""
        firsts = np.searchsorted(self.times, spans[:, 0])
        counts = np.maximum(np.searchsorted(self.times, spans[:, 1], "right") - firsts, 1)
        offsets = np.cumsum(counts) - counts
        frames = run_samples(firsts, counts)
        segments = segment_of(frames, self.bounds)
        starts = self.bounds[segments]
        moved = starts + (frames - starts + shift[segments]) % np.diff(self.bounds)[segments]
        return np.asarray(np.add.reduceat(self.activity[moved], offsets) / counts[:, None])


def _held_out_predictions(features: Array, targets: Array, spans: Array, model: Any) -> Array:
    """Predicts each fold of bouts from the bouts that are near none of them, or gives 0 if those are too few.

    A classifier's bouts come as two classes of equal size. Each fold has equally many of both, since with unequal
    classes the one that is short would give the test bout away.
    """
    features = features - features.mean(axis=0)
    kernel = features @ features.T / max(features.var(axis=0).sum(), 1e-300)
    predicted = np.zeros(len(targets))
    classifies = isinstance(model, SVC)
    folds = np.arange(len(targets)) % (len(targets) // 2 if classifies else len(targets)) % MOST_FOLDS
    apart = spans[:, 0] > spans[:, 1, None] + GUARD_SECONDS
    apart |= apart.T
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for fold in range(folds.max() + 1):
            tested = np.flatnonzero(folds == fold)
            train = np.flatnonzero(apart[tested].all(axis=0))
            if classifies:
                classes = [train[targets[train] == label] for label in (0, 1)]
                train = np.concatenate([bouts[: min(map(len, classes))] for bouts in classes])
            if len(set(targets[train])) > 1:
                model.fit(kernel[np.ix_(train, train)], targets[train])
                # This is the model's decision function, whose checks of its input would take a quarter of the time.
                support = kernel[np.ix_(tested, train[model.support_])]
                predicted[tested] = support @ model.dual_coef_[0] + model.intercept_[0]
    return predicted


def _against_null(observed: float, null: list[float], bouts: int) -> Decoding:
    return Decoding(observed, float(np.mean(null)), float(upper_tail(observed, np.array(null))), bouts)


def _correlation(predicted: Array, truth: Array) -> float:
    return float(np.corrcoef(predicted, truth)[0, 1]) if np.ptp(predicted) > 1e-12 else 0.0
