"""A run of a population outside RLlib, and the file that holds it."""

import json
import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np

from coop_envs import user_code
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_tensors, write_tensors
from coop_envs.core.settings import MAX_STEPS, check_count
from coop_envs.population.population import Population
from coop_envs.population.settings import RLLIB_ONLY, without_rllib
from coop_envs.running.recipes import TaskSettings, opened, resolve
from coop_envs.tasks.registry import TaskLike

LOG = logging.getLogger(__name__)
P = TypeVar("P", bound=Population)


def resolve_simulated(task: TaskLike, values: Mapping[str, Any], recipe: str | None = None) -> TaskSettings:
    """Returns the checked settings of a population that runs outside RLlib. Refuses those for RLlib only."""
    if rllib_settings := [name for name in RLLIB_ONLY if name in values]:
        raise InputError(
            f"{rllib_settings[0]} applies under RLlib alone. A simulation is one unbroken run of `steps`"
        )
    return resolve(task, values, recipe)


@dataclass(frozen=True)
class Simulation(Generic[P]):
    """A finished run of a population, as `simulate` and `load` return it."""

    cooperation: Array
    """The players' mean action in each step."""
    population: P
    """The players at the end."""
    measures: list[dict[str, float]]
    """A row of the population's measures for every `record_every` steps, or none if that was not given."""

    @property
    def final_cooperation(self) -> float:
        """The mean cooperation late in the run: in its last fifth on the lattice, and its last tenth in groups."""
        late_steps = math.ceil(len(self.cooperation) * self.population.late_share)
        return float(self.cooperation[-late_steps:].mean())

    @property
    def absorbed_at(self) -> int | None:
        """The step after which nothing could change any more, or None if the run was not absorbed."""
        return self.population.absorbed_at

    def summary(self) -> dict[str, float]:
        """Returns the late cooperation, any `absorbed_at`, and as `last_NAME` each measure after the last step."""
        measures = {f"last_{name}": value for name, value in self.population.measures().items()}
        absorbed = {} if self.absorbed_at is None else {"absorbed_at": self.absorbed_at}
        return {"cooperation": self.final_cooperation, **absorbed, **measures}

    def save(self, path: str | Path) -> None:
        """Writes the run to the safetensors file at `path`, which the task's `load` opens."""
        population = self.population
        settings = user_code.as_named(without_rllib(population.game.as_json() | population.players.as_json()))
        notes = {"task": population.task, "seed": population.seed, "settings": json.dumps(settings)}
        tensors = {"cooperation": self.cooperation, **population.get_state()}
        if self.measures:
            names = list({name: None for row in self.measures for name in row})
            notes["measures"] = json.dumps(names)
            rows = [[row.get(name, np.nan) for name in names] for row in self.measures]
            tensors["measures"] = np.array(rows, float)
        write_tensors(Path(path), tensors, notes)

    @classmethod
    def load(cls, population_class: type[P], path: str | Path, named: Iterable[str] = ()) -> Self:
        """Reads a run's folder or a saved file. Of the code that it names, only what is `named` again can run."""
        path = Path(path, "agents", "population.safetensors") if Path(path).is_dir() else Path(path)
        tensors, notes = read_tensors(path)
        if notes.get("task") != population_class.task or not {"settings", "seed", "cooperation"} <= {
            *notes,
            *tensors,
        }:
            raise InputError(f"{path} does not hold a {population_class.task} population")
        settings = user_code.name_again(opened(population_class.task, json.loads(notes["settings"])), named)
        game, players, _ = resolve(population_class.task, settings)
        population = population_class(game, players, int(notes["seed"]))
        population.set_state(tensors)
        names = json.loads(notes.get("measures", "[]"))
        measures = [_measures_row(names, values) for values in tensors.get("measures", ())]
        return cls(tensors["cooperation"], population, measures)


def _measures_row(names: list[str], values: Array) -> dict[str, float]:
    """Returns a stored row of measures by name. NaN stands for a measure that the row did not have."""
    pairs = zip(names, values.tolist(), strict=True)
    return {name: int(value) if name == "step" else value for name, value in pairs if not math.isnan(value)}


def simulate(
    population_class: type[P], seed: int, record_every: int | None, settings: Mapping[str, Any]
) -> Simulation[P]:
    """Plays a new population for its `steps`, and measures it every `record_every` steps, if that is given."""
    game, players, training = resolve_simulated(population_class.task, settings)
    every = None if record_every is None else check_count("record_every", record_every, 1, MAX_STEPS)
    population_class.check_code(players)
    population = population_class(game, players, seed)
    for warning in population_class.idle_settings(players):
        LOG.warning(warning)
    if every is None:
        return Simulation(population.advance(training.steps), population, [])
    cooperation = np.empty(training.steps)
    return Simulation(cooperation, population, population.advance_measuring(cooperation, every))
