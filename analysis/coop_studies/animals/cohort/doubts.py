"""Notes on a cohort's labels that may be slips of typing. None is a fault, since each may also be meant."""

import itertools
from collections import Counter, defaultdict
from pathlib import Path

from coop_analysis.groups import FEWEST_PAIRS
from coop_analysis.readers.events.session_order import date_keys, natural
from coop_analysis.readers.tables.names import name_key
from coop_studies.animals.cohort.entries import Labels
from coop_studies.animals.cohort.faults import few

LONGEST_PAUSE = 28
"""A pause of more days between a pair's sessions in one condition suggests a slip in the month or the year."""
Series = dict[str, dict[str, list[Labels]]]
"""By condition and pair, the sessions in the order of their days."""


def label_notes(source: Path, sessions: list[Labels]) -> list[str]:
    series: Series = defaultdict(lambda: defaultdict(list))
    for labels in sorted(sessions, key=lambda session: session.day):
        series[labels.condition][labels.pair].append(labels)
    pairs = list(dict.fromkeys(labels.pair for labels in sessions))
    notes = _look_alike(pairs) + _look_alike(list(series)) + _small_conditions(series)
    if dates := list(dict.fromkeys(labels.date for labels in sessions if labels.date)):
        return notes + _short_series(series) + _pauses(source, series, dates)
    return notes + _missing_days(series)


def _look_alike(names: list[str]) -> list[str]:
    """Notes names that differ only in marks, spaces or zeros. That is no fault, since ChR2+ and ChR2- do."""
    alike = defaultdict(list)
    for name in names:
        alike[tuple(natural(name_key(name)))].append(name)
    return [
        f"{' and '.join(map(repr, spellings))} differ only in marks, spaces or leading zeros, and are kept apart."
        for spellings in alike.values()
        if len(spellings) > 1
    ]


def _small_conditions(series: Series) -> list[str]:
    """Notes conditions with too few pairs, since a misspelt one takes its session away from the right one."""
    small = {condition: pairs for condition, pairs in series.items() if len(pairs) < FEWEST_PAIRS}
    if len(small) == len(series):
        return []
    return [
        f"The condition {condition!r} has too few pairs for a test: {', '.join(pairs)}. Check its spelling."
        for condition, pairs in small.items()
    ]


def _usual_days(pairs: dict[str, list[Labels]]) -> set[int]:
    """Returns the days that over two thirds of a condition's pairs have."""
    counts = Counter(labels.day for sessions in pairs.values() for labels in sessions)
    return {day for day, count in counts.items() if count > len(pairs) * 2 / 3}


def _missing_days(series: Series) -> list[str]:
    """Notes the days that a pair lacks, though most pairs of its condition have them."""
    missing = []
    for condition, pairs in series.items():
        usual = _usual_days(pairs)
        for pair, sessions in pairs.items():
            lacking = usual - {labels.day for labels in sessions}
            missing += [str(Labels(pair, day, condition)) for day in sorted(lacking)]
    text = f"These sessions are not listed, though most pairs have that day: {few(missing)}."
    return [text] if missing else []


def _short_series(series: Series) -> list[str]:
    """Notes pairs with fewer dates than most. Dates are numbered without gaps, so the missing day is unknown."""
    short = []
    for condition, pairs in series.items():
        usual = len(_usual_days(pairs))
        within = f" in {condition}" if condition else ""
        counts = {pair: len(sessions) for pair, sessions in pairs.items()}
        short += [f"{pair} has {count} of {usual}{within}" for pair, count in counts.items() if count < usual]
    text = (
        f"Some pairs have fewer sessions than most: {few(short)}. Dates are numbered without gaps, so a missed "
        "day moves the later ones up. Number the days yourself to keep the gap."
    )
    return [text] if short else []


def _pauses(source: Path, series: Series, dates: list[str]) -> list[str]:
    """Notes long pauses, since a wrong month or year changes which days are a pair's first and last."""
    keys = date_keys(source, dates)
    if keys is None:
        return []
    pauses = []
    for pairs in series.values():
        for sessions in pairs.values():
            for before, after in itertools.pairwise(sessions):
                if (days := (keys[after.date][0] - keys[before.date][0]).days) > LONGEST_PAUSE:
                    pauses.append(f"{after} comes {days} days after {before.date}")
    return [f"Check these dates, which set the order of the days: {few(pauses)}."] if pauses else []
