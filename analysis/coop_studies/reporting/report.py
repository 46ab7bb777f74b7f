"""Reports: one self-contained page, whose figures also lie beside it as files."""

import base64
import contextlib
import io
import math
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import jinja2
import matplotlib
from matplotlib.figure import Figure

from coop_envs.core.files import write_atomically
from coop_envs.core.number_rows import ListedRows
from coop_studies.reporting.plots import STYLE, code_points
from coop_studies.reporting.tables import write_latex

NO_DATA = "not enough data"
_DRAWING = threading.RLock()
"""Matplotlib has one style for the whole process, so reports in several threads take turns."""


class Report:
    """The page `report.html` in a folder. A task's `report` function gets one, and adds to it from top to bottom.

    Draw inside `with Report(folder, title) as report`. The page is written only if the block ends well. The
    sentence `units` stands beneath each LaTeX table, since those are read without the page.
    """

    def __init__(self, folder: Path, title: str, units: str = "") -> None:
        self.folder, self.title, self.units = folder, title, units
        self._blocks: list[dict[str, Any]] = []
        self._style = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._style.enter_context(_DRAWING)
        self._style.enter_context(matplotlib.rc_context(STYLE))
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._style.close()
        if error_type is None:
            templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
            page = templates.get_template("report.html").render(title=self.title, blocks=self._blocks)
            write_atomically(self.folder / "report.html", page)

    def heading(self, text: str) -> None:
        self._blocks.append({"kind": "heading", "text": text})

    def text(self, text: str, warning: bool = False) -> None:
        """Adds a paragraph, which stands out if it is a `warning`."""
        self._blocks.append({"kind": "warning" if warning else "text", "text": text})

    def warnings(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.text(note, warning=True)

    def table(
        self, rows: Iterable[Mapping[str, Any]], folded: str | None = None, latex: str | None = None
    ) -> None:
        """Adds a table whose rows map headers to values. With `folded`, it opens on a click on those words.

        With `latex`, the table is also saved under that name, as a `.tex` file.
        """
        texts = [{name: number_text(value) for name, value in row.items()} for row in rows]
        columns = list({name: None for row in texts for name in row})
        self._blocks.append({"kind": "table", "columns": columns, "rows": texts, "folded": folded})
        if latex:
            write_latex(self.folder / f"{latex}.tex", columns, texts, self.units)

    def settings(self, values: Mapping[str, Any]) -> None:
        """Adds a folded table of settings."""
        rows = ({"Setting": name, "Value": _setting_text(value)} for name, value in values.items())
        self.table(rows, folded="All settings")

    def figure(self, name: str, figure: Figure, caption: str, vector: bool = False, zoom: float = 1) -> None:
        """Adds a figure, and saves it as `name.png`, with `vector` also as a PDF. `zoom` enlarges it on the page."""
        content = _saved(figure, "png")
        if vector:
            layout = figure.get_layout_engine()
            figure.set_layout_engine(None)  # the panels are in place, and placing them again is slow
            write_atomically(self.folder / f"{name}.pdf", _saved(figure, "pdf"))
            figure.set_layout_engine(layout)
        if undrawn := code_points(figure):
            meanings = ", ".join(f"{points} is {text}" for points, text in undrawn.items())
            caption += f" For want of a font such as Noto Sans CJK, {meanings}."
        self.image(f"{name}.png", content, caption, round(figure.get_figwidth() * 100 * zoom))

    def image(self, name: str, content: bytes, caption: str, width: int | None = None) -> None:
        """Adds a picture, and saves it under the file name `name`. Its `width` on the page is in pixels."""
        write_atomically(self.folder / name, content)
        source = f"data:image/{Path(name).suffix[1:]};base64,{base64.b64encode(content).decode()}"
        self._blocks.append({"kind": "image", "source": source, "text": caption, "width": width})


AddToReport = Callable[[Report, Any, Any], dict[str, Any] | None]
"""Takes a report, its run and what was trained. It adds a task's parts, and may return more of the summary."""


def _setting_text(value: Any) -> str:
    """Returns a setting's value for a table. Rows of numbers that came from a file go by the file's name."""
    file = value.rows.file if isinstance(value, ListedRows) and value.rows else None
    return file or str(value)[:200]


def titled(row: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a row of results for a table, with its keys turned into headers. None stands for too little data."""
    return {key.replace("_", " ").capitalize(): NO_DATA if row[key] is None else row[key] for key in row}


def number_text(value: Any) -> str:
    """Returns a value as a table shows it: a number to three digits, a truth value as yes or no, and NaN as nothing."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "" if math.isnan(value) else format(value, ",.0f" if abs(value) >= 1000 else ".3g")
    return "" if value is None else str(value)


def interval_text(interval: tuple[float, float] | None) -> str:
    return "too few replicates" if interval is None else " to ".join(map(number_text, interval))


def estimate_text(value: float | None, interval: tuple[float, float] | None) -> str:
    return f"{number_text(value)} ({interval_text(interval)})"


def warm_up() -> None:
    """Loads the fonts and the libraries that matplotlib would otherwise load for a process's first figure."""
    with _DRAWING, matplotlib.rc_context(STYLE):
        figure = Figure((1, 1))
        figure.text(0, 0, "a")
        for file_format in ("png", "pdf"):
            _saved(figure, file_format)


def figure_file(draw: Callable[[], Figure], file_format: str) -> bytes:
    """Draws a figure in the reports' style, and returns the content of its png or pdf file."""
    with _DRAWING, matplotlib.rc_context(STYLE):
        return _saved(draw(), file_format)


def _saved(figure: Figure, file_format: str) -> bytes:
    """Returns the content of the figure's file."""
    buffer = io.BytesIO()
    metadata = {"CreationDate": None} if file_format == "pdf" else None
    figure.savefig(buffer, format=file_format, metadata=metadata)
    return buffer.getvalue()
