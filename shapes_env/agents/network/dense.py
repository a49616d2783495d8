"""Dense layers, compiled.

BLAS repacks the weights at each call, which for layers this small takes as long as the arithmetic. Here they are
packed once. And a row's result does not depend on which rows come with it, so neither does it on the threads.
"""

import ctypes
import math

import numpy as np
from numpy import uint64

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import inlined
from shapes_env.engine.kernels.lanes import has_wide_registers, load, store, sum_of

UNITS = 16
"""Those of one vector. Layers are padded to whole vectors."""

TILE_ROWS, _TILE_WIDTH = 6, 2 * UNITS if has_wide_registers() else UNITS
"""The outputs that are summed at once. They take 12 registers, so that no sum has to wait for the one before."""


def padded(width: int, multiple: int = UNITS) -> int:
    return math.ceil(width / multiple) * multiple


def aligned_empty(*shape: int) -> Array:
    """Of float32. It starts at a cache line, so that no vector lies across two."""
    size = math.prod(shape)
    room = np.empty(size + UNITS, np.float32)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room.data)) // room.itemsize % UNITS
    return room[start : start + size].reshape(shape)


def aligned_zeros(*shape: int) -> Array:
    zeros = aligned_empty(*shape)
    zeros.fill(0)
    return zeros


def packed(weight: Array, bias: Array, inputs: int) -> Array:
    """A layer for `dense`, flat: a row for each input, the bias, and a row for the last tile to overlap.

    Zeros fill it up to `inputs` and to whole vectors.
    """
    layer = np.zeros((inputs + 2, padded(len(bias))), np.float32)
    layer[: weight.shape[1], : len(bias)] = weight.T
    layer[inputs, : len(bias)] = bias
    return layer.ravel()


@inlined
def dense(
    inputs: Array, steps: tuple[int, int], shape: tuple[int, int, int], weights: Array, bias: Array, outputs: Array
) -> None:
    """`outputs = inputs @ weights + bias`, where `shape` is the number of rows, of inputs and of outputs.

    The arrays count as flat. `steps` lead from one row of `inputs` to the next, and from one column to the next.
    Unless the outputs are whole tiles wide, the last three arrays need a vector more.
    """
    (rows, width, following), (row_step, unit_step) = shape, steps
    # A row's last tile may spill into the start of the next row, so it goes first.
    for column in range((following - 1) // _TILE_WIDTH * _TILE_WIDTH, -1, -_TILE_WIDTH):
        for row in range(0, rows, TILE_ROWS):
            end = rows - 1  # the last row stands in for those beyond it
            own = row, min(row + 1, end), min(row + 2, end), min(row + 3, end), min(row + 4, end), min(row + 5, end)
            a = b = c = d = e = f = load(bias, column, _TILE_WIDTH)
            for unit in range(width):
                weight, at = load(weights, unit * following + column, _TILE_WIDTH), unit * unit_step
                a = a + weight * inputs[uint64(own[0] * row_step + at)]
                b = b + weight * inputs[uint64(own[1] * row_step + at)]
                c = c + weight * inputs[uint64(own[2] * row_step + at)]
                d = d + weight * inputs[uint64(own[3] * row_step + at)]
                e = e + weight * inputs[uint64(own[4] * row_step + at)]
                f = f + weight * inputs[uint64(own[5] * row_step + at)]
            for place, sums in enumerate((a, b, c, d, e, f)):
                store(outputs, min(row + place, end) * following + column, sums)


def packed_head(weight: Array, bias: Array, inputs: int) -> Array:
    """A layer as `head` reads it: a row for each output, whose last vector starts with the bias."""
    layer = np.zeros((len(bias), inputs + UNITS), np.float32)
    layer[:, : weight.shape[1]] = weight
    layer[:, inputs] = bias
    return layer.ravel()


@inlined
def head(inputs: Array, width: int, weights: Array, offset: int, outputs: Array) -> None:
    """Fill `(rows, count)` outputs by a last layer. They are too few for a tile, so each is a dot product."""
    rows, count = outputs.shape
    for output in range(count):
        start = offset + output * (width + UNITS)
        for row in range(0, rows, 2):
            one = two = load(weights, start + width, UNITS)
            for unit in range(0, width, UNITS):
                weight = load(weights, start + unit, UNITS)
                one = one + weight * load(inputs, row * width + unit, UNITS)
                two = two + weight * load(inputs, (row + 1) * width + unit, UNITS)
            # An odd last row has no second, and overwrites what stands for it.
            outputs[uint64(min(row + 1, rows - 1)), uint64(output)] = sum_of(two)
            outputs[uint64(row), uint64(output)] = sum_of(one)
