"""Pictures of the matrix game, in text and in RGB. `rounds` has both seats' actions in the latest rounds."""

import numpy as np
from PIL import ImageDraw

from coop_envs.core.arrays import Array
from coop_envs.game.drawing import HEADER, INK, MARGIN, captioned, font
from coop_envs.matrix_game.settings import COOPERATE, DEFECT, Game

SHOWN_ROUNDS = 16
LETTERS = "dC"
VERBS = ("defects", "cooperates")
COLOURS = ("#d55e00", "#0072b2")
"""The colours of defection and cooperation, which are the same as on the lattice."""
FLOOR = "#f1f1ee"
PLAYED = "#ffe08a"
SQUARE = 20
LEFT = 152
"""The pixel column at which the payoff table and the rounds begin, to the right of their labels."""
ENTRY_WIDTH = SHOWN_ROUNDS * SQUARE // 2
ENTRY_HEIGHT = 44
TABLE_TOP = HEADER + 26
ROUNDS_TOP = TABLE_TOP + 2 * ENTRY_HEIGHT + MARGIN


def text(cycle: int, rounds: list[list[int]]) -> str:
    """Returns a line of each agent's latest actions, oldest first, with `C` for cooperation and `d` for defection."""
    lines = [f"agent_{seat} {''.join(LETTERS[actions[seat]] for actions in rounds)}" for seat in range(2)]
    return "\n".join([f"round {cycle}", *map(str.rstrip, lines)])


def frame(game: Game, cycle: int, rounds: list[list[int]]) -> Array:
    width = LEFT + 2 * ENTRY_WIDTH + MARGIN
    height = ROUNDS_TOP + 2 * SQUARE + MARGIN
    image = captioned(width, height - HEADER, f"round {cycle}", "payoffs to agent_0, agent_1")
    draw = ImageDraw.Draw(image)
    _draw_table(draw, game.matrix, rounds[-1] if rounds else None)
    _draw_rounds(draw, rounds)
    return np.array(image)


def _draw_table(draw: ImageDraw.ImageDraw, matrix: list[list[float]], played: list[int] | None) -> None:
    """Draws the payoff table, and highlights the pair of actions that was `played` last."""
    order = (COOPERATE, DEFECT)
    for place, action in enumerate(order):
        beside = (LEFT - 8, TABLE_TOP + (place + 0.5) * ENTRY_HEIGHT)
        above = (LEFT + (place + 0.5) * ENTRY_WIDTH, TABLE_TOP - 12)
        draw.text(beside, f"agent_0 {VERBS[action]}", COLOURS[action], font(), anchor="rm")
        draw.text(above, f"agent_1 {VERBS[action]}", COLOURS[action], font(), anchor="mm")
    for row, first in enumerate(order):
        for column, second in enumerate(order):
            x = LEFT + column * ENTRY_WIDTH
            y = TABLE_TOP + row * ENTRY_HEIGHT
            fill = PLAYED if played == [first, second] else FLOOR
            draw.rectangle((x + 1, y + 1, x + ENTRY_WIDTH - 2, y + ENTRY_HEIGHT - 2), fill)
            payoffs = f"{matrix[first][second]:g}, {matrix[second][first]:g}"
            draw.text((x + ENTRY_WIDTH / 2, y + ENTRY_HEIGHT / 2), payoffs, INK, font(), anchor="mm")


def _draw_rounds(draw: ImageDraw.ImageDraw, rounds: list[list[int]]) -> None:
    for seat in range(2):
        y = ROUNDS_TOP + seat * SQUARE
        draw.text((LEFT - 8, y + SQUARE / 2), f"agent_{seat}", INK, font(), anchor="rm")
        for place in range(SHOWN_ROUNDS):
            x = LEFT + place * SQUARE
            fill = COLOURS[rounds[place][seat]] if place < len(rounds) else FLOOR
            draw.rectangle((x + 1, y + 1, x + SQUARE - 2, y + SQUARE - 2), fill)
