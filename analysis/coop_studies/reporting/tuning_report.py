"""The tables and the report of a tuning: its budget, its trials, and the comparison that followed."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from coop_envs.core.settings import as_typed
from coop_studies.reporting.report import Report, estimate_text
from coop_studies.reporting.tables import write_csv
from coop_studies.store.searches import Search

STEP_TOLERANCE = 0.05
"""Budgets count as equal within this share, since episodes that end at random make the steps vary."""
Trial = dict[str, Any]
"""A trial's `method`, number as `trial`, `status`, `score`, `env_steps`, and whether it is its method's `best`."""


def trials_table(searches: Mapping[str, Search], trials: list[Trial]) -> pd.DataFrame:
    """Returns a row for each trial, which ends with the values of its tuned settings."""
    values = pd.DataFrame([searches[trial["method"]].trials[trial["trial"]] for trial in trials])
    return pd.DataFrame(trials).join(values.rename(columns={name: f"{name}_setting" for name in trials[0]}))


def best_values(searches: Mapping[str, Search], trials: list[Trial]) -> dict[str, dict[str, Any]]:
    """Returns the values of each method's best trial. A method that was not tuned has none."""
    best = {trial["method"]: trial["trial"] for trial in trials if trial["best"]}
    return {name: search.trials[best[name]] if name in best else {} for name, search in searches.items()}


def budgets(searches: Mapping[str, Search], trials: list[Trial]) -> dict[str, dict[str, int]]:
    """Returns the number of trials that each method had, and the environment steps that they trained for."""
    return {
        name: {
            "trials": len(search.trials),
            "env_steps": sum(trial["env_steps"] for trial in trials if trial["method"] == name),
        }
        for name, search in searches.items()
    }


def values_text(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={as_typed(value)}" for key, value in values.items()) or "as given"


def tuning_notes(searches: Mapping[str, Search], trials: list[Trial]) -> Iterator[str]:
    """Yields warnings on unequal budgets, on trials without a score, and on best values that say little."""
    tuned = {name: budget for name, budget in budgets(searches, trials).items() if budget["trials"]}
    if untuned := [name for name in searches if name not in tuned]:
        yield f"These methods were not tuned, and enter the comparison as they were given: {', '.join(untuned)}."
    for key, unit, tolerance in (("trials", "trials", 0), ("env_steps", "environment steps", STEP_TOLERANCE)):
        amounts = {name: budget[key] for name, budget in tuned.items()}
        if min(amounts.values()) < (1 - tolerance) * max(amounts.values()):
            listed = ", ".join(f"{name} had {amount:,}" for name, amount in amounts.items())
            yield f"The budgets differ in {unit}: {listed}."
    for name, values in best_values(searches, trials).items():
        scores = [trial["score"] for trial in trials if trial["method"] == name]
        if lacking := scores.count(None):
            yield f"{lacking} of the {len(scores)} trials of {name} have no score, and could not win."
        if len(scores) > 1 and len(set(scores)) == 1:
            yield f"All trials of {name} scored alike, so the first was taken."
            continue
        for key, value in values.items():
            space = searches[name].space[key]
            if (
                space["edges"]
                and isinstance(value, int | float)
                and not space["edges"][0] < value < space["edges"][1]
            ):
                yield (
                    f"The best {key} of {name}, {value:g}, lies at the edge of its range ({space['text']}). "
                    "A wider range may hold a better one."
                )


def write_tuning_report(
    out: Path,
    manifest: Mapping[str, Any],
    searches: Mapping[str, Search],
    trials: list[Trial],
    notes: list[str],
    comparison: Path,
) -> None:
    """Writes `trials.csv` and the report, which ends with the tuned metric in the folder `comparison`."""
    write_csv(out / "trials.csv", trials_table(searches, trials))
    metric, best = manifest["metric"], best_values(searches, trials)
    with Report(out, f"Tuning of methods: {next(iter(searches.values())).task.name}") as report:
        report.text(
            f"Each method could have {manifest['trials']} trials, spread at random over its space without repeats. "
            f"Every trial trained with {_seeds_text(manifest['first_tuning_seed'], manifest['tuning_seeds'])}. The "
            f"one with the highest mean {metric} in the comparison's game was chosen. The methods then trained anew "
            f"with {_seeds_text(manifest['seed'], manifest['seeds'])}, and were scored in other episodes."
        )
        if metric in ("return", "return_per_step"):
            report.text(
                "In a dilemma, the return in own play favours the settings with which a selfish method has not yet "
                "learned to defect. Check in the comparison that each method's learning curve has levelled off."
            )
        report.warnings(notes)
        report.heading("Budget and choice")
        rows: Any = (
            {"Method": name, "Trials": budget["trials"], "Environment steps": f"{budget['env_steps']:,}"}
            | {"Chosen settings": values_text(best[name])}
            for name, budget in budgets(searches, trials).items()
        )
        report.table(rows, latex="budget")
        rows = (
            {"Method": name, "Setting": key, "Search space": space["text"]}
            for name, search in searches.items()
            for key, space in search.space.items()
        )
        report.table(rows, latex="space")
        report.heading("On fresh seeds")
        report.text(f"These are the results in {metric}. All measures are in {comparison.name}/report.html.")
        report.table(
            {"Method": row.method, "Seeds": row.seeds}
            | {
                "Mean (95% interval)": estimate_text(
                    row.mean, (row.low, row.high) if pd.notna(row.low) else None
                )
            }
            for row in _rows_of(comparison / "estimates.csv", metric)
        )
        report.table(
            {
                "Pair": f"{row.method} \N{MINUS SIGN} {row.other}",
                "Difference": row.difference,
                "Verdict": row.verdict,
            }
            for row in _rows_of(comparison / "differences.csv", metric)
        )
        report.heading("Trials")
        report.text(
            "A best trial's score is too high on average, since it was chosen for it. Quote the fresh seeds."
        )
        rows = (
            {"Method": trial["method"], "Trial": trial["trial"]}
            | {"Settings": values_text(searches[trial["method"]].trials[trial["trial"]])}
            | {"Score": _score_text(trial["score"]), "Status": "best" if trial["best"] else trial["status"]}
            for trial in trials
        )
        report.table(rows, latex="trials")


def _score_text(score: float | None) -> str:
    """Returns a score with more digits than a table's usual three, since trials are often close."""
    return "" if score is None else f"{score:.5g}"


def _seeds_text(first: int, count: int) -> str:
    return f"seed {first}" if count == 1 else f"the seeds {first} to {first + count - 1}"


def _rows_of(path: Path, measure: str) -> list[Any]:
    """Returns the rows of one measure in a comparison's table, with the methods' names as text."""
    table = pd.read_csv(path, converters={"method": str, "other": str})
    return list(table[table["measure"] == measure].itertuples())
