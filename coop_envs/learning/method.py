"""The interface through which a method, ours or a user's, changes what PPO learns from."""

import copy
import numbers
import re
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.game.batched_game import Spaces
from coop_envs.learning.batch import Batch as Batch
from coop_envs.learning.batch import Minibatch
from coop_envs.learning.method_settings import settings_class

HOOKS = ("rewards", "advantages", "loss", "learn")
"""The functions that PPO calls in each iteration, in their order."""


class Method:
    """A change to what PPO learns from. Give a subclass as the setting `method`, and override any of its hooks.

    Each annotated attribute is a setting like any other. Each run makes its own instance, and its checkpoints save
    all the attributes.

    Args:
        settings: The values that differ from the class's defaults. Only a test needs to make an instance itself.

    Example:
        >>> class Fading(Method):
        ...     fade: int = 20
        ...
        ...     def rewards(self, batch):
        ...         weight = max(0.0, 1 - batch.iteration / self.fade)
        ...         return (1 - weight) * batch.rewards + weight * batch.rewards.mean(-1, keepdims=True)
        >>> Fading(fade=40).rewards(Batch.of(np.array([[[4.0, 0.0]]])))
        array([[[2., 2.]]])
    """

    game: Any
    """The settings of the run's game."""
    spaces: Spaces
    """The number of `seats`, and one seat's `observation` and `action` spaces."""
    learning_seats: list[int]
    """The seats whose agents learn. In a scenario, its background takes the others."""
    lowest_reward: float = 0.0
    """The lowest reward in a few episodes of random play."""
    rng: np.random.Generator
    """A NumPy random generator, seeded from the run's seed."""

    def __init__(self, **settings: Any) -> None:
        kind = type(self)
        # A list or an array in the class would otherwise carry one run's state into the next.
        for name in (name for name in dir(kind) if not name.startswith("__")):
            if isinstance(value := getattr(kind, name), list | dict | set | np.ndarray | np.random.Generator):
                setattr(self, name, copy.deepcopy(value))
        vars(self).update(copy.deepcopy(dict(settings_class(kind)(**settings))))
        self.rng = np.random.default_rng(0)
        self._last_sums: dict[str, Array] = {}
        self._logged: dict[str, list[float]] = {}
        self._taken_columns: frozenset[str] = frozenset()

    def setup(self) -> None:
        """Makes the method's state, such as arrays, torch modules and optimisers, before the first iteration."""

    def rewards(self, batch: Batch) -> Array:
        """Returns the rewards to learn from, in the shape of `batch.rewards`."""
        return batch.rewards

    def advantages(self, batch: Batch, advantages: Array) -> Array:
        """Returns the advantages for PPO to learn from, in the shape of `advantages`."""
        return advantages

    def loss(self, minibatch: Minibatch) -> Any:
        """Returns a torch scalar that is added to PPO's loss of one network on one minibatch."""
        return 0

    def learn(self, batch: Batch) -> None:
        """Updates the method's own state, after the agents have learned from this batch."""

    def log(self, name: str, value: float) -> None:
        """Writes a number to the column `name` of `metrics.csv`. Several in one iteration are averaged."""
        # These are no InputErrors, so that the message gets the file and line of the call.
        if not (isinstance(name, str) and re.fullmatch(r"[^\W\d_][\w/]*", name)):
            raise ValueError(f"a logged name is a letter and then letters, digits, _ and /, unlike {name!r}")
        if name in self._taken_columns or re.match(r"agent_\d+/", name):
            raise ValueError(f"the run logs {name} itself. Log yours under another name")
        number: Any = value
        if getattr(number, "shape", None) == ():
            number = number.item()
        if not isinstance(number, numbers.Real):
            found = (
                f"an array of shape {tuple(number.shape)}" if hasattr(number, "shape") else repr(number)[:60]
            )
            raise TypeError(f"the logged {name} must be one number, not {found}")
        self._logged.setdefault(name, []).append(float(number))

    def running_sums(self, batch: Batch, values: Array, decay: float, name: str = "") -> Array:
        """Returns `sum = decay * sum + value` at each step of each episode, also across fragments.

        Call it once in each iteration for each `name`.
        """
        last = self._last_sums.get(name, ())
        before = np.where(batch.first_steps[:, None] > 0, last, 0) if len(last) == len(values) else 0
        sums = running_sums(values, decay, before)
        self._last_sums[name] = sums[:, -1]
        return sums


def running_sums(values: Array, decay: float, before: Array | float = 0) -> Array:
    """Returns running sums along the steps of an array [episode, step, seat], which shrink by `decay` at each step."""
    sums = np.array(values, float)
    for step in range(sums.shape[1] if decay else 0):
        sums[:, step] += decay * (sums[:, step - 1] if step else before)
    return sums
