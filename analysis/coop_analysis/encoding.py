"""Whether cells follow a variable beyond what their own animal's behaviour explains.

Two animals in one task go to the same places at the same times, so a cell that follows only its own animal also
correlates with the partner. Here a cross-validated encoding model predicts both the cells and the partner's
variables from the animal's own behaviour, and the tests relate the two residuals. A flaw of the model then misleads
only as far as it is in both predictions.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage, signal
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import SplineTransformer, scale

from coop_analysis.errors import NotEnoughData
from coop_analysis.segments import Array, run_samples
from coop_analysis.shifts import ALPHA, check_shuffles, significance, upper_tail
from coop_analysis.tuning import Tuning

BIN_SECONDS = 0.25
BLOCK_SECONDS = 30
"""Blocks of this length are held out together, and the tests take them as independent."""
FOLDS = 5
FEWEST_BLOCKS = 8
PENALTY = 3.0
EVENT_KNOTS = np.array([-4, -3, -2, -1.4, -0.9, -0.5, -0.25, 0, 0.25, 0.5, 0.9, 1.4, 2, 2.7, 3.5, 4.5, 6])
"""The seconds from a poke or a drink, between which its response may bend."""
CUE_KNOTS = np.r_[EVENT_KNOTS, 8, 10, 12.5, 15]
"""A cue may last for seconds, so its response reaches further."""
PLACE_FIELDS = 24
MIXED_FIELDS = 100
LAG_SECONDS = (-1.5, -0.5, 0.5, 1, 2)
"""A negative lag looks ahead, as a cell does that prepares a movement."""
DECAY_SECONDS = (0.7, 3)
PATH_SECONDS = 3


def behaviour_features(
    nose: Array, heading: Array, events: Iterable[Array], cues: Iterable[Array], times: Array
) -> Array:
    """Returns a table [bin, feature] of one animal's behaviour, with which a linear model is nonlinear and lagged.

    It has fields of place, heading and speed at several lags and decays, fields of their mixtures, and splines around
    each kind of `events` and `cues`. `nose` and `heading` are indexed [bin, x or y], at the evenly spaced `times`.
    """
    seconds = times[1] - times[0]
    place = (nose - nose.mean(axis=0)) / (np.sqrt(nose.var(axis=0).sum()) or 1)
    velocity = np.gradient(place, seconds, axis=0)
    velocity /= np.sqrt(velocity.var(axis=0).sum()) or 1
    speed = np.linalg.norm(velocity, axis=1, keepdims=True)
    speeds = SplineTransformer(n_knots=4, degree=1, include_bias=False).fit_transform(np.sqrt(speed))
    present = np.hstack([place, heading, speeds, _fields(place, PLACE_FIELDS, width=0.35)])
    lags = [round(lag / seconds) for lag in LAG_SECONDS]
    lagged = [ndimage.shift(present, (lag, 0), order=0, mode="nearest") for lag in lags]
    # A calcium indicator shows the past, of which it keeps a share from each bin to the next.
    kept_shares = np.exp(-seconds / np.array(DECAY_SECONDS))
    decayed = [signal.lfilter([1 - kept], [1, -kept], present, axis=0) for kept in kept_shares]
    motion = np.hstack([place, velocity, heading, *(table[:, :2] for table in lagged + decayed)])
    mixed = _fields(motion, MIXED_FIELDS, width=1.5)
    responses = [_event_splines(moments, times, EVENT_KNOTS) for moments in events if len(moments)]
    responses += [_event_splines(moments, times, CUE_KNOTS) for moments in cues]
    # A partner that keeps pace retraces the animal's own path, so that is also given in fine steps.
    steps = round(PATH_SECONDS / seconds)
    path = [ndimage.shift(place, (step, 0), order=0, mode="nearest") for step in range(-steps, steps + 1)]
    return np.hstack([present, velocity, *path, *lagged, *decayed, mixed, *responses])


class AddedVariance(NamedTuple):
    """The fractions of a population's variance that its own animal's behaviour and further variables explain."""

    own_behaviour: float
    """The fraction that the encoding model explains in held-out blocks, or 0 if it predicts worse than the mean."""
    added: float
    """The fraction that the variables add to that. It scatters around 0 where no cell follows them."""
    p: float

    @property
    def share(self) -> float | None:
        """The variables' part of all that is explained: 0 unless it is significant, and None if nothing is."""
        if self.p <= ALPHA and self.added > 0:
            return self.added / (self.own_behaviour + self.added)
        return 0.0 if self.own_behaviour else None


@dataclass(frozen=True)
class Residuals:
    """What an encoding model leaves of cells and of variables. Every table is indexed by bin first.

    An effect is a product of the `fitted` residuals and a variable's, as in a multiple regression. Those residuals
    are too small to measure the effect's noise, so that comes from the `held_out` ones, block by block. Circular
    shifts would be too lenient, since all residuals are largest at the same moments, such as when the animal runs.
    """

    times: Array
    activity: Array
    fitted: Array
    """The cells' residuals under a model of all bins."""
    held_out: Array
    """The cells' residuals under a model of the other folds."""
    variables: dict[str, Array]
    """The variables' residuals under a model of all bins."""

    def during(self, bins: Array | slice) -> "Residuals":
        """Returns the residuals in some of the bins."""
        variables = {name: values[bins] for name, values in self.variables.items()}
        cells = self.activity[bins], self.fitted[bins], self.held_out[bins]
        return Residuals(self.times[bins], *cells, variables)

    def tuning(self, variable: str, shuffles: int = 1000, seed: int = 0) -> Tuning:
        """Returns each cell's partial correlation with a variable, tested by flipping the blocks' signs at random."""
        fitted, held_out = (sums[:, 0] for sums in self._block_products([variable]))
        spread = self.fitted.std(axis=0) * np.sqrt(len(self.times))
        tested = spread > 0
        null = _random_signs(len(fitted), shuffles, seed) @ held_out
        effect = fitted.sum(axis=0)
        return Tuning(effect / np.where(tested, spread, 1), significance(effect, null), tested)

    def added_variance(self, variables: Sequence[str], shuffles: int = 1000, seed: int = 0) -> AddedVariance:
        """Measures what some variables add to the model, against `shuffles` draws of a sign for each block.

        What noise alone would add is subtracted, so that long and short signals can be compared. That estimate is
        up to a fifth too small under slow noise, which over many cells would be significant. The null therefore
        takes all of its noise from the held-out blocks, which err on the large side.
        """
        squares = self.activity.var(axis=0).sum() * len(self.times)
        if not squares:
            raise NotEnoughData("no cell's activity varies")
        products = self._block_products(variables)
        fitted, held_out = (sums.reshape(len(sums), -1) / np.sqrt(squares) for sums in products)
        effect = np.square(fitted.sum(axis=0)).sum()
        signs = _random_signs(len(fitted), shuffles, seed)
        null = ((signs @ (held_out @ held_out.T)) * signs).sum(axis=1)
        explained = 1 - self.held_out.var(axis=0).sum() * len(self.times) / squares
        added = float(effect - np.vdot(fitted, held_out))
        return AddedVariance(max(float(explained), 0.0), added, float(upper_tail(effect, null)))

    def _block_products(self, variables: Sequence[str]) -> list[Array]:
        """Returns the variables' products with the fitted and the held-out residuals, as [block, variable, cell]."""
        edges = np.flatnonzero(np.diff(_blocks(self.times), prepend=-1))
        table = np.column_stack([self.variables[name] for name in variables])
        if not np.ptp(table, axis=0).any():
            raise NotEnoughData(f"{variables[0]} never varies")
        basis, _ = linalg.polar(scale(table[:, np.ptp(table, axis=0) > 0]))
        residuals = self.fitted, self.held_out
        return [np.add.reduceat(basis[:, :, None] * cells[:, None], edges) for cells in residuals]


def fit_encoding(activity: Array, variables: Mapping[str, Array], features: Array, times: Array) -> Residuals:
    """Regresses `activity[bin, cell]`, and `variables` such as the partner's place, on an animal's own behaviour.

    `features[bin, feature]` describes that behaviour, and `times` has each bin's seconds, which may have gaps.
    The methods of the returned residuals are the tests.
    """
    model = Ridge(PENALTY)
    folds = PredefinedSplit(_blocks(times) % FOLDS)
    held_out = activity - cross_val_predict(model, features, activity, cv=folds).reshape(activity.shape)
    targets = np.column_stack([activity, *variables.values()])
    fitted, rest = np.hsplit(targets - model.fit(features, targets).predict(features), [activity.shape[1]])
    return Residuals(times, activity, fitted, held_out, dict(zip(variables, rest.T, strict=True)))


def _fields(points: Array, count: int, width: float) -> Array:
    """Returns Gaussian fields of the given width around `count` of the points."""
    kernel = Nystroem(gamma=0.5 / width**2, n_components=min(count, len(points)), random_state=0)
    return np.asarray(kernel.fit_transform(points))


def _event_splines(events: Array, times: Array, knots: Array) -> Array:
    """Returns a column for each spline of the time from an event, summed over the events."""
    firsts, lasts = (np.searchsorted(times, events + edge) for edge in knots[[0, -1]])
    bins = run_samples(firsts, lasts - firsts)
    lags = times[bins] - np.repeat(events, lasts - firsts)
    splines = np.zeros((len(times), len(knots)))
    np.add.at(splines, bins, np.column_stack([np.interp(lags, knots, peak) for peak in np.eye(len(knots))]))
    return splines


def _blocks(times: Array) -> Array:
    """Numbers the blocks that hold any of the times, from 0."""
    starts, blocks = np.unique(times // BLOCK_SECONDS, return_inverse=True)
    if len(starts) < FEWEST_BLOCKS:
        raise NotEnoughData(f"{len(starts)} blocks of {BLOCK_SECONDS} s are fewer than {FEWEST_BLOCKS}")
    return blocks


def _random_signs(blocks: int, shuffles: int, seed: int) -> Array:
    return np.random.default_rng(seed).choice([-1.0, 1.0], (check_shuffles(shuffles), blocks))
