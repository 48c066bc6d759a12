"""What `primitives` writes its LLVM instructions with."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from fastil.kernels.buffers import WIDTH

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(DOUBLE, WIDTH)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


LANES = LanesType(WIDTH)
register_model(LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(DOUBLE, kind.width))
)


def lanes_among(kinds: Iterable[Any]) -> LanesType | None:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


class Value(NamedTuple):
    kind: Any
    code: Any


class Emitter(NamedTuple):
    context: Any
    builder: Any
    width: int  # That of the primitive's arguments, or `WIDTH` if none is lanes.

    def vector(self, item: Any = DOUBLE) -> Any:
        return ir.VectorType(item, self.width)

    def cast(self, value: Value, kind: Any) -> Any:
        return self.context.cast(self.builder, value.code, value.kind, kind)

    def lanes(self, value: Value) -> Any:
        """`value` as a vector; a number fills every lane."""
        if isinstance(value.kind, LanesType):
            return value.code
        number = self.cast(value, types.float64)
        first = self.builder.insert_element(self.vector()(None), number, INT32(0))
        return self.builder.shuffle_vector(first, first, self.vector(INT32)(None))

    def lane_numbers(self) -> Any:
        return self.vector()([float(lane) for lane in range(self.width)])

    def field(self, array: Value, name: str) -> Any:
        return self.context.data_model_manager[array.kind].get(self.builder, array.code, name)

    def address(self, array: Value, index: Value, count: int = 1, offset: Any = None) -> Any:
        """Where `count` items start at `index` (+ `offset`)."""
        assert array.kind.layout == "C"
        position = self.cast(index, types.int64)
        pointer = self.builder.gep(self.field(array, "data"), [position])
        if offset is not None:
            pointer, position = (
                self.builder.gep(pointer, [offset]),
                self.builder.add(position, offset),
            )
        if self.context.enable_boundscheck:
            self._check(position, count, self.field(array, "nitems"))
        return pointer

    def _check(self, position: Any, count: int, length: Any) -> None:
        builder = self.builder
        outside = builder.icmp_unsigned(">=", position, length)
        if count > 1:
            last = builder.add(position, INT64(count - 1))
            outside = builder.or_(outside, builder.icmp_unsigned(">=", last, length))
        with cgutils.if_unlikely(builder, outside):
            self.context.call_conv.return_user_exc(builder, IndexError, ("out of bounds",))

    def load(self, pointer: Any, item: Any) -> Any:
        pointer = self.builder.bitcast(pointer, self.vector(item).as_pointer())
        return self.builder.load(pointer, align=1)

    def store(self, pointer: Any, vector: Any, align: int) -> Any:
        pointer = self.builder.bitcast(pointer, vector.type.as_pointer())
        return self.builder.store(vector, pointer, align=align)

    def collect(self, array: Value, index: Value, offsets: Iterable[Any]) -> Any:
        result = self.vector()(None)
        for lane, offset in enumerate(offsets):
            item = self.builder.load(self.address(array, index, offset=offset))
            result = self.builder.insert_element(result, item, INT32(lane))
        return result

    def prefetch(self, array: Value, index: Value, offset: int = 0) -> None:
        builder, byte = self.builder, ir.IntType(8).as_pointer()
        place = builder.add(self.cast(index, types.int64), INT64(offset))
        pointer = builder.bitcast(builder.gep(self.field(array, "data"), [place]), byte)
        kind = ir.FunctionType(ir.VoidType(), [byte, INT32, INT32, INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        builder.call(function, [pointer, INT32(0), INT32(3), INT32(1)])

    def opaque(self, number: Any) -> Any:
        """The same integer, through an empty instruction that the optimiser cannot see into."""
        return self.builder.asm(ir.FunctionType(INT64, [INT64]), "", "=r,0", [number], False)

    def halves(self, pointer: Any) -> tuple[Any, Any]:
        builder = self.builder
        both = self.opaque(builder.load(builder.bitcast(pointer, INT64.as_pointer()), align=4))
        return builder.and_(both, INT64(2**32 - 1)), builder.lshr(both, INT64(32))

    def listed(self, positions: Value, index: Value) -> Iterator[Any]:
        """An unsigned 32-bit position for each lane, loaded two at a time as they are needed."""
        first = self.address(positions, index, self.width)
        for even in range(0, self.width, 2):
            yield from self.halves(self.builder.gep(first, [INT64(even)]))

    def bits(self, mask: Any) -> Any:
        return self.builder.zext(self.builder.bitcast(mask, ir.IntType(self.width)), INT64)

    def clip(self, lane: int, count: Value) -> Any:
        last = self.builder.sub(self.cast(count, types.int64), INT64(1))
        return self.builder.select(
            self.builder.icmp_signed("<", INT64(lane), last), INT64(lane), last
        )

    def invoke(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)

    def call(self, name: str, *vectors: Any) -> Any:
        return self.invoke(f"{name}.v{self.width}f64", self.vector(), *vectors)

    def fold(self, combine: Callable[[Any, Any], Any], vector: Any) -> Any:
        """Combine the lanes into one, by halves."""
        builder, half = self.builder, self.width // 2
        while half:
            picks = [ir.VectorType(INT32, half)(list(range(at, at + half))) for at in (0, half)]
            vector = combine(*(builder.shuffle_vector(vector, vector, pick) for pick in picks))
            half //= 2
        return builder.extract_element(vector, INT32(0))

    def select(self, test: str, *values: Value) -> Any:
        left, right, then, otherwise = map(self.lanes, values)
        return self.builder.select(self.builder.fcmp_ordered(test, left, right), then, otherwise)


def primitive(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an emitting function callable from kernels.

    `result` is its type, or a function of its first argument's type. `LANES` stands for as many
    lanes as its arguments have.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
            emitter = Emitter(context, builder, (lanes_among(signature.args) or LANES).width)
            value = emit(emitter, *map(Value, signature.args, codes))
            return context.get_dummy_value() if result is types.none else value

        @functools.wraps(emit)
        def typed(_: Any, *kinds: Any) -> Any:
            returned = result if isinstance(result, types.Type) else result(kinds[0])
            if result is LANES:
                returned = lanes_among(kinds) or LANES
            return returned(*kinds), generate

        return intrinsic(typed)

    return decorate


def define_operator(symbol: Any, instruction: str) -> None:
    """Let an operator take lanes on either side, or on both."""

    def typed(left, right):  # type: ignore[no-untyped-def]  # numba reads the signature.
        return lanes_among((left, right))

    def generate(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
        emit = Emitter(context, builder, signature.return_type.width)
        operands = (emit.lanes(Value(*pair)) for pair in zip(signature.args, codes, strict=True))
        return getattr(builder, instruction)(*operands)

    type_callable(symbol)(lambda _: typed)
    for kinds in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(symbol, *kinds)(generate)
