"""The order of sessions, from their names: numbers, or dates."""

import contextlib
import datetime
import re
from pathlib import Path
from typing import Any

from coop_analysis.errors import DataError

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join([*MONTHS, "sept", *(month[:3] for month in MONTHS)])
_NAMED = rf"(?<![a-z])(?P<m>{_MONTH})(?![a-z])"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_GAP = r"[-./_ ,]{0,2}"
_YEAR = rf"(?:{_GAP}(?P<y>\d{{4}}|\d\d)(?![:\d]))?"
_FORMS = (
    # A date's pattern, and the orders in which its three numbers may be meant. Named parts leave no doubt.
    (r"(?P<y>\d{4})[-./_年](?P<m>\d\d?)[-./_月](?P<d>\d\d?)", ""),
    (rf"(?P<y>\d{{4}}){_GAP}{_NAMED}{_GAP}{_DAY}", ""),
    (rf"{_DAY}{_GAP}{_NAMED}{_YEAR}", ""),
    (rf"{_NAMED}{_GAP}{_DAY}(?!\d){_YEAR}", ""),
    (r"(\d\d?)[-./_] ?(\d\d?)[-./_] ?(\d{4}|\d\d)", "dmy mdy ymd"),
    (r"((?:19|20)\d\d)(0[1-9]|1[0-2])(\d\d)", "ymd"),
    (r"(\d\d)(\d\d)((?:19|20)?\d\d)", "dmy mdy ymd"),
    (r"(\d\d?)/(\d\d?)", "dm md"),
    (r"(\d\d?)\.(\d\d?)\.", "dm"),
    (r"(\d\d)[-._](\d\d)", "dm md"),
)
_ORDERS = ("dmy", "mdy", "ymd", "dm", "md")
LONGEST_STUDY = datetime.timedelta(days=3 * 365)
HALF_A_YEAR = datetime.timedelta(days=183)
LARGEST_NUMBER = 9999
"""The largest number of a session. A larger one is a code, or a spreadsheet's count of days."""
NO_YEAR = 4
"""The year of a date that names none. It is a leap year, so that every day is in it."""


def natural(label: str) -> list[Any]:
    """Returns a sort key by which `day 2` comes before `day 10`."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", label.casefold())]


def date_keys(path: Path, names: list[str]) -> dict[str, Any] | None:
    """Returns a sort key for each of the `names` by its date, or None if they are not all dates.

    Each order of day, month and year is tried. Names whose sequence depends on that order are refused.
    """
    found = [_dates(name.casefold()) for name in names]
    readings = [[dates.get(order, dates.get("")) for dates, _ in found] for order in _ORDERS]
    whole = [[date for date in dates if date] for dates in readings if None not in dates]
    unclear = next((name for name in names if re.fullmatch(r"\d\d?[./-]\w{1,9}[./-]\d{2,4}", name)), None)
    if not whole and not unclear:
        return None
    # Of 31.01.26 and 02.02.26, the first numbers are no years.
    likely = [dates for dates in whole if max(dates) - min(dates) <= LONGEST_STUDY] or whole
    orders = {tuple(sorted(range(len(names)), key=dates.__getitem__)) for dates in likely}
    may_span_new_year = any(min(d).year == NO_YEAR and max(d) - min(d) > HALF_A_YEAR for d in likely)
    # Where nothing tells days from months, one more session could turn the order round.
    day_first, month_first = readings[:2]
    may_swap = None not in day_first + month_first and day_first != month_first
    if len(orders) != 1 or may_span_new_year or (unclear and may_swap):
        advice = "Use numbers, or dates as 2026-01-31"
        raise DataError(f"{path}: the order of session {unclear or names[0]!r} is unclear. {advice}")
    return {name: (likely[0][index], natural(found[index][1])) for index, name in enumerate(names)}


def session_numbers(names: list[str]) -> dict[str, int]:
    """Returns the number in each name if the names differ in one number alone, and otherwise an empty dict."""
    keys = [natural(name) for name in names]
    if len({len(key) for key in keys}) != 1:
        return {}
    varying = [pieces for pieces in zip(*keys, strict=True) if len(set(pieces)) > 1]
    if len(varying) != 1 or not isinstance(varying[0][0], int) or max(varying[0]) > LARGEST_NUMBER:
        return {}
    return dict(zip(names, varying[0], strict=True))


def _dates(name: str) -> tuple[dict[str, datetime.date], str]:
    """Returns the date in a name under each order of its numbers (such as `dmy`) that gives one, and the rest."""
    for pattern, orders in _FORMS:
        if match := re.search(rf"(?<!\d){pattern}(?!\d)", name):
            meant = {order: dict(zip(order, match.groups(), strict=True)) for order in orders.split()}
            dates = {}
            for order, fields in (meant or {"": match.groupdict()}).items():
                with contextlib.suppress(ValueError):
                    dates[order] = _date(fields)
            if dates:
                return dates, _on_24_hours(name[match.end() :]) + " " + name[: match.start()]
    return {}, name


def _date(fields: dict[str, Any]) -> datetime.date:
    """Builds a date from its texts under `d`, `m` and, if it has a year, `y`. The month may be a name."""
    year = NO_YEAR if fields.get("y") is None else int(fields["y"]) + (2000 if len(fields["y"]) <= 2 else 0)
    month = fields["m"]
    number = int(month) if month.isdecimal() else [name[:3] for name in MONTHS].index(month[:3]) + 1
    return datetime.date(year, number, int(fields["d"]))


def _on_24_hours(text: str) -> str:
    """Rewrites times such as `2:30 pm` as `14:30`, so that they sort."""
    pattern = r"(\d\d?)((?::\d\d)*) ?([ap])m\b"
    return re.sub(pattern, lambda match: f"{int(match[1]) % 12 + 12 * (match[3] == 'p')}{match[2]}", text)
