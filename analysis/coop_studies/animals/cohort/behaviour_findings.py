"""The group results on trials, social behaviours and decisions (Jiang et al., Figs. 1, 3B-K, 4B-G and 5)."""

import itertools
from collections.abc import Callable, Iterator, Mapping

import pandas as pd

from coop_studies.animals.cohort.condition import Condition
from coop_studies.animals.cohort.neural_trials import matched_measures
from coop_studies.animals.cohort.tables import Tables
from coop_studies.animals.groups import names, panels
from coop_studies.animals.groups.panels import Curves, Finding, Panel

Families = dict[str, dict[str, str]]
TRIALS = {"trials": names.FAMILIES["trials"]}
BEHAVIOURS = {family: names.FAMILIES[family] for family in ("social behaviours", "decisions")}
BEFORE_TRIALS = {"behaviours before trials": names.FAMILIES["behaviours before trials"]}


def chance(conditions: list[Condition], tables: Tables) -> Iterator[Finding]:
    indices = {
        condition.name or "All": condition.late(condition.sessions("index")) for condition in conditions
    }
    found = panels.passing(tables.classes)
    found += panels.against_chance("uncontrolled", "index", "Cooperation index\n(uncontrolled)", indices)
    caption = (
        "Each pair's hazard ratio over its last five sessions, with the p of a binomial test of how many pairs show "
        "coordination. Beside it is the paper's cooperation index of the last days, against 0. That test is "
        "uncontrolled: animals that share only their rewards, cues or rests pass it too."
    )
    yield Finding("Chance", "chance", "", caption, found)


def learning(conditions: list[Condition], tables: Tables) -> Iterator[Finding]:
    followed = [own for own in conditions if own.sessions("correct").index.droplevel("day").has_duplicates]
    parts = {
        "trials": TRIALS,
        "behaviours": BEHAVIOURS,
        "preparation": BEFORE_TRIALS,
        "cells": _neural(tables),
    }
    for part, families in parts.items():
        found: list[Panel] = []
        for measure, label in (item for family in families.values() for item in family.items()):
            by_day = {own.name: _by_day(own.sessions(measure)) for own in followed}
            if shown := {name: table for name, table in by_day.items() if table.shape[1] > 1}:
                found.append(Curves(("Day", label), shown))
        yield Finding(
            "Learning", f"learning_{part}", "", f"Learning curves of {' and '.join(families)}.", found
        )
        for own in followed:
            found = _compared(families, lambda measure: own.first_and_last(own.sessions(measure)))  # noqa: B023
            if part == "trials":
                found += _intervals(tables, own.first_and_last(own.curves(names.INTERVALS)))
            caption = f"First against last days, for {' and '.join(families)}."
            yield Finding("Learning", f"first_and_last_{part}", own.name, caption, found)


def conditions_compared(conditions: list[Condition], tables: Tables) -> Iterator[Finding]:
    """The first of the `conditions` is the control."""
    for part, families in {"trials": TRIALS, "behaviours": BEHAVIOURS, "cells": _neural(tables)}.items():
        found = _compared(
            families, lambda measure: {own.name: own.late(own.sessions(measure)) for own in conditions}
        )
        if part == "trials":
            found += _intervals(
                tables, {own.name: own.late(own.curves(names.INTERVALS)) for own in conditions}
            )
        yield Finding(
            "Conditions",
            f"conditions_{part}",
            conditions[0].name,
            f"Other conditions against this one, for {part}.",
            found,
        )
    found = []
    for protocol in tables.protocols:
        effects = {}
        for own in conditions:
            rates = _stimulated(own, "success", protocol)
            effects[own.name] = (rates["Stimulated"] - rates["Sham"]).dropna() if rates else pd.Series()
        label = "Success, stimulated minus sham"
        found += panels.compared(
            "stimulation", f"success:{protocol}", label, effects, title=protocol, level=0
        )
    caption = "Whether stimulation acts otherwise in other conditions than in this one."
    yield Finding("Stimulation", "conditions_stimulation", conditions[0].name, caption, found)


def epochs(own: Condition, tables: Tables) -> Iterator[Finding]:
    if len(own.epochs) < 2:
        return
    found = _compared(TRIALS, own.across_epochs)
    found += _intervals(tables, {epoch: own.late(own.curves(names.INTERVALS, epoch)) for epoch in own.epochs})
    mean = " An epoch that repeats has the mean of its periods." if own.periods else ""
    yield Finding("Epochs", "epochs_trials", own.name, f"Trials in each epoch.{mean}", found)
    found = _compared(BEHAVIOURS, own.across_epochs)
    yield Finding(
        "Epochs", "epochs_behaviours", own.name, "Behaviours in each epoch, over all its periods.", found
    )
    found = _compared(TRIALS, own.across_periods, list(itertools.pairwise(own.periods)))
    yield Finding("Epochs", "periods_trials", own.name, "Each period against the one before.", found)


def stimulation(own: Condition, tables: Tables) -> Iterator[Finding]:
    labels = {
        "success": "Share of marked trials\nthat are correct",
        "followed": "Share of marks\nthat a trial follows",
    }
    found = [
        panel
        for measure, label in labels.items()
        for protocol in tables.protocols
        for panel in panels.compared(
            measure, f"{measure}:{protocol}", label, _stimulated(own, measure, protocol), title=protocol
        )
    ]
    yield Finding(
        "Stimulation", "stimulation", own.name, "The trials after a sham and after stimulation.", found
    )


def strategies(own: Condition) -> Iterator[Finding]:
    found = []
    for kind in names.SOCIAL:
        groups = own.side_by_side({"Missed": f"{kind}_before_missed", "Correct": f"{kind}_before_correct"})
        measure = f"{kind}_before_trials"
        found += panels.compared(
            "outcomes", measure, BEFORE_TRIALS["behaviours before trials"][measure], groups
        )
    for kind in ("proceed", "hold"):
        found += with_poke_ratio(own, "correlations", f"{kind}_share", f"Share of {kind} trials")
    caption = (
        "Behaviours before missed and correct trials, and decisions against each animal's cooperative poke ratio. "
        "Hold and proceed trials are correct ones, so their shares rise with that ratio by definition too."
    )
    yield Finding("Strategies", "strategies", own.name, caption, found)


def with_poke_ratio(own: Condition, family: str, measure: str, label: str) -> list[Panel]:
    values = own.side_by_side({"x": measure, "y": names.POKE_RATIO})
    return panels.correlated(
        family, (measure, names.POKE_RATIO), (label, "Cooperative poke ratio"), list(values.values())
    )


def _neural(tables: Tables) -> Families:
    return {names.of_kind(kind, "cells"): matched_measures(tables, kind) for kind in tables.kinds}


def _compared(
    families: Families,
    groups: Callable[[str], Mapping[str, pd.Series]],
    contrasts: list[tuple[str, str]] | None = None,
) -> list[Panel]:
    return [
        panel
        for family, measures in families.items()
        for measure, label in measures.items()
        for panel in panels.compared(family, measure, label, groups(measure), contrasts)
    ]


def _by_day(sessions: pd.Series) -> pd.DataFrame:
    return sessions.groupby(level=["pair", "day"]).mean().unstack("day")


def _intervals(tables: Tables, groups: Mapping[str, pd.DataFrame]) -> list[Panel]:
    window, *others = tables.windows or {1.0}
    label = "Poke interval / window" if others else "Poke interval (s)"
    x = names.INTERVAL_STEPS * (1 if others else window)
    return (
        panels.curves((label, "Cumulative share"), x, groups)
        if sum(map(bool, map(len, groups.values()))) > 1
        else []
    )


def _stimulated(own: Condition, measure: str, protocol: str) -> dict[str, pd.Series]:
    return own.side_by_side(
        {kind.capitalize(): f"{kind} {measure}:{protocol}" for kind in ("sham", "stimulated")}
    )
