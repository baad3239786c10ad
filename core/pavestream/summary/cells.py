"""A cell: the cached weight, mean and covariance of the points in one box of a paving.

A cell is one row of float64:

    weight, grain, low[d], high[d], sums[d], products[d (d + 1) / 2]

`low` and `high` are the hull of its points. `sums` and `products` (the lower triangle, by rows) are weighted
moments in coordinates that map the hull to the unit cube, so no offset or scale of the data costs precision or
overflows. `grain` is sum(w^2) / sum(w), which makes weight / grain the effective number of points.
"""

import math

import numpy as np

from pavestream.numerics.arrays import Floats, Ints, index
from pavestream.numerics.jit import inline, kernel

WEIGHT, GRAIN, LOW = 0, 1, 2
MOST_REPEATS = 2.0**53
EPSILON = 2.3e-16  # a share of a value that is at least the distance to the next float
TINY = 5e-308  # stands in for the width of a hull that has none


@inline
def cell_size(dim: int) -> int:
    return LOW + 3 * dim + dim * (dim + 1) // 2


@inline
def hull(cell: Floats, dim: int) -> tuple[Floats, Floats]:
    return cell[LOW : LOW + dim], cell[LOW + dim : LOW + 2 * dim]


@inline
def moments(cell: Floats, dim: int) -> tuple[Floats, Floats]:
    """The sums and the products."""
    return cell[LOW + 2 * dim : LOW + 3 * dim], cell[LOW + 3 * dim :]


@inline
def pair(j: int, k: int) -> int:
    """Where the product of axes j >= k stands."""
    return index(j * (j + 1) // 2 + k)


@inline
def add_weight(cell: Floats, weight: float, grain: float) -> None:
    cell[WEIGHT] += weight
    if grain != cell[GRAIN]:
        cell[GRAIN] += (grain - cell[GRAIN]) * (weight / cell[WEIGHT])


@inline
def grain_of(weight: float) -> float:
    """A whole weight is so many points. Any other weight is one point."""
    return 1.0 if weight == 1 or (weight < MOST_REPEATS and weight == int(weight)) else weight


@inline
def place(cell: Floats, point: Floats, dim: int, position: Floats) -> bool:
    """Write a point's hull coordinates to `position`, and say whether it lies in the hull."""
    low, high = hull(cell, dim)
    inside = True
    for j in range(dim):
        inside &= (point[j] >= low[j]) & (point[j] <= high[j])
        position[j] = (point[j] - low[j]) / max(high[j] - low[j], TINY)
    return inside


@inline
def add_position(cell: Floats, position: Floats, weight: float, dim: int) -> None:
    add_weight(cell, weight, grain_of(weight))
    sums, products = moments(cell, dim)
    for j in range(dim):
        weighted = weight * position[j]
        sums[j] += weighted
        for k in range(j + 1):
            products[pair(j, k)] += weighted * position[k]


@kernel
def add_cell(cell: Floats, other: Floats, work: Floats) -> None:
    """Pool `other` into a cell whose hull contains it. `work` is scratch of shape (3, d)."""
    dim = work.shape[1]
    (low, high), (other_low, other_high) = hull(cell, dim), hull(other, dim)
    (sums, products), (other_sums, other_products) = moments(cell, dim), moments(other, dim)
    offset, scale, moved = work[0], work[1], work[2]
    for j in range(dim):
        width = max(high[j] - low[j], TINY)
        offset[j], scale[j] = (other_low[j] - low[j]) / width, (other_high[j] - other_low[j]) / width
        moved[j] = scale[j] * other_sums[j]
        total = moved[j] + offset[j] * other[WEIGHT]
        sums[j] += total
        for k in range(j + 1):
            scaled = scale[j] * scale[k] * other_products[pair(j, k)]
            products[pair(j, k)] += scaled + offset[j] * moved[k] + total * offset[k]
    add_weight(cell, other[WEIGHT], other[GRAIN])


@kernel
def move_sides(cell: Floats, dim: int, axis: int, new_low: float, new_high: float) -> None:
    """Change the hull on one axis; the moments keep their meaning. Costs O(d)."""
    (low, high), (sums, products) = hull(cell, dim), moments(cell, dim)
    offset = scale = 0.0
    if new_high > new_low:
        offset = (low[axis] - new_low) / (new_high - new_low)
        scale = (high[axis] - low[axis]) / (new_high - new_low)
    moved = scale * sums[axis]
    total = moved + offset * cell[WEIGHT]
    for k in range(dim):
        at = pair(max(axis, k), min(axis, k))
        if k == axis:
            products[at] = scale * scale * products[at] + offset * (moved + total)
        else:
            products[at] = scale * products[at] + offset * sums[k]
    sums[axis], low[axis], high[axis] = total, new_low, new_high


def select_axes(cells: Floats, dim: int, axes: Ints) -> Floats:
    """The same cells (n, size) as seen on some of their axes, in the order given."""
    j, k = (axes[side] for side in np.tril_indices(len(axes)))
    products = np.maximum(j, k) * (np.maximum(j, k) + 1) // 2 + np.minimum(j, k)
    fields = [np.array([WEIGHT, GRAIN]), *(LOW + part * dim + axes for part in range(3)), LOW + 3 * dim + products]
    return cells.take(np.concatenate(fields), axis=1)


@inline
def covariance(cell: Floats, dim: int, j: int, k: int) -> float:
    """Of axes j >= k, in hull coordinates."""
    sums, products = moments(cell, dim)
    return float((products[pair(j, k)] - sums[j] / cell[WEIGHT] * sums[k]) / cell[WEIGHT])


@inline
def spread(cell: Floats, dim: int, axis: int, step: float) -> tuple[float, float]:
    """The mean's distance above `low`, and the standard deviation, of one axis in data units.

    Values rounded to `step` count as spread evenly over it.
    """
    (low, high), (sums, _) = hull(cell, dim), moments(cell, dim)
    width = high[axis] - low[axis]
    mean = min(max(sums[axis] / cell[WEIGHT], 1e-12), 1 - 1e-12)
    variance = min(max(covariance(cell, dim, axis, axis), 1e-14), mean * (1 - mean))
    deviation = width * math.sqrt(variance)
    return width * mean, math.hypot(deviation, step / math.sqrt(12)) if step > 0 else deviation
