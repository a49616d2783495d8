"""The values and the policies of two players on capped hands."""

import math
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Self

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.cores import in_threads, share_out
from shapes_env.base.progress import OnProgress
from shapes_env.engine.outcomes import action_values
from shapes_env.game.encoding import HAND_SIZE, MAX_COUNT, hands_of, masks_of, observations_of
from shapes_env.game.policies import Policy
from shapes_env.rules import PAID_IN
from shapes_env.solver.core.grader import POSITIONS_A_CALL, asker
from shapes_env.solver.core.grid import Grid
from shapes_env.solver.core.kernels import two as kernels
from shapes_env.solver.core.kernels.common import CERTAIN, ROW
from shapes_env.solver.core.pairing import Pairing
from shapes_env.solver.core.solution import TabularPolicy, win_probability

PLAYS_BEST = np.zeros((0, 0, 0), np.uint16)

_TURNS_A_SQUARE = 170_000
"""For the error estimate. Shorter games need fewer turns for as many games."""

_SHIFTS = np.arange(0, 8, 2, dtype=np.uint8)
_UNPACKED = np.arange(256, dtype=np.uint8)[:, None] >> _SHIFTS & 3


@dataclass
class Side:
    """One player's half of a game on capped hands."""

    grid: Grid
    other: Grid
    after: Array
    """This player's expected reward with the other to move."""
    exchange_probs: Array = field(default_factory=lambda: PLAYS_BEST)
    """For each of the three exchanges, an array of how often it is played, with its last two axes joined."""

    @classmethod
    def new(cls, grid: Grid, other: Grid, exchange_probs: Array = PLAYS_BEST) -> "Side":
        # Starting from zero is what makes an endless game count as half a win.
        return cls(grid, other, np.zeros(grid.array_shape(other), np.float32), exchange_probs)

    @property
    def player(self) -> kernels.Player:
        return kernels.Player(self.after, self.grid.moves, self.other.given, self.exchange_probs, discount=1.0)

    def values_to_other(self, observations: Array) -> Array:
        """The `ValueFunction` of positions in which the other player is to move."""
        cells = cells_of(observations, 1, self.grid, self.other)
        own = self.after.take(cells)
        return np.stack((-own, own), axis=1)

    @property
    def opening(self) -> float:
        """This player's expected reward when the other moves first."""
        return float(self.after[0, 0, 0])

    def action_values(self, observations: Array) -> Array:
        """`(n, 4)` expected rewards of this player's actions, with NaN for illegal ones."""
        grid, other = self.grid, self.other
        cells, values = cells_of(observations, 0, grid, other), np.full((len(observations), 4), np.nan)
        kernels.fill_action_values(self.after, grid.transitions, other.given, cells, values)
        # A capped hand pays and loses cards that the real one has to spare, so there the real one is moved.
        beyond = np.flatnonzero(~grid.covers(hands_of(observations)[:, 0].clip(max=MAX_COUNT)))
        if len(beyond) > 0:
            real = np.floor(observations[beyond]).clip(max=MAX_COUNT)
            values[beyond] = action_values(grid.rules, real, self.values_to_other)[:, :, 0]
        return values

    def on(self, grid: Grid, other: Grid, threads: int, exchange_probs: Array = PLAYS_BEST) -> "Side":
        """A side on other grids that starts from these values. Only for games that must end: they have one solution."""
        hands, lines, circles = self.grid.numbers(grid.hands), *self.other.places_of(other)
        after = np.empty(grid.array_shape(other), np.float32)

        def fill(some_lines: Array) -> None:
            for line in some_lines:
                rows = self.after[lines[line]].take(circles, axis=1)
                rows.take(hands, axis=0, out=after[line], mode="clip")

        in_threads(fill, np.array_split(np.arange(other.lines), threads))
        return Side(grid, other, after, exchange_probs)

    def best_actions(self, threads: int) -> Array:
        """A uint8 array of this player's best action in every position."""
        actions = np.empty(self.after.shape, np.uint8)
        player = self.player

        def choose(lines: Array) -> None:
            room = np.empty(ROW, np.float32)
            for line in lines.tolist():
                kernels.choose_best(player, line, room, actions[line])

        in_threads(choose, np.array_split(np.arange(self.other.lines), threads))
        return actions


@dataclass(frozen=True)
class PairingOfTwo(Pairing):
    sides: tuple[Side, Side]

    @property
    def grids(self) -> tuple[Grid, Grid]:
        return self.sides[0].grid, self.sides[1].grid

    @property
    def by_seat(self) -> tuple[float, ...]:
        return tuple(win_probability(np.array([-self.sides[1].opening, self.sides[0].opening]), 2).tolist())

    @property
    def start(self) -> tuple[Side, Side]:
        return replace(self.sides[0], exchange_probs=PLAYS_BEST), self.sides[1]

    @property
    def _turns_to_sample(self) -> int:
        return _TURNS_A_SQUARE * self.rules.goal

    def _values_at(self, place: int, observations: Array) -> Array:
        return self.sides[1 - place].values_to_other(observations)


class TableOfTwo(TabularPolicy):
    """`codes` hold four actions a byte, the first in the lowest two bits."""

    layout = "two"

    def fits(self) -> bool:
        own, other = self.grids
        return self.codes.dtype == np.uint8 and self.codes.shape == (math.ceil(own.size * other.size / 4),)

    @classmethod
    def best_of(cls, name: str, side: Side, threads: int) -> Self:
        return cls.of_actions(name, (side.grid, side.other), side.best_actions(threads).reshape(-1))

    @classmethod
    def of_actions(cls, name: str, grids: tuple[Grid, ...], actions: Array) -> Self:
        packed = actions[::4].copy()
        for place in range(1, 4):
            later = actions[place::4]
            packed[: len(later)] |= later << _SHIFTS[place]
        return cls(name, grids, packed)

    def actions(self) -> Array:
        """A new uint8 array with the action in each cell."""
        return _UNPACKED.take(self.codes, axis=0).reshape(-1)

    def _look_up(self, observations: Array) -> Array:
        cells = cells_of(observations, 0, *self.grids)
        actions: Array = self.codes[cells >> 2] >> 2 * (cells & 3) & 3
        return actions

    def exchange_probs(self, grid: Grid, other: Grid, line: int) -> Array:
        """What a `Side` on these grids holds for this policy against one line of the other's."""
        own_grid, other_grid = self.grids
        lines, circles = other_grid.places_of(other)
        length = own_grid.size * other_grid.width
        first_byte, skipped = divmod(lines[line] * length, 4)
        unpacked = _UNPACKED.take(self.codes[first_byte : first_byte + length // 4 + 2], axis=0).reshape(-1)
        own = unpacked[skipped : skipped + length].reshape(own_grid.size, -1)
        actions = own.take(own_grid.numbers(grid.hands), axis=0).take(circles, axis=1).reshape(-1)
        return np.stack([(actions == action) * np.uint16(CERTAIN) for action in PAID_IN])


def cells_of(observations: Array, seats_on: int, own: Grid, other: Grid) -> Array:
    """Flat indices into an array that belongs to the player `seats_on` from the observer."""
    cells = np.empty(len(observations), np.int64)
    kernels.find_cells(observations, seats_on, own.index, other.index, cells)
    return cells


def tabulate(policy: Policy, grid: Grid, other: Grid, on_progress: OnProgress, threads: int) -> Array:
    """The `exchange_probs` of a `Side`. The policy is asked about every position in which it has a choice."""
    exchange_probs = np.zeros((len(PAID_IN), *grid.array_shape(other)), np.uint16)
    if isinstance(policy, TableOfTwo) and policy.rules == grid.rules:
        _copy(policy, grid, other, exchange_probs, threads)
    else:
        _ask(policy, grid, other, exchange_probs, on_progress, threads)
    return exchange_probs.reshape(len(PAID_IN), other.lines, -1)


def _copy(policy: TableOfTwo, grid: Grid, other: Grid, exchange_probs: Array, threads: int) -> None:
    def fill(lines: Array) -> None:
        for line in lines:
            exchange_probs[:, line] = policy.exchange_probs(grid, other, line).reshape(-1, grid.size, other.width)

    in_threads(fill, np.array_split(np.arange(other.lines), threads))


def _ask(policy: Policy, grid: Grid, other: Grid, exchange_probs: Array, on_progress: OnProgress, threads: int) -> None:
    rules, width = grid.rules, other.width
    answer_to, threads = asker(policy, (grid, other), threads)
    has_choice = masks_of(rules, observations_of(rules, grid.hands)).sum(axis=1) > 1
    choosers = np.flatnonzero(has_choice)
    if len(choosers) == 0:
        return
    pieces = np.array_split(choosers, math.ceil(len(choosers) * width / POSITIONS_A_CALL))

    # An observation is the sum of two with one hand each. A call sets some own hands against one line of the other's.
    other_parts = observations_of(rules, np.zeros(HAND_SIZE), other.hands).reshape(other.lines, -1)
    own_parts = [np.repeat(observations_of(rules, grid.hands[hands]), width, axis=0) for hands in pieces]
    masks = [masks_of(rules, part) for part in own_parts]

    def fill(task: tuple[int, int]) -> None:
        piece, line = task
        hands = pieces[piece]
        observations = (own_parts[piece].reshape(len(hands), -1) + other_parts[line]).reshape(own_parts[piece].shape)
        answer = answer_to(observations, masks[piece])
        if answer.ndim == 1:
            answer = answer.astype(np.uint8)  # which is quicker to compare
        for action, shape in PAID_IN.items():
            if answer.ndim == 1:
                played = (answer == action) * np.uint16(CERTAIN)
            else:
                played = np.rint(answer[:, action] * CERTAIN)
            exchange_probs[shape, line, hands] = played.reshape(-1, width)

    share_out(fill, list(product(range(len(pieces)), range(other.lines))), threads, on_progress)
