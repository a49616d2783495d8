"""Which caps to raise, and how far, so that the residuals that were found beyond them go.

A residual arises there for one of two reasons. The mover's policy may answer otherwise than it does for the capped
hands: then the caps must rise until it answers alike, and asking it shows which counts it looks at. Or the mover's own
hand has cards to pay with or to lose that the capped one lacks: then the caps must hold that hand.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.game.encoding import flags_of, hands_of, masks_of
from shapes_env.game.policies import ask, probabilities
from shapes_env.rules import CIRCLE, OCTAGON, TRIANGLE
from shapes_env.solver.core.grid import MAX_CAP, Grid
from shapes_env.solver.core.pairing import Pairing, Residuals, turned

_SAMPLE = 2048

_GROWTH = 5
"""Residuals overstate what is needed while the values are far off. So a step multiplies the positions by about this."""

_SAME_ANSWER = 1e-5
"""Probabilities that are this close differ by rounding."""

_CAPS = tuple(product(range(2), (CIRCLE, TRIANGLE, OCTAGON)))
"""The first player's caps, then those that all the others share."""


def wider_grids(
    pairing: Pairing, residuals: Residuals, allowed: float, has_room: Callable[[tuple[Grid, ...]], bool]
) -> tuple[Grid, ...] | None:
    """Grids that leave about `allowed` of the residuals, or a step towards them. None if there is no room for that."""
    residuals = residuals.sample(_SAMPLE)
    left_by = cache(_measure(pairing, residuals))
    highest = np.zeros((2, 4), np.int64)
    for place, hands in enumerate(_hands_by_place(residuals)):
        highest[min(place, 1)] = np.maximum(highest[min(place, 1)], hands.max(axis=0))

    wider, left = None, left_by(pairing.grids)
    while left > allowed:
        left /= 3 if pairing.effort == 1 else 1.5  # a rough figure may be good enough after a short step
        # Where either of two caps would do, the one that comes down last stays up. It should be the cheaper.
        grids = min(
            (_lowest(pairing.grids, highest, order, left_by, left) for order in (_CAPS, _CAPS[::-1])), key=positions
        )
        if not has_room(grids) or (wider and positions(grids) > _GROWTH * positions(pairing.grids)):
            break
        wider = grids
    return None if wider == pairing.grids else wider


def positions(grids: tuple[Grid, ...]) -> int:
    return math.prod(grid.size for grid in grids)


def _lowest(
    grids: tuple[Grid, ...],
    highest: Array,
    order: Sequence[tuple[int, int]],
    left_by: Callable[[tuple[Grid, ...]], float],
    allowed: float,
) -> tuple[Grid, ...]:
    """From the `highest` counts, each cap in turn comes down as far as its share of `allowed` lets it.

    Going down, unlike going up, finds the caps that matter only together.
    """
    counts = highest.copy()
    for step, cap in enumerate(order, start=1):
        too_low, enough = -1, counts[cap]
        while enough - too_low > 1:
            counts[cap] = middle = (too_low + enough) // 2
            if left_by(_holding(grids, counts)) <= allowed * step / len(order):
                enough = middle
            else:
                too_low = middle
        counts[cap] = enough
    return _holding(grids, counts)


def _hands_by_place(residuals: Residuals) -> Array:
    """`(players, n, 4)`, from the first player's on."""
    hands = hands_of(residuals.observations).astype(np.int64)
    count, players = hands.shape[:2]
    by_place: Array = hands[np.arange(count), (np.arange(players)[:, None] - residuals.places) % players]
    return by_place


def _holding(grids: tuple[Grid, ...], counts: Array) -> tuple[Grid, ...]:
    return tuple(grid.holding(counts[min(place, 1)].clip(max=MAX_CAP)) for place, grid in enumerate(grids))


def _measure(pairing: Pairing, residuals: Residuals) -> Callable[[tuple[Grid, ...]], float]:
    """A function that tells how much of the residuals some grids would leave."""
    parts = [_measure_at(pairing, place, residuals) for place in np.unique(residuals.places).tolist()]
    return lambda grids: sum(part(grids) for part in parts)


def _measure_at(pairing: Pairing, place: int, residuals: Residuals) -> Callable[[tuple[Grid, ...]], float]:
    rules, (_, observations, sizes) = pairing.rules, residuals.where(residuals.places == place)
    own_hands = hands_of(observations)[:, 0].copy()
    if not rules.octagon_spent:  # an octagon that stays does all that more could
        own_hands[:, OCTAGON] = own_hands[:, OCTAGON].clip(max=1)

    def answers(observations: Array) -> Array:
        if place in pairing.best_places:  # it is no fixed policy
            return np.zeros((len(observations), 1))
        return _decisions(pairing, place, observations)

    def differences(grids: tuple[Grid, ...]) -> Array:
        capped = observations.copy()
        for seats_on, grid in enumerate(turned(grids, place)):
            hands_of(capped)[:, seats_on] = grid.capped(hands_of(observations)[:, seats_on])
        return np.asarray(np.abs(answers(capped) - real).sum(axis=1))

    real = answers(observations)
    at_present = differences(pairing.grids)

    def left_by(grids: tuple[Grid, ...]) -> float:
        still_seen = np.minimum(differences(grids) / at_present.clip(min=_SAME_ANSWER), 1)
        return float(sizes @ np.where(at_present > _SAME_ANSWER, still_seen, ~grids[place].covers(own_hands)))

    return left_by


def _decisions(pairing: Pairing, place: int, observations: Array) -> Array:
    """Side by side, the policy's probabilities for the move, and for each gift that the turn might call for."""
    rules, rows = pairing.rules, [observations]
    for shape in range(flags_of(observations).shape[1]):
        rows.append(observations.copy())
        flags_of(rows[-1])[:, shape] = hands_of(observations)[:, 0, shape] > 0
    answers = (ask(pairing.policy_at(place), rules, each, masks_of(rules, each)) for each in rows)
    return np.hstack([probabilities(answer, rules) for answer in answers])
