"""How a neural signal follows the two animals' places. Frames in which an animal is lost are left out.

A measure of the partner is controlled for the animal's own behaviour, unless its name says that it is not.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import coop_analysis as ca
from coop_analysis.decoding import FRAMES_PER_CELL
from coop_analysis.encoding import Residuals
from coop_analysis.errors import Gaps
from coop_analysis.pose import Behaviour, near
from coop_analysis.segments import Array
from coop_analysis.tuning import Tuning
from coop_analysis.variance import unique_variance_in_samples
from coop_studies.animals.neural.alignment import Aligned
from coop_studies.animals.neural.encoders import DISTANCE, DISTANCES, PLACE, UNCONTROLLED, WITH_PARTNER

PERIOD_SECONDS = 2
WHOLE = "whole session"
SOCIAL_PERIOD = "social behaviours"
CONTROLLED_VARIANCE = ("own_behaviour", "partner", "partner_p", "partner_share")


def distance_cells(
    aligned: Aligned, behaviour: Behaviour, models: Mapping[str, Residuals], gaps: Gaps, matched: bool = False
) -> dict[str, Tuning]:
    """Tests each cell in each epoch for the two animals' distances to their ports and from each other.

    With `matched`, every epoch is cut to the length of the shortest, since more data find more cells.
    """
    options = aligned.settings.shuffles, aligned.seed
    tunings = {}
    for who, animal in _seats(aligned).items():
        distance = aligned.at_frames(behaviour, behaviour.port_distance[:, animal])
        epochs = _by_epoch(aligned, np.isfinite(distance))
        count = min(len(epochs[epoch]) for epoch in models or epochs) if matched else None
        for epoch, frames in epochs.items():
            test = aligned.named(DISTANCE + UNCONTROLLED if who == "partner" else "distance of self", epoch)
            with gaps.attempt(f"cells for the {test}"):
                if count and len(frames) < count:
                    raise ca.NotEnoughData("the epoch is too short to be matched with the others")
                kept = frames[:count]
                tunings[test] = ca.correlate(aligned.signal.detrended[kept], distance[kept], None, *options)
    count = min((len(model.times) for model in models.values()), default=None) if matched else None
    for variable, (epoch, model) in itertools.product(DISTANCES, models.items()):
        test = aligned.named(variable, epoch)
        with gaps.attempt(f"cells for the {test}"):
            tunings[test] = model.during(slice(count)).tuning(variable, *options)
    return tunings


def nose_places(aligned: Aligned, behaviour: Behaviour) -> dict[str, Array]:
    """Returns the coordinates of the animal's nose and of its partner's, indexed [signal's frame, x or y]."""
    noses = np.apply_along_axis(lambda values: aligned.at_frames(behaviour, values), 0, behaviour.nose)
    return {who: noses[:, animal] for who, animal in _seats(aligned).items()}


def variance_periods(aligned: Aligned, behaviour: Behaviour) -> dict[str, tuple[str, Array]]:
    """Returns the epoch and the frames of each period: the epochs, and the first's times around pokes and drinks."""
    epochs = _by_epoch(aligned, aligned.both_seen(behaviour))
    main = epochs[aligned.first]
    periods = {epoch or WHOLE: (epoch, frames) for epoch, frames in epochs.items()}
    around = _around_events(aligned, aligned.signal.times[main])
    return periods | {period: (aligned.first, main[mask]) for period, mask in around.items()}


def explained_variance(
    aligned: Aligned, behaviour: Behaviour, models: Mapping[str, Residuals], gaps: Gaps
) -> list[dict[str, Any]]:
    """Returns the variance that the two animals' places explain in each period, and that the social behaviours do."""
    places = nose_places(aligned, behaviour)
    periods = variance_periods(aligned, behaviour)
    options = aligned.settings.shuffles, aligned.seed

    def measure(predictors: dict[str, Array], variables: Sequence[str], period: str) -> dict[str, Any]:
        """Returns a period's row: what the `variables` add, and Jiang et al.'s measures of the `predictors`."""
        epoch, frames = periods[(aligned.first or WHOLE) if period == SOCIAL_PERIOD else period]
        whole = aligned.frames(epoch)
        groups = {name: values[frames] for name, values in predictors.items()}
        samples = np.searchsorted(whole, frames)
        variance = unique_variance_in_samples(aligned.signal.detrended[whole], samples, groups, *options)
        row: dict[str, Any] = {"period": period} | dict.fromkeys(CONTROLLED_VARIANCE)
        if model := models.get(epoch):
            model = model.during(_around_events(aligned, model.times).get(period, slice(None)))
            with gaps.attempt(f"controlled variance, {period}"):
                added = model.added_variance(variables, *options)
                row.update(zip(CONTROLLED_VARIANCE, (*added, added.share), strict=True))
        row |= {"total": variance.total, "chance": variance.chance, "total_p": variance.p}
        for who, ending in (("self", ""), ("partner", "_uncontrolled")):
            if who in predictors:
                row |= {who + ending: variance.unique[who], f"{who}_share{ending}": variance.shares[who]}
        return row

    rows = []
    for period in periods:
        with gaps.attempt(f"unique variance, {period}"):
            rows.append(measure(places, PLACE, period))
    with gaps.attempt("variance of social behaviours"):
        masks = np.column_stack(list(aligned.social.values()))
        rows.append(measure({"social behaviour": masks}, WITH_PARTNER, SOCIAL_PERIOD))
    return rows


def predicted_positions(aligned: Aligned, behaviour: Behaviour, gaps: Gaps) -> list[dict[str, Any]]:
    """Returns how well the cells predict each animal's place, from equally many frames of each epoch with enough.

    This has no controlled form: the two halves' residuals share one model, so even noise would seem to be read out.
    """
    fewest = 2 * FRAMES_PER_CELL * len(aligned.signal.cells)
    rows = []
    for seat, animal in _seats(aligned).items():
        who = seat + UNCONTROLLED if seat == "partner" else seat
        place = aligned.at_frames(behaviour, behaviour.arena.along(behaviour.nose)[:, animal])
        epochs = _by_epoch(aligned, np.isfinite(place))
        count = min((len(frames) for frames in epochs.values() if len(frames) >= fewest), default=0)
        for epoch, frames in epochs.items():
            with gaps.attempt(f"position of {who} {epoch}".strip()):
                fit = ca.predict_position(aligned.signal.detrended[frames[:count]], place[frames[:count]])
                rows.append({"position of": who, "epoch": epoch or WHOLE, "correlation": fit})
    return rows


def _around_events(aligned: Aligned, times: Array) -> dict[str, Array]:
    """Marks, for each period around events, the `times` that lie in it."""
    half = PERIOD_SECONDS / 2
    middles = {"before pokes": aligned.clear_pokes - half, "after drinks": aligned.drinks + half}
    return {period: near(times, moments, half) for period, moments in middles.items()}


def _seats(aligned: Aligned) -> dict[str, int]:
    return {"self": aligned.signal.animal, "partner": 1 - aligned.signal.animal}


def _by_epoch(aligned: Aligned, usable: Array) -> dict[str, Array]:
    """Returns the indices of each epoch's `usable` frames."""
    frames = {epoch: aligned.frames(epoch) for epoch in aligned.experiment.epochs}
    return {epoch: indices[usable[indices]] for epoch, indices in frames.items()}
