"""What `coop analyze` prints of the summary of a session or of agents."""

from collections import Counter, defaultdict
from typing import Any

from coop_studies.reporting.verdicts import limits, verdict

MOST_LINES = 6


def summary_lines(summary: dict[str, Any]) -> list[str]:
    if "sessions" not in summary and "conditions" not in summary:
        numbers = {name: value for name, value in summary.items() if isinstance(value, float)}
        return [
            "Per agent and episode: "
            + ", ".join(f"{name} {_number(value)}" for name, value in numbers.items())
        ]
    headlines = _headlines(summary)
    lines = [f"{label}: {_shown(numbers)}" for label, numbers in headlines.items()]
    for condition, counts in _classes(summary).items():
        lines.append(
            f"Pairs {condition}".strip() + ": " + ", ".join(f"{n} {grade}" for grade, n in counts.items())
        )
    if "beside_agents" in summary:
        lines.append(summary["beside_agents"]["finding"])
    verdicts = [row.get("above_chance") for row in (*headlines.values(), *summary.get("classes", ()))]
    return lines + limits(verdicts, cued=bool(summary.get("cues")))


def _headlines(summary: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By what they are numbers of. A few sessions or epochs each get their line, since they may differ."""
    if "sessions" not in summary:
        return {f"{name.capitalize()}, per episode": own for name, own in summary["conditions"].items()}
    rows = summary["sessions"]
    names = [(row["pair"], row["session"], row.get("period", row["condition"])) for row in rows]
    parts = {" ".join(filter(None, name)): row for name, row in zip(names, rows, strict=True)}
    return {"All trials": summary, **(parts if 1 < len(rows) <= MOST_LINES else {})}


def _classes(summary: dict[str, Any]) -> dict[str, Counter[str]]:
    """How many pairs each class has, by condition."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in summary.get("classes", ()):
        counts[row["condition"]][row["class"]] += 1
    return counts


def _shown(numbers: dict[str, Any]) -> str:
    counts = f"correct {_number(numbers['correct'])}, missed {_number(numbers['missed'])}"
    if numbers.get("index") is None:
        return f"{counts}, not enough data for chance and the index"
    line = f"{counts}, chance {_number(numbers['chance'])}, index {_number(numbers['index'])}"
    if "above_chance" not in numbers:
        return line
    return f"{line}; {verdict(numbers)}"


def _number(value: float | None) -> str:
    return "not enough data" if value is None else format(round(value, 3) + 0, ".12g")
