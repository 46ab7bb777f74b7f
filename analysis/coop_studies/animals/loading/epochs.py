"""A session's epochs. One that repeats has several periods, which are cut to one length."""

from typing import NamedTuple

import numpy as np

from coop_analysis import DataError
from coop_analysis.segments import Array
from coop_studies.animals.loading.description import Description

SHORTEST_OVERHANG = 1800
"""Animals may well do nothing for this many seconds at an epoch's edge."""


class Period(NamedTuple):
    """One unbroken stretch of an epoch."""

    epoch: str
    name: str
    """The epoch's name, with a number if the epoch repeats."""
    start: float
    end: float
    seconds: float | None
    """The length that its rates are taken over. A session without epochs has none that is stated."""

    def holds(self, times: Array) -> Array:
        return np.asarray((times >= self.start) & (times < self.end))


def find_periods(description: Description, pokes: Array, notes: list[str]) -> list[Period]:
    """Returns the periods in the epochs' order, or by time if one repeats. A session without epochs is one period."""
    if not description.epochs:
        return [Period("", "", -np.inf, np.inf, None)]
    periods = []
    starts = []
    for epoch, spans in description.spans.items():
        for number, (start, end) in enumerate(spans, 1):
            name = f"{epoch} {number}" if len(spans) > 1 else epoch
            first, last = _within_reach(name, start, end, pokes, notes)
            periods.append(Period(epoch, name, start, end, last - first))
            starts.append(first)
    repeats = len(periods) > len(description.epochs)
    length = description.epoch_seconds or ("shortest" if repeats else "whole")
    if length != "whole":
        periods = _cut(periods, starts, None if length == "shortest" else float(length), notes)
    return sorted(periods, key=lambda period: period.start) if repeats else periods


def _within_reach(name: str, start: float, end: float, pokes: Array, notes: list[str]) -> tuple[float, float]:
    """Returns a period's start and end. An edge far beyond the events, such as 99999, moves to the nearest poke."""
    if not ((pokes >= start) & (pokes < end)).any():
        return start, end
    margin = max(np.ptp(pokes), SHORTEST_OVERHANG)
    first = float(pokes.min()) if start < pokes.min() - margin else start
    last = float(pokes.max()) if end > pokes.max() + margin else end
    if (first, last) != (start, end):
        remark = f"The epoch {name} reaches far beyond the events"
        notes.append(f"{remark}. Its rates are over {first:.10g} to {last:.10g} s.")
    return first, last


def _cut(periods: list[Period], starts: list[float], seconds: float | None, notes: list[str]) -> list[Period]:
    """Cuts each period to its first `seconds`, or to the length of the shortest."""
    lengths = {period.name: period.seconds or 0.0 for period in periods}
    shortest = min(lengths, key=lengths.__getitem__)
    least = lengths[shortest]
    seconds = seconds or least
    if seconds > least + 1e-6:
        raise DataError(f"epoch_seconds is {seconds:g}, but the epoch {shortest} lasts only {least:g} s")
    if max(lengths.values()) > seconds + 1e-6:
        notes.append(f"To match their durations, only the first {seconds:g} s of each epoch's periods count.")
    return [
        period._replace(start=first, end=min(first + seconds, period.end), seconds=seconds)
        for period, first in zip(periods, starts, strict=True)
    ]
