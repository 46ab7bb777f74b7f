"""`analyze` for agents: a run, a pair, any policies, or a recording."""

from pathlib import Path
from typing import Any

from coop_envs.agents.agent_file import load_agents
from coop_envs.agents.catalogue import SUFFIX, agent_files
from coop_envs.agents.network import Network
from coop_envs.agents.policies import trained_game
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_tensors, write_json
from coop_envs.core.manifests import finished_manifest
from coop_envs.core.settings import check_count
from coop_envs.game.players import Player
from coop_envs.learning.plan import Plan
from coop_envs.running.run import Run, edited_task_notes
from coop_envs.scoring.rollout import seating_in_order
from coop_envs.tasks.recording import Recording
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.scenario import as_list
from coop_envs.tasks.task import Task
from coop_studies.jobs.policies import players_of, task_of
from coop_studies.papers.hooks import find_analysis
from coop_studies.store import folders


def analyze_agents(
    source: Any, out: Path, task: TaskLike | None, pair: int, seed: int, resume: bool
) -> dict[str, Any]:
    """Analyses one pair of agents, or a recording of them, into `out`, and returns the summary."""
    from coop_studies.measuring import agent_analysis
    from coop_studies.reporting.agent_analysis import write_analysis

    named_task = None if task is None else find_task(task)
    check_count("--pair", pair, 0, 255)
    label = str(source) if isinstance(source, str | Path) else type(source).__name__
    if recording := stored_recording(source, named_task):
        if pair:
            raise InputError("a recording holds one pair: leave out --pair")
        subject = agent_analysis.Subject(recording.task, label, recording, [])
    else:
        sources = (source,) if isinstance(source, str) and Path(source).exists() else as_list(source)
        agents_task = task_of(sources, named_task)
        plan = None if find_analysis(agents_task) else _scenario_plan(sources)
        stages = _stages(agents_task, sources, pair, plan)
        notes = edited_task_notes(sources, agents_task)
        subject = agent_analysis.Subject(agents_task, label, None, stages, plan, notes)
    manifest = {"command": "analyze", "input": label, "seed": seed, "task": subject.task.key}
    with folders.claim(out, {**manifest, "settings": {"pair": pair}}, resume):
        if task_analysis := find_analysis(subject.task):
            summary: dict[str, Any] = task_analysis(subject, out, seed)
        else:
            summary = write_analysis(out, subject, agent_analysis.analyze(subject, seed))
        if subject.notes:
            summary["notes"] = list(subject.notes)
        write_json(out / "summary.json", summary)
    return summary


def stored_recording(source: Any, task: Task | None) -> Recording | None:
    """Returns the recording that `source` is or names, if any. Refuses one of another task than a given `task`."""
    if isinstance(source, str | Path) and Path(source).suffix == SUFFIX and Path(source).is_file():
        source = Recording.load(source) if "kind" in read_tensors(Path(source))[1] else None
    if not isinstance(source, Recording):
        return None
    if task and task.name != source.task.name:
        raise InputError(f"this is a recording of {source.task.name}, and not of {task.name}")
    return source


def _scenario_plan(sources: tuple[Any, ...]) -> Plan | None:
    """Returns the training plan, if the one source is a run whose agents trained among a scenario's background."""
    source = sources[0]
    if len(sources) > 1 or not isinstance(source, str | Path) or not (Path(source) / "run.json").exists():
        return None
    if not finished_manifest(Path(source))["settings"].get("scenario"):
        return None
    return Plan(*Run.load(Path(source)).resolved())


def _stages(
    task: Task, sources: tuple[Any, ...], pair: int, plan: Plan | None
) -> list[tuple[list[Player], Any]]:
    """Returns the players and the game of pair number `pair` in each training stage that was kept, earliest first."""
    players = [player for source in sources for player in players_of(task, source).values()]
    if len(sources) > 1:
        if pair:
            raise InputError("--pair chooses among the pairs of one run: leave it out")
        game = trained_game(task, players)
        seating_in_order(task, game, len(players), 1)  # refuses too many or too few
        return [(players, game)]
    stages = [players]
    if isinstance(sources[0], str | Path) and isinstance(players[0], Network):
        stages = [*_earlier(task, sources[0], players[0]), players]
    seats = task.rules.spaces(trained_game(task, players[:1])).seats
    shared = players[0].notes.get("shared") == "true"
    agents_per_pair = 1 if shared or len(players) == 1 else seats
    if plan:
        agents_per_pair = plan.agents_per_pair
    first, end = pair * agents_per_pair, (pair + 1) * agents_per_pair
    chosen = [team[first:end] for team in stages]
    if len(chosen[-1]) < agents_per_pair:
        raise InputError(f"{sources[0]} has no pair {pair}: it needs agent_{first} to agent_{end - 1}")
    return [(team, trained_game(task, team)) for team in chosen]


def _earlier(task: Task, source: str | Path, agent: Network) -> list[list[Player]]:
    """Returns the agents that a run or pretrained pair kept from each stage whose game is not `agent`'s."""
    files = agent_files(source, task)
    folder = files[0].parent
    if str(source).endswith(SUFFIX) or len(files) < len(agent_files(folder, task)):
        return []
    shipped = folder.parent == task.pretrained
    names = [stage.name for stage in task.stages[:-1]]
    places = [folder.with_name(f"{folder.name}_{name}") if shipped else folder / name for name in names]
    found = [load_agents(place, task) for place in places if place.is_dir()]
    return [list(agents) for agents in found if agents[0].game != agent.game]
