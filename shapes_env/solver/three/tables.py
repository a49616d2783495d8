"""The moves and the policies of three players on capped hands, as the kernels read them."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.cores import share_out
from shapes_env.base.progress import OnProgress
from shapes_env.game.encoding import HAND_SIZE, flags_of, hands_of, masks_of, observations_of
from shapes_env.game.policies import Policy, probabilities
from shapes_env.rule_options import Rules
from shapes_env.rules import CIRCLE, GIVE, PAID_IN, SQUARE, TRIANGLE, Shape
from shapes_env.solver.core.grader import POSITIONS_A_CALL, asker
from shapes_env.solver.core.grid import Grid
from shapes_env.solver.core.kernels import three as kernels
from shapes_env.solver.core.kernels.common import CERTAIN, ILLEGAL
from shapes_env.solver.core.kernels.three import ACTION_BITS, CHOSEN, GIFT_BIT
from shapes_env.solver.core.pairing import turned
from shapes_env.solver.core.solution import TabularPolicy

TO_NEXT, TO_LAST = GIVE + 1, GIVE + 2

_SHARES_TO_LAST = {"choose": CHOSEN, "next": 0.0, "random": 0.5}
_FEWEST_PIECES = 4
_NO_PROBS = np.zeros((0, 0, 0, 0), np.uint16)


@lru_cache(maxsize=16)
def _after_receiving(grid: Grid) -> Array:
    """`[shape, hand]`: the hand after a gift, or WINS."""
    return np.stack([grid.numbers(grid.hands + card) for card in np.eye(4, dtype=np.float32)[:3]])


class Grids(NamedTuple):
    """The grids of the three players, from the mover on."""

    mover: Grid
    next: Grid
    last: Grid

    @property
    def rules(self) -> Rules:
        return self.mover.rules

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of an array that belongs to the mover's turn."""
        return self.next.size, self.mover.size, self.last.size

    @property
    def positions(self) -> int:
        return math.prod(self.shape)

    def turned(self, turns: int) -> "Grids":
        return Grids(*turned(self, turns))

    def cells(self, observations: Array, order: tuple[int, int, int]) -> Array:
        """Flat indices of the movers' observations, into an array with the players' hands in this order."""
        return kernels.cells(observations, order, (self.mover.index, self.next.index, self.last.index))


@dataclass(frozen=True, eq=False)
class Choices:
    """The `codes` and `probs` of a `kernels.Turn`."""

    grids: Grids
    codes: Array
    probs: Array = field(default_factory=lambda: _NO_PROBS)

    @classmethod
    def rolling(cls, grids: Grids) -> Self:
        """Always roll, and give to the next player."""
        return cls(grids, np.zeros(grids.shape, np.uint8))

    @property
    def turn(self) -> kernels.Turn:
        mover, following, last = self.grids
        given = _after_receiving(following), _after_receiving(last)
        return kernels.Turn(mover.moves, *given, last.width, _SHARES_TO_LAST[mover.rules.gift], self.codes, self.probs)

    def on(self, grids: Grids) -> "Choices":
        """A copy for other grids. A hand beyond the caps plays as the capped hand does."""
        mover, following, last = (own.numbers(other.hands) for own, other in zip(self.grids, grids, strict=True))

        def copied(array: Array) -> Array:
            return array.take(following, axis=-3).take(mover, axis=-2).take(last, axis=-1)

        return Choices(grids, copied(self.codes), copied(self.probs) if len(self.probs) > 0 else _NO_PROBS)

    def share_of(self, action: int, following: int, gift: Shape | None) -> Array:
        """`[mover, last]`: how often an action is played against one hand of the next player's, with `gift` waiting."""
        if len(self.probs) == 0:
            return np.asarray(_actions_of(self.codes[following], gift) == action)
        rows = _rows_of_probs(gift)
        if action in rows:
            return np.asarray(self.probs[rows[action], following] / CERTAIN)
        return np.asarray((1 - self.probs[list(rows.values()), following].sum(axis=0) / CERTAIN).clip(0))


class TableOfThree(TabularPolicy):
    layout = "three"

    def fits(self) -> bool:
        return self.codes.dtype == np.uint8 and self.codes.shape == Grids(*self.grids).shape

    @property
    def choices(self) -> Choices:
        return Choices(Grids(*self.grids), self.codes)

    def _look_up(self, observations: Array) -> Array:
        codes = self.codes.reshape(-1)[Grids(*self.grids).cells(observations, (1, 0, 2))]
        actions = _actions_of(codes, None)
        for shape, flags in enumerate(flags_of(observations).T):
            giving = np.flatnonzero(flags)
            actions[giving] = _actions_of(codes[giving], Shape(shape))
        return actions


def _actions_of(codes: Array, gift: Shape | None) -> Array:
    if gift is None:
        return (codes & ACTION_BITS).astype(np.int64)
    return np.where(codes & (GIFT_BIT << gift), TO_LAST, TO_NEXT)


def decisions(rules: Rules) -> list[Shape | None]:
    """What a mover may have to decide: the move, and who gets a gift of each shape."""
    return [None, CIRCLE, TRIANGLE, SQUARE] if rules.gifts_are_chosen else [None]


def observations_with(rules: Rules, gift: Shape | None, *hands: Array) -> Array:
    observations = observations_of(rules, *hands)
    if gift is not None:
        flags_of(observations)[:, gift] = 1
    return observations


def tabulate(policy: Policy, grids: Grids, mixes: bool, on_progress: OnProgress, threads: int) -> Choices | None:
    """Ask the policy about every position in which it has a choice.

    Only if it `mixes` is there room for probabilities. Otherwise the answer is None as soon as it returns some.
    """
    rules, (mover, following, last) = grids.rules, grids
    probs = np.zeros((6, *grids.shape), np.uint16) if mixes else _NO_PROBS
    choices = Choices(grids, np.zeros(grids.shape, np.uint8), probs)
    answer_to, threads = asker(policy, grids, threads)

    def fill(gift: Shape | None, hands: Array) -> None:
        own, lasts = np.repeat(mover.hands[hands], last.size, axis=0), np.tile(last.hands, (len(hands), 1))
        shared = observations_with(rules, gift, own, np.zeros(HAND_SIZE), lasts)
        masks = masks_of(rules, shared)
        for number, hand in enumerate(following.hands):
            # Most hands differ from the one before only in their circles, and a column is slow to write.
            for shape in np.flatnonzero(hand != hands_of(shared)[0, 1]):
                hands_of(shared)[:, 1, shape] = hand[shape]
            answer = answer_to(shared, masks)
            if mixes:
                for action, row in _rows_of_probs(gift).items():
                    played = probabilities(answer, rules)[:, action]
                    probs[row, number, hands] = np.rint(played * CERTAIN).reshape(-1, last.size)
            elif answer.ndim == 1:
                bits = answer.astype(np.uint8) if gift is None else (answer == TO_LAST) * np.uint8(GIFT_BIT << gift)
                choices.codes[number, hands] |= bits.reshape(-1, last.size)
            else:
                raise _MixesError

    # A position's decisions share one code, so threads take different hands.
    def fill_hands(hands: Array) -> None:
        for gift in decisions(rules):
            if len(choosers := np.intersect1d(hands, _choosers(mover, gift))) > 0:
                fill(gift, choosers)

    try:
        share_out(fill_hands, _pieces(np.arange(mover.size), last.size), threads, on_progress)
    except _MixesError:
        return None
    return choices


class _MixesError(Exception):
    """The policy has returned probabilities."""


def _rows_of_probs(gift: Shape | None) -> dict[int, int]:
    return dict(PAID_IN) if gift is None else {TO_LAST: len(PAID_IN) + gift}


def _choosers(grid: Grid, gift: Shape | None) -> Array:
    """The hands that have this decision to make."""
    moves = grid.moves
    return np.flatnonzero((moves.exchanged != ILLEGAL).any(axis=1) if gift is None else moves.gift_probs[:, gift])


def _pieces(hands: Array, rows_a_hand: int) -> list[Array]:
    at_once = max(1, min(POSITIONS_A_CALL // rows_a_hand, math.ceil(len(hands) / _FEWEST_PIECES)))
    return [hands[start : start + at_once] for start in range(0, len(hands), at_once)]
