"""Sums of products of long rows, in tiles that stay in vector registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import kernel
from pavestream.numerics.vectors import arrays_of, call, spread, vector_at

TILE = 8
_VECTOR = ir.VectorType(ir.DoubleType(), TILE)


@kernel
def add_lower_products(left: Floats, right: Floats, dim: int, triangle: Floats) -> None:
    """Add the lower triangle of (left.T @ right)[:dim, :dim] to one that is packed by rows.

    Both have one shape, and a width that is a multiple of TILE.
    """
    for top in range(0, dim, TILE):
        for side in range(0, top + 1, TILE):
            _add_tile(left, right, triangle, top, side, dim)


def _typed(_: Any, left: Any, right: Any, triangle: Any, _top: Any, _side: Any, _dim: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, right, triangle = arrays_of(context, builder, signature, values, 3)
        (top, side, dim), (count, width), number = values[3:], cgutils.unpack_tuple(builder, left.shape), cgutils.intp_t
        sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in range(TILE)]
        with cgutils.for_range(builder, count) as loop:
            start = builder.mul(loop.index, width)
            others = builder.load(vector_at(builder, right.data, builder.add(start, side), TILE), align=8)
            factors = builder.gep(left.data, [builder.add(start, top)])
            for j, total in enumerate(sums):
                factor = spread(builder, builder.load(builder.gep(factors, [number(j)])), TILE)
                builder.store(builder.fadd(builder.load(total), builder.fmul(factor, others)), total)

        stores = []  # after all loads, as the vectors of short rows overlap
        for j, total in enumerate(sums):
            row = builder.add(top, number(j))
            last = builder.select(builder.icmp_signed("<", row, dim), builder.sub(row, side), number(-1))
            mask = builder.icmp_signed(
                "<=", ir.VectorType(number, TILE)(list(range(TILE))), spread(builder, last, TILE)
            )
            before = builder.lshr(builder.mul(row, builder.add(row, number(1))), number(1))
            address = vector_at(builder, triangle.data, builder.add(before, side), TILE)
            old = call(builder, f"masked.load.v{TILE}f64.p0", _VECTOR, address, cgutils.int32_t(8), mask, _VECTOR(None))
            stores.append((builder.fadd(old, builder.load(total)), address, cgutils.int32_t(8), mask))
        for arguments in stores:
            call(builder, f"masked.store.v{TILE}f64.p0", ir.VoidType(), *arguments)

    return types.void(left, right, triangle, types.intp, types.intp, types.intp), generate


_add_tile: Any = intrinsic(_typed)
