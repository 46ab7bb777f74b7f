"""Pictures of the lattice dilemma, in text and in RGB."""

import functools
import math

import numpy as np
from PIL import Image, ImageDraw

from coop_envs.core.arrays import Array
from coop_envs.game.drawing import HEADER, captioned
from coop_envs.lattice_pd.graphs import Edges

PIXELS = 320
MOST_DRAWN_NODES = 499
"""A larger graph is shown as its players in rows, because laying it out takes too long."""
COLOURS = np.array([(213, 94, 0), (0, 114, 178), (255, 255, 255)], np.uint8)
"""The colours of a defector, a cooperator and an empty place."""
MODE_COLOURS = np.array([(213, 94, 0), (0, 114, 178), (246, 196, 140), (166, 212, 240), (255,) * 3], np.uint8)
"""As `COLOURS`, with a pale defector and cooperator in between, for players whose rule is not the first."""


def text(actions: Array) -> str:
    return "\n".join("".join(row) for row in np.array(["d", "C", " "])[_in_rows(actions, empty=2)])


def frame(edges: Edges | None, actions: Array, round_: int, pale: Array | bool = False) -> Array:
    """Draws the players' actions, on their graph if it is small, or else in rows. `pale` marks players to draw pale."""
    colour_indices = actions + 2 * pale
    if edges is not None and len(actions) <= MOST_DRAWN_NODES:
        picture = _draw_graph(edges, MODE_COLOURS[colour_indices])
    else:
        rows = _in_rows(colour_indices, empty=len(MODE_COLOURS) - 1)
        zoom = math.ceil(PIXELS / len(rows))
        picture = MODE_COLOURS[rows].repeat(zoom, axis=0).repeat(zoom, axis=1)
    image = captioned(picture.shape[1], len(picture), f"round {round_:,}", f"{actions.mean():.0%} cooperate")
    image.paste(Image.fromarray(picture), (0, HEADER))
    return np.array(image)


def _in_rows(values: Array, empty: int) -> Array:
    """Returns the values as the smallest square that holds them, filled up with `empty`."""
    side = math.isqrt(len(values) - 1) + 1
    return np.pad(values, (0, side**2 - len(values)), constant_values=empty).reshape(side, side)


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
