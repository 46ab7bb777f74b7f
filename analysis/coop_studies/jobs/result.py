"""What a job returns."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coop_envs.core.files import read_json

if TYPE_CHECKING:
    import pandas as pd


class Shown(type(Path())):  # type: ignore[misc]
    """The path of a page or a picture, which a notebook shows."""

    def _repr_html_(self) -> str | None:
        if self.suffix == ".html":
            page = html.escape(self.read_text(encoding="utf-8"))
            return f'<iframe srcdoc="{page}" sandbox style="width: 100%; height: 700px; border: 0"></iframe>'
        if (kind := self.suffix[1:].lower()) in ("png", "gif"):
            content = base64.b64encode(self.read_bytes()).decode()
            return f'<img src="data:image/{kind};base64,{content}" style="max-width: 100%">'
        return None


@dataclass(frozen=True, repr=False)
class Result:
    """A finished job. Printing it gives what the command prints, and a notebook shows its report.

    Attributes:
        folder: The folder that holds the job's files.
        table: The main table: a run's metrics, or a row for each run, score, claim or session.
        summary: The final numbers by name.
        report: The path of the report's page, or of the picture that `render` drew.
        lines: The lines that the command prints.
        notes: What must be known to read the numbers rightly.
    """

    folder: Path
    table: "pd.DataFrame"
    summary: dict[str, Any]
    report: Shown
    lines: Sequence[str] = ()
    notes: Sequence[str] = ()

    @cached_property
    def figures(self) -> dict[str, Shown]:
        """The paths of the report's pictures, by name."""
        if self.report.suffix != ".html":
            return {self.report.stem: self.report}
        pictures = (path for path in sorted(self.folder.iterdir()) if path.suffix in (".png", ".gif"))
        return {path.stem: Shown(path) for path in pictures}

    def __repr__(self) -> str:
        last = f"Report: {self.report}" if self.report.suffix == ".html" else f"Wrote {self.report}"
        return "\n".join([*(f"Note: {note}" for note in self.notes), *self.lines, last])

    def _repr_html_(self) -> str | None:
        return self.report._repr_html_()


def result_in(
    folder: Path,
    table: "pd.DataFrame | str",
    lines: Sequence[str] = (),
    notes: Sequence[str] = (),
    summary: dict[str, Any] | None = None,
) -> Result:
    """Returns the result of a finished folder. `table` may name a CSV file, and the summary is by default read too."""
    import pandas as pd

    folder = folder.resolve()
    if isinstance(table, str):
        table = pd.read_csv(folder / table)
    if summary is None:
        summary = read_json(folder / "summary.json")
    return Result(folder, table, summary, Shown(folder / "report.html"), lines, notes)
