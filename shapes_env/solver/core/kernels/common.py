"""What the kernels of both table sizes agree on: their constants, and where a hand is in a grid."""

from typing import Any, TypeAlias

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import inlined
from shapes_env.engine.kernels.layout import hand_column
from shapes_env.rules import CIRCLE, OCTAGON, SQUARE, TRIANGLE

Index: TypeAlias = Any
"""A `grid.Index`."""

WINS = -1
"""In place of a hand or a line: the goal is reached."""

CERTAIN = 65_532
"""A probability of 1 as a uint16. Halves, thirds and quarters of it are whole numbers."""

TIE = 2e-6
"""Actions this close in reward, which is 1e-6 in win probability, count as equally good."""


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
