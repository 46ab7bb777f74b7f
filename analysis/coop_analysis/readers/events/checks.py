"""What must hold for any event table. Each refusal names the way on.

`sessions` are the rows of each session's scored events, in the file's order, as `Events.frame` has them.
"""

import bisect
import re

import numpy as np
import pandas as pd

from coop_analysis.errors import DataError
from coop_analysis.readers.events.rows import Events
from coop_analysis.readers.tables.names import name_key
from coop_analysis.readers.tables.time_units import named_unit
from coop_analysis.segments import FEWEST_EVENTS, Array

SCORED = re.compile(r"(nose)?pokes?|(lever)?(press|pull)(es|s)?")
_DESCRIBES_AN_EVENT = re.compile(
    r"note|comment|remark|modifier|duration|latency|force|reward|success|correct|outcome|result|^(hit|port|side)"
)
_NAMES_A_GROUP = re.compile(r"(box|cage|chamber|rig|arena|setup|date|group|cohort|run|treatment)(n.*|id)?")


def check_times_rise(events: Events, sessions: list[pd.DataFrame], notes: list[str]) -> None:
    """Refuses an animal's times that do not rise: they may be intervals, or on a clock that starts again."""
    if events.animal_columns and len(sessions) > 2 and all(rows["row"].nunique() < 2 for rows in sessions):
        raise DataError(
            f"{events.table.path} has one row for each session, so its columns hold no rising times of events. "
            "Give a table with the time of every event"
        )
    unordered = [rows for rows in sessions if not all(_rises(times) for times in _times_by(rows, "animal"))]
    header = events.table.header
    sorting = [c for c in events.unused + events.ignored if unordered and _is_sorted_by(events, c, unordered)]
    if any(
        column in events.ignored or _DESCRIBES_AN_EVENT.search(name_key(header[column])) for column in sorting
    ):
        return
    if sorting:
        raise _needs_a_role(events, sorting[0], "session", "the clock starts again where it changes")
    if unordered and _is_shuffled(unordered, bool(events.animal_columns)):
        notes.append("The rows are in no order, and were sorted by time.")
    elif unordered:
        rows = unordered[0]
        row = rows["row"][rows.groupby("animal")["time"].diff() < 0].iloc[0]
        raise DataError(
            f"{events.table.path}, row {events.table.row_numbers[row]}: the clock starts again, or these are no "
            "rising times. For a clock of each trial, name the session's with --columns time=NAME. Tell several "
            "sessions apart in a column named session. Add intervals up, and sort rows that are only out of order"
        )


def check_unit(events: Events, sessions: list[pd.DataFrame], window: float) -> None:
    """Asks for the unit of a clock that would, in seconds, make sessions implausibly long or short."""
    gaps = np.concatenate([np.diff(np.unique(t)) for rows in sessions for t in _times_by(rows, "animal")])
    if events.has_unit or len(gaps) < 2:
        return
    length = max(np.ptp(rows["time"]) for rows in sessions)
    close = np.mean(np.concatenate([np.diff(np.unique(rows["time"])) for rows in sessions]) <= max(window, 1))
    is_slow = length > 20_000 * window and np.median(gaps) > 130 * window and close <= 0.02
    is_quick = length < min(240 * window, 180) and gaps.mean() < min(2 * window, 1.5) and len(gaps) >= 20
    if is_slow or is_quick:
        raise DataError(
            f"{events.table.path}: a session's events span {length:,.6g}, so the times may not be seconds. "
            f"Give their unit with --set time_unit={'ms' if is_slow else 'min'}, or with --set time_unit=s"
        )


def check_unused(events: Events, sessions: list[pd.DataFrame], window: float, named: bool) -> None:
    """Asks for the role of a column of labels that would change the trials.

    Where the user has `named` the times and the animals, only a name such as `Box` raises the question.
    """
    for column in events.unused:
        name = events.table.header[column]
        if _DESCRIBES_AN_EVENT.search(name_key(name)):
            continue
        labels = events.table.texts(column)
        values = set(labels)
        may_group = not named or _NAMES_A_GROUP.fullmatch(name_key(name))
        is_measure = named_unit(name) or any(
            re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*|true|yes|", value.casefold()) for value in values
        )
        in_time = [rows.assign(label=labels[rows["row"]]).sort_values("time") for rows in sessions]
        names_events = not named and any(SCORED.fullmatch(name_key(value)) for value in values)
        if len(values) > 1 and (names_events or all(map(_takes_turns, in_time))):
            raise _needs_a_role(events, column, "event", "it names events, or their starts and ends")
        if may_group and not is_measure and any(_parts_trials(rows, window) for rows in in_time):
            raise _needs_a_role(events, column, "session", "correct trials would join rows that differ in it")


def _needs_a_role(events: Events, column: int, role: str, sign: str) -> DataError:
    name = events.table.header[column]
    return DataError(
        f"{events.table.path}: the column {name!r} is not used, but {sign}. "
        f"Give it a role, as with --columns {role + '=' + name!r}, or add {'ignore=' + name!r} to --columns"
    )


def _times_by(rows: pd.DataFrame, by: object) -> list[Array]:
    return [times.to_numpy() for _, times in rows.groupby(by)["time"]]


def _rises(times: Array) -> bool:
    """Tells whether times are in order, but for a few that were added later, or a part that was moved whole."""
    orders = times, times[::-1], np.roll(times, -times.argmin())
    misplaced = len(times) - max(map(_longest_rise, orders)) if (np.diff(times) < 0).any() else 0
    return len(times) < FEWEST_EVENTS or (misplaced < FEWEST_EVENTS and misplaced <= len(times) / 5)


def _longest_rise(times: Array) -> int:
    """Returns how many of the times, at most, are in rising order among themselves."""
    ends: list[float] = []
    for time in times.tolist():
        place = bisect.bisect_right(ends, time)
        ends[place : place + 1] = [time]
    return len(ends)


def _is_sorted_by(events: Events, column: int, sessions: list[pd.DataFrame]) -> bool:
    """Tells whether a column has a few values, within each of which the times rise."""
    texts = events.table.texts(column)
    labelled = [rows.assign(label=texts[rows["row"]]) for rows in sessions]
    are_few = all(rows["label"].nunique() <= min(np.sqrt(len(rows)), len(rows) / 20 + 1) for rows in labelled)
    return are_few and all(_rises(t) for rows in labelled for t in _times_by(rows, ["animal", "label"]))


def _is_shuffled(sessions: list[pd.DataFrame], is_wide: bool) -> bool:
    """Tells a random order of a session's rows from intervals and from clocks that start again.

    Those crowd into the length of a trial, or rise more often than they fall, or have the animals in an order.
    The limits are three standard deviations of a random order.
    """
    steps = np.concatenate([np.sign(np.diff(t)) for rows in sessions for t in _times_by(rows, "animal")])
    is_spread = all(np.ptp(np.percentile(rows["time"], [25, 75])) > 120 for rows in sessions)
    if is_wide:
        pairs = [rows.pivot(index="row", columns="animal", values="time").dropna() for rows in sessions]
        is_mixed = all(
            len(pair) and _rises(pair.sort_values(pair.columns[0]).to_numpy()[:, -1]) for pair in pairs
        )
    else:
        firsts = [(rows["animal"] == rows["animal"].min()).to_numpy() for rows in sessions]
        excess = sum(np.diff(first).sum() - 2 * first.sum() * (1 - first.mean()) for first in firsts)
        is_mixed = abs(excess) <= 1.5 * np.sqrt(len(steps))
    return bool(is_spread and is_mixed and abs(steps.sum()) <= np.sqrt(3 * len(steps)))


def _takes_turns(rows: pd.DataFrame) -> bool:
    """Tells whether each animal's labels go back and forth between two, as starts and ends of events do."""
    labels = rows.groupby("animal")["label"]
    alternates = (rows["label"] != labels.shift()).all() and labels.first().nunique() == 1
    return bool(len(rows) >= 8 and rows["label"].nunique() == 2 and alternates)


def _parts_trials(rows: pd.DataFrame, window: float) -> bool:
    """Tells whether a few labels, which both animals have, recur and differ between events that answer."""
    changes = rows["label"] != rows["label"].shift()
    count = rows["label"].nunique()
    is_shared = (rows.groupby("label")["animal"].nunique() > 1).any()
    recurs = (rows["label"] != rows.groupby("animal")["label"].shift()).sum() > 2 * count
    answers = (rows["animal"] != rows["animal"].shift()) & (rows["time"].diff() <= window)
    return bool(count**2 <= len(rows) and is_shared and recurs and (changes & answers).any())
