"""The kernels of the exact results. `shapes_env.exact.grid` says how the tables are laid out.

`after` tables hold the expected reward, from -1 to 1, of a player who has just moved. `limits` are the
largest counts of the mover's hands, and `other_limits` those of the other player's.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy import float32, uint64

from shapes_env.encoding import Array
from shapes_env.kernels.jit import kernel, part
from shapes_env.kernels.layout import NO_GIFT, Int
from shapes_env.rules import CIRCLE, OCTAGON, SQUARE, TRIANGLE

Moveset: TypeAlias = Any

WINS = -1
ILLEGAL = -2

WHOLE_SHARE = 65_532
"""A probability of 1 in a table of uint16 shares. Halves, thirds and quarters of it are whole numbers."""

TIE = 2e-6
"""Actions this close in reward, which is 1e-6 in win probability, count as equally good."""

# Less probability than this is dropped, before it becomes a subnormal number that slows the processor.
_NEGLIGIBLE = 1e-18


@part
def _gift_shift(gift: Int, other_limits: Array) -> tuple[int, int]:
    """How far a circle or triangle moves the receiver within a stage, and how many places can take one."""
    line = other_limits[CIRCLE.value] + 1
    size = line * (other_limits[TRIANGLE.value] + 1)
    shift = 1 if gift == CIRCLE.value else line if gift == TRIANGLE.value else 0
    return shift, size - shift


@part
def _loses_by_gift(gift: Int, stage: Int, other_limits: Array) -> bool:
    goal = other_limits[SQUARE.value] + 1
    return bool(gift == SQUARE.value and stage % goal == goal - 1)


@part
def _roll_row(after: Array, moves: Moveset, other_limits: Array, hand: Int, stage: Int, row: Array) -> None:
    """The value of rolling with `hand` against each hand of a stage."""
    size, line = len(row), other_limits[CIRCLE.value] + 1
    settled = float32(0)
    for place in range(size):
        row[place] = 0
    for outcome in range(moves.starts[hand], moves.starts[hand + 1]):
        reached, chance, gift = moves.hands[outcome], moves.probabilities[outcome], moves.gifts[outcome]
        if reached == WINS:
            settled += chance
        elif _loses_by_gift(gift, stage, other_limits):
            settled -= chance
        else:
            column = stage + (gift == SQUARE.value)
            shift, movable = _gift_shift(gift, other_limits)
            for place in range(movable):
                row[place] += chance * after[column, reached, uint64(place + shift)]
            # A receiver at the cap stays where they are.
            for place in range(movable, size):
                row[uint64(place)] += chance * after[column, reached, uint64(place)]
            if gift == CIRCLE.value:
                for place in range(line - 1, movable, line):
                    row[place] += chance * (after[column, reached, place] - after[column, reached, place + 1])
    for place in range(size):
        row[place] += settled


@kernel
def back_up(
    after: Array, moves: Moveset, other_limits: Array, shares: Array, pairs: Array, rows: Array, out: Array
) -> None:
    """The mover's values for `pairs` of stages, in the places `rows[0]` to `rows[1]` of the mover's stage.

    The mover plays by `shares`, the probabilities of the three exchanges, or plays best if that is empty.
    """
    size = after.shape[2]
    rolled, row = np.empty(size, np.float32), np.empty(size, np.float32)
    for pair in range(len(pairs)):
        stage = pairs[pair, 1]
        for own in range(rows[0], rows[1]):
            hand = pairs[pair, 0] * out.shape[1] + own
            _roll_row(after, moves, other_limits, hand, stage, rolled)
            for place in range(size):
                row[place] = rolled[place]
            for shape in range(3):
                reached = moves.exchanges[hand, shape]
                if reached == ILLEGAL:
                    continue
                wins, source = reached == WINS, max(reached, 0)
                if len(shares) == 0:
                    for place in range(size):
                        value = after[stage, source, place]
                        row[place] = max(row[place], float32(1) if wins else value)
                else:
                    for place in range(size):
                        value = after[stage, source, place]
                        share = float32(shares[stage, hand, shape, place]) * float32(1 / WHOLE_SHARE)
                        row[place] += share * ((float32(1) if wins else value) - rolled[place])
            for place in range(size):
                out[pair, own, place] = row[place]


@kernel
def store(values: Array, pairs: Array, rows: Array, other_after: Array) -> float:
    """Enter the mover's values in the other player's table, in the places `rows[0]` to `rows[1]` of that
    player's stage. Returns the largest change.
    """
    own_size, other_size = values.shape[1:]
    turned = np.empty((16, own_size), np.float32)
    changes = np.zeros(own_size, np.float32)
    for pair in range(len(pairs)):
        stage = pairs[pair, 0]
        for first in range(rows[0], rows[1], 16):
            width = min(16, rows[1] - first)
            for own in range(own_size):
                for step in range(width):
                    turned[step, own] = -values[pair, own, uint64(first + step)]
            for step in range(width):
                hand = pairs[pair, 1] * other_size + first + step
                for own in range(own_size):
                    changes[own] = max(changes[own], abs(turned[step, own] - other_after[stage, hand, own]))
                    other_after[stage, hand, own] = turned[step, own]
    return float(changes.max())


@kernel
def choose_best(after: Array, moves: Moveset, other_limits: Array, rows: Array, actions: Array) -> None:
    """For the hands `rows[0]` to `rows[1]`, the lowest-numbered action within TIE of the best."""
    size = after.shape[2]
    values, best = np.empty((4, size), np.float32), np.empty(size, np.float32)
    rolled = values[0]
    for stage in range(len(after)):
        for hand in range(rows[0], rows[1]):
            _roll_row(after, moves, other_limits, hand, stage, rolled)
            for place in range(size):
                best[place] = rolled[place]
            for shape in range(3):
                reached = moves.exchanges[hand, shape]
                fixed, source = float32(1 if reached == WINS else -2), max(reached, 0)
                for place in range(size):
                    value = after[stage, source, place]
                    values[1 + shape, place] = fixed if reached < 0 else value
                    best[place] = max(best[place], values[1 + shape, place])
            for place in range(size):
                enough = best[place] - float32(TIE)
                action = 2 if values[2, place] >= enough else 3
                action = 1 if values[1, place] >= enough else action
                actions[stage, hand, place] = 0 if values[0, place] >= enough else action


@kernel
def flow(
    arrived: Array,
    other_arrived: Array,
    moves: Moveset,
    other_limits: Array,
    shares: Array,
    pairs: Array,
    visits: Array,
) -> float:
    """The reverse of `back_up`: move probability one turn forward, and return how much moved.

    It is taken from `other_arrived`, where the other player has just moved, and added to `arrived`.
    `visits`, unless it is empty, counts what passes through each position.
    """
    own_size, size, line = other_arrived.shape[2], arrived.shape[2], other_limits[CIRCLE.value] + 1
    waiting, rolling = np.empty((own_size, size), np.float32), np.empty(size, np.float32)
    totals = np.empty(own_size, np.float32)
    moved = 0.0
    for pair in range(len(pairs)):
        own_stage, stage = pairs[pair, 0], pairs[pair, 1]
        totals[:] = 0
        for place in range(size):
            for own in range(own_size):
                mass = other_arrived[own_stage, stage * size + place, own]
                waiting[own, place] = mass = mass if mass > _NEGLIGIBLE else float32(0)
                totals[own] += mass
                other_arrived[own_stage, stage * size + place, own] = 0
        for own in range(own_size):
            if totals[own] == 0:
                continue
            moved += totals[own]
            hand = own_stage * own_size + own
            for place in range(size):
                rolling[place] = waiting[own, place]
            if len(visits) > 0:
                for place in range(size):
                    visits[stage, hand, place] += rolling[place]
            for shape in range(3):
                reached = moves.exchanges[hand, shape]
                if reached == ILLEGAL:
                    continue
                kept, target = float32(reached != WINS), max(reached, 0)
                for place in range(size):
                    mass = waiting[own, place] * (float32(shares[stage, hand, shape, place]) / float32(WHOLE_SHARE))
                    rolling[place] -= mass
                    arrived[stage, target, place] += kept * mass
            for outcome in range(moves.starts[hand], moves.starts[hand + 1]):
                reached, chance, gift = moves.hands[outcome], moves.probabilities[outcome], moves.gifts[outcome]
                if reached == WINS or _loses_by_gift(gift, stage, other_limits):
                    continue
                column = stage + (gift == SQUARE.value)
                if gift == CIRCLE.value:
                    for first in range(0, size, line):
                        for step in range(line):
                            moved_to = first + min(step + 1, line - 1)
                            arrived[column, reached, moved_to] += chance * rolling[first + step]
                    continue
                shift, movable = _gift_shift(gift, other_limits)
                for place in range(movable):
                    arrived[column, reached, uint64(place + shift)] += chance * rolling[place]
                for place in range(movable, size):
                    arrived[column, reached, place] += chance * rolling[place]
    return moved


@part
def _locate(views: Array, row: int, start: int, limits: Array, gift: Int) -> tuple[int, int]:
    """The stage, and the place in it, of a hand within an observation: capped, then given a card."""
    circles = min(int(views[row, start + CIRCLE.value]) + (gift == CIRCLE.value), limits[CIRCLE.value])
    triangles = min(int(views[row, start + TRIANGLE.value]) + (gift == TRIANGLE.value), limits[TRIANGLE.value])
    squares = min(int(views[row, start + SQUARE.value]) + (gift == SQUARE.value), limits[SQUARE.value])
    octagons = min(int(views[row, start + OCTAGON.value]), limits[OCTAGON.value])
    stage = max(octagons, 0) * (limits[SQUARE.value] + 1) + max(squares, 0)
    return stage, max(triangles, 0) * (limits[CIRCLE.value] + 1) + max(circles, 0)


@part
def _number(views: Array, row: int, start: int, limits: Array) -> int:
    stage, place = _locate(views, row, start, limits, NO_GIFT)
    return int(stage * (limits[CIRCLE.value] + 1) * (limits[TRIANGLE.value] + 1) + place)


@kernel
def cells(views: Array, own_start: int, limits: Array, other_limits: Array) -> Array:
    """Flat indices into a table of the player whose hand starts at the column `own_start` of `views`."""
    hands = (limits + 1).prod()
    size = (other_limits[CIRCLE.value] + 1) * (other_limits[TRIANGLE.value] + 1)
    found = np.empty(len(views), np.int64)
    for row in range(len(views)):
        stage, place = _locate(views, row, 4 - own_start, other_limits, NO_GIFT)
        found[row] = (stage * hands + _number(views, row, own_start, limits)) * size + place
    return found


@kernel
def action_values(after: Array, moves: Moveset, limits: Array, other_limits: Array, views: Array) -> Array:
    """`(n, 4)` rewards of the mover's actions, with both hands capped. Illegal ones are NaN."""
    values = np.full((len(views), 4), np.nan)
    for row in range(len(views)):
        hand = _number(views, row, 0, limits)
        stage, place = _locate(views, row, 4, other_limits, NO_GIFT)
        rolled = 0.0
        for outcome in range(moves.starts[hand], moves.starts[hand + 1]):
            reached, chance, gift = moves.hands[outcome], moves.probabilities[outcome], moves.gifts[outcome]
            if reached == WINS:
                rolled += chance
            elif _loses_by_gift(gift, stage, other_limits):
                rolled -= chance
            elif gift == NO_GIFT:
                rolled += chance * after[stage, reached, place]
            else:
                given_stage, given_place = _locate(views, row, 4, other_limits, gift)
                rolled += chance * after[given_stage, reached, given_place]
        values[row, 0] = rolled
        for shape in range(3):
            reached = moves.exchanges[hand, shape]
            if reached != ILLEGAL:
                values[row, 1 + shape] = 1.0 if reached == WINS else after[stage, reached, place]
    return values
