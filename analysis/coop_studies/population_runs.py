"""What the population tasks' run reports and animations share."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from coop_envs.compiled import Array
from coop_envs.errors import InputError
from coop_envs.population import Population, Simulation
from coop_envs.runs import Run
from coop_envs.settings import resolve_simulated

P = TypeVar("P", bound=Population)
FRAMES = 120


def load_run(kind: type[P], run: Run) -> Simulation[P]:
    return Simulation.load(kind, run.folder / "agents" / "population.safetensors")


def bin_means(series: Array, edges: Array) -> Array:
    return np.asarray(np.add.reduceat(series, edges[:-1]) / np.diff(edges))


def animate(
    kind: type[P],
    subject: Run | str | None,
    given: dict[str, Any],
    seed: int,
    draw: Callable[[P], Array],
    steps: int,
) -> list[Array]:
    """A run's players go on step by step. New players are shown as they learn, over `steps` unless given."""
    if isinstance(subject, Run):
        if given or seed:
            raise InputError(
                "a population goes on from its run's own settings and seed: leave out --set and --seed"
            )
        population, strides = load_run(kind, subject).population, np.ones(FRAMES, int)
    else:
        game, players, training = resolve_simulated(kind.task, {"steps": steps, **given})
        population = kind(game, players, seed)
        strides = np.diff(np.unique(np.linspace(0, training.steps, FRAMES + 1).astype(int)))
    frames = []
    for stride in strides:
        population.advance(stride)
        frames.append(draw(population))
    return frames
