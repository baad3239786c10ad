"""Copying the marked elements of an array a vector at a time, which no compiler finds by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pavestream.numerics.arrays import Bools, Singles
from pavestream.numerics.jit import kernel
from pavestream.numerics.vectors import arrays_of, call, vector_at

LANES = 16


@kernel
def compress(source: Singles, kept: Bools, target: Singles) -> None:
    """Copy source[kept] to the start of `target`, which needs room for LANES more. All three are contiguous."""
    count, whole = 0, len(kept) - len(kept) % LANES
    for start in range(0, whole, LANES):
        count += _compress_vector(source, kept, target, start, count)
    for i in range(whole, len(kept)):
        target[count] = source[i]
        count += kept[i]


def _typed(_: Any, source: Any, kept: Any, target: Any, _start: Any, _count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (source, kept, target), (start, count) = arrays_of(context, builder, signature, values, 3), values[3:]
        floats, marks = (builder.load(vector_at(builder, each.data, start, LANES), align=1) for each in (source, kept))
        mask = builder.icmp_unsigned("!=", marks, marks.type(None))
        name = f"experimental.vector.compress.v{LANES}f32"
        packed = call(builder, name, floats.type, floats, mask, floats.type(ir.Undefined))
        builder.store(packed, vector_at(builder, target.data, count, LANES), align=1)
        return builder.zext(builder.ctpop(builder.bitcast(mask, ir.IntType(LANES))), ir.IntType(64))

    return types.int64(source, kept, target, types.int64, types.int64), generate


_compress_vector: Any = intrinsic(_typed)
