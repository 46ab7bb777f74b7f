"""The interface of a player, and the simple players that suit any game."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias, cast

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import GameSettings
from coop_envs.game import checks
from coop_envs.game.batched_game import BatchedGame
from coop_envs.game.spaces import ACTION_MASK, as_dict, forbidden, is_masked, mask_parts


class Seats:
    """The seats that one player holds in a batch. Its arrays, such as `episode` and `seat`, have a row for each.

    Args:
        batch: The whole game. A scripted player may read its true state.
        places: The index of each held seat in the batch's [episode, seat], flattened.
    """

    def __init__(self, batch: BatchedGame[Any], places: Array) -> None:
        self.batch: Any = batch
        self.places = places
        self.episode, self.seat = np.divmod(places, batch.seats)

    def __len__(self) -> int:
        return len(self.places)

    def take(self, array: Array) -> Array:
        """Returns these seats' rows of an array that is indexed [episode, seat, ...]."""
        return array.reshape(-1, *array.shape[2:]).take(self.places, axis=0)

    @property
    def observations(self) -> Array:
        """What each of these seats sees. `Dict` observations are a structured array, with a field for each key."""
        return self.take(self.batch.observations)

    @property
    def action_masks(self) -> Array | None:
        """Each of these seats' `action_mask`, or None if the game has none."""
        if not is_masked(self.batch.observation_space):
            return None
        return np.asarray(self.batch.observations[ACTION_MASK][self.episode, self.seat])

    @property
    def rewards(self) -> Array:
        """The reward that each of these seats received in the last step."""
        return self.take(self.batch.rewards)


class _Default:
    """An attribute's default that only instances see. A dataclass would take a plain one for its field's default."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            raise AttributeError
        return self.value


class Player(ABC):
    """A policy that plays many seats and episodes in one call. A subclass must write only `act`.

    The caller holds the memory and passes the random generator `rng`, so one player can sit in many games, and a
    seed repeats its play. `seats` holds the observations and rewards, with a row for each seat that it plays.

    Example:
        >>> import coop_envs
        >>> class Coin(coop_envs.Player):
        ...     def act(self, seats, memory, rng):
        ...         return rng.integers(2, size=len(seats)), memory
        >>> round(coop_envs.play("matrix-game", [Coin()]).scores()["cooperation"], 1)
        0.5
    """

    seat: int | None = cast(Any, _Default(None))
    """The seat that it trained in, and keeps in a game whose seats differ. With None, it suits any seat."""
    identity: str | None = cast(Any, _Default(None))
    """A digest of its trained weights, by which other agents know whether they have trained with it."""
    notes: Mapping[str, str] = cast(Any, _Default({}))
    """The metadata of its agent file, if it has one."""

    def start(self, seats: Seats, rng: np.random.Generator) -> Any:
        """Returns the memory with which these seats begin an episode."""
        return None

    @abstractmethod
    def act(self, seats: Seats, memory: Any, rng: np.random.Generator) -> tuple[Array, Any]:
        """Returns an array with one action for each of the seats, and the memory for the next step."""

    def restart(self, seats: Seats, memory: Any, rng: np.random.Generator) -> Any:
        """Returns the memory for an environment's next episode, given that of its last. By default it starts anew."""
        return self.start(seats, rng)

    def activity(self, memory: Any) -> Array | None:
        """Returns the units' activity behind the last actions, indexed [seat, unit], or None if it has no units."""
        return None

    def values(self, memory: Any) -> Array | None:
        """Returns each seat's value estimate at its last action, or None if it estimates none."""
        return None

    def unit_count(self) -> int:
        """Returns the width of its `activity`, if that is known before it plays, to check a recording's memory."""
        return 1

    def suits(self, seat: int) -> bool:
        """Whether it may be given this seat in a game whose seats differ."""
        return self.seat in (None, seat)

    def identities(self, seats: Collection[int]) -> set[str]:
        """Returns the identities of the trained agents that play when it holds these seats."""
        return set() if self.identity is None else {self.identity}

    def training_game(self) -> GameSettings | None:
        """Returns the settings of the game in which it trained, if they are known."""
        return None

    def check_fits(self, game: GameSettings, observation_space: Space[Any], action_space: Space[Any]) -> None:
        """Refuses a game in which its inputs or outputs would mean something else. By default, any game fits."""
        return

    def silenced(self, units: Sequence[int] | Array) -> "Player":
        """Returns a copy in which the units with these indices are always zero, for ablations."""
        raise InputError(f"{self.label} has no method silenced(), so its units cannot be silenced")

    @property
    def can_be_silenced(self) -> bool:
        return type(self).silenced is not Player.silenced

    @property
    def label(self) -> str:
        """The name by which error messages refer to this player."""
        return type(self).__name__

    def actions(self, env: Any) -> dict[str, Any]:
        """Returns an action for each agent of a task's PettingZoo environment. The player must have no memory."""
        inner = env.unwrapped
        seats = Seats(inner.batch, np.array(inner.focal))
        chosen, memory = self.act(seats, self.start(seats, inner.np_random), inner.np_random)
        if memory is not None:
            raise InputError(
                f"{self.label} has a memory, which actions() cannot keep. Use play(), or a scenario"
            )
        return dict(zip(env.possible_agents, np.asarray(chosen).tolist(), strict=True))


class Module(Protocol):
    """An RLModule, which this package knows by one method, so that it need not import RLlib."""

    def forward_exploration(self, batch: dict[str, Any]) -> Any: ...


Policy: TypeAlias = Player | type[Player] | Callable[..., Any] | Module | str | Path
"""A `Player` or its class, a simple callable, an RLModule, or the name or file of an agent."""


class CallablePlayer(Player):
    """Plays a function `action, state = policy(observation, state)`, whose state is None as an episode starts.

    A policy with a parameter `rng` gets the generator. Calls for different episodes take turns, so all of
    its memory must be in `state`.
    """

    def __init__(self, policy: Callable[..., Any]) -> None:
        self.policy = policy
        self._takes_rng = "rng" in inspect.signature(policy).parameters

    @property
    def label(self) -> str:
        return str(getattr(self.policy, "__name__", type(self.policy).__name__))

    def start(self, seats: Seats, rng: np.random.Generator) -> list[Any]:
        return [None] * len(seats)

    def act(self, seats: Seats, memory: list[Any], rng: np.random.Generator) -> tuple[Array, list[Any]]:
        extra = {"rng": rng} if self._takes_rng else {}
        actions = seats.take(seats.batch.no_actions())
        actions[:] = getattr(seats.batch.action_space, "low", 0)  # valid for the episodes that have ended
        observations = seats.observations
        for row in np.flatnonzero(~seats.batch.terminated[seats.episode]).tolist():
            answer = self.policy(as_dict(observations[row]), memory[row], **extra)
            if not isinstance(answer, tuple) or len(answer) != 2:
                raise InputError(f"a policy returns (action, state), but {self.label} returned {answer!r}")
            actions[row] = checks.action(self.label, answer[0], seats.batch.action_space)
            memory[row] = answer[1]
        return actions, memory


class Random(Player):
    """Acts uniformly at random, among the actions that the game's `action_mask` allows."""

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        space = seats.batch.action_space
        shape = (len(seats), *space.shape)
        if isinstance(space, Box):
            return rng.uniform(space.low, space.high, shape), None
        if (masks := seats.action_masks) is None:
            return rng.integers(int(space.n) if isinstance(space, Discrete) else space.nvec, size=shape), None
        # Of the allowed actions, each is as likely as any other to draw the highest number.
        choices = [(rng.random(part.shape) + part).argmax(axis=-1) for part in mask_parts(masks, space)]
        return np.stack(choices, axis=-1).reshape(shape), None


@dataclass(frozen=True)
class Constant(Player):
    """Always takes the same action."""

    action: float | Sequence[float]

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        return np.full((len(seats), *np.shape(self.action)), self.action), None


@dataclass(frozen=True)
class Unsteady(Player):
    """Plays as `player`, but does nothing with probability `idle`, and acts at random with probability `erratic`.

    Where the game's `action_mask` forbids doing nothing, it acts at random instead.
    """

    player: Player
    idle: float = 0
    erratic: float = 0

    @property
    def seat(self) -> int | None:  # type: ignore[override]
        return self.player.seat

    def check_fits(self, game: GameSettings, observation_space: Space[Any], action_space: Space[Any]) -> None:
        self.player.check_fits(game, observation_space, action_space)

    def start(self, seats: Seats, rng: np.random.Generator) -> Any:
        return self.player.start(seats, rng)

    def act(self, seats: Seats, memory: Any, rng: np.random.Generator) -> tuple[Array, Any]:
        chosen, memory = self.player.act(seats, memory, rng)
        actions = checked_actions(self.player, chosen, seats).copy()
        chance = rng.random(len(seats))
        random, _ = Random().act(seats, None, rng)
        slips = chance < self.idle + self.erratic
        actions[slips] = random[slips]
        if self.idle:
            idles = chance < self.idle
            if (masks := seats.action_masks) is not None:
                idle_actions = np.full_like(actions, seats.batch.idle_action)
                idles &= ~forbidden(idle_actions, masks, seats.batch.action_space)
            actions[idles] = seats.batch.idle_action
        return actions, memory


def checked_actions(player: Player, actions: Any, seats: Seats) -> Array:
    """Returns the actions that a player chose for these seats, and refuses any outside the space or the mask."""
    what = f"the actions from {player.label}.act()"
    space = seats.batch.action_space
    chosen = checks.actions(what, actions, (len(seats),), space)
    if (masks := seats.action_masks) is not None:
        checks.allowed(what, chosen, masks, space, seats.batch.terminated[seats.episode])
    return chosen
