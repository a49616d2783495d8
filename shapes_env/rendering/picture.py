"""The table as a picture."""

import numpy as np
from PIL import Image, ImageDraw

from shapes_env.encoding import Array
from shapes_env.game import Move
from shapes_env.options import Rules
from shapes_env.rendering.text import table_text
from shapes_env.rules import Position


def table_picture(rules: Rules, position: Position, last_move: Move | None = None) -> Array:
    """A uint8 array shaped `(height, width, 3)`. Its size depends on the rules alone."""
    image = Image.new("RGB", (400, 16 * (rules.num_players + 5)), "white")
    ImageDraw.Draw(image).multiline_text((8, 8), table_text(rules, position, last_move), fill="black")
    return np.array(image)
