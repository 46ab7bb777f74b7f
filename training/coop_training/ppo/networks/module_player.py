"""Any RLModule as a player."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import tree
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import InferenceOnlyAPI
from ray.rllib.utils.numpy import convert_to_numpy
from ray.rllib.utils.torch_utils import convert_to_torch_tensor

from coop_envs.agents.coding import Outputs
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_tensors
from coop_envs.core.settings import from_stored
from coop_envs.game.players import Player, Seats
from coop_envs.game.spaces import as_dict
from coop_envs.tasks.registry import TaskLike, find_task
from coop_training.base.sampling import draw_seed, seeded_torch
from coop_training.ppo.networks.distributions import with_mask
from coop_training.ppo.networks.modules import MODEL_SETTINGS, is_built_in

SEAT = "trained_seat"
"""The attribute of a module that tells in which seat it trained. None stands for every seat."""


class ModuleStep(NamedTuple):
    """A module's inputs and outputs at one step."""

    observations: Array
    state_in: Any
    outputs: dict[str, Any]
    """The outputs of `forward_exploration`, without the axis of time."""

    @property
    def state(self) -> Any:
        return self.outputs.get(Columns.STATE_OUT, {})


class ModulePlayer(Player):
    """Plays with an RLModule: it takes the module's `actions`, or samples from its `action_dist_inputs`.

    Its activity is the module's `embeddings` if `forward_exploration` gives them, and otherwise its state.
    """

    def __init__(self, module: Any) -> None:
        self.module = module
        self.outputs = Outputs.of(module.action_space)
        self.seat = getattr(module, SEAT, None)

    @property
    def label(self) -> str:
        return type(self.module).__name__

    def first_state(self, count: int) -> Any:
        first = convert_to_numpy(self.module.get_initial_state())
        return tree.map_structure(lambda state: np.stack([state] * count), first)

    def forward(self, observations: Array, state: Any) -> ModuleStep:
        batch = self._batch(observations, state)
        outputs = convert_to_numpy(with_mask(self.module.forward_exploration(batch), batch))
        if self.module.is_stateful():
            outputs |= {name: output[:, 0] for name, output in outputs.items() if name != Columns.STATE_OUT}
        return ModuleStep(observations, state, outputs)

    def _batch(self, observations: Array, state: Any) -> Any:
        if self.module.is_stateful():
            return convert_to_torch_tensor(
                {Columns.OBS: as_dict(observations[:, None]), Columns.STATE_IN: state}
            )
        return convert_to_torch_tensor({Columns.OBS: as_dict(observations)})

    def start(self, seats: Seats, rng: np.random.Generator) -> ModuleStep:
        spaces = seats.batch.observation_space, seats.batch.action_space
        if (self.module.observation_space.shape, self.module.action_space) != (spaces[0].shape, spaces[1]):
            raise InputError(f"{self.label}'s spaces are not this game's, {spaces[0]} and {spaces[1]}")
        return ModuleStep(np.empty(0), {}, {Columns.STATE_OUT: self.first_state(len(seats))})

    def act(self, seats: Seats, memory: ModuleStep, rng: np.random.Generator) -> tuple[Array, ModuleStep]:
        with seeded_torch(draw_seed(rng)):  # for a module that draws by itself
            step = self.forward(seats.observations, memory.state)
        draws = step.outputs.get(Columns.ACTIONS)
        if draws is None:
            draws = self.outputs.sample(step.outputs[Columns.ACTION_DIST_INPUTS], rng)
        return self.outputs.actions(draws), step

    def activity(self, memory: ModuleStep) -> Array | None:
        arrays = tree.flatten(memory.outputs.get(Columns.EMBEDDINGS, memory.state))
        return np.hstack([array.reshape(len(array), -1) for array in arrays]) if arrays else None

    def values(self, memory: ModuleStep) -> Array | None:
        if not hasattr(self.module, "compute_values"):
            return None
        if self.module.inference_only and isinstance(self.module, InferenceOnlyAPI):  # its critic was removed
            return None
        with torch.no_grad():
            values = self.module.compute_values(self._batch(memory.observations, memory.state_in))
        return np.ravel(convert_to_numpy(values))


def module_player(module: Any) -> Player:
    """Returns a player for an RLModule. A built-in network plays without torch, which is faster and can be silenced."""
    if is_built_in(module):
        seat = getattr(module, SEAT, None)
        network: Player = module.as_network(notes={} if seat is None else {"seat": str(seat)})
        return network
    return ModulePlayer(module)


def episode_outputs(module: Any, observations: Array) -> Array:
    """Returns a module's `action_dist_inputs` for each of one episode's observations."""
    steps = _steps_through(module, observations)
    return np.array([step.outputs[Columns.ACTION_DIST_INPUTS][0] for step in steps])


def episode_values(module: Any, observations: Array) -> Array:
    """Returns a module's value estimate for each of one episode's observations."""
    return np.ravel([ModulePlayer(module).values(step) for step in _steps_through(module, observations)])


def _steps_through(module: Any, observations: Array) -> Iterator[ModuleStep]:
    """Feeds one episode's observations to a module in turn, and yields each step."""
    player = ModulePlayer(module)
    state = player.first_state(1)
    for observation in observations:
        step = player.forward(observation[None], state)
        yield step
        state = step.state


def load_module(
    task: TaskLike, path: str | Path, module_class: type, model_config: dict[str, Any] | None = None
) -> Any:
    """Builds your own RLModule with the tensors that training exported.

    Args:
        task: The task that it trained in.
        path: One of the files in a checkpoint's `agents`.
        module_class: The class that trained.
        model_config: What the class reads, beyond `hidden_size` and `max_seq_len`, which the file has.

    Returns:
        An instance of `module_class`, which can be used as a policy.
    """
    task = find_task(task)
    tensors, notes = read_tensors(Path(path))
    expected = {"task": task.name, "module": module_class.__name__}
    if any(notes.get(key, value) != value for key, value in expected.items()):
        raise InputError(f"{path} holds {notes.get('module')} for {notes.get('task')}")
    if "game" not in notes:
        raise InputError(f"{path} is not an agent file that training exported")
    _, observation, action = task.rules.spaces(from_stored(task.settings, notes["game"]))
    config = {name: int(notes[name]) for name in MODEL_SETTINGS if name in notes} | (model_config or {})
    module = module_class(observation_space=observation, action_space=action, model_config=config)
    module.load_state_dict(convert_to_torch_tensor(tensors))
    suits_every_seat = notes.get("shared") == "true" and "seats" not in notes
    setattr(module, SEAT, None if suits_every_seat else int(notes.get("seat", 0)))
    return module
