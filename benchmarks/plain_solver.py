"""Plain compiled value iteration over all pairs of capped hands: the solver's peer, and a check on it.

It shares nothing with the solver but the rules module.
"""

from itertools import product

import numba
import numpy as np

from shapes_env import Rules, rules
from shapes_env.encoding import Array
from shapes_env.exact import Caps
from shapes_env.rules import SQUARE, Position

WON = -1


def plain_value(table: Rules, caps: Caps, tolerance: float) -> float:
    """The first player's win probability, once a sweep changes no position's by more than `tolerance`."""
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
            for after, chance in rules.outcomes(table, position, action).items():
                moves.append((action, number(after.hands[0]), cards.index(after.hands[1]), chance))
        starts.append(len(moves))
    *columns, chances = zip(*moves, strict=True)
    arrays = given, np.array(starts), *(np.array(column, np.int32) for column in columns), np.float32(chances)

    values = np.full((len(hands), len(hands)), 0.5, np.float32)
    spare = np.empty_like(values)
    while _sweep(values, spare, *arrays) > tolerance:
        values, spare = spare, values
    return float(spare[0, 0])


@numba.njit(parallel=True)
def _sweep(
    old: Array, new: Array, given: Array, starts: Array, actions: Array, reached: Array, gifts: Array, chances: Array
) -> float:
    """`old[me, other]` is the mover's win probability. The inner loop reads along a few rows of it."""
    changes = np.zeros(len(old), np.float32)
    for other in numba.prange(len(old)):
        for me in range(len(old)):
            rolled = best = np.float32(0)
            for move in range(starts[me], starts[me + 1]):
                theirs = given[gifts[move], other]
                if reached[move] == WON or theirs == WON:
                    value = np.float32(reached[move] == WON)
                else:
                    value = np.float32(1) - old[theirs, reached[move]]
                if actions[move] == 0:
                    rolled += chances[move] * value
                else:
                    best = max(best, value)
            best = max(best, rolled)
            changes[other] = max(changes[other], abs(best - old[me, other]))
            new[me, other] = best
    return changes.max()
