"""Records the pairs of agents that `--agents` names, in groups, to show beside animals."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from coop_envs.agents.policies import trained_game
from coop_envs.core.errors import InputError
from coop_envs.scoring.recorder import record
from coop_envs.tasks.recording import Recording
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.scenario import as_list
from coop_envs.tasks.task import Task
from coop_studies.jobs.analyze_agents import stored_recording
from coop_studies.jobs.policies import groups_in, players_of, task_of

FEWEST_EPISODES = 10
FEWEST_STEPS = 5000
_NAMED = re.compile(r"(\w[\w -]*)=(.+)")


def record_pairs(agents: Any, task: TaskLike | None, seed: int) -> dict[str, list[Recording]]:
    """Records each pair of agents, and returns the recordings by the name of their group, which may be empty.

    `agents` holds runs, folders of runs, pretrained pairs, policies or recordings: in a list, in a mapping from
    groups' names, or in a text with commas, in which `NAME=` begins a group. Each pair takes the next seed.
    """
    named_task = None if task is None else find_task(task)
    groups: dict[str, list[Recording]] = defaultdict(list)
    for name, source in _sources(agents):
        if recording := stored_recording(source, named_task):
            groups[name].append(recording)
            continue
        source_task = task_of([source], named_task)
        runs = {label: list(seeds.values()) for label, seeds in groups_in(source_task, source).items()}
        for label, sources in (runs or {"": [source]}).items():
            group = groups[" ".join(filter(None, (name, label))) if len(runs) > 1 else name]
            for pair in (pair for run in sources for pair in _pairs(source_task, run)):
                game = trained_game(source_task, pair, source_task.long_episode)
                episodes = max(FEWEST_STEPS // game.max_cycles, FEWEST_EPISODES)
                recorded = sum(map(len, groups.values()))
                group.append(record(source_task, pair, episodes, game=game, seed=seed + recorded))
    if not groups:
        raise InputError("agents must name at least one pair")
    return groups


def _sources(agents: Any) -> Iterator[tuple[str, Any]]:
    """Yields the name of a group and a source of agents, for each source in a mapping, a list or a text."""
    if isinstance(agents, Mapping):
        for name, sources in agents.items():
            yield from ((str(name), source) for _, source in _sources(sources))
        return
    name = ""
    is_path = isinstance(agents, str) and Path(agents).exists()
    for source in (agents,) if is_path else as_list(agents) if agents else ():
        match = _NAMED.fullmatch(source) if isinstance(source, str) and not Path(source).exists() else None
        if match:
            name = match[1]
        yield name, match[2] if match else source


def _pairs(task: Task, source: Any) -> list[list[Any]]:
    """Returns a source's players in pairs. A lone or shared policy stands alone, and plays with a copy of itself."""
    players = list(players_of(task, source).values())
    if len(players) == 1 or players[0].notes.get("shared") == "true":
        return [[player] for player in players]
    seats = task.rules.spaces(trained_game(task, players[:1])).seats
    if len(players) % seats:
        raise InputError(
            f"{source} has {len(players)} agents, which do not make pairs. Record those you want"
        )
    return [players[first : first + seats] for first in range(0, len(players), seats)]
