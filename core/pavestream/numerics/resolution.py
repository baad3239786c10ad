"""How finely a column was recorded."""

from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Floats

_GRID_TOLERANCE = 0.02  # of a step: allows for values that were once stored as float32
_GRID_SHARE = 0.9  # of the gaps between values that must be whole steps


class Resolution(NamedTuple):
    step: float  # of the grid that the values were rounded to; 0 if there is none
    origin: float  # a value on that grid
    gap: float  # the typical distance between neighbouring distinct values; 0 for a constant column


def resolution(ordered: Floats) -> Resolution:
    """Read the resolution off a column's values, given in ascending order.

    Rounding is reported only where values repeat: without ties it is too fine to matter.
    """
    origin = float(ordered[len(ordered) // 2])
    gaps = np.diff(ordered)
    # Arithmetic on rounded values leaves twins that differ in their last bits, such as 0.3 and 0.1 + 0.2.
    twins = gaps <= 1e-15 * np.abs(ordered[1:])
    distinct = gaps[~twins] if not twins.all() else gaps[gaps > 0]
    if len(distinct) == 0:
        return Resolution(0.0, origin, 0.0)
    distinct.sort()
    gap = float(distinct[(len(distinct) - 1) // 2])
    if len(distinct) == len(gaps):
        return Resolution(0.0, origin, gap)
    smallest = distinct[len(distinct) // 20]
    with np.errstate(over="ignore"):
        multiples = distinct / smallest
    near = multiples[multiples < 8.5]  # the error of `smallest` adds up over longer gaps
    whole = np.rint(near)
    on_grid = (np.abs(near - whole) < _GRID_TOLERANCE * whole) & (whole > 0)
    if on_grid.mean() < _GRID_SHARE:
        return Resolution(0.0, origin, gap)
    step = float(smallest * near[on_grid].sum() / whole[on_grid].sum())
    return Resolution(step, origin, step)
