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
from shapes_env.engine.outcomes import after_choices, after_rolls
from shapes_env.game.encoding import hands_of, masks_of, observations_of
from shapes_env.rule_options import Rules
from shapes_env.rules import CIRCLE, OCTAGON, ROLL, TRIANGLE
from shapes_env.solver.core.kernels.common import WINS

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


class Spans(NamedTuple):
    """The same transitions by line. Those of successive hands that reach successive hands, or one hand, are a row."""

    starts: Array
    actions: Array
    reached: Array
    probabilities: Array
    gifts: Array
    first: Array
    """The circles in the span's first hand."""
    lengths: Array
    merges: Array
    """Whether all its hands reach the same one, as when their circles are lost."""
    lines_reached: Array
    shares: Array
    """Its probability for a hand drawn evenly from the line."""
    plain: Array
    """By line, how many of its first spans are rolls that take the whole line to another, with no gift."""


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
        circles, triangles, squares, octagons = hands.T.astype(np.int64)
        most = np.array(self.triangles)
        cells = np.ravel_multi_index((octagons, squares), most.shape, mode="clip")
        inside: Array = (circles <= self.circles) & (triangles <= most.reshape(-1)[cells]) & (octagons <= self.octagons)
        return inside

    def array_shape(self, other: "Grid") -> tuple[int, int, int]:
        return other.lines, self.size, other.width

    @cached_property
    def given(self) -> Array:
        """`[line, gift]`: the line after a gift is received, or WINS. The last column is for NO_GIFT."""
        cards = np.diag([0, 1, 1, 0]).astype(np.float32)
        return np.stack([self.numbers(self.hands[:: self.width] + card) // self.width for card in cards], axis=1)

    @cached_property
    def transitions(self) -> Transitions:
        # Against an empty hand, whatever the other player holds afterwards was a gift.
        observations = observations_of(self.rules, self.hands)
        rolled, _ = after_rolls(self.rules, observations)
        can_exchange = masks_of(self.rules, observations)
        can_exchange[:, ROLL] = 0
        exchangers, exchanges = np.nonzero(can_exchange)
        exchanged = after_choices(self.rules, observations[exchangers], exchanges)

        hands = np.concatenate((rolled.parents, exchangers))
        actions = np.concatenate((np.full(len(rolled.parents), ROLL), exchanges))
        probabilities = np.concatenate((rolled.probabilities, exchanged.probabilities)).astype(np.float32)
        after = hands_of(np.concatenate((rolled.observations, exchanged.observations)))
        received, kept = after[:, 0], after[:, 1]
        gifts = np.where(received.any(axis=1), received.argmax(axis=1), NO_GIFT)

        order = np.argsort(hands, kind="stable")
        starts = np.searchsorted(hands[order], np.arange(self.size + 1))
        return Transitions(starts, actions[order], self.numbers(kept)[order], probabilities[order], gifts[order])

    @cached_property
    def spans(self) -> Spans:
        starts, actions, reached, probabilities, gifts = self.transitions
        hands = np.repeat(np.arange(self.size), np.diff(starts))
        lines, circles = np.divmod(hands, self.width)
        distances = np.where(reached == WINS, self.size, reached - hands)

        # Transitions that agree in all of these differ only in the circles that they start from.
        kinds = np.stack((lines, actions, probabilities.view(np.int32), gifts))
        first, lengths = _successive(np.vstack((kinds, distances)), circles)
        is_single = (lengths == 1) & (gifts[first] == NO_GIFT)
        singles = first[is_single]
        merging, merging_lengths = _successive(np.vstack((kinds, reached))[:, singles], circles[singles])

        first = np.concatenate((first[~is_single], singles[merging]))
        lengths = np.concatenate((lengths[~is_single], merging_lengths))
        merges = np.arange(len(first)) >= len(first) - len(merging)
        rolls_on = (actions == ROLL) & (gifts == NO_GIFT) & (reached != WINS)
        is_plain = rolls_on[first] & (lengths == self.width) & ~merges
        plain = np.bincount(lines[first[is_plain]], minlength=self.lines)
        by_line = np.lexsort((~is_plain, lines[first]))
        first, lengths, merges = first[by_line], lengths[by_line], merges[by_line]
        return Spans(
            starts=np.searchsorted(lines[first], np.arange(self.lines + 1)),
            actions=actions[first],
            reached=reached[first],
            probabilities=probabilities[first],
            gifts=gifts[first],
            first=circles[first],
            lengths=lengths,
            merges=merges,
            plain=plain,
            lines_reached=reached[first] // self.width,
            shares=probabilities[first] * lengths / self.width,
        )


def _successive(kinds: Array, circles: Array) -> tuple[Array, Array]:
    """Join the columns of `kinds` that are equal and have successive circles. Returns each run's first, and length."""
    order = np.lexsort((circles, *kinds[::-1]))  # by kind, and within a kind by circles
    begins = np.ones(len(order), np.bool_)
    begins[1:] = np.diff(kinds[:, order]).any(axis=0) | (np.diff(circles[order]) != 1)
    return order[begins], np.diff(np.flatnonzero(begins), append=len(order))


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
