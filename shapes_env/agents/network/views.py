"""What a general network sees: each seat's view of a position, the features of that view, and those of the rules."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import numpy as np

from shapes_env.agents.network.forward import Layer
from shapes_env.base.arrays import Array
from shapes_env.game.encoding import flags_of, hands_of
from shapes_env.rule_options import COSTS, MAX_GOAL, MAX_PLAYERS, MAX_PRICE, Rules
from shapes_env.rules import SQUARE, TRIANGLE

_PLAIN_VIEW = 12
"""A seat's hand, three gift flags, the goal, its place, the players, and whether gifts are next or random."""
_PRICED_VIEW = _PLAIN_VIEW + 7
"""Then the three prices, the triangles owed, and the circles, triangles and triangles owed divided by their price."""

_STEPS_OF_SQUARES = 6
"""The most that a third die takes."""
_STEPS_TO_GOAL = 9
_STEPS_OF_OCTAGONS = 4

_Row = tuple[Array, float]
"""A feature's weights and bias."""


@lru_cache(maxsize=1024)
def views(rules: Rules, reads_rules: bool) -> tuple[Array, Array]:
    """Seat `k`'s view is `picks[k] @ observation + constants[k]`. Returns the two."""
    # A row stands for a linear function of the observation. Its last entry is the constant.
    *columns, one = np.eye(rules.observation_size + 1)
    by_column, players = np.transpose(columns), rules.num_players
    flags = flags_of(by_column).T if rules.gifts_are_chosen else [0 * one] * 3
    goes_next = rules.gift == "next" and players > 2
    seats = []
    for place, hand in enumerate(hands_of(by_column).transpose(1, 2, 0)):
        table = rules.goal, place, players, goes_next, rules.gifts_are_random
        view = [*hand, *flags, *(number * one for number in table)]
        if reads_rules:
            (circles, triangles, squares, _), (for_triangle, for_square, _) = hand, rules.prices
            owed = for_square * (rules.goal * one - squares) - triangles
            view += [price * one for price in rules.prices]
            view += [owed, circles / for_triangle, triangles / for_square, owed / for_square]
        seats.append(view)
    both = np.array(seats, np.float32)
    return both[:, :, :-1].copy(), both[:, :, -1].copy()


def general_features(
    rules: Rules | None, circles: int = 12, triangles: int = 12, steps: bool = True, progress: bool = True
) -> Layer:
    """Thermometer codes of a seat's view, with unit steps for small numbers and ever wider ramps for large ones.

    Of `rules`, only the prices matter. Without them, the features are for a network that reads the rules. A feature is
    0 in any game that is too small for it, so that it takes no part until a later run trains it. The settings are those
    of `feature_layer`.
    """
    view = np.eye(_PRICED_VIEW if rules is None else _PLAIN_VIEW)
    circle, triangle, square, octagon, *flags, goal, place, players, goes_next, random = view[:_PLAIN_VIEW]
    price = MAX_PRICE if rules is None else rules.prices[TRIANGLE]
    codes = [
        (circle, circles, 3 * circles),
        (triangle, triangles, max(price * MAX_GOAL // 2, triangles)),
        (square, _STEPS_OF_SQUARES, MAX_GOAL),
        (goal - square, _STEPS_TO_GOAL, MAX_GOAL),
    ]
    if progress and rules is not None:  # the triangles that would still have to be earned
        codes.append((price * (goal - square) - triangle, price * _STEPS_TO_GOAL, price * MAX_GOAL))
    rows = [row for measure, fine, most in codes for row in _ramps(measure, fine * steps, most)]
    rows += [(switch, 0) for switch in (octagon, *flags, goes_next, random)]
    rows += [(place, -below) for below in range(MAX_PLAYERS - 1)]
    rows += [(players, -below) for below in range(2, MAX_PLAYERS)]
    if rules is None:
        rows += _priced_rows(steps, progress)
    weight, bias = zip(*rows, strict=True)
    return np.array(weight, np.float32), np.array(bias, np.float32)


def _priced_rows(steps: bool, progress: bool) -> list[_Row]:
    """What a hand can buy. A ramp of a count over its price, less the step that follows it, is the remainder."""
    view = np.eye(_PRICED_VIEW)
    circle, triangle, square, octagon = view[:4]
    for_triangle, for_square, for_octagon, owed, circles_worth, triangles_worth, squares_owed = view[_PLAIN_VIEW:]
    fine = _STEPS_TO_GOAL * steps
    rows = [*_ramps(circles_worth, 0, 12), *_ramps(triangles_worth, fine, MAX_GOAL)]
    rows += [(octagon, -below) for below in range(1, _STEPS_OF_OCTAGONS)]
    if progress:
        rows += [*_ramps(owed, fine, 2 * _STEPS_TO_GOAL), *_ramps(squares_owed, fine, MAX_GOAL)]
        rows += [(owed - squares * for_square, 0) for squares in range(1, fine)]
    if steps:
        rows += [(circle - bought * for_triangle, 1) for bought in range(1, 4)]
        rows += [(triangle - bought * for_square, 1) for bought in range(1, fine + 1)]
        rows += [(square - for_octagon, 1)]
        for count, price in ((circle, for_triangle), (triangle, for_square), (square, for_octagon)):
            rows += [(count - price, 1 + short) for short in (1, 2)]
    return rows


def _ramps(measure: Array, fine: int, most: int) -> list[_Row]:
    return [(measure / (high - low), -low / (high - low)) for low, high in pairwise(_knots(fine, most))]


def _knots(fine: int, most: int) -> list[int]:
    """Each number up to `fine`, and from there gaps of 2, 4, 6 and so on until `most` is reached."""
    knots, gap = list(range(fine + 1)), 2
    while knots[-1] < most:
        knots.append(knots[-1] + gap)
        gap += 2
    return knots


@lru_cache(maxsize=1024)
def rule_features(rules: Rules) -> Array:
    """What a reader sees, as thermometer codes. The order of the doubles changes nothing, so it sees their counts."""

    def code(number: int, knots: Iterable[int]) -> list[float]:
        return [min(max((number - low) / (high - low), 0), 1) for low, high in pairwise(knots)]

    codes = [code(price, range(1, MAX_PRICE + 1)) for price in rules.prices]
    codes += [code(rules.doubles.count(cost), (0, 1, 2, 3, len(rules.doubles))) for cost in COSTS.meanings]
    codes += [
        code(rules.goal, _knots(_STEPS_TO_GOAL, MAX_GOAL)[1:]),
        code(rules.num_players, range(2, MAX_PLAYERS + 1)),
    ]
    codes += [[rules.shortfall == "whole", rules.octagon_spent, rules.prices[SQUARE] < rules.goal]]
    codes += [[rules.gifts_are_chosen, rules.gifts_are_random]]
    return np.concatenate(codes, dtype=np.float32)
