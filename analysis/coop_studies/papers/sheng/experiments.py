"""The runs behind Sheng et al.'s figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.lattice_pd import Lattice
from coop_envs.lattice_pd.simulation import CHEQUERBOARD
from coop_envs.running.recipes import resolve
from coop_studies.work.simulations import moves, outcome_job
from coop_studies.work.workers import Job, JobStore, Result

TASK = "lattice-pd"
FIXED_SHARES = ("structural", "probabilistic")
PAPERS_SHARES = (0.25, 0.5, 0.75)
"""These are probably the shares of Tit-for-Tat players in the paper's Figs. 1a and 2a."""
FEW_LEARNERS = (1, 2, 5, 10)
MEASURES = ("tft_share", *(f"cooperation_{kind}" for kind in ("q", "tft", "q_q", "q_tft", "tft_tft")))
SERIES_POINTS, LATE_SAMPLES = 2000, 100


@dataclass(frozen=True)
class Scale:
    """The lattice's side, the steps and the seeds of the main runs, of the phase diagrams and of pure Tit-for-Tat."""

    size: int = 30
    steps: int = 10**6
    seeds: int = 5
    phase_size: int = 16
    phase_steps: int = 400_000
    phase_points: int = 9
    phase_seeds: int = 3
    shares: tuple[float, ...] = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9)
    tft_seeds: int = 400
    tft_steps: int = 1000
    """Pure Tit-for-Tat drifts to all or nothing on a finite lattice, so it gets many short runs."""

    @property
    def has_papers_shares(self) -> bool:
        return {*PAPERS_SHARES} <= {*self.shares}


DEFAULT = Scale()
# The phase diagrams' side is odd, so that no chequerboard fits.
FULL = Scale(size=100, phase_size=17, shares=(0.0, 0.1, 0.25, 0.3, 0.5, 0.75, 0.9))


def sample_times(steps: int) -> Array:
    """Returns the steps at which a run is sampled: evenly on a logarithmic axis, and densely in the last fifth."""
    early = np.round(10 ** np.arange(0, np.log10(steps * 0.8), 0.1))
    late = np.linspace(steps * 0.8, steps, LATE_SAMPLES + 1)[1:]
    return np.unique(np.concatenate([early, late]).astype(int))


def _lattice(seed: int, settings: dict[str, Any]) -> Lattice:
    game, players, _ = resolve(TASK, settings)
    return Lattice(game, players, seed)


def _mean(rows: Array) -> Array:
    """Returns the mean of the rows, or NaN if there are none, as for the tables of pure Tit-for-Tat."""
    return np.asarray(rows.mean(axis=0)) if len(rows) else np.full(rows.shape[1:], np.nan)


def _sample(lattice: Lattice) -> dict[str, Any]:
    """Measures the lattice as it stands. A gap is a learner's Q(C) - Q(D) in one of the ten states."""
    learners, measures = lattice.learners, lattice.measures()
    gaps = np.diff(lattice.q_tables[learners])[..., 0]
    tft_neighbours = lattice.count_neighbours(lattice.tft)[learners]
    return {
        **{name: measures.get(name, np.nan) for name in MEASURES},
        "gaps": _mean(gaps),
        "prefer_cooperation": _mean(gaps > 0),
        "gaps_by_tft_neighbours": [_mean(gaps[tft_neighbours == count]) for count in range(5)],
        "occupancy": np.bincount(lattice.arrays.observations, minlength=10) / lattice.size,
    }


def _picture(lattice: Lattice) -> Array:
    """Returns a code for each site, indexed [row, column]: its action, plus 2 if it plays Tit-for-Tat."""
    return np.asarray(lattice.actions + 2 * lattice.tft, np.uint8).reshape(lattice.game.size or 0, -1)


def watch(seed: int, settings: dict[str, Any]) -> Result:
    """Plays one run. Returns its samples at `sample_times`, its cooperation in bins, and its last gaps and picture."""
    lattice, samples, stretches = _lattice(seed, settings), [], []
    for stride in np.diff(sample_times(settings["steps"]), prepend=0):
        stretches.append(lattice.advance(stride))
        samples.append({"cooperation": stretches[-1].mean(), **_sample(lattice)})
    series = np.concatenate(stretches)
    return {
        **{name: np.array([sample[name] for sample in samples]) for name in samples[0]},
        "series": series.reshape(min(SERIES_POINTS, len(series)), -1).mean(axis=1),
        "last_gaps": np.diff(lattice.q_tables[lattice.learners])[..., 0].astype(np.float32),
        "picture": _picture(lattice),
    }


def drift(seed: int, seeds: int, settings: dict[str, Any]) -> Result:
    """Plays many short runs of pure Tit-for-Tat. Returns their cooperation at each step, and some last pictures."""
    lattices = [_lattice(seed + offset, settings) for offset in range(seeds)]
    series = np.array([lattice.advance(settings["steps"]) for lattice in lattices], np.float32)
    return {"series": series, "picture": np.array([_picture(lattice) for lattice in lattices[:20]])}


def dip(seed: int, settings: dict[str, Any]) -> Result:
    """Plays a run twice, and returns pictures before, at and after the deepest dip in its second half."""
    steps = settings["steps"]
    width = max(steps // SERIES_POINTS, 1)
    series = _lattice(seed, settings).advance(steps).reshape(-1, width).mean(axis=1)
    half, reach = len(series) // 2, len(series) // 40
    lowest = half + int(series[half:-reach].argmin())
    before = lowest - reach + int(series[lowest - reach : lowest].argmax())
    after = lowest + 1 + int(series[lowest + 1 : lowest + reach + 1].argmax())
    times, lattice, pictures = (np.array([before, lowest, after]) + 1) * width, _lattice(seed, settings), []
    for time in times:
        lattice.advance(time - lattice.steps)
        pictures.append(_picture(lattice))
    return {"times": times, "pictures": np.array(pictures)}


class Experiments:
    """The jobs of one study, and their results as arrays that are indexed by seed first.

    A `share` is that of the Tit-for-Tat players, and a `name` is a key of what `watch` returns.
    """

    def __init__(self, scale: Scale, seed: int, store: JobStore) -> None:
        self.scale, self.seed, self._store = scale, seed, store
        self.times = sample_times(scale.steps)
        self.phase_shares = np.linspace(0.1, 0.9, scale.phase_points).round(3).tolist()
        self.phase_bs = np.linspace(0, 0.4, scale.phase_points).round(3).tolist()
        pure = self._settings(tft_share=1.0, steps=scale.tft_steps)
        drift_cost = scale.tft_seeds * moves(TASK, pure)
        self._drift = Job(drift, {"seed": seed, "seeds": scale.tft_seeds, "settings": pure}, drift_cost)
        mixed = self._settings(mixing="probabilistic", tft_share=0.5)
        self._dip = Job(dip, {"seed": seed, "settings": mixed}, 2 * moves(TASK, mixed))

    def jobs(self) -> list[Job]:
        jobs = [self._drift, self._dip, *self._watches("adaptive", 0.5)]
        for mixing in FIXED_SHARES:
            jobs += [job for share in self.scale.shares for job in self._watches(mixing, share)]
            jobs += [job for row in (*self._catalysis(mixing), *self._phase(mixing)) for job in row]
        return jobs

    def watched(self, mixing: str, share: float, name: str) -> Array:
        """Returns one of the results of `watch` for each seed."""
        return np.array([self._store[job][name] for job in self._watches(mixing, share)])

    def late(self, mixing: str, share: float, name: str = "cooperation") -> Array:
        """Returns each seed's mean of a sampled measure over the last fifth of the run."""
        return np.asarray(self.watched(mixing, share, name)[:, -LATE_SAMPLES:].mean(axis=1))

    def by_share(self, mixing: str, name: str = "cooperation") -> Array:
        """Returns the late mean of a measure, indexed [seed, share]."""
        return np.stack([self.late(mixing, share, name) for share in self.scale.shares], axis=1)

    def last_gaps(self, mixing: str, share: float) -> list[Array]:
        return [self._store[job]["last_gaps"] for job in self._watches(mixing, share)]

    def pure_tft(self, name: str) -> Array:
        return self._store[self._drift][name]

    def dip(self) -> Result:
        return self._store[self._dip]

    def catalysis(self, mixing: str, measure: str = "cooperation") -> Array:
        """Returns a measure of the runs' summaries with each number of FEW_LEARNERS, indexed [seed, number]."""
        return self._outcomes(self._catalysis(mixing), measure)

    def phase(self, mixing: str, measure: str = "cooperation") -> Array:
        """Returns a measure of the summaries of the phase diagram's runs, indexed [seed, b, share]."""
        outcomes = self._outcomes(self._phase(mixing), measure)
        return outcomes.reshape(-1, len(self.phase_bs), len(self.phase_shares))

    def chequered_shares(self, mixing: str) -> Array:
        """Returns whether each run of `by_share` ended as a chequerboard."""
        pictures = [self.watched(mixing, share, "picture") for share in self.scale.shares]
        actions = np.stack(pictures, axis=1) % 2
        unlike = [(actions != np.roll(actions, 1, axis)).mean(axis=(2, 3)) for axis in (2, 3)]
        return np.asarray(np.mean(unlike, axis=0) > CHEQUERBOARD.threshold)

    def _outcomes(self, rows: list[list[Job]], measure: str) -> Array:
        """Returns a measure from each job's summary, or NaN where an earlier release did not store it."""
        return np.array([[self._store[job].get(measure, np.nan) for job in row] for row in rows])

    def _settings(self, **settings: Any) -> dict[str, Any]:
        return {"size": self.scale.size, "steps": self.scale.steps, **settings}

    def _seeds(self, count: int) -> range:
        return range(self.seed, self.seed + count)

    def _watches(self, mixing: str, share: float) -> list[Job]:
        """Returns a `watch` job for each seed."""
        # With no Tit-for-Tat, the two mixings are one model.
        settings = self._settings(mixing=mixing if share else "structural", tft_share=float(share))
        cost = moves(TASK, settings)
        seeds = self._seeds(self.scale.seeds)
        return [Job(watch, {"seed": seed, "settings": settings}, cost) for seed in seeds]

    def _catalysis(self, mixing: str) -> list[list[Job]]:
        """Returns the jobs with very few Q-learners among Tit-for-Tat players, indexed [seed][number of them]."""

        def settings(few: int) -> dict[str, Any]:
            share = {"tft_share": 1 - few / self.scale.size**2}
            return self._settings(mixing=mixing, **({"q_learners": few} if mixing == "structural" else share))

        seeds = self._seeds(self.scale.seeds)
        return [[outcome_job(TASK, seed, settings(few)) for few in FEW_LEARNERS] for seed in seeds]

    def _phase(self, mixing: str) -> list[list[Job]]:
        """Returns the jobs of the phase diagram, indexed [seed][pair of b and share]."""
        base = {"size": self.scale.phase_size, "steps": self.scale.phase_steps, "mixing": mixing}
        points = [{**base, "b": b, "tft_share": share} for b in self.phase_bs for share in self.phase_shares]
        seeds = self._seeds(self.scale.phase_seeds)
        return [[outcome_job(TASK, seed, point) for point in points] for seed in seeds]
