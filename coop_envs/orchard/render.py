"""Pictures of both games, in text and in RGB."""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from coop_envs.core.arrays import Array
from coop_envs.game.drawing import HEADER, MARGIN, captioned
from coop_envs.orchard.board import APPLE, CLEAN_MARK, DIRT, EMPTY, HEADINGS, WATER, ZAP_MARK

SYMBOLS = np.array(list(".#A*^>v<~%+"))
"""The character of each code."""
TILE = 14
MAX_MAP_PIXELS = 500
"""A large map has smaller tiles, since an animation holds a thousand pictures in memory."""
MIN_WIDTH = 280
FLOOR, GRASS = "#f1f1ee", "#dcebcd"
FILLS = {WATER: "#a9d6f0", DIRT: "#8f7449", ZAP_MARK: "#f7d648", CLEAN_MARK: "#7fe3d8"}
APPLE_COLOUR, PLAYER_COLOUR = "#d1273b", "#27304a"
_OVERSAMPLING = 4


def text(codes: Array, left: str, right: str) -> str:
    """Draws a map of codes as text, below a caption in two parts. A player is an arrow along its heading."""
    return "\n".join([f"{left}, {right}", *map(" ".join, SYMBOLS[codes])])


def frame(ground: Array, in_orchard: Array, places: Array, headings: Array, left: str, right: str) -> Array:
    """Draws the map in colour, below a caption in two parts.

    Args:
        ground: The code of each cell, with marks but without players.
        in_orchard: Whether each cell belongs to the orchard.
        places: Each seat's row and column.
        headings: Each seat's heading.
        left: The left part of the caption.
        right: Its right part.
    """
    tile = min(TILE, MAX_MAP_PIXELS // max(ground.shape))
    tiles = _tiles(tile)[in_orchard.astype(int), ground]
    picture = Image.fromarray(tiles.swapaxes(1, 2).reshape(len(ground) * tile, -1, 3))
    for seat, (row, column) in enumerate(places.tolist()):
        sprite = _sprite(seat, int(headings[seat]), tile)
        picture.paste(sprite, (column * tile, row * tile), sprite)
    image = captioned(max(picture.width + 2 * MARGIN, MIN_WIDTH), picture.height + MARGIN, left, right)
    image.paste(picture, ((image.width - picture.width) // 2, HEADER))
    return np.array(image)


@functools.cache
def _tiles(tile: int) -> Array:
    """Returns the picture of a cell, indexed [in the orchard, code, y, x, colour]."""
    size = tile * _OVERSAMPLING
    tiles = np.zeros((2, len(SYMBOLS), tile, tile, 3), np.uint8)
    for in_orchard, floor in enumerate((FLOOR, GRASS)):
        for code in (EMPTY, APPLE, *FILLS):
            large = Image.new("RGB", (size, size), FILLS.get(code, floor))
            if code == APPLE:
                ImageDraw.Draw(large).ellipse(
                    (0.22 * size, 0.22 * size, 0.78 * size, 0.78 * size), APPLE_COLOUR
                )
            tiles[in_orchard, code] = np.asarray(large.reduce(_OVERSAMPLING))
    return tiles


@functools.cache
def _sprite(seat: int, heading: int, tile: int) -> Image.Image:
    """Returns a player's picture: its seat's number on a shape that points along its heading."""
    size = tile * _OVERSAMPLING
    shape = Image.new("RGBA", (size, size))
    corners = [(0.5, 0), (0.95, 0.4), (0.95, 0.95), (0.05, 0.95), (0.05, 0.4)]
    ImageDraw.Draw(shape).polygon([(x * size, y * size) for x, y in corners], PLAYER_COLOUR)
    sprite = shape.rotate(-360 / HEADINGS * heading).reduce(_OVERSAMPLING)
    font = ImageFont.load_default(0.75 * tile)
    ImageDraw.Draw(sprite).text((tile / 2, tile / 2), str(seat), "white", font, anchor="mm")
    return sprite
