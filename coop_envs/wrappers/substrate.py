"""The state behind every environment: a game whose background plays by itself, and whose focal seats are open."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coop_envs.agents.policies import background_players
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError, unknown
from coop_envs.core.settings import GameSettings
from coop_envs.game.batched_game import BatchedGame
from coop_envs.game.players import Player, Random, Seats
from coop_envs.game.seating import OPEN, Table, checked_focal, seating_with_partners
from coop_envs.game.spaces import ACTION_MASK, forbidden, is_masked
from coop_envs.tasks.scenario import Background
from coop_envs.tasks.task import Task

MAX_AGENTS = 250_000
RENDER_MODES = ("rgb_array", "ansi")
MASKED_ACTION = "masked_action"
"""In a game with an action mask, the key of an agent's info that is 1 if its last action was replaced."""


def checked_render_mode(mode: str | None) -> str | None:
    if mode not in (None, *RENDER_MODES):
        raise unknown("render_mode", mode, RENDER_MODES)
    return mode


class Substrate:
    """A task's game in which the caller plays the `focal` seats, and a `background` plays the others.

    `settings` are the game's. Without a background, every seat is focal.
    """

    def __init__(
        self,
        task: Task,
        settings: Mapping[str, Any],
        focal: Sequence[int] | None,
        background: Background | None,
        render_mode: str | None,
    ) -> None:
        self.task = task
        self.game = task.settings(**settings)
        self.render_mode = checked_render_mode(render_mode)
        self.spaces = task.rules.checked_spaces(self.game)
        self._masked = is_masked(self.spaces.observation)
        self.info_names = [*task.rules.event_names, *([MASKED_ACTION] if self._masked else [])]
        seats = self.spaces.seats
        if seats > MAX_AGENTS:
            limit = f"an environment holds at most {MAX_AGENTS:,} agents"
            raise InputError(f"{limit}, not {seats:,}. Use simulate()")
        self.focal = list(range(seats)) if focal is None else checked_focal(focal, seats)
        self._background = background
        self.players = self._players_for(self.game)
        self.metadata = {
            "name": task.env_id.rpartition("/")[2],
            "render_modes": list(RENDER_MODES),
            "render_fps": task.rules.frames_per_second,
            "is_parallelizable": True,
        }
        self._batch: BatchedGame[Any] | None = None
        self._table: Table | None = None
        self._rng: np.random.Generator | None = None

    @property
    def batch(self) -> BatchedGame[Any]:
        if self._batch is None:
            raise InputError("call reset() first: no episode has begun")
        return self._batch

    def change_game(self, game: GameSettings) -> None:
        """Takes new settings for the episodes that begin from now on.

        A background that learns then starts afresh, unless only `max_cycles` has changed.
        """
        rules = self.task.rules
        if not isinstance(game, self.task.settings):
            name = self.task.name
            raise InputError(f"game must be {name}'s settings, such as env.game.changed({{...}}) gives")
        same_state_space = rules.state_space(game) == rules.state_space(self.game)
        if rules.checked_spaces(game) != self.spaces or not same_state_space:
            raise InputError(
                "these settings change the environment's seats or spaces. Make a new one with them"
            )
        if game.model_copy(update={"max_cycles": self.game.max_cycles}) != self.game:
            self.players = self._players_for(game)
            self._rng = None
        self.game = game

    def _players_for(self, game: GameSettings) -> list[Player]:
        """Returns the background's players for these settings, and refuses any that does not fit the game."""
        players = background_players(self._background, self.task, game) if self._background else []
        for player in players:
            player.check_fits(game, self.spaces.observation, self.spaces.action)
        return players

    def begin(self, episodes: int, rng: np.random.Generator, options: Mapping[str, Any] | None) -> None:
        """Starts a batch of episodes. If `rng` is that of the last batch, the background keeps what it has learned."""
        # PettingZoo's own test of the interface passes an option named "options".
        game_options = {name: value for name, value in (options or {}).items() if name != "options"}
        batch = self.task.rules(self.game, episodes, rng, game_options)
        if self.players:
            drawn = rng.integers(len(self.players), size=episodes)
            seating = seating_with_partners(drawn, batch.seats, self.focal, OPEN)
            last = self._table if rng is self._rng else None
            self._table = Table(batch, self.players, seating, [rng] * len(self.players), last)
        self._replaced = np.zeros(batch.rewards.shape, bool)
        self._batch = batch
        self._rng = rng

    def step(self, actions: Array) -> BatchedGame[Any]:
        """Plays the focal seats' checked actions, indexed [episode, focal seat], and returns the stepped game."""
        batch = self.batch
        if self._table is not None:
            everyone = self._table.actions()
            everyone[:, self.focal] = actions
            actions = everyone
        if self._masked:
            actions = self._allowed(actions)
        batch.step_unchecked(actions)
        return batch

    @property
    def infos(self) -> Mapping[str, Array]:
        """The last step's values of the `info_names`, indexed [episode, seat]."""
        events = self.batch.events
        return {**events, MASKED_ACTION: self._replaced} if self._masked else events

    def _allowed(self, actions: Array) -> Array:
        """Returns all seats' actions, with a random allowed one in place of each that its mask forbids.

        They cannot be refused, since PettingZoo's and Gymnasium's own tests sample actions without the mask.
        """
        batch = self.batch
        self._replaced = forbidden(actions, batch.observations[ACTION_MASK], batch.action_space)
        self._replaced[batch.terminated] = False
        if not self._replaced.any():
            return actions
        warnings.warn(
            f"An action that the {ACTION_MASK} forbids was replaced by a random allowed one. "
            f"The info's {MASKED_ACTION} marks each such step.",
            stacklevel=1,
        )
        actions = actions.copy()
        actions[self._replaced], _ = Random().act(
            Seats(batch, np.flatnonzero(self._replaced)), None, batch.rng
        )
        return actions

    def render(self, episode: int) -> Array | str | None:
        if self.render_mode is None:
            return None
        return self.batch.text(episode) if self.render_mode == "ansi" else self.batch.frame(episode)
