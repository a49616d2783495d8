"""A dense layer, compiled.

BLAS repacks the weights at each call, which for layers this small takes as long as the arithmetic. Here they are
packed once. And a row's result does not depend on which rows come with it, so neither does it on the threads.
"""

import math
from typing import Any

import numba.core.cgutils
import numba.extending
import numpy as np
from llvmlite import ir
from numba import types

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import inlined

# numba's type hints leave these out.
cgutils: Any = numba.core.cgutils
extending: Any = numba.extending

TILE_ROWS, TILE_WIDTH = 4, 16
"""The outputs that are summed at once. They fit in the vector registers of x86 and of ARM."""


def padded(width: int) -> int:
    return math.ceil(width / TILE_WIDTH) * TILE_WIDTH


def packed(weight: Array, bias: Array, inputs: int) -> Array:
    """A layer as `dense` reads it, flat: for each `TILE_WIDTH` outputs, a row for each input and then the bias.

    Zeros fill it up to `inputs` and to whole tiles.
    """
    layer = np.zeros((padded(len(bias)), inputs + 1), np.float32)
    layer[: len(bias), : weight.shape[1]] = weight
    layer[: len(bias), inputs] = bias
    return layer.reshape(-1, TILE_WIDTH, inputs + 1).transpose(0, 2, 1).ravel()


@inlined
def dense(inputs: Array, rows: int, width: int, weights: Array, offset: int, outputs: Array, following: int) -> int:
    """From `rows` of `width` inputs to as many of `following` outputs, by the packed layer at `offset` in `weights`.

    The arrays are flat, with room for whole tiles. Returns where the next layer's weights start.
    """
    for column in range(0, following, TILE_WIDTH):
        for row in range(0, rows, TILE_ROWS):
            _tile(inputs, row * width, width, weights, offset, outputs, row * following + column, following)
        offset += (width + 1) * TILE_WIDTH
    return offset


def _tile(
    inputs: Array, first: int, width: int, weights: Array, offset: int, outputs: Array, corner: int, following: int
) -> None:
    """One tile of outputs. This is the definition, and compiled code runs `_tile_in_registers` in its place."""
    panel = weights[offset : offset + (width + 1) * TILE_WIDTH].reshape(width + 1, TILE_WIDTH)
    for row in range(TILE_ROWS):
        start = corner + row * following
        outputs[start : start + TILE_WIDTH] = inputs[first + row * width :][:width] @ panel[:-1] + panel[-1]


@extending.intrinsic
def _tile_in_registers(  # type: ignore[no-untyped-def]
    typing_context, inputs, first, width, weights, offset, outputs, corner, following
):
    """numba vectorises only innermost loops, so it cannot keep sums in vector registers by itself."""
    floats, index = types.float32[::1], types.intp
    return types.void(floats, index, index, floats, index, floats, index, index), _emit_tile


@extending.overload(_tile, strict=False, inline="always")  # type: ignore[untyped-decorator]
def _compile_tile(*_: Any) -> Any:
    return lambda inputs, first, width, weights, offset, outputs, corner, following: _tile_in_registers(
        inputs, first, width, weights, offset, outputs, corner, following
    )


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    inputs, first, width, weights, offset, outputs, corner, following = arguments
    vector = ir.VectorType(ir.FloatType(), TILE_WIDTH)
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{TILE_WIDTH}f32"
    )

    def address(array: Any, start: Any, row: Any, stride: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, array).data
        return builder.gep(data, [builder.add(start, builder.mul(row, stride))])

    def weight_row(row: Any) -> Any:
        start = address(weights, offset, row, width.type(TILE_WIDTH))
        return builder.load(builder.bitcast(start, vector.as_pointer()), align=4)

    def in_every_lane(number: Any) -> Any:
        lanes = builder.insert_element(vector(None), number, width.type(0))
        return builder.shuffle_vector(lanes, lanes, ir.VectorType(ir.IntType(32), TILE_WIDTH)(None))

    bias = weight_row(width)
    sums = [cgutils.alloca_once_value(builder, bias) for _ in range(TILE_ROWS)]
    with cgutils.for_range(builder, width) as loop:
        weight = weight_row(loop.index)
        for row, total in enumerate(sums):
            number = builder.load(address(inputs, builder.add(first, loop.index), width.type(row), width))
            builder.store(builder.call(multiply_add, [in_every_lane(number), weight, builder.load(total)]), total)
    for row, total in enumerate(sums):
        start = address(outputs, corner, width.type(row), following)
        builder.store(builder.load(total), builder.bitcast(start, vector.as_pointer()), align=4)
