"""A sweep's tables, which are written as its runs end. pandas loads late, so that refusals come at once."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from coop_studies.store.grids import Grid, Point

FIRST_COLUMNS = ("cooperation", "cooperation_variance", "drift", "trend", "value_trend", "settled")


class SweepTables:
    """`results.csv` and `series.csv`, in the grid's order whatever the order in which runs end."""

    def __init__(self, out: Path, grid: Grid, runs: list[tuple[Point, int]]) -> None:
        self.out = out
        self.grid = grid
        self.runs = runs
        self._rows: dict[int, dict[str, Any]] = {}
        self._series: dict[int, Any] = {}
        self._next_write = time.monotonic() + 1

    def add(self, index: int, summary: dict[str, Any]) -> None:
        point, seed = self.runs[index]
        numbers = {
            self.grid.column(name): value for name, value in summary.items() if isinstance(value, float)
        }
        self._rows[index] = {**point.labels, "seed": seed, **numbers}
        if time.monotonic() > self._next_write:
            self.write()

    def add_outcome(self, index: int, outcome: dict[str, Any]) -> None:
        """That of a population's job. The first release's have no series."""
        if "series" in outcome:
            self._series[index] = outcome["series_steps"], outcome["series"]
        self.add(index, {name: float(value) for name, value in outcome.items() if not value.ndim})

    def frame(self) -> Any:
        import pandas as pd

        table = pd.DataFrame([self._rows[index] for index in sorted(self._rows)])
        if self.grid.task.learns_online(self.grid.recipe):
            first = [name for name in (*self.grid.axes, "seed", *FIRST_COLUMNS) if name in table]
            rest = sorted(set(table) - {*first}, key=lambda name: (name.startswith("last_"), name))
            table = table[first + rest]
        return table.astype({"settled": "boolean"}) if "settled" in table else table

    def write_series(self) -> None:
        """`series.csv`, with a row for each run and stretch of steps."""
        from coop_studies.reporting.tables import write_csv

        if not self._series:
            return
        indices = sorted(self._series)
        steps, cooperation = zip(*map(self._series.get, indices), strict=True)
        rows = np.repeat(indices, list(map(len, steps)))
        table = self.frame()[[*self.runs[0][0].labels, "seed"]].iloc[rows]
        write_csv(
            self.out / "series.csv",
            table.assign(step=np.concatenate(steps), cooperation=np.concatenate(cooperation)),
        )

    def write(self) -> None:
        from coop_studies.reporting.tables import write_csv

        if self._rows:
            write_csv(self.out / "results.csv", self.frame())
        # Later for a longer table, so that writing stays a small share.
        self._next_write = time.monotonic() + 1 + len(self._rows) / 5000
