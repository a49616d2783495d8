"""One policy's game against copies of another, on capped hands, and how far its values are from the real game's.

The first policy's player is the *first*, and a turn's *place* counts from theirs.

The opening's true value minus its computed one is the expected sum of the Bellman residuals along a real
game. Inside the caps the residuals are what the stopping rule left. Outside, they are the caps' doing.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.base.intervals import Mean
from shapes_env.base.progress import OnProgress
from shapes_env.engine.outcomes import action_values
from shapes_env.engine.playouts import affordable_games, play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.encoding import flags_of, hands_of, masks_of
from shapes_env.game.policies import Policy, ask, probabilities
from shapes_env.rule_options import Rules
from shapes_env.rules import CIRCLE
from shapes_env.solver.core.grid import Grid

TOLERANCE = 1e-6
"""Iterations stop once no reward changes by more."""

MAX_ITERATIONS = 500
"""Only games that last for thousands of turns need more."""

_TREND = 20
"""The rate of convergence is judged over this many iterations."""

_MOST_TURNS = 1_500_000
_SAMPLED = 32
"""Residuals inside the caps are small and even, so one game in this many stands for the rest."""


def converges(changes: Iterator[float], tolerance: float, on_progress: OnProgress) -> bool:
    """Take each iteration's largest change until one is within `tolerance`, or it is plain that none will be."""
    history: list[float] = []
    while len(history) < MAX_ITERATIONS and not _is_hopeless(history, tolerance):
        change = next(changes)
        if change <= tolerance:
            return True
        history.append(change)
        done = max(math.log(min(change, 1)) / math.log(tolerance), len(history) / MAX_ITERATIONS)
        on_progress(done, f"change {change:.0e}")
    return False


def _is_hopeless(changes: list[float], tolerance: float) -> bool:
    """Whether, at the present rate, even twice the limit on iterations would not do."""
    if len(changes) < 4 * _TREND:
        return False
    rate = math.log(changes[-1] / changes[-1 - _TREND]) / _TREND
    return math.log(changes[-1]) + rate * (2 * MAX_ITERATIONS - len(changes)) > math.log(tolerance)


def too_long(rules: Rules) -> InputError:
    return InputError(
        "Games under these rules are too long to solve. "
        f"Choose a goal below {rules.goal}, kinder doubles or lower prices, or play matches with `shapes evaluate`."
    )


class ErrorEstimate(NamedTuple):
    """In win probability."""

    total: float
    beyond_lines: float
    """The part that arose where a hand had more triangles or octagons than its grid."""


@dataclass(frozen=True, kw_only=True)
class Pairing(ABC):
    policies: tuple[Policy, Policy]
    """The first player's, and that of all the others."""
    settled: bool
    """Whether the values converged."""
    best_places: tuple[int, ...] = ()
    """Those who play a best response."""
    passed_up: float = 0.0
    """The win probability that the best response could add with hands that its grid leaves out."""

    @property
    @abstractmethod
    def grids(self) -> tuple[Grid, ...]:
        """By place."""

    @property
    @abstractmethod
    def by_seat(self) -> tuple[float, ...]:
        """The first player's win probability from each seat."""

    @property
    @abstractmethod
    def start(self) -> Any:
        """The values, as `Grader.respond` takes them."""

    @property
    @abstractmethod
    def _turns_to_sample(self) -> int: ...

    @abstractmethod
    def _values_at(self, place: int, observations: Array) -> Array:
        """The stored `ValueFunction` where `place` moves. It is read for the first player, and any who plays best."""

    @property
    def rules(self) -> Rules:
        return self.grids[0].rules

    @property
    def score(self) -> float:
        return sum(self.by_seat) / self.rules.num_players

    @cached_property
    def error(self) -> ErrorEstimate:
        """Positive and negative residuals are summed apart, so that none cancel.

        The estimate is the larger sum, plus three standard errors.
        """
        players = self.rules.num_players
        lineup = [self.policies[min(place, 1)] for place in range(players)]
        games = affordable_games(self.rules, lineup, min(_MOST_TURNS, self._turns_to_sample))
        per_reward = (players - 1) / players
        positive, negative, beyond_lines = Mean(), Mean(), Mean()
        for wave in play_games(self.rules, lineup, games, 0, self._sum_residuals, light=players == 2):
            # Where the iterations were cut short, nothing is known about a game that outlasts the playout.
            unknown = 0 if self.settled else wave.truncated
            for mean, in_rewards in zip((positive, negative, beyond_lines), wave.measured.T, strict=True):
                mean.add((in_rewards + unknown) * per_reward)
        larger = max(mean.value + 3 * mean.standard_error for mean in (positive, negative))
        return ErrorEstimate(min(per_reward, larger), beyond_lines.value)

    def _sum_residuals(self, moves: Moves, seats: Array) -> Array:
        """`(games, 3)`: the sums of the positive residuals, of the negative ones, and of those beyond the lines."""
        players, totals = self.rules.num_players, np.zeros((len(seats), 3))
        if self.rules.gifts_are_chosen:  # a turn's residual includes its gift
            moves = moves.where(np.flatnonzero(~flags_of(moves.observations).any(axis=1)))
        for place in range(players):
            own = moves.by((seats + place) % players)
            weights, beyond_lines = self._weights(place, own)
            counted = np.flatnonzero(weights)
            if len(counted) == 0:
                continue
            positions = own.observations[counted]
            residuals = self._backed_up(place, positions) - self._values_at(place, positions)[:, -place]
            residuals *= weights[counted]
            parts = residuals.clip(min=0), (-residuals).clip(min=0), np.abs(residuals) * beyond_lines[counted]
            totals += np.column_stack([np.bincount(own.games[counted], part, len(seats)) for part in parts])
        return totals

    def _weights(self, place: int, moves: Moves) -> tuple[Array, Array]:
        """Sampling weights, and whether each move is beyond the lines.

        Every move beyond the caps is counted, and moves within them are subsampled.
        """
        players = self.rules.num_players
        beyond_lines, beyond_caps = np.zeros((2, len(moves.games)), np.bool_)
        for grid, hands in zip(turned(self.grids, place), hands_of(moves.observations).swapaxes(0, 1), strict=True):
            beyond_lines |= ~grid.has_line(hands)
            beyond_caps |= hands[:, CIRCLE] > grid.circles
        if len(self.best_places) < players:  # perfect players often pass the cap on triangles, at no cost
            beyond_caps |= beyond_lines
        sampled = moves.games // players % _SAMPLED == 0  # a game from each seat
        return np.select([beyond_caps, sampled], [1, _SAMPLED], 0), beyond_lines

    def _backed_up(self, place: int, observations: Array) -> Array:
        """The first player's expected reward, from the stored values one turn ahead."""
        rules, masks = self.rules, masks_of(self.rules, observations)

        def after_turn(reached: Array) -> Array:
            values = self._values_at((place + 1) % rules.num_players, reached)
            if len(giving := np.flatnonzero(flags_of(reached).any(axis=1))) > 0:
                values[giving] = self._backed_up(place, reached[giving])[:, None]
            return values

        values = action_values(rules, observations, after_turn, masks)
        if place in self.best_places:
            answer = np.nanargmax(values[:, :, 0], axis=1)
        else:
            answer = ask(self.policies[min(place, 1)], rules, observations, masks)
        return np.asarray(np.nansum(values[:, :, -place] * probabilities(answer, rules), axis=1))


def turned(grids: tuple[Grid, ...], place: int) -> tuple[Grid, ...]:
    """The grids from that of the player at `place` on."""
    return grids[place:] + grids[:place]
