"""A map as tables for compiled code, and the state of many episodes on it.

Cells are numbered row by row, on a grid with a border of wall as wide as a beam is long. So no move, beam or count
of neighbours needs to test for the edge.

Each episode also keeps a *screen*: four pictures of its map, each turned so that one heading points up. A cell that
changes is painted in all four, and a player's view is then eleven short rows of one picture.
"""

import functools
from typing import NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.orchard import maps

EMPTY, WALL, APPLE, ZAP_MARK, PLAYER = range(5)
"""The codes of cells. A player's code is `PLAYER` plus its quarter turns to the right of the viewer's heading."""
HEADINGS = 4
"""The headings are up, right, down and left, in this order."""
WATER, DIRT, CLEAN_MARK = range(PLAYER + HEADINGS, PLAYER + HEADINGS + 3)
TURN_LEFT, TURN_RIGHT, FORWARD, RIGHT, BACKWARD, LEFT, STAY, ZAP, CLEAN = range(9)

VIEW = 11
VIEW_AHEAD = 9
VIEW_ASIDE = VIEW // 2
BORDER = 2
BEAM_CELLS = 4
NOBODY = -1

_CODES = {maps.APPLE: APPLE, maps.RIVER: WATER, maps.STREAM: WATER, maps.DIRT: DIRT, "#": WALL}


class Board(NamedTuple):
    """What never changes in a game. Moves, beams and neighbours are differences between the numbers of cells."""

    orchard: Array
    river: Array
    spawns: Array
    water_cells: int
    """The number of river and stream cells, of which the dirty share is taken. It is 1 on a map without water."""
    moves: Array
    """The step ahead, for each heading."""
    beams: Array
    """The cells that a beam covers, indexed [heading, cell]."""
    near: Array
    """The 12 cells within two steps."""
    pixels: Array
    """Where each cell lies on the screen, indexed [cell, heading]."""
    picture_widths: Array
    in_orchard_rows: Array
    """Whether each cell is in a row that has an orchard cell."""


class World(NamedTuple):
    """The state of many episodes. Each array is indexed by episode first."""

    keys: Array
    ground: Array
    """The code of each cell, without players and marks."""
    occupants: Array
    """The seat on each cell, or `NOBODY`."""
    cells: Array
    """The cell of each seat."""
    headings: Array
    apples: Array
    """The number of apples on the map."""
    eaten: Array
    """The number of apples that have been eaten."""
    dirt: Array
    """The number of dirty cells."""
    marks: Array
    """The cells that show a beam's mark, indexed [episode, seat, cell of the beam]. An unused entry is 0."""
    screens: Array


class Layout(NamedTuple):
    """A map's tables, and what its episodes begin with."""

    board: Board
    ground: Array
    """The first code of each cell, indexed [row, column], with the border."""
    starts: Array
    """The cells that are filled with players before the spawn cells are."""
    blank_screen: Array


@functools.lru_cache(maxsize=16)
def lay_out(map_text: str) -> Layout:
    """Returns the tables of a checked map. They are shared between batches, so do not write to them."""
    symbols = np.pad(np.array([list(row) for row in map_text.split("/")]), BORDER, constant_values="#")
    width = symbols.shape[1]

    def cells_of(*wanted: str) -> Array:
        return np.flatnonzero(np.isin(symbols, wanted))

    ground = np.zeros(symbols.shape, np.uint8)
    for symbol, code in _CODES.items():
        ground[symbols == symbol] = code
    moves = np.array([-width, 1, width, -1])
    to_the_right = np.roll(moves, -1)
    offsets = [(down, right) for down in range(-2, 3) for right in range(-2, 3)]
    pixels, picture_widths, blank_screen = _screen(ground)
    board = Board(
        orchard=cells_of(maps.APPLE, maps.ORCHARD),
        river=cells_of(maps.RIVER, maps.DIRT),
        spawns=cells_of(maps.SPAWN),
        water_cells=max(1, len(cells_of(maps.RIVER, maps.DIRT, maps.STREAM))),
        moves=moves,
        beams=np.column_stack([moves, 2 * moves, moves + to_the_right, moves - to_the_right]),
        near=np.array([down * width + right for down, right in offsets if 0 < abs(down) + abs(right) <= 2]),
        pixels=pixels,
        picture_widths=picture_widths,
        in_orchard_rows=np.isin(symbols, (maps.APPLE, maps.ORCHARD)).any(axis=1).repeat(width),
    )
    return Layout(board, ground, cells_of(maps.START), blank_screen)


def _screen(ground: Array) -> tuple[Array, Array, Array]:
    """Returns where each cell lies in each turned picture, the pictures' widths, and the screen without players."""
    # The wall that players see is one cell thick.
    numbers = np.arange(ground.size).reshape(ground.shape)[1:-1, 1:-1]
    margins = ((VIEW_AHEAD - 1, VIEW - VIEW_AHEAD - 2), (VIEW_ASIDE - 1, VIEW_ASIDE - 1))
    pictures = [np.pad(np.rot90(numbers, turns), margins, constant_values=-1) for turns in range(HEADINGS)]
    pixels = np.zeros((ground.size, HEADINGS), np.uint32)
    first_pixel = 0
    for heading, picture in enumerate(pictures):
        shown = np.flatnonzero(picture >= 0)
        pixels[picture.ravel()[shown], heading] = first_pixel + shown
        first_pixel += picture.size
    cells = np.concatenate(pictures, axis=None)
    screen = np.where(cells >= 0, ground.ravel()[cells], EMPTY).astype(np.uint8)
    return pixels, np.array([picture.shape[1] for picture in pictures]), screen
