"""Encodes the pictures of an episode, which are RGB arrays indexed [row, column, colour], as GIF and PNG."""

import io
from collections.abc import Iterable
from typing import Any

from PIL import Image


def gif(frames: Iterable[Any], frames_per_second: float) -> bytes:
    images = [Image.fromarray(frame).quantize(64, Image.Quantize.FASTOCTREE) for frame in frames]
    buffer = io.BytesIO()
    timing = {"duration": 1000 / frames_per_second, "loop": 0}
    images[0].save(buffer, "gif", save_all=True, append_images=images[1:], optimize=False, **timing)
    return buffer.getvalue()


def png(frame: Any) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, "png")
    return buffer.getvalue()
