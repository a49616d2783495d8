"""The hands that the exact results cover, and the transitions between them.

A *line* is all hands that differ only in their circles. Hands are numbered by octagons, then squares, then
triangles, then circles, so each line is a stretch of numbers. Arrays of values are indexed
`[other's line, own hand, other's circles]`, so that a line against a line is one contiguous *tile*.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, whole_number
from shapes_env.engine.kernels.layout import NO_GIFT
from shapes_env.engine.outcomes import outcomes_of
from shapes_env.game.encoding import hands_of, masks_of, observations_of
from shapes_env.rule_options import Rules
from shapes_env.rules import CIRCLE, EXCHANGE_CIRCLES, GIFT_OF_COST, OCTAGON, ROLL, TRIANGLE
from shapes_env.solver.core.kernels.common import ILLEGAL, WINS

MAX_CAP = 250
MAX_OCTAGONS = 9


def enough_triangles(rules: Rules) -> Array:
    """By the squares held, the triangles that buy all the others."""
    return rules.prices[TRIANGLE] * (rules.goal - np.arange(rules.goal))


@dataclass(frozen=True)
class Caps:
    """The largest counts that the exact results tell apart. A hand with more is treated as if it had this many."""

    circles: int
    """From 3 to 250."""
    triangles: int
    """From 3 to 250."""
    octagons: int
    """From 0 to 9."""

    def __post_init__(self) -> None:
        whole_number("The cap on circles", self.circles, 3, MAX_CAP)
        whole_number("The cap on triangles", self.triangles, 3, MAX_CAP)
        whole_number("The cap on octagons", self.octagons, 0, MAX_OCTAGONS)

    @classmethod
    def for_rules(cls, rules: Rules) -> Self:
        """The caps that `solve` starts from. It raises them where house rules call for more.

        The cap on triangles is enough to buy every square, so it costs perfect play nothing.
        """
        triangles = max(rules.prices[TRIANGLE] * rules.goal, 3)
        return cls(min(6 * rules.goal + 9, 24), triangles, 2 if rules.octagon_spent else 1)


def checked_caps(caps: object) -> Caps | None:
    if caps is not None and not isinstance(caps, Caps):
        raise InputError(f"caps takes exact.Caps(circles, triangles, octagons), not {caps!r:.60}.")
    return caps


class Transitions(NamedTuple):
    """Every outcome of every legal action. Those of hand `h` are the rows `starts[h]` to `starts[h + 1]`."""

    starts: Array
    actions: Array
    reached: Array
    """A hand's number, or WINS."""
    probabilities: Array
    gifts: Array
    """The shape that the other player receives, or NO_GIFT."""


class HandMoves(NamedTuple):
    """The same by hand, as the iterations read them. Every array starts with that hand's number."""

    win_probs: Array
    """Of a roll."""
    rolled: Array
    """The hands that a roll leads to with no gift owed."""
    roll_probs: Array
    roll_counts: Array
    """How many of those to read: an even number, filled up with a probability of 0."""
    gift_probs: Array
    """By shape."""
    after_gifts: Array
    exchanged: Array
    """By the shape paid: a hand, WINS or ILLEGAL."""


class Links(NamedTuple):
    """Where the moves from each line lead. Those of line `l` are the rows `starts[l]` to `starts[l + 1]`."""

    starts: Array
    reached: Array
    gifts: Array
    shares: Array
    """The probability for a hand drawn evenly from the line, summed over its actions."""


class Index(NamedTuple):
    """What a kernel needs to find any hand in a grid."""

    lines: Array
    """`[octagons, squares, triangles]`: the line of that hand, once it is capped."""
    width: int
    size: int


@dataclass(frozen=True)
class Grid:
    """All hands with up to `circles` circles and `triangles[octagons][squares]` triangles."""

    rules: Rules
    circles: int
    triangles: tuple[tuple[int, ...], ...]

    @classmethod
    def within(cls, rules: Rules, caps: Caps) -> Self:
        return cls(rules, caps.circles, ((caps.triangles,) * rules.goal,) * (caps.octagons + 1))

    def for_best_play(self, spare: int = 0) -> Self:
        """Without the hands that have over `spare` more triangles than would buy every missing square.

        A roll earns at most one square, and nobody can take a card away. So a player who can buy the rest does best
        to do so, and further triangles change nothing.
        """
        return self.with_triangles(np.minimum(self.triangles, enough_triangles(self.rules) + spare))

    def with_triangles(self, triangles: Array) -> Self:
        return replace(self, triangles=tuple(map(tuple, triangles.tolist())))

    def with_octagons(self, octagons: int) -> Self:
        """With another cap on octagons. Any new hands have as many triangles as those with the most octagons."""
        rows = np.minimum(np.arange(octagons + 1), self.octagons)
        return self.with_triangles(np.array(self.triangles)[rows])

    def joined(self, other: "Grid") -> Self:
        """With the lines of both."""
        octagons = max(self.octagons, other.octagons)
        both = [grid.with_octagons(octagons).triangles for grid in (self, other)]
        return self.with_triangles(np.max(both, axis=0))

    def holding(self, hand: Array) -> Self:
        """With caps raised so that they hold this hand, whatever its squares."""
        grid = self.with_octagons(max(self.octagons, int(hand[OCTAGON])))
        grid = grid.with_triangles(np.maximum(grid.triangles, hand[TRIANGLE]))
        return replace(grid, circles=max(self.circles, int(hand[CIRCLE])))

    @property
    def octagons(self) -> int:
        return len(self.triangles) - 1

    @property
    def width(self) -> int:
        """The number of hands in a line."""
        return self.circles + 1

    @cached_property
    def lines(self) -> int:
        return sum(most + 1 for by_squares in self.triangles for most in by_squares)

    @property
    def size(self) -> int:
        return self.lines * self.width

    @cached_property
    def hands(self) -> Array:
        """`(size, 4)` float32 counts."""
        lines = [
            (0, triangles, squares, octagons)
            for octagons, by_squares in enumerate(self.triangles)
            for squares, most in enumerate(by_squares)
            for triangles in range(most + 1)
        ]
        hands = np.repeat(np.array(lines, np.float32), self.width, axis=0)
        hands[:, CIRCLE] = np.arange(self.size) % self.width
        return hands

    @cached_property
    def groups(self) -> Array:
        """For each line, a number that it shares with those that have the same squares and octagons."""
        counts = np.ravel(self.triangles) + 1
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def index(self) -> Index:
        most = np.array(self.triangles)
        counts = (most + 1).ravel()
        first_lines = (counts.cumsum() - counts).reshape(most.shape)
        lines = first_lines[:, :, None] + np.minimum(np.arange(most.max() + 1), most[:, :, None])
        return Index(lines, self.width, self.size)

    def numbers(self, hands: Array) -> Array:
        """The number of each hand once it is capped, or WINS."""
        circles, triangles, squares, octagons = hands.T.astype(np.int64)
        lines = self.index.lines
        cells = np.ravel_multi_index((octagons, squares, triangles), lines.shape, mode="clip")
        numbers = lines.reshape(-1)[cells] * self.width + np.minimum(circles, self.circles)
        return np.where(squares >= self.rules.goal, WINS, numbers)

    def places_of(self, other: "Grid") -> tuple[Array, Array]:
        """For each of another grid's lines, and each of its counts of circles, the capped one here."""
        lines = self.numbers(other.hands[:: other.width]) // self.width
        return lines, np.minimum(np.arange(other.width), self.circles)

    def capped(self, hands: Array) -> Array:
        """The hand in the grid that stands for each."""
        circles, triangles, squares, octagons = hands.T.astype(np.int64)
        most = np.array(self.triangles)
        cells = np.ravel_multi_index((octagons, squares), most.shape, mode="clip")
        triangles = np.minimum(triangles, most.reshape(-1)[cells])
        return np.column_stack((circles.clip(max=self.circles), triangles, squares, octagons.clip(max=self.octagons)))

    def covers(self, hands: Array) -> Array:
        """Whether each hand is in the grid as it is, with nothing capped."""
        circles, triangles, squares, octagons = hands.T
        cells = (octagons * self.rules.goal + np.minimum(squares, self.rules.goal - 1)).astype(np.intp)
        inside: Array = (circles <= self.circles) & (triangles <= self._most_triangles.take(cells, mode="clip"))
        return inside

    @cached_property
    def _most_triangles(self) -> Array:
        """Flat, by octagons and squares. A last entry of -1 stands for all hands with too many octagons."""
        return np.append(self.triangles, -1).astype(np.float32)

    def array_shape(self, other: "Grid") -> tuple[int, int, int]:
        return other.lines, self.size, other.width

    @cached_property
    def given(self) -> Array:
        """`[line, gift]`: the line after a gift is received, or WINS. The last column is for NO_GIFT."""
        cards = np.diag([0, 1, 1, 0]).astype(np.float32)
        return np.stack([self.numbers(self.hands[:: self.width] + card) // self.width for card in cards], axis=1)

    @cached_property
    def transitions(self) -> Transitions:
        # The size of the table decides who gets a gift, and nothing about the mover's own hand.
        rules = replace(self.rules, num_players=2)
        # Against an empty hand, whatever the other player holds afterwards was a gift.
        observations = observations_of(rules, self.hands)
        hands, actions = np.nonzero(masks_of(rules, observations))
        after, moves, probabilities, _ = outcomes_of(rules, observations[hands], actions)
        received, kept = hands_of(after).swapaxes(0, 1)
        gifts = np.full(len(moves), NO_GIFT)
        for shape in GIFT_OF_COST.values():
            gifts[received[:, shape] > 0] = shape
        starts = np.searchsorted(hands[moves], np.arange(self.size + 1))
        return Transitions(starts, actions[moves], self.numbers(kept), probabilities.astype(np.float32), gifts)

    @cached_property
    def moves(self) -> HandMoves:
        starts, actions, reached, probabilities, gifts = self.transitions
        hands = np.repeat(np.arange(self.size), np.diff(starts))
        is_roll, is_gift, is_win = actions == ROLL, gifts != NO_GIFT, reached == WINS

        exchanged = np.full((self.size, 3), ILLEGAL, np.int32)
        exchanged[hands[~is_roll], actions[~is_roll] - EXCHANGE_CIRCLES] = reached[~is_roll]
        gift_probs, after_gifts = np.zeros((self.size, 3), np.float32), np.zeros((self.size, 3), np.int32)
        gift_probs[hands[is_gift], gifts[is_gift]] = probabilities[is_gift]
        after_gifts[hands[is_gift], gifts[is_gift]] = reached[is_gift]
        win_probs = np.bincount(hands, probabilities * (is_roll & is_win), self.size).astype(np.float32)

        plain = np.flatnonzero(is_roll & ~is_gift & ~is_win)
        counts = np.bincount(hands[plain], minlength=self.size).astype(np.int32)
        cells = hands[plain], np.arange(len(plain)) - (counts.cumsum() - counts)[hands[plain]]
        counts += counts % 2
        # The filling leads to the hand itself, whose values are at hand.
        rolled = np.arange(self.size, dtype=np.int32)[:, None].repeat(counts.max(), axis=1)
        roll_probs = np.zeros(rolled.shape, np.float32)
        rolled[cells], roll_probs[cells] = reached[plain], probabilities[plain]
        return HandMoves(win_probs, rolled, roll_probs, counts, gift_probs, after_gifts, exchanged)

    @cached_property
    def links(self) -> Links:
        starts, _, reached, probabilities, gifts = self.transitions
        lines, goes_on = np.repeat(np.arange(self.size), np.diff(starts)) // self.width, reached != WINS
        shape = self.lines, self.lines, 4
        cells = np.ravel_multi_index((lines, reached // self.width, gifts - NO_GIFT), shape, mode="clip")
        distinct, rows = np.unique(cells[goes_on], return_inverse=True)
        lines, reached, gifts = np.unravel_index(distinct, shape)
        shares = np.bincount(rows, probabilities[goes_on]) / self.width
        return Links(np.searchsorted(lines, np.arange(self.lines + 1)), reached.copy(), gifts + NO_GIFT, shares)


@lru_cache(maxsize=64)
def turns_to_win(rules: Rules, horizon: int = 1000) -> tuple[Grid, Array]:
    """For each hand of a grid, the fewest expected turns to the goal, played alone and counted up to `horizon`."""
    grid = Grid.within(rules, replace(Caps.for_rules(rules), circles=15)).for_best_play()
    transitions = grid.transitions
    cells = transitions.actions * grid.size + np.repeat(np.arange(grid.size), np.diff(transitions.starts))
    illegal = np.where(np.bincount(cells, minlength=4 * grid.size) > 0, 0, np.inf)
    turns = np.zeros(grid.size + 1)
    turns[WINS] = 1e-9
    for _ in range(horizon):
        later = np.bincount(cells, transitions.probabilities * turns[transitions.reached], 4 * grid.size) + illegal
        improved = 1 + later.reshape(4, -1).min(axis=0)
        settled = np.abs(improved - turns[:WINS]).max() < 1e-4
        turns[:WINS] = improved
        if settled:
            break
    return grid, turns
