"""`analyze`: behaviour and neural activity, of animals or of agents."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from coop_envs.agents.catalogue import SUFFIX
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_json, write_json
from coop_envs.core.settings import check_seed
from coop_envs.tasks.registry import TaskLike
from coop_studies.animals.cohort.settings import is_cohort_file
from coop_studies.animals.loading.description import Description, describe
from coop_studies.jobs.analyze_agents import analyze_agents
from coop_studies.jobs.arguments import where_to_run
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.result import Result, result_in
from coop_studies.reporting.analysis_lines import summary_lines
from coop_studies.store import folders

if TYPE_CHECKING:
    from coop_studies.animals.reports.beside import Agents

ANIMAL_FILES = (".toml", ".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".nwb")


@as_job
def analyze(
    source: Any,
    out: str | Path,
    *,
    task: TaskLike | None = None,
    pair: int = 0,
    agents: Any = None,
    seed: int = 0,
    resume: bool = False,
    workers: int | None = None,
    **settings: Any,
) -> Result:
    """Analyses the behaviour and neural activity of animals or agents, and writes tables and a report.

    Args:
        source: An event table, or a session's or a cohort's TOML file; or a run, a pretrained pair, a
            recording, a policy for all seats, or a list with one for each.
        out: A new folder for the results.
        task: The policies' task. By default, that of the agents.
        pair: The number of the pair to analyse, if a run has several.
        agents: For animals: pairs of agents to show beside them. Give runs, pretrained pairs, policies or
            recordings in a list, or in a mapping from the names of groups to such lists.
        seed: The seed of the episodes and the shuffles.
        resume: Whether to start again in a folder whose work was interrupted. A cohort's folder keeps the sessions that
            are finished and have not changed.
        workers: How many sessions of a cohort to analyse at a time. By default, one for each core.
        settings: For animals: the keys of a session or cohort file, such as `window`, `sheet` and `columns`.

    Returns:
        A result whose table has a row for each session of animals, or for each step of each agent. A cohort's
        has one for each animal, session and epoch, and its summary holds the `tests`.

    Example:
        >>> analyze("pokes.csv", out="runs/mice", window=0.5)  # doctest: +SKIP
    """
    out = Path(out)
    seed = check_seed(seed)
    path = Path(source) if isinstance(source, str | Path) else None
    is_cohort = path is not None and is_cohort_file(path)
    if workers is not None and not is_cohort:
        raise InputError("--workers is for a cohort file")
    if path and path.suffix.lower() in ANIMAL_FILES:
        if pair:
            raise InputError("--pair is for the analysis of agents. Here every pair is analysed")
        if task and not agents:
            raise InputError("--task names the task of --agents. Give both, or neither")
        request = _Request(out, seed, resume, agents, task)
        if is_cohort:
            return _analyze_cohort(path, settings, request, workers)
        description, _ = describe(path, settings)
        return _analyze_session(path, description, request)
    if settings or agents:
        raise InputError(
            "--window, --set, --event, --sheet, --columns and --agents are for animals' files: "
            + ", ".join(ANIMAL_FILES)
        )
    if path and path.is_file() and path.suffix != SUFFIX:
        raise InputError(f"{source} is neither a recording ({SUFFIX}) nor one of: {', '.join(ANIMAL_FILES)}")
    summary = analyze_agents(source, out, task, pair, seed, resume)
    return result_in(out, "steps.csv", summary_lines(summary), summary.get("notes", ()))


class _Request(NamedTuple):
    """The arguments of `analyze` that hold for a session of animals and for a cohort alike."""

    out: Path
    seed: int
    resume: bool
    agents: Any
    task: TaskLike | None

    def record_agents(self, sessions: list[Description]) -> "Agents | None":
        """Records the agents, if any, at once, so that a mistake is refused before the animals' long analysis."""
        if self.agents is None:
            if any(session.agent_event or session.step_seconds for session in sessions):
                raise InputError("agent_event and step_seconds describe agents. Name those with --agents")
            return None
        from coop_studies.animals.reports.beside import Agents
        from coop_studies.jobs.agent_pairs import record_pairs

        timings = {(session.window, session.agent_event, session.step_seconds) for session in sessions}
        if len(timings) > 1:
            raise InputError("--agents needs the same window, agent_event and step_seconds in all sessions")
        return Agents(record_pairs(self.agents, self.task, self.seed), sessions[0])


def _analyze_cohort(source: Path, settings: dict[str, Any], request: _Request, workers: int | None) -> Result:
    """Analyses a cohort file, or only the session that its setting `session` names."""
    from coop_studies.animals.cohort.analyze import analyze_cohort
    from coop_studies.animals.cohort.cohort_file import read_cohort

    where = where_to_run(workers, None)
    cohort = read_cohort(source, settings)
    if cohort.settings.session:
        if workers is not None:
            raise InputError("--workers is for a whole cohort, and session names one of its sessions")
        cohort.faults.refuse()
        entry = cohort.find(cohort.settings.session)
        return _analyze_session(source, entry.description, request, str(entry.labels))
    if not cohort.entries:
        cohort.faults.refuse()
    agents = request.record_agents([entry.description for entry in cohort.entries])
    lines = analyze_cohort(cohort, request.out, request.seed, request.resume, where, agents)
    summary = read_json(request.out / "summary.json")
    return result_in(request.out, "animals.csv", lines, summary["notes"], summary)


def _analyze_session(
    source: Path, description: Description, request: _Request, in_cohort: str | None = None
) -> Result:
    """Analyses one session's files. `in_cohort` is its label, if it comes from a cohort file."""
    out, seed, resume, given_agents, _ = request
    agents = request.record_agents([description])
    # In `run.json`, Python objects have only the name of their type.
    named = str(given_agents) if isinstance(given_agents, str | Path) else type(given_agents).__name__
    manifest = {"command": "analyze", "input": str(source), "seed": seed, "task": "animals"}
    manifest["agents"] = None if given_agents is None else named
    settings = description.as_json()
    stored = folders.stored_manifest(out, resume, "analyze", "animals").get("settings")
    if stored and Description(**stored) == description:
        settings = stored  # an older folder lacks the keys that were added since
    with folders.claim(out, manifest | {"settings": settings}, resume):
        from coop_studies.animals.analyze import analyze_animals

        summary = analyze_animals(source, description, out, agents, seed, in_cohort)
        write_json(out / "summary.json", summary)
    return result_in(out, "sessions.csv", summary_lines(summary), summary.get("notes", ()))


def example(out: Path, seed: int, cohort: bool = False) -> Path:
    """Writes a simulated session or cohort, and returns the path of its TOML file."""
    with folders.claim(out, {"command": "example", "seed": check_seed(seed)}, resume=False):
        from coop_studies.animals.examples.cohort import write_cohort
        from coop_studies.animals.examples.session import simulate_session, write_session

        if cohort:
            return write_cohort(out, seed)
        return write_session(out, simulate_session(seed=seed))
