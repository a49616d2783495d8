"""Plain compiled value iteration over all pairs of capped hands: the solver's peer, and a check on it.

It shares nothing with the solver but the rules module.
"""

from itertools import product

import numba
import numpy as np

from shapes_env import Rules, rules
from shapes_env.base.arrays import Array
from shapes_env.exact import Caps
from shapes_env.rules import SQUARE, Position

WON = -1
TILE = 32


def plain_values(table: Rules, caps: Caps, tolerance: float) -> Array:
    """The mover's win probabilities, once an iteration changes none by more than `tolerance`.

    The eight axes are the counts in the mover's hand, then in the other's.
    """
    limits = (caps.circles, caps.triangles, table.goal - 1, caps.octagons)
    hands = list(product(*(range(limit + 1) for limit in limits)))
    numbers = {hand: number for number, hand in enumerate(hands)}

    def number(hand: tuple[int, ...]) -> int:
        return WON if hand[SQUARE] >= table.goal else numbers[tuple(map(min, hand, limits))]

    cards = [(0, 0, 0, 0), (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0)]
    given = np.array([[number(tuple(np.add(hand, card))) for hand in hands] for card in cards], np.int32)
    moves, starts = [], [0]
    for hand in hands:
        position = Position((hand, cards[0]))
        for action in rules.legal_actions(table, position):
            for after, prob in rules.outcomes(table, position, action).items():
                moves.append((action, number(after.hands[0]), cards.index(after.hands[1]), prob))
        starts.append(len(moves))
    *columns, probs = zip(*moves, strict=True)
    arrays = given, np.array(starts), *(np.array(column, np.int32) for column in columns), np.float32(probs)

    values = np.full((len(hands), len(hands)), 0.5, np.float32)
    spare = np.empty_like(values)
    while _iterate(values, spare, *arrays) > tolerance:
        pass
    return values.reshape([limit + 1 for limit in limits] * 2)


@numba.njit(parallel=True)
def _iterate(
    values: Array, after: Array, given: Array, starts: Array, actions: Array, reached: Array, gifts: Array, probs: Array
) -> float:
    """`values[me, other]` is the mover's win probability, and `after` is mine with the other to move.

    Both are worked on by whole rows, so that the peer too gets vector instructions.
    """
    size = len(values)
    for tile in numba.prange((size + TILE - 1) // TILE):
        for other in range(size):
            for me in range(tile * TILE, min(tile * TILE + TILE, size)):
                after[me, other] = np.float32(1) - values[other, me]
    changes, won = np.zeros(size, np.float32), np.ones(size, np.float32)
    for me in numba.prange(size):
        rolled, best = np.zeros(size, np.float32), np.zeros(size, np.float32)
        for move in range(starts[me], starts[me + 1]):
            row, prob, theirs = won if reached[move] == WON else after[reached[move]], probs[move], given[gifts[move]]
            if actions[move] != 0:
                for other in range(size):
                    best[other] = max(best[other], row[other])
            elif gifts[move] == 0:
                for other in range(size):
                    rolled[other] += prob * row[other]
            else:
                for other in range(size):
                    if theirs[other] != WON:
                        rolled[other] += prob * row[theirs[other]]
        change = np.float32(0)
        for other in range(size):
            value = max(best[other], rolled[other])
            change = max(change, abs(value - values[me, other]))
            values[me, other] = value
        changes[me] = change
    return changes.max()
