"""The table as a picture."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shapes_env.base.arrays import Array
from shapes_env.game.state import Move
from shapes_env.rendering import sprites
from shapes_env.rendering.palette import DARK_FELT, FELT, GOLD, HOLLOW, INK, MUTED, OF_SEAT, PAPER
from shapes_env.rendering.text import move_text, rules_text, seat_names, status_text
from shapes_env.rule_options import Rules
from shapes_env.rules import CIRCLE, OCTAGON, SQUARE, TRIANGLE, Hand, Position, Shape, winner

# Video encoders want a picture's sides to be multiples of 16.
_GAP = 16
_SEAT_WIDTH, _SEAT_HEIGHT, _STRIP_HEIGHT = 368, 192, 96
_BOARD, _CARD, _DIE = 132, 22, 48
_CARDS_SHOWN = 6
_HAND_WIDTH, _HAND_HEIGHT, _ROW_HEIGHT, _LINE_HEIGHT = 240, 176, 30, 24


def table_picture(rules: Rules, position: Position, last_move: Move | None = None) -> Array:
    """A uint8 array shaped `(height, width, 3)`. Its size depends on the rules alone."""
    return np.array(table_image(rules, position, last_move, seat_names(rules)))


def table_image(
    rules: Rules,
    position: Position,
    last_move: Move | None,
    names: Sequence[str],
    badges: Sequence[str] = (),
    remark: str = "",
) -> Image.Image:
    """`badges` stand beside the names, by seat. `remark` follows the last move."""
    columns, width, seats_height = _grid(rules.num_players, _SEAT_WIDTH, _SEAT_HEIGHT)
    sheet = _Sheet(width, seats_height + _STRIP_HEIGHT)
    won = winner(rules, position)
    for seat, hand in enumerate(position.hands):
        row, column = divmod(seat, columns)
        vacant = max(0, (row + 1) * columns - rules.num_players)
        left = _GAP + (2 * column + vacant) * (_SEAT_WIDTH + _GAP) // 2
        top = _GAP + row * (_SEAT_HEIGHT + _GAP)
        marked = seat == (position.to_move if won is None else won)
        sheet.put(sprites.plate(_SEAT_WIDTH, _SEAT_HEIGHT, 14, PAPER, GOLD if marked else None), left, top)
        _draw_name(sheet, left, top, seat, names[seat], room=250)
        if badges:
            sheet.write(badges[seat], left + _SEAT_WIDTH - 18, top + 24, sprites.font(16), MUTED, anchor="rm")
        _draw_board(sheet, left + 16, top + 44, rules.goal, hand[SQUARE])
        _draw_cards(sheet, left + 16 + _BOARD + 14, top + 44, hand, rules)
    status = " ".join(filter(None, [remark, status_text(rules, position, names)]))
    words = f"{rules_text(rules)}." if last_move is None else move_text(rules, last_move, position, names)
    _draw_strip(sheet, seats_height, last_move, words, status)
    return sheet.image


def hands_image(position: Position, names: Sequence[str], caption: Sequence[str]) -> Image.Image:
    """The hands alone, above some lines of text. A position does not know its goal, so there are no boards to fill."""
    columns, width, hands_height = _grid(len(position.hands), _HAND_WIDTH, _HAND_HEIGHT)
    sheet = _Sheet(width, hands_height + len(caption) * _LINE_HEIGHT + _GAP)
    for seat, hand in enumerate(position.hands):
        row, column = divmod(seat, columns)
        left, top = _GAP + column * (_HAND_WIDTH + _GAP), _GAP + row * (_HAND_HEIGHT + _GAP)
        outline = GOLD if seat == position.to_move else None
        sheet.put(sprites.plate(_HAND_WIDTH, _HAND_HEIGHT, 14, PAPER, outline), left, top)
        _draw_name(sheet, left, top, seat, names[seat], room=_HAND_WIDTH - 46)
        for shape in Shape:
            _draw_row(sheet, left + 14, top + 58 + shape * _ROW_HEIGHT, shape, hand[shape], _CARDS_SHOWN)
    sheet.pen.rectangle((0, hands_height, width, sheet.image.height), DARK_FELT)
    for place, line in enumerate(caption):
        middle = hands_height + (_GAP + _LINE_HEIGHT) // 2 + place * _LINE_HEIGHT
        sheet.write(line, _GAP, middle, sprites.font(15), PAPER, room=width - 2 * _GAP)
    return sheet.image


def _grid(seats: int, width: int, height: int) -> tuple[int, int, int]:
    """For plates of this size: how many go in a row, and the width and height of all of them with their gaps."""
    columns = 2 if seats in (2, 4) else 3
    return columns, _GAP + columns * (width + _GAP), _GAP + math.ceil(seats / columns) * (height + _GAP)


class _Sheet:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width, height), FELT)
        self.pen = ImageDraw.Draw(self.image)

    def put(self, sprite: Image.Image, left: int, top: int) -> None:
        self.image.paste(sprite, (left, top), sprite)

    def write(
        self, text: str, x: int, y: int, font: ImageFont.FreeTypeFont, ink: str, room: int = 0, anchor: str = "lm"
    ) -> None:
        """Text that is wider than `room` is set smaller."""
        if room and (width := font.getlength(text)) > room:
            font = font.font_variant(size=max(6, int(font.size * room / width)))
        self.pen.text((x, y), text, ink, font, anchor)


def _draw_name(sheet: _Sheet, left: int, top: int, seat: int, name: str, room: int) -> None:
    sheet.put(sprites.plate(6, 18, 3, OF_SEAT[seat]), left + 16, top + 15)
    sheet.write(name, left + 30, top + 24, sprites.font(16, bold=True), INK, room)


def _draw_board(sheet: _Sheet, left: int, top: int, goal: int, squares: int) -> None:
    across = math.ceil(math.sqrt(goal))
    step = _BOARD // max(across, 2)
    size = step - max(2, step // 10)
    for place in range(goal):
        row, column = divmod(place, across)
        sprite = sprites.card(SQUARE, size) if place < squares else sprites.plate(size, size, size // 9, HOLLOW)
        sheet.put(sprite, left + column * step, top + row * step)


def _draw_cards(sheet: _Sheet, left: int, top: int, hand: Hand, rules: Rules) -> None:
    for row, shape in enumerate((CIRCLE, TRIANGLE, OCTAGON)):
        price = 3 if shape == OCTAGON else rules.prices[shape]
        _draw_row(sheet, left, top + 20 + row * _BOARD // 3, shape, hand[shape], price)


def _draw_row(sheet: _Sheet, left: int, middle: int, shape: Shape, count: int, set_size: int) -> None:
    """The count, then the cards, overlapping once there are many. A gap follows each set, while there is room."""
    sheet.write(str(count), left + 26, middle, sprites.font(17, bold=True), INK if count else MUTED, 36, "rm")
    sprite, shown = sprites.card(shape, _CARD), min(count, 3 * _CARDS_SHOWN)
    if count == 0:
        faint = sprite.copy()
        faint.putalpha(sprite.getchannel("A").point(lambda alpha: alpha // 7))
        sheet.put(faint, left + 36, middle - _CARD // 2)
    step = min(_CARD + 2, (_CARD + 2) * (_CARDS_SHOWN - 1) / max(shown - 1, 1))
    gap = 8 // max(1, (_CARDS_SHOWN - 1) // set_size) if shown <= _CARDS_SHOWN else 0
    for place in range(shown):
        x = left + 36 + round(place * step) + gap * (place // set_size)
        if step < _CARD:  # a rim of paper parts it from the card below
            sheet.image.paste(PAPER, (x - 2, middle - _CARD // 2), sprite)
        sheet.put(sprite, x, middle - _CARD // 2)


def _draw_strip(sheet: _Sheet, top: int, move: Move | None, words: str, status: str) -> None:
    sheet.pen.rectangle((0, top, sheet.image.width, sheet.image.height), DARK_FELT)
    dice = move.throw.dice if move is not None and move.throw is not None else ()
    if dice:
        pair = GOLD if dice[0] == dice[1] else PAPER
        faces = [sprites.die(face, _DIE, fill) for face, fill in zip(dice, (pair, pair, PAPER), strict=False)]
    else:
        faces = [sprites.plate(_DIE, _DIE, _DIE // 5, FELT)] * 2
    for place, sprite in enumerate(faces):
        sheet.put(sprite, _GAP + place * (_DIE + 8), top + (_STRIP_HEIGHT - _DIE) // 2)
    left = _GAP + len(faces) * (_DIE + 8) + 10
    room = sheet.image.width - left - _GAP
    sheet.write(words, left, top + 36, sprites.font(17), PAPER, room)
    sheet.write(status, left, top + 62, sprites.font(14), GOLD, room)
