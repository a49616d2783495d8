"""The small parts of a picture. Pillow draws no smooth edges, so each is drawn large once, and shrunk."""

import importlib.util
import math
from functools import cache, lru_cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from shapes_env.rendering.palette import INK, OF_SHAPE, PAPER
from shapes_env.rules import CIRCLE, SQUARE, TRIANGLE, Shape

_ZOOM = 4
_PIPS = {1: "4", 2: "26", 3: "246", 4: "0268", 5: "02468", 6: "023568"}
"""Places on a grid of three by three."""


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which comes with matplotlib: it has accents, and is the same on every machine."""
    spec = importlib.util.find_spec("matplotlib")
    assert spec is not None
    assert spec.origin is not None
    folder = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf"
    return ImageFont.truetype(folder / f"DejaVuSans{'-Bold' * bold}.ttf", size)


@lru_cache(256)
def plate(width: int, height: int, radius: int, fill: str, outline: str | None = None) -> Image.Image:
    """A rectangle with round corners."""
    image, pen = _blank(width, height)
    pen.rounded_rectangle((0, 0, image.width - 1, image.height - 1), radius * _ZOOM, fill, outline, 4 * _ZOOM)
    return image.reduce(_ZOOM)


@lru_cache(256)
def card(shape: Shape, size: int) -> Image.Image:
    image, pen = _blank(size, size)
    side, colour = image.width - 1, OF_SHAPE[shape]
    if shape == CIRCLE:
        pen.ellipse((0, 0, side, side), colour)
    elif shape == TRIANGLE:
        pen.polygon([(side / 2, 0.04 * side), (side, 0.96 * side), (0, 0.96 * side)], colour)
    elif shape == SQUARE:
        pen.rounded_rectangle((0, 0, side, side), side / 9, colour)
    else:  # with a hole, since a small octagon passes for a circle
        for reach, fill in ((0.5, colour), (0.22, PAPER)):
            pen.regular_polygon((side / 2, side / 2, reach * side / math.cos(math.pi / 8)), 8, fill=fill)
    return image.reduce(_ZOOM)


@cache
def die(face: int, size: int, fill: str) -> Image.Image:
    image, pen = _blank(size, size)
    side = image.width - 1
    pen.rounded_rectangle((0, 0, side, side), side / 5, fill)
    for place in _PIPS[face]:
        y, x = (side * (0.26 + 0.24 * step) for step in divmod(int(place), 3))
        pen.ellipse((x - side / 11, y - side / 11, x + side / 11, y + side / 11), INK)
    return image.reduce(_ZOOM)


def _blank(width: int, height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGBA", (width * _ZOOM, height * _ZOOM))
    return image, ImageDraw.Draw(image)
