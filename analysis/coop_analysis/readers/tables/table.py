"""A table's header and its body, and the one way in which every reader finds them."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coop_analysis.errors import DataError
from coop_analysis.readers.tables.clock_texts import is_clock_text, read_clock_texts
from coop_analysis.readers.tables.names import listed, name_key, places_of
from coop_analysis.readers.tables.numbers import is_missing, is_number, read_numbers
from coop_analysis.readers.tables.rows import is_workbook, iter_rows
from coop_analysis.readers.tables.time_units import settle_unit, to_seconds, unit_of_word
from coop_analysis.segments import Array

FIELDS_SEARCHED = 100_000
"""The header is sought among about so many fields, in at most a thousand rows."""
_OTHER_UNITS = re.compile(r"([cm]?m|px|pixels?|deg|rad|m?v|au)[23]?(s2?)?")


@dataclass(frozen=True)
class Table:
    """A file's header and body, as text."""

    path: Path
    header: list[str]
    """The columns' names. It is empty if the file has none."""
    above: list[list[str]]
    """The rows above the header, which are a title or the upper levels of the columns' names."""
    units: list[str]
    """Each column's field in a row of units below the header. It is empty if there is no such row."""
    lines: list[str]
    """The body's rows, joined by tabs. A string for each field would take ten times the memory."""
    row_numbers: Array
    """The number in the file of each row of the body."""
    header_end: int
    """The number in the file of the last row above the body."""

    def row(self, index: int) -> list[str]:
        return self.lines[index].split("\t")

    def texts(self, column: int) -> Array:
        return np.array([line.split("\t", column + 1)[column] for line in self.lines], object)

    def refusal(self, index: int | np.integer, cause: str) -> DataError:
        """Returns an error that names the file, and its row that stands at `index` in the body."""
        return DataError(f"{self.path}, row {self.row_numbers[index]}: {cause}")

    def column(self, name: str) -> int:
        """Finds the one column of this name. Letter case and punctuation count only to tell two apart."""
        found = places_of(name, self.header)
        if len(found) != 1:
            problem = f"{'more than one' if found else 'no'} column {name!r}"
            raise DataError(f"{self.path} has {problem} among: {listed(self.header) or 'no header'}")
        return found[0]

    def title(self, column: int) -> str:
        """Returns a column's name, with its unit if a row of units gives one."""
        unit = name_key(self.units[column]) if self.units else ""
        return f"{self.header[column]} ({unit})" if unit else self.header[column]

    def take(self, kept: Array) -> "Table":
        """Returns the table with only the rows that `kept` marks."""
        lines = list(itertools.compress(self.lines, kept))
        return dataclasses.replace(self, lines=lines, row_numbers=self.row_numbers[kept])

    def with_first_row_as_header(self) -> "Table":
        """Returns the table with its first row as the header, as is needed where columns are named by numbers."""
        body = self.take(np.arange(len(self.lines)) > 0)
        return dataclasses.replace(body, header=self.row(0), header_end=int(self.row_numbers[0]))

    def numbers(self, columns: Sequence[int], what: str = "value") -> Array:
        """Reads these columns into an array of [row, column], with NaN for what is missing."""
        for converter in (None, _number_or_nan):
            with contextlib.suppress(ValueError):
                return np.loadtxt(self.lines, float, None, "\t", converter, usecols=columns, ndmin=2)
        grouped = not is_workbook(self.path)
        return self._read(columns, lambda fields: read_numbers(self.path, fields, what, grouped))

    def holds_clock_texts(self, column: int) -> bool:
        fields = (self.row(index)[column] for index in range(len(self.lines)))
        return is_clock_text(next(itertools.filterfalse(is_missing, fields), ""))

    def times(self, columns: Sequence[int], time_unit: str | None) -> Array:
        """Reads times as they are written, except that texts such as `1:02:03.4` become seconds."""
        if not any(map(self.holds_clock_texts, columns)):
            return self.numbers(columns, "time")
        if time_unit not in (None, "s"):
            raise DataError(f"{self.path}: times such as 1:02:03.4 have their own unit. Leave out time_unit")
        return self._read(columns, lambda fields: read_clock_texts(self.path, fields))

    def unit(self, column: int, time_unit: str | None) -> str | None:
        """Returns the unit of what `times` gives, or None if neither the file nor `time_unit` states one."""
        if self.holds_clock_texts(column):
            return "s"
        return settle_unit(self.path, self.title(column), time_unit)

    def clock(self, column: int, time_unit: str | None) -> Array:
        """Reads one rising time for each row, in seconds."""
        seconds = to_seconds(self.times([column], time_unit)[:, 0], self.unit(column, time_unit))
        wrong = ~np.isfinite(seconds) | (np.diff(seconds, prepend=-np.inf) <= 0)
        if wrong.any():
            cause = f"{self.header[column]} must hold one rising time for each frame"
            raise self.refusal(wrong.argmax(), cause)
        return seconds

    def _read(self, columns: Sequence[int], read: Callable[[list[tuple[int, str]]], list[float]]) -> Array:
        """Passes the fields that are not missing to `read`, column after column and with their rows."""
        body = map(self.row, range(len(self.lines)))
        texts = np.array([[row[column] for column in columns] for row in body], object).T
        known = ~np.vectorize(is_missing)(texts)
        rows = np.broadcast_to(self.row_numbers, texts.shape)
        values = np.full(texts.shape, np.nan)
        values[known] = read(list(zip(rows[known], texts[known], strict=True)))
        return values.T


def read_table(
    path: Path,
    header_score: Callable[[list[str]], int] = lambda row: 0,
    sheet: str | None = None,
    ragged: bool = False,
) -> Table:
    """Reads a CSV, TSV or Excel table, without its empty rows, repeats of its header, and empty columns at the sides.

    The header is the first row with the highest `header_score`, which counts the names that the caller seeks, or else
    the row above the numbers. A row that ends early is taken for damage, unless `ragged` allows it.
    """
    rows = ((n, [f if isinstance(f, str) else _text(f) for f in row]) for n, row in iter_rows(path, sheet))
    head = list(itertools.islice(rows, 10))
    if not head:
        raise DataError(f"{path} is empty, and needs a header and rows")
    head += itertools.islice(rows, FIELDS_SEARCHED // max(len(head[-1][1]), 100))
    top = [row for _, row in head]
    place, start = _find_header(top, header_score)
    header = [] if place is None else top[place]
    must_be_even = not is_workbook(path)  # A workbook does not store the empty ends of its rows.
    first_row = header or top[start]
    width = len(first_row)
    numbers, lines = [], []
    for number, row in itertools.chain(head[start:], rows):
        if row == header and not all(is_number(name) for name in header if name):
            continue
        if must_be_even and any(row[width:]):
            raise DataError(
                f"{path}, row {number}: {next(filter(None, row[width:]))!r} has no column. "
                "Are decimal commas parting the numbers?"
            )
        if must_be_even and not ragged and any(first_row[len(row) :]):
            raise DataError(f"{path}, row {number}: {len(row)} fields, where the rows above have {width}")
        numbers.append(number)
        lines.append("\t".join(row).rstrip("\t"))
    if not lines:
        raise DataError(f"{path} has no rows below its header")
    filled = [*lines, "\t".join(header).rstrip("\t")] if header else lines
    first = min(len(line) - len(line.lstrip("\t")) for line in filled)
    end = max(line.count("\t") for line in filled) + 1
    for index, line in enumerate(lines):
        lines[index] = line[first:] + "\t" * (end - 1 - line.count("\t"))
    fitted = [(row + [""] * end)[first:end] for row in top[:start]]
    return Table(
        path=path,
        header=[] if place is None else fitted[place],
        above=fitted[:place],
        units=fitted[-1] if place == start - 2 and _is_row_of_units(top[start - 1]) else [],
        lines=lines,
        row_numbers=np.array(numbers),
        header_end=head[start - 1][0] if header else 0,
    )


def read_clock(path: Path, times: str, time_unit: str | None = None) -> Array:
    """Reads the seconds in the column `times` of a file of timestamps, such as a Miniscope writes."""
    table = read_table(path, names_score([times]))
    return table.clock(table.column(times), time_unit)


def names_score(names: Sequence[str]) -> Callable[[list[str]], int]:
    """Returns a function that counts how many of these names stand in a row, by which a table's header is found."""
    keys = {name_key(name) or name for name in names}
    return lambda row: len(keys.intersection(name_key(field) or field for field in row)) if keys else 0


def _find_header(rows: list[list[str]], header_score: Callable[[list[str]], int]) -> tuple[int | None, int]:
    """Returns the place of the header among `rows`, if there is one, and that of the body's first row."""
    with_values = [row for row in rows if any(map(_is_value, row))]
    if not with_values:
        return 0, 1
    sample = with_values[len(with_values) // 2 :][-20:]
    columns = itertools.zip_longest(*sample, fillvalue="")
    known = [list(itertools.filterfalse(is_missing, fields)) for fields in columns]
    numeric = [place for place, fields in enumerate(known) if sum(map(_is_value, fields)) > len(fields) / 2]

    def is_body(row: list[str]) -> bool:
        return all(_is_value(row[place]) or is_missing(row[place]) for place in numeric if place < len(row))

    def is_full(row: list[str]) -> bool:
        named = sum(bool(row[place]) for place in numeric if place < len(row))
        return 2 * named >= len(numeric) and len(row) - row.count("") >= min(len(numeric), 2)

    # A title may hold numbers too, so the body is where three rows of them follow each other.
    body = next((at for at in range(len(rows)) if all(map(is_body, rows[at : at + 3]))), len(rows))
    scores = [header_score(row) for row in rows[: max(body + 1, 100)]]
    if any(scores):
        place = max(range(len(scores)), key=lambda at: (scores[at], not any(map(is_number, rows[at]))))
    else:
        full = list(itertools.takewhile(lambda at: is_full(rows[at]), reversed(range(body))))
        # A damaged row may follow the body's first row.
        body = min((at for at in full if is_body(rows[at])), default=body)
        candidates = [at for at in full if at < body]
        if not candidates:
            return None, min(body, len(rows) - 1)
        if len(candidates) > 1 and _is_row_of_units(rows[body - 1]):
            return body - 2, body
        place = next((at for at in candidates if not any(map(is_number, rows[at]))), candidates[0])
    has_units = place + 1 < len(rows) and _is_row_of_units(rows[place + 1])
    return place, place + 1 + has_units


def _is_value(field: str) -> bool:
    return is_number(field) or is_clock_text(field) or field.casefold().lstrip("+-") == "inf"


def _is_row_of_units(row: list[str]) -> bool:
    """Tells whether a row holds mostly units, and dashes where there is none."""
    words = [word for word in map(name_key, row) if word]
    units = sum(bool(unit_of_word(word) or _OTHER_UNITS.fullmatch(word)) for word in words)
    return not any(map(_is_value, row)) and (units == len(words) or units > len(words) / 2)


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _number_or_nan(field: str) -> float:
    return np.nan if is_missing(field) else float(field.replace("_", "?"))  # Python would read 1_0 as ten.
