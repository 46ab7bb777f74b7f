"""The methods that a run's settings ask for, applied together."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from coop_envs import user_code
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game import checks
from coop_envs.learning import methods
from coop_envs.learning.method import Batch, Method
from coop_envs.learning.settings import PPOTraining


class RunMethods:
    """One run's methods. Each sees the game's rewards and PPO's advantages, and their changes add up.

    `lowest_reward` is that of random play, from which social value orientation measures its angles.
    """

    def __init__(self, training: PPOTraining, lowest_reward: float = 0) -> None:
        self._methods: dict[str, Method] = {}
        for switch, kind in methods.BUILT_IN.items():
            if any(getattr(training, name) for name in switch):
                settings = {name: getattr(training, name) for name in kind.__annotations__}
                self._methods[switch[0]] = kind(**settings)
        if orientation := self._methods.get("svo_weight"):
            orientation.lowest_reward = lowest_reward  # type: ignore[attr-defined]
        for name, short_form in (("reward_fn", _rewards_by), ("advantage_fn", _advantages_by)):
            if (given := getattr(training, name)) is not None:
                function = user_code.load(given) if isinstance(given, str) else given
                if not callable(function):
                    raise InputError(f"{name} must be a function, not {type(function).__name__}")
                self._methods[name] = short_form(function)

    def _overriding(self, hook: str) -> dict[str, Method]:
        default = getattr(Method, hook)
        return {
            name: each for name, each in self._methods.items() if getattr(type(each), hook) is not default
        }

    @property
    def change_rewards(self) -> bool:
        return bool(self._overriding("rewards"))

    @property
    def change_advantages(self) -> bool:
        return bool(self._overriding("advantages"))

    def rewards(self, batch: Batch) -> Array:
        """Returns the rewards to learn from."""
        methods = self._overriding("rewards").items()
        changed = {name: each.rewards(replace(batch, rewards=batch.rewards.copy())) for name, each in methods}
        return _added_up(batch.rewards, changed)

    def advantages(self, batch: Batch, advantages: Array) -> Array:
        """Returns the advantages for PPO to follow."""
        methods = self._overriding("advantages").items()
        return _added_up(
            advantages, {name: each.advantages(batch, advantages.copy()) for name, each in methods}
        )

    def get_state(self) -> dict[str, dict[str, Any]]:
        return copy.deepcopy({name: vars(method) for name, method in self._methods.items()})

    def set_state(self, state: dict[str, dict[str, Any]]) -> None:
        for name in state.keys() & self._methods.keys():
            vars(self._methods[name]).update(copy.deepcopy(state[name]))


def _rewards_by(function: Callable[[Array], Array]) -> Method:
    class RewardFunction(Method):
        def rewards(self, batch: Batch) -> Array:
            return function(batch.rewards)

    return RewardFunction()


def _advantages_by(function: Callable[[Array], Array]) -> Method:
    class AdvantageFunction(Method):
        def advantages(self, batch: Batch, advantages: Array) -> Array:
            return function(advantages)

    return AdvantageFunction()


def _added_up(values: Array, results: dict[str, Any]) -> Array:
    """Checks what each method has made of the values, and adds up their changes."""
    none_ended = np.zeros(len(values), bool)
    first, *more = [
        checks.numbers(f"{name} gave values", result, values.shape, none_ended).astype(float)
        for name, result in results.items()
    ] or [values]
    return np.asarray(first + sum(changed - values for changed in more))
