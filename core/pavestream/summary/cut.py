"""Dividing a cell whose points are gone.

Mass, mean and variance of each half along the axis come from the cell's own shape. The other axes follow by
their linear regression on that axis.
"""

import math

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import kernel
from pavestream.numerics.shape import fit_shape, shape_moments, window
from pavestream.summary.cells import EPSILON, WEIGHT, covariance, hull, moments, move_sides, pair, spread
from pavestream.summary.lattice import STEP

LEFT, RIGHT, BOTH = range(3)


@kernel
def reshape(cell: Floats, axis: int, weight: float, shift: float, variance: float, work: Floats) -> None:
    """Give a cell a new weight, and move its mean and set its variance on one axis, in hull coordinates."""
    dim = work.shape[1]
    sums, products = moments(cell, dim)
    regression, mean, new_mean = work[0], work[1], work[2]
    old_variance = covariance(cell, dim, axis, axis)
    for j in range(dim):
        mean[j] = sums[j] / cell[WEIGHT]
        together = covariance(cell, dim, max(j, axis), min(j, axis))
        regression[j] = together / old_variance if old_variance > 1e-14 else 1.0 * (j == axis)
        new_mean[j] = min(max(mean[j] + regression[j] * shift, 0.0), 1.0)
    for j in range(dim):
        sums[j] = weight * new_mean[j]
        for k in range(j + 1):
            central = products[pair(j, k)] / cell[WEIGHT] - mean[j] * mean[k]
            central += regression[j] * regression[k] * (variance - old_variance)
            products[pair(j, k)] = weight * (central + new_mean[j] * new_mean[k])
    cell[WEIGHT] = weight


@kernel
def _trim(cell: Floats, axis: int, plane: float, step: float, side: int, work: Floats) -> None:
    """Draw the hull back to one side of the plane, and the moments with it where they would not fit."""
    dim = work.shape[1]
    low, high = hull(cell, dim)
    if side == LEFT:
        last = plane - max(step / 2, abs(plane) * EPSILON, 5e-324)
        move_sides(cell, dim, axis, low[axis], last if last > low[axis] + step / 2 else low[axis])
    else:
        first = plane + step / 2
        move_sides(cell, dim, axis, first if first < high[axis] - step / 2 else high[axis], high[axis])
    mean = moments(cell, dim)[0][axis] / cell[WEIGHT]
    inside = min(max(mean, 0.0), 1.0)
    if inside != mean or covariance(cell, dim, axis, axis) > inside * (1 - inside) + 1e-9:
        reshape(cell, axis, cell[WEIGHT], inside - mean, inside * (1 - inside), work)


@kernel
def cut(cell: Floats, right: Floats, frame: Floats, axis: int, plane: float, least: float, work: Floats) -> int:
    """Cut a cell at a plane. `work` is scratch of shape (3, d).

    Returns BOTH if `cell` has become the left half and `right` the other. Otherwise the cell stays whole,
    and its side is returned. That is also so when one half would weigh less than `least`.
    """
    dim, step = len(frame), frame[axis, STEP]
    low, high = hull(cell, dim)
    if not low[axis] < plane <= high[axis]:
        return LEFT if high[axis] < plane else RIGHT
    width = high[axis] - low[axis]
    mean, deviation = spread(cell, dim, axis, step)
    bottom, top = (-step / 2 - mean) / deviation, (width + step / 2 - mean) / deviation
    at = (plane - low[axis] - mean) / deviation
    start, stop = window(bottom, top)
    share = 1.0 if at > 0 else 0.0
    if start < at < stop and cell[WEIGHT] > 2 * least:
        slope, curvature, _ = fit_shape(bottom, top)
        halves = shape_moments(slope, curvature, start, at), shape_moments(slope, curvature, at, stop)
        share = 1 / (1 + math.exp(halves[1][0] - halves[0][0]))
        weights = share * cell[WEIGHT], (1 - share) * cell[WEIGHT]
        if min(weights) > least:
            for i in range(len(cell)):
                right[i] = cell[i]
            scale = deviation / width
            for i, half in enumerate((cell, right)):
                variance = max(halves[i][2] * scale**2 - (step / width) ** 2 / 12, 0.0)
                reshape(half, axis, weights[i], halves[i][1] * scale, variance, work)
                _trim(half, axis, plane, step, LEFT + i, work)
            return BOTH
    side = LEFT if share > 0.5 else RIGHT
    _trim(cell, axis, plane, step, side, work)
    return side
