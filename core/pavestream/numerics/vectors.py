"""Pieces of LLVM code for the few kernels that are written in vector instructions."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils


def arrays_of(context: Any, builder: Any, signature: Any, values: Any, count: int) -> list[Any]:
    """The first arguments of an intrinsic, which are arrays."""
    return [context.make_array(signature.args[i])(context, builder, values[i]) for i in range(count)]


def vector_at(builder: Any, data: Any, offset: Any, lanes: int) -> Any:
    """The address of so many elements, from an offset on."""
    address = builder.gep(data, [cgutils.intp_t(offset) if isinstance(offset, int) else offset])
    return builder.bitcast(address, ir.VectorType(data.type.pointee, lanes).as_pointer())


def pick(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    """Some lanes of two vectors, which are numbered through both."""
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(lanes))(lanes))


def spread(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, cgutils.int32_t(0))
    return pick(builder, single, single, [0] * lanes)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)
