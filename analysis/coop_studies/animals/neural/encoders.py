"""A signal and its animal's partner, each without what the animal's own behaviour explains."""

import itertools

import numpy as np

from coop_analysis import encoding
from coop_analysis.encoding import Residuals
from coop_analysis.errors import Gaps, NotEnoughData
from coop_analysis.pose import Behaviour, headings
from coop_analysis.segments import Array
from coop_analysis.timeline import frame_period, without_drift
from coop_studies.animals.neural.alignment import Aligned

CONTROLLED, UNCONTROLLED = ", controlled", ", uncontrolled"
"""The endings of a measure's name, which say whether it holds beyond the animal's own behaviour."""
DISTANCE = "distance of partner"
NOSE_DISTANCE = "distance between noses"
DISTANCES = DISTANCE, NOSE_DISTANCE
PLACE = ("x", "y")
WITH_PARTNER = ("waiting", "interaction")
"""The behaviours whose definitions involve the partner."""


def epoch_residuals(aligned: Aligned, behaviour: Behaviour, gaps: Gaps) -> dict[str, Residuals]:
    """Regresses the binned activity and the partner's variables on the animal's behaviour, in each epoch apart."""
    signal = aligned.signal
    period = frame_period(signal.times)
    seconds = period * max(round(encoding.BIN_SECONDS / period), 1)
    start = signal.times[0] - period / 2
    bin_of_frame = ((signal.times - start) // seconds).astype(int)
    grid = start + seconds * (np.arange(bin_of_frame[-1] + 2) + 0.5)
    variables = _partner_variables(aligned, behaviour)
    seen = aligned.both_seen(behaviour)
    residuals = {}
    features = None
    for epoch in aligned.experiment.epochs:
        frames = aligned.frames(epoch)
        frames = frames[seen[frames]]
        with gaps.attempt(aligned.named("encoding model", epoch)):
            if not len(frames):
                raise NotEnoughData("the two animals are never seen together")
            features = _features(aligned, behaviour, grid) if features is None else features
            bins, firsts, counts = np.unique(bin_of_frame[frames], return_index=True, return_counts=True)
            activity = np.add.reduceat(signal.activity[frames], firsts) / counts[:, None]
            partner = _at(grid[bins], behaviour.times, np.column_stack(list(variables.values())))
            # The predictors lose their trends too, or they could not predict activity without its trend.
            table = np.hstack([activity, partner, features[bins]])
            edges = np.unique(np.searchsorted(frames[firsts], signal.bounds))
            for first, last in itertools.pairwise(edges):
                times = grid[bins[first:last]]
                table[first:last] = without_drift(table[first:last], times, aligned.settings.drift_seconds)
            cells = len(signal.cells)
            activity, partner, predictors = np.hsplit(table, [cells, cells + len(variables)])
            by_name = dict(zip(variables, partner.T, strict=True))
            residuals[epoch] = encoding.fit_encoding(activity.copy(), by_name, predictors, grid[bins])
    return residuals


def pokes_and_drinks(aligned: Aligned) -> list[Array]:
    """Returns the times of the animal's correct pokes, of its other pokes and of its drinks, in all epochs.

    The outcomes are kept apart, so that a response to reward is not taken for one to the partner.
    """
    animal = aligned.signal.animal
    correct = aligned.experiment.correct_pokes(animal)
    others = np.setdiff1d(aligned.experiment.session.times[animal], correct)
    return [correct, others, aligned.experiment.drinks(animal)]


def _features(aligned: Aligned, behaviour: Behaviour, times: Array) -> Array:
    """Returns the predictors from the animal's place, heading, pokes and drinks and from cues, as [time, predictor]."""
    parts = behaviour.nose, behaviour.head
    nose, head = (_at(times, behaviour.times, part[:, aligned.signal.animal]) for part in parts)
    heading = np.nan_to_num(headings(nose, head))
    cues = aligned.experiment.session.cues.values()
    return encoding.behaviour_features(nose, heading, pokes_and_drinks(aligned), cues, times)


def _partner_variables(aligned: Aligned, behaviour: Behaviour) -> dict[str, Array]:
    partner = 1 - aligned.signal.animal
    return {
        DISTANCE: behaviour.port_distance[:, partner],
        NOSE_DISTANCE: behaviour.nose_distance,
        **dict(zip(PLACE, behaviour.nose[:, partner].T, strict=True)),
        "waiting": behaviour.waiting[:, aligned.signal.animal],
        "interaction": behaviour.interaction,
    }


def _at(moments: Array, times: Array, values: Array) -> Array:
    """Interpolates the columns of a video's `values` at the `moments`, also across its gaps."""
    known = np.isfinite(values).all(axis=1)
    return np.column_stack([np.interp(moments, times[known], column[known]) for column in values.T])
