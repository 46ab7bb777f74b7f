"""Numbers as people write them, with decimal points or commas, and the words for a missing one."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coop_analysis.errors import DataError

MISSING = frozenset(("", "-", "nan", "-nan", "na", "<na>", "n/a", "#n/a", "null", "none"))
"""The words, in lower case, that programs write in place of a value."""
_GROUPED = r"[+-]?[1-9]\d{0,2}(%s\d{3})+"
_FULL_WIDTH = {ord(character) + 0xFEE0: character for character in "0123456789.,+-"}
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def is_missing(field: str) -> bool:
    return field.casefold() in MISSING


def is_number(field: Any) -> bool:
    digits = _digits(str(field))
    return _PLAIN.fullmatch(digits.replace(",", ".")) is not None or _has_both_marks(digits)


def read_numbers(
    path: Path, fields: Sequence[tuple[int, str]], what: str, grouped: bool = True
) -> list[float]:
    """Reads finite numbers that share one decimal mark, from `fields` that each hold a row's number and a text.

    `path` and `what` name the file and such a number in a refusal. `grouped` says whether a number's only mark may
    group its thousands, which in a workbook it never does.
    """
    texts = [_digits(field) for _, field in fields]
    decimal = _decimal_mark(path, fields, texts)
    group = "." if decimal == "," else ","
    grouped = grouped or (group == "," and any(map(_has_both_marks, texts)))
    values = []
    for (row, field), text in zip(fields, texts, strict=True):
        whole, mark, rest = text.partition(decimal)
        if (grouped or mark) and re.fullmatch(_GROUPED % re.escape(group), whole):
            whole = whole.replace(group, "")
        plain = f"{whole}{'.' if mark else ''}{rest}"
        subject = f"{path}, row {row}: the {what} {field!r}"
        if decimal == "," and "." in whole:
            raise DataError(f"{subject} has a decimal point, where others have a comma")
        if not _PLAIN.fullmatch(plain) or not math.isfinite(float(plain)):
            raise DataError(f"{subject} is not a number")
        values.append(float(plain))
    return values


def _digits(field: str) -> str:
    """Returns a field with ASCII digits and signs, and without spaces or apostrophes between its thousands."""
    text = field.translate(_FULL_WIDTH)
    return re.sub(r"(?<=\d)[ '](?=\d{3}\b)", "", text).replace("\N{MINUS SIGN}", "-")


def _has_both_marks(text: str) -> bool:
    return re.fullmatch(_GROUPED % "[.,]" + r"[.,]\d+", text) is not None


def _decimal_mark(path: Path, fields: Sequence[tuple[int, str]], texts: list[str]) -> str:
    """Returns the decimal mark of a column's `texts`, and refuses a comma that might also group thousands."""
    with_thousands = re.compile(_GROUPED % "," + r"(\.\d*)?")
    ungrouped = (text for text in texts if "," in text and not with_thousands.fullmatch(text))
    if any(_PLAIN.fullmatch(text.replace(".", "").replace(",", ".")) for text in ungrouped):
        return ","
    first = next((place for place, text in enumerate(texts) if "," in text), None)
    has_point = any("." in text for text in texts)
    if first is not None and not has_point and re.fullmatch(_GROUPED % ",", texts[first]):
        raise DataError(
            f"{path}, row {fields[first][0]}: is the comma in {texts[first]!r} a decimal mark? "
            "Write a point, or leave it out"
        )
    return "."
