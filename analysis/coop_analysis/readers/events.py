"""Event tables: one row for each event, or one column of times for each animal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from coop_analysis.errors import DataError
from coop_analysis.nulls import USUAL_WINDOW
from coop_analysis.readers import event_doubts as doubts
from coop_analysis.readers.cells import name_key
from coop_analysis.readers.event_columns import Table, read_table
from coop_analysis.readers.event_roles import Columns, listed, read_choice
from coop_analysis.readers.event_rows import Events, read_event_rows
from coop_analysis.readers.session_order import date_keys, natural, session_numbers
from coop_analysis.segments import FEWEST_EVENTS, Array

FILLERS = (0, -1, 999, -999, 9999, -9999, 99999)
"""What programs write where a column has run out of times."""


@dataclass(frozen=True)
class Session:
    pair: str
    session: str
    condition: str
    animals: tuple[str, str]
    times: tuple[Array, Array]
    """Of the scored events, sorted, in seconds."""
    others: dict[tuple[str, str], Array] = field(default_factory=dict)
    """The times of every other event, by its type and animal."""
    number: int = 1
    """The number in the session's name or, where names have none, its place among the pair's sessions."""
    cues: Array = field(default_factory=lambda: np.zeros(0))
    """The times of the cues or trial starts that both animals share, sorted and without repeats."""
    duration: float | None = None
    """The session's length in seconds, if it was stated."""

    @property
    def span(self) -> tuple[float, float]:
        """When the session starts and ends. Without a `duration`, these are its first and its last event.

        A session with a `duration` starts at zero, or at its first event if its clock began earlier.
        """
        times = np.concatenate([*self.times, *self.others.values(), self.cues])
        first, last = (float(times.min()), float(times.max())) if len(times) else (0.0, 0.0)
        if self.duration is None:
            return first, last
        start = 0.0 if first >= 0 and last <= self.duration else first
        return start, start + self.duration


class EventTable(NamedTuple):
    sessions: list[Session]
    """By pair, and within a pair in the order of the sessions."""
    notes: list[str]
    """Whatever in the file is not scored, or was read in a way that one might not expect."""


def read_events(
    path: str | Path,
    event: str | None = None,
    sheet: str | None = None,
    columns: Columns = None,
    time_unit: str | None = None,
    window: float = USUAL_WINDOW,
    cue: str | Sequence[str] | None = None,
    duration: float | Literal["events"] | None = None,
) -> EventTable:
    """The sessions in the CSV, TSV or Excel table at `path`. What is in doubt raises a `DataError`.

    `event` is the type that is scored. It may be left out if there is one type, or one poke, press or pull.
    `sheet` picks a workbook's sheet. `columns` names columns as `--columns` does, in one text, in a list or as
    `{"time": "AbsTime", "animal": "Lever"}`. `time_unit` is such as `ms` or `min`. `window` is the one that the
    trials will be scored with, in seconds, by which doubts are judged.
    """
    path = Path(path)
    notes: list[str] = []
    choice = read_choice(columns)
    table = read_table(path, sheet, choice, notes)
    events = read_event_rows(table, choice, time_unit, notes, [cue] if isinstance(cue, str) else cue or ())
    frame = _without_padding(events, notes)
    scored = _scored_type(path, events, frame[~frame["is_cue"]], event, notes)
    if repeats := int(frame[~frame["is_cue"]].drop(columns="row").duplicated().sum()):
        notes.append(f"{repeats} events repeat another exactly. They are kept, and the scoring ignores them.")
    found = list(_sessions(table, events, frame, scored, notes))
    sessions = []
    for session, _ in found:
        first, last = session.span
        sessions.append(replace(session, duration=last - first if duration == "events" else duration))
        if duration is not None and duration != "events" and last - first > duration + 1:
            raise DataError(
                f"{path}: the events run from {first:g} to {last:g} s, but duration is {duration:g} s. "
                "Check duration and time_unit"
            )
    checked = [rows for _, rows in found]
    if not events.has_unit:
        doubts.check_not_too_slow(path, checked, window)
    for column in events.unused:
        doubts.check_unused(
            path, table.header[column], table.columns[column], checked, window, choice.is_whole
        )
    if not events.has_unit:  # only now, since a clock that starts with each trial is quick too
        doubts.check_not_too_quick(path, checked, window)
    others = [table.columns[column] for column in events.unused + events.ignored]
    for session, rows in found:
        doubts.check_one_clock(path, table.rows, rows, others)
        if not session.session and not events.ignored:
            doubts.check_one_sitting(path, rows, window)
        _check_overlap(path, session)
    notes += _notes_on_the_clock(checked, window)
    return EventTable(sessions, list(dict.fromkeys(notes)))


def _sessions(
    table: Table, events: Events, frame: pd.DataFrame, scored: int, notes: list[str]
) -> Iterator[tuple[Session, doubts.Scored]]:
    """Each session in order, with the rows of its events of the type `scored`."""
    names = events.names
    dates = date_keys(table.path, names["session"])
    numbers = {} if dates else session_numbers(names["session"])
    pairs = {names["pair"][code]: rows for code, rows in frame.groupby("pair")}
    for pair in sorted(pairs, key=natural):
        animals = _animals(table.path, table.rows, events, pairs[pair].query("not is_cue"), scored)
        parts = {
            (names["session"][session], names["condition"][condition]): rows
            for (session, condition), rows in pairs[pair].groupby(["session", "condition"], sort=False)
        }
        places: dict[str, int] = {}
        for name, condition in _in_order(list(parts), dates, notes):
            rows = parts[name, condition]
            cues = np.unique(rows["time"][rows["is_cue"]])
            rows = rows[~rows["is_cue"]]
            times = {
                (names["event"][kind], names["animal"][animal]): np.sort(own.to_numpy())
                for (kind, animal), own in rows.groupby(["event", "animal"])["time"]
            }
            a, b = (times.pop((names["event"][scored], animal), np.zeros(0)) for animal in animals)
            number = numbers.get(name, places.setdefault(name, len(places) + 1))
            rows = rows[rows["event"] == scored]
            second = rows["animal"] == names["animal"].index(animals[1])
            yield (
                Session(pair, name, condition, animals, (a, b), times, number, cues),
                doubts.Scored(rows["row"].to_numpy(), rows["time"].to_numpy(), second.to_numpy()),
            )


def _without_padding(events: Events, notes: list[str]) -> pd.DataFrame:
    """Padding is a filler that an animal's times repeat, or whatever ends the rise of its own column."""
    frame = events.frame
    is_filler = frame["written"].isin(FILLERS) & ~frame["is_cue"]
    padding = np.zeros(len(frame), bool)
    clocks = ["pair", "session", "condition", "event", "animal"]
    for _, own in frame[~frame["is_cue"]].groupby(clocks) if is_filler.any() or events.animal_columns else ():
        written = own["written"]
        fillers = written[is_filler[own.index]]
        rest = written.drop(fillers.index)
        is_outside = (fillers <= 0) | (fillers > rest.max())
        padding[fillers.index[fillers.duplicated(keep=False) & is_outside]] = True
        if events.animal_columns:
            padding[written.index[_ends_the_rise(written.to_numpy())]] = True
    for value, count in Counter(frame["written"][padding]).items():
        notes.append(f"{count} times of {value:g} were taken for padding, and left out.")
    return frame[~padding].drop(columns="written")


def _ends_the_rise(times: Array) -> Array:
    """Marks, among rising times, those of 0 or less after the first, and a far later one that the end repeats."""
    rising = times[times > 0]
    if not len(rising) or (np.diff(rising) < 0).any():
        return np.zeros(len(times), bool)
    marked = (times <= 0) & (np.arange(len(times)) > np.argmax(times > 0))
    last = rising[-1]
    earlier = rising[rising < last]
    if (
        len(earlier) >= FEWEST_EVENTS
        and len(rising) - len(earlier) > 1
        and last - earlier[-1] > np.ptp(earlier)
    ):
        marked |= times == last
    return np.asarray(marked)


def _notes_on_the_clock(sessions: list[doubts.Scored], window: float) -> list[str]:
    notes = []
    gaps = np.concatenate([np.diff(np.sort(session.times)) for session in sessions])
    if pauses := sum(len(doubts.long_pauses(session, window)[0]) for session in sessions):
        notes.append(
            f"{pauses} pauses of over an hour count as part of a session, which lowers its chance and its rates. "
            "If they lie between sessions, tell those apart in a column named session."
        )
    if len(gaps) >= doubts.FEWEST_GAPS and window % 1 and not (gaps % 1).any():
        notes.append(
            f"The times are whole seconds, so the window of {window:g} s acts as one of {window // 1:g}."
        )
    return notes


def _scored_type(
    path: Path, events: Events, frame: pd.DataFrame, wanted: str | None, notes: list[str]
) -> int:
    names = events.names["event"]
    counts = {names[code]: count for code, count in Counter(frame["event"]).items()}
    if not counts:
        raise DataError(f"{path} holds no times")
    if wanted is None:
        fitting = [kind for kind in counts if len(counts) == 1 or doubts.SCORED.fullmatch(name_key(kind))]
    elif not any(counts):
        raise DataError(f"{path} has no column of event types for --event. Name it with --columns event=NAME")
    else:
        fitting = [kind for kind in counts if kind == wanted]
        fitting = fitting or [kind for kind in counts if name_key(kind) == name_key(wanted)]
    if len(fitting) != 1:
        raise DataError(
            f"{path} has the event types: {listed(sorted(counts))}. Name the one to score with --event"
        )
    notes += [
        f"{count} events of type {kind!r} are not scored."
        for kind, count in sorted(counts.items())
        if kind != fitting[0]
    ]
    return names.index(fitting[0])


def _animals(
    path: Path, row_numbers: Array, events: Events, rows: pd.DataFrame, scored: int
) -> tuple[str, str]:
    """A pair's two animals. Events of other types may be nobody's, as a light's are."""
    names = events.names["animal"]
    nobody = [code for code, name in enumerate(names) if name.casefold() in ("", "no focal subject")]
    is_nobody = rows["animal"].isin(nobody)
    if len(unowned := rows["row"][is_nobody & (rows["event"] == scored)]):
        raise DataError(f"{path}, row {row_numbers[unowned.iloc[0]]}: the animal is missing")
    counts = rows["animal"][~is_nobody].value_counts()
    animals = sorted({*(names[code] for code in counts.index), *events.animal_columns}, key=natural)
    if len(animals) != 2:
        pair = events.names["pair"][rows["pair"].iloc[0]]
        rarest = rows[rows["animal"] == counts.idxmin()] if len(counts) else rows
        whose = f"pair {pair!r}" if pair else "the table"
        hint = (
            ""
            if pair or len(animals) < 2
            else " For several pairs, name their column with --columns pair=NAME."
        )
        raise DataError(
            f"{path}, row {row_numbers[rarest['row'].iloc[0]]}: with {names[rarest['animal'].iloc[0]]!r}, "
            f"{whose} has {len(animals)} animals, not 2: {listed(animals[:8])}.{hint}"
        )
    return animals[0], animals[1]


def _in_order(
    parts: list[tuple[str, str]], dates: dict[str, object] | None, notes: list[str]
) -> list[tuple[str, str]]:
    """A pair's sessions and conditions."""
    if dates:
        return sorted(parts, key=lambda part: (dates[part[0]], part[1]))
    if len({tuple(natural(name)[::2]) for name, _ in parts}) == 1:
        return sorted(parts, key=lambda part: (natural(part[0]), part[1]))
    notes.append("The sessions are not numbered alike, so they are taken in the order in which they appear.")
    return parts


def _check_overlap(path: Path, session: Session) -> None:
    a, b = session.times
    if min(len(a), len(b)) > 1 and (a[0] > b[-1] or b[0] > a[-1]):
        labels = {"pair": session.pair, "session": session.session}
        where = "".join(f", {kind} {label!r}" for kind, label in labels.items() if label)
        spans = [
            f"{animal} from {times[0]:g} to {times[-1]:g} s"
            for animal, times in zip(session.animals, session.times, strict=True)
        ]
        raise DataError(f"{path}{where}: the two clocks do not overlap: {' and '.join(spans)}")
