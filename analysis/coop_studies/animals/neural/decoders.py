"""What a neural signal tells of pokes, decisions and interactions."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression

import coop_analysis as ca
from coop_analysis.decoding import Decoding
from coop_analysis.encoding import Residuals
from coop_analysis.errors import Gaps
from coop_analysis.pose import Behaviour, near
from coop_analysis.segments import Array
from coop_analysis.timeline import covered
from coop_studies.animals.neural.alignment import Aligned
from coop_studies.animals.neural.encoders import CONTROLLED

DECISION_WINDOW = (-1.5, -0.5)
DECISIONS = (("hold", "failure to hold"), ("proceed", "failure to proceed"), ("hold", "proceed"))
QUIET_SECONDS = 2
"""How far a control's times are from any of the animal's pokes and drinks."""
Decoder = Callable[..., Decoding]


def decode(
    aligned: Aligned, model: Residuals | None, gaps: Gaps, show: Callable[[float], None] | None
) -> list[dict[str, Any]]:
    """Runs each decoder that has enough data, and returns a row for each.

    `model` is the first epoch's encoding model, and `show` takes the share of the work that is done.
    """
    decoders, controls = _poke_decoders(aligned)
    if aligned.behaviour:
        decoders |= _pose_decoders(aligned, aligned.behaviour, model)
    rounds = aligned.settings.decoding_runs + aligned.settings.decoding_shuffles
    done = 0

    def advance(steps: int = 1) -> None:
        nonlocal done
        done += steps
        if show:
            show(done / (rounds * len(decoders)))

    rows = []
    for number, (what, decoder) in enumerate(decoders.items(), 1):
        with gaps.attempt(f"decoding {what}"):
            scores = decoder(on_round=advance)._asdict()
            row = {"decoded": what, "controlled": what.endswith(CONTROLLED), **scores}
            rows.append(row)
            if what in controls:
                row["control"] = None
                with gaps.attempt(f"control for decoding {what}"):
                    row["control"] = controls[what]().score
        advance(number * rounds - done)
    return rows


def matched_score(aligned: Aligned, bouts: int) -> float:
    """Returns the auROC of decoding correct against missed pokes from so many of each, as more bouts score better."""
    pokes = aligned.pokes["correct poke"], aligned.pokes["missed poke"]
    return _classifier(aligned, aligned.signal.detrended, *pokes, shuffles=1, bouts=bouts)().score


def _classifier(aligned: Aligned, activity: Array, first: Array, second: Array, **changes: Any) -> Decoder:
    """Returns a function that decodes the events at the `first` times against those at the `second`."""
    settings, signal = aligned.settings, aligned.signal
    options: dict[str, Any] = {"runs": settings.decoding_runs, "shuffles": settings.decoding_shuffles}
    options |= {"seed": aligned.seed, "bounds": signal.bounds, "window": settings.response_seconds, **changes}
    return partial(ca.decode_classes, activity, signal.times, first, second, **options)


def _poke_decoders(aligned: Aligned) -> tuple[dict[str, Decoder], dict[str, Decoder]]:
    """Returns a decoder for each two classes of pokes, and the controls of those that have one.

    Whatever else differs between two epochs tells their pokes apart too, so those get a control. They keep their
    trends: taking out each epoch's would turn a response in one into an offset between them.
    """
    rng = np.random.default_rng(aligned.seed)
    decoders, controls = {}, {}
    for a, b in itertools.combinations(aligned.pokes, 2):
        what = f"{a} against {b}"
        across_epochs = aligned.epoch_of[a] != aligned.epoch_of[b]
        activity = aligned.signal.activity if across_epochs else aligned.signal.detrended
        decoders[what] = _classifier(aligned, activity, aligned.pokes[a], aligned.pokes[b])
        if across_epochs:
            quiet = _quiet_times(aligned, a, rng), _quiet_times(aligned, b, rng)
            controls[what] = _classifier(aligned, activity, *quiet, shuffles=1)
    return decoders, controls


def covered_events(aligned: Aligned, events: Array) -> Array:
    """Returns those of the events around which the signal has frames."""
    starts, ends = np.add.outer(aligned.settings.response_seconds, events)
    return np.asarray(events[covered(aligned.signal.times, starts, ends)])


def _quiet_times(aligned: Aligned, pokes: str, rng: np.random.Generator) -> Array:
    """Draws as many times without pokes as the signal has pokes of the class `pokes`, from the same epoch."""
    quiet = covered_events(aligned, aligned.signal.times[aligned.frames(aligned.epoch_of[pokes])])
    start, end = aligned.settings.response_seconds
    quiet = quiet[~near(quiet, aligned.all_events, max(QUIET_SECONDS, end - start))]
    return np.sort(rng.permutation(quiet)[: len(covered_events(aligned, aligned.pokes[pokes]))])


def _pose_decoders(aligned: Aligned, behaviour: Behaviour, model: Residuals | None) -> dict[str, Decoder]:
    """Returns the decoders of the decisions to hold or proceed, and of the interactions' distances and angles."""
    signal, trials = aligned.signal, aligned.experiment.trials
    usable = aligned.experiment.during(trials.start[trials.correct | aligned.misses], aligned.first)
    chosen = ca.decision_trials(behaviour, trials, signal.animal)
    starts = {kind: np.intersect1d(times, usable) for kind, times in chosen.items()}
    classify = partial(_classifier, aligned, signal.detrended, window=DECISION_WINDOW)
    decoders = {f"{a} against {b}": classify(starts[a], starts[b]) for a, b in DECISIONS}
    interactions = ca.interaction_bouts(behaviour)
    interactions = interactions[aligned.experiment.in_epoch(interactions[:, 0], aligned.first)]
    regress = partial(ca.decode_values, shuffles=aligned.settings.decoding_shuffles, seed=aligned.seed)
    spans, distances, angles = interactions[:, :2], interactions[:, 2], interactions[:, 3]
    for name, values in (("interaction distance", distances), ("interaction angle", angles)):
        decoders[name] = partial(regress, signal.detrended, signal.times, spans, values, bounds=signal.bounds)
        if model and len(spans):
            residuals = _beyond_own_pose(behaviour, signal.animal, spans, values)
            decoders[name + CONTROLLED] = partial(regress, model.fitted, model.times, spans, residuals)
    return decoders


def _beyond_own_pose(behaviour: Behaviour, animal: int, spans: Array, values: Array) -> Array:
    """Returns the residuals of the `values` after a regression on the animal's mean pose in each of the `spans`."""
    pose = np.hstack([behaviour.nose[:, animal], behaviour.head[:, animal]])
    means = [pose[first : last + 1].mean(axis=0) for first, last in np.searchsorted(behaviour.times, spans)]
    return np.asarray(values - LinearRegression().fit(means, values).predict(means))
