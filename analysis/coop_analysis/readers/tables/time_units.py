"""The unit of a clock: the one that its header names, settled against the one that the user states."""

import functools
import re
import unicodedata
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from coop_analysis.errors import DataError
from coop_analysis.segments import Array

TimeUnit = Literal["s", "ms", "us", "ns", "min", "h"]
"""What the setting `time_unit` takes."""
PER_MINUTE = {"ns": 6e10, "us": 6e7, "ms": 6e4, "s": 60.0, "min": 1.0, "h": 1 / 60}
"""How many of each unit make a minute."""
_SPELLINGS = {
    "ns": r"ns|nsecs?|nanosec(ond)?s?",
    "us": r"[uμ]s|[uμ]secs?|micros|microsec(ond)?s?",
    "ms": r"ms|msecs?|millis|millisec(ond)?s?",
    "s": r"s|secs?|seconds?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
    "frames": r"frames?",
    "samples": r"samples?",
    "ticks": r"ticks?",
}
_CLOCK = r"timestamp|time|onset"


@functools.lru_cache(4096)
def split_unit(header: str) -> tuple[str, str | None]:
    """Returns a header's name, in lower case and without punctuation, and the unit that it names, if any.

    `Time Stamp (ms)` gives `("timestamp", "ms")`. A count, such as "frames", is a unit too.
    """
    text = unicodedata.normalize("NFKC", header)
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text).casefold()
    # A clock that is written as hours, minutes and seconds names no one unit.
    text = re.sub(r"\w+(:\w+)+(\.\w+)?", " ", text)
    words = re.findall(r"[^\W_]+", text)
    if words and (joined := re.fullmatch(rf"(.*(?:{_CLOCK}))(?:in)?(.{{2,}})", words[-1])):
        words[-1:] = joined.groups() if unit_of_word(joined[2]) else words[-1:]
    bracketed = re.findall(r"[(\[]\s*(\w+)\s*[)\]]", text)
    # A short word is a unit only at the end or in brackets: "S1 time" and "min_time" are in no stated unit.
    candidates = [*bracketed, *words[-1:], *(word for word in words if len(word) > 3 or word == "ms")]
    for word in candidates:
        if (unit := unit_of_word(word)) and word in words and (len(words) > 1 or len(word) > 1):
            name = [other for other in words if other not in (word, "in")]
            return "".join(name), unit
    return "".join(words), None


def named_unit(header: str) -> str | None:
    """Returns the unit that a header names, as `Time Stamp (ms)`, `time_ms` and `Time(s)` do, or None."""
    return split_unit(header)[1]


def is_clock(header: str) -> bool:
    """Tells whether a header names the time of each frame, as `Time (s)` and `timestamp` do."""
    return split_unit(header)[0] in ("time", "times", "timestamp", "timestamps")


def settle_unit(source: object, header: str, time_unit: str | None) -> str | None:
    """Returns the unit of the clock under `header`, or None if neither the header nor `time_unit` gives one.

    `source` names the file in a refusal. A header that contradicts `time_unit`, or counts frames, is refused.
    """
    if time_unit is not None and time_unit not in PER_MINUTE:
        raise DataError(f"time_unit must be s, ms, us, ns, min or h, not {time_unit!r}")
    named = named_unit(header)
    if named is not None and named not in PER_MINUTE:
        raise DataError(
            f"{source}: the column {header!r} counts {named}, and is no time. "
            "Name a column in seconds, or divide this one by its rate"
        )
    if named and time_unit and named != time_unit:
        raise DataError(
            f"{source}: the column {header!r} is in {named}, but time_unit is {time_unit}. "
            "Leave out time_unit, or correct the header"
        )
    return named or time_unit


def to_seconds(times: ArrayLike, unit: str | None) -> Array:
    """Converts `times` from a unit such as `ms` to seconds. None stands for seconds."""
    values = np.asarray(times, float)
    per_second = PER_MINUTE[unit or "s"] / 60
    # Dividing by 1,000 gives the number that one would type, which multiplying by 0.001 does not.
    return np.asarray(values / per_second if per_second >= 1 else values * round(1 / per_second))


def unit_of_word(word: str) -> str | None:
    """Returns the unit that a word in lower case spells, as `msec` does, or None."""
    return next((unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, word)), None)
