"""A small vocabulary for emitting explicit vector code through Numba's LLVM builder.

LLVM's own vectoriser does not keep a tile of sums in registers, and it leaves the ends of short
rows to scalar code. Both decide the speed of products with a design of 5 to 500 columns.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config

Value = Any  # an llvmlite value

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = codegen.get_host_cpu_features()
# Where registers are narrower still, as on Arm, LLVM makes each vector of two.
VECTOR_BYTES, VECTOR_REGISTERS = (64, 32) if "+avx512f" in _FEATURES else (32, 16)

_INDEX = ir.IntType(64)
_LANE = ir.IntType(32)


def _size(element: Value) -> int:
    return 8 if isinstance(element, ir.DoubleType) else 4


class Emitter:
    """Emits vector operations on one floating-point type. Addresses are plain integers."""

    def __init__(self, context: Any, builder: Any, dtype: Any) -> None:
        self.context, self.builder = context, builder
        self.element = context.get_value_type(dtype)
        self.lanes = VECTOR_BYTES // _size(self.element)
        self.vector = ir.VectorType(self.element, self.lanes)

    def offset(self, start: Value, *terms: tuple[Value, Value]) -> Value:
        """`start` plus a sum of products. Python integers may stand for constants."""
        total = _index(start)
        for left, right in terms:
            total = self.builder.add(total, self.builder.mul(_index(left), _index(right)))
        return total

    @contextmanager
    def loop(self, start: Value, stop: Value, step: int = 1) -> Iterator[Value]:
        limits = _index(start), _index(stop), _index(step)
        with cgutils.for_range_slice(self.builder, *limits) as (position, _):
            yield position

    def tiles(
        self, total: Value, sizes: Sequence[int], body: Callable[[Value, int], None]
    ) -> Value:
        """Cover `range(total)` with tiles, largest first. Returns where they end."""
        done = _index(0)
        for size in sizes:
            left_over = self.builder.urem(self.builder.sub(total, done), _index(size))
            stop = self.builder.sub(total, left_over)
            with self.loop(done, stop, size) as position:
                body(position, size)
            done = stop
        return done

    def along(self, length: Value, body: Callable[[Value, Value], None]) -> None:
        """Go along a line a vector at a time. `body` gets the position, and a mask for the last."""
        done = self.tiles(length, [self.lanes], lambda position, _: body(position, None))
        with self.builder.if_then(self.builder.icmp_signed("<", done, length)):
            body(done, self.first_lanes(self.builder.sub(length, done)))

    def accumulator(self) -> Value:
        return cgutils.alloca_once_value(self.builder, ir.Constant(self.vector, None))

    def multiply_add(self, accumulator: Value, left: Value, right: Value) -> None:
        product = self.builder.fmul(left, right, flags=("contract",))
        total = self.builder.fadd(self.builder.load(accumulator), product, flags=("contract",))
        self.builder.store(total, accumulator)

    def first_lanes(self, count: Value) -> Value:
        """A mask for the last, partly filled vector of a line."""
        numbers = ir.Constant(ir.VectorType(_LANE, self.lanes), list(range(self.lanes)))
        limit = self.repeat(self.builder.trunc(count, _LANE))
        return self.builder.icmp_signed("<", numbers, limit)

    def scalar(self, address: Value, element: Value) -> Value:
        return self.builder.load(self._pointer(address, element), typ=element, align=1)

    def broadcast(self, address: Value, element: Value) -> Value:
        return self.repeat(self._convert(self.scalar(address, element), self.element))

    def load(self, address: Value, element: Value, mask: Value = None) -> Value:
        stored = self._read(address, ir.VectorType(element, self.lanes), mask)
        return self._convert(stored, self.vector)

    def add_to(self, address: Value, element: Value, values: Value, mask: Value = None) -> None:
        """Add a vector of any length to memory, in the memory's precision."""
        kind = ir.VectorType(element, values.type.count)
        total = self.builder.fadd(self._read(address, kind, mask), self._convert(values, kind))
        self.store(address, element, total, mask)

    def store(self, address: Value, element: Value, values: Value, mask: Value = None) -> None:
        kind = ir.VectorType(element, values.type.count)
        values, pointer = self._convert(values, kind), self._pointer(address, kind)
        if mask is None:
            self.builder.store(values, pointer, align=1)
        else:
            name = f"llvm.masked.store.{_suffix(kind)}"
            self._call(name, ir.VoidType(), values, pointer, _LANE(1), mask)

    def prefetch(self, address: Value) -> None:
        pointer = self._pointer(address, ir.IntType(8))
        self._call("llvm.prefetch.p0", ir.VoidType(), pointer, _LANE(0), _LANE(2), _LANE(1))

    def totals(self, vectors: list[Value]) -> Value:
        """The sum of each of 1, 2 or 4 vectors, as one short vector."""
        count = len(vectors)
        while len(vectors) > 1 or vectors[0].type.count > count:
            if len(vectors) == 1:
                vectors = [self._add_neighbours(vectors[0], vectors[0], vectors[0].type.count)]
            else:
                span = 2 * vectors[0].type.count
                pairs = zip(vectors[::2], vectors[1::2], strict=True)
                vectors = [self._add_neighbours(left, right, span) for left, right in pairs]
        return vectors[0]

    def _add_neighbours(self, left: Value, right: Value, span: int) -> Value:
        kind = ir.VectorType(_LANE, span // 2)
        even, odd = (
            self.builder.shuffle_vector(left, right, ir.Constant(kind, list(range(side, span, 2))))
            for side in (0, 1)
        )
        return self.builder.fadd(even, odd)

    def _read(self, address: Value, kind: Value, mask: Value) -> Value:
        if mask is None:
            return self.scalar(address, kind)
        arguments = self._pointer(address, kind), _LANE(1), mask, ir.Constant(kind, None)
        return self._call(f"llvm.masked.load.{_suffix(kind)}", kind, *arguments)

    def repeat(self, value: Value) -> Value:
        blank = ir.Constant(ir.VectorType(value.type, self.lanes), ir.Undefined)
        single = self.builder.insert_element(blank, value, _LANE(0))
        zeros = ir.Constant(ir.VectorType(_LANE, self.lanes), None)
        return self.builder.shuffle_vector(single, blank, zeros)

    def _convert(self, value: Value, kind: Value) -> Value:
        if value.type == kind:
            return value
        widen = _size(getattr(kind, "element", kind)) == 8
        return (self.builder.fpext if widen else self.builder.fptrunc)(value, kind)

    def _pointer(self, address: Value, kind: Value) -> Value:
        return self.builder.inttoptr(address, kind.as_pointer())

    def _call(self, name: str, result: Value, *arguments: Value) -> Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)


class Strided:
    """A Numba array as an address and strides."""

    def __init__(self, emit: Emitter, kind: Any, value: Value) -> None:
        array = emit.context.make_array(kind)(emit.context, emit.builder, value)
        self.emit = emit
        self.element = emit.context.get_value_type(kind.dtype)
        self.itemsize = kind.dtype.bitwidth // 8
        self.start = emit.builder.ptrtoint(array.data, _INDEX)
        self.shape = cgutils.unpack_tuple(emit.builder, array.shape)
        self.strides = cgutils.unpack_tuple(emit.builder, array.strides)

    def address(self, *position: Value) -> Value:
        return self.emit.offset(self.start, *zip(position, self.strides, strict=False))


def _index(value: Value) -> Value:
    return _INDEX(value) if isinstance(value, int) else value


def _suffix(kind: Value) -> str:
    return f"v{kind.count}f{8 * _size(kind.element)}.p0"
