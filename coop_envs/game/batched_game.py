"""The batched game: a task's rules, written once, over arrays indexed [episode, seat, ...]."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import ArrayLike

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import GameSettings, check_count
from coop_envs.game import checks
from coop_envs.game.spaces import ACTION_MASK, as_dict, as_records, is_masked, joined, joint_space

MAX_EPISODES = 1_000_000
GameT = TypeVar("GameT", bound=GameSettings)
READ_ONLY = (
    *("episodes", "seats", "rng", "cycle", "last_actions"),
    *("observations", "rewards", "events", "terminated", "any_terminated"),
)
"""The attributes of a `BatchedGame` that a subclass's rules may read, but not write to."""


class Spaces(NamedTuple):
    """The number of seats in a game, and the observation and action spaces of every seat.

    Args:
        seats: The number of players in an episode.
        observation: One seat's observation space: a `Box`, `Discrete`, `MultiDiscrete` or `MultiBinary`, or a
            flat `Dict` of those. A `Dict`'s key `action_mask` holds 1 for each action that is allowed.
        action: One seat's action space: a `Discrete`, a vector `MultiDiscrete` or a bounded vector `Box`.
    """

    seats: int
    observation: Space[Any]
    action: Space[Any]


class Step(NamedTuple):
    """The outcome of one step, which `BatchedGame.advance` returns.

    Args:
        rewards: The rewards, indexed [episode, seat].
        events: For each of the game's `event_names`, a count or a flag, indexed [episode, seat].
        terminated: Whether each episode has ended by the rules. An episode ends for all its seats at once.
    """

    rewards: ArrayLike
    events: Mapping[str, ArrayLike] = {}
    terminated: ArrayLike | None = None


class BatchedGame(ABC, Generic[GameT]):
    """A game's rules, over many episodes at once. A subclass writes `spaces`, `begin`, `advance` and `observe`.

    All episodes are truncated after `game.max_cycles` steps. One that terminates earlier is still passed to
    `advance`, but from then on its rewards and events count as 0 and its observations stand still.
    The rules may read the attributes that this class keeps, such as `cycle` and `terminated`, but not write to them.

    Args:
        game: The game's settings.
        episodes: The number of episodes, which start together and step together.
        seed: The seed of `self.rng`, from which the rules must draw all their random numbers.
        options: The options of PettingZoo's `reset`, which `begin` reads from `self.options`.

    Example:
        >>> import coop_envs
        >>> task = coop_envs.TASKS["matrix-game"]
        >>> batch = task.rules(task.settings(), episodes=3, seed=0)
        >>> batch.step([[0, 0], [0, 1], [1, 1]])
        >>> batch.rewards.shape
        (3, 2)
    """

    event_names: ClassVar[tuple[str, ...]] = ()
    """The names of what the game counts beside the rewards. Events appear in infos, metrics and scores."""
    reset_options: ClassVar[tuple[str, ...]] = ()
    idle_action: ClassVar[int | tuple[int, ...] | None] = None
    """The action that does nothing, if there is one."""
    checked: ClassVar[bool] = True
    """Whether all that the rules return is checked at every step. Turn it off only after `check_task`."""
    frames_per_second: ClassVar[int] = 5
    episodes_at_once: ClassVar[int] = MAX_EPISODES
    """The most episodes that scoring puts into one batch, for rules in which each holds costly resources."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Derives `states` from `state`, or the reverse, if the nearest class that writes either writes only one."""
        super().__init_subclass__(**keywords)
        classes = map(vars, cls.__mro__)
        written = next(
            names for names in classes if callable(names.get("state")) or callable(names.get("states"))
        )
        if "states" not in written:
            state = written["state"]
            cls.states = lambda self: np.stack([state(self, index) for index in range(self.episodes)])  # type: ignore[method-assign]
        elif "state" not in written:
            states = written["states"]
            cls.state = lambda self, episode: np.array(states(self)[episode])  # type: ignore[method-assign]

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
        if unknown_options := self.options.keys() - {*self.reset_options}:
            known = ", ".join(self.reset_options) or "none"
            raise InputError(f"unknown reset option {min(unknown_options)!r}. This game has {known}")
        self.seats, self.observation_space, self.action_space = self.checked_spaces(game)
        self._masked = is_masked(self.observation_space)
        self.rng = np.random.default_rng(seed)
        self.cycle = 0
        """The number of steps played so far."""
        shape = (self.episodes, self.seats)
        self.rewards: Array = np.zeros(shape)
        self.events: Mapping[str, Array] = {name: np.zeros(shape, np.uint8) for name in self.event_names}
        self.terminated: Array = np.zeros(self.episodes, bool)
        self.any_terminated = False
        self.last_actions: Array | None = None
        self._last_returned: Array | None = None
        if self.checked:
            self._call_guarded(self.begin)
            self._check_methods_are_not_hidden()
        else:
            self.begin()
        self.observations: Array = self._observed()
        """Each step makes a new array of observations and of rewards, so a caller may keep them."""
        self._check_masks()

    @staticmethod
    @abstractmethod
    def spaces(game: Any) -> Spaces:
        """Returns the number of seats and their spaces under the settings `game`."""

    @abstractmethod
    def begin(self) -> None:
        """Sets up the state of `self.episodes` new episodes."""

    @abstractmethod
    def advance(self, actions: Array) -> Step:
        """Plays one step and returns its outcome. `actions` are indexed [episode, seat], then by a vector's axis."""

    @abstractmethod
    def observe(self) -> ArrayLike | Mapping[str, ArrayLike]:
        """Returns what each seat sees now, indexed [episode, seat, ...]. For a `Dict`, it is a dict of such arrays."""

    @classmethod
    def state_space(cls, game: Any) -> Space[Any]:
        """Returns the space of one episode's state under the settings `game`: a `Box` or a `MultiDiscrete`."""
        seats, observation, _ = cls.spaces(game)
        return joint_space(observation, seats)

    def states(self) -> Array:
        """Returns the states for a central critic, indexed [episode, ...]. By default, all seats' observations."""
        return joined(self.observation_space, self.observations)

    def state(self, episode: int) -> Array:
        """Returns one episode's global state. A subclass writes either this or `states`, and gets the other."""
        return np.asarray(joined(self.observation_space, self.observations[[episode]])[0])

    def checked_states(self) -> Array:
        """Returns a copy of the `states` in their space's type. A `checked` game's must lie in that space.

        An episode that has terminated gets zeros, since its rules may have gone on to any value.
        """
        states = type(self).states(self)  # The rules may keep an array of their own in `self.states`.
        if not self.checked and np.shape(states) == (self.episodes, *self._state_space.shape):
            states = np.array(states, self._state_space.dtype)
        else:
            where = f"{type(self).__name__} gave its central critic states"
            states = checks.observations(where, states, (self.episodes,), self._state_space, self.terminated)
        if self.any_terminated:
            states[self.terminated] = 0
        return states

    @functools.cached_property
    def _state_space(self) -> Any:
        return checks.state_space(f"{type(self).__name__}.state_space()", self.state_space(self.game))

    def snapshot(self) -> dict[str, Array]:
        """Returns the named arrays, indexed [episode, seat, ...], that a recording keeps of the state before a step."""
        return {"observation": self.observations}

    def text(self, episode: int) -> str:
        """Returns one episode's present state as text. By default it shows each seat's last action and reward."""
        lines = [f"step {self.cycle}"]
        for seat in range(self.seats):
            played = "-" if self.last_actions is None else np.round(self.last_actions[episode, seat], 2)
            lines.append(f"agent_{seat}: action {played}, reward {self.rewards[episode, seat]:.3g}")
        return "\n".join(lines)

    def frame(self, episode: int) -> Array:
        """Returns one episode's present state as an RGB picture of a fixed size. By default it shows the `text`."""
        from coop_envs.game.drawing import text_picture

        return text_picture(self.text(episode))

    @classmethod
    def checked_spaces(cls, game: Any) -> Spaces:
        """Returns the `spaces` under these settings, and refuses any that the engine does not support."""
        return Spaces(*checks.spaces(f"{cls.__name__}.spaces()", cls.spaces(game)))

    @property
    def game(self) -> GameT:
        """The game's settings. They cannot be replaced, since the rules may have read them in `begin`."""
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
        """Returns zeros of the shape and type of the actions that `advance` gets, for the caller to fill in."""
        dtype = float if isinstance(self.action_space, Box) else np.int64
        return np.zeros((self.episodes, self.seats, *(self.action_space.shape or ())), dtype)

    def step(self, actions: ArrayLike) -> None:
        """Plays `actions`, indexed [episode, seat], in every episode. A call that is refused changes nothing."""
        if self.over:
            limit = self.game.max_cycles
            raise InputError(f"these episodes ended after {self.cycle} steps, of max_cycles={limit}")
        shape = (self.episodes, self.seats)
        chosen = checks.actions("actions", actions, shape, self.action_space)
        if self._masked:
            checks.allowed(
                "actions", chosen, self.observations[ACTION_MASK], self.action_space, self.terminated
            )
        self.step_unchecked(chosen)

    def step_unchecked(self, actions: Array) -> None:
        """Plays one step as `step` does, for callers that have checked the actions themselves."""
        self.last_actions = actions
        actions = actions.copy()  # which the rules may keep or change
        step = self._call_guarded(self.advance, actions) if self.checked else self.advance(actions)
        if self.checked or self.any_terminated or step.terminated is not None:
            self._store_step(step)
            return
        self.rewards = np.array(step.rewards, float)
        self.events = step.events  # type: ignore[assignment]
        self.cycle += 1
        self.observations = self._observed()

    def _call_guarded(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Calls one of the rules' methods, and raises an error if it writes to a `READ_ONLY` attribute."""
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
            if name != "states" and callable(getattr(BatchedGame, name, None)):
                raise InputError(
                    f"{type(self).__name__}.begin() set self.{name}, which hides the method {name}(). "
                    "Give your own another name"
                )

    def _store_step(self, step: Step) -> None:
        """Checks and stores a step's outcome, but leaves the episodes that had ended before as they were."""
        where = f"{type(self).__name__}.advance()"
        if not isinstance(step, Step):
            raise InputError(f"{where} must return a coop_envs.Step, not {type(step).__name__}")
        if not isinstance(step.events, Mapping):
            raise InputError(
                f"{where} gave events as {type(step.events).__name__}, not as a dict. "
                "The order is Step(rewards, events, terminated)"
            )
        if step.events.keys() != {*self.event_names}:
            names = list(step.events)
            raise InputError(f"{where} gave the events {names}, but event_names is {self.event_names}")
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
        self._check_masks()

    def _check_masks(self) -> None:
        """Refuses a mask that allows no action. An episode's last observation may have one, since nobody acts on it."""
        if self._masked and self.checked and not self.over:
            where = f"{type(self).__name__}.observe() gave an {ACTION_MASK}"
            checks.masks(where, self.observations[ACTION_MASK], self.action_space, self.terminated)

    def _observed(self) -> Array:
        """Returns the rules' observations in the space's type, as an array that no later step overwrites."""
        if not self.checked:
            seen = self.observe()
            if self.observation_space.dtype is None:  # a Dict
                return np.asarray(as_records(self.observation_space, as_dict(seen)))
            return self._unshared(np.asarray(seen, self.observation_space.dtype))
        where = f"{type(self).__name__}.observe() gave observations"
        shape = (self.episodes, self.seats)
        seen = self._call_guarded(self.observe)
        return checks.observations(where, seen, shape, self.observation_space, self.terminated)

    def _unshared(self, observations: Array) -> Array:
        """Copies the observations only if the rules may reuse their array, since they can be large."""
        last = self._last_returned
        self._last_returned = observations
        if last is None or self.any_terminated or np.may_share_memory(observations, last):
            return observations.copy()
        return observations
