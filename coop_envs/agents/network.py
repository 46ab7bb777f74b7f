"""A trained agent's network, played without a learning framework."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from coop_envs.agents.coding import Inputs, Outputs, masked
from coop_envs.agents.layers import CORES, State
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError, unknown
from coop_envs.core.settings import GameSettings, check_count, from_stored
from coop_envs.game.players import Player, Seats
from coop_envs.jit.dense import Dense
from coop_envs.tasks.registry import built_in_tasks, find_task


def weight_shapes(kind: str, inputs: Inputs, units: int, outputs: Outputs) -> dict[str, tuple[int, ...]]:
    """Returns the shape of each tensor in an agent file, for a `kind` of network such as `gru` with this many units."""
    core = CORES[kind]
    layers = {
        "input": (core.gates * units, inputs.size),
        core.second_layer: (core.gates * units, units),
        "policy": (outputs.size, units),
        "value": (1, units),
    }
    return {
        **{f"{layer}.weight": shape for layer, shape in layers.items() if all(shape)},
        **{f"{layer}.bias": shape[:1] for layer, shape in layers.items()},
        **({"input.embeddings": (inputs.embeddings, core.gates * units)} if inputs.codes else {}),
        **({"log_std": (outputs.size,)} if outputs.continuous else {}),
    }


class Computed(NamedTuple):
    """The results of one step of a network. Each array has a row for each seat."""

    outputs: Array
    """The policy's logits or, for continuous actions, its means and then its log standard deviations."""
    values: Array
    activity: Array
    state: State


class Network(Player):
    """A trained agent: a core with linear policy and value heads. It samples its actions, as in training.

    Args:
        weights: The tensors, under their names in an agent file.
        inputs: How it encodes observations.
        outputs: How its policy head gives actions.
        notes: The file's metadata. `network` names the core: `rnn` (the default), `gru`, `lstm` or `mlp`.
    """

    def __init__(
        self,
        weights: Mapping[str, Array],
        inputs: Inputs,
        outputs: Outputs,
        notes: Mapping[str, str] | None = None,
    ) -> None:
        self.inputs = inputs
        self.outputs = outputs
        self.notes = dict(notes or {})
        self.kind = self.notes.get("network", "rnn")
        if self.kind not in CORES:
            raise unknown("network", self.kind, CORES)
        if min(inputs.codes or [1]) < 1:
            raise InputError("each of an agent's codes must have at least one value")
        self.units = int(np.size(weights.get("value.weight", ())))
        self.weights = self._checked(weights)
        self._core = CORES[self.kind](self.weights, inputs.codes or ())
        self._heads = Dense(
            np.vstack([self.weights["policy.weight"], self.weights["value.weight"]]),
            np.concatenate([self.weights["policy.bias"], self.weights["value.bias"]]),
        )

    def _checked(self, weights: Mapping[str, Array]) -> dict[str, Array]:
        """Returns float32 copies of the tensors, and refuses any that are missing, extra, misshapen or not finite."""
        shapes = weight_shapes(self.kind, self.inputs, self.units, self.outputs)
        if odd := shapes.keys() ^ weights.keys():
            name = min(odd)
            raise InputError(f"the tensor {name} is {'missing' if name in shapes else 'not one of an agent'}")
        for name, shape in shapes.items():
            if weights[name].shape != shape:
                raise InputError(
                    f"{name} has shape {weights[name].shape}, but {self.units} units with "
                    f"{self.inputs.size} inputs need {shape}"
                )
            if not np.isfinite(weights[name]).all():
                raise InputError(f"{name} holds values that are not finite")
        return {name: np.array(weights[name], np.float32, order="C") for name in shapes}

    @property
    def task_name(self) -> str:
        return self.notes.get("task", built_in_tasks()[0])

    @property
    def game(self) -> Any:
        """The settings of the game in which it trained, or None if its metadata does not give them."""
        if "game" not in self.notes:
            return None
        settings = find_task(self.task_name).settings
        try:
            return from_stored(settings, self.notes["game"])
        except (TypeError, ValueError) as error:
            raise InputError(f"this agent's metadata holds no valid game: {error}") from None

    @functools.cached_property
    def seat(self) -> int | None:  # type: ignore[override]
        """The seat in which it trained, or the first of them if there were several."""
        return int(self.notes["seat"]) if "seat" in self.notes else None

    def training_game(self) -> GameSettings | None:
        return self.game  # type: ignore[no-any-return]

    def unit_count(self) -> int:
        return self.units

    def suits(self, seat: int) -> bool:
        return self._trained_seats is None or seat in self._trained_seats

    @functools.cached_property
    def _trained_seats(self) -> set[int] | None:
        """The seats that it has learned to play, or None if it suits them all."""
        if self.seat is None or (self.game and self.game.symmetric):
            return None
        if "seats" in self.notes:
            return set(map(int, self.notes["seats"].split(",")))
        return None if self.notes.get("shared") == "true" else {self.seat}

    @functools.cached_property
    def identity(self) -> str:  # type: ignore[override]
        """A digest of the weights, the same under any name. A silenced copy keeps that of its original."""
        if "identity" in self.notes:
            return self.notes["identity"]
        content = b"".join(self.weights[name].tobytes() for name in sorted(self.weights))
        return hashlib.sha256(content).hexdigest()[:16]

    def with_weights(self, changed: Mapping[str, Array]) -> "Network":
        """Returns a copy in which the `changed` tensors replace those of the same names. It keeps its `identity`."""
        notes = {**self.notes, "identity": self.identity}
        return Network({**self.weights, **changed}, self.inputs, self.outputs, notes)

    def silenced(self, units: Sequence[int] | Array) -> "Network":
        """Returns a copy in which the units with these indices are always zero, in the recurrence and at the heads."""
        chosen = np.array([check_count("a unit to silence", unit, 0, self.units - 1) for unit in units], int)
        rows = (chosen + self.units * np.arange(self._core.gates)[:, None]).ravel()
        names = [f"{layer}.{role}" for layer in self._core.driving_layers for role in ("weight", "bias")]
        changed = {name: self.weights[name].copy() for name in names if name in self.weights}
        for tensor in changed.values():
            tensor[rows] = 0
        if self.inputs.codes and "input" in self._core.driving_layers:
            changed["input.embeddings"] = self.weights["input.embeddings"].copy()
            changed["input.embeddings"][:, rows] = 0
        return self.with_weights(changed)

    def first_state(self, count: int) -> State:
        """Returns the recurrent state, all zeros, with which `count` seats begin an episode."""
        return {name: np.zeros((count, self.units), np.float32) for name in self._core.state_names}

    def forward(self, observations: Array, state: State) -> Computed:
        """Computes one step for a row of `observations` per seat, from `first_state` or the last step's `state`."""
        inputs = self.inputs.encode(observations)
        wanted = (len(inputs), self.units)
        width = self.inputs.entries + self.inputs.size
        if inputs.shape[1] != width or any(array.shape != wanted for array in state.values()):
            raise InputError(f"this agent takes {width} inputs, and states of shape {wanted}")
        activity, state = self._core(inputs, state)
        heads = self._heads(activity)
        outputs = heads[:, :-1]
        if self.outputs.continuous:
            outputs = np.hstack([outputs, np.broadcast_to(self.weights["log_std"], outputs.shape)])
        elif self.inputs.has_mask:
            outputs = masked(outputs, observations)
        return Computed(outputs, heads[:, -1], activity, state)

    def check_fits(self, game: GameSettings, observation_space: Any, action_space: Any) -> None:
        """Refuses a game in which its inputs or outputs would mean something else."""
        known = {name: getattr(self.game, name) for name in game.layout if hasattr(self.game, name)}
        known |= self.notes
        noted = {name: known[name] for name in game.layout if name in known}
        trained = ", ".join(f"{name}={value!s}" for name, value in noted.items())
        played = ", ".join(f"{name}={getattr(game, name)!s}" for name in noted)
        if trained != played:
            raise InputError(f"this agent was trained with {trained}, and cannot play with {played}")
        same_inputs = Inputs.of(observation_space).unscaled() == self.inputs.unscaled()
        if not same_inputs or Outputs.of(action_space) != self.outputs:
            width = self.inputs.entries + self.inputs.size
            raise InputError(
                f"this agent has {width} inputs and {self.outputs.size} outputs, which do not fit the "
                f"spaces {observation_space} and {action_space}"
            )

    def start(self, seats: Seats, rng: np.random.Generator) -> Computed:
        batch = seats.batch
        self.check_fits(batch.game, batch.observation_space, batch.action_space)
        nothing = np.empty(0)
        return Computed(nothing, nothing, nothing, self.first_state(len(seats)))

    def act(self, seats: Seats, memory: Computed, rng: np.random.Generator) -> tuple[Array, Computed]:
        computed = self.forward(seats.observations, memory.state)
        return self.outputs.actions(self.outputs.sample(computed.outputs, rng)), computed

    def activity(self, memory: Computed) -> Array:
        return memory.activity

    def values(self, memory: Computed) -> Array | None:
        if (
            self.notes.get("critic") == "central"
        ):  # its head only corrects that critic, which it no longer has
            return None
        return memory.values / float(self.notes.get("reward_scale", 1))
