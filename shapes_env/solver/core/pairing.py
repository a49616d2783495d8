"""One policy's game against copies of another, on capped hands, and how far its values are from the real game's.

The first policy's player is the *first*, and a turn's *place* counts from theirs.

The opening's true value minus its computed one is the expected sum of the Bellman residuals along a real
game. Inside the caps the residuals are what the stopping rule left. Outside, they are the caps' doing.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.base.intervals import Mean
from shapes_env.base.progress import OnProgress
from shapes_env.engine.outcomes import action_values
from shapes_env.engine.playouts import WAVE, affordable_games, play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.encoding import flags_of, hands_of, masks_of
from shapes_env.game.policies import Policy, ask, probabilities
from shapes_env.rule_options import Rules
from shapes_env.rules import CIRCLE, GIVE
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
_TURNS_AT_ONCE = 2048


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
        return reduce(np.logical_and, (grid.covers(hands) for grid, hands in seats))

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
        positive, negative, tally = Mean(), Mean(), _Tally(self)
        for wave in play_games(self.rules, lineup, games, 0, tally.note, light=players == 2):
            # Where the iterations were cut short, nothing is known about a game that outlasts the playout.
            unknown = 0 if self.settled else wave.truncated
            for mean, in_rewards in zip((positive, negative), tally.sums(len(wave.seats)), strict=True):
                mean.add((in_rewards + unknown) * self.per_reward)
        larger = max(mean.value + 3 * mean.standard_error for mean in (positive, negative))
        beyond_caps = Residuals.joined(tally.beyond_caps)
        sizes = beyond_caps.sizes * self.per_reward / games
        return ErrorEstimate(min(self.per_reward, larger), beyond_caps._replace(sizes=sizes))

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


class _Tally:
    """The residuals in a wave of real games. Turns wait until they are enough for one large look-ahead."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing, self._sums = pairing, np.zeros((2, WAVE))
        self._waiting: list[list[tuple[Array, Array, Array]]] = [[] for _ in pairing.grids]
        """By place: games, their observations, and whether those are beyond the caps."""
        self._counts = [0] * len(pairing.grids)
        nowhere = np.zeros((0, pairing.rules.observation_size), np.float32)
        self.beyond_caps = [Residuals.of(0, nowhere, np.zeros(0))]

    def note(self, moves: Moves, seats: Array) -> Array:
        """A `Measure`, which leaves the measuring to `sums`."""
        pairing, players = self._pairing, len(self._waiting)
        ahead = moves.seats - seats.take(moves.games)
        if pairing.rules.gifts_are_chosen:  # a turn's residual includes its gift
            ahead[moves.actions > GIVE] = players
        for place, waiting in enumerate(self._waiting):
            if len(rows := np.flatnonzero((ahead == place) | (ahead == place - players))) == 0:
                continue
            games, observations = moves.games.take(rows), moves.observations.take(rows, axis=0)
            if len(pairing.best_places) < players:
                is_beyond = ~pairing.covers(place, observations)
            else:  # perfect players often pass the cap on triangles, at no cost
                is_beyond = reduce(np.maximum, hands_of(observations)[:, :, CIRCLE].T) > pairing.grids[0].circles
            is_sampled = games // players % _SAMPLED == 0  # a game from each seat
            if len(counted := np.flatnonzero(is_beyond | is_sampled)) > 0:
                waiting.append((games[counted], observations.take(counted, axis=0), is_beyond[counted]))
                self._counts[place] += len(counted)
            if self._counts[place] >= _TURNS_AT_ONCE:
                self._add_up(place)
        return np.zeros(1)

    def sums(self, games: int) -> Array:
        """`(2, games)` at a wave's end: the sums of the positive residuals, and of the negative ones."""
        for place in np.flatnonzero(self._counts).tolist():
            self._add_up(place)
        sums, self._sums = self._sums[:, :games], np.zeros((2, WAVE))
        return sums

    def _add_up(self, place: int) -> None:
        games, observations, is_beyond = map(np.concatenate, zip(*self._waiting[place], strict=True))
        self._waiting[place].clear()
        self._counts[place] = 0
        residuals = self._pairing.residuals(place, observations) * np.where(is_beyond, 1, _SAMPLED)
        self.beyond_caps.append(Residuals.of(place, observations, np.abs(residuals) * is_beyond))
        self._sums += [np.bincount(games, part.clip(min=0), WAVE) for part in (residuals, -residuals)]


def turned(grids: tuple[Grid, ...], place: int) -> tuple[Grid, ...]:
    """The grids from that of the player at `place` on."""
    return grids[place:] + grids[:place]
