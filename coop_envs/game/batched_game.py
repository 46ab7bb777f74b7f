"""The batched game: a task's rules, written once, over arrays indexed [episode, seat, ...]."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from gymnasium.spaces import Box, Discrete, Space, flatten, flatten_space
from numpy.typing import ArrayLike

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import GameSettings, check_count
from coop_envs.game import checks

MAX_EPISODES = 1_000_000
GameT = TypeVar("GameT", bound=GameSettings)
READ_ONLY = (
    *("episodes", "seats", "rng", "cycle", "last_actions"),
    *("observations", "rewards", "events", "terminated", "any_terminated"),
)
"""The attributes that `BatchedGame` keeps for the rules."""


class Spaces(NamedTuple):
    """How many seats a game has, and the spaces that they share. Each is a `Discrete` or a `Box`."""

    seats: int
    observation: Space[Any]
    action: Space[Any]


class Step(NamedTuple):
    """What one step brought."""

    rewards: ArrayLike
    """Indexed [episode, seat]."""
    events: Mapping[str, ArrayLike] = {}
    """For each of the game's `event_names`, a count or a flag, indexed [episode, seat]."""
    terminated: ArrayLike | None = None
    """Whether each episode has ended by the rules. An episode ends for all its seats at once."""


class BatchedGame(ABC, Generic[GameT]):
    """Episodes that start together and step together. Write `spaces`, `begin`, `advance` and `observe`.

    All episodes are truncated after `game.max_cycles` steps. One that terminates earlier is still passed to
    `advance`, but from then on its rewards and events count as 0 and its observations stand still.
    The rules may read the attributes that this class keeps, such as `cycle` and `terminated`, but not write to them.

    Args:
        game: The settings.
        episodes: How many to play at once.
        seed: For `self.rng`, which must be the source of all the game's chance.
        options: Those of PettingZoo's `reset`, for `begin` to read from `self.options`.
    """

    event_names: ClassVar[tuple[str, ...]] = ()
    """What the game counts beside the rewards. Events are in the infos, the metrics and the scores."""
    reset_options: ClassVar[tuple[str, ...]] = ()
    idle_action: ClassVar[int | None] = None
    """The action that does nothing, if there is one."""
    checked: ClassVar[bool] = True
    """Whether all that the rules return is checked at every step. Turn it off only after `check_task`."""
    frames_per_second: ClassVar[int] = 5

    def __init__(
        self,
        game: GameT,
        episodes: int,
        seed: int | np.random.Generator | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.__game = game
        self.episodes = check_count("episodes", episodes, 1, MAX_EPISODES)
        self.options = options or {}
        if strange := self.options.keys() - {*self.reset_options}:
            known = ", ".join(self.reset_options) or "none"
            raise InputError(f"unknown reset option {min(strange)!r}. This game has {known}")
        self.seats, self.observation_space, self.action_space = self.checked_spaces(game)
        self.rng = np.random.default_rng(seed)
        self.cycle = 0
        """The steps so far."""
        shape = (self.episodes, self.seats)
        self.rewards: Array = np.zeros(shape)
        self.events: Mapping[str, Array] = {name: np.zeros(shape, np.uint8) for name in self.event_names}
        self.terminated: Array = np.zeros(self.episodes, bool)
        self.any_terminated = False
        self.last_actions: Array | None = None
        self._last_returned: Array | None = None
        if self.checked:
            self._watched(self.begin)
            self._check_methods_are_not_hidden()
        else:
            self.begin()
        self.observations: Array = self._observed()
        """A new array at each step, as are `rewards`."""

    @staticmethod
    @abstractmethod
    def spaces(game: Any) -> Spaces:
        """The seats and spaces under these settings."""

    @abstractmethod
    def begin(self) -> None:
        """Sets up the state of `self.episodes` new episodes."""

    @abstractmethod
    def advance(self, actions: Array) -> Step:
        """Plays one step. `actions` are indexed [episode, seat], with a `Box`'s axes after those."""

    @abstractmethod
    def observe(self) -> ArrayLike:
        """What each seat sees now, indexed [episode, seat, ...]."""

    @classmethod
    def state_space(cls, game: Any) -> Space[Any]:
        """The space of `state`."""
        seats, observation, _ = cls.spaces(game)
        flat: Any = flatten_space(observation)
        low, high = np.tile(np.array([flat.low, flat.high], np.float32), seats)
        return Box(low, high)

    def state(self, episode: int) -> Array:
        """One episode's state, for a central critic. By default, all that its seats see."""
        parts = [flatten(self.observation_space, seen) for seen in self.observations[episode]]
        return np.concatenate(parts, dtype=np.float32)  # type: ignore[arg-type]

    def snapshot(self) -> dict[str, Array]:
        """What a recording keeps of the state before a step, indexed [episode, seat, ...]."""
        return {"observation": self.observations}

    def text(self, episode: int) -> str:
        """One episode in text. By default, each seat's last action and reward."""
        lines = [f"step {self.cycle}"]
        for seat in range(self.seats):
            played = "-" if self.last_actions is None else np.round(self.last_actions[episode, seat], 2)
            lines.append(f"agent_{seat}: action {played}, reward {self.rewards[episode, seat]:.3g}")
        return "\n".join(lines)

    def frame(self, episode: int) -> Array:
        """One episode as an RGB picture, of the same size at every step. By default, its text."""
        from coop_envs.game.drawing import text_picture

        return text_picture(self.text(episode))

    @classmethod
    def checked_spaces(cls, game: Any) -> Spaces:
        return Spaces(*checks.spaces(f"{cls.__name__}.spaces()", cls.spaces(game)))

    @property
    def game(self) -> GameT:
        """The settings. They cannot be replaced, since the rules may have read them in `begin`."""
        return self.__game

    @game.setter
    def game(self, game: GameT) -> None:
        raise InputError(
            f"something wrote to self.game of a {type(self).__name__}, which keeps its settings there. "
            "Make a new batch for other settings, and give an attribute of your own another name"
        )

    @property
    def over(self) -> bool:
        """Whether every episode has ended."""
        return self.cycle >= self.game.max_cycles or (self.any_terminated and bool(self.terminated.all()))

    def no_actions(self) -> Array:
        """An array for all seats' actions, of the shape and type that `advance` gets."""
        if isinstance(self.action_space, Discrete):
            return np.zeros((self.episodes, self.seats), np.int64)
        return np.zeros((self.episodes, self.seats, *(self.action_space.shape or ())))

    def step(self, actions: ArrayLike) -> None:
        """Plays one step of every episode. A call that is refused changes nothing."""
        if self.over:
            raise InputError(
                f"these episodes ended after {self.cycle} steps, of max_cycles={self.game.max_cycles}"
            )
        self.step_unchecked(
            checks.actions("actions", actions, (self.episodes, self.seats), self.action_space)
        )

    def step_unchecked(self, actions: Array) -> None:
        """For callers that have checked the actions themselves."""
        self.last_actions = actions
        actions = actions.copy()  # which the rules may keep or change
        step = self._watched(self.advance, actions) if self.checked else self.advance(actions)
        if self.checked or self.any_terminated or step.terminated is not None:
            self._take(step)
            return
        self.rewards = np.array(step.rewards, float)
        self.events = step.events  # type: ignore[assignment]
        self.cycle += 1
        self.observations = self._observed()

    def _watched(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Calls one of the rules' methods, and refuses it if it writes to what this class keeps."""
        before = {name: vars(self).get(name) for name in READ_ONLY}
        contents = {name: value.tobytes() for name, value in before.items() if isinstance(value, np.ndarray)}
        result = method(*arguments)
        for name, value in before.items():
            if vars(self).get(name) is not value or (name in contents and value.tobytes() != contents[name]):  # type: ignore[union-attr]
                raise InputError(
                    f"{type(self).__name__}.{method.__name__}() wrote to self.{name}, which BatchedGame keeps. "
                    "Give your own another name"
                )
        return result

    def _check_methods_are_not_hidden(self) -> None:
        for name in vars(self):
            if callable(getattr(BatchedGame, name, None)):
                raise InputError(
                    f"{type(self).__name__}.begin() set self.{name}, which hides the method {name}(). "
                    "Give your own another name"
                )

    def _take(self, step: Step) -> None:
        """Checks a step, and keeps it from the episodes that had ended before."""
        where = f"{type(self).__name__}.advance()"
        if not isinstance(step, Step):
            raise InputError(f"{where} must return a coop_envs.Step, not {type(step).__name__}")
        if not isinstance(step.events, Mapping):
            raise InputError(
                f"{where} gave events as {type(step.events).__name__}, not as a dict. "
                "The order is Step(rewards, events, terminated)"
            )
        if step.events.keys() != {*self.event_names}:
            raise InputError(
                f"{where} gave the events {list(step.events)}, but event_names is {self.event_names}"
            )
        ended = self.terminated
        shape = (self.episodes, self.seats)
        self.rewards = checks.numbers(f"{where} gave rewards", step.rewards, shape, ended).astype(float)
        self.events = {
            name: checks.numbers(f"{where} gave the event {name}", step.events[name], shape, ended)
            for name in self.event_names
        }
        self.cycle += 1
        observations = self._observed()
        observations[ended] = self.observations[ended]
        self.observations = observations
        if step.terminated is not None:
            self.terminated = ended | checks.terminations(f"{where} gave terminated", step.terminated, shape)
            self.any_terminated = bool(self.terminated.any())

    def _observed(self) -> Array:
        if not self.checked:
            return self._unshared(np.asarray(self.observe(), self.observation_space.dtype))
        where = f"{type(self).__name__}.observe() gave observations"
        shape = (self.episodes, self.seats)
        seen = self._watched(self.observe)
        return checks.observations(where, seen, shape, self.observation_space, self.terminated)

    def _unshared(self, observations: Array) -> Array:
        """A copy if the rules fill one array again at every step. Otherwise they are too large to copy."""
        last = self._last_returned
        self._last_returned = observations
        if last is None or self.any_terminated or np.may_share_memory(observations, last):
            return observations.copy()
        return observations
