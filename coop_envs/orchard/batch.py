"""Many episodes of Harvest or Cleanup at once."""

from typing import Any, ClassVar, TypeVar

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Space

from coop_envs.core.arrays import Array
from coop_envs.game.batched_game import BatchedGame, Spaces, Step
from coop_envs.jit.streams import draw_keys
from coop_envs.orchard import render, rules
from coop_envs.orchard.board import (
    APPLE,
    BEAM_CELLS,
    BORDER,
    DIRT,
    HEADINGS,
    NOBODY,
    STAY,
    VIEW,
    World,
    lay_out,
)
from coop_envs.orchard.settings import OrchardGame

GameT = TypeVar("GameT", bound=OrchardGame)
VIEW_COLOURS = np.array(
    [
        *((0, 0, 0), (127, 127, 127), (0, 255, 0), (255, 255, 0)),  # empty, wall, apple and a zap's mark
        *((255, 0, 0), (255, 0, 255), (255, 255, 255), (255, 127, 0)),  # a player, by its heading
        *((0, 0, 255), (127, 63, 0), (0, 255, 255)),  # water, dirt and a cleaning's mark
    ],
    np.uint8,
)
"""The colour of each code in an RGB observation."""


def orchard_spaces(game: OrchardGame, codes: int, actions: int) -> Spaces:
    """Returns the spaces of a game that has this many codes of cells, and this many actions."""
    observation: Space[Any]
    if game.observation == "codes":
        observation = MultiDiscrete(np.full((VIEW, VIEW), codes), dtype=np.uint8)
    elif game.observation == "planes":
        observation = Box(0, 1, (VIEW, VIEW, codes), np.uint8)
    else:
        observation = Box(0, 255, (VIEW, VIEW, 3), np.uint8)
    return Spaces(game.agents, observation, Discrete(actions))


class OrchardBatch(BatchedGame[GameT]):
    """What the batches of both games share. `board` and `world` hold the true state: do not write to them."""

    codes: ClassVar[int]
    """The number of different codes that a cell can show."""
    checked = False
    idle_action = STAY
    frames_per_second = 10

    def begin(self) -> None:
        self.layout = lay_out(self.game.map)
        self.board = self.layout.board
        self._ecology = self.game.ecology
        encodings = {"codes": None, "planes": np.eye(self.codes, dtype=np.uint8), "rgb": VIEW_COLOURS}
        self._encoding = encodings[self.game.observation]
        ground = np.tile(self.layout.ground.ravel(), (self.episodes, 1))
        self.world = self._new_world(ground, self._first_cells())
        self._views = np.empty((self.episodes, self.seats, VIEW, VIEW), np.uint8)
        rules.look(self.board, self.world, self._views)

    def advance(self, actions: Array) -> Step:
        rewards = np.zeros(actions.shape)
        events = np.zeros((len(rules.EVENTS), *actions.shape), np.int32)
        self._views = np.empty(self._views.shape, np.uint8)
        rules.step(
            self.board, self.world, self._ecology, self.cycle + 1, actions, rewards, events, self._views
        )
        return Step(rewards, {name: events[index] for index, name in enumerate(self.event_names)})

    def observe(self) -> Array:
        return self._views if self._encoding is None else self._encoding.take(self._views, axis=0)

    @property
    def places(self) -> Array:
        """Each player's row and column on the map, indexed [episode, seat, axis]."""
        rows, columns = np.divmod(self.world.cells, self.layout.ground.shape[1])
        return np.stack([rows - BORDER, columns - BORDER], axis=-1)

    def picture(self, episode: int) -> Array:
        """Returns the codes of one episode's whole map, indexed [row, column], as a player that faces up sees them."""
        return self._as_map(self.world.screens[episode, self.board.pixels[:, 0]])

    def snapshot(self) -> dict[str, Array]:
        where = {"position": self.places.astype(np.int8), "heading": self.world.headings.astype(np.int8)}
        return super().snapshot() | where

    def text(self, episode: int) -> str:
        return render.text(self.picture(episode), f"step {self.cycle}", self._caption(episode))

    def frame(self, episode: int) -> Array:
        world = self.world
        has_player = self._as_map(world.occupants[episode] != NOBODY)
        ground = np.where(has_player, self._as_map(world.ground[episode]), self.picture(episode))
        in_orchard = self._as_map(np.isin(np.arange(self.layout.ground.size), self.board.orchard))
        players = self.places[episode], world.headings[episode]
        return render.frame(ground, in_orchard, *players, f"step {self.cycle}", self._caption(episode))

    def _caption(self, episode: int) -> str:
        return f"{self.world.eaten[episode]} eaten"

    def _as_map(self, by_cell: Array) -> Array:
        """Returns an array with an entry for each cell as rows and columns, without the border."""
        return by_cell.reshape(self.layout.ground.shape)[BORDER:-BORDER, BORDER:-BORDER]

    def _first_cells(self) -> Array:
        """Draws the players' first cells: the map's starting cells, and spawn cells for the rest, in any order."""
        groups = (self.layout.starts, self.board.spawns)
        shuffled = [self.rng.permuted(np.tile(cells, (self.episodes, 1)), axis=1) for cells in groups]
        return np.ascontiguousarray(self.rng.permuted(np.hstack(shuffled)[:, : self.seats], axis=1))

    def _new_world(self, ground: Array, cells: Array) -> World:
        occupants = np.full(ground.shape, NOBODY, np.int8)
        np.put_along_axis(occupants, cells, np.arange(self.seats), axis=1)
        screens = np.tile(self.layout.blank_screen, (self.episodes, 1))
        river = self.board.river
        screens[:, self.board.pixels[river]] = ground[:, river, None]
        return World(
            keys=draw_keys(self.rng, self.episodes),
            ground=ground,
            occupants=occupants,
            cells=cells,
            headings=self.rng.integers(HEADINGS, size=cells.shape),
            apples=(ground == APPLE).sum(axis=1),
            eaten=np.zeros(self.episodes, np.int64),
            dirt=(ground == DIRT).sum(axis=1),
            marks=np.zeros((*cells.shape, BEAM_CELLS), np.uint16),
            screens=screens,
        )
