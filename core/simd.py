"""Explicit vectors for numba kernels, built with llvmlite's IR builder.

A vector may be wider than a register: LLVM splits it, so one kernel serves every CPU. Lane counts
are compile-time constants. Offsets count elements of a C-contiguous array, and nothing checks them.
`+ - * / & | ^ >> < <= == >` work lane by lane on two vectors of one type, or on a vector and a number.
"""

import itertools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from photolode.core.cpu import PATH

Vector: TypeAlias = Any
_I32 = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager[vector.dtype].get_value_type(), vector.lanes))


def _intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """`typer` gets the arguments' types, and returns the signature and the function that emits the IR."""
    return extending.intrinsic(prefer_literal=True)(typer)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Of element `args[1]` in array `args[0]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset], inbounds=True), pointee.as_pointer())


def _call(builder: Any, name: str, result: Any, *args: Any, **options: Any) -> Any:
    declared = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), args, **options)


def _suffix(value: Any) -> str:
    return f"v{value.type.count}{value.type.element.intrinsic_name}"


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """The given `lanes` of two vectors laid end to end."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _repeat(builder: Any, source: Any, lanes: int) -> Any:
    if not isinstance(source.type, ir.VectorType):
        source = builder.insert_element(ir.Constant(ir.VectorType(source.type, 1), None), source, _I32(0))
    return _pick(builder, source, source, (i % source.type.count for i in range(lanes)))


def _join(builder: Any, parts: list[Any]) -> Any:
    """A power of two of vectors, end to end."""
    while len(parts) > 1:
        parts = [
            _pick(builder, a, b, range(2 * a.type.count))
            for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    return parts[0]


@_intrinsic
def at(_: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset]`, without numba's test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, context.get_value_type(array.dtype)))

    return (array.dtype(array, offset), emit) if array.layout == "C" else None


@_intrinsic
def eight_bytes(_: Any, array: Any, offset: Any) -> Any:
    """One unaligned 64-bit load."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, ir.IntType(64)), align=1)

    return types.int64(array, offset), emit


@_intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element's cache line in."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, offset), emit


@_intrinsic
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    if array.layout == "C" and isinstance(lanes, types.IntegerLiteral):
        return _VectorType(array.dtype, lanes.literal_value)(array, offset, lanes), emit
    return None


@_intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=1)

    if array.layout == "C" and array.mutable and array.dtype == vector.dtype:
        return types.void(array, offset, vector), emit
    return None


@_intrinsic
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane. If it is a vector, its lanes repeat."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, args[0], lanes.literal_value)

    if isinstance(lanes, types.IntegerLiteral):
        dtype = value.dtype if isinstance(value, _VectorType) else types.unliteral(value)
        return _VectorType(dtype, lanes.literal_value)(value, lanes), emit
    return None


def _fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.{_suffix(a)}", a.type, a, b, c)


@_intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` on float32 lanes, fused where the CPU can."""
    return a(a, a, a), lambda context, builder, signature, args: _fused(builder, *args)


def _pieces(builder: Any, vector: Any, lanes: int) -> list[Any]:
    return [_pick(builder, vector, vector, range(i, i + lanes)) for i in range(0, vector.type.count, lanes)]


def _cut_up(builder: Any, value: Any, lanes: int, bits: int) -> Any:
    """The same bits, with each of so many 32-bit `lanes` as narrower ones."""
    return builder.bitcast(value, ir.VectorType(ir.IntType(bits), lanes * 32 // bits))


def _add_pairs(builder: Any, sums: Any, vector: Any, value: Any) -> Any:
    lanes, register = sums.type.count, ir.VectorType(_I32, PATH.floats)
    sides = [_cut_up(builder, side, lanes, 16) for side in (vector, _repeat(builder, value, lanes))]
    if PATH.pair_dot:
        pieces = zip(*(_pieces(builder, side, 2 * PATH.floats) for side in sides), strict=True)
        return builder.add(
            sums, _join(builder, [_call(builder, PATH.pair_dot, register, *p) for p in pieces])
        )
    for odd in (0, 1):
        halves = [_pick(builder, side, side, range(odd, 2 * lanes, 2)) for side in sides]
        if PATH.long_product:  # it takes its factor from any lane, which spares the shuffles
            both = _cut_up(builder, _repeat(builder, value, 2), 2, 16)
            factor = _pick(builder, both, both, [odd] * PATH.floats)
            pieces = zip(_pieces(builder, halves[0], PATH.floats), itertools.repeat(factor))
            products = _join(builder, [_call(builder, PATH.long_product, register, *p) for p in pieces])
        else:
            products = builder.mul(*(builder.sext(half, sums.type) for half in halves))
        sums = builder.add(sums, products)
    return sums


def _add_quads(builder: Any, sums: Any, vector: Any, value: Any) -> Any:
    assert PATH.byte_dot
    factor = _cut_up(builder, _repeat(builder, value, PATH.floats), PATH.floats, 8)
    pieces = zip(_pieces(builder, sums, PATH.floats), _pieces(builder, vector, PATH.floats), strict=True)
    return _join(
        builder,
        [
            _call(builder, PATH.byte_dot, own.type, own, _cut_up(builder, part, PATH.floats, 8), factor)
            for own, part in pieces
        ],
    )


def _add_mixed_quads(builder: Any, sums: Any, vector: Any, value: Any) -> Any:
    assert PATH.mixed_dot
    factor = _repeat(builder, value, PATH.floats)
    pieces = zip(_pieces(builder, sums, PATH.floats), _pieces(builder, vector, PATH.floats), strict=True)
    return _join(
        builder, [_call(builder, PATH.mixed_dot, own.type, own, factor, part) for own, part in pieces]
    )


@_intrinsic
def add_times(_: Any, sums: Any, vector: Any, value: Any) -> Any:
    """`sums + vector * value`, for a number and a power of two of registers.

    In the product, an int32 stands for two int16s and a uint32 for four bytes; all their products add.
    Only a path with a `byte_dot` takes uint32. One with a `mixed_dot` takes a uint32 `value` with int32
    lanes, which then stand for four signed bytes.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if value == types.float32:
            return _fused(builder, args[1], _repeat(builder, args[2], sums.lanes), args[0])
        return (_add_pairs if value == types.int32 else _add_quads)(builder, *args)

    if (sums.dtype, value) == (types.int32, types.uint32):
        return sums(sums, sums, value), lambda context, builder, _, args: _add_mixed_quads(builder, *args)
    return (sums(sums, sums, value), emit) if value == sums.dtype else None


@_intrinsic
def as_floats(_: Any, vector: Any) -> Any:
    """Integer or float32 lanes as float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wanted = context.get_value_type(signature.return_type)
        if vector.dtype == types.float32:
            return args[0]
        return (builder.sitofp if vector.dtype.signed else builder.uitofp)(args[0], wanted)

    return _VectorType(types.float32, vector.lanes)(vector), emit


@_intrinsic
def as_ints(_: Any, vector: Any) -> Any:
    """float32 lanes as int32, rounded towards zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fptosi(args[0], context.get_value_type(signature.return_type))

    return _VectorType(types.int32, vector.lanes)(vector), emit


def _unary(name: str) -> Callable[..., Any]:
    @_intrinsic
    def apply(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _call(builder, f"llvm.{name}.{_suffix(args[0])}", args[0].type, *args)

        return vector(vector), emit

    return apply


square_root, absolute, nearest_whole = map(_unary, ("sqrt", "fabs", "rint"))


@_intrinsic
def select(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return chosen(mask, chosen, chosen), lambda context, builder, signature, args: builder.select(*args)


@_intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A comparison of up to 64 lanes as an int64, lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), emit


def _halved(builder: Any, value: Any, combine: Callable[[Any, Any], Any], lanes: int) -> Any:
    while (half := value.type.count // 2) >= lanes:
        value = combine(*(_pick(builder, value, value, range(first, first + half)) for first in (0, half)))
    return value


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    return builder.extract_element(_halved(builder, value, combine, 1), _I32(0))


@_intrinsic
def piece_sums(_: Any, vector: Any, lanes: Any) -> Any:
    """Integer lanes, cut into a power of two of pieces with so many `lanes`, and those added."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _halved(builder, args[0], builder.add, lanes.literal_value)

    if isinstance(lanes, types.IntegerLiteral):
        return _VectorType(vector.dtype, lanes.literal_value)(vector, lanes), emit
    return None


def _paired(order: Callable[[int, int], int]) -> Callable[..., Any]:
    @_intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _pick(builder, args[0], args[1], (order(i, a.lanes) for i in range(2 * a.lanes)))

        return _VectorType(a.dtype, 2 * a.lanes)(a, a), emit

    return apply


# The lanes of two vectors: all of the first and then all of the second; or one of each in turn.
joined = _paired(lambda i, lanes: i)
alternating = _paired(lambda i, lanes: i // 2 + i % 2 * lanes)


@_intrinsic
def clamp(_: Any, value: Any, low: Any, high: Any) -> Any:
    """Signed integer lanes, each held between its bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, suffix = args[0].type, _suffix(args[0])
        capped = _call(builder, f"llvm.smin.{suffix}", kind, args[0], args[2])
        return _call(builder, f"llvm.smax.{suffix}", kind, capped, args[1])

    return value(value, value, value), emit


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, whose count is a power of two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], builder.fadd if isinstance(vector.dtype, types.Float) else builder.add)

    return vector.dtype(vector), emit


@_intrinsic
def totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four lanes: the `total` of each of four float vectors."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, lanes = _join(builder, list(args)), a.lanes
        while lanes := lanes // 2:
            firsts = [i for i in range(8 * lanes) if i % (2 * lanes) < lanes]
            whole = builder.fadd(
                *(_pick(builder, whole, whole, (i + own for i in firsts)) for own in (0, lanes))
            )
        return whole

    return _VectorType(a.dtype, 4)(a, a, a, a), emit


@_intrinsic
def smallest(_: Any, vector: Any) -> Any:
    """The least of the float lanes, whose count is a power of two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))

    return vector.dtype(vector), emit


@_intrinsic
def as_bytes(_: Any, vector: Any) -> Any:
    """float32 lanes from 0 to 255, rounded down to uint8."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fptoui(args[0], context.get_value_type(signature.return_type))

    return _VectorType(types.uint8, vector.lanes)(vector), emit


@_intrinsic
def as_shorts(_: Any, vector: Any) -> Any:
    """float32 lanes that fit an int16, rounded towards zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fptosi(args[0], context.get_value_type(signature.return_type))

    return _VectorType(types.int16, vector.lanes)(vector), emit


@_intrinsic
def hadamard(_: Any, vector: Any) -> Any:
    """The Walsh-Hadamard transform of a power of two of float lanes. It multiplies the norm by √lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        [value], lanes = args, range(vector.lanes)
        for gap in (1 << level for level in range(vector.lanes.bit_length() - 1)):
            signs = ir.Constant(value.type, [-1.0 if i & gap else 1.0 for i in lanes])
            value = _fused(builder, value, signs, _pick(builder, value, value, (i ^ gap for i in lanes)))
        return value

    return vector(vector), emit


@_intrinsic
def pair_sums(_: Any, vector: Any) -> Any:
    """Half as many integer lanes: 0 + 1, 2 + 3 and so on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.add(*(_pick(builder, args[0], args[0], range(odd, vector.lanes, 2)) for odd in (0, 1)))

    return _VectorType(vector.dtype, vector.lanes // 2)(vector), emit


@_intrinsic
def popcount(_: Any, value: Any) -> Any:
    """The set bits of an integer, or of each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(value, _VectorType):
            return _call(builder, f"llvm.ctpop.{_suffix(args[0])}", args[0].type, *args)
        return builder.ctpop(args[0])

    return value(value), emit


@_intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return mask(mask), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


@_intrinsic
def highest_bit(_: Any, mask: Any) -> Any:
    """The position of the highest set bit of a non-zero integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(mask.bitwidth - 1), builder.ctlz(args[0], cgutils.true_bit))

    return mask(mask), emit


@_intrinsic
def view(_: Any, value: Any, dtype: Any) -> Any:
    """The same bits as another `dtype`, such as `np.uint16`."""
    result = dtype.instance_type
    if isinstance(value, _VectorType):
        result = _VectorType(result, value.lanes * value.dtype.bitwidth // result.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(value, dtype), emit


@_intrinsic
def lookup(_: Any, table: Any, indices: Any) -> Any:
    """`table[indices]` for a register of bytes below 16. A table has 16 bytes, or 16 for each 16 indices."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entries, wanted = args
        if PATH.shuffle:  # x86 looks up within each 16 bytes, so a single table repeats
            entries = _pick(builder, entries, entries, (i % table.lanes for i in range(indices.lanes)))
            return _call(builder, PATH.shuffle, wanted.type, entries, wanted)
        found = wanted
        for lane in map(_I32, range(indices.lanes)):
            entry = builder.extract_element(entries, builder.extract_element(wanted, lane))
            found = builder.insert_element(found, entry, lane)
        return found

    return indices(table, indices), emit


def _define(operation: Any, emit_lanes: Callable[..., Any], compares: bool = False) -> None:
    @_intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        vector = a if isinstance(a, _VectorType) else b

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            def lanes(value: Any, kind: Any) -> Any:
                if kind == vector:
                    return value
                return _repeat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)

            real = isinstance(vector.dtype, types.Float)
            return emit_lanes(builder, real, *map(lanes, args, signature.args))

        return (_VectorType(types.boolean, vector.lanes) if compares else vector)(a, b), emit

    @extending.overload(operation, jit_options={"forceinline": True})
    def overload(a: Any, b: Any) -> Any:
        def lanewise(a: Any, b: Any) -> Any:
            return apply(a, b)

        kinds = {kind for kind in (a, b) if not isinstance(kind, types.Number)}
        return lanewise if len(kinds) == 1 and isinstance(kinds.pop(), _VectorType) else None


# Integer lanes shift and compare as unsigned.
_define(operator.add, lambda ir, real, a, b: (ir.fadd if real else ir.add)(a, b))
_define(operator.sub, lambda ir, real, a, b: (ir.fsub if real else ir.sub)(a, b))
_define(operator.mul, lambda ir, real, a, b: (ir.fmul if real else ir.mul)(a, b))
_define(operator.truediv, lambda ir, real, a, b: ir.fdiv(a, b))
_define(operator.and_, lambda ir, real, a, b: ir.and_(a, b))
_define(operator.xor, lambda ir, real, a, b: ir.xor(a, b))
_define(operator.or_, lambda ir, real, a, b: ir.or_(a, b))
_define(operator.rshift, lambda ir, real, a, b: ir.lshr(a, b))
_define(operator.lt, lambda ir, real, a, b: (ir.fcmp_ordered if real else ir.icmp_unsigned)("<", a, b), True)
_define(operator.gt, lambda ir, real, a, b: (ir.fcmp_ordered if real else ir.icmp_unsigned)(">", a, b), True)
_define(operator.le, lambda ir, real, a, b: (ir.fcmp_ordered if real else ir.icmp_unsigned)("<=", a, b), True)
_define(operator.eq, lambda ir, real, a, b: (ir.fcmp_ordered if real else ir.icmp_unsigned)("==", a, b), True)
