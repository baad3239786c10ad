"""The sample as the kernel at one query sees it: the rows that count, and their weights W_i."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pavestream.numerics.arrays import Floats
from pavestream.numerics.fastexp import fast_exp
from pavestream.numerics.jit import kernel, vector_kernel

Singles = NDArray[np.float32]
BLOCK = 1024  # rows whose intermediate values stay in the first-level cache

# Rows under exp(-12) of the heaviest are left out. All of a full sample's weigh less than half of that one.
_CUTOFF = np.float32(12)


class Rows(NamedTuple):
    """The first `size` rows of a sample in the unit cube."""

    columns: Singles  # (d, at least size)
    costs: Singles  # (at least size,) minus the log of each row's own weight; not negative
    size: int


class Neighbourhood(NamedTuple):
    rows: Rows
    weights: Singles  # (rows.size,) W_i times the row's own weight, scaled so that the largest is 1
    log_scale: float  # of the factor that was divided out; plain weights underflow in many dimensions


@kernel
def neighbourhood(rows: Rows, position: Floats, bandwidths: Floats) -> Neighbourhood:
    """Weigh rows by the kernel prod_j exp(-u_j^2 / 2), and drop negligible ones once they are most.

    An infinite bandwidth leaves its axis out.
    """
    weights = _costs(rows, position, bandwidths)
    least, near = _costs_to_weights(weights)
    if 2 * near > rows.size:
        return Neighbourhood(rows, weights, -float(least))

    kept = np.empty(near + 1, dtype=np.uint32)
    count = 0
    for i in range(rows.size):  # without a branch, which would be mispredicted
        kept[count] = i
        count += weights[i] > 0
    narrowed = Rows(np.empty((len(position), near), dtype=np.float32), np.empty(near, dtype=np.float32), near)
    near_weights = np.empty(near, dtype=np.float32)
    for j in range(len(position)):
        _gather(rows.columns[j], kept, narrowed.columns[j])
    _gather(rows.costs, kept, narrowed.costs)
    _gather(weights, kept, near_weights)
    return Neighbourhood(narrowed, near_weights, -float(least))


@kernel
def _costs(rows: Rows, position: Floats, bandwidths: Floats) -> Singles:
    """Minus the log of each row's weight under the kernel."""
    costs = np.empty(rows.size, dtype=np.float32)
    for start in range(0, rows.size, BLOCK):
        block, own = costs[start : start + BLOCK], rows.costs[start:]
        for i in range(len(block)):
            block[i] = own[i]
        for j in range(len(position)):
            if bandwidths[j] < np.inf:
                column = rows.columns[j][start:]
                centre, factor = np.float32(position[j]), np.float32(0.5 / (bandwidths[j] * bandwidths[j]))
                for i in range(len(block)):
                    offset = column[i] - centre
                    block[i] += factor * offset * offset
    return costs


@vector_kernel
def _costs_to_weights(values: Singles) -> tuple[np.float32, int]:
    """Replace each cost c by exp(least - c), or 0 past the cutoff. Returns the least and how many stay."""
    # Floats that are not negative sort like their bits, and a minimum of integers vectorises.
    least_bits = np.float32(np.inf).view(np.int32)
    for i in range(len(values)):
        least_bits = min(least_bits, np.float32(values[i]).view(np.int32))
    least = np.int32(least_bits).view(np.float32)
    near = np.float32(0)
    for i in range(len(values)):
        excess = values[i] - least
        weight = fast_exp(-excess)
        values[i] = weight if excess < _CUTOFF else np.float32(0)
        near += np.float32(1) if excess < _CUTOFF else np.float32(0)
    return least, int(near)


@kernel
def _gather(source: Singles, indices: NDArray[np.uint32], target: Singles) -> None:
    for i in range(len(target)):
        target[i] = source[indices[i]]
