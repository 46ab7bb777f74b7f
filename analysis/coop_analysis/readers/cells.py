"""Tables as people save them: CSV, TSV or Excel, as rows of text and numbers."""

import csv
import io
import math
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coop_analysis.errors import DataError

Row = tuple[int, list[Any]]
"""A row's number in its file, and its cells."""
_GROUPED = r"[+-]?[1-9]\d{0,2}(%s\d{3})+"
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def read_rows(path: Path) -> list[Row]:
    """The rows that hold anything. An empty cell is ''."""
    try:
        rows = _workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _text(path)
    except UnicodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx") from None
    except (OSError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise DataError(f"cannot read {path}: {error}") from None
    cleaned = [
        (n, ["" if c is None else " ".join(c.split()) if isinstance(c, str) else c for c in row])
        for n, row in rows
    ]
    return [(number, row) for number, row in cleaned if any(cell != "" for cell in row)]


def _workbook(path: Path) -> list[Row]:
    import openpyxl

    book = openpyxl.load_workbook(path, data_only=True)
    sheets = {sheet.title: list(map(list, sheet.values)) for sheet in book.worksheets}
    sheets = {
        title: rows for title, rows in sheets.items() if any(cell is not None for row in rows for cell in row)
    }
    for sheet in openpyxl.load_workbook(path).worksheets:
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            stored = book[sheet.title][cell.coordinate]
            if (
                stored.value is None and stored.data_type == "n"
            ):  # a formula whose result is "" has the type str
                raise DataError(
                    f"{path}, cell {cell.coordinate}: its formula has no value. Open the file and save it"
                )
    if len(sheets) > 1:
        raise DataError(
            f"{path} has data on the sheets {', '.join(sheets)}. Keep one, with a session column if need be"
        )
    return list(enumerate(next(iter(sheets.values()), []), 1))


def _text(path: Path) -> list[Row]:
    text = path.read_text(encoding="utf-8-sig")
    lines = [re.sub(r'"[^"]*"', "", line) for line in text.splitlines()[:200] if line.strip()]
    # A comma may be a decimal mark, so it parts the cells only where nothing else does.
    delimiter = next((d for d in "\t;|" if sum(d in line for line in lines) > len(lines) / 2), ",")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = [(reader.line_num, row) for row in reader]
    return rows[1:] if text.lower().startswith("sep=") else rows


def name_key(text: Any) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", str(text).casefold())


def is_number(cell: Any) -> bool:
    return not isinstance(cell, bool) and _PLAIN.fullmatch(_digits(cell).replace(",", ".")) is not None


def read_numbers(path: Path, cells: Sequence[tuple[int, Any]], what: str) -> list[float]:
    """Cells, each with its row's number, that share one way of writing decimals."""
    texts = [(row, _digits(cell)) for row, cell in cells]
    decimal = _decimal_mark(
        path,
        [(row, text) for (row, text), (_, cell) in zip(texts, cells, strict=True) if isinstance(cell, str)],
    )
    group, values = "." if decimal == "," else ",", []
    for (row, text), (_, cell) in zip(texts, cells, strict=True):
        whole, mark, rest = text.partition(decimal if isinstance(cell, str) else ".")
        if re.fullmatch(_GROUPED % re.escape(group), whole):
            whole = whole.replace(group, "")
        plain = f"{whole}{'.' if mark else ''}{rest}"
        if decimal == "," and "." in whole:
            raise DataError(
                f"{path}, row {row}: the {what} {cell!r} has a decimal point, where others have a comma"
            )
        if not _PLAIN.fullmatch(plain) or not math.isfinite(float(plain)):
            raise DataError(f"{path}, row {row}: the {what} {str(cell)!r} is not a number")
        values.append(float(plain))
    return values


def _digits(cell: Any) -> str:
    return re.sub(r"(?<=\d)[ '](?=\d{3}\b)", "", str(cell)).replace("\N{MINUS SIGN}", "-")


def _decimal_mark(path: Path, texts: list[tuple[int, str]]) -> str:
    with_comma = [(row, text) for row, text in texts if "," in text]
    if any(
        _PLAIN.fullmatch(t.replace(".", "").replace(",", "."))
        and not re.fullmatch(_GROUPED % "," + r"(\.\d*)?", t)
        for _, t in with_comma
    ):
        return ","
    if with_comma and not any("." in text for _, text in texts):
        row, text = with_comma[0]
        if re.fullmatch(_GROUPED % ",", text):
            raise DataError(
                f"{path}, row {row}: is the comma in {text!r} a decimal mark? Write a point, or leave it out"
            )
    return "."
