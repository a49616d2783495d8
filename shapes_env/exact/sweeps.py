"""Value iteration over pairs of capped hands, from the end of the race back to its start."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from shapes_env.encoding import Array
from shapes_env.exact.grid import Grid
from shapes_env.kernels import backups
from shapes_env.kernels.jit import in_threads, shares
from shapes_env.progress import Report

TOLERANCE = 2.5e-7
"""Sweeps stop once no reward changes by more: about four steps of float32."""

MAX_SWEEPS = 400
"""Only two players who both throw their squares away, and so play for thousands of turns, need more."""

PLAYS_BEST = np.zeros((0, 0, 0, 0), np.uint16)


@dataclass
class Side:
    """One player's half of a game on capped hands."""

    grid: Grid
    other: Grid
    after: Array
    """This player's expected reward with the other to move."""
    shares: Array = field(default_factory=lambda: PLAYS_BEST)
    """`[other's stage, hand, shape, other's place]`: how often each exchange is played."""

    @classmethod
    def new(cls, grid: Grid, other: Grid, shares: Array = PLAYS_BEST) -> "Side":
        # Starting from zero is what makes an endless game count as half a win.
        return cls(grid, other, np.zeros(grid.table_shape(other), np.float32), shares)

    def values_to_other(self, observations: Array) -> Array:
        """The `ValueFunction` of positions in which the other player is to move."""
        cells = backups.cells(observations, 4, self.grid.limits, self.other.limits)
        own = self.after.reshape(-1)[cells]
        return np.stack((-own, own), axis=1)

    def best_actions(self, threads: int) -> Array:
        """A uint8 table of this player's best action in every position."""
        actions = np.empty(self.after.shape, np.uint8)
        moves, limits = self.grid.moves, self.other.limits
        pieces = np.array(shares(self.grid.size, threads))
        in_threads(lambda rows: backups.choose_best(self.after, moves, limits, rows, actions), list(pieces))
        return actions


Front = tuple[Side, Side, Array]
"""A mover, the other side, and pairs of their stages that are worked on together."""


def fronts(first: Side, second: Side) -> list[Front]:
    """All pairs of stages, those nearest the end first, so that one sweep carries news a long way.

    When one side plays itself, a pair and its mirror image go in successive fronts, as the sides' do.
    """
    goal = first.grid.rules.goal
    groups: dict[tuple[int, int, bool], list[tuple[int, int]]] = defaultdict(list)
    for is_second, mover in enumerate([first] if first is second else [first, second]):
        for own, other in np.ndindex(mover.grid.stages, mover.other.stages):
            later = own < other if first is second else bool(is_second)
            groups[-(own // goal + other // goal), -(own % goal + other % goal), later].append((own, other))
    return [
        (second, first, np.array(groups[key])) if key[-1] else (first, second, np.array(groups[key]))
        for key in sorted(groups)
    ]


def iterate(first: Side, second: Side, threads: int, report: Report) -> float:
    """Fill both sides' tables. Returns the last sweep's largest change, which bounds every residual.

    A front is read whole before any of it is written, so the result does not depend on `threads`.
    """
    order = fronts(first, second)
    room = np.empty(max(len(pairs) for *_, pairs in order) * first.grid.stage_size * second.grid.stage_size, "f4")
    for sweep in range(MAX_SWEEPS):
        change = max(_update(*front, room, threads) for front in order)
        if change <= TOLERANCE:
            break
        report(max(math.log(min(change, 1)) / math.log(TOLERANCE), sweep / MAX_SWEEPS), f"change {change:.0e}")
    return change


def _update(mover: Side, other: Side, pairs: Array, room: Array, threads: int) -> float:
    shape = len(pairs), mover.grid.stage_size, other.grid.stage_size
    values = room[: math.prod(shape)].reshape(shape)
    if values.size < 100_000:  # too little to be worth waking a thread
        threads = 1
    moves, limits = mover.grid.moves, other.grid.limits
    in_threads(
        lambda rows: backups.back_up(mover.after, moves, limits, mover.shares, pairs, rows, values),
        list(np.array(shares(shape[1], threads))),
    )
    pieces = list(np.array(shares(shape[2], threads)))
    return max(in_threads(lambda rows: backups.store(values, pairs, rows, other.after), pieces))
