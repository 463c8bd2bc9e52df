"""Three register-tiled matrix products, from which every pass over a design is made.

The big operand is given as *lines*: runs of numbers that are each contiguous but may lie anywhere.
They can be a matrix's rows, a subset of them, or the separate columns of a table, so nothing has
to be copied or packed first. The last axis of every `out` must be contiguous.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from oddsmith.kernels.compiling import generated
from oddsmith.kernels.vectors import VECTOR_REGISTERS, Emitter, Strided, Value

# The largest tile is 4 x 4 sums where there are 32 registers, else 3 x 4.
_SPAN = 4
_HEIGHTS = (4, 2, 1) if VECTOR_REGISTERS == 32 else (3, 2, 1)

MOST_ROWS = 256
COUNTING = np.arange(MOST_ROWS)


class Lines(NamedTuple):
    """Line `i` starts at the address `start + stride * places[i]`."""

    start: int
    stride: int
    places: NDArray[Any]
    like: NDArray[Any]  # an array of the lines' type
    ahead: int | None  # bytes from here to what the next call will read


class _Lines:
    def __init__(self, emit: Emitter, kind: Any, value: Value) -> None:
        self.emit = emit
        start, stride, places, like, ahead = (
            emit.builder.extract_value(value, field) for field in range(len(kind))
        )
        self.start, self.stride, self.ahead = start, stride, ahead
        self.places, self.like = Strided(emit, kind[2], places), Strided(emit, kind[3], like)
        self.fetches_ahead = kind[4] != types.none

    def address(self, line: Value, position: Value = 0) -> Value:
        emit, places = self.emit, self.places
        place = emit.scalar(emit.offset(places.start, (line, places.itemsize)), places.element)
        place = emit.builder.zext(place, self.stride.type)
        return emit.offset(self.start, (place, self.stride), (position, self.like.itemsize))

    def load(self, start: Value, position: Value, mask: Value) -> Value:
        address = self.emit.offset(start, (position, self.like.itemsize))
        return self.emit.load(address, self.like.element, mask)

    def prefetch(self, start: Value, position: Value) -> None:
        if self.fetches_ahead:
            self.emit.prefetch(
                self.emit.offset(start, (position, self.like.itemsize), (1, self.ahead))
            )


def _turn(emit: Emitter, a: Value, count: int) -> Value:
    """Tall tiles are short of load slots, so those over the same data take turns to prefetch."""
    return emit.builder.urem(emit.builder.udiv(a, a.type(_HEIGHTS[0])), a.type(count))


def _add_outer(
    emit: Emitter, sums: list[list[Value]], factors: list[Value], right: Iterator[Value]
) -> None:
    """Each of `right` is loaded only when its turn comes, so they share one register."""
    for j, values in enumerate(right):
        for row, factor in zip(sums, factors, strict=True):
            emit.multiply_add(row[j], factor, values)


def _product(generate: Callable[[Emitter, Strided, Strided, _Lines], None]) -> Any:
    """Turn a code generator into `product(out, left, lines, precision)`."""

    def declare(_: Any, out: Any, left: Any, lines: Any, precision: Any) -> Any:
        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            emit = Emitter(context, builder, precision.dtype)
            arrays = Strided(emit, out, values[0]), Strided(emit, left, values[1])
            generate(emit, *arrays, _Lines(emit, lines, values[2]))
            return context.get_dummy_value()

        return types.void(out, left, lines, precision), lower

    declare.__name__, declare.__doc__ = generate.__name__, generate.__doc__
    return generated(declare)


def _spans(emit: Emitter, length: Value, body: Callable[[Value, list[Value]], None]) -> None:
    """Cover a line with runs of vectors. `body` gets a run's start and each vector's mask."""
    builder = emit.builder
    done = emit.tiles(length, [_SPAN * emit.lanes], lambda start, _: body(start, [None] * _SPAN))
    for whole in range(_SPAN):
        rest = emit.offset(length, (done, -1), (whole, -emit.lanes))
        fits = builder.icmp_unsigned("<", emit.offset(rest, (1, -1)), rest.type(emit.lanes))
        with builder.if_then(fits):
            body(done, [None] * whole + [emit.first_lanes(rest)])


@_product
def add_dots(emit: Emitter, out: Strided, left: Strided, lines: _Lines) -> None:
    """out[a, b] += left[a, :] @ line[b]"""

    def tile(a: Value, height: int, b: Value, width: int) -> None:
        sums = [[emit.accumulator() for _ in range(width)] for _ in range(height)]
        starts = [lines.address(emit.offset(b, (1, j))) for j in range(width)]

        fetched = (
            starts
            if height < _HEIGHTS[0]
            else [lines.address(emit.offset(b, (1, _turn(emit, a, width))))]
        )

        def step(position: Value, mask: Value) -> None:
            for start in fetched:
                lines.prefetch(start, position)
            first = emit.offset(left.address(a), (position, left.itemsize))
            factors = [
                emit.load(emit.offset(first, (i, left.strides[0])), left.element, mask)
                for i in range(height)
            ]
            _add_outer(emit, sums, factors, (lines.load(x, position, mask) for x in starts))

        emit.along(left.shape[1], step)
        for i, row in enumerate(sums):
            totals = emit.totals([emit.builder.load(total) for total in row])
            emit.add_to(out.address(emit.offset(a, (1, i)), b), out.element, totals)

    def strip(b: Value, width: int) -> None:
        emit.tiles(out.shape[0], _HEIGHTS, lambda a, height: tile(a, height, b, width))

    emit.tiles(out.shape[1], (_SPAN, 1), strip)


@_product
def add_combinations(emit: Emitter, out: Strided, left: Strided, lines: _Lines) -> None:
    """out[a, :] += sum over s of left[a, s] * line[s]"""

    def tile(a: Value, height: int, start: Value, masks: list[Value]) -> None:
        sums = [[emit.accumulator() for _ in masks] for _ in range(height)]
        per_cache_line = max(1, 64 // (emit.lanes * lines.like.itemsize))
        fetched = (
            range(0, len(masks), per_cache_line)
            if height < _HEIGHTS[0]
            else [_turn(emit, a, len(masks))]
        )
        with emit.loop(0, left.shape[1]) as s:
            line = lines.address(s, start)
            for j in fetched:
                lines.prefetch(line, emit.offset(0, (j, emit.lanes)))
            factors = [
                emit.broadcast(left.address(emit.offset(a, (1, i)), s), left.element)
                for i in range(height)
            ]
            right = (lines.load(line, j * emit.lanes, mask) for j, mask in enumerate(masks))
            _add_outer(emit, sums, factors, right)
        for i, row in enumerate(sums):
            corner = out.address(emit.offset(a, (1, i)), start)
            for j, (total, mask) in enumerate(zip(row, masks, strict=True)):
                address = emit.offset(corner, (j * emit.lanes, out.itemsize))
                emit.add_to(address, out.element, emit.builder.load(total), mask)

    def strip(start: Value, masks: list[Value]) -> None:
        emit.tiles(out.shape[0], _HEIGHTS, lambda a, height: tile(a, height, start, masks))

    _spans(emit, out.shape[1], strip)


@_product
def add_multiples(emit: Emitter, values: Strided, factors: Strided, lines: _Lines) -> None:
    """line[s] += factors[s] * values"""

    def strip(start: Value, masks: list[Value]) -> None:
        positions = [emit.offset(start, (j, emit.lanes)) for j in range(len(masks))]
        vectors = [
            emit.load(values.address(position), values.element, mask)
            for position, mask in zip(positions, masks, strict=True)
        ]
        with emit.loop(0, factors.shape[0]) as s:
            factor = emit.broadcast(factors.address(s), factors.element)
            for position, vector, mask in zip(positions, vectors, masks, strict=True):
                product = emit.builder.fmul(factor, vector)
                emit.add_to(lines.address(s, position), lines.like.element, product, mask)

    _spans(emit, values.shape[0], strip)


@generated
def copy_centred(_: Any, out: Any, start: Any, like: Any, centre: Any, factor: Any) -> Any:
    """out = (the line at the address `start` - centre) * factor, worked out in float64."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = Emitter(context, builder, types.float64)
        target, source, middle = (Strided(emit, signature.args[i], values[i]) for i in (0, 2, 3))

        def step(position: Value, mask: Value) -> None:
            line = emit.load(
                emit.offset(values[1], (position, source.itemsize)), source.element, mask
            )
            centred = builder.fsub(line, emit.load(middle.address(position), middle.element, mask))
            scaled = builder.fmul(centred, emit.repeat(values[4]))
            emit.store(
                emit.offset(target.start, (position, target.itemsize)), target.element, scaled, mask
            )

        emit.along(target.shape[0], step)
        return context.get_dummy_value()

    return types.void(out, types.int64, like, centre, types.float64), lower


@generated
def address_of(_: Any, array: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.ptrtoint(data, context.get_value_type(types.int64))

    return types.int64(array), lower


@generated
def prefetch(_: Any, address: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        Emitter(context, builder, types.float64).prefetch(values[0])
        return context.get_dummy_value()

    return types.void(types.int64), lower


@generated
def pointer_to(_: Any, address: Any, like: Any) -> Any:
    """An address as a pointer, which kernels can index, to elements of `like`'s type."""
    pointer = types.CPointer(like.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(pointer))

    return pointer(address, like), lower
