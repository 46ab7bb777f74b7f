"""A sweep's tables, which are written as its runs end. pandas loads late, so that refusals come at once."""

import re
import time
from pathlib import Path
from typing import Any

import numpy as np

from coop_studies.store.grids import Grid, Point

FIRST_COLUMNS = ("cooperation", "cooperation_variance", "drift", "trend", "value_trend", "settled")


class SweepTables:
    """Collects a sweep's results and writes them in the grid's order. `runs` lists each run's point and seed."""

    def __init__(self, out: Path, grid: Grid, runs: list[tuple[Point, int]]) -> None:
        self.out = out
        self.grid = grid
        self.runs = runs
        self._rows: dict[int, dict[str, Any]] = {}
        self._series: dict[int, Any] = {}
        self.failures: dict[int, Exception] = {}
        """The error of each run that failed, by its index in `runs`."""
        self._next_write = time.monotonic() + 1

    def add(self, index: int, summary: dict[str, Any]) -> None:
        """Adds the summary of the run at this index of `runs`, and writes `results.csv` about once a second."""
        point, seed = self.runs[index]
        column = self.grid.column
        undefined = [each for each in self.grid.task.episode_metrics if summary.get(each.name, 0) is None]
        numbers = {column(name): value for name, value in summary.items() if isinstance(value, float)}
        numbers |= {column(each.name): np.nan for each in undefined}
        self._rows[index] = {**point.labels, "seed": seed, **numbers}
        if time.monotonic() > self._next_write:
            self.write()

    def add_outcome(self, index: int, outcome: dict[str, Any]) -> None:
        """Adds the arrays that a population's job returned. Those that the first release stored have no series."""
        if "series" in outcome:
            self._series[index] = outcome["series_steps"], outcome["series"]
        self.add(index, {name: float(value) for name, value in outcome.items() if not value.ndim})

    def frame(self) -> Any:
        """Returns a DataFrame with a row for each run that has finished, labelled by the run's index in `runs`."""
        import pandas as pd

        table = pd.DataFrame([self._rows[index] for index in sorted(self._rows)], sorted(self._rows))
        if self.grid.task.learns_online(self.grid.recipe):
            first = [name for name in (*self.grid.axes, "seed", *FIRST_COLUMNS) if name in table]
            rest = sorted(set(table) - {*first}, key=lambda name: (name.startswith("last_"), name))
            table = table[first + rest]
        return table.astype({"settled": "boolean"}) if "settled" in table else table

    def failure_notes(self) -> list[str]:
        """Returns a sentence for each point and cause of failure, with the seeds that it struck."""
        seeds: dict[tuple[str, str], list[str]] = {}
        for index, error in sorted(self.failures.items()):
            point, seed = self.runs[index]
            where = ", ".join(f"{name}={label}" for name, label in point.labels.items())
            cause = re.sub(r"^training failed in .*?seed_\d+: ", "", str(error))
            seeds.setdefault((where, cause), []).append(str(seed))
        return [
            f"{where} failed with seed{'s' * (len(struck) > 1)} {', '.join(struck)}: {cause}"
            for (where, cause), struck in seeds.items()
        ]

    def write_series(self) -> None:
        """Writes `series.csv`, which has the cooperation of each run in each stretch of steps."""
        from coop_studies.reporting.tables import write_csv

        if not self._series:
            return
        indices = sorted(self._series)
        steps, cooperation = zip(*map(self._series.get, indices), strict=True)
        rows = np.repeat(indices, list(map(len, steps)))
        table = self.frame()[[*self.runs[0][0].labels, "seed"]].loc[rows]
        table = table.assign(step=np.concatenate(steps), cooperation=np.concatenate(cooperation))
        write_csv(self.out / "series.csv", table)

    def write(self) -> None:
        """Writes `results.csv` with the runs that have ended so far."""
        from coop_studies.reporting.tables import write_csv

        if self._rows:
            write_csv(self.out / "results.csv", self.frame())
        # Later for a longer table, so that writing stays a small share.
        self._next_write = time.monotonic() + 1 + len(self._rows) / 5000
