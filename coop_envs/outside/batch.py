"""A batched game that steps one instance of an outside environment for each episode."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Dict, Space
from numpy.typing import ArrayLike
from PIL import Image

from coop_envs.core.arrays import Array
from coop_envs.game.batched_game import BatchedGame, Spaces, Step
from coop_envs.outside.episode import Episode, Interface, check_limit, check_same_limit, checked_interface
from coop_envs.outside.instances import Factory
from coop_envs.outside.settings import OutsideSettings

MAX_PICTURE_SIZE = (480, 480)


class OutsideGame(BatchedGame[OutsideSettings]):
    """The base class of the rules of a task from `from_pettingzoo`. Seat k is the k-th of `possible_agents`."""

    factory: ClassVar[Factory]
    episodes_at_once = 100
    found_limit: ClassVar[int | None] = None
    """The default of `max_cycles`, if it was found by playing with the environment's default arguments."""

    @classmethod
    def interface(cls, game: OutsideSettings) -> Interface:
        """Returns the environment's agents and spaces under these settings, and refuses it if it does not fit."""
        interface = checked_interface(cls.factory, game.as_arguments(), game.max_cycles)
        if game.max_cycles == cls.found_limit and game.as_arguments():
            check_same_limit(cls.factory, game.as_arguments(), game.max_cycles)
        return interface

    @classmethod
    def spaces(cls, game: OutsideSettings) -> Spaces:
        interface = cls.interface(game)
        return Spaces(len(interface.agents), interface.observations.space, interface.actions.space)

    @classmethod
    def state_space(cls, game: OutsideSettings) -> Space[Any]:
        state = cls.interface(game).state
        return state.space if state else super().state_space(game)

    def begin(self) -> None:
        self._interface = self.interface(self.game)
        self.seeds: list[int] = self.rng.integers(2**31, size=self.episodes).tolist()
        """The seed that each episode's `reset` was given."""
        self._episodes = [Episode(self._interface, seed) for seed in self.seeds]
        self._drawn: dict[tuple[int, str], Episode] = {}

    def advance(self, actions: Array) -> Step:
        for episode, chosen in zip(self._episodes, actions, strict=True):
            if not episode.ended:
                episode.step(chosen)
                check_limit(episode, self.game.max_cycles)
        events = {
            name: [[info.get(name, 0) for info in episode.infos] for episode in self._episodes]
            for name in self.event_names
        }
        rewards = [episode.rewards for episode in self._episodes]
        return Step(rewards, events, [episode.terminated for episode in self._episodes])

    def observe(self) -> ArrayLike | Mapping[str, ArrayLike]:
        seen = [episode.observations for episode in self._episodes]
        if isinstance(self.observation_space, Dict):
            return {key: [[each[key] for each in row] for row in seen] for key in self.observation_space}
        return seen

    def states(self) -> Array:
        if not self._interface.state:
            return super().states()
        space = self._interface.state.space
        # An environment need not have a state once it has terminated, and no critic reads one there.
        nothing = np.clip(0, space.low, space.high)
        return np.array(
            [nothing if each.terminated else each.state() for each in self._episodes], space.dtype
        )

    def state(self, episode: int) -> Array:
        if not self._interface.state:
            return super().state(episode)
        return self._episodes[episode].state().astype(self._interface.state.space.dtype)

    def text(self, episode: int) -> str:
        text = self._rendered(episode, "ansi")
        return super().text(episode) if text is None else str(text)

    def frame(self, episode: int) -> Array:
        pixels = self._rendered(episode, "rgb_array")
        if pixels is None:
            return super().frame(episode)
        picture = Image.fromarray(np.asarray(pixels, np.uint8)).convert("RGB")
        picture.thumbnail(MAX_PICTURE_SIZE)
        return np.array(picture)

    def _rendered(self, index: int, mode: str) -> Any:
        """Returns what the environment renders of an episode in this mode, or None if it cannot.

        Only an instance that was made with the mode can render, so one such follows the episode.
        """
        if not (self.factory.takes_render_mode and mode in self._interface.render_modes):
            return None
        if (index, mode) not in self._drawn:
            self._drawn[index, mode] = Episode(self._interface, self.seeds[index], render_mode=mode)
        follower = self._drawn[index, mode]
        for actions in self._episodes[index].history[len(follower.history) :]:
            follower.step(actions)
        return self.factory.call(follower.env.render)
