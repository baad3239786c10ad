"""Array types, named once."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# Casts for use in kernels. An unsigned index spares the test for counting from the end.
int64 = cast(Callable[[Any], int], np.int64)
index = cast(Callable[[Any], int], np.uint32)

_Scalar = TypeVar("_Scalar", bound=np.generic)


def frozen(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    """A read-only view.

    Numba compiles a kernel once for writable and once for read-only arrays. Users bring both kinds, so
    their arrays always reach kernels through this view.
    """
    view = array.view()
    view.setflags(write=False)
    return view


def compact(values: Floats) -> Floats:
    """Contiguous values, or the one value of a broadcast array."""
    return values if values.strides[0] else values[:1]


def sum_by(groups: NDArray[Any], values: Floats, least: int = 0) -> Floats:
    """The sum of the values in each group, for at least so many groups."""
    return np.asarray(np.bincount(groups, values, least), np.float64)


def within(points: Floats, bounds: Floats) -> Bools:
    """Which points (n, d) lie in the closed box `bounds` (d, 2)."""
    return np.asarray(((points >= bounds[:, 0]) & (points <= bounds[:, 1])).all(axis=1))
