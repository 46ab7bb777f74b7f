"""Numbers as people write them, with decimal points or commas, and the words for a missing one."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coop_analysis.errors import DataError

MISSING = frozenset(("", "-", "nan", "-nan", "na", "<na>", "n/a", "#n/a", "null", "none"))
"""What programs write in place of a value, in lower case."""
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
    """Reads numbers that share one decimal mark.

    Args:
        path: The file, for a refusal.
        fields: Each number's row in the file, and its text.
        what: What a refusal calls such a number.
        grouped: Whether a number's only mark may group its thousands. A workbook's own 1.234 is no 1234.

    Returns:
        The numbers, all finite.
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
        if decimal == "," and "." in whole:
            raise DataError(
                f"{path}, row {row}: the {what} {field!r} has a decimal point, where others have a comma"
            )
        if not _PLAIN.fullmatch(plain) or not math.isfinite(float(plain)):
            raise DataError(f"{path}, row {row}: the {what} {field!r} is not a number")
        values.append(float(plain))
    return values


def _digits(field: str) -> str:
    text = field.translate(_FULL_WIDTH)
    return re.sub(r"(?<=\d)[ '](?=\d{3}\b)", "", text).replace("\N{MINUS SIGN}", "-")


def _has_both_marks(text: str) -> bool:
    return re.fullmatch(_GROUPED % "[.,]" + r"[.,]\d+", text) is not None


def _decimal_mark(path: Path, fields: Sequence[tuple[int, str]], texts: list[str]) -> str:
    if any(
        _PLAIN.fullmatch(text.replace(".", "").replace(",", "."))
        and not re.fullmatch(_GROUPED % "," + r"(\.\d*)?", text)
        for text in texts
        if "," in text
    ):
        return ","
    first = next((place for place, text in enumerate(texts) if "," in text), None)
    has_point = any("." in text for text in texts)
    if first is not None and not has_point and re.fullmatch(_GROUPED % ",", texts[first]):
        raise DataError(
            f"{path}, row {fields[first][0]}: is the comma in {texts[first]!r} a decimal mark? "
            "Write a point, or leave it out"
        )
    return "."
