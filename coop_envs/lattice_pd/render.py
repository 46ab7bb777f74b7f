"""Pictures of the lattice dilemma, in text and in RGB."""

import colorsys
import functools
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from coop_envs.core.arrays import Array
from coop_envs.game.drawing import HEADER, captioned
from coop_envs.lattice_pd.graphs import Edges
from coop_envs.population.population import Layer

PIXELS = 320
MOST_DRAWN_NODES = 499
"""A larger graph is shown as its players in rows, because laying it out takes too long."""
COLOURS = np.array([(213, 94, 0), (0, 114, 178), (255, 255, 255)], np.uint8)
"""The colours of a defector, a cooperator and an empty place."""
MODE_COLOURS = np.array([(213, 94, 0), (0, 114, 178), (246, 196, 140), (166, 212, 240), (255,) * 3], np.uint8)
"""As `COLOURS`, with a pale defector and cooperator in between, for players whose rule is not the first."""
_STRATEGY_COLOURS = (*COLOURS[:2].tolist(), (240, 228, 66), (0, 158, 115), (204, 121, 167), (0, 0, 0))
_RULE_COLOURS = ((51, 34, 136), (221, 204, 119), (68, 170, 153), (170, 68, 153), (136, 136, 136))
_GOLDEN_ANGLE = 0.382  # as a share of the circle, so that successive hues lie far apart


def strategy_names(count: int) -> list[str]:
    """Returns the name of each of `count` strategies. All but the first two go by their numbers."""
    return ["defect", "cooperate", *(f"strategy_{number}" for number in range(2, count))]


def text(actions: Array) -> str:
    """Returns the actions in rows: d defects, C cooperates, and further strategies are digits, or + from 10."""
    letters = np.array(list("dC23456789+"))[np.minimum(actions, 10)]
    return "\n".join("".join(row) for row in _in_rows(letters, empty=" "))


def snapshot(
    edges: Edges | None, actions: Array, strategies: int, modes: Array, rule_names: Sequence[str]
) -> list[Layer]:
    """Returns a picture of the players' strategies and, if there are several rules, one of their rules."""
    properties = [("Strategy", actions, strategy_names(strategies), _STRATEGY_COLOURS)]
    if len(rule_names) > 1:
        properties.append(("Rule", modes, list(rule_names), _RULE_COLOURS))
    layers = []
    for title, values, names, first_colours in properties:
        colours = _palette(first_colours, len(names))
        layers.append(
            Layer(title, _picture(edges, colours[values]), dict(zip(names, colours.tolist(), strict=True)))
        )
    return layers


def frame(edges: Edges | None, actions: Array, round_: int, pale: Array | bool = False) -> Array:
    """Draws the players' actions, on their graph if it is small, or else in rows. `pale` marks players to draw pale."""
    colours = _palette(_STRATEGY_COLOURS, int(actions.max()) + 1)
    pale_colours = (colours // 3 + 170).astype(np.uint8)
    pale_colours[:2] = MODE_COLOURS[2:4][: len(colours)]
    picture = _picture(edges, np.where(np.reshape(pale, (-1, 1)), pale_colours[actions], colours[actions]))
    image = captioned(
        picture.shape[1], len(picture), f"round {round_:,}", f"{np.mean(actions == 1):.0%} cooperate"
    )
    image.paste(Image.fromarray(picture), (0, HEADER))
    return np.array(image)


def _palette(first_colours: Sequence[Sequence[int]], count: int) -> Array:
    """Returns `count` colours: the given ones, and after them hues around the colour circle."""
    further = (colorsys.hsv_to_rgb(index * _GOLDEN_ANGLE % 1, 0.6, 220) for index in range(count))
    return np.array([*first_colours, *further][:count], np.uint8)


def _picture(edges: Edges | None, colours: Array) -> Array:
    """Draws each player in its colour, on the graph if that is small, or else in rows."""
    if edges is not None and len(colours) <= MOST_DRAWN_NODES:
        return _draw_graph(edges, colours)
    rows = _in_rows(colours, empty=255)
    zoom = math.ceil(PIXELS / len(rows))
    return rows.repeat(zoom, axis=0).repeat(zoom, axis=1)


def _in_rows(values: Array, empty: int | str) -> Array:
    """Returns the players' values as the smallest square that holds them, filled up with `empty`."""
    side = math.isqrt(len(values) - 1) + 1
    square = np.full((side**2, *values.shape[1:]), empty, values.dtype)
    square[: len(values)] = values
    return square.reshape(side, side, *values.shape[1:])


@functools.lru_cache(maxsize=4)
def _layout(edges: Edges) -> Array:
    """Returns the position in pixels of each node, from a spring layout."""
    import networkx

    positions = networkx.spring_layout(networkx.Graph(list(edges)), seed=0)
    return np.array([positions[node] * (PIXELS / 2 - 10) + PIXELS / 2 for node in range(len(positions))])


def _draw_graph(edges: Edges, colours: Array) -> Array:
    image = Image.new("RGB", (PIXELS, PIXELS), "white")
    positions = _layout(edges)
    draw = ImageDraw.Draw(image)
    radius = 6 if len(positions) < 100 else 3
    for u, v in edges:
        draw.line((*positions[u], *positions[v]), "#cccccc")
    for position, colour in zip(positions, colours.tolist(), strict=True):
        draw.ellipse((*(position - radius), *(position + radius)), tuple(colour))
    return np.array(image)
