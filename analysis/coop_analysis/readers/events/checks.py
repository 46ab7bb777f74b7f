"""What must hold for any event table. Each refusal names the way on."""

import bisect
import re
from typing import NamedTuple

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.events.rows import Events
from coop_analysis.readers.tables.names import name_key
from coop_analysis.readers.tables.time_units import named_unit
from coop_analysis.segments import FEWEST_EVENTS, Array

SCORED = re.compile(r"(nose)?pokes?|(lever)?(press|pull)(es|s)?")
_DESCRIBES_AN_EVENT = re.compile(
    r"note|comment|remark|modifier|duration|latency|force|reward|success|correct|outcome|result|^(hit|port|side)"
)
_NO_LABEL = re.compile(r"-?\d*[.,]\d*[1-9]\d*|true|yes|", re.IGNORECASE)
"""A column with such a value holds measurements, flags or remarks."""
_NAMES_A_GROUP = re.compile(r"(box|cage|chamber|rig|arena|setup|date|group|cohort|run|treatment)(n.*|id)?")


class ScoredRows(NamedTuple):
    """A session's scored events in the file's order: their rows, their times, and which are the second animal's."""

    rows: Array
    times: Array
    is_second: Array

    def by_animal(self, values: Array) -> tuple[Array, Array]:
        return values[~self.is_second], values[self.is_second]

    def take(self, chosen: Array) -> "ScoredRows":
        return ScoredRows(self.rows[chosen], self.times[chosen], self.is_second[chosen])

    def rises(self) -> bool:
        return all(map(_rises, self.by_animal(self.times)))


def check_times_rise(events: Events, sessions: list[ScoredRows], notes: list[str]) -> None:
    """Refuses an animal's times that do not rise: they may be intervals, or on a clock that starts again."""
    table = events.table
    has_single_rows = len(sessions) > 2 and all(len(set(session.rows)) < 2 for session in sessions)
    if events.animal_columns and has_single_rows:
        raise DataError(
            f"{table.path} has one row for each session, so its columns hold no rising times of events. "
            "Give a table with the time of every event"
        )
    if not (unordered := [session for session in sessions if not session.rises()]):
        return
    for column in events.ignored + events.unused:
        labels = table.texts(column)
        if all(_is_sorted_by(labels[session.rows], session) for session in unordered):
            if column in events.ignored or _DESCRIBES_AN_EVENT.search(name_key(table.header[column])):
                return
            raise _needs_a_role(events, column, "session", "the clock starts again where it changes")
    if not _is_shuffled(unordered, bool(events.animal_columns)):
        first = unordered[0]
        pairs = zip(first.by_animal(first.rows), first.by_animal(first.times), strict=True)
        row = np.concatenate([rows[1:][np.diff(times) < 0] for rows, times in pairs]).min()
        raise table.refusal(
            row,
            "the clock starts again, or these are no rising times. "
            "For a clock of each trial, name the session's with --columns time=NAME. Tell several sessions "
            "apart in a column named session. Add intervals up, and sort rows that are only out of order",
        )
    notes.append("The rows are in no order, and were sorted by time.")


def check_unit(events: Events, sessions: list[ScoredRows], window: float) -> None:
    """Asks for the unit of a clock that would, in seconds, make sessions implausibly long or short."""
    clocks = [times for session in sessions for times in session.by_animal(session.times)]
    gaps = np.concatenate([np.diff(np.unique(times)) for times in clocks])
    if events.has_unit or len(gaps) < 2:
        return
    length = max(np.ptp(session.times) for session in sessions)
    longer, shorter = max(window, 0.75), min(window, 0.75)
    close = np.concatenate([np.diff(np.unique(session.times)) for session in sessions]) <= longer
    is_slow = length > 20_000 * longer and np.median(gaps) > 130 * longer and close.mean() <= 0.02
    is_quick = length < 240 * shorter and gaps.mean() < 2 * shorter and len(gaps) >= 20
    if is_slow or is_quick:
        raise DataError(
            f"{events.table.path}: a session's events span {length:,.6g}, so the times may not be seconds. "
            f"Give their unit with --set time_unit={'ms' if is_slow else 'min'}, or with --set time_unit=s"
        )


def check_unused(events: Events, sessions: list[ScoredRows], window: float, named: bool) -> None:
    """Asks for the role of a column of labels that would change the trials.

    Where the user has `named` the times and the animals, they are believed but for clear signs.
    """
    in_time = [session.take(np.argsort(session.times, kind="stable")) for session in sessions]
    for column in events.unused:
        name = events.table.header[column]
        values, codes = np.unique(events.table.texts(column), return_inverse=True)
        if len(values) < 2 or _DESCRIBES_AN_EVENT.search(name_key(name)):
            continue
        names_events = not named and any(SCORED.fullmatch(name_key(value)) for value in values)
        if names_events:
            raise _needs_a_role(events, column, "event", "it names events")
        if all(_takes_turns(codes[session.rows], session) for session in in_time):
            first = values[codes[in_time[0].rows[0]]]
            raise _needs_a_role(events, column, "event", "its values take turns", first)
        if named_unit(name) or any(map(_NO_LABEL.fullmatch, values)):
            continue
        if any(_changes_in_pauses(codes[session.rows], session) for session in in_time):
            raise _needs_a_role(events, column, "session", "long pauses lie between its values")
        mixed = [session for session in in_time if _are_interleaved(codes[session.rows], session)]
        if mixed and _NAMES_A_GROUP.fullmatch(name_key(name)):
            raise _needs_a_role(events, column, "session", "its values are mixed within a session")
        if not named and any(_splits_trials(codes[session.rows], session, window) for session in mixed):
            raise _needs_a_role(events, column, "session", "correct trials would join rows that differ in it")


def _needs_a_role(events: Events, column: int, role: str, sign: str, start: str = "") -> DataError:
    """Returns the refusal of an unused column, which shows a `sign` of having the `role` of a session or an event.

    `start` is the value that may mark the start of an event. In a column of 1 and 0, that is 1.
    """
    name = events.table.header[column]
    start = "1" if {*events.table.texts(column)} - {""} == {"0", "1"} else start
    option = f"where={name}={start}"
    keep_starts = f"If it marks starts and ends, keep the starts with --set {option!r}. Otherwise give"
    way_on = keep_starts if start else "Give"
    return DataError(
        f"{events.table.path}: the column {name!r} is not used, but {sign}. "
        f"{way_on} it a role, as with --columns {role + '=' + name!r}, or add {'ignore=' + name!r} to --columns"
    )


def _rises(times: Array) -> bool:
    """Tells whether times are in order, but for a few that were added later, or a part that was moved whole."""
    if len(times) < FEWEST_EVENTS or (np.diff(times) >= 0).all():
        return True
    misplaced = len(times) - max(map(_longest_rise, (times, times[::-1], np.roll(times, -times.argmin()))))
    return misplaced < FEWEST_EVENTS and misplaced <= len(times) / 5


def _longest_rise(times: Array) -> int:
    """Returns how many of the times, at most, are in rising order among themselves."""
    ends: list[float] = []
    for time in times.tolist():
        place = bisect.bisect_right(ends, time)
        ends[place : place + 1] = [time]
    return len(ends)


def _is_sorted_by(labels: Array, session: ScoredRows) -> bool:
    """Tells whether there are a few `labels`, within each of which the times rise."""
    are_few = len(set(labels)) <= min(len(labels) / 20 + 1, 5)
    return are_few and all(session.take(labels == label).rises() for label in set(labels))


def _is_shuffled(sessions: list[ScoredRows], is_wide: bool) -> bool:
    """Tells a random order of a session's rows from intervals and from clocks that start again.

    Those crowd into the length of a trial or near zero, or rise more often than they fall, or have the animals
    in an order. The limits of the last two are three standard deviations of a random order.
    """
    clocks = [times for session in sessions for times in session.by_animal(session.times)]
    steps = np.concatenate([np.sign(np.diff(times)) for times in clocks])
    quartiles = [np.percentile(session.times, [0, 25, 50, 75, 100]) for session in sessions]
    is_spread = all(q[3] - q[1] > 120 and q[2] - q[0] > 0.28 * (q[4] - q[0]) for q in quartiles)
    if is_wide:  # Rows move whole, so the order of one column is that of the other.
        by_time = [session.take(np.argsort(session.times)) for session in sessions]
        orders = [session.by_animal(session.rows) for session in by_time]
        is_mixed = all(np.array_equal(a[np.isin(a, b)], b[np.isin(b, a)]) for a, b in orders)
    else:
        flags = [session.is_second for session in sessions]
        excess = sum(np.diff(second).sum() - 2 * second.sum() * (1 - second.mean()) for second in flags)
        is_mixed = abs(excess) <= 1.5 * np.sqrt(len(steps))
    return bool(is_spread and is_mixed and abs(steps.sum()) <= np.sqrt(3 * len(steps)))


def _takes_turns(codes: Array, session: ScoredRows) -> bool:
    """Tells whether each animal's labels go back and forth between two, as starts and ends of events do."""
    by_animal = session.by_animal(codes)
    take_turns = (len(row) > 3 and row[0] == codes[0] and np.diff(row).all() for row in by_animal)
    return len(set(codes)) == 2 and all(take_turns)


def _changes_in_pauses(codes: Array, session: ScoredRows) -> bool:
    """Tells whether a column's label changes rarely, and only in pauses of over ten minutes."""
    pauses = np.diff(session.times)[np.diff(codes) != 0]
    return bool(0 < len(pauses) < len(codes) / 10 and pauses.min() > 600)


def _are_interleaved(codes: Array, session: ScoredRows) -> bool:
    """Tells whether there are a few labels, which both animals have and which come back."""
    count = len(set(codes))
    first, second = session.by_animal(codes)
    changes = np.count_nonzero(np.diff(first)) + np.count_nonzero(np.diff(second))
    return bool(count**2 <= len(codes) and np.isin(first, second).any() and changes > 2 * (count - 1))


def _splits_trials(codes: Array, session: ScoredRows, window: float) -> bool:
    """Tells whether the label in `codes` differs between the two events of any correct trial."""
    is_answered = np.diff(session.is_second) & (np.diff(session.times) <= window)
    return bool(np.diff(codes)[is_answered].any())
