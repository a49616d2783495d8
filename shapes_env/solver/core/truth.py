"""The values and visits of one policy against another.

A policy's values are computed twice: on capped hands, and again with lower caps. A cap's effect fades with the distance
from it, so where the two agree, neither has been moved by its caps.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.display import Block, Displayed
from shapes_env.base.errors import InputError
from shapes_env.game.encoding import checked_observations, hands_of
from shapes_env.game.policies import Policy, name_of
from shapes_env.rule_options import Rules
from shapes_env.rules import OCTAGON, SQUARE
from shapes_env.solver.core.grid import MAX_OCTAGONS, Grid
from shapes_env.solver.core.results import figure_text

RARE = 1e-9
"""Decisions that arise less often than this in a game are not listed."""

_NEGLIGIBLE_SHARE = 1e-4
"""Of all decisions."""

_EXACT_WITHIN = 2.5e-4
"""In win probability. The manual promises 5e-4."""

_ROWS_AT_ONCE = 32_768


class CappedValues(ABC):
    """The first player's game on some grids. The observations are that player's, to move in an unfinished game."""

    @property
    @abstractmethod
    def grids(self) -> tuple[Grid, ...]:
        """By place."""

    @abstractmethod
    def values(self, observations: Array) -> Array: ...

    @abstractmethod
    def q_values(self, observations: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class PolicyValues(Displayed):
    """The true values of a policy against an opponent, from `policy_values`.

    Observations are `(n, features)` counts, with the policy to move. A value that the caps may have moved by over 5e-4
    in win probability is NaN. `estimates` gives a number for every position.

    Attributes:
        rules: The `Rules` of the game.
        policy: The policy whose values these are.
        against: The policy in every other seat.
        gamma: The discount for each decision of the policy after the present one.
        score: The policy's share of games won, as in `Score`. It is never discounted.
        error_estimate: An estimate of how far `score` is from the true one.
    """

    rules: Rules
    policy: Policy = field(repr=False)
    against: Policy = field(repr=False)
    gamma: float
    score: float
    error_estimate: float
    _wide: CappedValues = field(repr=False)
    _narrow: CappedValues | None = field(repr=False)
    """None if the values did not converge."""
    _count_visits: Callable[[], Iterator[tuple[Array, Array]]] = field(repr=False)
    _gives_estimates: bool = field(default=False, repr=False)

    def describe(self) -> list[Block]:
        return [
            f"The values of {name_of(self.policy)} against {name_of(self.against)}, with gamma={self.gamma:g}. "
            f"Score {figure_text(self.score, self.error_estimate)} (error {self.error_estimate:.0e})."
        ]

    @cached_property
    def estimates(self) -> Self:
        """The same, but where a value is not exact it gives that of the capped hands, and not NaN."""
        return replace(self, _gives_estimates=True)

    def values(self, observations: Array) -> Array:
        """`(n, players)` expected rewards, the policy's first. A finished game has its result."""
        observations, players = checked_observations(self.rules, observations), self.rules.num_players
        has_won = hands_of(observations)[:, :, SQUARE] >= self.rules.goal
        if (has_won.sum(axis=1) > 1).any():
            raise InputError(f"Two hands cannot hold {self.rules.goal} squares: the game ends with the first.")
        values = np.where(has_won, 1, -1 / (players - 1))
        for rows in self._unfinished(observations):
            values[rows] = self._exact(observations[rows], lambda game, positions: game.values(positions))
        return values

    def q_values(self, observations: Array) -> Array:
        """`(n, actions)` expected rewards of the policy, if it plays the action and then as usual. NaN where illegal.

        A whole row is NaN in a finished game, and where any of its values is not exact.
        """
        observations = checked_observations(self.rules, observations)
        q_values = np.full((len(observations), self.rules.num_actions), np.nan)
        for rows in self._unfinished(observations):
            q_values[rows] = self._exact(observations[rows], lambda game, positions: game.q_values(positions))
        if not self._gives_estimates:
            q_values[self._may_buy_an_unchecked_octagon(observations)] = np.nan
        return q_values

    def visits(self) -> tuple[Array, Array]:
        """The positions in which the policy decides, and how often each arises in one game, with seats rotating.

        The counts are not discounted. One at a cap includes the larger hands, and those under 1e-9 are left out. So are
        positions whose values are not exact, if together they are under 1 in 10,000 decisions.
        """
        observations, counts = map(np.concatenate, zip(*self._count_visits(), strict=True))
        is_listed, allowed = np.ones(len(counts), np.bool_), _NEGLIGIBLE_SHARE * counts.sum()
        for rows in self._unfinished(observations):
            has_none = np.isnan(self.q_values(observations[rows])).all(axis=1)
            is_listed[rows] = ~has_none & ~np.isnan(self.values(observations[rows])[:, 0])
            allowed -= counts[rows] @ ~is_listed[rows]
            if allowed < 0:
                return observations, counts
        return observations[is_listed], counts[is_listed]

    def _unfinished(self, observations: Array) -> Iterator[Array]:
        """Their rows, a piece at a time."""
        for start in range(0, len(observations), _ROWS_AT_ONCE):
            squares = hands_of(observations[start : start + _ROWS_AT_ONCE])[:, :, SQUARE]
            if len(rows := np.flatnonzero((squares < self.rules.goal).all(axis=1))) > 0:
                yield start + rows

    def _exact(self, observations: Array, read: Callable[[CappedValues, Array], Array]) -> Array:
        rewards = read(self._wide, observations)
        if self._gives_estimates:
            return rewards
        if self._narrow is None:
            return np.full_like(rewards, np.nan)
        moved = np.abs(rewards - read(self._narrow, observations)) * (1 - 1 / self.rules.num_players)
        seats = zip(self._wide.grids, hands_of(observations).swapaxes(0, 1), strict=True)
        is_covered = np.all([grid.covers(hands) for grid, hands in seats], axis=0)
        rewards[~is_covered | (moved > _EXACT_WITHIN).any(axis=1)] = np.nan
        return rewards

    def _may_buy_an_unchecked_octagon(self, observations: Array) -> Array:
        """One beyond a cap that `narrower` leaves as it is."""
        cap, hands = self._wide.grids[0].octagons, hands_of(observations)[:, 0]
        return np.asarray((cap < 2) & (hands[:, OCTAGON] >= cap) & (hands[:, SQUARE] >= self.rules.prices[SQUARE]))


def endless_games() -> InputError:
    return InputError("Games between these policies are too long to count their visits: some may never end.")


def narrower(grid: Grid) -> Grid:
    """With lower caps. The first octagon stays, since what it does is no effect of a cap."""
    grid = grid.with_triangles(np.array(grid.triangles) - 1).with_octagons(
        max(grid.octagons - 1, min(grid.octagons, 1))
    )
    return replace(grid, circles=grid.circles - max(2, grid.circles // 8))


def octagons_needed(rules: Rules, held: int, is_first: bool) -> int:
    """The cap for a player who holds so many in play. The first player's Q-values need one that is never bought."""
    if rules.prices[SQUARE] >= rules.goal:
        return 0
    return min(held + 1, MAX_OCTAGONS) if held > 0 or is_first else 0
