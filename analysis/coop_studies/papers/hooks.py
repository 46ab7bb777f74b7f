"""Finds a task's report, analysis and study: those that it declares, or those of a built-in task's paper.

A paper's code is imported only when it is needed, since its libraries take seconds to load.
"""

from collections.abc import Callable
from typing import Any

from coop_envs.running.run import Run
from coop_envs.tasks.task import Task

TASKS_WITH_PAPERS = ("nose-poke", "lattice-pd", "group-pd")


def add_to_report(report: Any, run: Run, trained: Any) -> dict[str, Any] | None:
    """Adds the task's own parts to a run's report, and returns more of the summary, if there is any.

    `trained` is the list of agents, or a population's simulation.
    """
    add = run.task.report
    if run.task.name == "nose-poke":
        from coop_studies.papers.jiang.runs import add_to_report as add
    elif run.task.name == "lattice-pd" and run.online:
        from coop_studies.papers.sheng.runs import add_to_report as add
    elif run.task.name == "group-pd" and run.online:
        from coop_studies.papers.birk.runs import add_to_report as add
    return add(report, run, trained) if add else None


def find_analysis(task: Task) -> Callable[..., Any] | None:
    """Returns `analysis(subject, out, seed)`, or None if the task has only the general analysis of agents."""
    analysis = task.analysis
    if task.name == "nose-poke":
        from coop_studies.papers.jiang.analyze import analyze_agents as analysis
    return analysis


def fixation_trials(trials: int, seed: int, **settings: Any) -> Any:
    """Runs fixation trials, which of all tasks the lattice alone has."""
    from coop_envs.lattice_pd import fixation

    return fixation(trials, seed, **settings)


def has_study(task: Task) -> bool:
    return bool(task.study) or task.name in TASKS_WITH_PAPERS


def find_study(task: Task) -> Callable[..., Any] | None:
    """Returns `study(out, full, seed, workers)`, which runs a paper's experiments and judges its claims."""
    study = task.study
    if task.name == "nose-poke":
        from coop_studies.papers.jiang.study import run as study
    elif task.name == "lattice-pd":
        from coop_studies.papers.sheng.study import run as study
    elif task.name == "group-pd":
        from coop_studies.papers.birk.study import run as study
    return study
