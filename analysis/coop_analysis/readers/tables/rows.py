"""The rows of a CSV, TSV or Excel file, or of a table of intervals in NWB."""

import contextlib
import csv
import itertools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from coop_analysis.errors import DataError
from coop_analysis.readers.tables.names import listed, places_of

Row = tuple[int, list[Any]]
"""A row's number in its file, and its fields."""


def iter_rows(path: Path, sheet: str | None = None) -> Iterator[Row]:
    """Yields the rows that hold anything, with '' for an empty field. `sheet` picks a table among several."""
    if is_workbook(path):
        rows = _workbook_rows(path, sheet)
    elif path.suffix.lower() == ".nwb":
        rows = _nwb_intervals(path, sheet or "trials")
    elif sheet is None:
        rows = _text_rows(path)
    else:
        raise DataError(f"{path} is no workbook, and so has no sheet {sheet!r}. Leave out --sheet")
    try:
        for number, row in rows:
            fields = ["" if f is None else " ".join(f.split()) if isinstance(f, str) else f for f in row]
            if fields.count("") < len(fields):
                yield number, fields
    except UnicodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx") from None
    except (OSError, KeyError, csv.Error, zipfile.BadZipFile, ParseError) as error:
        raise DataError(f"cannot read {path}: {error}") from None


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _workbook_rows(path: Path, wanted: str | None) -> Iterator[Row]:
    import openpyxl

    with (
        contextlib.closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as values,
        contextlib.closing(openpyxl.load_workbook(path, read_only=True)) as formulas,
    ):
        for sheet in (*values.worksheets, *formulas.worksheets):
            sheet.reset_dimensions()  # some programs store a size that is too small
        title = _sheet_title(path, formulas.worksheets, wanted)
        rows = zip(values[title].rows, formulas[title].rows, strict=True)
        for number, (stored, typed) in enumerate(rows, 1):
            for field, source in zip(stored, typed, strict=True):
                # A formula whose result is "" has the type str.
                if source.data_type == "f" and field.value is None and field.data_type == "n":
                    place = f"{path}, field {source.coordinate}"
                    raise DataError(f"{place}: its formula has no value. Open the file and save it")
            yield number, [field.value for field in stored]


def _sheet_title(path: Path, sheets: list[Any], wanted: str | None) -> str:
    """Returns the title of the `wanted` sheet, or else of the only sheet that holds anything."""
    titles: list[str] = [sheet.title for sheet in sheets]
    if wanted is not None:
        found = places_of(wanted, titles)
        if len(found) != 1:
            raise DataError(f"{path} has no sheet {wanted!r}. Choose from: {', '.join(titles)}")
        return titles[found[0]]
    filled = [sheet.title for sheet in sheets if any(c is not None for row in sheet.values for c in row)]
    if len(filled) > 1:
        raise DataError(
            f"{path} has data on the sheets {', '.join(filled)}. Keep one, or name an event table's with --sheet"
        )
    return str((filled or titles)[0])


def _nwb_intervals(path: Path, name: str) -> Iterator[Row]:
    """Yields the columns that have one value for each interval, below their names."""
    import h5py

    with h5py.File(path) as file:
        tables = file.get("intervals", {})
        if name not in tables:
            raise DataError(
                f"{path} has no table of intervals {name!r}, but: {listed(list(tables)) or 'none'}. "
                "Name one with --sheet, or save the events' times as CSV"
            )
        table = tables[name]
        plain = [key for key in table.attrs["colnames"] if f"{key}_index" not in table]
        names = [key for key in plain if table[key].ndim == 1]
        columns = [table[key].asstr() if table[key].dtype.kind in "OS" else table[key] for key in names]
        rows = zip(*(column[()].tolist() for column in columns), strict=True)
        yield from enumerate([names, *map(list, rows)])


def _text_rows(path: Path) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig") as file:
        head = list(itertools.islice(file, 200))
        lines = itertools.chain(head, file)
        reader = csv.reader(lines, delimiter=_delimiter(head), skipinitialspace=True, strict=True)
        if head and head[0].lower().startswith("sep="):
            next(reader)
        for row in reader:
            yield reader.line_num, row


def _delimiter(head: list[str]) -> str:
    """Returns the delimiter of a file's first lines. A comma may be a decimal mark, so it is the last choice."""
    lines = [re.sub(r'"[^"]*"', "", line) for line in head if line.strip()]
    # In an even table of commas, another mark that the header lacks is part of a field, as in `a.mp4;b.mp4`.
    is_even = len({line.count(",") for line in lines}) == 1 and "," in lines[0]
    marks = [mark for mark in "\t;|" if not is_even or mark in lines[0]]
    return next((mark for mark in marks if sum(mark in line for line in lines) > len(lines) / 2), ",")
