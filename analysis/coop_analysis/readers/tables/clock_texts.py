"""Times that are written as a clock shows them: `1:02:03.4`, `02:03.4` or `2026-01-31 10:02:03.4`."""

import datetime
import re
from pathlib import Path

import numpy as np

from coop_analysis.errors import DataError

HOUR = 3600
_SECONDS = r"[0-5]\d(?:[.,]\d+)?"
_HOURS = re.compile(rf"(\d+):([0-5]\d):({_SECONDS})")
_MINUTES = re.compile(rf"(\d+):({_SECONDS})")
_DATED = re.compile(rf"\d{{4}}-\d\d-\d\d[ T]\d\d:\d\d:{_SECONDS}(Z|[+-]\d\d:?\d\d)?")
_FORMS = "Write all times as 1:02:03.4, as 02:03.4, as 2026-01-31 10:02:03.4, or as numbers"


def is_clock_text(field: str) -> bool:
    """Tells whether a field is meant as a clock's time, such as `1:02:03.4`, whether or not it can be read."""
    return re.search(r"\d:\d\d", field) is not None


def read_clock_texts(path: Path, fields: list[tuple[int, str]]) -> list[float]:
    """Reads the seconds in `fields`, each with its row in `path`. Dates count from the first day's midnight."""
    rows, texts = zip(*fields, strict=True)
    is_dated = _DATED.fullmatch(texts[0]) is not None
    # A stopwatch gains its hours when it reaches them.
    forms = [_DATED] if is_dated else [_HOURS, _MINUTES]
    for row, text in fields:
        if not any(form.fullmatch(text) for form in forms):
            raise DataError(f"{path}, row {row}: the time {text!r} cannot be read. {_FORMS}")
    if is_dated:
        return _since_midnight(path, texts)
    if all(re.fullmatch(r"\d+:\d\d", text) for text in texts):
        question = f"is {texts[0]!r} hours and minutes, or minutes and seconds?"
        raise DataError(f"{path}, row {rows[0]}: {question} {_FORMS}")
    seconds = np.array(list(map(_seconds, texts)))
    midnights = np.flatnonzero((seconds[:-1] // HOUR == 23) & (seconds[1:] < HOUR))
    if len(midnights):
        raise DataError(
            f"{path}, row {rows[midnights[0] + 1]}: the clock passes midnight. "
            "Give the times their dates, as in 2026-01-31 23:59:58.4"
        )
    return list(seconds)


def _seconds(text: str) -> float:
    numbers = reversed(text.replace(",", ".").split(":"))
    return round(sum(float(number) * 60.0**place for place, number in enumerate(numbers)), 9)


def _since_midnight(path: Path, texts: tuple[str, ...]) -> list[float]:
    try:
        moments = list(map(datetime.datetime.fromisoformat, texts))
        midnight = min(moments).replace(hour=0, minute=0, second=0, microsecond=0)
    except (ValueError, TypeError) as error:  # no such day, or a time zone in some rows alone
        raise DataError(f"{path}: its dates cannot be read: {error}") from None
    return [(moment - midnight).total_seconds() for moment in moments]
