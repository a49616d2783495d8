"""The kernels for three players.

A position is the hands of the mover, the next player and the last. Work goes by rows: one hand of the mover's and
one of the next player's against all of the last's. So what belongs to a move is indexed `[next, mover, last]`,
before the move and after it. `transpose` turns that into the same order for the move before.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import float32, uint8, uint64

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import inlined, kernel
from shapes_env.rules import ROLL
from shapes_env.solver.core.kernels.common import CERTAIN, TIE, WINS, Index, best_action, locate

Moves: TypeAlias = Any
"""A `three.tables.HandMoves`."""

ILLEGAL = -2
"""In place of the hand that an exchange leads to."""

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

    moves: Moves
    next_given: Array
    """`[shape, hand]`: the next player's hand after a gift, or WINS."""
    last_given: Array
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
def _plain_rolls(moves: Moves, after: Array, following: int, hand: int, on_win: float, q: Array) -> None:
    """Start the roll's row of `q` with the throws that owe no gift. Four at a time keeps four reads under way."""
    won = float32(moves.win_probs[hand] * on_win)
    for last in range(q.shape[1]):
        q[ROLL, last] = won
    reached, probs = moves.rolled, moves.roll_probs
    for at in range(0, moves.roll_counts[hand], 4):
        a, b, c, d = reached[hand, at], reached[hand, at + 1], reached[hand, at + 2], reached[hand, at + 3]
        of_a, of_b, of_c, of_d = probs[hand, at], probs[hand, at + 1], probs[hand, at + 2], probs[hand, at + 3]
        for last in range(q.shape[1]):
            half = of_a * after[following, a, last] + of_b * after[following, b, last]
            q[ROLL, last] += half + (of_c * after[following, c, last] + of_d * after[following, d, last])


@inlined
def _gift_values(turn: Turn, after: Array, following: int, kept: int, shape: int, on_win: Array, gifts: Array) -> None:
    """The values of giving a card to the next player, and to the last."""
    receiver = turn.next_given[shape, following]
    next_wins, last_wins = on_win[1], on_win[2]
    if receiver == WINS:
        for last in range(gifts.shape[1]):
            gifts[0, last] = next_wins
    else:
        for last in range(gifts.shape[1]):
            gifts[0, last] = after[receiver, kept, last]
    for last in range(gifts.shape[1]):
        given = turn.last_given[shape, last]
        gifts[1, last] = last_wins if given == WINS else after[following, kept, uint64(given)]


@inlined
def _choose_receivers(codes: Array, following: int, hand: int, shape: int, gifts: Array) -> None:
    bit = uint8(GIFT_BIT << shape)
    for last in range(gifts.shape[1]):
        code, gain = codes[following, hand, last], gifts[1, last] - gifts[0, last]
        codes[following, hand, last] = uint8(code | bit) if gain > float32(TIE) else uint8(code & ~bit)


@inlined
def _choose_actions(codes: Array, following: int, hand: int, q: Array) -> None:
    for last in range(q.shape[1]):
        receivers = uint8(codes[following, hand, last] & ~uint8(ACTION_BITS))
        codes[following, hand, last] = uint8(receivers | uint8(best_action(q, last)))


@kernel
def back_up(turn: Turn, plays_best: bool, on_win: Array, after: Array, before: Array, start: int, stop: int) -> None:
    """One player's rewards `before` a turn, from those `after` it, for some of the next player's hands.

    `on_win` is that player's reward if the mover wins, the next player or the last. With `plays_best` the rewards are
    the mover's, and the best choices are written to `turn.codes` first.
    """
    moves, size = turn.moves, after.shape[2]
    q, gifts, shares = np.empty((4, size), np.float32), np.empty((2, size), np.float32), np.empty(size, np.float32)
    for following in range(start, stop):
        for hand in range(after.shape[1]):
            _plain_rolls(moves, after, following, hand, on_win[0], q)
            for shape in range(3):
                prob = moves.gift_probs[hand, shape]
                if prob == 0:
                    continue
                _gift_values(turn, after, following, moves.after_gifts[hand, shape], shape, on_win, gifts)
                if plays_best and turn.share_to_last == CHOSEN:
                    _choose_receivers(turn.codes, following, hand, shape, gifts)
                _shares_to_last(turn, following, hand, shape, shares)
                for last in range(size):
                    q[ROLL, last] += prob * (gifts[0, last] + shares[last] * (gifts[1, last] - gifts[0, last]))

            for shape in range(3):
                reached = moves.exchanged[hand, shape]
                if reached >= 0:
                    for last in range(size):
                        q[1 + shape, last] = after[following, reached, last]
                else:
                    reward = on_win[0] if reached == WINS else float32(-2)
                    for last in range(size):
                        q[1 + shape, last] = reward
            if plays_best:
                _choose_actions(turn.codes, following, hand, q)

            for last in range(size):
                before[following, hand, last] = q[ROLL, last]
            for shape in range(3):
                if moves.exchanged[hand, shape] != ILLEGAL:
                    _shares_exchanged(turn, following, hand, shape, shares)
                    for last in range(size):
                        before[following, hand, last] += shares[last] * (q[1 + shape, last] - q[ROLL, last])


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


@kernel
def transpose(source: Array, target: Array, start: int, stop: int) -> None:
    """Fill some rows of the matrix `target` from the columns of `source`, in blocks that stay in the cache."""
    columns = target.shape[1]
    for first_row in range(start, stop, _BLOCK):
        for first_column in range(0, columns, _BLOCK):
            for row in range(uint64(first_row), uint64(min(first_row + _BLOCK, stop))):
                for column in range(uint64(first_column), uint64(min(first_column + _BLOCK, columns))):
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
