"""Tables that are safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from coop_envs.core.files import write_atomically

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Writes a table, with an apostrophe before any text that a spreadsheet would run as a formula."""
    text = table.select_dtypes(exclude=["number", "bool"]).map(_as_text)
    safe = table.assign(**dict(text.items())).rename(columns=_as_text)
    write_atomically(path, safe.to_csv(index=False, lineterminator="\n"))


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
