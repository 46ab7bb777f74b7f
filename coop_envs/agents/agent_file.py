"""Agent files: a network's tensors in the safetensors format."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from coop_envs import migrations
from coop_envs.agents.catalogue import agent_files, agent_name
from coop_envs.agents.coding import Inputs, Outputs
from coop_envs.agents.network import Network
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_tensors, write_tensors
from coop_envs.tasks.registry import TaskLike, find_task


def save_agent(network: Network, path: str | Path) -> None:
    """Writes a trained agent to a safetensors file, which plays without torch.

    Args:
        network: The agent, such as `load_agent` returns.
        path: The file to write.
    """
    coding = {name: json.dumps(dataclasses.asdict(getattr(network, name))) for name in ("inputs", "outputs")}
    write_tensors(Path(path), network.weights, {**network.notes, **coding})


def load_agent(source: str | Path, task: TaskLike | None = None) -> Network:
    """Loads one trained agent.

    Args:
        source: An agent file, or a pretrained agent's name such as `pair_0/agent_1`.
        task: The task whose pretrained names are meant. If it is given, an agent of another task is refused.

    Returns:
        The agent, which is a policy for `play`, `evaluate` and `record`.
    """
    path, *others = agent_files(source, task)
    if others:
        example = agent_name(path, task)
        raise InputError(f"{source} holds {len(others) + 1} agents. Name one, such as {example}")
    return _read(path, task)


def load_agents(source: str | Path, task: TaskLike | None = None) -> list[Network]:
    """Loads all the agents that trained together.

    Args:
        source: A run's folder, a folder of agent files, or a pretrained name such as `pair_0`.
        task: The task whose pretrained names are meant. If it is given, agents of another task are refused.

    Returns:
        The agents, in the order of their files' numbers.

    Example:
        >>> import coop_envs
        >>> [agent.seat for agent in coop_envs.load_agents("pair_0", "nose-poke")]
        [0, 1]
    """
    return [_read(path, task) for path in agent_files(source, task)]


def _read(path: Path, task: TaskLike | None) -> Network:
    weights, notes = read_tensors(path)
    if "module" in notes:
        raise InputError(
            f"{path} holds the tensors of {notes['module']}, which only that class can run: "
            "use coop_training.load_module"
        )
    try:
        network = Network(weights, *_coding(path, weights, notes), notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if task is not None and network.task_name != find_task(task).name:
        raise InputError(f"{path} holds an agent of {network.task_name}, not of {find_task(task).name}")
    return network


def _coding(path: Path, weights: dict[str, Any], notes: dict[str, str]) -> tuple[Inputs, Outputs]:
    """Removes the descriptions of a network's inputs and outputs from its file's metadata, and returns them."""
    if "inputs" not in notes:  # a file of the first release
        _, observation_space, action_space = migrations.first_agent_spaces(path, weights, notes)
        return Inputs.of(observation_space), Outputs.of(action_space)
    try:
        return Inputs.from_json(json.loads(notes.pop("inputs"))), Outputs(**json.loads(notes.pop("outputs")))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError("its metadata does not describe its inputs and outputs") from None
