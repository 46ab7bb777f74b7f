"""What the tasks whose players learn online share."""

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
    """A state in which a run's cooperation does not mean what it seems to. Tables and figures mark it."""

    name: str
    """As in "this run ended as ..."."""
    measure: str
    threshold: float
    """The run is flagged if the measure is above this after the last step."""
    explanation: str


class Crowd:
    """Populations of one kind and settings that play side by side, each in an episode of its own.

    The arguments are those of a `Population`'s methods, indexed by population first, and come from the game itself.
    A subclass does in one compiled call what this does in a loop.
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
    """The last part of a run, over which its cooperation is averaged."""
    most_steps_per_iteration: ClassVar[int]
    """Under RLlib: few enough for the rows of the metrics to show how the population changes."""
    flag: ClassVar[Flag | None] = None
    crowd: ClassVar[type[Crowd]] = Crowd

    def __init__(self, game: Any, players: Any, seed: int) -> None:
        self.game = game
        self.players = players
        self.seed = check_seed(seed)
        self.size: int = game.players
        self.rounds = 0
        self._world_rng = np.random.default_rng(seed)
        self._players_rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0,)))

    def __setattr__(self, name: str, value: Any) -> None:
        """The players' arrays were built from the settings and the seed, and would not follow new ones."""
        if name in ("game", "players", "seed", "size") and name in vars(self):
            raise AttributeError(
                f"a population's {name} cannot change. Make a new one, and give it this one's get_state() "
                "with set_state()"
            )
        super().__setattr__(name, value)

    @classmethod  # noqa: B027
    def check_code(cls, players: Any) -> None:
        """Loads the users' code that these settings name, and refuses what is wrong with it short of compiling it."""

    @classmethod
    def idle_settings(cls, players: Any) -> list[str]:
        """A sentence for each setting that has no effect on these players, and yet is not refused."""
        return []

    @classmethod
    def how_played(cls, players: Any) -> list[str]:
        """Sentences for a report on the choices of method that a reader needs to compare the results with others."""
        return []

    @property
    def steps(self) -> int:
        return int(self.rounds // self.game.rounds_per_step)

    @property
    def moves_per_step(self) -> int:
        return int(self.size * self.game.rounds_per_step)

    def advance(self, steps: int) -> Array:
        """Plays on, and returns the mean cooperation in each step."""
        cooperation = np.empty(check_count("steps", steps, 0, MAX_STEPS))
        self.advance_into(cooperation)
        return cooperation

    def advance_into(self, cooperation: Array) -> None:
        stride = max(MOVES_PER_CALL // self.moves_per_step, 1)
        for start in range(0, len(cooperation), stride):
            part = cooperation[start : start + stride]
            self._advance(part)
            self.rounds += len(part) * self.game.rounds_per_step

    def advance_measuring(self, cooperation: Array, every: int) -> list[dict[str, float]]:
        """As `advance_into`. Returns the step and the measures after each `every` steps, and after the last."""
        rows = []
        for start in range(0, len(cooperation), every):
            self.advance_into(cooperation[start : start + every])
            rows.append({"step": self.steps, **self.measures()})
        return rows

    def played(self, actions: Array, observations: Array) -> Array:
        """The actions as they were really played, given those that were chosen and the observations that followed."""
        return actions

    def learned_values(self) -> float:
        """The sum of the values that the players estimate, if any. It goes on changing for as long as they learn."""
        return 0.0

    def frames_of_run(self, count: int) -> list[Array]:
        """Up to `count` pictures of a finished run. By default they show the play that follows it."""
        return self.frames(0, count)

    def code_key(self) -> Hashable:
        """Differs whenever users' code among the players computes something else."""
        return None

    def get_state(self) -> dict[str, Array]:
        return {"rounds": np.array(self.rounds), **{name: a.copy() for name, a in self._arrays().items()}}

    def set_state(self, state: Mapping[str, Array]) -> None:
        arrays = self._arrays()
        for name, array in {**arrays, "rounds": np.array(0)}.items():
            given = np.asarray(state.get(name, math.nan))
            valid = ~np.isnan(given) if name in self._unbounded() else np.isfinite(given)
            if given.shape != array.shape or not valid.all():
                raise InputError(
                    f"the population's {name} must hold finite numbers in the shape {array.shape}"
                )
        self._check_state(state)
        for name, array in arrays.items():
            array[...] = state[name]
        self.rounds = int(state["rounds"])

    def _unbounded(self) -> set[str]:
        """Those of `_arrays` that may hold infinities."""
        return set()

    @abstractmethod
    def begin(self, observations: Array) -> None:
        """Takes every player's first observation of an episode."""

    @abstractmethod
    def act(self) -> Array:
        """Every player's next action."""

    @abstractmethod
    def learn(self, observations: Array, rewards: Array) -> None:
        """Takes what the round brought every player."""

    @abstractmethod
    def measures(self) -> dict[str, float]:
        """A few numbers on the players as they are now."""

    @abstractmethod
    def frames(self, steps: int, count: int) -> list[Array]:
        """About `count` pictures of play, for players that still have `steps` to learn for."""

    @abstractmethod
    def _advance(self, cooperation: Array) -> None: ...

    @abstractmethod
    def _arrays(self) -> dict[str, Array]:
        """The arrays that change with play. The rest follows from the settings and the seed."""

    @abstractmethod
    def _check_state(self, state: Mapping[str, Array]) -> None:
        """Refuses values that compiled code could not take."""


def read_only(copy: Array) -> Array:
    """Marks a copy of the players' state, so that a write to it raises an error and is not lost."""
    copy.flags.writeable = False
    return copy
