"""Pictures of the matrix game, in text and in RGB. `rounds` has both seats' actions in the latest rounds."""

import itertools

import numpy as np
from PIL import ImageDraw

from coop_envs.core.arrays import Array
from coop_envs.game.drawing import HEADER, INK, MARGIN, captioned, font
from coop_envs.matrix_game.settings import COOPERATE, DEFECT, Game

SHOWN_ROUNDS = 16
LETTERS = {DEFECT: "d", COOPERATE: "C"}
VERBS = {DEFECT: "defects", COOPERATE: "cooperates"}
COLOURS = {DEFECT: "#d55e00", COOPERATE: "#0072b2"}
"""The colours of defection and cooperation, which are the same as on the lattice."""
OTHER_COLOURS = ("#009e73", "#cc79a7", "#b58900", "#555555", "#56b4e9", "#7b3294")
FLOOR = "#f1f1ee"
PLAYED = "#ffe08a"
SQUARE = 20
LEFT = 152
"""The pixel column at which the payoff table and the rounds begin, to the right of their labels."""
ENTRY_WIDTH = SHOWN_ROUNDS * SQUARE // 2
ENTRY_HEIGHT = 44
TABLE_TOP = HEADER + 26


def text(game: Game, cycle: int, rounds: list[list[int]]) -> str:
    """Returns each agent's latest actions, oldest first: `C` cooperates, `d` defects, and others are named."""
    marks = [LETTERS.get(name, name) for name in game.action_names]
    gap = "" if max(map(len, marks)) == 1 else " "
    lines = [f"agent_{seat} {gap.join(marks[actions[seat]] for actions in rounds)}" for seat in range(2)]
    return "\n".join([f"round {cycle}", *map(str.rstrip, lines)])


def frame(game: Game, cycle: int, rounds: list[list[int]]) -> Array:
    rows, columns = np.shape(game.matrix)
    rounds_top = TABLE_TOP + rows * ENTRY_HEIGHT + MARGIN
    width = LEFT + columns * ENTRY_WIDTH + MARGIN
    height = rounds_top + 2 * SQUARE + MARGIN
    image = captioned(width, height - HEADER, f"round {cycle}", "payoffs to agent_0, agent_1")
    draw = ImageDraw.Draw(image)
    spare = itertools.cycle(OTHER_COLOURS)
    colours = [COLOURS.get(name) or next(spare) for name in game.action_names]
    _draw_table(draw, game, colours, rounds[-1] if rounds else None)
    _draw_rounds(draw, rounds_top, colours, rounds)
    return np.array(image)


def _draw_table(draw: ImageDraw.ImageDraw, game: Game, colours: list[str], played: list[int] | None) -> None:
    """Draws the payoff table, and highlights the pair of actions that was `played` last."""
    payoffs = game.bimatrix
    labels = [VERBS.get(name, name) for name in game.action_names]
    # A named game has cooperation first, as in the literature, and a table keeps the user's order.
    rows, columns = (range(count) if game.table else (1, 0) for count in payoffs.shape[:2])
    for column, action in enumerate(columns):
        above = (LEFT + (column + 0.5) * ENTRY_WIDTH, TABLE_TOP - 12)
        draw.text(above, f"agent_1 {labels[action]}", colours[action], font(), anchor="mm")
    for row, first in enumerate(rows):
        y = TABLE_TOP + row * ENTRY_HEIGHT
        draw.text(
            (LEFT - 8, y + ENTRY_HEIGHT / 2), f"agent_0 {labels[first]}", colours[first], font(), anchor="rm"
        )
        for column, second in enumerate(columns):
            x = LEFT + column * ENTRY_WIDTH
            fill = PLAYED if played == [first, second] else FLOOR
            draw.rectangle((x + 1, y + 1, x + ENTRY_WIDTH - 2, y + ENTRY_HEIGHT - 2), fill)
            entry = "{:g}, {:g}".format(*payoffs[first, second])
            draw.text((x + ENTRY_WIDTH / 2, y + ENTRY_HEIGHT / 2), entry, INK, font(), anchor="mm")


def _draw_rounds(draw: ImageDraw.ImageDraw, top: int, colours: list[str], rounds: list[list[int]]) -> None:
    for seat in range(2):
        y = top + seat * SQUARE
        draw.text((LEFT - 8, y + SQUARE / 2), f"agent_{seat}", INK, font(), anchor="rm")
        for place in range(SHOWN_ROUNDS):
            x = LEFT + place * SQUARE
            fill = colours[rounds[place][seat]] if place < len(rounds) else FLOOR
            draw.rectangle((x + 1, y + 1, x + SQUARE - 2, y + SQUARE - 2), fill)
