"""What `coop analyze` prints of the summary of a session or of agents."""

from collections import Counter, defaultdict
from typing import Any

from coop_studies.reporting.verdicts import limits, verdict

MOST_LINES = 6


def summary_lines(summary: dict[str, Any]) -> list[str]:
    """Returns the lines that `coop analyze` prints, from the content of its `summary.json`."""
    if "sessions" not in summary and "conditions" not in summary:
        means = [f"{name} {_number(value)}" for name, value in summary.items() if isinstance(value, float)]
        return [f"Per agent and episode: {', '.join(means)}"]
    headlines = _headlines(summary)
    lines = [f"{label}: {_shown(numbers)}" for label, numbers in headlines.items()]
    pairs_by_class: dict[str, Counter[str]] = defaultdict(Counter)
    for row in summary.get("classes", ()):
        pairs_by_class[row["condition"]][row["class"]] += 1
    for condition, counts in pairs_by_class.items():
        classes = ", ".join(f"{count} {grade}" for grade, count in counts.items())
        lines.append(f"Pairs {condition}".strip() + f": {classes}")
    if "classes" in summary:  # The first finding says in how many pairs coordination is shown.
        lines += summary.get("findings", [])[:1]
    if "beside_agents" in summary:
        lines.append(summary["beside_agents"]["finding"])
    verdicts = [row.get("above_chance") for row in (*headlines.values(), *summary.get("classes", ()))]
    return lines + limits(verdicts, cued=bool(summary.get("cues")))


def _headlines(summary: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Returns the numbers that each get a line, by label: those of each condition, or of a few sessions or epochs."""
    if "sessions" not in summary:
        conditions = summary["conditions"]
        return {f"{name.capitalize()}, per episode": numbers for name, numbers in conditions.items()}
    rows = summary["sessions"]
    names = [(row["pair"], row["session"], row.get("period", row["condition"])) for row in rows]
    by_session = {" ".join(filter(None, name)): row for name, row in zip(names, rows, strict=True)}
    return {"All trials": summary, **(by_session if 1 < len(rows) <= MOST_LINES else {})}


def _shown(numbers: dict[str, Any]) -> str:
    """Returns the counts of trials, the cooperation index and the verdict as a clause."""
    counts = f"correct {_number(numbers['correct'])}, missed {_number(numbers['missed'])}"
    if numbers.get("index") is None:
        return f"{counts}, not enough data for chance and the index"
    line = f"{counts}, chance {_number(numbers['chance'])}, index {_number(numbers['index'])}"
    return f"{line}; {verdict(numbers)}" if "above_chance" in numbers else line


def _number(value: float | None) -> str:
    return "not enough data" if value is None else format(round(value, 3) + 0, ".12g")
