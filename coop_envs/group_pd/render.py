"""Pictures of one game of the group dilemma. `levels` has one group a row."""

import numpy as np
from PIL import ImageDraw

from coop_envs.core.arrays import Array
from coop_envs.game.drawing import HEADER, INK, MARGIN, captioned

PIXELS = 320
MOST_SHOWN = 25
"""A picture shows at most this many groups, and this many members of each."""
GIVEN, KEPT = "#0072b2", "#f3d9c4"


def text(levels: Array) -> str:
    lines = [" ".join(f"{level:.2f}" for level in group) + f" | mean {group.mean():.2f}" for group in levels]
    return "\n".join(lines)


def frame(levels: Array, game: int) -> Array:
    """Draws a bar for each agent, blue up to its level, with a line at its group's mean. `game` counts the games."""
    image = captioned(PIXELS, PIXELS, f"game {game:,}", f"mean level {levels.mean():.2f}")
    draw = ImageDraw.Draw(image)
    shown = levels[:MOST_SHOWN, :MOST_SHOWN]
    height, width = PIXELS / len(shown), (PIXELS - 2 * MARGIN) / shown.shape[1]
    for row, group in enumerate(shown):
        bottom, full = HEADER + (row + 0.85) * height, 0.8 * height
        for column, level in enumerate(group):
            left, right = MARGIN + (column + 0.1) * width, MARGIN + (column + 0.9) * width
            draw.rectangle((left, bottom - full, right, bottom), KEPT)
            if level > 0:
                draw.rectangle((left, bottom - level * full, right, bottom), GIVEN)
        mean = bottom - levels[row].mean() * full
        draw.line((MARGIN, mean, PIXELS - MARGIN, mean), INK)
    return np.array(image)
