"""Group results as data. A finding is one figure, and its panels hold both the values and their tests."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from coop_analysis.groups import GroupTest, compare_groups, correlate_pairs, count_passes, holm

TEST_COLUMNS = (
    *("figure", "panel", "family", "condition", "measure", "control", "other", "test", "unit", "n"),
    *("control_mean", "other_mean", "effect_size", "effect", "low", "high"),
    *("p", "p_corrected", "correction", "rank_p", "note"),
)


@dataclass
class Contrast:
    control: str
    """The control group's name. It is empty for a test against chance, and for a correlation."""
    other: str
    found: GroupTest
    p_corrected: float | None = None
    family_size: int = 0


@dataclass
class Dots:
    """Groups of animals side by side, the control first."""

    family: str
    measure: str
    label: str
    groups: dict[str, pd.Series]
    tests: list[Contrast]
    title: str = ""
    level: float | None = None
    """Where chance lies."""


@dataclass
class Scatter:
    family: str
    measure: str
    labels: tuple[str, str]
    points: pd.DataFrame
    """A row for each animal, with x and y."""
    tests: list[Contrast]


@dataclass
class Curves:
    labels: tuple[str, str]
    groups: dict[str, pd.DataFrame]
    """A row for each pair, and a column for each x."""
    title: str = ""
    onset: bool = False


@dataclass
class Venn:
    names: list[str]
    shares: dict[tuple[int, ...], float]
    """The share of cells in each region, by the indices of the sets that the region lies in."""


@dataclass
class HeatMap:
    groups: dict[str, pd.DataFrame]
    """The tables stand side by side. They have the same cells as rows, and a column for each time."""
    title: str


Panel = Dots | Scatter | Curves | Venn | HeatMap


@dataclass
class Finding:
    """One figure of group results. Making it corrects its tests by Holm's method, within each family."""

    section: str
    name: str
    condition: str
    caption: str
    panels: list[Panel]

    def __post_init__(self) -> None:
        families: dict[str, list[Contrast]] = defaultdict(list)
        for panel in self.panels:
            if isinstance(panel, Dots | Scatter):
                families[panel.family] += [test for test in panel.tests if test.found.p is not None]
        for tests in families.values():
            corrected = holm(np.array([test.found.p for test in tests]))
            for test, p in zip(tests, corrected.tolist(), strict=True):
                test.p_corrected = p
                test.family_size = len(tests)

    def rows(self) -> list[dict[str, Any]]:
        """Returns a row of `tests.csv` for each test."""
        rows = []
        for place, panel in enumerate(self.panels):
            if isinstance(panel, Dots | Scatter):
                rows += [self._row(letter(place), panel, test) for test in panel.tests]
        return rows

    def _row(self, place: str, panel: Dots | Scatter, test: Contrast) -> dict[str, Any]:
        """Returns a test's row of `tests.csv`. `place` is its panel's letter."""
        size = test.family_size
        row = asdict(test.found) | {
            "figure": self.name,
            "panel": place,
            "family": panel.family,
            "condition": self.condition,
            "measure": panel.measure,
            "control": test.control or ("" if isinstance(panel, Scatter) else "chance"),
            "other": test.other,
            "unit": "pair",
            "effect_size": "r" if isinstance(panel, Scatter) else "other less control",
            "p_corrected": test.p_corrected,
            "correction": f"Holm, {size} tests" if size > 1 else "none, as it is alone" if size else "",
        }
        return {column: row[column] for column in TEST_COLUMNS}


def letter(place: int) -> str:
    return chr(ord("a") + place % 26) * (1 + place // 26)


def compared(
    family: str,
    measure: str,
    label: str,
    groups: Mapping[str, pd.Series],
    contrasts: Iterable[tuple[str, str]] | None = None,
    title: str = "",
    level: float | None = None,
) -> list[Panel]:
    """Returns a panel of t tests between the groups, or none if data lack. By default the first is the control."""
    names = list(groups)
    shown = {name: values for name, values in groups.items() if len(values)}
    wanted = [(names[0], name) for name in names[1:]] if contrasts is None else contrasts
    possible = [(a, b) for a, b in wanted if a in shown and b in shown]
    tests = [Contrast(a, b, compare_groups(shown[a], shown[b])) for a, b in possible]
    return [Dots(family, measure, label, shown, tests, title, level)] if tests else []


def passing(classes: Sequence[Mapping[str, Any]]) -> list[Panel]:
    """Returns a panel of each condition's hazard ratios, which tests how many of its pairs show coordination."""
    tested = pd.DataFrame([row for row in classes if row["above_chance"] is not None])
    if tested.empty:
        return []
    by_condition = tested.set_index("pair").groupby("condition", sort=False)
    conditions = {str(name) or "All": rows for name, rows in by_condition}
    ratios = {name: rows["hazard_ratio"].map(np.log2) for name, rows in conditions.items()}
    tests = [Contrast("", name, count_passes(rows["above_chance"])) for name, rows in conditions.items()]
    return [Dots("coordination", "above_chance", "Hazard ratio (log2)", ratios, tests, level=0)]


def correlated(
    family: str, measures: Sequence[str], labels: tuple[str, str], values: Sequence[pd.Series]
) -> list[Panel]:
    """Returns a panel that correlates two series of `values` over pairs, or none if there are no values."""
    if not values:
        return []
    x, y = values
    test = Contrast("", measures[1], correlate_pairs(x, y))
    return [Scatter(family, measures[0], labels, pd.DataFrame({"x": x, "y": y}), [test])]


def heat_map(groups: Mapping[str, pd.DataFrame], title: str) -> list[Panel]:
    """Returns a heat map of each animal's last session, from tables with a row for each session."""
    shown = {name: table for name, table in groups.items() if len(table)}
    if not shown:
        return []
    table = pd.concat(shown, axis=1).sort_index(level="day", sort_remaining=False)
    last = table.groupby(level=["pair", "animal"]).tail(1)
    return [HeatMap({name: last[name] for name in shown}, title)]


def curves(
    labels: tuple[str, str], x: Any, groups: Mapping[str, pd.DataFrame], title: str = "", onset: bool = False
) -> list[Panel]:
    """Returns a panel with a curve over `x` for each pair, from tables with a row for each animal."""
    means = {name: table.groupby(level="pair", sort=False).mean() for name, table in groups.items()}
    shown = {name: table.set_axis(x, axis=1) for name, table in means.items() if len(table)}
    return [Curves(labels, shown, title, onset)] if shown else []
