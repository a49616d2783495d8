"""What the kernels of both table sizes agree on: their constants, the tie-break, and where a hand is in a grid."""

from typing import Any, TypeAlias

from numpy import float32

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import inlined
from shapes_env.engine.kernels.layout import hand_column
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

WINS = -1
"""In place of a hand or a line: the goal is reached."""

CERTAIN = 65_532
"""A probability of 1 as a uint16. Halves, thirds and quarters of it are whole numbers."""

TIE = 2e-6
"""A move this near the best win probability costs nothing.

Kernels apply it to rewards, whose scale is larger. That leaves room for rounding, so what they choose is within it.
"""


@inlined
def best_action(q: Array, place: int) -> int:
    """Of the rewards `q[action, place]` that tie for the best, the first in the order of `costs.best_actions`."""
    enough = max(max(q[0, place], q[1, place]), max(q[2, place], q[3, place])) - float32(TIE)
    action = EXCHANGE_CIRCLES if q[EXCHANGE_CIRCLES, place] >= enough else EXCHANGE_SQUARES
    action = ROLL if q[ROLL, place] >= enough else action
    return EXCHANGE_TRIANGLES if q[EXCHANGE_TRIANGLES, place] >= enough else action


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
