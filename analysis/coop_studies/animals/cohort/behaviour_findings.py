"""The group results on trials, social behaviours and decisions (Jiang et al., Figs. 1, 3B-K, 4B-G and 5)."""

import itertools
from collections.abc import Callable, Iterator, Mapping

import pandas as pd

from coop_analysis.groups import compare_with_zero
from coop_studies.animals.cohort.condition import Condition
from coop_studies.animals.cohort.tables import Tables
from coop_studies.animals.groups import names, panels
from coop_studies.animals.groups.panels import Contrast, Curves, Dots, Finding, Panel

Families = dict[str, dict[str, str]]
GroupsOf = Callable[[str], Mapping[str, pd.Series]]
TRIALS = {"trials": names.FAMILIES["trials"]}
BEHAVIOURS = {family: names.FAMILIES[family] for family in ("social behaviours", "decisions")}
BEFORE_TRIALS = {"behaviours before trials": names.FAMILIES["behaviours before trials"]}


def chance(conditions: list[Condition], tables: Tables) -> Iterator[Finding]:
    """Yields the figure that tests each condition's coordination and cooperation index against chance."""
    indices = {condition.name or "All": condition.late_values("index") for condition in conditions}
    found = panels.passing(tables.classes)
    if shown := {name: values for name, values in indices.items() if len(values)}:
        tests = [Contrast("", name, compare_with_zero(values)) for name, values in shown.items()]
        label = "Cooperation index\n(uncontrolled)"
        found.append(Dots("uncontrolled", "index", label, shown, tests, level=0))
    caption = (
        "Each pair's hazard ratio over its last sessions, up to five, with how many pairs show coordination and the p "
        "of their binomial test. Beside it is the paper's cooperation index of the last days, against 0. That test is "
        "uncontrolled: animals that share only their rewards, cues or rests pass it too."
    )
    yield Finding("Chance", "chance", "", caption, found)


def learning(conditions: list[Condition], tables: Tables) -> Iterator[Finding]:
    """Yields the learning curves, and the tests of first against last days, for the conditions with several days."""
    followed = [condition for condition in conditions if condition.has_several_days]
    axis = "Day in the condition" if any(condition.skipped_days.any() for condition in followed) else "Day"
    topics = {"trials": TRIALS, "behaviours": BEHAVIOURS, "preparation": BEFORE_TRIALS}
    for topic, families in (topics | {"cells": _neural(tables)}).items():
        found: list[Panel] = []
        for measure, label in (item for family in families.values() for item in family.items()):
            by_day = {condition.name: condition.by_day(measure) for condition in followed}
            if shown := {name: table for name, table in by_day.items() if table.shape[1] > 1}:
                found.append(Curves((axis, label), shown))
        subject = " and ".join(families)
        yield Finding("Learning", f"learning_{topic}", "", f"Learning curves of {subject}.", found)
        for condition in followed:
            found = _compared(families, condition.across_days)
            if topic == "trials":
                found += _intervals(tables, condition.first_and_last(condition.curves(names.INTERVALS)))
            caption = f"First against last days, for {subject}."
            yield Finding("Learning", f"first_and_last_{topic}", condition.name, caption, found)


def conditions_compared(conditions: list[Condition], tables: Tables) -> Iterator[Finding]:
    """Yields the figures that test the other `conditions` against the first, which is the control."""

    def late_values(measure: str) -> dict[str, pd.Series]:
        return {condition.name: condition.late_values(measure) for condition in conditions}

    for topic, families in {"trials": TRIALS, "behaviours": BEHAVIOURS, "cells": _neural(tables)}.items():
        found = _compared(families, late_values)
        if topic == "trials":
            curves = {condition.name: condition.late_curves(names.INTERVALS) for condition in conditions}
            found += _intervals(tables, curves)
        caption = f"Other conditions against this one, for {topic}."
        yield Finding("Conditions", f"conditions_{topic}", conditions[0].name, caption, found)
    found = []
    for protocol in tables.protocols:
        measure = f"success:{protocol}"
        effects = {}
        for condition in conditions:
            rates = _stimulated(condition, measure)
            effects[condition.name] = (rates["Stimulated"] - rates["Sham"]).dropna() if rates else pd.Series()
        label = "Success, stimulated minus sham"
        found += panels.compared("stimulation", measure, label, effects, title=protocol, level=0)
    caption = "Whether stimulation acts otherwise in other conditions than in this one."
    yield Finding("Stimulation", "conditions_stimulation", conditions[0].name, caption, found)


def epochs(condition: Condition, tables: Tables) -> Iterator[Finding]:
    """Yields the figures that compare a condition's epochs, and the periods of those that repeat."""
    if len(condition.epochs) < 2:
        return
    found = _compared(TRIALS, condition.across_epochs)
    curves = {epoch: condition.late_curves(names.INTERVALS, epoch) for epoch in condition.epochs}
    found += _intervals(tables, curves)
    mean = " An epoch that repeats has the mean of its periods." if condition.periods else ""
    yield Finding("Epochs", "epochs_trials", condition.name, f"Trials in each epoch.{mean}", found)
    found = _compared(BEHAVIOURS, condition.across_epochs)
    caption = "Behaviours in each epoch, over all its periods."
    yield Finding("Epochs", "epochs_behaviours", condition.name, caption, found)
    found = _compared(TRIALS, condition.across_periods, list(itertools.pairwise(condition.periods)))
    yield Finding("Epochs", "periods_trials", condition.name, "Each period against the one before.", found)


def stimulation(condition: Condition, tables: Tables) -> Iterator[Finding]:
    """Yields the figure that compares the trials after a sham with those after stimulation."""
    labels = {"success": "marked trials\nthat are correct", "followed": "marks\nthat a trial follows"}
    found = []
    for (measure, label), protocol in itertools.product(labels.items(), tables.protocols):
        column = f"{measure}:{protocol}"
        groups = _stimulated(condition, column)
        found += panels.compared(measure, column, f"Share of {label}", groups, title=protocol)
    caption = "The trials after a sham and after stimulation."
    yield Finding("Stimulation", "stimulation", condition.name, caption, found)


def strategies(condition: Condition) -> Iterator[Finding]:
    """Yields the figure on behaviours before missed and correct trials, and on decisions against the poke ratio."""
    found = []
    for name in names.SOCIAL:
        columns = {"Missed": f"{name}_before_missed", "Correct": f"{name}_before_correct"}
        groups = condition.side_by_side(columns)
        measure = f"{name}_before_trials"
        label = names.FAMILIES["behaviours before trials"][measure]
        found += panels.compared("outcomes", measure, label, groups)
    for name in ("proceed", "hold"):
        found += condition.correlated(f"{name}_share", f"Share of {name} trials")
    caption = (
        "Behaviours before missed and correct trials, and decisions against each animal's cooperative poke ratio. "
        "Hold and proceed trials are correct ones, so their shares rise with that ratio by definition too."
    )
    yield Finding("Strategies", "strategies", condition.name, caption, found)


def _neural(tables: Tables) -> Families:
    families = {}
    for kind in tables.kinds:
        families[names.of_kind(kind, "cells")] = tables.matched_measures(kind)
        families[names.of_kind(kind, "amplitudes")] = {
            names.of_kind(kind, name): names.with_kind(kind, label)
            for name, label in names.AMPLITUDES.items()
        }
    return families


def _compared(
    families: Families, groups: GroupsOf, contrasts: list[tuple[str, str]] | None = None
) -> list[Panel]:
    """Returns a panel of tests for each measure of the `families`. `groups` gives a measure's values by group."""
    found = []
    for family, measures in families.items():
        for measure, label in measures.items():
            found += panels.compared(family, measure, label, groups(measure), contrasts)
    return found


def _intervals(tables: Tables, groups: Mapping[str, pd.DataFrame]) -> list[Panel]:
    """Returns a panel of the cumulative distributions of poke intervals, if at least two groups have one."""
    window, *others = tables.windows or {1.0}
    label = "Poke interval / window" if others else "Poke interval (s)"
    x = names.INTERVAL_STEPS * (1 if others else window)
    filled = sum(len(table) > 0 for table in groups.values())
    return panels.curves((label, "Cumulative share"), x, groups) if filled > 1 else []


def _stimulated(condition: Condition, column: str) -> dict[str, pd.Series]:
    return condition.side_by_side({"Sham": f"sham {column}", "Stimulated": f"stimulated {column}"})
