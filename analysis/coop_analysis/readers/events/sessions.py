"""The sessions that an event table holds."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from coop_analysis.errors import DataError
from coop_analysis.readers.events import checks
from coop_analysis.readers.events.roles import HOW_TO_NAME, Columns, read_choice
from coop_analysis.readers.events.rows import SESSION_LABELS, Events, read_event_rows, read_event_table
from coop_analysis.readers.events.session_order import date_keys, natural, session_numbers
from coop_analysis.readers.tables.clock_texts import HOUR
from coop_analysis.readers.tables.names import Where, listed, name_key, places_of
from coop_analysis.segments import FEWEST_EVENTS, Array

FILLERS = (0, -1, 999, -999, 9999, -9999, 99999)
"""What programs write where a column has run out of times."""


@dataclass(frozen=True)
class Session:
    """One sitting of one pair. All times are sorted, and in seconds."""

    pair: str
    session: str
    condition: str
    animals: tuple[str, str]
    times: tuple[Array, Array]
    """The times of each animal's scored events."""
    others: dict[tuple[str, str], Array] = field(default_factory=dict)
    """The times of every other event but the cues, by its type and animal."""
    number: int = 1
    """The number in the session's name or, where names have none, its place among the pair's sessions."""
    cues: dict[str, Array] = field(default_factory=dict)
    """The times of the cues or trial starts that both animals share, by their type and without repeats."""
    duration: float | None = None
    """The session's length, if it was stated."""

    @property
    def cue_times(self) -> Array:
        """The times of the cues of all types."""
        return np.unique(np.concatenate([np.zeros(0), *self.cues.values()]))

    @property
    def span(self) -> tuple[float, float]:
        """When the session starts and ends. Without a `duration`, these are its first and its last event.

        A session with a `duration` starts at zero, or at its first event if its clock began earlier.
        """
        times = np.concatenate([*self.times, *self.others.values(), self.cue_times])
        first, last = (float(times.min()), float(times.max())) if len(times) else (0.0, 0.0)
        if self.duration is None:
            return first, last
        start = 0.0 if first >= 0 and last <= self.duration else first
        return start, max(start + self.duration, last)


class EventTable(NamedTuple):
    sessions: list[Session]
    """The sessions by pair, and within a pair in the order of time."""
    notes: list[str]
    """Whatever in the file is not scored, or was read in a way that one might not expect."""


def read_events(
    path: str | Path,
    event: str | None = None,
    sheet: str | None = None,
    columns: Columns = None,
    time_unit: str | None = None,
    window: float = 0.75,
    cue: str | Sequence[str] | None = None,
    duration: float | Literal["events"] | None = None,
    where: Where | None = None,
) -> EventTable:
    """Reads a table of two animals' events.

    Args:
        path: A CSV, TSV or Excel file, or an NWB file with a table of trials.
        event: The type to score. It may be left out if there is one type, or one poke, press or pull.
        sheet: A workbook's sheet, or an NWB file's table of intervals.
        columns: The columns' roles, as the text of `--columns`, a list of its entries, or a mapping such as
            `{"time": "AbsTime", "animal": "Lever"}`.
        time_unit: The unit of the times, such as `ms` or `min`, unless their header gives it.
        window: The seconds within which the partner must answer, by which the times' unit is judged.
        cue: The types of event that both animals share, or the columns of trial starts.
        duration: Each session's length in seconds, or `events` for the time from its first event to its last.
        where: For some columns, the values that mark the rows to read. `*` stands for any text.

    Returns:
        The sessions, and notes on how the file was read.

    Raises:
        DataError: The table cannot be read, or can be read in two ways. The message names the way on.

    Example:
        >>> _ = Path("pokes.csv").write_text("time,animal\\n1.5,ash\\n1.9,elm\\n")
        >>> read_events("pokes.csv").sessions[0].animals
        ('ash', 'elm')
    """
    notes: list[str] = []
    choice = read_choice(columns)
    if duration is not None and "duration" in choice.roles:
        raise DataError("give either duration or --columns duration=NAME")
    table = read_event_table(Path(path), sheet, choice, notes)
    cues = [cue] if isinstance(cue, str) else cue or []
    events = read_event_rows(table, choice, time_unit, cues, where or {}, notes)
    events = events._replace(frame=_without_padding(events, notes))
    acts = events.frame[~events.frame["is_cue"]]
    scored = _scored_type(table.path, acts, event, notes)
    if repeats := int(acts.drop(columns="row").duplicated().sum()):
        notes.append(f"{repeats} events repeat another exactly. They are kept, and the scoring ignores them.")
    found = list(_sessions(events, scored, notes))
    sessions = [session for session, _ in found]
    for session in sessions if events.animal_columns and not choice.animals else ():
        for animal, times in zip(session.animals, session.times, strict=True):
            _check_is_no_counter(table.path, animal, times, session.span[1])
    if cues:
        _check_cues(table.path, sessions)
    scored_rows = [rows for _, rows in found if len(rows.times)]
    checks.check_times_rise(events, scored_rows, notes)
    sessions = [_with_duration(table.path, session, duration) for session in sessions]
    checks.check_unit(events, scored_rows, window)
    checks.check_unused(events, scored_rows, window, choice.is_whole)
    for session in sessions:
        _check_one_sitting(table.path, session, notes)
    gaps = np.concatenate([np.diff(np.sort(rows.times)) for rows in scored_rows])
    if len(gaps) >= 20 and window % 1 and not (gaps % 1).any():
        effect = f"the window of {window:g} s acts as one of {window // 1:g}"
        notes.append(f"The times are whole seconds, so {effect}.")
    return EventTable(sessions, list(dict.fromkeys(notes)))


def _sessions(events: Events, scored: str, notes: list[str]) -> Iterator[tuple[Session, checks.ScoredRows]]:
    """Yields each session in order, with the rows of its events of the type `scored`."""
    names = list(events.frame["session"].unique())
    dates = date_keys(events.table.path, names)
    numbers = {} if dates else session_numbers(names)
    has_durations = events.frame["duration"].notna().any()
    pairs = dict(list(events.frame.groupby("pair")))
    for pair in sorted(pairs, key=natural):
        animals = _animals(events, pair, pairs[pair][~pairs[pair]["is_cue"]], scored)
        by_session = dict(list(pairs[pair].groupby(["session", "condition"], sort=False)))
        places: dict[str, int] = {}
        for name, condition in _in_order(list(by_session), dates, notes):
            rows = by_session[name, condition]
            seconds, is_cue = rows["time"].to_numpy(), rows["is_cue"].to_numpy()
            types, owners = rows["event"].to_numpy(), rows["animal"].to_numpy()
            times = {
                (event_type, owner): np.sort(seconds[~is_cue & (types == event_type) & (owners == owner)])
                for event_type, owner in sorted(set(zip(types[~is_cue], owners[~is_cue], strict=True)))
            }
            a, b = (times.pop((scored, animal), np.zeros(0)) for animal in animals)
            number = numbers.get(name, places.setdefault(name, len(places) + 1))
            duration = _duration(events, rows) if has_durations else None
            cues = {cue: np.unique(seconds[is_cue & (types == cue)]) for cue in sorted(set(types[is_cue]))}
            session = Session(pair, name, condition, animals, (a, b), times, number, cues, duration)
            all_rows = checks.ScoredRows(rows["row"].to_numpy(), seconds, owners == animals[1])
            yield session, all_rows.take(~is_cue & (types == scored))


def _duration(events: Events, rows: pd.DataFrame) -> float:
    """Returns the one length that a session's `rows` state in a column."""
    lengths = rows["duration"].dropna().unique()
    if len(lengths) != 1 or lengths[0] <= 0:
        cause = "the rows of this session must state one duration above 0"
        raise events.table.refusal(rows["row"].iloc[0], cause)
    return float(lengths[0])


def _with_duration(path: Path, session: Session, duration: float | Literal["events"] | None) -> Session:
    """Gives a session its `duration`, and refuses it if its clocks cannot be one."""
    first, last = replace(session, duration=None).span
    length = last - first if duration == "events" else duration or session.duration
    # A rig may log an event as it shuts down.
    if length is not None and last - first > length + 1:
        raise DataError(
            f"{_place(path, session)}: the events run from {first:g} to {last:g} s, but duration is "
            f"{length:g} s. Check duration and time_unit"
        )
    clocks = dict(zip(session.animals, session.times, strict=True)) | {"the cues": session.cue_times}
    clocks = {name: times for name, times in clocks.items() if len(times) > 1}
    if clocks and max(times[0] for times in clocks.values()) > min(times[-1] for times in clocks.values()):
        spans = [f"{name} from {times[0]:g} to {times[-1]:g} s" for name, times in clocks.items()]
        raise DataError(f"{_place(path, session)}: the two clocks do not overlap: {' and '.join(spans)}")
    if any(len(times) > FEWEST_EVENTS and (np.diff(times) == 1).all() for times in session.cues.values()):
        raise DataError(f"{path}: the cues count 1, 2, 3 and are no times. Name the column of trial starts")
    return replace(session, duration=length)


def _check_cues(path: Path, sessions: list[Session]) -> None:
    """Refuses a session with fewer types of cue than another, since a cue that is lost looks like coordination."""
    fullest = max((list(session.cues) for session in sessions), key=len)
    for session in sessions:
        if any(map(len, session.times)) and len(session.cues) < max(len(fullest), 1):
            lacking = listed([name for name in fullest if name not in session.cues]) or "that was named"
            raise DataError(
                f"{_place(path, session)} lacks the cue {lacking}. If it has another "
                "name there, add that to cue. Otherwise choose the sessions that have it with where"
            )


def _check_is_no_counter(path: Path, name: str, times: Array, end: float) -> None:
    """Refuses a column that was taken for an animal's times, but that counts rows or holds a few labels."""
    counts = 2 < len(times) < end / 2 and times[0] in (0, 1) and np.isin(np.diff(times), (0, 1)).all()
    repeats = len(set(times)) < len(times) / 3
    is_named_so = re.fullmatch(r"(trial|index|row)s?(n[oru].*|id)?", name_key(name))
    if (counts or repeats or is_named_so) and not (times % 1).any():
        raise DataError(
            f"{path}: the column {name!r} counts rows or holds labels, and may be no animal's times. "
            f"Name the columns with {HOW_TO_NAME}"
        )


def _check_one_sitting(path: Path, session: Session, notes: list[str]) -> None:
    """Asks about a session of no stated length that is mostly pauses, as several days on one clock are."""
    gaps = np.diff(np.sort(np.r_[session.times]))
    pauses = gaps[gaps > HOUR]
    if not len(pauses) or session.duration:
        return
    if not session.session and pauses.sum() > 0.75 * gaps.sum() and len(gaps) > 20 * len(pauses):
        raise DataError(
            f"{path}: pauses of up to {pauses.max() / HOUR:.3g} hours part the events, as if into {len(pauses) + 1} "
            "sessions. Name their column with --columns session=NAME or, if this is one, give its duration"
        )
    notes.append(
        f"{len(pauses)} pauses of over an hour count as part of a session, which lowers its chance and its rates."
    )


def _place(path: Path, session: Session) -> str:
    labels = {"pair": session.pair, "session": session.session}
    return str(path) + "".join(f", {role} {label!r}" for role, label in labels.items() if label)


def _without_padding(events: Events, notes: list[str]) -> pd.DataFrame:
    """Returns the events without padding, which is a filler that an animal's times repeat or that ends their rise."""
    frame = events.frame
    is_filler = frame["written"].isin(FILLERS)
    padding = np.zeros(len(frame), bool)
    clocks = frame[~frame["is_cue"]].groupby([*SESSION_LABELS, "event", "animal"])["written"]
    for _, written in clocks if is_filler.any() or events.animal_columns else ():
        fillers = written[is_filler[written.index]]
        is_outside = (fillers <= 0) | (fillers > written.drop(fillers.index).max())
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
    if FEWEST_EVENTS <= len(earlier) < len(rising) - 1 and last - earlier[-1] > np.ptp(earlier):
        marked |= times == last
    return np.asarray(marked)


def _scored_type(path: Path, rows: pd.DataFrame, wanted: str | None, notes: list[str]) -> str:
    """Returns the type of event to score, which is the `wanted` one or else the only poke, press or pull."""
    counts = rows["event"].value_counts().sort_index()
    types: list[str] = list(counts.index)
    if not types:
        raise DataError(f"{path} holds no times")
    if wanted is None:
        fitting = [name for name in types if len(types) == 1 or checks.SCORED.fullmatch(name_key(name))]
    elif not any(types):
        raise DataError(f"{path} has no column of event types for --event. Name it with --columns event=NAME")
    else:
        fitting = [types[place] for place in places_of(wanted, types)]
    if len(fitting) != 1:
        raise DataError(f"{path} has the event types: {listed(types)}. Name the one to score with --event")
    for name, count in counts.drop(fitting).items():
        notes.append(f"{count} events of type {name!r} are not scored.")
    return fitting[0]


def _animals(events: Events, pair: str, rows: pd.DataFrame, scored: str) -> tuple[str, str]:
    """Returns a pair's two animals. Events of other types may be nobody's, as a light's are."""
    table = events.table
    is_nobody = rows["animal"].str.casefold().isin(("", "no focal subject"))
    option = f"where={events.animal_header}="
    if len(unowned := rows["row"][is_nobody & (rows["event"] == scored)]):
        advice = f"To leave such rows out, add --set {option + '*'!r}"
        raise table.refusal(unowned.iloc[0], f"the animal is missing. {advice}")
    counts = rows["animal"][~is_nobody].value_counts()
    animals = sorted({*counts.index, *events.animal_columns}, key=natural)
    if len(animals) == 2:
        return animals[0], animals[1]
    subject = f"pair {pair!r}" if pair else "the table"
    problem = f"{subject} has {len(animals)} animals, not 2: {listed(animals)}"
    if len(animals) < 2:
        raise DataError(f"{table.path}: {problem}")
    row = rows["row"][rows["animal"] == counts.idxmin()].iloc[0]
    advice = f"Pick two with --set {option + 'A,B'!r}"
    advice += "" if pair else " or, for several pairs, name their column with --columns pair=NAME"
    raise table.refusal(row, f"with {counts.idxmin()!r}, {problem}. {advice}")


def _in_order(
    keys: list[tuple[str, str]], dates: dict[str, object] | None, notes: list[str]
) -> list[tuple[str, str]]:
    """Sorts a pair's sessions, each of which is a name and a condition."""
    if dates:
        return sorted(keys, key=lambda key: (dates[key[0]], key[1]))
    if len({tuple(natural(name)[::2]) for name, _ in keys}) == 1:
        return sorted(keys, key=lambda key: (natural(key[0]), key[1]))
    notes.append("The sessions are not numbered alike, so they are taken in the order in which they appear.")
    return keys
