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
"""Defectors, cooperators, and no one."""
MODE_COLOURS = np.array([(213, 94, 0), (0, 114, 178), (246, 196, 140), (166, 212, 240), (255,) * 3], np.uint8)
"""The same, but pale for players whose rule is not the first."""


def text(actions: Array) -> str:
    return "\n".join("".join(row) for row in np.array(["d", "C", " "])[_in_rows(actions, empty=2)])


def frame(edges: Edges | None, actions: Array, round_: int, pale: Array | None = None) -> Array:
    colours, kinds = (COLOURS, actions) if pale is None else (MODE_COLOURS, actions + 2 * pale)
    if edges is not None and len(actions) <= MOST_DRAWN_NODES:
        picture = _draw_graph(edges, colours[kinds])
    else:
        rows = _in_rows(kinds, empty=len(colours) - 1)
        zoom = math.ceil(PIXELS / len(rows))
        picture = colours[rows].repeat(zoom, axis=0).repeat(zoom, axis=1)
    image = captioned(picture.shape[1], len(picture), f"round {round_:,}", f"{actions.mean():.0%} cooperate")
    image.paste(Image.fromarray(picture), (0, HEADER))
    return np.array(image)


def _in_rows(values: Array, empty: int) -> Array:
    side = math.isqrt(len(values) - 1) + 1
    return np.pad(values, (0, side**2 - len(values)), constant_values=empty).reshape(side, side)


@functools.lru_cache(maxsize=4)
def _layout(edges: Edges) -> Array:
    import networkx

    places = networkx.spring_layout(networkx.Graph(list(edges)), seed=0)
    return np.array([places[node] * (PIXELS / 2 - 10) + PIXELS / 2 for node in range(len(places))])


def _draw_graph(edges: Edges, colours: Array) -> Array:
    image = Image.new("RGB", (PIXELS, PIXELS), "white")
    places = _layout(edges)
    draw = ImageDraw.Draw(image)
    radius = 6 if len(places) < 100 else 3
    for u, v in edges:
        draw.line((*places[u], *places[v]), "#cccccc")
    for place, colour in zip(places, colours.tolist(), strict=True):
        draw.ellipse((*(place - radius), *(place + radius)), tuple(colour))
    return np.array(image)
