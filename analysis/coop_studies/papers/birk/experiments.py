"""The runs behind Birk's figures, for each of three variants of his algorithm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.settings import MAX_SEED
from coop_envs.group_pd import Society
from coop_envs.group_pd.settings import RECIPES
from coop_envs.running.recipes import resolve
from coop_studies.work.simulations import moves, outcome_job
from coop_studies.work.workers import Job, JobStore, Result

TASK = "group-pd"
NON_ALTRUIST_SHARES = (0.1, 0.25, 0.5)
SHARPNESSES = ("1", "2", "3", "4", "5", "7", "10", "inf")
GROUP_SIZES = (2, 4, 5, 10, 20, 25, 50)
MAP_POINTS = [{"group_size": size, "sharpness": value} for size in GROUP_SIZES for value in SHARPNESSES]
SAMPLES = 100

ALTERNATIVES: dict[str, tuple[Any, ...]] = {
    "q": (0.05, 0.5, 0.9),
    "snob_step": (0.02, 0.05, 0.2),
    "hide_step": (0.02, 0.2),
    "short_change": (0.02, 0.2),
    "short_change_rate": (0.001, 0.1),
    "cheat_rate": (0.001, 0.1),
    "challenge_level": (0.25, 1.0),
    "fixed_level": (0.25, 1.0),
    "start_level": (0.1, 0.5),
    "first_preference": (1.0, 25.0),
    "challenge_rule": ("prose",),
    "carry_over": (True,),
    "decay_all": (True,),
}
"""These are other values of each fitted constant, and other readings of the paper."""
CHANGES = [(name, value) for name, values in ALTERNATIVES.items() for value in values]


@dataclass(frozen=True)
class Variant:
    """A version of Birk's algorithm. `name` heads its columns, `label` marks its claims, and `title` its panels."""

    name: str
    label: str
    title: str
    settings: dict[str, Any]
    seed_offset: int = 0


PRODUCT_SETTINGS = {"sharpness": "1", **RECIPES["product"]}
VARIANTS = (
    Variant("plain", "sharpness 1", "Plain wheel (the paper's)", {"sharpness": "1"}),
    Variant("sharp", "sharpness inf", "Sharp wheel (always the favourite)", {"sharpness": "inf"}),
    # It was found after seeing results, so it is judged on seeds of its own.
    Variant("product", "product reading", "Product reading, plain wheel", PRODUCT_SETTINGS, 100_000),
)


@dataclass(frozen=True)
class Scale:
    """The size of the study: the `runs` behind each curve, and the seeds for each setting of the map."""

    runs: int
    map_seeds: int
    steps: int = 10_000


DEFAULT, FULL = Scale(runs=40, map_seeds=5), Scale(runs=500, map_seeds=20)


def watch(seed: int, settings: dict[str, Any]) -> Result:
    """Plays one run. Returns its cooperation at each step, and samples of the share that prefers each strategy."""
    game, players, training = resolve(TASK, settings)
    society, levels = Society(game, players, seed), []
    favourites = [society.favourite_shares()]
    for _ in range(SAMPLES):
        levels.append(society.advance(training.steps // SAMPLES))
        favourites.append(society.favourite_shares())
    cooperation = np.concatenate(levels).astype(np.float32)
    return {"cooperation": cooperation, "favourites": np.array(favourites, np.float32)}


class Experiments:
    """The jobs for one variant, and their results as arrays that are indexed by seed first.

    A `share` is that of the agents who start as non-altruists.
    """

    def __init__(self, variant: Variant, scale: Scale, seed: int, store: JobStore) -> None:
        self.variant = variant
        self.scale = scale
        self._seed = seed + variant.seed_offset
        self._store = store
        self._changed_points = [{**variant.settings, name: value} for name, value in CHANGES]
        self.times = np.linspace(0, scale.steps, SAMPLES + 1)

    def jobs(self) -> list[Job]:
        jobs = [job for share in (0.0, *NON_ALTRUIST_SHARES) for job in self._watches(share)]
        points = [] if self.variant.name == "product" else [*MAP_POINTS, *self._changed_points]
        return jobs + [job for settings in points for job in self._outcomes(settings)]

    def cooperation(self, share: float = 0.0) -> Array:
        """Returns the level of cooperation, indexed [seed, time step]."""
        return np.array([self._store[job]["cooperation"] for job in self._watches(share)])

    def favourites(self, share: float = 0.0) -> Array:
        """Returns the share of agents who prefer each strategy most, indexed [seed, time, strategy]."""
        return np.array([self._store[job]["favourites"] for job in self._watches(share)])

    def cooperation_map(self) -> Array:
        """Returns the late cooperation, indexed [seed, group size, sharpness]."""
        return self._late(MAP_POINTS).reshape(-1, len(GROUP_SIZES), len(SHARPNESSES))

    def sensitivity(self) -> Array:
        """Returns the late cooperation with each of the CHANGES, indexed [seed, change]."""
        return self._late(self._changed_points)

    def _late(self, points: list[dict[str, Any]]) -> Array:
        """Returns the late cooperation with each of these settings, indexed [seed, setting]."""
        outcomes = [[self._store[job]["cooperation"] for job in self._outcomes(point)] for point in points]
        return np.array(outcomes).T

    def _watches(self, share: float) -> list[Job]:
        """Returns a `watch` job for each seed."""
        settings = {"steps": self.scale.steps, **self.variant.settings, "non_altruist_share": share}
        cost = moves(TASK, settings)
        seeds = self._seeds(self.scale.runs)
        return [Job(watch, {"seed": seed, "settings": settings}, cost) for seed in seeds]

    def _seeds(self, count: int) -> list[int]:
        return [(self._seed + index) % (MAX_SEED + 1) for index in range(count)]

    def _outcomes(self, settings: dict[str, Any]) -> list[Job]:
        """Returns a job for each seed, which keeps only the outcome of a run with these settings."""
        seeds = self._seeds(self.scale.map_seeds)
        return [outcome_job(TASK, seed, {"steps": self.scale.steps, **settings}) for seed in seeds]


def late(values: Array) -> Array:
    """Returns the mean of `values[seed, time, ...]` over the last tenth of the time."""
    return np.asarray(values[:, -(values.shape[1] // 10) :].mean(axis=1))
