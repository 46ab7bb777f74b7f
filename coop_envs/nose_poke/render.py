"""Pictures of the nose-poke arena, in text and in RGB. `pair` is the two sides of one episode."""

import numpy as np
from PIL import ImageDraw

from coop_envs.core.arrays import Array, Record
from coop_envs.game.drawing import HEADER, INK, MARGIN, captioned
from coop_envs.nose_poke.rules import NO_POKE
from coop_envs.nose_poke.settings import Game

TILE = 36
AGENT_COLOURS = ("#d55e00", "#7b4fb5")
POKE, WATER, FLOOR = "#e0a800", "#1f8fd6", "#f1f1ee"
EVENT_COLOURS = {"correct": "#009e73", "missed": "#d1273b"}


def text(game: Game, pair: Array) -> str:
    """Draws both sides as text: `0` and `1` are the agents, `P` poke ports, `w` dry water ports and `W` ready ones."""
    grids = np.full((2, game.rows, game.columns), ".")
    for seat, (grid, side) in enumerate(zip(grids, pair, strict=True)):
        grid[side["poke_row"], side["poke_col"]] = "P"
        grid[side["water_row"], side["water_col"]] = "W" if side["water_ready"] else "w"
        grid[side["row"], side["col"]] = str(seat)
    lines = [f"{' '.join(left)} | {' '.join(right)}" for left, right in zip(*grids, strict=True)]
    return "\n".join([f"step {pair[0]['steps']} {_event(pair)}".rstrip(), *lines])


def frame(game: Game, pair: Array) -> Array:
    side_width = game.columns * TILE
    width, height = 2 * side_width + 3 * MARGIN, game.rows * TILE + HEADER + MARGIN
    event = _event(pair)
    colour = EVENT_COLOURS.get(event, INK)
    image = captioned(width, height - HEADER, f"step {pair[0]['steps']}", event, colour)
    draw = ImageDraw.Draw(image)
    draw.line((width // 2, HEADER, width // 2, height - MARGIN), colour, 4)
    for seat, side in enumerate(pair):
        _draw_side(draw, game, side, MARGIN + seat * (side_width + MARGIN), AGENT_COLOURS[seat])
    return np.array(image)


def _event(pair: Array) -> str:
    """Returns "correct" or "missed" if the last step ended a trial in that way, or else an empty string."""
    return next((event for event in EVENT_COLOURS if pair[0][event]), "")


def _draw_side(draw: ImageDraw.ImageDraw, game: Game, side: Record, left: int, colour: str) -> None:
    """Draws one side's floor, ports and agent, starting at the pixel column `left`."""

    def box(row: int, col: int, inset: int) -> tuple[int, int, int, int]:
        x, y = left + int(col) * TILE, HEADER + int(row) * TILE
        return x + inset, y + inset, x + TILE - 1 - inset, y + TILE - 1 - inset

    for row, col in np.ndindex(game.rows, game.columns):
        draw.rectangle(box(row, col, 1), FLOOR)
    poking = side["poked"] or side["poke_age"] != NO_POKE
    draw.rectangle(box(side["poke_row"], side["poke_col"], 2), POKE if poking else None, POKE, 3)
    water_fill = WATER if side["water_ready"] else None
    draw.ellipse(box(side["water_row"], side["water_col"], 2), water_fill, WATER, 3)
    outline, thickness = (WATER, 3) if side["drank"] or side["pause"] else ("white", 1)
    draw.ellipse(box(side["row"], side["col"], 7), colour, outline, thickness)
