"""The throws that a mean over a roll is taken from: all that differ, or a stratified sample of them."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.rule_options import Rules
from shapes_env.rules import FACES, SHAPE_OF_FACE, SQUARE, cost_of, throws


class Throws(NamedTuple):
    dice: Array
    """Rows of three dice and a receiver."""
    lines: Array
    """`(rolls, k)` rows of `dice` for each roll, or `(1, k)` for all alike."""
    probabilities: Array
    """The probability that each of the `k` stands for."""


@cache
def all_throws(rules: Rules) -> Throws:
    """One throw stands for all those that do the same to any hand."""
    kinds: dict[object, tuple[tuple[int, ...], float]] = {}
    for probability, throw in throws(rules, (0, 0, 0, 0)):
        first, second, third = (*throw.dice, 1)[:3]
        if first == second:
            kind: object = cost_of(rules, first, second), third, throw.receiver
        else:
            kind = frozenset((SHAPE_OF_FACE[first], SHAPE_OF_FACE[second]))
        row, total = kinds.get(kind, ((first, second, third, throw.receiver), 0.0))
        kinds[kind] = row, total + probability
    rows, totals = zip(*kinds.values(), strict=True)
    return Throws(np.array(rows, np.int32), np.arange(len(rows))[None], np.array(totals))


def random_throws(rules: Rules, count: int, rng: np.random.Generator) -> Array:
    """`(count, 4)` fair throws: three dice and a receiver."""
    receivers = rules.num_players - 1 if rules.gifts_are_random else 1
    rows = _equally_likely(receivers)
    return rows.take(rng.integers(len(rows), size=count), axis=0)


@cache
def _equally_likely(receivers: int) -> Array:
    return np.array(list(product(FACES, FACES, FACES, range(1, receivers + 1))), np.int32)


def sampled_throws(rules: Rules, rolls: int, rng: np.random.Generator) -> Throws:
    """For each roll, every plain throw, and one double drawn from each stratum of doubles that cost about the same.

    Doubles are a sixth of the throws, but two thirds of the outcomes. A mean over the sample is unbiased.
    """
    dice, _, probabilities = all_throws(rules)
    strata = _strata(rules)
    lines = np.empty((rolls, len(strata)), np.int64)
    for column, members in enumerate(strata):
        weights = probabilities[members]
        lines[:, column] = members[0] if len(members) == 1 else rng.choice(members, rolls, p=weights / weights.sum())
    return Throws(dice, lines, np.array([probabilities[members].sum() for members in strata]))


@cache
def _strata(rules: Rules) -> list[list[int]]:
    plain: list[list[int]] = []
    doubles: dict[str, list[int]] = {}
    for line, (first, second, third, _) in enumerate(all_throws(rules).dice.tolist()):
        cost = cost_of(rules, first, second)
        if cost is None:
            plain.append([line])
        elif cost == "lose_squares" or (cost == "lose_shape" and SHAPE_OF_FACE[third] == SQUARE):
            doubles.setdefault("squares lost", []).append(line)
        else:
            doubles.setdefault("square given" if cost == "give_square" else "squares kept", []).append(line)
    return [*plain, *doubles.values()]
