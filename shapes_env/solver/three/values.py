"""One player's rewards in a three-player game on capped hands, by value iteration.

That player is the *first*, and a turn's *place* counts from theirs. A round of backups goes from the last place to the
first. Each reads one array and writes another, so threads can share it in any way without changing the result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.cores import in_threads, share_out, split_evenly
from shapes_env.base.progress import OnProgress, ignore
from shapes_env.solver.core.kernels import three as kernels
from shapes_env.solver.core.machine import useful_threads
from shapes_env.solver.core.pairing import TOLERANCE, Pairing, converges
from shapes_env.solver.core.solution import win_probability
from shapes_env.solver.three.tables import Choices, Grids

PLACES = range(3)

ON_WIN = np.array([1, -0.5, -0.5], np.float32)
"""The first player's reward, by the place of the winner."""


@dataclass(frozen=True)
class Values:
    grids: Grids
    """From the first player on."""
    rewards: Sequence[Array]
    """By the place of the mover: the first player's expected reward, `[mover, last, next]`."""
    owner: int = 0
    """Another place here makes them the rewards of that player."""
    gamma: float = 1.0
    """A discount at each decision of the first player's. The rewards where that player moves include it."""

    @classmethod
    def new(cls, grids: Grids) -> Self:
        # Starting from zero is what makes an endless game count as an even share.
        return cls(grids, [np.zeros(grids.turned(place - 1).shape, np.float32) for place in PLACES])

    def on(self, grids: Grids, threads: int = 1) -> "Values":
        """A copy for other grids. As a start, it is only for games that must end: they have one solution."""
        hands = [own.numbers(other.hands) for own, other in zip(self.grids, grids, strict=True)]
        copy = replace(self, grids=grids, rewards=Values.new(grids).rewards)

        def fill(place: int) -> None:
            for plane, hand in zip(copy.rewards[place], hands[place], strict=True):
                self.rewards[place][hand].take(hands[place - 2], axis=1).take(hands[place - 1], 0, plane, mode="clip")

        share_out(fill, PLACES, min(threads, len(PLACES)), ignore)
        return copy

    @property
    def by_seat(self) -> tuple[float, ...]:
        """The first player's win probability from each seat."""
        return tuple(win_probability(np.array([self.rewards[-seat][0, 0, 0] for seat in PLACES]), 3).tolist())

    def of_all(self, observations: Array) -> Array:
        """Where all three play alike, the `ValueFunction` of positions with no gift waiting."""
        cells = self.grids.cells(observations, (0, 2, 1))
        return np.stack([self.rewards[-seats_on].reshape(-1)[cells] for seats_on in PLACES], axis=1)

    def rounds(self, choices: Sequence[Choices], plays_best: bool, threads: int) -> Iterator[Array]:
        """Back up round after round, and yield how far each moved the positions that hold no circles.

        If the first player `plays_best`, their choices are improved as it goes.
        """
        turns, room = [each.turn for each in choices], np.empty(self.grids.positions, np.float32)
        if self.grids.rules.gifts_are_chosen:  # a gift is one more decision
            moves = turns[0].moves
            turns[0] = turns[0]._replace(moves=moves._replace(gift_probs=moves.gift_probs * np.float32(self.gamma)))
        threads = useful_threads(threads, room.size)
        mover, following, last = (grid.width for grid in self.grids)
        watched = self.rewards[0][::mover, ::last, ::following]

        def back_up(place: int) -> None:
            after, best = self.rewards[(place + 1) % 3], plays_best and place == 0
            before = room.reshape(after.shape)
            on_win = np.roll(ON_WIN, self.owner - place)

            def fill(piece: tuple[int, int]) -> None:
                kernels.back_up(
                    turns[place], best, on_win, after, before, kernels.room_for_rows(after.shape[2]), *piece
                )

            in_threads(fill, split_evenly(len(after), threads))
            if place == 0 and self.gamma < 1:
                before *= np.float32(self.gamma)
            transpose(before.reshape(len(before), -1), self.rewards[place], threads)

        while True:
            earlier = watched.copy()
            for place in reversed(PLACES):
                back_up(place)
            yield np.abs(watched - earlier)

    def settle(
        self,
        choices: Sequence[Choices],
        plays_best: bool,
        threads: int,
        on_progress: OnProgress,
        tolerance: float = TOLERANCE,
    ) -> bool:
        """Back up until they settle, or until it is plain that they will not. Tells whether they did."""
        largest = (float(changes.max()) for changes in self.rounds(choices, plays_best, threads))
        # What a hand with many circles is worth takes some rounds to reach the positions that are watched.
        return converges(islice(largest, self.grids.mover.circles // 2, None), tolerance, on_progress)


@dataclass(frozen=True)
class PairingOfThree(Pairing):
    values: Values
    choices: Sequence[Choices]
    """By place."""

    @property
    def grids(self) -> Grids:
        return self.values.grids

    @property
    def by_seat(self) -> tuple[float, ...]:
        return self.values.by_seat

    @property
    def start(self) -> Values:
        return self.values

    @property
    def _turns_to_sample(self) -> int:
        return self.grids.positions

    def _values_at(self, place: int, observations: Array) -> Array:
        """The first player's reward stands in every column, since a turn moves theirs. A waiting gift is ignored."""
        rewards = self.values.rewards[place].reshape(-1)[self.grids.turned(place).cells(observations, (0, 2, 1))]
        return np.repeat(rewards[:, None], 3, axis=1)


def transpose(matrix: Array, target: Array, threads: int) -> None:
    """Write the transpose of `matrix` into `target`, which may have any shape of that size."""
    rows = target.reshape(matrix.shape[::-1])
    in_threads(lambda piece: kernels.transpose(matrix, rows, *piece), split_evenly(len(rows), threads))
