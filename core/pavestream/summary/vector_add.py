"""`place` and the moments of `add_position` in vector instructions, for short rows.

The compiler cannot vectorise a triangle of products by itself. Written out for each dimension, they take a
quarter of the instructions, and this is where ingest spends most of its time.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pavestream.summary.cells import LOW, TINY

MAX_DIM = 16
_LANES = 4


@intrinsic  # type: ignore[untyped-decorator]
def add_moments_if_inside(_context: Any, cell: Any, point: Any, weight: Any) -> Any:
    """If a point of at most MAX_DIM values lies in a cell's hull, add it to the sums and products and say so."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell, point = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(2))
        added = cgutils.alloca_once_value(builder, cgutils.false_bit)
        done = builder.append_basic_block()
        switch = builder.switch(point.nitems, done)
        for dim in range(1, MAX_DIM + 1):
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(dim, builder.block)
            builder.store(_emit_add(builder, cell.data, point.data, arguments[2], dim), added)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(added)

    return types.boolean(cell, point, types.float64), emit


def _emit_add(builder: Any, cell: Any, point: Any, weight: Any, dim: int) -> Any:
    def address(base: Any, start: int, length: int) -> Any:
        vector = ir.VectorType(ir.DoubleType(), length)
        return builder.bitcast(builder.gep(base, [cgutils.intp_t(start)]), vector.as_pointer())

    def load(base: Any, start: int, length: int) -> Any:
        return builder.load(address(base, start, length), align=8)

    def pick(first: Any, second: Any, lanes: list[int]) -> Any:
        return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(lanes))(lanes))

    values, low, high = load(point, 0, dim), load(cell, LOW, dim), load(cell, LOW + dim, dim)
    tiny, ones = values.type([TINY] * dim), values.type([1.0] * dim)
    lanes_inside = builder.and_(builder.fcmp_ordered(">=", values, low), builder.fcmp_ordered("<=", values, high))
    inside = builder.icmp_signed("==", builder.bitcast(lanes_inside, ir.IntType(dim)), ir.IntType(dim)(-1))
    with builder.if_then(inside, likely=True):
        width = builder.fsub(high, low)
        width = builder.select(builder.fcmp_ordered(">", width, tiny), width, tiny)
        position = builder.fdiv(builder.fsub(values, low), width)
        weights = pick(builder.insert_element(ones, weight, cgutils.int32_t(0)), ones, [0] * dim)
        weighted = builder.fmul(position, weights)
        # Lane `dim` of (position, ones) is 1, which makes the sums the first of the products.
        pairs = [(j, dim) for j in range(dim)] + [(j, k) for j in range(dim) for k in range(j + 1)]
        for start in range(0, len(pairs), _LANES):
            rows, columns = map(list, zip(*pairs[start : start + _LANES], strict=True))
            added = builder.fmul(pick(weighted, ones, rows), pick(position, ones, columns))
            at = address(cell, LOW + 2 * dim + start, len(rows))
            builder.store(builder.fadd(builder.load(at, align=8), added), at, align=8)
    return inside
