"""Words for runs that ended in a state that their task flags, because cooperation is misleading there."""

from collections.abc import Iterable, Mapping
from typing import Any

from coop_envs.population.population import Flag
from coop_envs.tasks.task import Task


def flag_of(task: Task) -> Flag | None:
    return task.population.flag if task.population else None


def column(flag: Flag) -> str:
    """Returns the name of the flag's measure in summaries and tables."""
    return f"last_{flag.measure}"


def key(flag: Flag) -> str:
    """Returns the words that explain a figure's crosses."""
    return f"Crosses: a seed or more ended as {flag.name}"


def flag_notes(task: Task, summaries: Iterable[Mapping[str, Any]]) -> list[str]:
    """Returns a warning that says how many of the runs with these summaries are flagged, if any are."""
    flag = flag_of(task)
    flagged = [summary.get(column(flag), 0) > flag.threshold for summary in summaries] if flag else []
    if not flag or not any(flagged):
        return []
    which = "This run" if len(flagged) == 1 else f"{sum(flagged)} of {len(flagged)} runs"
    return [f"{which} ended as {flag.name}: {flag.explanation}"]
