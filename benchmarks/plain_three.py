"""Plain value iteration for three players, in NumPy and float64: a check on the three-player results.

It shares nothing with them but the rules module and the layout of an observation.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from shapes_env import Rules, rules
from shapes_env.base.arrays import Array
from shapes_env.exact import Caps
from shapes_env.game.encoding import action_mask, hands_of, observe
from shapes_env.game.policies import Policy, ask, probabilities
from shapes_env.rules import SQUARE, Hand, Position

EMPTY = (0, 0, 0, 0)
WON = -1


def plain_by_seat(table: Rules, caps: Caps, lineup: Sequence[Policy | None], tolerance: float = 1e-7) -> list[float]:
    """The win probability of the lineup's first player from each seat. None in that place plays best."""
    values = plain_win_probabilities(table, caps, lineup, tolerance)
    return [float(values[-seat, 0, 0, 0]) for seat in range(3)]


def plain_win_probabilities(
    table: Rules, caps: Caps, lineup: Sequence[Policy | None], tolerance: float = 1e-7
) -> Array:
    """The same in every position: by the mover's place in the lineup, then by the hands from the mover's on."""
    limits = (caps.circles, caps.triangles, table.goal - 1, caps.octagons)
    hands = list(product(*(range(limit + 1) for limit in limits)))
    numbers, size = {hand: number for number, hand in enumerate(hands)}, len(hands)

    def number(hand: Hand) -> int:
        return WON if hand[SQUARE] >= table.goal else numbers[tuple(map(min, hand, limits))]

    @cache
    def receiving(card: Hand) -> Array:
        return np.array([number(tuple(np.add(hand, card))) for hand in hands])

    @cache
    def outcomes(position: Position, action: int) -> dict[Position, float]:
        return rules.outcomes(table, position, action)

    @cache
    def played(place: int, position: Position) -> Array:
        policy = lineup[place]
        assert policy is not None
        observations = np.tile(observe(table, position, 0), (size * size, 1))
        hands_of(observations)[:, 1:] = list(product(hands, hands))
        masks = np.tile(action_mask(table, position, 0), (size * size, 1))
        return probabilities(ask(policy, table, observations, masks), table).T.reshape(-1, size, size)

    values = np.full((3, size + 1, size + 1, size + 1), 1 / 3)
    for place in range(3):
        values[place, WON], values[place, :, WON], values[place, :, :, WON] = place == 0, place == 2, place == 1

    def value(place: int, position: Position) -> Array:
        """Against all pairs of other hands. In `position` those are empty, and so show what they are given."""
        if position.to_move != 0:
            own, to_next, to_last = position.hands
            return np.asarray(values[(place + 1) % 3, :, :, number(own)][receiving(to_next)][:, receiving(to_last)])
        by_action = {
            action: sum(prob * value(place, after) for after, prob in outcomes(position, action).items())
            for action in rules.legal_actions(table, position)
        }
        if lineup[place] is None:
            return np.asarray(np.max(list(by_action.values()), axis=0))
        return np.asarray(sum(played(place, position)[action] * each for action, each in by_action.items()))

    while True:
        before = values.copy()
        for place, hand in product((2, 1, 0), hands):
            values[place, number(hand), :size, :size] = value(place, Position((hand, EMPTY, EMPTY)))
        if np.abs(values - before).max() < tolerance:
            return values[:, :size, :size, :size]
