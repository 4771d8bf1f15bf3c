"""Short float32 vectors as numba values, which LLVM keeps in whatever registers the CPU has.

A loop that numba vectorises by itself stores its sums to memory at every pass. With these, a
sum over a row's few non-zero inputs stays in registers. They take ``+ - * /`` and the functions
below. A load or store must lie within one row of its matrix, which is checked only with NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from lazybag.kernels.numba_internals import check_index, has_avx512

FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)

# Four vectors of so many lanes, and one more, stay in registers.
TILE = 64 if has_avx512() else 16
ROUNDER = 2.0**23 + 127  # float32 has no fractions this high, and 127 is the bias of its exponent
type Vec = Any  # a vector, in a kernel's annotations


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector({lanes})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(FLOAT, vector.lanes))


def _broadcast(context: Any, builder: Any, value: Any, its_type: Any, lanes: int) -> Any:
    if isinstance(its_type, Vector):
        return value
    empty = ir.Constant(ir.VectorType(FLOAT, lanes), None)
    first = builder.insert_element(empty, context.cast(builder, value, its_type, types.float32), INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INT32, lanes), None))


def _call(builder: Any, name: str, result: Any, operands: list[Any], **flags: Any) -> Any:
    declared = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(builder.module.declare_intrinsic(name, fnty=declared), operands, **flags)


def _define(function: Any, emit: Callable[..., Any], n_operands: int, result: Any = None) -> None:
    """Let `function` take vectors. Scalars among its operands are broadcast."""

    def typed(*operands: Any) -> Any:
        vectors = {operand for operand in operands if isinstance(operand, Vector)}
        return (result or vectors.pop()) if len(vectors) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = next(operand.lanes for operand in signature.args if isinstance(operand, Vector))
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, lanes) for pair in pairs))

    typers = [
        lambda a: typed(a),
        lambda a, b: typed(a, b),
        lambda a, b, c: typed(a, b, c),
        lambda a, b, c, d: typed(a, b, c, d),
        lambda a, b, c, d, e: typed(a, b, c, d, e),
    ]
    type_callable(function)(lambda context: typers[n_operands - 1])
    for pattern in range(1, 2**n_operands):
        operands = [Vector if pattern >> at & 1 else types.Number for at in range(n_operands)]
        lower_builtin(function, *operands)(lower)


def _operation(n_operands: int, result: Any = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that emits LLVM instructions into one that kernels call on vectors."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        _define(emit, emit, n_operands, result)
        return emit

    return decorate


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in (getattr(operator, _name), getattr(operator, "i" + _name)):
        # "contract" lets a product and a sum fuse into one instruction.
        _define(_function, lambda builder, a, b, do=_instruction: getattr(builder, do)(a, b, flags=["contract"]), 2)


@_operation(2)
def at_least(builder: Any, values: Any, floor: Any) -> Any:
    """The larger of each pair. NaN in `values` stays, so that divergence is seen."""
    return builder.select(builder.fcmp_ordered(">", floor, values), floor, values)


@_operation(2)
def at_most(builder: Any, values: Any, ceiling: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", ceiling, values), ceiling, values)


@_operation(2)
def where_positive(builder: Any, test: Any, values: Any) -> Any:
    zero = ir.Constant(test.type, None)
    return builder.select(builder.fcmp_ordered(">", test, zero), values, zero)


@_operation(4)
def between(builder: Any, low: Any, high: Any, inside: Any, outside: Any) -> Any:
    """`inside` in the lanes from `low` up to but not `high`, and `outside` in the others."""
    lanes = ir.Constant(inside.type, [float(at) for at in range(inside.type.count)])
    chosen = builder.and_(builder.fcmp_ordered(">=", lanes, low), builder.fcmp_ordered("<", lanes, high))
    return builder.select(chosen, inside, outside)


@_operation(1)
def absolute(builder: Any, values: Any) -> Any:
    return _call(builder, f"llvm.fabs.v{values.type.count}f32", values.type, [values])


@_operation(1, types.float32)
def first_lane(builder: Any, values: Any) -> Any:
    return builder.extract_element(values, INT32(0))


@_operation(3)
def where_at_least(builder: Any, test: Any, threshold: Any, values: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">=", test, threshold), values, ir.Constant(test.type, None))


@_operation(1)
def flush(builder: Any, values: Any) -> Any:
    """Zero what is about to decay into denormal floats, which many CPUs are very slow on."""
    tiny = builder.fcmp_ordered(
        "<", absolute(builder, values), ir.Constant(values.type, [2.0**-60] * values.type.count)
    )
    return builder.select(tiny, ir.Constant(values.type, None), values)


@_operation(1)
def root(builder: Any, values: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{values.type.count}f32", values.type, [values])


@_operation(1)
def two_to_the(builder: Any, shifted: Any) -> Any:
    """2 to the power of the whole number nearest to x, given ``x + ROUNDER``, whose last bits hold it."""
    integers = ir.VectorType(INT32, shifted.type.count)
    bits = builder.shl(builder.bitcast(shifted, integers), ir.Constant(integers, [23] * shifted.type.count))
    return builder.bitcast(bits, shifted.type)


@_operation(1, types.float32)
def total(builder: Any, values: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{values.type.count}f32"
    return _call(builder, name, FLOAT, [FLOAT(-0.0), values], fastmath=["reassoc"])


def _shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(INT32, len(lanes)), lanes))


@_operation(4)
def totals_in_fours(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """In each run of four lanes: the total of a's, of b's, of c's and of d's. A third of the work of four totals."""
    count = a.type.count

    def halves(left: Any, right: Any, pattern: list[int]) -> Any:
        low = [first + at for first in range(0, count, 4) for at in pattern]
        return builder.fadd(_shuffle(builder, left, right, low), _shuffle(builder, left, right, [at + 2 for at in low]))

    woven = [0, count, 1, count + 1]
    return halves(halves(a, b, woven), halves(c, d, woven), [0, 1, count, count + 1])


@_operation(5, Vector(4))
def totals(builder: Any, factors: Any, *four: Any) -> Any:
    """Four lanes: the dot products of `factors` with each of four vectors."""

    def runs(values: Any, lanes: int) -> list[Any]:
        return [
            _shuffle(builder, values, values, [*range(at, at + lanes)]) for at in range(0, values.type.count, lanes)
        ]

    def dot(values: Any) -> Any:
        first, *others = zip(runs(factors, 16), runs(values, 16), strict=True)
        sums = builder.fmul(*first)
        for pair in others:
            sums = _call(builder, "llvm.fmuladd.v16f32", sums.type, [*pair, sums])
        return sums

    low, high = runs(totals_in_fours(builder, *map(dot, four)), 8)
    return builder.fadd(*runs(builder.fadd(low, high), 4))


def _fold(builder: Any, values: Any, combine: Callable[[Any, Any], Any], distances: Iterable[int]) -> Any:
    """Combine each lane with the one that is each of these powers of two away."""
    for apart in distances:
        values = combine(values, _shuffle(builder, values, values, [at ^ apart for at in range(values.type.count)]))
    return values


@_operation(1)
def add_fours(builder: Any, values: Any) -> Any:
    """Of 16 lanes: the sum of the four runs of four, in each of them."""
    return _fold(builder, values, builder.fadd, (4, 8))


@_operation(1)
def highest_in_fours(builder: Any, values: Any) -> Any:
    """In each lane, the highest in its run of four."""
    return _fold(builder, values, partial(at_least, builder), (1, 2))


@_operation(1)
def highest(builder: Any, values: Any) -> Any:
    """In each of 16 lanes, the highest of them."""
    return _fold(builder, values, partial(at_least, builder), (1, 2, 4, 8))


@_operation(2, types.uint64)
def lanes_above(builder: Any, values: Any, threshold: Any) -> Any:
    """A bit for each lane that is above the threshold. The lowest bit is lane 0."""
    bits = builder.bitcast(builder.fcmp_ordered(">", values, threshold), ir.IntType(values.type.count))
    return builder.zext(bits, INT64)


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """Its place, or 64 if there is none."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.uint64), lower


def _address(context: Any, builder: Any, signature: Any, values: Any, element: Any) -> Any:
    """Where ``matrix[row, column]`` is, from the first three arguments. A column may count on into later rows."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[at], signature.args[at], types.intp) for at in (1, 2))
    width = builder.extract_value(matrix.shape, 1)
    offset = builder.add(builder.mul(row, width), column)
    if config.BOUNDSCHECK:
        last_lane = width.type(getattr(element, "count", 1) - 1)
        check_index(context, builder, offset, matrix.nitems)
        check_index(context, builder, builder.add(builder.urem(offset, width), last_lane), width)
    return builder.bitcast(builder.gep(matrix.data, [offset]), element.as_pointer())


def _is_matrix(array: Any) -> bool:
    return isinstance(array, types.Array) and (array.dtype, array.ndim, array.layout) == (types.float32, 2, "C")


@intrinsic(prefer_literal=True)
def load(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """``matrix[row, column : column + lanes]``, where `lanes` is a constant."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, values, vector), align=4, typ=vector)

    if _is_matrix(matrix) and isinstance(lanes, types.IntegerLiteral):
        return Vector(lanes.literal_value)(matrix, row, column, lanes), lower
    return None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, signature, values, values[3].type), align=4)
        return context.get_dummy_value()

    return (types.none(matrix, row, column, vector), lower) if _is_matrix(matrix) and matrix.mutable else None


@intrinsic
def store_flipped(typing: Any, matrix: Any, row: Any, column: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Write four vectors as four columns, from `row` down."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count, (first, second, third, fourth) = a.lanes, values[3:]
        for half in (0, 2):
            woven = [at + lane for at in range(half, count, 4) for lane in (0, count, 1, count + 1)]
            pairs = _shuffle(builder, first, second, woven), _shuffle(builder, third, fourth, woven)
            for odd in (0, 1):
                fours = [at + lane for at in range(2 * odd, count, 4) for lane in (0, 1, count, count + 1)]
                columns = _shuffle(builder, *pairs, fours)
                for at in range(0, count, 4):
                    four = _shuffle(builder, columns, columns, [*range(at, at + 4)])
                    own = builder.add(values[1], values[1].type(at + half + odd))
                    builder.store(
                        four, _address(context, builder, signature, (values[0], own, values[2]), four.type), align=4
                    )
        return context.get_dummy_value()

    return (
        (types.none(matrix, types.intp, column, a, b, c, d), lower) if _is_matrix(matrix) and matrix.mutable else None
    )


@intrinsic(prefer_literal=True)
def zeros(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return (Vector(lanes.literal_value)(lanes), lower) if isinstance(lanes, types.IntegerLiteral) else None


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start fetching ``matrix[row, column]`` from memory."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, INT32(0), INT32(3), INT32(1)])
        return context.get_dummy_value()

    return (types.none(matrix, row, column), lower) if _is_matrix(matrix) else None
