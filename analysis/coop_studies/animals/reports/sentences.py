"""The findings and the methods of the analysis of events, in words, for a session's report and for a cohort's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from coop_analysis.cohort import LAST_FOR_CHANCE
from coop_analysis.groups import count_passes
from coop_analysis.shifts import ALPHA
from coop_studies.animals.loading.description import Description
from coop_studies.reporting import verdicts
from coop_studies.reporting.report import Report, number_text

Row = Mapping[str, Any]
HEADLINES = {
    "correct_per_minute": "the number of correct trials a minute",
    "log2_blockwise_hazard_ratio": "coordination (log2 of the blockwise hazard ratio)",
    "success": "the share of correct trials",
}
"""The measures whose tests are put into words."""
MOST_EFFECTS = 12
GROUPS_IN_WORDS = {
    "First days": "on the first days",
    "Last days": "on the last days",
    "Sham": "after a sham",
    "Stimulated": "after stimulation",
    "correct poke": "at correct pokes",
    "missed poke": "at missed pokes",
}
GROUP_TESTS = (
    "Groups were compared by two-sided t tests with the pair as the unit: paired within pairs, and Welch's between "
    "them. Holm's correction is over a family, which is one kind of measure in one figure. Intervals are of 95%, "
    "and are not corrected. Hazard ratios were compared as means over blocks of ten pokes, which lie nearer 1 than "
    "the verdict's but do not depend on the number of pokes."
)


def report_opening(
    report: Report, findings: list[str], notes: list[str], methods: list[str], simulated: str | None
) -> None:
    """Adds the findings, the notes on the data and the methods. `simulated` is "session", "cohort" or None."""
    if simulated:
        warning = "Its effects were planted, and say nothing about real animals."
        report.text(f"This {simulated} is simulated. {warning}", warning=True)
    report.heading("Findings")
    for finding in findings:
        report.text(finding)
    report.warnings(notes)
    report.heading("Methods")
    for paragraph in methods:
        report.text(paragraph)


def verdict_findings(rows: Sequence[Row], cued: bool, one_pair: bool = False) -> list[str]:
    """Says who shows coordination, and what that does and does not mean, from a row for each pair and condition."""
    finding = _one_pair_finding(rows) if one_pair else _pairs_finding(rows)
    return [finding, *verdicts.limits((row["above_chance"] for row in rows), cued)]


def _one_pair_finding(rows: Iterable[Row]) -> str:
    """Says how many trials are correct and whether the pair coordinates, from a row for each condition or epoch."""
    sentences = []
    for row in rows:
        trials = f"{row['correct']} of {row['correct'] + row['missed']} trials are correct"
        index = "" if row["index"] is None else f" (cooperation index {row['index']:z.2f})"
        sentences.append(_within(row["condition"], f"{trials}{index}, and {verdicts.verdict(row)}."))
    return " ".join(sentences)


def _pairs_finding(classes: Iterable[Row]) -> str:
    """Says how many pairs pass the test of coordination in each condition."""
    by_condition = defaultdict(list)
    for row in classes:
        by_condition[row["condition"]].append(row)
    sentences = []
    for condition, rows in by_condition.items():
        tested = [row for row in rows if row["above_chance"] is not None]
        if len(rows) == 1 or not tested:
            sentences.append(_within(condition, f"{verdicts.verdict(rows[0])}."))
            continue
        passed = pd.Series([row["above_chance"] for row in tested])
        details = [f"median hazard ratio {np.median([row['hazard_ratio'] for row in tested]):.3g}"]
        if passed.any() and (count_passes(passed).p or 0) > ALPHA:
            details.append("so many can pass by chance")
        if len(tested) < len(rows):
            details.append(f"{len(rows) - len(tested)} more had too little data")
        clause = f"coordination is shown in {passed.sum()} of {len(tested)} pairs ({'; '.join(details)})."
        sentences.append(_within(condition, clause))
    return " ".join(sentences)


def effects_finding(
    tests: Iterable[Row], where: str = "", subjects: Mapping[str, str] = HEADLINES
) -> list[str]:
    """Puts the first few `tests`, which are rows of `tests.csv`, into words if `subjects` names their measure."""
    sentences = []
    for test in tests:
        measure, _, protocol = test["measure"].partition(":")
        if measure in subjects and protocol:
            subject: str | None = f"{subjects[measure]} (protocol {protocol})"
        else:
            subject = subjects.get(test["measure"])
        if subject is None or test["p_corrected"] is None:
            continue
        groups = test["other"], test["control"]
        other, control = (GROUPS_IN_WORDS.get(group, f"in {group}") for group in groups)
        if test["p_corrected"] > ALPHA:
            claim = f"{subject} {other} is not shown to differ from that {control}"
        else:
            claim = f"{subject} is {'higher' if test['effect'] > 0 else 'lower'} {other} than {control}"
        numbers = (
            f"{test['other_mean']:.3g} against {test['control_mean']:.3g} (95% interval of the difference "
            f"{number_text(test['low'])} to {number_text(test['high'])}, {test['n']} pairs, "
            f"{verdicts.p_text(test['p_corrected'], 'corrected p')})"
        )
        sentences.append(_within(where, f"{claim}: {numbers}."))
    if (more := len(sentences) - MOST_EFFECTS) > 0:
        return [*sentences[:MOST_EFFECTS], f"{more} more such comparisons stand below their figure."]
    return sentences


def response_note(settings: Description) -> str:
    """Names the windows of the neural analyses, since a response outside them is not found."""
    windows = settings.response_seconds, settings.amplitude_seconds, settings.baseline_seconds
    response, amplitude, baseline = (f"from {start:g} to {end:g} s" for start, end in windows)
    return (
        f"Responsive cells and the decoding of pokes use the activity {response} around the event, and can miss a "
        "response at another time: check the average of all cells, and set response_window to fit it. An amplitude "
        f"is the mean of all cells {amplitude} minus that {baseline}, in the unit of the signal's file."
    )


def events_methods(descriptions: Sequence[Description], cued: bool, pooled: Iterable[int], seed: int) -> str:
    """Says how the events were analysed, from the sessions' settings and how many are `pooled` for each class."""
    windows = _listed(f"{settings.window:g}" for settings in descriptions)
    shuffles = _listed(f"{settings.shuffles:,}" for settings in descriptions)
    sentences = [
        f"Either animal's event opened a trial, which was correct if the partner acted within {windows} s.",
        f"Rates are taken over {_listed(map(_length, descriptions))}.",
        verdicts.method(cued),
    ]
    if cued:
        cues = _listed(cue for settings in descriptions for cue in settings.events.cue or ())
        sentences.append(
            f"The cues were read from {cues}, and the model also adjusts for the time since each type."
        )
    sentences.append(
        "The cooperation index is Jiang et al.'s: the share of correct trials minus its mean over "
        f"{shuffles} circular shifts of one animal's events (seed {seed}). Any shared event raises it, so it "
        "describes performance and is no evidence of coordination."
    )
    if counts := sorted(pooled):
        sentences.append(
            f"Each pair was tested on its {'last ' * (LAST_FOR_CHANCE in counts)}{_listed(map(str, counts))} "
            f"session{'s' * (counts[-1] > 1)} in a condition, at the 5% level and without correction for the "
            "number of pairs."
        )
    return " ".join(sentences)


def _length(settings: Description) -> str:
    """Says in words over which time a session's rates are taken."""
    if settings.epochs:
        return "the length of each epoch"
    if settings.events.duration in (None, "events") and "duration" not in str(settings.events.columns):
        return "the time from a session's first event to its last"
    return "each session's stated length"


def _listed(texts: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(texts))


def _within(condition: str, clause: str) -> str:
    return f"In {condition}, {clause}" if condition else clause[0].upper() + clause[1:]
