"""Writes the agent files of a `PPOAlgorithm`. What is exported is the policy that trained, or nothing."""

import copy
import json
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs.agents.agent_file import save_agent
from coop_envs.agents.catalogue import NOT_EXPORTED, SUFFIX
from coop_envs.agents.network import Network
from coop_envs.core.errors import InputError
from coop_envs.core.files import write_atomically, write_tensors
from coop_envs.game.spaces import as_records
from coop_envs.learning.settings import POOL
from coop_training.ppo.learning.schedules import clock
from coop_training.ppo.networks.module_player import episode_outputs
from coop_training.ppo.networks.modules import MODEL_SETTINGS, NetworkModule, is_built_in

ALTERED = (
    "a wrapper or a connector changed what these agents saw or did, and an agent file cannot hold that. "
    "Restore them from RLlib's checkpoint\n"
)


def export_agents(algorithm: Any, folder: Path) -> None:
    """Writes the present networks into `folder`, and those of each earlier stage into a folder of that stage's name."""
    if algorithm.altered:
        write_atomically(folder / NOT_EXPORTED, ALTERED)
        return
    plan = algorithm.plan
    present = clock(plan, max(len(algorithm.history) - 1, 0)).stage
    for stage, weights in {**algorithm.stage_weights, present: algorithm.learner_group.get_weights()}.items():
        game = plan.game_in(stage)
        notes = _notes(algorithm, stage, game)
        for index, (module_id, seat) in enumerate(module_seats(algorithm)):
            path = (folder if stage == present else folder / stage) / f"agent_{index}{SUFFIX}"
            module = algorithm.env_runner.module[module_id]
            agent_notes = {**notes, "seat": str(seat)}
            if _is_our_network(module):
                network = module.as_network(weights[module_id], agent_notes)
                save_agent(_as_blind(network, game.unseen_inputs), path)
            else:  # for the user's own class to load
                agent_notes |= {name: str(module.model_config[name]) for name in MODEL_SETTINGS}
                agent_notes |= {"module": type(module).__name__, "module_id": module_id}
                write_tensors(path, weights[module_id], agent_notes)


def _notes(algorithm: Any, stage: str, game: Any) -> dict[str, str]:
    """Returns the metadata that all agent files of one stage share."""
    plan = algorithm.plan
    notes = {**algorithm.notes, "task": plan.task.name, "stage": stage, "game": json.dumps(game.as_json())}
    notes |= {name: str(getattr(game, name)) for name in game.layout}
    if plan.networks.share_parameters:
        notes["shared"] = "true"
        if plan.scenario:
            notes["seats"] = ",".join(map(str, plan.learning_seats))
    if plan.networks.critic == "central":
        notes["critic"] = "central"
    if algorithm.reward_scale != 1:
        notes["reward_scale"] = repr(algorithm.reward_scale)
    if stage == POOL or plan.scenario:
        others = (*algorithm.fixed_players, *algorithm.founders)
        seats = range(plan.spaces.seats)
        if met := sorted({identity for player in others for identity in player.identities(seats)}):
            notes["met"] = ",".join(met)
    return notes


def module_seats(algorithm: Any) -> list[tuple[str, int]]:
    """Returns the module and the seat of each agent file. A policy mapping counts if each seat has one module."""
    plan = algorithm.plan
    one_each = len(algorithm.seated) == len(plan.learning_seats)
    if one_each and not plan.networks.share_parameters:
        seated = sorted(algorithm.seated)
        return [(plan.agents[module], plan.learning_seats[agent]) for agent, module in seated]
    return [(name, plan.seat_of(index)) for index, name in enumerate(plan.agents)]


def _as_blind(network: Network, unseen: range) -> Network:
    """Returns the network with zero weights for the inputs that were always 0 in training, so that it stays blind."""
    if not unseen:
        return network
    weights = {**network.weights, "input.weight": network.weights["input.weight"].copy()}
    weights["input.weight"][:, unseen] = 0
    return Network(weights, network.inputs, network.outputs, network.notes)


def _is_our_network(module: Any) -> bool:
    """Whether an agent file computes what the module does. A subclass may compute something else."""
    if is_built_in(module):
        return True
    if not isinstance(module, NetworkModule):
        return False
    try:
        network = module.as_network()
    except InputError:  # it has other tensors
        return False
    space = copy.deepcopy(module.observation_space)
    space.seed(0)
    observations = np.array([as_records(space, space.sample()) for _ in range(20)])
    state = network.first_state(1)
    for observation, expected in zip(observations, episode_outputs(module, observations), strict=True):
        outputs, _, _, state = network.forward(observation[None], state)
        if not np.allclose(outputs[0], expected, atol=1e-4, rtol=1e-3):
            return False
    return True
