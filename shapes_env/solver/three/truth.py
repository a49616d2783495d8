"""A policy's values and visits against two copies of another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.progress import ignore
from shapes_env.engine.outcomes import action_values
from shapes_env.game.encoding import flags_of, masks_of
from shapes_env.game.policies import Policy, ask, probabilities
from shapes_env.rules import ROLL
from shapes_env.solver.core.grid import Grid
from shapes_env.solver.core.truth import RARE, CappedValues, PolicyValues, narrower, octagons_needed
from shapes_env.solver.three.grader import GraderOfThree
from shapes_env.solver.three.losses import count_visits
from shapes_env.solver.three.tables import Choices, Grids, decisions, observations_with
from shapes_env.solver.three.values import Values

_SMALL = 5e6
"""Positions. Up to this many, caps are higher than the score needs."""


@dataclass(frozen=True)
class _ValuesOfThree(CappedValues):
    policy: Policy
    of_first: Values
    of_next: Values
    """The last player has what these two leave."""

    @property
    def grids(self) -> Grids:
        return self.of_first.grids

    def values(self, observations: Array) -> Array:
        values = self._at(0, observations) / self.of_first.gamma
        if len(giving := np.flatnonzero(flags_of(observations).any(axis=1))) > 0:
            rules, waiting = self.grids.rules, observations[giving]
            played = probabilities(ask(self.policy, rules, waiting, masks_of(rules, waiting)), rules)
            values[giving] = np.nansum(action_values(rules, waiting, self._after) * played[:, :, None], axis=1)
        return values

    def q_values(self, observations: Array) -> Array:
        return action_values(self.grids.rules, observations, self._after)[:, :, 0]

    def _after(self, reached: Array) -> Array:
        """The `ValueFunction` of where the first player's actions lead."""
        values = np.roll(self._at(1, reached), -1, axis=1)
        if len(giving := np.flatnonzero(flags_of(reached).any(axis=1))) > 0:
            values[giving] = self.of_first.gamma * self.values(reached[giving])
        return values

    def _at(self, place: int, observations: Array) -> Array:
        """The stored rewards where `place` moves, the first player's first."""
        cells = self.grids.turned(place).cells(observations, (0, 2, 1))
        first, following = (each.rewards[place].reshape(-1)[cells] for each in (self.of_first, self.of_next))
        return np.column_stack((first, following, -first - following)).astype(np.float64)


@dataclass(frozen=True)
class EvaluatorOfThree(GraderOfThree):
    # The score's arrays, and the rewards of two players on these grids and on narrower ones.
    bytes_a_position = 67

    def policy_values(self, policy: Policy, against: Policy, gamma: float) -> PolicyValues:
        game = self.play(policy, against)
        grids, choices = game.pairing.grids, game.pairing.choices

        def values_on(grids: Grids, *start: Values) -> tuple[_ValuesOfThree, bool]:
            first, following = (replace(each.on(grids), gamma=gamma, owner=owner) for owner, each in enumerate(start))
            played = [each.on(grids.turned(place)) for place, each in enumerate(choices)]
            settled = [self._settle(each, played, False, "Finding the values") for each in (first, following)]
            return _ValuesOfThree(policy, first, following), all(settled)

        wide, settled = values_on(grids, game.pairing.values, Values.new(grids))
        narrow, is_checked = values_on(Grids(*map(narrower, grids)), wide.of_first, wide.of_next)
        check, visits = narrow if settled and is_checked else None, partial(_visits, choices, self.threads)
        return PolicyValues(self.rules, policy, against, gamma, game.pairing.score, game.error, wide, check, visits)

    def _grids(self, own_octagons: int, others_octagons: int) -> Grids:
        own, others = (
            octagons_needed(self.rules, own_octagons, True),
            octagons_needed(self.rules, others_octagons, False),
        )
        grids = super()._grids(own, others)
        while self.caps is None and (wider := Grids(*map(_wider, grids))).positions <= _SMALL:
            grids = wider
        return grids


def _wider(grid: Grid) -> Grid:
    return replace(grid.with_triangles(np.array(grid.triangles) + 1), circles=grid.circles + 2)


def _visits(choices: Sequence[Choices], threads: int) -> Iterator[tuple[Array, Array]]:
    own = choices[0]
    mover, following, last = own.grids
    for number, visits in enumerate(count_visits(choices, threads, ignore, must_end=True)):
        rolls = visits * own.share_of(ROLL, number, None)
        for gift in decisions(mover.rules):
            counts = visits if gift is None else rolls * mover.moves.gift_probs[:, gift, None]
            movers, lasts = cells = np.nonzero(counts > RARE)
            hands = mover.hands[movers], following.hands[number], last.hands[lasts]
            yield observations_with(mover.rules, gift, *hands), counts[cells].astype(np.float64)
