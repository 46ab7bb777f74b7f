"""One neural signal, boiled down to the numbers and curves that the group results need."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from coop_analysis.errors import Gaps
from coop_analysis.pose import Behaviour
from coop_analysis.segments import Array, bouts
from coop_analysis.tuning import Tuning
from coop_analysis.variance import unrelated_unique_variance
from coop_studies.animals.cohort.averages import event_averages
from coop_studies.animals.groups.names import AMPLITUDE_DIFFERENCE, SOCIAL, TRIAL_COUNTS, activated_in
from coop_studies.animals.neural.alignment import Aligned
from coop_studies.animals.neural.decoders import covered_events, matched_score
from coop_studies.animals.neural.encoders import DISTANCES, UNCONTROLLED
from coop_studies.animals.neural.positions import WHOLE, distance_cells, nose_places, variance_periods
from coop_studies.animals.neural.responses import SignalResults, responsive_cells

DECODING_COLUMNS = {"score": "decoding", "chance": "decoding chance", "control": "decoding control"}


def measure_signal(results: SignalResults, decoding_bouts: int | None) -> dict[str, Any]:
    """Returns a signal's part of a session's record. Its `values` are numbers, and event-triggered curves."""
    aligned = results.aligned
    gaps = Gaps(results.gaps)
    values: dict[str, Any] = {"cells": len(results.cells)}
    families = list(aligned.pokes), list(SOCIAL)
    values |= _shares(results.tunings, families)
    matched = _matched_responses(aligned, results)
    if aligned.behaviour and len(aligned.experiment.epochs) > 1:
        matched |= distance_cells(aligned, aligned.behaviour, results.models, Gaps(), matched=True)
    values |= {f"matched {name}": share for name, share in _shares(matched, families).items()}
    values |= _shares_by_trials(aligned)
    values |= event_averages(aligned, gaps)
    for name, response in results.responses.items():
        values |= {f"amplitude:{name}": response.amplitude, f"average:all cells at {name}": response.curve}
    if results.responses.keys() >= {"correct poke", "missed poke"}:
        values[AMPLITUDE_DIFFERENCE] = values["amplitude:correct poke"] - values["amplitude:missed poke"]
    for paths in results.paths.values():
        for a, b in itertools.combinations(paths.means, 2):
            values[f"distance between:{a} and {b}"] = paths.distances[a, b]
            values[f"distance within:{a} and {b}"] = (paths.distances[a, a] + paths.distances[b, b]) / 2
    if aligned.behaviour:
        values |= _variances(aligned, aligned.behaviour, results.variance)
    for row in results.decoding:
        what = row["decoded"]
        values |= {f"{name}:{what}": row[key] for key, name in DECODING_COLUMNS.items() if key in row}
    if aligned.signal.decode and decoding_bouts:
        with gaps.attempt("decoding from decoding_bouts of each class"):
            values["matched decoding"] = matched_score(aligned, decoding_bouts)
    return {"animal": results.animal, "values": values, "gaps": gaps, "controlled": True}


def _shares(tunings: Mapping[str, Tuning], families: tuple[list[str], ...]) -> dict[str, float]:
    """Returns each test's shares of cells, and the shares that two or three tests of one family all find activated."""
    shares = {}
    for test, tuning in tunings.items():
        if test.removesuffix(UNCONTROLLED).endswith(("distance of self", *DISTANCES)):
            shares[f"correlated:{test}"] = tuning.fraction
        else:
            shares[f"activated:{test}"] = float(np.mean(tuning.sign > 0))
            shares[f"suppressed:{test}"] = float(np.mean(tuning.sign < 0))
    for family, count in itertools.product(families, (2, 3)):
        for tests in itertools.combinations([test for test in family if test in tunings], count):
            in_all = np.all([tunings[test].sign > 0 for test in tests], axis=0)
            shares[f"activated:{' and '.join(tests)}"] = float(in_all.mean())
    return shares


def _matched_responses(aligned: Aligned, results: SignalResults) -> dict[str, Tuning]:
    """Tests each class of pokes on as many as the rarest has, and likewise each social behaviour."""
    rng = np.random.default_rng(aligned.seed)
    pokes = {name: covered_events(aligned, times) for name, times in aligned.pokes.items()}
    in_first = aligned.experiment.in_epoch(aligned.signal.times, aligned.first)
    spans = {name: bouts(mask & in_first) for name, mask in aligned.social.items()}

    def equally_many(classes: dict[str, Array]) -> dict[str, Array]:
        tested = {name: events for name, events in classes.items() if name in results.tunings}
        count = min(map(len, tested.values()), default=0)
        return {name: np.sort(rng.permutation(events)[:count], axis=0) for name, events in tested.items()}

    pokes = equally_many(pokes)
    frames = np.arange(len(in_first))
    spans = equally_many(spans)
    masks = {name: np.searchsorted(edges.ravel(), frames, "right") % 2 == 1 for name, edges in spans.items()}
    tunings: dict[str, Tuning] = {}
    for epoch in aligned.experiment.epochs:
        events = {name: times for name, times in pokes.items() if aligned.epoch_of[name] == epoch}
        tunings |= responsive_cells(aligned, epoch, events, masks if epoch == aligned.first else {}, Gaps())
    return tunings


def _shares_by_trials(aligned: Aligned) -> dict[str, float]:
    """Returns the share of cells that correct pokes activate, from each of the `TRIAL_COUNTS` that the session has."""
    rng = np.random.default_rng(aligned.seed)
    pokes = rng.permutation(covered_events(aligned, aligned.pokes["correct poke"]))
    samples = {activated_in(count): np.sort(pokes[:count]) for count in TRIAL_COUNTS if count <= len(pokes)}
    tunings = responsive_cells(aligned, aligned.first, samples, {}, Gaps())
    return {name: float(np.mean(tuning.sign > 0)) for name, tuning in tunings.items()}


def _variances(aligned: Aligned, behaviour: Behaviour, rows: list[dict[str, Any]]) -> dict[str, float | None]:
    """Returns each period's variances. What unrelated activity gives is subtracted, so that chance is 0."""
    places = nose_places(aligned, behaviour)
    periods = variance_periods(aligned, behaviour)
    values = {}
    for row in rows:
        period = row["period"]
        if period not in periods:
            values[f"variance:{period}"] = row["partner"]
            values[f"variance:{period}{UNCONTROLLED}"] = row["total"] - row["chance"]
            continue
        epoch, frames = periods[period]
        whole = aligned.frames(epoch)
        activity, samples = aligned.signal.detrended[whole], np.searchsorted(whole, frames)
        predictors = {who: place[frames] for who, place in places.items()}
        unrelated = unrelated_unique_variance(activity, samples, predictors, seed=aligned.seed)
        partner_above_chance = row["partner_uncontrolled"] - unrelated["partner"]
        suffix = "" if period == (aligned.first or WHOLE) else f" {period}"
        values |= {
            f"unique variance:self{suffix}": row["self"] - unrelated["self"],
            f"unique share:self{suffix}": row["self_share"],
            f"unique variance:partner{suffix}": row["partner"],
            f"unique share:partner{suffix}": row["partner_share"],
            f"unique variance:partner{suffix}{UNCONTROLLED}": partner_above_chance,
            f"unique share:partner{suffix}{UNCONTROLLED}": row["partner_share_uncontrolled"],
        }
    return values
