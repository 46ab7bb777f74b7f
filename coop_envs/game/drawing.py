"""The captions, text and font that the tasks' pictures share."""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

HEADER, MARGIN, INK = 28, 12, "#333333"


def captioned(width: int, height: int, left: str, right: str, colour: str = INK) -> Image.Image:
    """Returns a white picture with `height` free pixels below a caption, whose `right` end is in `colour`."""
    image = Image.new("RGB", (width, HEADER + height), "white")
    draw = ImageDraw.Draw(image)
    draw.text((MARGIN, 6), left, INK, font())
    draw.text((width - MARGIN, 6), right, colour, font(), anchor="ra")
    return image


def text_picture(text: str, columns: int = 44, lines: int = 16) -> NDArray[np.uint8]:
    """Returns an RGB picture of the first lines of a text, with its characters aligned in columns."""
    width, height = 10, 18
    image = Image.new("RGB", (2 * MARGIN + columns * width, 2 * MARGIN + lines * height), "white")
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(text.splitlines()[:lines]):
        for column, character in enumerate(line[:columns]):
            place = (MARGIN + (column + 0.5) * width, MARGIN + row * height)
            draw.text(place, character, INK, font(), anchor="ma")
    return np.array(image)


@functools.cache
def font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Returns the font of all text in the pictures."""
    return ImageFont.load_default(14)
