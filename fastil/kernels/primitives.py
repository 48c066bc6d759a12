"""Operations that numba lacks, written in LLVM's portable instructions.

`Lanes` is a vector of `WIDTH` floats, or of fewer if it comes from `narrow_zeros` or `few_zeros`.
Stores, arithmetic and choices take any width, and some loads take a `like` just for its width.

Arrays of any rank are indexed flat, without wrap-around. Under NUMBA_BOUNDSCHECK=1 every access
here is checked, like numba's own.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastil.kernels.buffers import CACHE_LINE, WIDTH
from fastil.kernels.compiler import HAS_WIDE_REGISTERS
from fastil.kernels.emitter import (
    DOUBLE,
    INT32,
    INT64,
    LANES,
    VECTOR,
    Emitter,
    LanesType,
    Value,
    define_operator,
    primitive,
)

Lanes = Any
Four = tuple[Lanes, Lanes, Lanes, Lanes]

# The lanes in which the sums of four actions, and what goes into them, stay in registers.
NARROW = WIDTH if HAS_WIDE_REGISTERS else WIDTH // 2
FEW_LANES = 4
FLAG = 255

_BITS = ir.VectorType(INT64, WIDTH)


@primitive(types.int64)
def index_at(emit: Emitter, array: Value, index: Value) -> Any:
    """An item of an integer array whose items are never negative."""
    item = emit.builder.load(emit.address(array, index))
    return item if item.type == INT64 else emit.builder.zext(item, INT64)


@primitive(types.UniTuple(types.int64, 2))
def pair_at(emit: Emitter, array: Value, index: Value) -> Any:
    """Two neighbouring unsigned 32-bit items in one load, since loads are the bottleneck."""
    halves = emit.halves(emit.address(array, index, 2))
    return cgutils.pack_array(emit.builder, halves)


@primitive(types.int64)
def signed_at(emit: Emitter, array: Value, index: Value) -> Any:
    return emit.builder.sext(emit.builder.load(emit.address(array, index)), INT64)


@primitive(types.int64)
def hidden(emit: Emitter, flag: Value) -> Any:
    """`flag` as 0 or 1, which LLVM cannot turn back into a branch."""
    return emit.opaque(emit.cast(flag, types.int64))


@primitive(types.int64)
def following(emit: Emitter, index: Value) -> Any:
    """`index + 1`, for a loop of a few turns, which LLVM would otherwise unroll eightfold."""
    return emit.opaque(emit.builder.add(emit.cast(index, types.int64), INT64(1)))


@primitive(lambda kind: kind.dtype)
def number_at(emit: Emitter, array: Value, index: Value) -> Any:
    return emit.builder.load(emit.address(array, index))


@primitive(types.none)
def put(emit: Emitter, array: Value, index: Value, value: Value) -> None:
    emit.builder.store(emit.cast(value, array.kind.dtype), emit.address(array, index))


@primitive(types.none)
def prefetch(emit: Emitter, array: Value, index: Value) -> None:
    """Start fetching an item into cache. An index beyond the array is harmless."""
    emit.prefetch(array, index)


@primitive(types.none)
def prefetch_lanes(emit: Emitter, like: Value, array: Value, index: Value) -> None:
    for offset in range(0, emit.width, CACHE_LINE // 8):
        emit.prefetch(array, index, offset)


@primitive(LANES)
def spread(emit: Emitter, number: Value) -> Any:
    return emit.lanes(number)


@primitive(LanesType(NARROW))
def narrow_zeros(emit: Emitter) -> Any:
    return ir.VectorType(DOUBLE, NARROW)(None)


@primitive(LanesType(FEW_LANES))
def few_zeros(emit: Emitter) -> Any:
    return ir.VectorType(DOUBLE, FEW_LANES)(None)


@primitive(types.int64)
def width_of(emit: Emitter, lanes: Value) -> Any:
    return INT64(emit.width)


@primitive(LANES)
def spread_like(emit: Emitter, like: Value, number: Value) -> Any:
    return emit.lanes(number)


@primitive(LANES)
def lane_numbers(emit: Emitter, like: Value) -> Any:
    return emit.lane_numbers()


@primitive(LANES)
def load(emit: Emitter, array: Value, index: Value) -> Any:
    return emit.load(emit.address(array, index, WIDTH), DOUBLE)


@primitive(LANES)
def load_like(emit: Emitter, like: Value, array: Value, index: Value) -> Any:
    return emit.load(emit.address(array, index, emit.width), DOUBLE)


@primitive(types.none)
def store(emit: Emitter, array: Value, index: Value, lanes: Value) -> None:
    emit.store(emit.address(array, index, emit.width), lanes.code, align=8)


@primitive(types.none)
def store_past_cache(emit: Emitter, array: Value, index: Value, lanes: Value) -> None:
    """`store` at the start of a cache line, without first fetching what is there."""
    stored = emit.store(emit.address(array, index, emit.width), lanes.code, align=CACHE_LINE)
    stored.set_metadata("nontemporal", emit.builder.module.add_metadata([INT32(1)]))


@primitive(types.none)
def store_first(emit: Emitter, array: Value, index: Value, lanes: Value, count: Value) -> None:
    """Store only the first `count` lanes, which is at least 1."""
    builder = emit.builder
    emit.address(array, index, offset=builder.sub(count.code, INT64(1)))  # For its bounds check.
    pointer = builder.bitcast(emit.address(array, index), VECTOR.as_pointer())
    mask = builder.fcmp_ordered("<", emit.lane_numbers(), emit.lanes(count))
    emit.invoke(
        f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), lanes.code, pointer, INT32(8), mask
    )


@primitive(LANES)
def load_strided(emit: Emitter, array: Value, index: Value, stride: Value, count: Value) -> Any:
    """`array[index + min(lane, count − 1) * stride]`."""
    offsets = (emit.builder.mul(emit.clip(lane, count), stride.code) for lane in range(WIDTH))
    return emit.collect(array, index, offsets)


@primitive(LANES)
def gather(emit: Emitter, array: Value, base: Value, columns: Value, index: Value) -> Any:
    """`array[base + columns[index + lane]]`, by plain loads: gather instructions are no faster."""
    return emit.collect(array, base, emit.listed(columns, index))


@primitive(LANES)
def gather_like(
    emit: Emitter, like: Value, array: Value, base: Value, columns: Value, index: Value
) -> Any:
    return emit.collect(array, base, emit.listed(columns, index))


@primitive(types.none)
def scatter(emit: Emitter, array: Value, places: Value, index: Value, lanes: Value) -> None:
    """`array[places[index + lane]] = lanes[lane]`."""
    for lane, place in enumerate(emit.listed(places, index)):
        item = emit.builder.extract_element(lanes.code, INT32(lane))
        emit.builder.store(item, emit.address(array, Value(types.int64, place)))


def _integer_access(size: int) -> tuple[Any, Any]:
    """A load and a store of lanes held in a byte array as integers of `size` bytes."""
    item = ir.IntType(8 * size)

    @primitive(LANES)
    def load_integers(emit: Emitter, like: Value, array: Value, index: Value) -> Any:
        loaded = emit.load(emit.address(array, index, emit.width * size), item)
        return emit.builder.sitofp(emit.builder.zext(loaded, emit.vector(INT32)), emit.vector())

    @primitive(types.none)
    def store_integers(emit: Emitter, array: Value, index: Value, lanes: Value) -> None:
        words = emit.builder.fptosi(lanes.code, emit.vector(INT32))
        items = emit.builder.trunc(words, emit.vector(item))
        emit.store(emit.address(array, index, emit.width * size), items, align=1)

    return load_integers, store_integers


load_bytes, store_bytes = _integer_access(1)
load_words, store_words = _integer_access(4)


@primitive(LANES)
def multiply_add(emit: Emitter, left: Value, right: Value, addend: Value) -> Any:
    return emit.call("llvm.fmuladd", *map(emit.lanes, (left, right, addend)))


@primitive(LANES)
def magnitude(emit: Emitter, lanes: Value) -> Any:
    return emit.call("llvm.fabs", lanes.code)


@primitive(LANES)
def if_less(emit: Emitter, left: Value, right: Value, then: Value, otherwise: Value) -> Any:
    return emit.select("<", left, right, then, otherwise)


@primitive(LANES)
def if_equal(emit: Emitter, left: Value, right: Value, then: Value, otherwise: Value) -> Any:
    return emit.select("==", left, right, then, otherwise)


@primitive(LANES)
def if_bit(emit: Emitter, bits: Value, then: Value, otherwise: Value) -> Any:
    """Choose by a bit for each lane."""
    builder = emit.builder
    mask = builder.trunc(bits.code, ir.IntType(emit.width))
    flags = builder.bitcast(mask, emit.vector(ir.IntType(1)))
    return builder.select(flags, emit.lanes(then), emit.lanes(otherwise))


@primitive(LANES)
def if_flagged(emit: Emitter, flags: Value, index: Value, then: Value, otherwise: Value) -> Any:
    """Choose by a byte for each lane, which is `FLAG` or 0. Before AVX-512, bits are slower."""
    builder, wide = emit.builder, emit.vector(INT64)
    loaded = emit.load(emit.address(flags, index, emit.width), ir.IntType(8))
    is_set = builder.icmp_signed("<", builder.sext(loaded, wide), wide(None))
    return builder.select(is_set, emit.lanes(then), emit.lanes(otherwise))


@primitive(lambda kind: kind)
def replaced(emit: Emitter, items: Value, place: Value, item: Value) -> Any:
    """A tuple with one item replaced. This costs nothing once a loop over `place` is unrolled."""
    builder, index = emit.builder, emit.cast(place, types.int64)
    return cgutils.pack_array(
        builder,
        [
            builder.select(builder.icmp_signed("==", index, INT64(at)), item.code, old)
            for at, old in enumerate(cgutils.unpack_tuple(builder, items.code))
        ],
    )


@primitive(types.int64)
def nonzero_lanes(emit: Emitter, lanes: Value) -> Any:
    """A bit for each lane that is not 0."""
    return emit.bits(emit.builder.fcmp_unordered("!=", lanes.code, emit.vector()(None)))


@primitive(types.int64)
def differing_bytes(emit: Emitter, array: Value, index: Value, other: Value) -> Any:
    """A bit for each of `WIDTH` bytes that is not the same at the two places."""
    both = (emit.load(emit.address(array, at, WIDTH), ir.IntType(8)) for at in (index, other))
    return emit.bits(emit.builder.icmp_unsigned("!=", *both))


@primitive(types.int64)
def lowest_bit(emit: Emitter, bits: Value) -> Any:
    return emit.builder.cttz(bits.code, cgutils.true_bit)


@primitive(types.int64)
def count_bits(emit: Emitter, bits: Value) -> Any:
    return emit.builder.ctpop(bits.code)


@primitive(types.int64)
def digest(emit: Emitter, lanes: Value) -> Any:
    """A hash of the lanes' bits, best at its high end."""
    builder, kind = emit.builder, _BITS
    bits = builder.bitcast(lanes.code, kind)
    odd = kind([pow(0x1E3779B97F4A7C15, lane + 1, 2**63) for lane in range(WIDTH)])
    mixed = builder.mul(builder.xor(bits, builder.lshr(bits, kind([32] * WIDTH))), odd)
    return emit.fold(builder.add, mixed)


@primitive(types.float64)
def lane_sum(emit: Emitter, lanes: Value) -> Any:
    return emit.fold(emit.builder.fadd, lanes.code)


@primitive(types.float64)
def lane_max(emit: Emitter, lanes: Value) -> Any:
    def larger(left: Any, right: Any) -> Any:
        return emit.builder.select(emit.builder.fcmp_ordered("<", left, right), right, left)

    return emit.fold(larger, lanes.code)


@primitive(LANES)
def power_of_two(emit: Emitter, lanes: Value) -> Any:
    """For whole numbers from −1022 to 1023."""
    builder = emit.builder
    # The sum's lowest bits are the biased exponent.
    biased = builder.fadd(lanes.code, VECTOR([2.0**52 + 1023] * WIDTH))
    return builder.bitcast(builder.shl(builder.bitcast(biased, _BITS), _BITS([52] * WIDTH)), VECTOR)


@primitive(LANES)
def binary_exponent(emit: Emitter, lanes: Value) -> Any:
    """⌊log₂⌋ of positive normal numbers."""
    builder = emit.builder
    biased = builder.lshr(builder.bitcast(lanes.code, _BITS), _BITS([52] * WIDTH))
    return builder.sitofp(builder.sub(biased, _BITS([1023] * WIDTH)), VECTOR)


define_operator(operator.add, "fadd")
define_operator(operator.sub, "fsub")
define_operator(operator.mul, "fmul")
define_operator(operator.truediv, "fdiv")


@primitive(types.none)
def call_at(emit: Emitter, address: Value, array: Value, number: Value) -> None:
    """Call a function from `compiler.by_address` with an array's items and length, and a number."""
    items, length = emit.field(array, "data"), emit.field(array, "nitems")
    kind = ir.FunctionType(ir.VoidType(), [items.type, INT64, INT64])
    function = emit.builder.inttoptr(address.code, kind.as_pointer())
    emit.builder.call(function, [items, length, emit.cast(number, types.int64)])


@primitive(types.int64)
def atomic_read(emit: Emitter, array: Value, index: Value) -> Any:
    return emit.builder.load_atomic(emit.address(array, index), "acquire", 8)


@primitive(types.none)
def atomic_increment(emit: Emitter, array: Value, index: Value) -> None:
    emit.builder.atomic_rmw("add", emit.address(array, index), INT64(1), "acq_rel")


@primitive(types.boolean)
def atomic_claim(emit: Emitter, array: Value, index: Value, expected: Value) -> Any:
    """Add one to an item if it still is `expected`, and say whether it was."""
    builder = emit.builder
    following = builder.add(expected.code, INT64(1))
    outcome = builder.cmpxchg(
        emit.address(array, index), expected.code, following, "acq_rel", "acquire"
    )
    return builder.extract_value(outcome, 1)
