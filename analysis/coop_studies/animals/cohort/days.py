"""The numbers of a cohort's days, which may be given as numbers or as dates."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from coop_analysis.readers.events.session_order import LARGEST_NUMBER, date_keys

_NUMBERED = re.compile(r"(?:(?:day|session|d|s)[ _]?)?(-?\d+)", re.IGNORECASE)


def as_number(day: str) -> int | None:
    """Returns the number in `3` or `Day 3`. A large number is a date, as a spreadsheet counts days, and gives None."""
    match = _NUMBERED.fullmatch(day)
    return int(match[1]) if match and int(match[1]) <= LARGEST_NUMBER else None


def number_days(source: Path, sessions: list[tuple[Any, str]]) -> list[int | None]:
    """Numbers each (series, day). A date becomes its rank in its series, and what is no number or date gives None."""
    texts = list(dict.fromkeys(day for _, day in sessions))
    if not texts or any(as_number(text) is not None for text in texts):
        return [as_number(day) for _, day in sessions]
    numbers = {text: int(text) for text in texts if text.isdecimal()}
    order: dict[str, Any] = date_keys(source, texts) or numbers
    series = defaultdict(set)
    for name, day in sessions:
        if day in order:
            series[name].add(day)
    places = {name: sorted(days, key=order.__getitem__) for name, days in series.items()}
    return [places[name].index(day) + 1 if day in order else None for name, day in sessions]
