"""Dense layers, compiled.

BLAS repacks the weights at each call, which for layers this small takes as long as the arithmetic. Here they are
packed once. And a row's result does not depend on which rows come with it, so neither does it on the threads.
"""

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


def padded(width: int) -> int:
    return math.ceil(width / UNITS) * UNITS


def packed(weight: Array, bias: Array, inputs: int) -> Array:
    """A layer as `dense` reads it, flat: a row for each input, the bias, and a row for the last tile to overlap.

    Zeros fill it up to `inputs` and to whole vectors.
    """
    layer = np.zeros((inputs + 2, padded(len(bias))), np.float32)
    layer[: weight.shape[1], : len(bias)] = weight.T
    layer[inputs, : len(bias)] = bias
    return layer.ravel()


@inlined
def dense(inputs: Array, rows: int, width: int, weights: Array, offset: int, outputs: Array, following: int) -> int:
    """From `rows` of `width` inputs to as many of `following` outputs, by the packed layer at `offset` in `weights`.

    The arrays are flat, with room for whole tiles. Returns where the next layer's weights start.
    """
    # A row's last tile may spill into the start of the next row, so it goes first.
    for column in range((following - 1) // _TILE_WIDTH * _TILE_WIDTH, -1, -_TILE_WIDTH):
        for row in range(0, rows, TILE_ROWS):
            a = b = c = d = e = f = load(weights, offset + width * following + column, _TILE_WIDTH)
            for unit in range(width):
                weight, at = load(weights, offset + unit * following + column, _TILE_WIDTH), row * width + unit
                a = a + weight * inputs[uint64(at)]
                b = b + weight * inputs[uint64(at + width)]
                c = c + weight * inputs[uint64(at + 2 * width)]
                d = d + weight * inputs[uint64(at + 3 * width)]
                e = e + weight * inputs[uint64(at + 4 * width)]
                f = f + weight * inputs[uint64(at + 5 * width)]
            for below, sums in enumerate((a, b, c, d, e, f)):
                store(outputs, (row + below) * following + column, sums)
    return offset + (width + 2) * following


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
