"""Online learning as an RLlib algorithm: the runner learns as it plays, and the learner only keeps the tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.population.population import Population
from coop_envs.running.simulation import Simulation
from coop_training.base import sampling
from coop_training.base.algorithm import TaskAlgorithm
from coop_training.base.learner import TaskLearner

MODULE = "population"
MOVES_PER_ITERATION = 10**8
"""The limit on an iteration's moves, so that a large population still reports and checkpoints often."""


class KeepingLearner(TaskLearner):
    """A learner that only keeps the population's tables, because RLlib's checkpoints take their modules from it."""

    def configure_optimizers(self) -> None:
        """Makes no optimiser, because a population has no gradients."""

    def compute_loss_for_module(self, **kwargs: Any) -> Any:
        raise TypeError("a population learns on its runner, and has no loss")


class Series:
    """The share of cooperation in every step of a run. Growing, saving and restoring it make no second copy."""

    BLOCK = 2**22
    """The steps in one block of a checkpoint. Memory of this size goes back to the system when it is freed."""

    def __init__(self, capacity: int, blocks: Sequence[Array] = ()) -> None:
        self._length = sum(map(len, blocks))
        self._buffer = np.empty(max(capacity, self._length))  # it takes memory only as it is filled
        self._restored = list(blocks)

    @property
    def values(self) -> Array:
        # Copied at the first use, when the checkpoint's state is gone and each block can be freed in turn.
        end = self._length
        while self._restored:
            block = self._restored.pop()
            self._buffer[end - len(block) : end] = block
            end -= len(block)
        return self._buffer[: self._length]

    def blocks(self) -> list[Array]:
        """Returns the values as views of at most `BLOCK` steps each, for a checkpoint."""
        return np.split(self.values, range(self.BLOCK, self._length, self.BLOCK))

    def extend(self, new_values: Array) -> None:
        values = self.values
        end = self._length + len(new_values)
        if end > len(self._buffer):  # a user's own loop may train past the end
            self._buffer = np.empty(2 * end)
            self._buffer[: self._length] = values
        self._buffer[self._length : end] = new_values
        self._length = end


class PopulationAlgorithm(TaskAlgorithm):
    """Lets a population play and learn for some steps in each iteration."""

    def setup(self, config: Any) -> None:
        self._series = Series(config.steps)
        super().setup(config)

    @property
    def population(self) -> Population:
        population: Population = self.env_runner.module[MODULE].population
        return population

    @property
    def simulation(self) -> Simulation[Any]:
        """The run so far, in the form that `simulate` returns."""
        return Simulation(self._series.values, self.population, [])

    @property
    def progress(self) -> float:
        return float(self.population.steps / self.config.steps)

    def training_step(self) -> None:
        play = self._advance if self.config.runner == "batched" else self._play_episode
        (cooperation,) = self.on_runners(play)
        self._series.extend(cooperation)
        self.learner_group.set_weights({MODULE: self.population.get_state()})
        row = {"iteration": len(self.history) + 1, "step": self.population.steps}
        self.history.append({**row, "cooperation": float(cooperation.mean()), **self.population.measures()})

    def _advance(self, runner: Any) -> Array:
        """Runs the population's compiled loop for one iteration, and returns the cooperation in each step."""
        population = self.population
        affordable = max(MOVES_PER_ITERATION // population.moves_per_step, 1)
        steps = self.config.steps_per_iteration or min(affordable, population.most_steps_per_iteration)
        steps -= population.steps % steps  # after an extension, back in step with an unbroken run
        steps_left = self.config.steps - population.steps
        cooperation = population.advance(min(steps, steps_left) if steps_left > 0 else steps)
        sampling.log_sampled(runner, len(cooperation) * population.game.rounds_per_step, episodes=0)
        return cooperation

    def _play_episode(self, runner: Any) -> Array:
        """Plays one episode on RLlib's stock runner, and returns the cooperation in each step."""
        # The first episode is the one that `simulate` plays from the same seed.
        seed = self.config.seed
        if iteration := len(self.history):
            seed = sampling.draw_seed(sampling.stream(seed, sampling.Purpose.SAMPLING, iteration))
        (episode,) = sampling.sample_episodes(runner, 1, seed)
        by_seat = [sampling.accounts(seat)[1:] for seat in sampling.seats_of(episode)]
        chosen = np.array([[step.action for step in steps] for steps in by_seat], float)
        observations = np.array([[step.observation for step in steps] for steps in by_seat])
        actions = self.population.played(chosen, observations)
        return np.asarray(actions.mean(axis=0).reshape(-1, self.population.game.rounds_per_step).mean(axis=1))

    def forget(self) -> None:
        del self._series

    def export_agents(self, folder: Path) -> None:
        self.simulation.save(folder / "population.safetensors")

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {**super().get_state(*args, **kwargs), "cooperation": self._series.blocks()}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if "cooperation" in state:
            stored = state["cooperation"]  # the first release's checkpoints have one array
            self._series = Series(self.config.steps, stored if isinstance(stored, list) else [stored])
