"""Short vectors of float32 that kernels keep in registers, and add and multiply as if they were numbers.

numba vectorises only long, innermost loops. It cannot sum short rows, or keep a tile of a product in registers. With
these a kernel can, and LLVM fits them to whatever vector instructions the processor has.

Each function's body is its definition in NumPy, and the decorator gives the instructions that compiled code runs
instead. Arrays are C-contiguous, and `at` counts through them as if they were flat. A `count` must be a constant.
"""

import operator
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeAlias, TypeVar

import numba.core.cgutils
import numba.core.registry
import numba.extending
import numpy as np
from llvmlite import ir

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.layout import Int

# numba's type hints leave these out.
cgutils: Any = numba.core.cgutils
extending: Any = numba.extending
types: Any = numba.types

Lanes: TypeAlias = Any
"""A short vector in a kernel."""

Function = TypeVar("Function", bound=Callable[..., Any])

_INDEX = ir.IntType(32)


def has_wide_registers() -> bool:
    """Whether kernels are compiled for registers of 16 lanes. Their cache is kept apart by the same description."""
    target: Any = numba.core.registry.cpu_target
    return "+avx512f" in str(target.target_context.codegen().magic_tuple())


class _LanesType(numba.types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"lanes({count})")


@extending.register_model(_LanesType)
class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), kind.count))


class _Code:
    """What the functions below write their instructions with."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder, self.kinds, self.arguments = context, builder, signature.args, arguments
        self.result = context.get_value_type(signature.return_type)

    def argument(self, place: int, kind: Any = types.intp) -> Any:
        return self.context.cast(self.builder, self.arguments[place], self.kinds[place], kind)

    def operand(self, place: int) -> Any:
        """The argument in the form of the result: a number goes into every lane."""
        if isinstance(self.kinds[place], _LanesType):
            return self.arguments[place]
        number = self.argument(place, types.float32)
        return self.in_every_lane(number, self.result.count) if isinstance(self.result, ir.VectorType) else number

    def in_every_lane(self, number: Any, count: int) -> Any:
        first = self.builder.insert_element(ir.VectorType(number.type, count)(None), number, _INDEX(0))
        return self.shuffled(first, first, [0] * count)

    def shuffled(self, one: Any, other: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(one, other, ir.VectorType(_INDEX, len(order))(order))

    def first_lanes(self, number: Any, count: int) -> Any:
        """A mask that is true in the lanes before lane `number`."""
        places = ir.VectorType(_INDEX, count)(list(range(count)))
        return self.builder.icmp_signed("<", places, self.in_every_lane(self.builder.trunc(number, _INDEX), count))

    def place(self, count: int) -> tuple[Any, Any, Any]:
        """For the first two arguments, an array and an index: the vector's type, its address, and the room there."""
        array, at = (
            self.context.make_array(self.kinds[0])(self.context, self.builder, self.arguments[0]),
            self.argument(1),
        )
        vector = ir.VectorType(self.context.get_data_type(self.kinds[0].dtype), count)
        address = self.builder.bitcast(self.builder.gep(array.data, [at]), vector.as_pointer())
        return vector, address, self.builder.sub(array.nitems, at)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [each.type for each in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)


def _compiled_as(result: Callable[..., Any], write: Callable[[_Code], Any]) -> Callable[[Function], Function]:
    """`result` gives the result's type from those of the arguments, or None where they do not fit."""

    def register(function: Function) -> Function:
        extending.type_callable(function)(lambda _: wraps(function)(lambda *kinds: result(*kinds)))
        extending.lower_builtin(function, types.VarArg(types.Any))(lambda *call: write(_Code(*call)))
        return function

    return register


def _counted(*kinds: Any) -> Any:
    return _LanesType(kinds[-1].literal_value) if isinstance(kinds[-1], types.IntegerLiteral) else None


def _widest(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), types.float32)


def _nothing(*_: Any) -> Any:
    return types.none


def _arithmetic(instruction: str, *call: Any) -> Any:
    code = _Code(*call)
    # With `contract`, a product and a sum may be fused into one instruction, which rounds once.
    return getattr(code.builder, instruction)(code.operand(0), code.operand(1), flags=["contract"])


def _arithmetic_type(one: Any, other: Any) -> Any:
    return _widest(one, other) if isinstance(one, _LanesType) or isinstance(other, _LanesType) else None


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        extending.type_callable(_operator)(lambda _: _arithmetic_type)
        for _kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            extending.lower_builtin(_operator, *_kinds)(partial(_arithmetic, _instruction))


@_compiled_as(_counted, lambda code: code.operand(0))
def filled(number: Any, count: int) -> Lanes:
    return np.full(count, number, np.float32)


def _load(code: _Code) -> Any:
    vector, address, _ = code.place(code.result.count)
    return code.builder.load(address, align=1, typ=vector)


@_compiled_as(_counted, _load)
def load(numbers: Array, at: Int, count: int) -> Lanes:
    """Of float32. As with any index in a kernel, nothing checks that the array is long enough."""
    return numbers.reshape(-1)[at : at + count].copy()


def _load_padded(code: _Code) -> Any:
    builder, count = code.builder, code.result.count
    vector, address, room = code.place(count)
    found = cgutils.alloca_once(builder, vector)
    # Masks are slow on some processors, so they are kept for the array's end.
    with builder.if_else(builder.icmp_signed(">=", room, room.type(count)), likely=True) as (whole, cut_off):
        with whole:
            builder.store(builder.load(address, align=1, typ=vector), found)
        with cut_off:
            name = f"llvm.masked.load.v{count}{vector.element.intrinsic_name}.p0"
            builder.store(
                code.call(name, vector, address, _INDEX(1), code.first_lanes(room, count), vector(None)), found
            )
    return builder.load(found) if vector == code.result else builder.uitofp(builder.load(found), code.result)


@_compiled_as(_counted, _load_padded)
def load_padded(numbers: Array, at: Int, count: int) -> Lanes:
    """Of float32 or of unsigned integers. Past the array's end come zeros."""
    found = numbers.reshape(-1)[at : at + count]
    return np.pad(found.astype(np.float32), (0, count - len(found)))


def _store(code: _Code) -> Any:
    lanes = code.arguments[2]
    code.builder.store(lanes, code.place(lanes.type.count)[1], align=1)
    return code.context.get_dummy_value()


@_compiled_as(_nothing, _store)
def store(numbers: Array, at: Int, lanes: Lanes) -> None:
    """Likewise unchecked."""
    numbers.reshape(-1)[at : at + len(lanes)] = lanes


def _choose(comparison: str, code: _Code) -> Any:
    one, other = code.operand(0), code.operand(1)
    return code.builder.select(code.builder.fcmp_ordered(comparison, one, other), one, other)


@_compiled_as(_widest, partial(_choose, ">"))
def larger(one: Lanes, other: Lanes) -> Lanes:
    """Of lanes or of numbers. Unlike `max`, it is one instruction. Where `one` is NaN, it gives `other`."""
    return np.fmax(one, other, dtype=np.float32)


@_compiled_as(_widest, partial(_choose, "<"))
def smaller(one: Lanes, other: Lanes) -> Lanes:
    """As `larger`."""
    return np.fmin(one, other, dtype=np.float32)


def _above(code: _Code) -> Any:
    return code.builder.uitofp(code.builder.fcmp_ordered(">", code.operand(0), code.operand(1)), code.result)


@_compiled_as(_widest, _above)
def above(one: Lanes, other: Lanes) -> Lanes:
    """1 where `one` is larger, and 0 elsewhere."""
    return np.greater(one, other).astype(np.float32)


def _has_bits(code: _Code) -> Any:
    builder, count = code.builder, code.result.count
    mask, bits = (code.in_every_lane(code.argument(place, types.int32), count) for place in (1, 2))
    masked = builder.and_(builder.fptosi(code.operand(0), mask.type), mask)
    return builder.uitofp(builder.icmp_signed("==", masked, bits), code.result)


@_compiled_as(_widest, _has_bits)
def has_bits(lanes: Lanes, mask: Int, bits: Int) -> Lanes:
    """Of whole numbers: 1 where those of the `mask` are `bits`, and 0 elsewhere."""
    return (lanes.astype(np.int32) & mask == bits).astype(np.float32)


def _total(code: _Code) -> Any:
    lanes = code.arguments[0]
    while (half := lanes.type.count // 2) > 0:
        lanes = code.builder.fadd(*(code.shuffled(lanes, lanes, list(range(at, at + half))) for at in (0, half)))
    return code.builder.extract_element(lanes, _INDEX(0))


@_compiled_as(lambda _: types.float32, _total)
def sum_of(lanes: Lanes) -> Any:
    """Of a number of lanes that is a power of two."""
    return lanes.sum()


def _spliced(code: _Code) -> Any:
    return code.builder.select(code.first_lanes(code.argument(2), code.result.count), code.operand(0), code.operand(1))


@_compiled_as(_widest, _spliced)
def spliced(before: Lanes, after: Lanes, lane: Int) -> Lanes:
    """`before` up to `lane`, and `after` from there on."""
    return np.asarray(np.where(np.arange(len(before)) < lane, before, after), np.float32)


def _shifted_exponent(code: _Code) -> Any:
    is_vector = isinstance(code.result, ir.VectorType)
    bits = ir.VectorType(_INDEX, code.result.count) if is_vector else _INDEX
    shift = bits([23] * code.result.count if is_vector else 23)
    return code.builder.bitcast(code.builder.shl(code.builder.bitcast(code.operand(0), bits), shift), code.result)


@_compiled_as(_widest, _shifted_exponent)
def bits_as_exponent(lanes: Lanes) -> Lanes:
    """Of lanes or of a number: the float whose exponent field is its lowest bits, and whose mantissa is 0."""
    return (np.asarray(lanes, np.float32).view(np.uint32) << 23).view(np.float32)


def _transposed(code: _Code) -> Any:
    rows = [code.builder.extract_value(code.arguments[0], row) for row in range(4)]
    top, bottom = (code.shuffled(one, two, list(range(8))) for one, two in (rows[:2], rows[2:]))
    columns = [code.shuffled(top, bottom, list(range(column, 16, 4))) for column in range(4)]
    return cgutils.pack_array(code.builder, columns)


@_compiled_as(lambda rows: rows, _transposed)
def transposed(rows: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    """The columns of four rows of four lanes."""
    return tuple(np.transpose(rows))
