"""One episode of an outside environment, and the short plays that find out whether the environment fits."""

import contextlib
import functools
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, flatten, flatten_space
from gymnasium.utils.env_checker import data_equivalence

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.spaces import ACTION_MASK, is_masked, mask_parts
from coop_envs.outside.instances import Arguments, Factory
from coop_envs.outside.translation import (
    Translation,
    shared_space,
    translate_actions,
    translate_observations,
)

MAX_TRIAL_STEPS = 5000
TWIN_STEPS = 100


class Interface:
    """The agents and spaces that an environment has with these arguments. `interface_of` keeps one for each."""

    def __init__(self, factory: Factory, arguments: Arguments) -> None:
        self.factory = factory
        self.arguments = arguments
        self.reusable = True
        """Whether `reset` leaves nothing of an instance's earlier episodes. If not, each episode gets a new one."""
        env = factory.take(arguments)
        try:
            self.agents = list(env.possible_agents)
            self.render_modes = getattr(env, "metadata", {}).get("render_modes", ())
            self.actions = translate_actions(shared_space(env, "action"))
            observation_space = shared_space(env, "observation")
            _, infos = self.reset(env, 0)
            mask_in_info = ACTION_MASK in infos.get(self.agents[0], {})
            self.observations = translate_observations(observation_space, self.actions.space, mask_in_info)
            self.state = _translate_state(env)
        finally:
            factory.give_back(arguments, env)

    def __reduce__(self) -> tuple[Any, ...]:
        return interface_of, (self.factory, self.arguments)

    def reset(self, env: Any, seed: int) -> tuple[Any, ...]:
        """Resets an instance, and returns its observations and infos."""
        result = self.dicts("reset", self.factory.call(env.reset, seed=seed), 2)
        if absent := [agent for agent in self.agents if agent not in result[0]]:
            raise InputError(
                f"{absent[0]} is absent when {self.factory.label} starts, but a task's agents all start together"
            )
        return result

    def dicts(self, method: str, result: Any, count: int) -> tuple[Any, ...]:
        """Returns a method's result if it has as many dicts as PettingZoo's parallel API prescribes."""
        if not (isinstance(result, tuple) and len(result) == count):
            raise InputError(
                f"{self.factory.label}.{method}() must return {count} dicts, as in PettingZoo's parallel API"
            )
        return result


@functools.lru_cache(maxsize=1024)
def interface_of(factory: Factory, arguments: Arguments) -> Interface:
    return Interface(factory, arguments)


def _translate_state(env: Any) -> Translation | None:
    """Returns the space of the environment's `state()` with a conversion to it, or None if it has no state."""
    space = getattr(env, "state_space", None)
    if space is None:
        with contextlib.suppress(Exception):  # Without a declared space, the environment promises no state.
            return Translation(Box(-np.inf, np.inf, (len(env.state().ravel()),)), np.ravel)
        return None
    if isinstance(space, Box):
        return Translation(space, np.array)
    return Translation(flatten_space(space), functools.partial(flatten, space))


class Episode:
    """An episode, on an instance that it borrows for as long as it exists. Its lists are indexed by seat.

    The seed and the actions determine an episode, so a copy or a picture of it is made by playing it again.
    Copying the instance would not do: one that uses `EzPickle` comes back as new.
    """

    def __init__(
        self,
        interface: Interface,
        seed: int,
        history: Iterable[Array] = (),
        render_mode: str | None = None,
        new: bool = False,
    ) -> None:
        self.interface = interface
        self.seed = seed
        self.history: list[Array] = []
        self.terminated = self.truncated = False
        factory, arguments = interface.factory, interface.arguments
        reusable = interface.reusable and not render_mode
        drawing = (("render_mode", render_mode),) if render_mode else ()
        self.env = factory.take(arguments) if reusable and not new else factory.new(dict(arguments + drawing))
        weakref.finalize(self, factory.give_back, arguments if reusable else None, self.env)
        self._innermost = getattr(self.env, "unwrapped", self.env)
        self._render_mode = render_mode
        self._observe(*interface.reset(self.env, seed))
        self.rewards: list[Any] = [0.0] * len(interface.agents)
        for actions in history:
            self.step(actions)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self.interface, self.seed, self.history, self._render_mode)

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated

    def step(self, actions: Array) -> None:
        """Plays the batched game's actions, one for each seat."""
        interface, agents = self.interface, self.interface.agents
        by_agent = dict(zip(agents, map(interface.actions.convert, actions), strict=True))
        result = interface.dicts("step", interface.factory.call(self.env.step, by_agent), 5)
        observations, rewards, terminations, truncations, infos = result
        self.history.append(actions)
        self._note_end(terminations, truncations)
        try:
            self.rewards = [rewards[agent] for agent in agents]
        except KeyError as agent:
            raise InputError(f"{interface.factory.label}.step() gave no reward for {agent}") from None
        self._observe(observations, infos)

    def state(self) -> Array:
        assert self.interface.state
        return np.asarray(self.interface.state.convert(self.interface.factory.call(self.env.state)))

    def _note_end(self, terminations: Mapping[Any, bool], truncations: Mapping[Any, bool]) -> None:
        """Notes how the episode has ended, if it has, and refuses an agent that leaves before the others."""
        agents = self.interface.agents
        done = [agent for agent in agents if terminations.get(agent, True) or truncations.get(agent)]
        if len(done) == len(agents):
            self.truncated = any(truncations.get(agent) and not terminations.get(agent) for agent in agents)
            self.terminated = not self.truncated
        elif done:
            raise InputError(
                f"{done[0]} left {self.interface.factory.label} in step {len(self.history)} while others played on, "
                "but an episode ends for all its seats at once. Add supersuit.black_death_v3 to wrappers=[...]"
            )
        elif not getattr(self._innermost, "agents", True):
            # black_death_v3 reports the end a step late, and does not say of which kind it is.
            self.truncated = len(self.history) == dict(self.interface.arguments).get("max_cycles")
            self.terminated = not self.truncated

    def _observe(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        interface = self.interface
        self.infos = [infos.get(agent, {}) for agent in interface.agents]
        try:
            pairs = zip(interface.agents, self.infos, strict=True)
            self.observations = [
                interface.observations.convert(observations[agent], info) for agent, info in pairs
            ]
        except KeyError as key:
            if not self.ended:  # Nobody acts on the last observations, so some environments leave them out.
                raise InputError(
                    f"{interface.factory.label} gave observations or infos without {key}"
                ) from None


def own_limit(interface: Interface) -> int | None:
    """Returns the step in which the environment truncates random play, or None if a few episodes do not show it."""
    rng = np.random.default_rng(0)
    for seed in range(10):
        episode = Episode(interface, seed)
        _play_randomly(episode, MAX_TRIAL_STEPS, rng)
        if not episode.terminated:
            return len(episode.history) if episode.truncated else None
    return None


@functools.lru_cache(maxsize=1024)
def check_same_limit(factory: Factory, arguments: Arguments, max_cycles: int) -> None:
    """Refuses arguments that lengthen the environment's episodes, which the default `max_cycles` would cut short."""
    limit = own_limit(interface_of(factory, arguments))
    if limit and limit > max_cycles:
        raise InputError(
            f"with these settings, {factory.label} has episodes of {limit} steps, which max_cycles={max_cycles} "
            f"would cut short. Set max_cycles={limit}, or make it with a function that takes max_cycles"
        )


def check_limit(episode: Episode, max_cycles: int) -> None:
    """Refuses an early truncation, which could only be passed on as a termination and would so bias the values."""
    if episode.truncated and (steps := len(episode.history)) < max_cycles:
        raise InputError(
            f"{episode.interface.factory.label} truncated an episode after {steps} steps, "
            f"before max_cycles={max_cycles}. Set max_cycles={steps}, or make it with a function that takes "
            "max_cycles and sets its limit from that"
        )


@functools.lru_cache(maxsize=1024)
def checked_interface(factory: Factory, arguments: Arguments, max_cycles: int) -> Interface:
    """Returns the environment's interface, after a random episode and a test of its seeding have found no fault."""
    interface = interface_of(factory, arguments)
    rng = np.random.default_rng(0)
    episode = Episode(interface, 1)
    _play_randomly(episode, min(max_cycles, MAX_TRIAL_STEPS), rng)
    check_limit(episode, max_cycles)
    del episode
    steps = min(max_cycles, TWIN_STEPS)
    if not _play_alike(Episode(interface, 2), Episode(interface, 2, new=True), steps):
        # Its reset leaves something over. New instances will do, provided that the seed is what decides their play.
        interface.reusable = False
        repeats = _play_alike(Episode(interface, 2), Episode(interface, 2), steps)
        if not repeats or _play_alike(Episode(interface, 2), Episode(interface, 3), steps):
            raise InputError(
                f"the seed does not decide the episodes of {factory.label}, so they would not be both independent and "
                "repeatable. Its reset(seed=...) must seed a generator of its own, from which it takes all chance"
            )
    return interface


def _play_alike(first: Episode, second: Episode, steps: int) -> bool:
    """Whether the same actions give two episodes the same course. They take turns, so a shared generator shows."""
    rng = np.random.default_rng(0)
    while True:
        one, other = ((each.observations, each.rewards, each.ended) for each in (first, second))
        if not data_equivalence(one, other, exact=True) and repr(one) != repr(other):  # NaN equals nothing.
            return False
        if first.ended or len(first.history) == steps:
            return True
        actions = _random_actions(first, rng)
        first.step(actions)
        second.step(actions)


def seen_info_keys(interface: Interface, max_cycles: int) -> set[str]:
    """Returns the keys that the agents' infos have in an episode of random play."""
    episode, rng = Episode(interface, 1), np.random.default_rng(0)
    keys = set[str]().union(*episode.infos)
    while not episode.ended and len(episode.history) < min(max_cycles, MAX_TRIAL_STEPS):
        episode.step(_random_actions(episode, rng))
        keys.update(*episode.infos)
    return keys


def _play_randomly(episode: Episode, steps: int, rng: np.random.Generator) -> None:
    while not episode.ended and len(episode.history) < steps:
        episode.step(_random_actions(episode, rng))


def _random_actions(episode: Episode, rng: np.random.Generator) -> Array:
    """Returns a random allowed action for each seat."""
    interface = episode.interface
    space, seats = interface.actions.space, len(interface.agents)
    if isinstance(space, Box):
        return rng.uniform(space.low, space.high, (seats, *space.shape))
    if not is_masked(interface.observations.space):
        return np.asarray(rng.integers(space.nvec if space.shape else space.n, size=(seats, *space.shape)))
    masks = mask_parts(np.array([seen[ACTION_MASK] for seen in episode.observations]), space)
    choices = [(mask * rng.random(mask.shape)).argmax(axis=-1) for mask in masks]
    return np.stack(choices, axis=-1).reshape(seats, *space.shape)
