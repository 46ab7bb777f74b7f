"""A learner's draws from its policy, with the log probabilities that PPO's ratio needs."""

import numpy as np
import torch

from coop_envs.agents.coding import Outputs
from coop_envs.core.arrays import Array
from coop_envs.jit.activations import exp
from coop_envs.jit.kernels import kernel
from coop_training.ppo.networks.distributions import Gaussian


class Draws:
    """Samples from a policy's outputs step by step, and keeps the outputs and the draws."""

    def __init__(self, coding: Outputs) -> None:
        self._coding = coding
        self._bounds = np.cumsum([0, *(coding.choices or [coding.size])])
        self._steps: list[tuple[Array, ...]] = []

    def draw(self, outputs: Array, rng: np.random.Generator) -> Array:
        """Returns an action for each row of outputs."""
        outputs = np.ascontiguousarray(outputs, np.float32)
        if self._coding.continuous:
            self._steps.append((outputs, self._coding.sample(outputs, rng)))
        else:
            chances = rng.random((len(outputs), len(self._bounds) - 1))
            choices, log_p = _choose(outputs, self._bounds, chances)
            self._steps.append((outputs, choices if self._coding.choices else choices[:, 0], log_p))
        return self._coding.actions(self._steps[-1][1])

    def columns(self) -> list[Array]:
        """Returns the outputs, the draws and their log probabilities, each indexed [seat, step]."""
        columns = [np.stack(column, axis=1) for column in zip(*self._steps, strict=True)]
        if self._coding.continuous:
            outputs, draws = map(torch.from_numpy, columns)
            columns.append(Gaussian(outputs).log_prob(draws).numpy())
        return columns


@kernel
def _choose(logits: Array, bounds: Array, chances: Array) -> tuple[Array, Array]:
    """Chooses for each row and each part of its logits, by one uniform number. Also returns each row's log chance."""
    rows, parts = chances.shape
    weights = np.empty_like(logits)
    for row in range(rows):
        for part in range(parts):
            largest = logits[row, bounds[part]]
            for choice in range(bounds[part], bounds[part + 1]):
                largest = max(largest, logits[row, choice])
            for choice in range(bounds[part], bounds[part + 1]):
                weights[row, choice] = logits[row, choice] - largest
    flat = weights.reshape(-1)
    for index in range(len(flat)):
        flat[index] = exp(flat[index])
    choices = np.zeros((rows, parts), np.int64)
    log_p = np.zeros(rows, np.float32)
    for row in range(rows):
        for part in range(parts):
            total = 0.0
            for choice in range(bounds[part], bounds[part + 1]):
                total += weights[row, choice]
            threshold = chances[row, part] * total
            so_far = 0.0
            for choice in range(bounds[part], bounds[part + 1] - 1):
                so_far += weights[row, choice]
                choices[row, part] += so_far <= threshold
            log_p[row] += np.log(np.float32(weights[row, bounds[part] + choices[row, part]] / total))
    return choices, log_p
