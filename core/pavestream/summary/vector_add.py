"""`place` and the moments of `add_position` in vector instructions, for a run of short rows that go to one cell.

The compiler cannot vectorise a triangle of products by itself. Written out for each dimension, they take a
tenth of the instructions and stay in registers for the whole run.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pavestream.numerics.prefetch import emit_prefetch
from pavestream.numerics.vectors import arrays_of, pick, spread, vector_at
from pavestream.summary.cells import LOW, TINY

MAX_DIM = 16
AHEAD = 32  # places by which loading a point leads its use
_LANES = 8
_ROW = ir.VectorType(ir.DoubleType(), MAX_DIM)


@intrinsic  # type: ignore[untyped-decorator]
def add_short_rows(
    _context: Any, cell: Any, points: Any, weights: Any, order: Any, _start: Any, _stop: Any, _room: Any
) -> Any:
    """Add the rows order[start:stop] to a cell's sums and products, and return the place of the first that is not.

    It stops at a point outside the hull, and before the weights add up to more than `room`. One weight may stand for
    all. `order` goes on for AHEAD places after `stop`.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = arrays_of(context, builder, signature, arguments, 4)
        place, room = (cgutils.alloca_once_value(builder, arguments[i]) for i in (4, 6))
        done = builder.append_basic_block()
        switch = builder.switch(builder.extract_value(arrays[1].shape, 1), done)
        for dim in range(1, MAX_DIM + 1):
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(dim, builder.block)
            _emit_run(builder, dim, arrays, place, arguments[5], room)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(place)

    return types.intp(cell, points, weights, order, types.intp, types.intp, types.float64), emit


def _emit_run(builder: Any, dim: int, arrays: list[Any], place: Any, stop: Any, room: Any) -> None:
    cell, points, weights, order = arrays
    lows, highs = (_load(builder, cell.data, LOW + side, dim) for side in (0, dim))
    widths = [_at_least(builder, builder.fsub(high, low), TINY) for low, high in zip(lows, highs, strict=True)]
    # Lane MAX_DIM of (position, ones) is 1, which makes the sums the first of the products.
    pairs = [(j, MAX_DIM) for j in range(dim)] + [(j, k) for j in range(dim) for k in range(j + 1)]
    moments = [
        cgutils.alloca_once_value(builder, each) for each in _load(builder, cell.data, LOW + 2 * dim, len(pairs))
    ]
    weight_mask = builder.sext(builder.icmp_signed(">", weights.nitems, cgutils.intp_t(1)), cgutils.intp_t)
    end = builder.append_basic_block()

    with cgutils.for_range_slice(builder, builder.load(place), stop, cgutils.intp_t(1)) as (at, _):
        row, later = (
            builder.zext(builder.load(builder.gep(order.data, [builder.add(at, at.type(lead))])), at.type)
            for lead in (0, AHEAD)
        )
        point, later_point = (builder.gep(points.data, [builder.mul(i, i.type(dim))]) for i in (row, later))
        for offset in sorted({*range(0, dim, 8), dim - 1}):
            emit_prefetch(builder, later_point, cgutils.intp_t(offset))
        values = _load(builder, point, 0, dim)
        weight = builder.load(builder.gep(weights.data, [builder.and_(row, weight_mask)]))
        fits = builder.fcmp_ordered("<=", weight, builder.load(room))
        for value, low, high in zip(values, lows, highs, strict=True):
            lanes = builder.and_(builder.fcmp_ordered(">=", value, low), builder.fcmp_ordered("<=", value, high))
            bits = ir.IntType(value.type.count)
            fits = builder.and_(fits, builder.icmp_signed("==", builder.bitcast(lanes, bits), bits(-1)))
        add = builder.append_basic_block()
        builder.cbranch(fits, add, end).set_weights([99, 1])
        builder.position_at_end(add)

        parts = [builder.fdiv(builder.fsub(*each[:2]), each[2]) for each in zip(values, lows, widths, strict=True)]
        position, ones = _joined(builder, parts), _ROW([1.0] * MAX_DIM)
        weighted = _joined(builder, [builder.fmul(each, spread(builder, weight, each.type.count)) for each in parts])
        for (start, length), moment in zip(_pieces(len(pairs)), moments, strict=True):
            firsts, seconds = map(list, zip(*pairs[start : start + length], strict=True))
            added = builder.fmul(pick(builder, weighted, ones, firsts), pick(builder, position, ones, seconds))
            builder.store(builder.fadd(builder.load(moment), added), moment)
        builder.store(builder.fsub(builder.load(room), weight), room)
        builder.store(builder.add(at, at.type(1)), place)

    builder.branch(end)
    builder.position_at_end(end)
    for address, moment in zip(_addresses(builder, cell.data, LOW + 2 * dim, len(pairs)), moments, strict=True):
        builder.store(builder.load(moment), address, align=8)


def _pieces(count: int) -> Iterator[tuple[int, int]]:
    """Starts and lengths of the vectors that hold `count` values. LLVM loads other lengths one value at a time."""
    start = 0
    while start < count:
        length = min(_LANES, 2 ** ((count - start).bit_length() - 1))
        yield start, length
        start += length


def _addresses(builder: Any, data: Any, offset: int, count: int) -> list[Any]:
    return [vector_at(builder, data, offset + start, length) for start, length in _pieces(count)]


def _load(builder: Any, data: Any, offset: int, count: int) -> list[Any]:
    return [builder.load(address, align=8) for address in _addresses(builder, data, offset, count)]


def _at_least(builder: Any, vector: Any, least: float) -> Any:
    floor = vector.type([least] * vector.type.count)
    return builder.select(builder.fcmp_ordered(">", vector, floor), vector, floor)


def _joined(builder: Any, pieces: list[Any]) -> Any:
    """One vector of MAX_DIM lanes that begins with the pieces."""
    whole, start = _ROW(None), 0
    for piece in pieces:
        length = piece.type.count
        wide = pick(builder, piece, piece, [lane % length for lane in range(MAX_DIM)])
        lanes = [MAX_DIM + lane - start if start <= lane < start + length else lane for lane in range(MAX_DIM)]
        whole, start = pick(builder, whole, wide, lanes), start + length
    return whole
