"""`reproduce`: a paper's experiments and claims. A task's `study(out, full, seed, workers)` returns its findings."""

from pathlib import Path
from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_seed
from coop_envs.tasks.registry import TaskLike, built_in_tasks, find_task
from coop_studies.jobs.arguments import where_to_run
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.result import Result, result_in
from coop_studies.papers.hooks import find_study, has_study
from coop_studies.store import folders, migrations
from coop_studies.work.ray_session import require_training_extra


@as_job
def reproduce(
    task: TaskLike,
    out: str | Path,
    *,
    full: bool = False,
    seed: int | None = None,
    resume: bool = False,
    workers: int | None = None,
    address: str | None = None,
) -> Result:
    """Runs a paper's experiments, draws its figures and tests its claims.

    Args:
        task: A task that has a study, or `all` for the built-in ones.
        out: A new folder for the results.
        full: Whether to use the paper's scale, in place of a reduced one.
        seed: A number to add to the study's seeds; 0 by default.
        resume: Whether to go on with the work in `out`.
        workers: How many runs to do at a time. By default, one for each core.
        address: The address of a Ray cluster to run on. By default, the work runs on this machine.

    Returns:
        A result whose table has a row for each claim.
    """
    out = Path(out)
    where = where_to_run(workers, address)
    name = "all" if task == "all" else find_task(task).key
    tasks = list(map(find_task, built_in_tasks() if task == "all" else [task]))
    studies = [studied for studied in tasks if has_study(studied)]
    if not studies:
        raise InputError(f"{tasks[0].name} has no study to reproduce")
    stored = folders.stored_manifest(out, resume, "reproduce", name)
    full = full or stored.get("full", False)
    seed = check_seed(stored.get("seed", 0) if seed is None else seed)
    if address or (full and not all(studied.population for studied in studies)):
        require_training_extra()
    manifest = {"command": "reproduce", "task": name, "full": full, "seed": seed}
    # A study gives few settings itself, so it keeps its recipes as they are when it begins.
    manifest["recipes"] = {
        studied.name: migrations.study_recipes(stored, out / studied.name if name == "all" else out, studied)
        for studied in studies
    }
    with folders.claim(out, manifest, resume) as work:
        import pandas as pd

        from coop_studies.papers.claims import claims_table, tally, write_claims
        from coop_studies.reporting.report import Report

        findings = {}
        for studied in studies:
            run_study = find_study(studied)
            assert run_study
            if name == "all":
                with folders.replacing(out / studied.name, {**manifest, "task": studied.key}) as folder:
                    findings[studied.name] = run_study(folder, full, seed, where)
            else:
                findings[studied.name] = run_study(work, full, seed, where)
        claims = [{"task": task_name, **claim} for task_name, found in findings.items() for claim in found]
        if name == "all":
            with Report(work, "The papers' claims") as report:
                for task_name, found in findings.items():
                    report.heading(task_name)
                    report.text(f"Its figures are in {task_name}/report.html.")
                    claims_table(report, found)
                write_claims(report, claims)
    groups: dict[str, list[dict[str, Any]]] = {}
    for claim in claims:
        label = ", ".join(filter(None, (claim["task"], claim.get("variant"))))
        groups.setdefault(label, []).append(claim)
    summary = {label: tally(alike) for label, alike in groups.items()}
    lines = [f"{label}: {text}" for label, text in summary.items()]
    return result_in(out, pd.DataFrame(claims), lines, summary=summary)
