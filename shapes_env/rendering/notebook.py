"""Hands and games as a notebook shows them. Pillow loads only when a picture is asked for."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from shapes_env.base.display import Styled, render
from shapes_env.game.messages import player_name
from shapes_env.game.state import Move
from shapes_env.rendering.palette import OF_SHAPE
from shapes_env.rendering.text import cards_text, move_text, rules_text, seat_names, turn_text
from shapes_env.rule_options import Rules
from shapes_env.rules import CIRCLE, OCTAGON, SQUARE, TRIANGLE, Hand, Position

if TYPE_CHECKING:
    from PIL import Image

_GAME = Path(__file__).with_name("templates") / "game.html"
_COUNT = Markup('{}<span style="color:{}">{}</span>')
_SIGNS = {CIRCLE: "●", TRIANGLE: "▲", SQUARE: "■"}
"""Few fonts have an octagon, so that one is written out."""


def hand_cell(hand: Hand) -> Styled:
    """The four counts in a terminal. In HTML, each count with its shape."""
    parts = [_COUNT.format(hand[shape], OF_SHAPE[shape], sign) for shape, sign in _SIGNS.items()]
    html = Markup(" ").join(parts)
    if hand[OCTAGON] > 0:
        html += f" and {cards_text(hand[OCTAGON], OCTAGON)}"
    return Styled(",".join(map(str, hand)), html)


def game_html(
    rules: Rules, moves: Sequence[Move], positions: Sequence[Position], names: Sequence[str], ending: str
) -> str:
    """The last position, and each move in words. `positions` are the opening, and then that after each move."""
    picture = table_png(rules, positions[-1], moves[-1] if moves else None, names)
    texts = [move_text(rules, move, after, names) for move, after in zip(moves, positions[1:], strict=True)]
    return render(_GAME, title=f"{rules_text(rules)}. {ending}", picture=picture, moves=texts)


def table_png(rules: Rules, position: Position, last_move: Move | None, names: Sequence[str] = ()) -> bytes:
    from shapes_env.rendering.picture import table_image

    return _png(table_image(rules, position, last_move, names or seat_names(rules)))


def hands_png(position: Position, names: Sequence[str], caption: Sequence[str]) -> bytes:
    from shapes_env.rendering.picture import hands_image

    return _png(hands_image(position, names, caption))


def position_png(position: Position) -> bytes:
    names = [player_name(seat) for seat in range(len(position.hands))]
    return hands_png(position, names, [turn_text(position, names)])


def _png(image: "Image.Image") -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()
