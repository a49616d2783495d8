"""A policy's values and visits in a game of two."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.progress import ignore, progress
from shapes_env.game.encoding import observations_of
from shapes_env.game.policies import Policy
from shapes_env.rules import TRIANGLE
from shapes_env.solver.core.grid import MAX_CAP, Grid
from shapes_env.solver.core.kernels.two import Player
from shapes_env.solver.core.truth import RARE, CappedValues, PolicyValues, narrower, octagons_needed
from shapes_env.solver.core.widening import positions
from shapes_env.solver.two.grader import GraderOfTwo
from shapes_env.solver.two.iteration import count_visits, iterate
from shapes_env.solver.two.tables import PLAYS_BEST, Side

_SMALL = 15e6
"""Positions. A game this small gets grids that also hold the hands that neither policy reaches."""

_LARGE_TOLERANCE = 1e-5
_CHECK_TOLERANCE = 5e-5


@dataclass
class _DiscountedSide(Side):
    """Its moves carry only `gamma` of their probability. So the other side's array holds `-gamma` times its values."""

    gamma: float = 1.0

    @property
    def player(self) -> Player:
        return super().player._replace(discount=float(self.gamma))


@dataclass(frozen=True)
class _ValuesOfTwo(CappedValues):
    own: Side
    other: Side
    gamma: float

    @property
    def grids(self) -> tuple[Grid, Grid]:
        return self.own.grid, self.other.grid

    def values(self, observations: Array) -> Array:
        return self.other.values_to_other(observations).astype(np.float64) / self.gamma

    def q_values(self, observations: Array) -> Array:
        return self.own.action_values(observations)


@dataclass(frozen=True)
class EvaluatorOfTwo(GraderOfTwo):
    # Values and policies, and the same again on narrower grids.
    bytes_a_position = 40

    def policy_values(self, policy: Policy, against: Policy, gamma: float) -> PolicyValues:
        game = self.play(policy, against)
        score, error, settled = game.pairing.score, game.error, game.pairing.settled
        own, other = game.pairing.sides
        if gamma < 1:
            settled = self._settle((_DiscountedSide(**vars(own), gamma=gamma), other), "Discounting", everywhere=True)
        narrow = self._on_narrower_grids(own, other, gamma) if settled else None
        wide, visits = _ValuesOfTwo(own, other, gamma), partial(_visits, own, other)
        return PolicyValues(self.rules, policy, against, gamma, score, error, wide, narrow, visits)

    def _on_narrower_grids(self, own: Side, other: Side, gamma: float) -> _ValuesOfTwo | None:
        grids = narrower(own.grid), narrower(other.grid)
        own, other = (
            side.on(*pair, self.threads, _exchange_probs_on(side, *pair))
            for side, pair in ((own, grids), (other, grids[::-1]))
        )
        with progress("Checking the values", self.shows_progress) as on_progress:
            discounted = _DiscountedSide(**vars(own), gamma=gamma)
            settled = iterate(discounted, other, self.threads, on_progress, tolerance=_CHECK_TOLERANCE)
        own.exchange_probs = other.exchange_probs = PLAYS_BEST  # only the values are kept
        return _ValuesOfTwo(own, other, gamma) if settled else None

    def _grids_for(self, policy: Policy, against: Policy) -> tuple[Grid, Grid]:
        """They also hold what the policy's other actions lead to."""
        rules, (own, other) = self.rules, super()._grids_for(policy, against)
        if self.caps is not None:
            return own, other
        own = own.with_triangles(np.maximum(own.triangles, min(3 * rules.prices[TRIANGLE], MAX_CAP)))
        unplayed = own.for_best_play(spare=1).with_octagons(octagons_needed(rules, own.octagons, is_first=True))
        own = replace(own, triangles=own.triangles + unplayed.triangles[own.octagons + 1 :])
        other = other.with_octagons(octagons_needed(rules, other.octagons, is_first=False))
        return (own.joined(self._widest), other.joined(self._widest)) if self._is_small else (own, other)

    def _settle(self, sides: tuple[Side, Side], task: str, everywhere: bool = False, gain: float = 0) -> bool:
        """In a large game, any rare hands that have not settled are left to the check on narrower grids."""
        if self._is_small:
            return super()._settle(sides, task, everywhere=True)
        with progress(task, self.shows_progress) as on_progress:
            return iterate(*sides, self.threads, on_progress, everywhere, _LARGE_TOLERANCE)

    @property
    def _is_small(self) -> bool:
        return positions((self._widest, self._widest)) <= _SMALL


def _exchange_probs_on(side: Side, grid: Grid, other: Grid) -> Array:
    lines, circles = side.other.places_of(other)
    cells = (side.grid.numbers(grid.hands)[:, None] * side.other.width + circles).ravel()
    probs = np.empty((len(side.exchange_probs), len(lines), len(cells)), np.uint16)
    for new, line in enumerate(lines):
        for source, target in zip(side.exchange_probs, probs, strict=True):
            source[line].take(cells, out=target[new], mode="clip")
    return probs


def _visits(own: Side, other: Side) -> Iterator[tuple[Array, Array]]:
    width = other.grid.width
    visits = count_visits((own.grid, other.grid), (own.exchange_probs, other.exchange_probs), ignore, must_end=True)
    for line, counts in enumerate(visits):
        cells = np.flatnonzero(counts > RARE)
        hands, circles = np.divmod(cells, width)
        observations = observations_of(own.grid.rules, own.grid.hands[hands], other.grid.hands[line * width + circles])
        yield observations, counts[cells].astype(np.float64)
