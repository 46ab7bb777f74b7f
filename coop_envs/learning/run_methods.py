"""The methods that a run's settings ask for, applied together."""

import contextlib
import copy
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from coop_envs import user_code
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game import checks
from coop_envs.learning import methods
from coop_envs.learning.batch import Batch, Minibatch
from coop_envs.learning.method import Method
from coop_envs.learning.method_checks import has_hook, place_of
from coop_envs.learning.method_settings import setting_types
from coop_envs.learning.plan import Plan
from coop_envs.learning.settings import PPOTraining
from coop_envs.user_code.attributes import dump_attributes, load_attributes

USERS = "method"
"""The name under which the user's own method is kept, beside the built-in ones and the short forms."""
_COLUMNS = (
    *("iteration", "stage", "env_steps", "return", "steps", "lr", "seed"),
    # Each row of metrics is also part of RLlib's result, which has these entries.
    *("done", "config", "training_iteration", "env_runners", "learners", "evaluation", "timers", "date"),
    *("timestamp", "time_total_s", "time_this_iter_s", "num_env_steps_sampled_lifetime"),
)


class RunMethods:
    """One run's methods. Each sees the game's rewards and PPO's advantages, and their changes add up.

    `lowest_reward` is that of random play, from which social value orientation measures its angles.
    A user's method also needs `start`.
    """

    def __init__(self, training: PPOTraining, lowest_reward: float = 0) -> None:
        kinds = {
            switch[0]: kind
            for switch, kind in methods.BUILT_IN.items()
            if any(getattr(training, name) for name in switch)
        }
        if users_class := training.method_class:
            kinds[USERS] = users_class
        elif training.method is not None:
            user_code.load(training.method)  # which says why it cannot be loaded
        self._methods = {
            name: kind(**{setting: getattr(training, setting) for setting in setting_types(kind)})
            for name, kind in kinds.items()
        }
        for name, short_form in (("reward_fn", _rewards_by), ("advantage_fn", _advantages_by)):
            if (given := getattr(training, name)) is not None:
                function = user_code.load(given) if isinstance(given, str) else given
                if not callable(function):
                    raise InputError(f"{name} must be a function, not {type(function).__name__}")
                self._methods[name] = short_form(function)
        self._training = training
        self.live: dict[str, Any] = {}
        """The learner's networks, layers and parameters. A method that keeps one gets the live one on resuming."""
        self._given: dict[str, Any] = {}
        self._give(lowest_reward=lowest_reward)

    def start(self, plan: Plan, rng: np.random.Generator) -> "RunMethods":
        """Tells the methods their game, and sets the user's up with this generator. Returns this object."""
        task = plan.task
        columns = frozenset(
            {*_COLUMNS, *task.rules.event_names, *(metric.name for metric in task.all_metrics)}
        )
        seats = list(plan.learning_seats)
        self._give(game=plan.game, spaces=plan.spaces, learning_seats=seats, _taken_columns=columns)
        if method := self._methods.get(USERS):
            method.rng, vars(method)["_global_seeds"] = rng.spawn(2)
            self._call(USERS, "setup")
        return self

    def _give(self, **attributes: Any) -> None:
        """Sets attributes that follow from the run's settings, and which checkpoints therefore leave out."""
        self._given |= attributes
        for method in self._methods.values():
            vars(method).update(attributes)

    def _with_hook(self, hook: str) -> list[str]:
        return [name for name, method in self._methods.items() if has_hook(type(method), hook)]

    def _call(self, name: str, hook: str, *arguments: Any) -> Any:
        method = self._methods[name]
        seeds = vars(method).get("_global_seeds")
        with _repeatable(int(seeds.integers(2**32))) if seeds else contextlib.nullcontext():
            return getattr(method, hook)(*arguments)

    def _source(self, name: str, hook: str) -> str:
        """Names a hook in an error message."""
        return f"{place_of(type(self._methods[name]), hook)}: it" if name == USERS else name

    def _values(self, name: str, hook: str, shape: tuple[int, ...], *arguments: Any) -> Array:
        """Calls a hook, and returns a copy of its result if that holds finite numbers in this shape."""
        result = self._call(name, hook, *arguments)
        if hasattr(result, "detach"):
            result = result.detach().cpu()
        none_ended = np.zeros(shape[0], bool)
        return checks.numbers(f"{self._source(name, hook)} gave values", result, shape, none_ended).astype(
            float
        )

    @property
    def change_rewards(self) -> bool:
        return bool(self._with_hook("rewards"))

    @property
    def change_advantages(self) -> bool:
        return bool(self._with_hook("advantages"))

    @property
    def change_loss(self) -> bool:
        return bool(self._with_hook("loss"))

    def rewards(self, batch: Batch) -> Array:
        """Returns the rewards to learn from."""
        shape = batch.rewards.shape
        results = [
            self._values(name, "rewards", shape, _copied(batch)) for name in self._with_hook("rewards")
        ]
        return _added_up(batch.rewards, results)

    def advantages(self, batch: Batch, advantages: Array) -> Array:
        """Returns the advantages for PPO to follow. They have more steps than the batch if all episodes ended early."""
        results = []
        for name in self._with_hook("advantages"):
            results.append(advantages.copy())
            shown = results[-1] if name == "advantage_fn" else results[-1][:, : batch.rewards.shape[1]]
            shown[:] = self._values(name, "advantages", shown.shape, _copied(batch), shown.copy())
        return _added_up(advantages, results)

    def loss(self, minibatch: Minibatch) -> Any:
        """Returns the term that the user's method adds to the loss."""
        term = self._call(USERS, "loss", minibatch)
        if getattr(term, "shape", ()) != ():
            fault = f"a loss of shape {tuple(term.shape)}. Return one number, such as its mean"
        elif not getattr(term, "requires_grad", False):
            if term is not None and term == 0:
                return 0
            fault = "a loss without gradients. Compute it with torch, from the minibatch's tensors"
        elif not term.isfinite():
            fault = "a loss that is not finite"
        else:
            return term
        raise InputError(f"{self._source(USERS, 'loss')} gave {fault}")

    def learn(self, batch: Batch) -> dict[str, float]:
        """Lets the methods learn from the batch, and returns the means of what they logged in this iteration."""
        for name in self._with_hook("learn"):
            if self._call(name, "learn", _copied(batch)) is not None:
                raise InputError(f"{self._source(name, 'learn')} returned a value, which has no effect")
        logged: dict[str, float] = {}
        for method in self._methods.values():
            logged |= {name: float(np.mean(values)) for name, values in method._logged.items()}
            method._logged = {}
        return logged

    def get_state(self) -> dict[str, bytes]:
        return {
            name: dump_attributes(method, self._state_names(method), self.live)
            for name, method in self._methods.items()
        }

    def set_state(self, state: dict[str, bytes]) -> None:
        for name in state.keys() & self._methods.keys():
            method = self._methods[name]
            attributes = load_attributes(method, state[name], self.live)
            for stale in set(self._state_names(method)) - attributes.keys():
                delattr(method, stale)
            unchanged_settings = setting_types(type(method)).keys() - attributes.keys()
            vars(method).update(attributes, **{key: self._setting(key) for key in unchanged_settings})

    def _setting(self, name: str) -> Any:
        return copy.deepcopy(getattr(self._training, name))

    def _state_names(self, method: Method) -> list[str]:
        """Returns the names of a method's attributes, except those that are still as the run's settings gave them."""
        given = self._given | {name: self._setting(name) for name in setting_types(type(method))}
        return [
            name for name, value in vars(method).items() if name not in given or not _same(value, given[name])
        ]


def _same(value: Any, given: Any) -> bool:
    return value is given or (type(value) is type(given) and repr(value) == repr(given))


def _copied(batch: Batch) -> Batch:
    """Returns the batch with copies of the arrays that PPO or another method will read too."""
    return replace(batch, rewards=batch.rewards.copy(), first_steps=batch.first_steps.copy())


@contextlib.contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """Seeds the global generators and keeps torch to one thread, and afterwards puts all that back as it was."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.default_generator.manual_seed(seed)
            torch.set_num_threads(1)
        yield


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


def _added_up(values: Array, results: list[Array]) -> Array:
    """Returns the values with the changes that each of the methods' results has made to them."""
    first, *more = results or [values]
    return np.asarray(first + sum(changed - values for changed in more))
