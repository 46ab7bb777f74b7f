"""One condition's measures, and the ways in which an animal's days become one value."""

from collections.abc import Mapping
from typing import TypeVar

import pandas as pd

from coop_studies.animals.cohort.tables import Tables
from coop_studies.animals.groups import names, panels
from coop_studies.animals.groups.panels import Panel

UNIT = ["pair", "animal"]
"""The index levels that name an animal. In a measure of the whole pair, the animal is empty."""
POKE_RATIO = names.POKE_RATIO, "Cooperative poke ratio"
Values = TypeVar("Values", pd.Series, pd.DataFrame)


class Condition:
    """One condition's measures. They come with a row for each session, indexed by pair, animal and day."""

    def __init__(self, name: str, tables: Tables, last_days: int) -> None:
        self.name = name
        self.last_days = last_days
        self._curves = tables.curves
        periods = tables.periods[tables.periods["condition"] == name].assign(animal="")
        animals = tables.animals[(tables.animals["condition"] == name) & tables.animals["focal"]]
        named = periods[periods["epoch"] != ""].sort_values("first_epoch", ascending=False, kind="stable")
        self.epochs: list[str] = list(named["epoch"].unique())
        sessions = periods.groupby(["pair", "day"])
        repeating = sessions["period"].transform("size") > sessions["epoch"].transform("nunique")
        self.periods: list[str] = list(periods.loc[repeating, "period"].unique())
        """The names of the periods in order of time, from the sessions in which an epoch repeats."""
        self._by_period = _means(periods[repeating], "period")
        self._by_epoch = [_means(table, "epoch") for table in (periods, animals)]
        self._sessions = [_means(table[table["first_epoch"]]) for table in (periods, animals)]
        self.has_several_days = self.sessions("correct").index.droplevel("day").has_duplicates
        is_here = tables.periods.set_index(["pair", "day"])["condition"].eq(name).groupby(level=[0, 1]).any()
        self.skipped_days = (~is_here).groupby(level="pair").cumsum()[is_here]
        """By pair and day, how many earlier days the pair spent in other conditions, as in a crossover."""

    def sessions(self, measure: str) -> pd.Series:
        """Returns a measure's value in each session. A session with epochs is represented by its first."""
        return _column(self._sessions, measure).dropna()

    def curves(self, name: str, epoch: str | None = None) -> pd.DataFrame:
        """Returns each session's curve, with a column for each point, from this epoch or else the first."""
        columns = self._curves.get(name, [])
        for table in self._sessions if epoch is None else self._by_epoch:
            if columns and columns[0] in table:
                found = table[columns].dropna()
                if epoch is None:
                    return found
                return found[found.index.get_level_values("epoch") == epoch].droplevel("epoch")
        return self._sessions[0].iloc[:0, :0]

    def late(self, sessions: Values) -> Values:
        """Returns each animal's mean over its last days."""
        return _by_animal(sessions.groupby(level=UNIT, sort=False).tail(self.last_days))

    def late_values(self, measure: str) -> pd.Series:
        return self.late(self.sessions(measure))

    def late_curves(self, name: str, epoch: str | None = None) -> pd.DataFrame:
        return self.late(self.curves(name, epoch))

    def by_day(self, measure: str) -> pd.DataFrame:
        """Returns a row for each pair, and a column for each day as it is counted within this condition."""
        means = self.sessions(measure).groupby(level=["pair", "day"]).mean()
        days = means.index.get_level_values("day") - self.skipped_days.reindex(means.index).to_numpy()
        return means.groupby([means.index.get_level_values("pair"), days]).mean().unstack()

    def across_days(self, measure: str) -> dict[str, pd.Series]:
        return self.first_and_last(self.sessions(measure))

    def first_and_last(self, sessions: Values) -> dict[str, Values]:
        """Returns each animal's means over its first and its last days, with at most half of its days in each."""
        days = sessions.groupby(level=UNIT, sort=False)
        before = days.cumcount()
        after = days.cumcount(ascending=False)
        count = ((before + after + 1) // 2).clip(upper=self.last_days)
        first, last = sessions[before < count], sessions[after < count]
        return {"First days": _by_animal(first), "Last days": _by_animal(last)}

    def side_by_side(self, measures: Mapping[str, str]) -> dict[str, pd.Series]:
        """Returns each animal's late means of several `measures` by label, from the sessions that have two or more."""
        columns = {label: self.sessions(measure) for label, measure in measures.items()}
        present = {label: values for label, values in columns.items() if len(values)}
        return self._matched(pd.DataFrame(present)) if len(present) > 1 else {}

    def correlated(self, measure: str, label: str, against: tuple[str, str] = POKE_RATIO) -> list[Panel]:
        """Returns a panel that correlates a measure with another, given with its label, or none if one is absent."""
        other, other_label = against
        values = self.side_by_side({"x": measure, "y": other}).values()
        return panels.correlated("correlations", (measure, other), (label, other_label), list(values))

    def across_epochs(self, measure: str) -> dict[str, pd.Series]:
        """Returns each animal's late mean of a measure in each epoch. An epoch that repeats has its periods' mean."""
        values = _column(self._by_epoch, measure)
        return self._matched(values.unstack("epoch").reindex(columns=self.epochs)) if len(values) else {}

    def across_periods(self, measure: str) -> dict[str, pd.Series]:
        values = _column([self._by_period], measure)
        return self._matched(values.unstack("period").reindex(columns=self.periods)) if len(values) else {}

    def _matched(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        """Returns the columns' late means over sessions with two or more values, so no day counts on one side only."""
        means = self.late(table[table.count(axis=1) > 1].sort_index(level="day", sort_remaining=False))
        return {str(label): values.dropna() for label, values in means.items() if values.count()}


def _means(table: pd.DataFrame, *levels: str) -> pd.DataFrame:
    return table.groupby([*UNIT, "day", *levels], sort=False).mean(numeric_only=True)


def _by_animal(sessions: Values) -> Values:
    return sessions.groupby(level=UNIT, sort=False).mean()


def _column(tables: list[pd.DataFrame], measure: str) -> pd.Series:
    """Returns a measure from the first of the `tables` that has it, or else an empty series."""
    for table in tables:
        if measure in table:
            return table[measure]
    return pd.Series(index=tables[0].index[:0], dtype=float)
