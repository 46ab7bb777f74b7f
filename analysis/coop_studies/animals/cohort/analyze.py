"""A cohort from its file to its report. A folder that is resumed follows whatever has changed."""

from pathlib import Path
from typing import TYPE_CHECKING

from coop_analysis.shifts import ALPHA
from coop_envs.core.files import write_json
from coop_studies.animals.cohort.cohort_file import Cohort
from coop_studies.animals.cohort.sessions import Sessions
from coop_studies.store import extensions, folders
from coop_studies.work.workers import Workers

if TYPE_CHECKING:
    from coop_studies.animals.reports.beside import Agents


def analyze_cohort(
    cohort: Cohort, out: Path, seed: int, resume: bool, workers: Workers, agents: "Agents | None" = None
) -> list[str]:
    """Analyses the sessions that are new, writes the results to `out`, and returns the lines that say what was done."""
    # The settings are no part of it, since they may change: each job's name follows from its own.
    manifest = {"command": "analyze cohort", "task": "animals", "seed": seed}
    folders.check(out, manifest, resume, growable=())
    sessions = Sessions(cohort, out, seed)
    notes = cohort.notes + sessions.check(workers)
    with folders.claim(out, manifest, resume) as work:
        sessions.run(workers)
        from coop_studies.animals.cohort import report  # It is slow to import, and a refusal should be quick.

        extensions.retire(work, report.optional_files(out))
        summary, headlines = report.write_results(sessions, work, notes, agents)
        write_json(work / "summary.json", summary)
    tested = [row["p_corrected"] for row in summary["tests"] if row["p_corrected"] is not None]
    new = len(sessions.waiting)
    return [
        f"Pairs: {summary['pairs']}. Sessions: {summary['sessions']}, with {new} analysed now and "
        f"{summary['sessions'] - new} kept from before.",
        *headlines,
        f"Tests: {len(tested)}, with a corrected p of {ALPHA} or less in {sum(p <= ALPHA for p in tested)}, and "
        f"{len(summary['tests']) - len(tested)} more with too little data. Table: {out / 'tests.csv'}",
    ]
