"""Where a paving may split, and which split comes first.

On an axis with two declared bounds, splits bisect those bounds. Any other axis has one fixed lattice for all
streams: cells of width 2^k start at 2^k (i + (-1)^k / 3). Each such cell is the union of two of the next finer
ones, and doubling any of them again and again covers the whole line, so no root box has to be known.

A box splits at the midpoint of its first widest side, in the axes' units. Splits that leave one half empty are
passed over, so a far outlier costs one level and not a thousand.
"""

import math

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import inline, kernel

# A frame is an array with a row for each axis, and these columns. STEP, ORIGIN and GAP are the axis's `Resolution`.
# The box from BULK_LOW to BULK_HIGH holds nearly all points. STRETCH is 1, but for a fit that averages over
# several lattices. LOWER and UPPER are the declared bounds.
LOG_UNIT, STEP, ORIGIN, GAP, BULK_LOW, BULK_HIGH, STRETCH, LOWER, UPPER = range(9)

FINEST = 1e-305  # values closer than this count as equal: the reciprocal of a width has to stay finite


@inline
def lattice(frame: Floats, axis: int) -> tuple[float, float, int]:
    """Returns (start, width, shift): planes are at start + width 2^k (i + shift (-1)^k / 3)."""
    width = frame[axis, UPPER] - frame[axis, LOWER]
    stretch = frame[axis, STRETCH]
    return (frame[axis, LOWER], width * stretch, 0) if width < math.inf else (0.0, stretch, 1)


@inline
def plane_below(value: float, level: int, width: float, shift: int) -> float:
    """The last plane at or below a value among cells of `width` = 2^level."""
    thirds = -shift if level % 2 else shift
    cell = float(np.floor(value / width - thirds / 3))
    return (3 * cell + thirds) * width / 3


@kernel
def coarsest_plane(frame: Floats, axis: int, low: float, high: float) -> tuple[float, float]:
    """The first plane to part low from high, and its rank: log2 of the width, in units, that it bisects.

    The rank is -inf where there is nothing to part.
    """
    step = frame[axis, STEP]
    if high - low <= max(step / 2, FINEST):
        return high, -math.inf
    start, scale, shift = lattice(frame, axis)
    bottom, top = (low - start) / scale, min((high - start) / scale, math.inf if shift else 1 - 2.0**-53)
    level = math.frexp(max((high - low) / scale, FINEST))[1] - 2
    width, plane = math.ldexp(1.0, level), low
    while True:
        found = plane_below(top, level, width, shift)
        if not found > bottom:
            break
        plane, level, width = start + scale * found, level + 1, width * 2
    if step > 0:  # run midway between two rounded values
        origin = frame[axis, ORIGIN]
        midway = origin + step * (np.ceil((plane - origin) / step) - 0.5)
        plane = midway if low < midway <= high else plane
    rank = level + (0.0 if shift else math.log2(scale)) - frame[axis, LOG_UNIT]
    if not low < plane <= high:  # the lattice is finer here than float64 can tell
        plane = max(low + (high - low) / 2, np.nextafter(low, high))
    return plane, rank - 1e-9 * axis  # among equals, the first axis


@kernel
def next_split(frame: Floats, low: Floats, high: Floats) -> tuple[int, float, float]:
    """The axis, plane and rank of the first split to part a hull; the rank is -inf if there is none."""
    best_axis, best_plane, best_rank = 0, 0.0, -math.inf
    for axis in range(len(low)):
        plane, rank = coarsest_plane(frame, axis, low[axis], high[axis])
        if rank > best_rank:
            best_axis, best_plane, best_rank = axis, plane, rank
    return best_axis, best_plane, best_rank
