"""A session's neural signal: loaded, rid of its gaps, z-scored and cut into epochs."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coop_analysis import DataError, read_signal
from coop_analysis.readers.events import Session
from coop_analysis.segments import Array
from coop_analysis.timeline import bridged, covered, without_drift
from coop_envs.core.errors import unknown
from coop_studies.animals.loading import clocks
from coop_studies.animals.loading.description import Description
from coop_studies.animals.loading.epochs import Period
from coop_studies.animals.loading.tracking import folded


@dataclass(frozen=True)
class LoadedSignal:
    """One animal's cells, in the frames that have values."""

    activity: Array
    """The z-scored activity, indexed [frame, cell]."""
    detrended: Array
    """The activity minus each cell's slow trend within each period."""
    deviations: Array
    """Each cell's s.d. in the file's unit, by which its activity was divided."""
    times: Array
    bounds: Array
    """The frames at which the epochs' periods begin and end, with 0 and the number of frames."""
    cells: list[str]
    animal: int
    decode: bool


def load_signal(
    name: str, description: Description, folder: Path, session: Session, periods: list[Period]
) -> tuple[LoadedSignal, clocks.LoadedStream]:
    """Returns the signal without its unusable cells and frames, and what the checks of the clocks need of it."""
    settings = description.signals[name]
    animals = list(map(folded, session.animals))
    if folded(settings.animal) not in animals:
        raise unknown(f"animal for {settings.file}", settings.animal, session.animals)
    animal = animals.index(folded(settings.animal))
    options = settings.model_dump(exclude={"file", "animal", "decode", "times_file", "offset", "duration"})
    if settings.times_file:  # The clock is then not in the signal's file.
        options |= {"times": None, "time_unit": None}
    traces = read_signal(folder / settings.file, **options)
    times = clocks.frame_times(settings.file, settings, folder, len(traces.values), traces.times)
    has_clock = traces.times is not None or bool(settings.times)
    stream = clocks.LoadedStream(settings.file, settings, times, has_clock)
    # Programs that follow cells across days fill the column of an absent one with zeros.
    varies = np.fmax.reduce(traces.values) > np.fmin.reduce(traces.values)
    if not varies.any():
        raise DataError(f"{settings.file} has no cell whose values vary")
    if not varies.all():
        varying = list(itertools.compress(traces.cells, varies))
        traces = traces._replace(values=traces.values[:, varies], cells=varying)
    traces.values[_padding(traces.values)] = np.nan
    values = bridged(traces.values, times)
    frames, cells = _complete(np.isnan(values))
    if frames.sum() < 2:
        raise DataError(f"{settings.file} has fewer than two frames with values")
    missing = np.asarray(np.isnan(traces.values)[:, cells].any(axis=1))
    values = values[np.ix_(frames, cells)]
    times = times[frames]
    pokes = session.times[animal]
    lost = int((~covered(times, *np.add.outer(description.response_seconds, pokes))).sum())
    clocks.count_missing(stream, f"signal {name}", missing, frames, pokes_left_out=lost)
    left_out = {
        "regions of {} are not accepted as cells": traces.rejected,
        "cells of {} lack values where the others have them": (~cells).sum(),
        "columns of {} never vary, as for cells that are absent that day": (~varies).sum(),
    }
    for reason, count in left_out.items():
        if count:
            stream.notes.append(f"{count} {reason.format(settings.file)}, and are left out.")
    values -= values.mean(axis=0)
    deviations = values.std(axis=0)
    values /= np.where(np.ptp(values, axis=0) > 0, deviations, np.inf)
    edges = [edge for period in periods for edge in (period.start, period.end)]
    bounds = np.unique(np.r_[0, np.searchsorted(times, edges), len(times)])
    detrended = np.empty_like(values)
    for start, end in itertools.pairwise(bounds):
        detrended[start:end] = without_drift(values[start:end], times[start:end], description.drift_seconds)
    names = list(itertools.compress(traces.cells, cells))
    return LoadedSignal(values, detrended, deviations, times, bounds, names, animal, settings.decode), stream


def _padding(values: Array) -> Array:
    """Marks the frames that a program filled with zeros, in traces that are no counts and are seldom zero."""
    zeros = values == 0
    blank = zeros.all(axis=1)
    if values.shape[1] < 3 or not blank.any() or blank.all():
        return np.zeros(len(values), bool)
    return np.asarray(blank & (zeros[~blank].mean() < 0.01) & (values % 1 > 0).any())


def _complete(lacking: Array) -> tuple[Array, Array]:
    """Returns masks of the frames and cells to keep, so that most values remain and none is `lacking[frame, cell]`.

    The cells that lack the most go first.
    """
    order = np.argsort(lacking.sum(axis=0), kind="stable")
    whole_frames = (~np.logical_or.accumulate(lacking[:, order], axis=1)).sum(axis=0)
    kept = np.argmax(whole_frames * np.arange(1, len(order) + 1)) + 1
    cells = np.isin(np.arange(len(order)), order[:kept])
    return np.asarray(~lacking[:, cells].any(axis=1)), cells
