"""One policy's game against copies of another, on capped hands, and how far its values are from the real game's.

The first policy's player is the *first*, and a turn's *place* counts from theirs.

The opening's true value minus its computed one is the expected sum of the Bellman residuals along a real
game. Inside the caps the residuals are what the stopping rule left. Outside, they are the caps' doing.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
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
    lowest = min(changes)  # an extrapolation makes them jump
    rate = math.log(lowest / min(changes[:-_TREND])) / _TREND
    return math.log(lowest) + rate * (2 * MAX_ITERATIONS - len(changes)) > math.log(tolerance)


def too_long(rules: Rules) -> InputError:
    return InputError(
        "Games under these rules are too long to solve. "
        f"Choose a goal below {rules.goal}, kinder doubles or lower prices, or play matches with `shapes evaluate`."
    )


class Residuals(NamedTuple):
    """Positions beyond the caps in which real games met a residual."""

    places: Array
    """The mover's."""
    observations: Array
    sizes: Array
    """The win probability that each adds to an average game's error."""

    @classmethod
    def of(cls, place: int, observations: Array, sizes: Array) -> "Residuals":
        return cls(np.full(len(sizes), place), observations, sizes).where(sizes > 0)

    @classmethod
    def joined(cls, parts: Sequence["Residuals"]) -> "Residuals":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def total(self) -> float:
        return float(self.sizes.sum())

    def where(self, rows: Array) -> "Residuals":
        return Residuals(*(column[rows] for column in self))

    def sample(self, count: int) -> "Residuals":
        """At most `count`, with the same total. The larger a residual is, the likelier it is to be kept."""
        if len(self.sizes) <= count:
            return self
        share = self.total / count
        rows, times = np.unique(self.sizes.cumsum().searchsorted((np.arange(count) + 0.5) * share), return_counts=True)
        return self.where(rows)._replace(sizes=times * share)


class ErrorEstimate(NamedTuple):
    total: float
    """In win probability."""
    beyond_caps: Residuals


@dataclass(frozen=True, kw_only=True)
class Pairing(ABC):
    policies: tuple[Policy, ...]
    """By place. The last one also has any places that are left."""
    settled: bool
    """Whether the values converged."""
    best_places: tuple[int, ...] = ()
    """Those who play a best response."""
    effort: float = 1.0
    """The share of the usual real games that check it."""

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

    @property
    def per_reward(self) -> float:
        """The win probability that a reward of 1 is worth."""
        return 1 - 1 / self.rules.num_players

    @property
    def responders_score(self) -> float:
        return self.score if self.best_places == (0,) else 1 - self.score

    def policy_at(self, place: int) -> Policy:
        return self.policies[min(place, len(self.policies) - 1)]

    def covers(self, place: int, observations: Array) -> Array:
        """Whether all hands are within the caps, where `place` moves."""
        seats = zip(turned(self.grids, place), hands_of(observations).swapaxes(0, 1), strict=True)
        return np.asarray(np.all([grid.covers(hands) for grid, hands in seats], axis=0))

    def residuals(self, place: int, observations: Array, answer: Array | None = None) -> Array:
        """What a turn by `place` adds to the first player's stored reward, on average. It plays `answer`, if given."""
        stored = self._values_at(place, observations)[:, -place]
        return np.asarray(self._backed_up(place, observations, answer) - stored)

    @cached_property
    def error(self) -> ErrorEstimate:
        """Positive and negative residuals are summed apart, so that none cancel.

        The estimate is the larger sum, plus three standard errors.
        """
        players = self.rules.num_players
        lineup = [self.policy_at(place) for place in range(players)]
        games = affordable_games(self.rules, lineup, int(self.effort * min(_MOST_TURNS, self._turns_to_sample)))
        positive, negative = Mean(), Mean()
        found = [Residuals.of(0, np.zeros((0, self.rules.observation_size), np.float32), np.zeros(0))]
        measure = partial(self._sum_residuals, found)
        for wave in play_games(self.rules, lineup, games, 0, measure, light=players == 2):
            # Where the iterations were cut short, nothing is known about a game that outlasts the playout.
            unknown = 0 if self.settled else wave.truncated
            for mean, in_rewards in zip((positive, negative), wave.measured.T, strict=True):
                mean.add((in_rewards + unknown) * self.per_reward)
        larger = max(mean.value + 3 * mean.standard_error for mean in (positive, negative))
        beyond_caps = Residuals.joined(found)
        sizes = beyond_caps.sizes * self.per_reward / games
        return ErrorEstimate(min(self.per_reward, larger), beyond_caps._replace(sizes=sizes))

    def _sum_residuals(self, beyond_caps: list[Residuals], moves: Moves, seats: Array) -> Array:
        """`(games, 2)`: the sums of the positive residuals, and of the negative ones. It adds to `beyond_caps`."""
        players, totals = self.rules.num_players, np.zeros((len(seats), 2))
        if self.rules.gifts_are_chosen:  # a turn's residual includes its gift
            moves = moves.where(np.flatnonzero(~flags_of(moves.observations).any(axis=1)))
        for place in range(players):
            own = moves.by((seats + place) % players)
            if len(self.best_places) < players:
                is_beyond = ~self.covers(place, own.observations)
            else:  # perfect players often pass the cap on triangles, at no cost
                is_beyond = hands_of(own.observations)[:, :, CIRCLE].max(axis=1) > self.grids[0].circles
            is_sampled = own.games // players % _SAMPLED == 0  # a game from each seat
            if len(counted := np.flatnonzero(is_beyond | is_sampled)) == 0:
                continue
            positions, is_beyond = own.observations[counted], is_beyond[counted]
            residuals = self.residuals(place, positions) * np.where(is_beyond, 1, _SAMPLED)
            beyond_caps.append(Residuals.of(place, positions, np.abs(residuals) * is_beyond))
            parts = residuals.clip(min=0), (-residuals).clip(min=0)
            totals += np.column_stack([np.bincount(own.games[counted], part, len(seats)) for part in parts])
        return totals

    def action_values(self, place: int, observations: Array, masks: Array) -> Array:
        """`(n, actions, players)` rewards of the actions in `masks`, from the stored values one turn ahead."""
        rules = self.rules

        def after_turn(reached: Array) -> Array:
            values = self._values_at((place + 1) % rules.num_players, reached)
            if len(giving := np.flatnonzero(flags_of(reached).any(axis=1))) > 0:
                values[giving] = self._backed_up(place, reached[giving])[:, None]
            return values

        return action_values(rules, observations, after_turn, masks)

    def _backed_up(self, place: int, observations: Array, answer: Array | None = None) -> Array:
        """The first player's expected reward, from the stored values one turn ahead."""
        rules, masks = self.rules, masks_of(self.rules, observations)
        if answer is None and place in self.best_places:
            values = self.action_values(place, observations, masks)
            played = probabilities(np.nanargmax(values[:, :, 0], axis=1), rules)
        else:
            played = probabilities(
                ask(self.policy_at(place), rules, observations, masks) if answer is None else answer, rules
            )
            values = self.action_values(place, observations, played > 0)
        return np.asarray(np.nansum(values[:, :, -place] * played, axis=1))


def turned(grids: tuple[Grid, ...], place: int) -> tuple[Grid, ...]:
    """The grids from that of the player at `place` on."""
    return grids[place:] + grids[:place]
