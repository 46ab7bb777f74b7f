"""From `--agents` to recorded pairs of agents, in named groups, to show beside animals."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from coop_envs.agents.network import Network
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


def record_pairs(agents: Any, task: "TaskLike | None", seed: int) -> dict[str, list[Recording]]:
    """Records each pair that `agents` names.

    Args:
        agents: Runs, folders of runs, pretrained pairs, policies or recordings: in a list, in a text with commas,
            or in a mapping from the names of groups. In a text, `NAME=` begins a group.
        task: The agents' task. By default, the one that each of them trained in.
        seed: That of the first pair. Each further pair takes the next, so that no two share their luck.

    Returns:
        The recordings by the name of their group, which is empty for those that were given none.
    """
    named = None if task is None else find_task(task)
    groups: dict[str, list[Recording]] = defaultdict(list)
    for name, source in _sources(agents):
        if recording := stored_recording(source, named):
            groups[name].append(recording)
            continue
        played = task_of([source], named)
        runs = {label: list(seeds.values()) for label, seeds in groups_in(played, source).items()}
        for label, sources in (runs or {"": [source]}).items():
            group = groups[" ".join(filter(None, (name, label))) if len(runs) > 1 else name]
            for pair in (pair for one in sources for pair in _pairs(played, one)):
                game = trained_game(played, pair, played.long_episode)
                episodes = max(FEWEST_STEPS // game.max_cycles, FEWEST_EPISODES)
                recorded = sum(map(len, groups.values()))
                group.append(record(played, pair, episodes, game=game, seed=seed + recorded))
    if not groups:
        raise InputError("agents must name at least one pair")
    return groups


def _sources(agents: Any) -> Iterator[tuple[str, Any]]:
    """Each source of agents, with the name of its group."""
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
    """A lone policy, or one that both seats shared in training, plays with a copy of itself."""
    players = list(players_of(task, source).values())
    if len(players) == 1 or (isinstance(players[0], Network) and players[0].notes.get("shared") == "true"):
        return [[player] for player in players]
    seats = task.rules.spaces(trained_game(task, players[:1])).seats
    if len(players) % seats:
        raise InputError(
            f"{source} has {len(players)} agents, which do not make pairs. Record those you want"
        )
    return [players[first : first + seats] for first in range(0, len(players), seats)]
