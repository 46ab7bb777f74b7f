"""What the population tasks' run reports and animations share."""

from typing import Any

import numpy as np

from coop_envs.compiled import Array
from coop_envs.errors import InputError
from coop_envs.population import P, Simulation
from coop_envs.runs import Run
from coop_envs.settings import resolve_simulated

FRAMES = 120


def load_run(kind: type[P], run: Run) -> Simulation[P]:
    return Simulation.load(kind, run.folder)


def bin_means(series: Array, edges: Array) -> Array:
    return np.asarray(np.add.reduceat(series, edges[:-1]) / np.diff(edges))


def played_on(kind: type[P], subject: Run | str | None, given: dict[str, Any], seed: int) -> tuple[P, int]:
    """A run's players or new ones, and the steps that they still have to learn for."""
    if not isinstance(subject, Run):
        game, players, training = resolve_simulated(kind.task, given)
        return kind(game, players, seed), training.steps
    if given or seed:
        raise InputError(
            "a population goes on from its run's own settings and seed: leave out --set and --seed"
        )
    return load_run(kind, subject).population, 0
