"""The kernels for three players.

A position is the hands of the mover, the next player and the last. Work goes by rows: one hand of the mover's and
one of the next player's against all of the last's. So what belongs to a move is indexed `[next, mover, last]`,
before the move and after it. `transpose` turns that into the same order for the move before.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int32, uint8, uint64

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import borrowing_kernel, inlined, kernel
from shapes_env.engine.kernels.lanes import above, filled, has_bits, load, load_padded, spliced, store
from shapes_env.engine.kernels.layout import Int
from shapes_env.rules import CIRCLE
from shapes_env.solver.core.kernels.common import (
    CERTAIN,
    ILLEGAL,
    ROW,
    TIE,
    WINS,
    HandMoves,
    Index,
    best_action,
    locate,
    transpose_block,
)

CHOSEN = -1.0
"""In place of the share of gifts that go to the last player."""

ACTION_BITS = 3
GIFT_BIT = 4
"""A *code* holds the action in its lowest two bits. `GIFT_BIT << shape` is set if that gift goes to the last player."""

# Less probability than this is dropped, before it becomes a subnormal number that slows the processor.
_NEGLIGIBLE = 1e-15
_BLOCK = 64


class Turn(NamedTuple):
    """One player's turn, as the kernels see it."""

    moves: HandMoves
    next_given: Array
    """`[shape, hand]`: the next player's hand after a gift, or WINS."""
    last_given: Array
    last_width: int
    share_to_last: float
    """Of gifts, or CHOSEN."""
    codes: Array
    probs: Array
    """How often each exchange is played, then how often each gift goes to the last player. If empty, see `codes`."""


@inlined
def _shares_to_last(turn: Turn, following: int, hand: int, shape: int, shares: Array) -> None:
    if turn.share_to_last != CHOSEN:
        for last in range(len(shares)):
            shares[last] = turn.share_to_last
    elif len(turn.probs) > 0:
        for last in range(len(shares)):
            shares[last] = float32(turn.probs[3 + shape, following, hand, last]) * float32(1 / CERTAIN)
    else:
        bit = uint8(GIFT_BIT << shape)
        for last in range(len(shares)):
            shares[last] = float32(1) if uint8(turn.codes[following, hand, last] & bit) else float32(0)


@inlined
def _shares_exchanged(turn: Turn, following: int, hand: int, shape: int, shares: Array) -> None:
    if len(turn.probs) > 0:
        for last in range(len(shares)):
            shares[last] = float32(turn.probs[shape, following, hand, last]) * float32(1 / CERTAIN)
    else:
        action = uint8(1 + shape)
        for last in range(len(shares)):
            played = uint8(turn.codes[following, hand, last] & ACTION_BITS)
            shares[last] = float32(1) if played == action else float32(0)


@inlined
def _given_to_last(turn: Turn, after: Array, row: Int, shape: int, last_wins: float32, given: Array) -> None:
    """Write the row of `after` that starts at `row`, as it is once the last player has received a card."""
    width = turn.last_width
    for start in range(0, after.shape[2], width):
        reached = turn.last_given[shape, start]
        for first in range(0, width, ROW):
            if reached == WINS:
                values = filled(last_wins, ROW)
            else:
                values = load_padded(after, row + reached + first, ROW)
                if shape == CIRCLE.value:  # the receiver moves one place along their line, except at its end
                    values = spliced(values, load_padded(after, row + start + first, ROW), width - 1 - first)
            store(given, shape * given.shape[1] + start + first, values)


@borrowing_kernel
def back_up(
    turn: Turn, plays_best: bool, on_win: Array, after: Array, before: Array, room: Array, start: int, stop: int
) -> None:
    """One player's rewards `before` a turn, from those `after` it, for some of the next player's hands.

    `on_win` is that player's reward if the mover wins, the next player or the last. With `plays_best` the rewards are
    the mover's, and the best choices are written to `turn.codes`. `room` is from `room_for_rows`.
    """
    moves, (_, hands, size) = turn.moves, after.shape
    mixes, is_chosen = len(turn.probs) > 0, turn.share_to_last == CHOSEN
    for following in range(start, stop):
        for hand in range(hands):
            own, plane, here = uint64(hand), following * hands * size, (following * hands + hand) * size
            for shape in range(3):
                if moves.gift_probs[own, shape] > 0:
                    _given_to_last(turn, after, plane + moves.after_gifts[own, shape] * size, shape, on_win[2], room)

            for last in range(0, size, ROW):
                roll, more = filled(moves.win_probs[own] * on_win[0], ROW), filled(0, ROW)
                for pair in range(0, moves.roll_counts[own], 2):
                    one, two, at = uint64(pair), uint64(pair + 1), plane + last
                    roll += moves.roll_probs[own, one] * load_padded(after, at + moves.rolled[own, one] * size, ROW)
                    more += moves.roll_probs[own, two] * load_padded(after, at + moves.rolled[own, two] * size, ROW)

                codes = filled(0, ROW) if plays_best else load_padded(turn.codes, here + last, ROW)
                for shape in range(3):
                    if moves.gift_probs[own, shape] == 0:
                        continue
                    receiver = turn.next_given[shape, following]
                    at = (receiver * hands + moves.after_gifts[own, shape]) * size + last
                    to_next = filled(on_win[1], ROW) if receiver == WINS else load_padded(after, at, ROW)
                    gain = load(room, shape * room.shape[1] + last, ROW) - to_next
                    if not is_chosen:
                        share = filled(turn.share_to_last, ROW)
                    elif plays_best:
                        share = above(gain, TIE)
                        codes += share * (GIFT_BIT << shape)
                    elif mixes:
                        share = load_padded(turn.probs, (3 + shape) * after.size + here + last, ROW) * (1 / CERTAIN)
                    else:
                        share = has_bits(codes, GIFT_BIT << shape, GIFT_BIT << shape)
                    more += moves.gift_probs[own, shape] * (to_next + share * gain)
                roll += more

                a, b, c = moves.exchanged[own, 0], moves.exchanged[own, 1], moves.exchanged[own, 2]
                at, won = plane + last, on_win[0]
                exchanged = (
                    load_padded(after, at + a * size, ROW) if a >= 0 else filled(won if a == WINS else -2, ROW),
                    load_padded(after, at + b * size, ROW) if b >= 0 else filled(won if b == WINS else -2, ROW),
                    load_padded(after, at + c * size, ROW) if c >= 0 else filled(won if c == WINS else -2, ROW),
                )
                if plays_best:
                    codes += best_action(roll, *exchanged)
                    store(room, 4 * room.shape[1] + last, codes)
                value = roll
                for shape in range(3):
                    if moves.exchanged[own, shape] == ILLEGAL:
                        continue
                    if mixes and not plays_best:
                        share = load_padded(turn.probs, shape * after.size + here + last, ROW) * (1 / CERTAIN)
                    else:
                        share = has_bits(codes, ACTION_BITS, 1 + shape)
                    value += share * (exchanged[shape] - roll)
                store(room, 3 * room.shape[1] + last, value)

            for last in range(uint64(size)):
                before[uint64(following), own, last] = room[3, last]
            for last in range(uint64(size if plays_best else 0)):
                turn.codes[uint64(following), own, last] = int32(room[4, last])


def room_for_rows(size: int) -> Array:
    """For three gifts, the values and the codes, each with what its last vector overlaps."""
    return np.zeros((5, size + ROW), np.float32)


@kernel
def flow(turn: Turn, before: Array, after: Array) -> None:
    """The reverse of a backup: add to `after` the probability that a turn carries there from `before`."""
    moves, size = turn.moves, before.shape[2]
    arrived, rolling, shares = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float32)
    for following in range(before.shape[0]):
        for hand in range(before.shape[1]):
            reached_at_all = False
            for last in range(size):
                counts = before[following, hand, last] > float32(_NEGLIGIBLE)
                arrived[last] = rolling[last] = before[following, hand, last] if counts else float32(0)
                reached_at_all |= counts
            if not reached_at_all:
                continue

            for shape in range(3):
                reached = moves.exchanged[hand, shape]
                if reached == ILLEGAL:
                    continue
                _shares_exchanged(turn, following, hand, shape, shares)
                for last in range(size):
                    rolling[last] -= shares[last] * arrived[last]
                if reached != WINS:
                    for last in range(size):
                        after[following, reached, last] += shares[last] * arrived[last]

            for at in range(moves.roll_counts[hand]):
                reached, prob = moves.rolled[hand, at], moves.roll_probs[hand, at]
                for last in range(size):
                    after[following, reached, last] += prob * rolling[last]

            for shape in range(3):
                prob, kept = moves.gift_probs[hand, shape], moves.after_gifts[hand, shape]
                if prob == 0:
                    continue
                _shares_to_last(turn, following, hand, shape, shares)
                receiver = turn.next_given[shape, following]
                if receiver != WINS:
                    for last in range(size):
                        after[receiver, kept, last] += prob * rolling[last] * (float32(1) - shares[last])
                for last in range(size):
                    given = turn.last_given[shape, last]
                    if given != WINS:
                        after[following, kept, uint64(given)] += prob * rolling[last] * shares[last]


@borrowing_kernel
def transpose(source: Array, target: Array, start: int, stop: int) -> None:
    """Fill some rows of the matrix `target` from the columns of `source`, in blocks that stay in the cache."""
    columns, stride = source.shape
    whole_rows, whole_columns = stop - (stop - start) % 4, columns - columns % 4
    for first in range(start, whole_rows, _BLOCK):
        for column in range(0, whole_columns, 4):
            for row in range(first, min(first + _BLOCK, whole_rows), 4):
                transpose_block(source, column * stride + row, stride, target, row * columns + column, columns)
    for row in range(start, stop):
        for column in range(whole_columns if row < whole_rows else 0, columns):
            target[row, column] = source[column, row]


@kernel
def cells(observations: Array, order: tuple[int, int, int], grids: tuple[Index, Index, Index]) -> Array:
    """Flat indices into an array whose axes are the capped hands `order` seats on from the observer's."""
    found = np.zeros(len(observations), np.int64)
    for axis in range(3):
        seats_on, grid = order[axis], grids[order[axis]]
        for row in range(len(observations)):
            line, place = locate(observations, row, seats_on, grid)
            found[row] = found[row] * grid.size + line * grid.width + place
    return found
