"""What the tasks' pictures share."""

import functools

from PIL import Image, ImageDraw, ImageFont

HEADER, MARGIN, INK = 28, 12, "#333333"


def captioned(width: int, height: int, left: str, right: str, colour: str = INK) -> Image.Image:
    """A white picture with a line of text above `height` free pixels."""
    image = Image.new("RGB", (width, HEADER + height), "white")
    draw = ImageDraw.Draw(image)
    draw.text((MARGIN, 6), left, INK, _font())
    draw.text((width - MARGIN, 6), right, colour, _font(), anchor="ra")
    return image


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(14)
