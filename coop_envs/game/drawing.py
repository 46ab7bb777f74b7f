"""What the tasks' pictures share."""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

HEADER, MARGIN, INK = 28, 12, "#333333"


def captioned(width: int, height: int, left: str, right: str, colour: str = INK) -> Image.Image:
    """A white picture with a line of text above `height` free pixels."""
    image = Image.new("RGB", (width, HEADER + height), "white")
    draw = ImageDraw.Draw(image)
    draw.text((MARGIN, 6), left, INK, font())
    draw.text((width - MARGIN, 6), right, colour, font(), anchor="ra")
    return image


def text_picture(text: str, columns: int = 44, lines: int = 16) -> NDArray[np.uint8]:
    """The first lines of a text, with its characters in columns."""
    width, height = 10, 18
    image = Image.new("RGB", (2 * MARGIN + columns * width, 2 * MARGIN + lines * height), "white")
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(text.splitlines()[:lines]):
        for column, character in enumerate(line[:columns]):
            draw.text(
                (MARGIN + (column + 0.5) * width, MARGIN + row * height), character, INK, font(), anchor="ma"
            )
    return np.array(image)


@functools.cache
def font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """That of the captions, for any other text in a picture."""
    return ImageFont.load_default(14)
