"""Pictures of the Coin Game, in text and in RGB. `rewards` are those of the last step."""

import numpy as np
from PIL import ImageDraw

from coop_envs.coin_game.rules import SIDE, TILES
from coop_envs.core.arrays import Array, Record
from coop_envs.game.drawing import HEADER, MARGIN, captioned, font

TILE = 72
COLOURS = ("#d1273b", "#0072b2")
"""The agents are red and blue, as in the papers."""
FLOOR = "#f1f1ee"
GOLD = "#f2c230"
PLAYER_RADIUS = 16
COIN_RADIUS = 13
FOOTER = 28


def text(board: Record, cycle: int, rewards: Array) -> str:
    """Draws the board as text: `R` is agent_0, `B` agent_1, `X` both on one tile, and `r` or `b` the coin."""
    first, second = board["tiles"]
    marks = np.full(TILES, ".")
    marks[board["coin"]] = "rb"[board["owner"]]
    marks[first] = "R"
    marks[second] = "X" if first == second else "B"
    caption = f"step {cycle}"
    if rewards.any():
        caption += f" R {rewards[0]:+g} B {rewards[1]:+g}"
    return "\n".join([caption, *map(" ".join, marks.reshape(SIDE, SIDE))])


def frame(board: Record, cycle: int, rewards: Array) -> Array:
    width = SIDE * TILE + 2 * MARGIN
    image = captioned(width, SIDE * TILE + FOOTER, f"step {cycle}", "")
    draw = ImageDraw.Draw(image)
    for tile in range(TILES):
        draw.rectangle(_box(_centre(tile), TILE // 2 - 2), FLOOR)
    draw.ellipse(_box(_centre(board["coin"]), COIN_RADIUS), GOLD, COLOURS[board["owner"]], 6)
    shared = board["tiles"][0] == board["tiles"][1]
    for seat, colour in enumerate(COLOURS):
        x, y = _centre(board["tiles"][seat])
        if shared:
            x += (2 * seat - 1) * PLAYER_RADIUS
        draw.rounded_rectangle(_box((x, y), PLAYER_RADIUS), 6, colour)
        draw.text((x, y), str(seat), "white", font(), anchor="mm")
        label = f"agent_{seat}:  {rewards[seat]:+g}" if rewards[seat] else f"agent_{seat}"
        draw.text((MARGIN + 2 + seat * width // 2, HEADER + SIDE * TILE + 4), label, colour, font())
    return np.array(image)


def _centre(tile: int) -> tuple[int, int]:
    row, column = divmod(int(tile), SIDE)
    return MARGIN + column * TILE + TILE // 2, HEADER + row * TILE + TILE // 2


def _box(centre: tuple[int, int], radius: int) -> tuple[int, int, int, int]:
    x, y = centre
    return x - radius, y - radius, x + radius, y + radius
