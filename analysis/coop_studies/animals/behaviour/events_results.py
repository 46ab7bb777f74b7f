"""What a table's events show, as data: for each of its sessions, or for each period of its epochs."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

import coop_analysis as ca
from coop_analysis.cohort import LAST_FOR_CHANCE, VERDICT, grade_pairs, pooled_index
from coop_analysis.matched_moments import Scored, blockwise_log2_ratio
from coop_analysis.readers.events import Session
from coop_analysis.trials import CooperationIndex
from coop_studies.animals.behaviour.lengths import length_of, short_sessions_note, unequal_groups
from coop_studies.animals.behaviour.stimulation import count_outcomes, find_marks
from coop_studies.animals.groups import names, panels
from coop_studies.animals.loading.epochs import Period
from coop_studies.animals.loading.experiment import Experiment

Row = dict[str, Any]
LABELS = ("pair", "session", "condition")
POOLED_TESTS = ("p", "period_p", *VERDICT)


class EventResults:
    """Everything that the report's part on events shows. Conditions of unequal spans raise a `DataError`."""

    def __init__(self, experiment: Experiment, seed: int) -> None:
        settings = experiment.description
        options = (settings.window, settings.shuffles, seed)
        self.experiment = experiment
        self.notes = _check_lengths(experiment)
        self.sessions = [session for session, _ in experiment.parts()]
        self.cues = sum(len(session.cue_times) for session in experiment.sessions)
        self.rows = session_rows(experiment, seed)
        self.table = pd.DataFrame(self.rows)
        self.has_several_pairs = self.table["pair"].nunique() > 1
        self.whole = self._whole(options)
        by_condition = {session.condition: options for session in self.sessions}
        self.classes = class_rows(self.sessions, by_condition) if self.has_several_pairs else []
        self.verdicts = self.classes or self._verdicts_of_one_pair(options)
        """The test of coordination, in a row for each pair and condition."""
        self.conditions = _compare_conditions(self.table) if self.has_several_pairs else None
        self.stimulation = stimulation_rows(experiment)

    @property
    def summary(self) -> Row:
        window = self.experiment.description.window
        summary = {**self.whole, "window": window, "cues": self.cues, "sessions": self.rows}
        optional = {
            "conditions": list(map(_with_headers, self.conditions.rows())) if self.conditions else [],
            "stimulation": self.stimulation,
            "classes": self.classes,
        }
        return summary | {name: rows for name, rows in optional.items() if rows}

    def _whole(self, options: tuple[float, int, int]) -> Row:
        """Returns the measures of all trials together. The `options` are the window, the shuffles and the seed."""
        sessions = self.experiment.sessions
        if len(sessions) == 1 and not self.experiment.description.epochs:
            return {field.name: self.rows[0][field.name] for field in dataclasses.fields(CooperationIndex)}
        if len({(session.pair, session.condition) for session in sessions}) == 1:
            return vars(pooled_index(sessions, *options))
        # The unit of a cohort is the pair: pooled, one good pair would speak for all.
        pooled = vars(pooled_index(sessions, *options, verdict=False))
        return {name: value for name, value in pooled.items() if name not in POOLED_TESTS}

    def _verdicts_of_one_pair(self, options: tuple[float, int, int]) -> list[Row]:
        """Tests coordination over all the sessions of each condition, or all the periods of each epoch."""
        rows = []
        for condition, group in self.table.groupby("condition", sort=False):
            sessions = [self.sessions[index] for index in group.index]
            only = self.rows[group.index[0]] if len(group) == 1 else None
            measures = only or vars(pooled_index(sessions, *options))
            labels = {"pair": sessions[0].pair, "condition": condition}
            rows.append(labels | {name: measures[name] for name in ("correct", "missed", "index", *VERDICT)})
        return rows

    @property
    def last_sessions(self) -> pd.DataFrame:
        """The rows of the sessions that the tests of coordination rest on."""
        by_pair = self.table.groupby(["pair", "condition"])
        return by_pair.tail(LAST_FOR_CHANCE) if self.has_several_pairs else self.table


def session_rows(experiment: Experiment, seed: int) -> list[Row]:
    """Returns the measures of each session, or of each period of the epochs."""
    settings = experiment.description
    rows = []
    for labels, session, period in _labelled_parts(experiment):
        measures = ca.session_measures(session, settings.window, settings.shuffles, seed)
        minutes = length_of(session, period).minutes
        trials = ca.score_trials(*session.times, settings.window)
        scored = Scored(session.times, session.cues, trials.end, trials.correct, trials.opener)
        blockwise = {"log2_blockwise_hazard_ratio": blockwise_log2_ratio(scored, settings.window)}
        rows.append(labels | measures | {"number": session.number} | rates(measures, minutes) | blockwise)
    return rows


def rates(measures: Row, minutes: float) -> Row:
    """Returns the rates per minute that follow from a session's `measures` and its length."""
    counts = {f"{outcome}_per_minute": measures[outcome] for outcome in ("correct", "missed")}
    for outcome in ("correct", "missed"):
        chance = measures[f"chance_{outcome}"]
        counts[f"{outcome}_above_chance"] = None if chance is None else measures[outcome] - chance
    per_minute = {name: None if n is None or not minutes else n / minutes for name, n in counts.items()}
    return {"minutes": minutes, **per_minute}


def stimulation_rows(experiment: Experiment) -> list[Row]:
    """Returns the outcomes of the sham and the stimulated trials, for each session or period and each protocol."""
    settings = experiment.description
    rows = []
    for labels, session, period in _labelled_parts(experiment):
        trials = ca.score_trials(*session.times, settings.window)
        for name, protocol in settings.stimulation.items():
            marks = find_marks(session, protocol)
            marks = {kind: times[period.holds(times)] for kind, times in marks.items()}
            outcomes = count_outcomes(trials, marks, protocol.within)
            rows += [labels | {"protocol": name} | outcome for outcome in outcomes]
    return rows


def class_rows(sessions: Iterable[Session], options: Mapping[str, tuple[float, int, int]]) -> list[Row]:
    """Returns each pair's verdict and class by condition. `options` has each condition's window, shuffles and seed."""
    by_condition: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(list))
    for session in sessions:
        by_condition[session.condition][session.pair].append(session)
    rows = []
    for condition, pairs in by_condition.items():
        for pair, grade in grade_pairs(pairs, *options[condition]).items():
            numbers = dataclasses.asdict(grade)
            rows.append({"pair": pair, "condition": condition, "class": numbers.pop("name"), **numbers})
    return rows


def _check_lengths(experiment: Experiment) -> list[str]:
    """Refuses conditions whose sessions differ in their unstated lengths, and returns notes on short sessions."""
    by_condition = defaultdict(list)
    for session, period in experiment.parts():
        by_condition[session.condition].append(length_of(session, period))
    if cause := unequal_groups(by_condition):
        raise ca.DataError(f"{experiment.description.events.file}: {cause}")
    return short_sessions_note(list(itertools.chain(*by_condition.values())))


def _compare_conditions(table: pd.DataFrame) -> panels.Finding | None:
    """Compares each two conditions on the measures of trials, by the tests that a cohort gets."""
    conditions = list(table["condition"].unique())
    contrasts = list(itertools.combinations(conditions, 2))
    found = []
    for measure, label in names.FAMILIES["trials"].items():
        means = table[measure].astype(float).groupby([table["pair"], table["condition"]]).mean().unstack()
        groups = {condition: means[condition].dropna() for condition in conditions}
        found += panels.compared("trials", measure, label, groups, contrasts)
    caption = "A dot is a pair's mean over its sessions, and a black bar is the pairs' mean with its s.e.m."
    return panels.Finding("Conditions", "conditions", "", caption, found) if found else None


def _with_headers(test: Row) -> Row:
    """Returns a row of a cohort's `tests.csv`, with three columns in front that describe the test in words."""
    words = {
        "Measure": names.FAMILIES["trials"][test["measure"]].replace("\n", " "),
        "Conditions": f"{test['control']}, {test['other']}",
        "Test": f"{test['test']}, {test['n']} pairs",
    }
    return words | test


def _labelled_parts(experiment: Experiment) -> Iterator[tuple[Row, Session, Period]]:
    repeats = len(experiment.periods) > len(experiment.epochs)
    for session, period in experiment.parts():
        labels = {name: getattr(session, name) for name in LABELS}
        yield labels | ({"period": period.name} if repeats else {}), session, period
