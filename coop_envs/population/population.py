"""The base class of populations whose players learn online, as they play."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import MAX_STEPS, Settings, check_count, check_seed
from coop_envs.population.settings import PopulationTraining

# Compiled code cannot be interrupted, so it returns to Python after about this many moves.
MOVES_PER_CALL = 10**7


class Flag(NamedTuple):
    """A degenerate state, in which a run's cooperation does not mean what it seems to. Tables and figures mark it."""

    name: str
    """It completes the sentence "This run ended as ..."."""
    measure: str
    threshold: float
    """The run is flagged if the measure is above this after the last step."""
    explanation: str


class Layer(NamedTuple):
    """A picture of one property of all the players, such as their strategies."""

    name: str
    picture: Array
    key: Mapping[str, Sequence[int]]
    """The RGB colour of each value of the property."""


class Crowd:
    """Populations of one class and settings that play side by side, each in its own episode of a batched game.

    Its methods are those of a `Population`, with arrays indexed by population first. They come from the game, and
    need no check. A subclass does in one compiled call what this class does in a loop.
    """

    def __init__(self, populations: Sequence[Any]) -> None:
        self.populations = populations

    def begin(self, observations: Array) -> None:
        for population, seen in zip(self.populations, observations, strict=True):
            population.begin(seen)

    def act(self) -> Array:
        return np.array([population.act() for population in self.populations])

    def learn(self, observations: Array, rewards: Array) -> None:
        for population, seen, paid in zip(self.populations, observations, rewards, strict=True):
            population.learn(seen, paid)


class Population(ABC):
    """Every player of a game, with all that they have learned.

    It plays either by itself, in compiled code (`advance`), or round by round in an environment (`begin`,
    `act`, `learn`). By itself, it plays the episode that the environment's `reset(seed=seed)` starts.
    """

    task: ClassVar[str]
    players_settings: ClassVar[type[Settings]]
    training_settings: ClassVar[type[PopulationTraining]]
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]]
    late_share: ClassVar[float]
    """The fraction of a run, at its end, over which its cooperation is averaged."""
    most_steps_per_iteration: ClassVar[int]
    """The longest iteration under RLlib, short enough for the metrics to show how the population changes."""
    flag: ClassVar[Flag | None] = None
    crowd: ClassVar[type[Crowd]] = Crowd
    absorbed_at: int | None = None
    """The step after which nothing could change any more, or None if the players have not reached such a state."""

    def __init__(self, game: Any, players: Any, seed: int) -> None:
        self.game = game
        self.players = players
        self.seed = check_seed(seed)
        self.size: int = game.players
        self.rounds = 0
        self._world_rng = np.random.default_rng(seed)
        self._players_rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0,)))

    def __setattr__(self, name: str, value: Any) -> None:
        """Refuses new settings or a new seed, since the players' arrays were built from the old ones."""
        if name in ("game", "players", "seed", "size") and name in vars(self):
            raise AttributeError(
                f"a population's {name} cannot change. Make a new one, and give it this one's get_state() "
                "with set_state()"
            )
        super().__setattr__(name, value)

    @classmethod  # noqa: B027
    def check_code(cls, players: Any) -> None:
        """Loads the user's code that the players' settings name, and refuses the faults that show without compiling."""

    @classmethod
    def idle_settings(cls, players: Any) -> list[str]:
        """Returns a warning for each of the players' settings that has no effect, and yet is not refused."""
        return []

    @classmethod
    def rule_parameters(cls, players: Any) -> dict[str, float]:
        """Returns the value of each named parameter of the players' rules, whether it was given or is the default."""
        return {}

    @classmethod
    def how_played(cls, game: Any, players: Any) -> list[str]:
        """Returns sentences for a report on the choices of method that matter when results are compared."""
        return []

    @property
    def steps(self) -> int:
        return int(self.rounds // self.game.rounds_per_step)

    @property
    def moves_per_step(self) -> int:
        """The number of actions that all the players together take in one step."""
        return int(self.size * self.game.rounds_per_step)

    def advance(self, steps: int) -> Array:
        """Plays this many more steps, and returns the mean cooperation in each."""
        cooperation = np.empty(check_count("steps", steps, 0, MAX_STEPS))
        self.advance_into(cooperation)
        return cooperation

    def advance_into(self, cooperation: Array) -> None:
        """Plays one step for each element of `cooperation`, and writes the step's mean cooperation there."""
        stride = max(MOVES_PER_CALL // self.moves_per_step, 1)
        for start in range(0, len(cooperation), stride):
            chunk = cooperation[start : start + stride]
            self._advance(chunk)
            self.rounds += len(chunk) * self.game.rounds_per_step

    def advance_measuring(self, cooperation: Array, every: int) -> list[dict[str, float]]:
        """Plays as `advance_into`, and returns a row of `measures` after each `every` steps and after the last."""
        rows = []
        for start in range(0, len(cooperation), every):
            self.advance_into(cooperation[start : start + every])
            rows.append({"step": self.steps, **self.measures()})
        return rows

    def played(self, actions: Array, observations: Array) -> Array:
        """Returns the actions that were really played, given the chosen ones and the observations that followed."""
        return actions

    def learned_values(self) -> float:
        """Returns the sum of the players' value estimates, if any. It changes for as long as they learn."""
        return 0.0

    def frames_of_run(self, count: int) -> list[Array]:
        """Returns up to `count` pictures of a finished run. By default they show the play that follows it."""
        return self.frames(0, count)

    def snapshot(self) -> list[Layer]:
        """Returns pictures of the players as they are now, with the keys to their colours."""
        raise InputError(f"the players of {self.task} have no fixed places, and so no snapshots")

    def code_key(self) -> Hashable:
        """Returns a cache key that changes whenever a user's rule or strategy among the players does."""
        return None

    def get_state(self) -> dict[str, Array]:
        """Returns a copy of all that has changed with play, as named arrays."""
        return {"rounds": np.array(self.rounds), **{name: a.copy() for name, a in self._arrays().items()}}

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Restores a state from `get_state`. A state that is refused changes nothing."""
        arrays = self._arrays()
        for name, array in {**arrays, "rounds": np.array(0)}.items():
            stored = np.asarray(state.get(name, math.nan))
            valid = ~np.isnan(stored) if name in self._unbounded() else np.isfinite(stored)
            shape = array.shape
            if stored.shape != shape or not valid.all():
                raise InputError(f"the population's {name} must hold finite numbers in the shape {shape}")
        self._check_state(state)
        for name, array in arrays.items():
            array[...] = state[name]
        self.rounds = int(state["rounds"])

    def _unbounded(self) -> set[str]:
        """Returns the names of the `_arrays` that may hold infinities."""
        return set()

    @abstractmethod
    def begin(self, observations: Array) -> None:
        """Takes every player's first observation of an episode."""

    @abstractmethod
    def act(self) -> Array:
        """Returns every player's next action."""

    @abstractmethod
    def learn(self, observations: Array, rewards: Array) -> None:
        """Updates every player from the observation and reward that the last round gave it."""

    @abstractmethod
    def measures(self) -> dict[str, float]:
        """Returns named statistics of the players as they are now, for a row of the metrics."""

    @abstractmethod
    def frames(self, steps: int, count: int) -> list[Array]:
        """Lets the players learn for `steps` more steps, and returns about `count` pictures of their play."""

    @abstractmethod
    def _advance(self, cooperation: Array) -> None:
        """Plays one step for each element of `cooperation` in one compiled call, and fills it in."""

    @abstractmethod
    def _arrays(self) -> dict[str, Array]:
        """Returns the live arrays that change with play. The rest follows from the settings and the seed."""

    @abstractmethod
    def _check_state(self, state: Mapping[str, Array]) -> None:
        """Refuses a state with values that compiled code could not safely take."""


def read_only(copy: Array) -> Array:
    """Marks a copy of the players' state, so that a write to it raises an error and is not lost."""
    copy.flags.writeable = False
    return copy
