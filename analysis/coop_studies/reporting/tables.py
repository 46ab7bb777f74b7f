"""Tables as files for a spreadsheet or for LaTeX, in which users' text stays text."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coop_envs.core.files import write_atomically

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[*"}  # a row's end would take these as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "\N{MINUS SIGN}": "$-$", "\n": " "}
)
_NEGATIVE = re.compile(r"(?<![^ (=])-(?=\d)")


def write_latex(
    path: Path, columns: Sequence[str], rows: Sequence[Mapping[str, str]], note: str = ""
) -> None:
    """Writes rows of text as a `tabular` for LaTeX's package booktabs, with any `note` beneath them."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(_NEGATIVE.sub("$-$", cell.translate(_LATEX)) for cell in cells) + r" \\"

    body = [line([row.get(column, "") for column in columns]) for row in rows]
    head = [r"\begin{tabular}{" + "l" * len(columns) + "}", r"\toprule", line(columns), r"\midrule"]
    foot = [rf"\multicolumn{{{len(columns)}}}{{l}}{{{note.translate(_LATEX)}}} \\"] if note else []
    write_atomically(path, "\n".join([*head, *body, r"\bottomrule", *foot, r"\end{tabular}", ""]))


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Writes a table, with an apostrophe before any text that a spreadsheet would run as a formula."""
    text = table.select_dtypes(exclude=["number", "bool"]).map(_as_text)
    safe = table.assign(**dict(text.items())).rename(columns=_as_text)
    write_atomically(path, safe.to_csv(index=False, lineterminator="\n"))


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
