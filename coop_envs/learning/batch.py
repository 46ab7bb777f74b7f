"""What a `Method` sees of an iteration: the batch of all seats' play, and one network's minibatches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.spaces import as_dict


class Steps(NamedTuple):
    """What happened in episodes that stepped together. All but `lengths` are indexed [step, episode, seat]."""

    actions: Array
    observations: Array | Sequence[Array]
    events: dict[str, Array]
    lengths: Array


class JointPlay:
    """The steps of all an iteration's episodes. Each array is put together only if a method asks for it."""

    def __init__(self, parts: Sequence[Steps]) -> None:
        self._parts = parts

    @cached_property
    def actions(self) -> Array:
        return _by_episode([part.actions for part in self._parts])

    @cached_property
    def observations(self) -> Any:
        return as_dict(_by_episode([part.observations for part in self._parts]))

    @cached_property
    def events(self) -> dict[str, Array]:
        names = self._parts[0].events
        return {
            name: _by_episode([part.events[name] for part in self._parts]).astype(float) for name in names
        }

    @cached_property
    def played(self) -> Array:
        lengths = np.concatenate([part.lengths for part in self._parts])
        seats = self._parts[0].actions.shape[2]
        return np.repeat((np.arange(lengths.max()) < lengths[:, None])[..., None], seats, axis=-1)


def _by_episode(parts: Sequence[Any]) -> Array:
    """Joins arrays [step, episode, ...] into a new one [episode, step, ...], with zeros after the shorter ones."""
    starts = np.cumsum([0, *(len(part[0]) for part in parts)])
    example = parts[0][0]
    joined = np.zeros((starts[-1], max(map(len, parts)), *example.shape[1:]), example.dtype)
    for start, part in zip(starts, parts, strict=False):
        joined[start : start + len(part[0]), : len(part)] = np.swapaxes(part, 0, 1)
    return joined


@dataclass(frozen=True)
class Batch:
    """One iteration's play, of all seats. Its arrays are copies, and are indexed [episode, step, seat]."""

    rewards: Array
    """The game's rewards. They are 0 after an episode's end."""
    first_steps: Array
    """For each episode, the number of steps that it had played before. It is 0 unless these are fragments."""
    iteration: int = 0
    """The number of iterations before this one, in all stages."""
    decayed: float = 0
    """The progress of the learning rate's decay: 0 before it starts, and 1 once it has ended."""
    play: JointPlay | None = None

    @classmethod
    def of(cls, rewards: Array, *steps: Steps) -> "Batch":
        """Returns the batch of whole episodes with these rewards, as if in a run's first iteration."""
        return cls(rewards, np.zeros(len(rewards), int), play=JointPlay(steps) if steps else None)

    @property
    def actions(self) -> Array:
        """The actions as the game got them. Those that are vectors have one more axis."""
        return self._play.actions

    @property
    def observations(self) -> Any:
        """What each seat saw before it acted, with an observation's axes last. A `Dict` space gives a dict."""
        return self._play.observations

    @property
    def events(self) -> dict[str, Array]:
        """The counts of the game's events, by name."""
        return self._play.events

    @property
    def played(self) -> Array:
        """Whether each step took place. After an episode's end, actions and observations mean nothing."""
        return self._play.played

    @property
    def _play(self) -> JointPlay:
        if self.play is None:
            raise InputError("this batch holds rewards alone: no actions, observations, events or played")
        return self.play


@dataclass(frozen=True)
class Minibatch:
    """The steps from which one network takes its next gradient step, as torch tensors with a row for each step."""

    agent: str
    """The network's name, such as "agent_0"."""
    batch: Batch
    outputs: Any
    """The policy's logits, or its means and then its log standard deviations. They carry gradients."""
    log_probs: Any
    """The present policy's log probabilities of the actions that were taken. They carry gradients."""
    hidden: Any
    """The activity of the last hidden layer, which carries gradients. It is None if a module gives no embeddings."""
    module: Any
    """The network itself, as an RLModule."""
    take: Callable[[Array], Any]
    """Returns, of any array that is indexed [episode, step, seat, ...], the tensor of this minibatch's rows."""
