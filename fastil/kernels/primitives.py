"""Operations that numba lacks, written in LLVM's portable instructions.

`Lanes` is a vector of `WIDTH` floats. Arrays of any rank are indexed flat, without wrap-around.
Under NUMBA_BOUNDSCHECK=1 every access here is checked, like numba's own.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from fastil.kernels.buffers import CACHE_LINE, WIDTH

Lanes = Any

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_DOUBLE, WIDTH)
_BITS = ir.VectorType(_INT64, WIDTH)
_LANE_NUMBERS = ir.Constant(_VECTOR, [float(lane) for lane in range(WIDTH)])


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


class _Value(NamedTuple):
    kind: Any
    code: Any


class _Emitter(NamedTuple):
    context: Any
    builder: Any

    def cast(self, value: _Value, kind: Any) -> Any:
        return self.context.cast(self.builder, value.code, value.kind, kind)

    def lanes(self, value: _Value) -> Any:
        """`value` as a vector; a number fills every lane."""
        if value.kind == _LANES:
            return value.code
        first = self.builder.insert_element(
            _VECTOR(None), self.cast(value, types.float64), _INT32(0)
        )
        return self.builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))

    def address(self, array: _Value, index: _Value, count: int = 1, offset: Any = None) -> Any:
        """Where `count` items start at `index` (+ `offset`)."""
        assert array.kind.layout == "C"
        fields = self.context.make_array(array.kind)(self.context, self.builder, array.code)
        position = self.cast(index, types.int64)
        pointer = self.builder.gep(fields.data, [position])
        if offset is not None:
            pointer, position = (
                self.builder.gep(pointer, [offset]),
                self.builder.add(position, offset),
            )
        if self.context.enable_boundscheck:
            for end in (position, self.builder.add(position, _INT64(count - 1))):
                outside = self.builder.icmp_unsigned(">=", end, fields.nitems)
                with cgutils.if_unlikely(self.builder, outside):
                    self.context.call_conv.return_user_exc(
                        self.builder, IndexError, ("out of bounds",)
                    )
        return pointer

    def load(self, pointer: Any, item: Any) -> Any:
        vector = ir.VectorType(item, WIDTH)
        return self.builder.load(self.builder.bitcast(pointer, vector.as_pointer()), align=1)

    def collect(self, array: _Value, index: _Value, offsets: Iterable[Any]) -> Any:
        result = _VECTOR(None)
        for lane, offset in enumerate(offsets):
            item = self.builder.load(self.address(array, index, offset=offset))
            result = self.builder.insert_element(result, item, _INT32(lane))
        return result

    def opaque(self, number: Any) -> Any:
        """The same integer, through an empty instruction that the optimiser cannot see into."""
        return self.builder.asm(ir.FunctionType(_INT64, [_INT64]), "", "=r,0", [number], False)

    def halves(self, pointer: Any) -> tuple[Any, Any]:
        builder = self.builder
        both = self.opaque(builder.load(builder.bitcast(pointer, _INT64.as_pointer()), align=4))
        return builder.and_(both, _INT64(2**32 - 1)), builder.lshr(both, _INT64(32))

    def bits(self, mask: Any) -> Any:
        return self.builder.zext(self.builder.bitcast(mask, ir.IntType(WIDTH)), _INT64)

    def clip(self, lane: int, count: _Value) -> Any:
        last = self.builder.sub(self.cast(count, types.int64), _INT64(1))
        return self.builder.select(
            self.builder.icmp_signed("<", _INT64(lane), last), _INT64(lane), last
        )

    def invoke(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)

    def call(self, name: str, *vectors: Any) -> Any:
        return self.invoke(f"{name}.v{WIDTH}f64", _VECTOR, *vectors)

    def fold(self, combine: Callable[[Any, Any], Any], vector: Any) -> Any:
        """Combine the lanes into one, by halves."""
        builder, half = self.builder, WIDTH // 2
        while half:
            picks = [ir.VectorType(_INT32, half)(list(range(at, at + half))) for at in (0, half)]
            vector = combine(*(builder.shuffle_vector(vector, vector, pick) for pick in picks))
            half //= 2
        return builder.extract_element(vector, _INT32(0))

    def select(self, test: str, *values: _Value) -> Any:
        left, right, then, otherwise = map(self.lanes, values)
        return self.builder.select(self.builder.fcmp_ordered(test, left, right), then, otherwise)


def _primitive(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an emitting function callable from kernels. No `result` means its argument's type."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
            value = emit(_Emitter(context, builder), *map(_Value, signature.args, codes))
            return context.get_dummy_value() if result is types.none else value

        @functools.wraps(emit)
        def typed(_: Any, *kinds: Any) -> Any:
            return (kinds[0] if result is None else result)(*kinds), generate

        return intrinsic(typed)

    return decorate


def _without_owner(emit: _Emitter, kind: Any, code: Any) -> Any:
    if isinstance(kind, types.Array):
        fields = emit.context.make_array(kind)(emit.context, emit.builder, code)
        fields.meminfo = fields.meminfo.type(None)
        return fields._getvalue()
    for index, member in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
        item = _without_owner(emit, member, emit.builder.extract_value(code, index))
        code = emit.builder.insert_value(code, item, index)
    return code


@_primitive(None)
def borrow(emit: _Emitter, arguments: _Value) -> Any:
    """A kernel's arguments, with arrays that are not reference counted: the caller keeps them.

    Counting is atomic, and numba does it whenever an array is passed to a helper. In an inner
    loop that costs several times the arithmetic.
    """
    return _without_owner(emit, *arguments)


@_primitive(types.int64)
def index_at(emit: _Emitter, array: _Value, index: _Value) -> Any:
    """An item of an integer array whose items are never negative."""
    item = emit.builder.load(emit.address(array, index))
    return item if item.type == _INT64 else emit.builder.zext(item, _INT64)


@_primitive(types.UniTuple(types.int64, 2))
def pair_at(emit: _Emitter, array: _Value, index: _Value) -> Any:
    """Two neighbouring unsigned 32-bit items in one load, since loads are the bottleneck."""
    halves = emit.halves(emit.address(array, index, 2))
    return cgutils.pack_array(emit.builder, halves)


@_primitive(types.int64)
def signed_at(emit: _Emitter, array: _Value, index: _Value) -> Any:
    return emit.builder.sext(emit.builder.load(emit.address(array, index)), _INT64)


@_primitive(types.int64)
def hidden(emit: _Emitter, flag: _Value) -> Any:
    """`flag` as 0 or 1, which LLVM cannot turn back into a branch."""
    return emit.opaque(emit.cast(flag, types.int64))


@_primitive(types.int64)
def following(emit: _Emitter, index: _Value) -> Any:
    """`index + 1`, for a loop of a few turns, which LLVM would otherwise unroll eightfold."""
    return emit.opaque(emit.builder.add(emit.cast(index, types.int64), _INT64(1)))


@_primitive(types.float64)
def number_at(emit: _Emitter, array: _Value, index: _Value) -> Any:
    return emit.builder.load(emit.address(array, index))


@_primitive(types.none)
def put(emit: _Emitter, array: _Value, index: _Value, value: _Value) -> None:
    emit.builder.store(emit.cast(value, array.kind.dtype), emit.address(array, index))


@_primitive(types.none)
def prefetch(emit: _Emitter, array: _Value, index: _Value) -> None:
    """Start fetching an item into cache. An index beyond the array is harmless."""
    builder, byte = emit.builder, ir.IntType(8).as_pointer()
    data = emit.context.make_array(array.kind)(emit.context, builder, array.code).data
    pointer = builder.bitcast(builder.gep(data, [emit.cast(index, types.int64)]), byte)
    kind = ir.FunctionType(ir.VoidType(), [byte, _INT32, _INT32, _INT32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
    builder.call(function, [pointer, _INT32(0), _INT32(3), _INT32(1)])


@_primitive(_LANES)
def spread(emit: _Emitter, number: _Value) -> Any:
    return emit.lanes(number)


@_primitive(_LANES)
def lane_numbers(emit: _Emitter) -> Any:
    return _LANE_NUMBERS


@_primitive(_LANES)
def load(emit: _Emitter, array: _Value, index: _Value) -> Any:
    return emit.load(emit.address(array, index, WIDTH), _DOUBLE)


@_primitive(types.none)
def store(emit: _Emitter, array: _Value, index: _Value, lanes: _Value) -> None:
    pointer = emit.builder.bitcast(emit.address(array, index, WIDTH), _VECTOR.as_pointer())
    emit.builder.store(lanes.code, pointer, align=8)


@_primitive(types.none)
def store_past_cache(emit: _Emitter, array: _Value, index: _Value, lanes: _Value) -> None:
    """`store` at the start of a cache line, without first fetching what is there."""
    pointer = emit.builder.bitcast(emit.address(array, index, WIDTH), _VECTOR.as_pointer())
    stored = emit.builder.store(lanes.code, pointer, align=CACHE_LINE)
    stored.set_metadata("nontemporal", emit.builder.module.add_metadata([_INT32(1)]))


@_primitive(types.none)
def store_first(emit: _Emitter, array: _Value, index: _Value, lanes: _Value, count: _Value) -> None:
    """Store only the first `count` lanes, which is at least 1."""
    builder = emit.builder
    emit.address(array, index, offset=builder.sub(count.code, _INT64(1)))  # For its bounds check.
    pointer = builder.bitcast(emit.address(array, index), _VECTOR.as_pointer())
    mask = builder.fcmp_ordered("<", _LANE_NUMBERS, emit.lanes(count))
    emit.invoke(
        f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), lanes.code, pointer, _INT32(8), mask
    )


@_primitive(_LANES)
def load_strided(
    emit: _Emitter, array: _Value, index: _Value, stride: _Value, count: _Value
) -> Any:
    """`array[index + min(lane, count − 1) * stride]`."""
    offsets = (emit.builder.mul(emit.clip(lane, count), stride.code) for lane in range(WIDTH))
    return emit.collect(array, index, offsets)


@_primitive(_LANES)
def gather(emit: _Emitter, array: _Value, base: _Value, columns: _Value, index: _Value) -> Any:
    """`array[base + columns[index + lane]]`, by plain loads: gather instructions are no faster."""
    first = emit.address(columns, index, WIDTH)
    pairs = (emit.halves(emit.builder.gep(first, [_INT64(lane)])) for lane in range(0, WIDTH, 2))
    return emit.collect(array, base, itertools.chain.from_iterable(pairs))


@_primitive(types.none)
def scatter(emit: _Emitter, array: _Value, places: _Value, index: _Value, lanes: _Value) -> None:
    """`array[places[index + lane]] = lanes[lane]`."""
    builder, first = emit.builder, emit.address(places, index, WIDTH)
    for even in range(0, WIDTH, 2):
        for lane, place in enumerate(emit.halves(builder.gep(first, [_INT64(even)])), even):
            item = builder.extract_element(lanes.code, _INT32(lane))
            builder.store(item, emit.address(array, _Value(types.int64, place)))


def _integer_access(size: int) -> tuple[Any, Any]:
    """A load and a store of lanes held in a byte array as integers of `size` bytes."""
    item, words = ir.IntType(8 * size), ir.VectorType(_INT32, WIDTH)
    items = ir.VectorType(item, WIDTH)

    @_primitive(_LANES)
    def load_integers(emit: _Emitter, array: _Value, index: _Value) -> Any:
        loaded = emit.load(emit.address(array, index, WIDTH * size), item)
        return emit.builder.sitofp(emit.builder.zext(loaded, words), _VECTOR)

    @_primitive(types.none)
    def store_integers(emit: _Emitter, array: _Value, index: _Value, lanes: _Value) -> None:
        builder = emit.builder
        pointer = builder.bitcast(emit.address(array, index, WIDTH * size), items.as_pointer())
        builder.store(builder.trunc(builder.fptosi(lanes.code, words), items), pointer, align=1)

    return load_integers, store_integers


load_bytes, store_bytes = _integer_access(1)
load_words, store_words = _integer_access(4)


@_primitive(_LANES)
def multiply_add(emit: _Emitter, left: _Value, right: _Value, addend: _Value) -> Any:
    return emit.call("llvm.fmuladd", *map(emit.lanes, (left, right, addend)))


@_primitive(_LANES)
def magnitude(emit: _Emitter, lanes: _Value) -> Any:
    return emit.call("llvm.fabs", lanes.code)


@_primitive(_LANES)
def if_less(emit: _Emitter, left: _Value, right: _Value, then: _Value, otherwise: _Value) -> Any:
    return emit.select("<", left, right, then, otherwise)


@_primitive(_LANES)
def if_equal(emit: _Emitter, left: _Value, right: _Value, then: _Value, otherwise: _Value) -> Any:
    return emit.select("==", left, right, then, otherwise)


@_primitive(types.int64)
def nonzero_lanes(emit: _Emitter, lanes: _Value) -> Any:
    """A bit for each lane that is not 0."""
    return emit.bits(emit.builder.fcmp_unordered("!=", lanes.code, _VECTOR(None)))


@_primitive(types.int64)
def differing_bytes(emit: _Emitter, array: _Value, index: _Value, other: _Value) -> Any:
    """A bit for each of `WIDTH` bytes that is not the same at the two places."""
    both = (emit.load(emit.address(array, at, WIDTH), ir.IntType(8)) for at in (index, other))
    return emit.bits(emit.builder.icmp_unsigned("!=", *both))


@_primitive(types.int64)
def lowest_bit(emit: _Emitter, bits: _Value) -> Any:
    return emit.builder.cttz(bits.code, cgutils.true_bit)


@_primitive(types.int64)
def count_bits(emit: _Emitter, bits: _Value) -> Any:
    return emit.builder.ctpop(bits.code)


@_primitive(types.int64)
def digest(emit: _Emitter, lanes: _Value) -> Any:
    """A hash of the lanes' bits, best at its high end."""
    builder, kind = emit.builder, _BITS
    bits = builder.bitcast(lanes.code, kind)
    odd = kind([pow(0x1E3779B97F4A7C15, lane + 1, 2**63) for lane in range(WIDTH)])
    mixed = builder.mul(builder.xor(bits, builder.lshr(bits, kind([32] * WIDTH))), odd)
    return emit.fold(builder.add, mixed)


@_primitive(types.float64)
def lane_sum(emit: _Emitter, lanes: _Value) -> Any:
    return emit.fold(emit.builder.fadd, lanes.code)


@_primitive(types.float64)
def lane_max(emit: _Emitter, lanes: _Value) -> Any:
    def larger(left: Any, right: Any) -> Any:
        return emit.builder.select(emit.builder.fcmp_ordered("<", left, right), right, left)

    return emit.fold(larger, lanes.code)


@_primitive(_LANES)
def power_of_two(emit: _Emitter, lanes: _Value) -> Any:
    """For whole numbers from −1022 to 1023."""
    builder = emit.builder
    # The sum's lowest bits are the biased exponent.
    biased = builder.fadd(lanes.code, _VECTOR([2.0**52 + 1023] * WIDTH))
    return builder.bitcast(
        builder.shl(builder.bitcast(biased, _BITS), _BITS([52] * WIDTH)), _VECTOR
    )


@_primitive(_LANES)
def binary_exponent(emit: _Emitter, lanes: _Value) -> Any:
    """⌊log₂⌋ of positive normal numbers."""
    builder = emit.builder
    biased = builder.lshr(builder.bitcast(lanes.code, _BITS), _BITS([52] * WIDTH))
    return builder.sitofp(builder.sub(biased, _BITS([1023] * WIDTH)), _VECTOR)


def _define_operator(symbol: Any, instruction: str) -> None:
    @_primitive(_LANES)
    def apply(emit: _Emitter, left: _Value, right: _Value) -> Any:
        return getattr(emit.builder, instruction)(emit.lanes(left), emit.lanes(right))

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures.
        return (lambda left, right: apply(left, right)) if _LANES in (left, right) else None

    overload(symbol, inline="always")(choose)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@_primitive(types.int64)
def atomic_read(emit: _Emitter, array: _Value, index: _Value) -> Any:
    return emit.builder.load_atomic(emit.address(array, index), "acquire", 8)


@_primitive(types.none)
def atomic_increment(emit: _Emitter, array: _Value, index: _Value) -> None:
    emit.builder.atomic_rmw("add", emit.address(array, index), _INT64(1), "acq_rel")


@_primitive(types.boolean)
def atomic_claim(emit: _Emitter, array: _Value, index: _Value, expected: _Value) -> Any:
    """Add one to an item if it still is `expected`, and say whether it was."""
    builder = emit.builder
    following = builder.add(expected.code, _INT64(1))
    outcome = builder.cmpxchg(
        emit.address(array, index), expected.code, following, "acq_rel", "acquire"
    )
    return builder.extract_value(outcome, 1)
