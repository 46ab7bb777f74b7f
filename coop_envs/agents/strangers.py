"""Finds the partners that an agent has never trained with. Agents are known by their weights, not their names."""

import functools
import re
from collections.abc import Collection, Sequence

from coop_envs.agents.agent_file import load_agent
from coop_envs.agents.catalogue import agent_files, agent_name, pretrained_names
from coop_envs.game.players import Player
from coop_envs.tasks.task import Task


def strangers(
    task: Task, agent: Player, partners: Sequence[Player], seats: Collection[int] = (1,)
) -> tuple[int, ...]:
    """Returns the indices of the partners that this agent neither is nor has trained with.

    A partner holds the `seats`. If it is a team, only its members in those seats count.
    """
    identities = [partner.identities(seats) for partner in partners]
    known = _acquaintances(task, agent) if agent.identity and any(identities) else set()
    return tuple(index for index, seated in enumerate(identities) if not seated & known)


def _acquaintances(task: Task, agent: Player) -> set[str | None]:
    """Returns the identities of this agent and of all the agents that it has trained with."""
    shipped = _pretrained_agents(task)
    known = {agent.identity, *agent.notes.get("met", "").split(",")}
    same_runs = {command for identity, command in shipped.values() if identity == agent.identity}
    # Files without the note `met` name their pool in the command alone.
    named = set(re.split(r"[\s,=']", agent.notes.get("command", "")))
    for name, (identity, command) in shipped.items():
        if command in same_runs or name in named:
            known.add(identity)
    return known


@functools.cache
def _pretrained_agents(task: Task) -> dict[str, tuple[str, str]]:
    """Returns each pretrained agent's identity and run by its name. A run is its command, or else its folder."""
    shipped = {}
    for folder in pretrained_names(task):
        for path in agent_files(folder, task):
            agent = load_agent(path)
            shipped[agent_name(path, task)] = agent.identity, agent.notes.get("command", folder)
    return shipped
