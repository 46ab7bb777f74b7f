"""One neural signal, boiled down to the numbers and curves that the group results need."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from coop_analysis.errors import Gaps
from coop_analysis.segments import Array, bouts
from coop_analysis.tuning import Tuning
from coop_analysis.variance import unrelated_unique_variance
from coop_studies.animals.cohort.averages import event_averages
from coop_studies.animals.groups.names import SOCIAL, TRIAL_COUNTS, activated_in
from coop_studies.animals.loading.experiment import Experiment
from coop_studies.animals.loading.signals import LoadedSignal
from coop_studies.animals.neural.alignment import Aligned
from coop_studies.animals.neural.decoders import matched_score, recorded_events
from coop_studies.animals.neural.encoders import DISTANCE, UNCONTROLLED
from coop_studies.animals.neural.positions import WHOLE, distance_cells, nose_places, variance_periods
from coop_studies.animals.neural.responses import SignalResults, responsive_cells

OLDER_NOTE = (
    "An earlier release measured this session's signals. It has only uncontrolled measures of the partner, and "
    "the cohort's shares of cells are not matched in numbers of trials. For both, analyse it into a new folder."
)


def measure_signal(
    experiment: Experiment,
    signal: LoadedSignal,
    results: SignalResults,
    decoding_bouts: int | None,
    seed: int,
) -> dict[str, Any]:
    """The `values` are numbers, and curves over `AVERAGE_TIMES`."""
    aligned = Aligned(experiment, signal, seed)
    gaps = Gaps(results.gaps)
    values: dict[str, Any] = {"cells": len(results.cells)}
    families = list(aligned.pokes), list(SOCIAL)
    values |= _shares(results.tunings, families)
    matched = _matched_responses(aligned, results)
    if aligned.behaviour and len(experiment.epochs) > 1:
        matched |= distance_cells(aligned, aligned.behaviour, results.models, Gaps(), matched=True)
    values |= {f"matched {name}": share for name, share in _shares(matched, families).items()}
    values |= _shares_by_trials(aligned)
    values |= event_averages(aligned, gaps) | _distances(results) | _variances(aligned, results)
    for row in results.decoding:
        for name, key in (
            ("decoding", "score"),
            ("decoding chance", "chance"),
            ("decoding control", "control"),
        ):
            if key in row:
                values[f"{name}:{row['decoded']}"] = row[key]
    if signal.decode and decoding_bouts:
        with gaps.attempt("decoding from decoding_bouts of each class"):
            values["matched decoding"] = matched_score(aligned, decoding_bouts)
    return {"animal": results.animal, "values": values, "gaps": gaps, "controlled": True}


def stored_values(signal: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of what `measure_signal` gave, under today's names.

    Earlier releases had no controlled measures, and stored the uncontrolled ones under the plain names.
    """
    if signal.get("controlled"):
        return dict(signal["values"])
    renamed = {}
    for name, value in signal["values"].items():
        is_partner = name.endswith(DISTANCE) or name.startswith(
            ("unique variance:partner", "unique share:partner")
        )
        renamed[name + UNCONTROLLED * (is_partner or name == "variance:social behaviours")] = value
    return renamed


def _shares(tunings: Mapping[str, Tuning], families: tuple[list[str], ...]) -> dict[str, float]:
    """Return each test's shares of cells, and the shares that two or three tests of one family all find activated."""
    shares = {}
    for test, tuning in tunings.items():
        if test.removesuffix(UNCONTROLLED).endswith(("distance of self", DISTANCE)):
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
    """Test each class of pokes on as many as the rarest has, and likewise each social behaviour."""
    rng = np.random.default_rng(aligned.seed)
    pokes = {name: recorded_events(aligned, times) for name, times in aligned.pokes.items()}
    social = aligned.social(aligned.behaviour) if aligned.behaviour else {}
    in_first = aligned.experiment.in_epoch(aligned.signal.times, aligned.first)
    spans = {name: bouts(mask & in_first) for name, mask in social.items()}

    def equally_many(classes: dict[str, Array]) -> dict[str, Array]:
        tested = {name: events for name, events in classes.items() if name in results.tunings}
        count = min(map(len, tested.values()), default=0)
        return {name: np.sort(rng.permutation(events)[:count], axis=0) for name, events in tested.items()}

    pokes = equally_many(pokes)
    frames = np.arange(len(in_first))
    masks = {
        name: np.searchsorted(edges.ravel(), frames, "right") % 2 == 1
        for name, edges in equally_many(spans).items()
    }
    tunings: dict[str, Tuning] = {}
    for epoch in aligned.experiment.epochs:
        events = {name: times for name, times in pokes.items() if aligned.epoch_of[name] == epoch}
        tunings |= responsive_cells(aligned, epoch, events, masks if epoch == aligned.first else {}, Gaps())
    return tunings


def _shares_by_trials(aligned: Aligned) -> dict[str, float]:
    """Return the share of cells that correct pokes activate, from each of the `TRIAL_COUNTS` that the session has."""
    pokes = np.random.default_rng(aligned.seed).permutation(
        recorded_events(aligned, aligned.pokes["correct poke"])
    )
    samples = {activated_in(count): np.sort(pokes[:count]) for count in TRIAL_COUNTS if count <= len(pokes)}
    tunings = responsive_cells(aligned, aligned.first, samples, {}, Gaps())
    return {name: float(np.mean(tuning.sign > 0)) for name, tuning in tunings.items()}


def _distances(results: SignalResults) -> dict[str, float]:
    values = {}
    for paths in results.paths.values():
        for a, b in itertools.combinations(paths.means, 2):
            values[f"distance between:{a} and {b}"] = paths.distances[a, b]
            values[f"distance within:{a} and {b}"] = (paths.distances[a, a] + paths.distances[b, b]) / 2
    return values


def _variances(aligned: Aligned, results: SignalResults) -> dict[str, float | None]:
    """Unique variance loses what unrelated activity would give, so that it is 0 where cells follow nothing."""
    if not aligned.behaviour:
        return {}
    places = nose_places(aligned, aligned.behaviour)
    periods = variance_periods(aligned, aligned.behaviour)
    values = {}
    for row in results.variance:
        period = row["period"]
        if period not in periods:
            values[f"variance:{period}"] = row["partner"]
            values[f"variance:{period}{UNCONTROLLED}"] = row["total"] - row["chance"]
            continue
        epoch, frames = periods[period]
        whole = aligned.frames(epoch)
        unrelated = unrelated_unique_variance(
            aligned.signal.steady[whole],
            np.searchsorted(whole, frames),
            {who: place[frames] for who, place in places.items()},
            seed=aligned.seed,
        )
        suffix = "" if period == (aligned.first or WHOLE) else f" {period}"
        values |= {
            f"unique variance:self{suffix}": row["self"] - unrelated["self"],
            f"unique share:self{suffix}": row["self_share"],
            f"unique variance:partner{suffix}": row["partner"],
            f"unique share:partner{suffix}": row["partner_share"],
            f"unique variance:partner{suffix}{UNCONTROLLED}": row["partner_uncontrolled"]
            - unrelated["partner"],
            f"unique share:partner{suffix}{UNCONTROLLED}": row["partner_share_uncontrolled"],
        }
    return values
