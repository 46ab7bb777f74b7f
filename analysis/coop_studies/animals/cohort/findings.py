"""Every group result that a cohort's measures allow."""

import re
from collections import Counter

from coop_studies.animals.cohort import behaviour_findings
from coop_studies.animals.cohort.condition import Condition
from coop_studies.animals.cohort.neural_findings import NeuralFindings
from coop_studies.animals.cohort.tables import Tables
from coop_studies.animals.groups.panels import Finding

SECTIONS = ("Chance", "Learning", "Conditions", "Epochs", "Stimulation", "Strategies", "Neural activity")
LONGEST_NAME = 60


def group_findings(tables: Tables, comparisons: list[list[str]], last_days: int) -> list[Finding]:
    """Returns the figures with their tests, in the report's order and with names that are fit for files.

    Each of the `comparisons` lists conditions with their control first. An animal's `last_days` in a condition stand
    for it.
    """
    conditions = {name: Condition(name, tables, last_days) for name in tables.periods["condition"].unique()}
    every = list(conditions.values())
    findings = [*behaviour_findings.chance(every, tables), *behaviour_findings.learning(every, tables)]
    for names in comparisons:
        findings += behaviour_findings.conditions_compared([conditions[name] for name in names], tables)
    for condition in every:
        findings += behaviour_findings.epochs(condition, tables)
        findings += behaviour_findings.stimulation(condition, tables)
        findings += behaviour_findings.strategies(condition)
        for kind in tables.kinds:
            findings += NeuralFindings(condition, kind, tables)
    findings = [finding for finding in findings if finding.panels]
    findings.sort(key=lambda finding: SECTIONS.index(finding.section))
    taken: Counter[str] = Counter()
    for finding in findings:
        words = re.findall(r"[^\W_]+", f"{finding.name} {finding.condition}".casefold())
        name = "_".join(words)[:LONGEST_NAME]
        taken[name] += 1
        finding.name = name if taken[name] == 1 else f"{name}-{taken[name]}"
    return findings
