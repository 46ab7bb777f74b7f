"""`fixation`: fixation trials on the lattice, to a table and a report."""

from pathlib import Path
from typing import Any

from coop_envs.core.files import write_json
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.result import Result, result_in
from coop_studies.papers.hooks import fixation_trials
from coop_studies.store import folders


@as_job
def fixation(
    out: str | Path,
    *,
    trials: int = 10_000,
    mutant: int | str | None = None,
    resident: int | str | None = None,
    seed: int = 0,
    **settings: Any,
) -> Result:
    """Runs `lattice_pd.fixation`, and writes its result with a report.

    Args:
        out: A new folder for the results.
        trials: The number of independent trials.
        mutant: The strategy or rule of the one mutant, by its name or number.
        resident: The strategy or rule of all other players.
        seed: The random seed.
        settings: The lattice's settings, of which `steps` limits each trial.

    Returns:
        A result whose table has one row, with the counts, the probability, the times and their intervals.

    Example:
        >>> fixation("runs/invasion", size=5, updating="asynchronous")  # doctest: +SKIP
    """
    out = Path(out)
    manifest = {"command": "fixation", "task": "lattice-pd", "seed": seed}
    with folders.claim(out, manifest, resume=False) as work:
        found = fixation_trials(trials, seed, mutant=mutant, resident=resident, **settings)

        import pandas as pd

        from coop_studies.reporting.report import Report
        from coop_studies.reporting.tables import write_csv

        row = found.summary()
        lines = repr(found).splitlines()
        write_csv(work / "fixation.csv", pd.DataFrame([row]))
        how = {"seed": seed, "method": found.method, "settings": found.settings, "notes": found.notes}
        write_json(work / "summary.json", row | how)
        with Report(work, f"Fixation of {found.mutant}, seed {seed}") as report:
            for line in lines:
                report.text(line)
            report.text(" ".join(found.method))
            report.warnings(found.notes)
            report.settings(found.settings)
    return result_in(out, "fixation.csv", [*lines, *found.method])
