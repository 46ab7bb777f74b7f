"""Maps as text. A map is stored whole in the settings, on one line, with a slash between its rows."""

import re
import textwrap
from pathlib import Path
from typing import Any

FLOOR, APPLE, ORCHARD, SPAWN, START, RIVER, DIRT, STREAM = ".ABPQHFS"
MEANINGS = {
    FLOOR: "floor",
    APPLE: "orchard with an apple",
    ORCHARD: "empty orchard",
    SPAWN: "spawn cell",
    START: "starting cell",
    RIVER: "clean river",
    DIRT: "dirty river",
    STREAM: "stream",
}
MAX_SIDE = 100
MAX_FILE_BYTES = 100_000


def read_map(given: Any, symbols: str) -> str:
    """Checks a map, and returns it in the form in which it is stored.

    Args:
        given: A list of rows, the path of a text file, or text with a line break or a slash between the rows.
        symbols: The characters that this game's maps may hold.

    Returns:
        The rows, joined by slashes.
    """
    rows = _rows(given)
    if not rows or not rows[0]:
        raise ValueError("the map has no cells in row 0")
    width = len(rows[0])
    if max(len(rows), width) > MAX_SIDE:
        raise ValueError(
            f"the map has {len(rows)} rows of {width} cells, but the limit is {MAX_SIDE} each way"
        )
    for row, line in enumerate(rows):
        for column, symbol in enumerate(line):
            if symbol not in symbols:
                legend = ", ".join(f"'{known}' {MEANINGS[known]}" for known in symbols)
                raise ValueError(f"row {row}, column {column} (from 0) holds {symbol!r}. Use {legend}")
        if len(line) != width:
            place = f"row {row}, column {min(len(line), width)} (from 0)"
            raise ValueError(f"{place}: this row has {len(line)} cells, but row 0 has {width}")
    text = "/".join(rows)
    if APPLE not in text and ORCHARD not in text:
        raise ValueError(f"the map has no orchard. Mark its cells with {APPLE} or {ORCHARD}")
    return text


def _rows(given: Any) -> list[str]:
    """Splits a map into rows. A space is floor only in a list, since in text it may be indentation."""
    if isinstance(given, list | tuple) and all(isinstance(row, str) for row in given):
        return [row.rstrip("\r\n").replace(" ", FLOOR) for row in given]
    if isinstance(given, Path) or (isinstance(given, str) and given.strip().lower().endswith(".txt")):
        given = _read_file(Path(str(given).strip()).expanduser())
    if not isinstance(given, str):
        raise ValueError("a map is text, a list of rows, or the path of a .txt file")
    text = given.removeprefix("\ufeff").strip()
    if re.search("[a-z]", text) and len(text.splitlines()) == 1 and Path(text[:200]).is_file():
        raise ValueError("the name of a map's file must end in .txt")
    # A shell passes \n as two characters.
    rows = re.split(r"\r\n|[\r\n]| */ *|\\n", given.removeprefix("\ufeff"))
    return textwrap.dedent("\n".join(row.rstrip() for row in rows)).strip("\n").split("\n")


def _read_file(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"the file is too large for a map of at most {MAX_SIDE} cells each way")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"the file cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8 text. Save it as UTF-8") from None
