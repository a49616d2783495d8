"""What the kernels of both table sizes agree on: their constants, the tie-break, and where a hand is in a grid."""

from typing import Any, TypeAlias

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import inlined
from shapes_env.engine.kernels.lanes import Lanes, above, larger, load, store, transposed
from shapes_env.engine.kernels.layout import Int, hand_column
from shapes_env.rules import (
    CIRCLE,
    EXCHANGE_CIRCLES,
    EXCHANGE_SQUARES,
    EXCHANGE_TRIANGLES,
    OCTAGON,
    ROLL,
    SQUARE,
    TRIANGLE,
)

Index: TypeAlias = Any
"""A `grid.Index`."""
HandMoves: TypeAlias = Any
"""A `grid.HandMoves`."""

ROW = 32
"""The lanes of a vector. A longer row takes several."""

WINS = -1
"""In place of a hand or a line: the goal is reached."""

ILLEGAL = -2
"""In place of the hand that an exchange leads to."""

CERTAIN = 65_532
"""A probability of 1 as a uint16. Halves, thirds and quarters of it are whole numbers."""

TIE = 2e-6
"""A move this near the best win probability costs nothing.

Kernels apply it to rewards, whose scale is larger. That leaves room for rounding, so what they choose is within it.
"""


@inlined
def best_action(roll: Lanes, for_circles: Lanes, for_triangles: Lanes, for_squares: Lanes) -> Lanes:
    """Of the actions whose rewards tie for the best, the first in the order of `costs.best_actions`."""
    enough = larger(larger(roll, for_circles), larger(for_triangles, for_squares)) - TIE
    action = EXCHANGE_CIRCLES + above(enough, for_circles) * (EXCHANGE_SQUARES - EXCHANGE_CIRCLES)
    action = ROLL + above(enough, roll) * (action - ROLL)
    return EXCHANGE_TRIANGLES + above(enough, for_triangles) * (action - EXCHANGE_TRIANGLES)


@inlined
def transpose_block(source: Array, at: Int, stride: Int, target: Array, to: Int, target_stride: Int) -> None:
    """Four rows of four numbers, from `at` in one flat matrix to `to` in another."""
    a, b = load(source, at, 4), load(source, at + stride, 4)
    a, b, c, d = transposed((a, b, load(source, at + 2 * stride, 4), load(source, at + 3 * stride, 4)))
    store(target, to, a)
    store(target, to + target_stride, b)
    store(target, to + 2 * target_stride, c)
    store(target, to + 3 * target_stride, d)


@inlined
def _count(observations: Array, row: int, seats_on: int, shape: int, limit: int) -> int:
    return max(0, min(int(observations[row, hand_column(seats_on, shape)]), limit - 1))


@inlined
def locate(observations: Array, row: int, seats_on: int, index: Index) -> tuple[int, int]:
    """The line, and the place in it, of one capped hand of an observation."""
    octagons = _count(observations, row, seats_on, OCTAGON.value, index.lines.shape[0])
    squares = _count(observations, row, seats_on, SQUARE.value, index.lines.shape[1])
    triangles = _count(observations, row, seats_on, TRIANGLE.value, index.lines.shape[2])
    return index.lines[octagons, squares, triangles], _count(observations, row, seats_on, CIRCLE.value, index.width)
