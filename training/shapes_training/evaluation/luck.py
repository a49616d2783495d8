"""The luck of a match's rolls, judged in other threads while the games go on.

Policies are called from the caller's thread only. The rolls are cut into the same pieces, and added up in the same
order, whatever the number of threads.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import numpy as np

from shapes_agents.value_functions import ValueSource
from shapes_env.base.arrays import Array
from shapes_env.base.cores import split_evenly
from shapes_env.engine.runner import Moves
from shapes_env.rule_options import Rules
from shapes_env.solver.two.solution import Solution
from shapes_training.self_play.luck import joined, luck_by_seat

_ROLLS_A_PIECE = 2048
_PIECES_AHEAD = 64
"""Play waits when it is this far ahead of the judging, so that memory stays constant."""


class LuckTally:
    """Adds up, for each game of a wave, the luck that one seat had."""

    def __init__(self, rules: Rules, source: ValueSource, seed: int, threads: Executor) -> None:
        self._rules, self._source, self._threads = rules, source, threads
        self._seeds = np.random.SeedSequence(seed)
        self._waiting: list[Moves] = []
        self._judging: deque[Callable[[], Array]] = deque()
        self._seats = np.zeros(0, np.int64)

    def measure(self, moves: Moves, seats: Array) -> Array:
        """A `Measure` for `play_games`. It returns the luck of earlier moves, as far as it has had to wait for it."""
        self._seats = seats
        self._waiting.append(moves.rolls())
        if sum(len(rolls.games) for rolls in self._waiting) >= _ROLLS_A_PIECE:
            self._submit()
        return self._collect(leave=_PIECES_AHEAD)

    def rest(self) -> Array:
        """The luck that `measure` has not returned yet. Call it when a wave has ended."""
        self._submit()
        return self._collect(leave=0)

    def _submit(self) -> None:
        if not self._waiting:
            return
        rolls = joined(self._waiting)
        self._waiting = []
        for start, stop in split_evenly(len(rolls.games), len(rolls.games) // _ROLLS_A_PIECE):
            piece = Moves(*(column[start:stop] for column in rolls))
            judge = partial(self._judge, piece, self._seats, *self._seeds.spawn(1))
            self._judging.append(judge if self._source.asks_policies else self._threads.submit(judge).result)

    def _judge(self, rolls: Moves, seats: Array, seed: np.random.SeedSequence) -> Array:
        if isinstance(solution := self._source.solution, Solution):
            signs = np.where(rolls.seats == seats[rolls.games], 1, -1)
            return np.bincount(rolls.games, signs * solution._luck(rolls.observations, rolls.throws), len(seats))
        sample = None if self._source.precise else np.random.default_rng(seed)
        luck = luck_by_seat(self._rules, rolls, len(seats), self._source.values, sample)
        return luck[np.arange(len(seats)), seats]

    def _collect(self, leave: int) -> Array:
        totals = np.zeros(len(self._seats))
        while len(self._judging) > leave:
            totals += self._judging.popleft()()
        return totals
