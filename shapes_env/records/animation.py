"""A reviewed game as a GIF."""

import io

from PIL import Image

from shapes_env.base.errors import InputError
from shapes_env.records.record import Record
from shapes_env.records.review import ERRORS, Review, ReviewedMove
from shapes_env.rendering.picture import table_image

MAX_FRAMES = 500

_MILLISECONDS = 900


def game_gif(record: Record, review: Review) -> bytes:
    """A frame for each position, with the win probabilities. It lingers on doubles, errors and the end."""
    if len(record.moves) >= MAX_FRAMES:
        raise InputError(f"A GIF has at most {MAX_FRAMES:,} frames, and this game has {len(record.moves):,} moves.")
    remarks = ["", *map(_remark, review.moves)]
    frames, durations = [], []
    moments = zip(record.positions, (None, *record.moves), review.chances, review.exact_positions, remarks, strict=True)
    for position, move, probabilities, exact, remark in moments:
        badges = [f"{'' if exact else '≈'}{probability:.0%}" for probability in probabilities]
        image = table_image(record.rules, position, move, record.labels, badges, remark)
        frames.append(image.quantize(method=Image.Quantize.MAXCOVERAGE))
        doubles = move is not None and move.throw is not None and move.throw.dice[0] == move.throw.dice[1]
        durations.append(_MILLISECONDS * (2 if doubles or remark else 1))
    durations[-1] = 4 * _MILLISECONDS
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()


def _remark(move: ReviewedMove) -> str:
    if move.verdict not in ERRORS:
        return ""
    return f"{move.verdict.capitalize()}. Better by {100 * move.cost:.1f} points: {move.best_text}."
