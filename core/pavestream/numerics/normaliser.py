"""The integral of exp(slope z - curvature z^2 / 2) over an interval, in closed form.

The tail beyond a side is the height there times Mills' ratio, or times Dawson's integral in a valley. Both
are read from cubic tables, which are several times quicker than the special functions.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import inline
from pavestream.numerics.shape import falling_exp

_PIECES = 256
_NEGLIGIBLE = -20.0  # log height of a side whose tail no longer counts
_WHOLE = math.sqrt(-2 * _NEGLIGIBLE)  # standard deviations from the mode to such a side
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


def cubic_table(function: Callable[[Floats], Floats]) -> Floats:
    """Coefficients of a smooth function on [0, 1], for `from_table`; shape (..., pieces + 1, 4)."""
    within = (1 - np.cos(np.pi * (np.arange(4) + 0.5) / 4)) / 2
    values = function((np.arange(_PIECES + 1)[:, None] + within) / _PIECES)
    return np.ascontiguousarray(values @ np.linalg.inv(np.vander(within, increasing=True)).T)


@inline
def from_table(table: Floats, s: float) -> float:
    piece = np.uint32(s * _PIECES)
    u = s * _PIECES - piece
    return float(table[piece, 0] + u * (table[piece, 1] + u * (table[piece, 2] + u * table[piece, 3])))


def _ratios(s: Floats) -> Floats:
    """Both ratios at t, over s = 2 / (2 + t)."""
    t = (2 / s - 2) / math.sqrt(2)
    return np.stack([math.sqrt(math.pi / 2) * special.erfcx(t) / s, math.sqrt(2) * special.dawsn(t) / s])


_TABLES = cubic_table(_ratios)


@inline
def _tail_ratio(valley: bool, t: float) -> float:
    """Mills' ratio or Dawson's integral at |t|, with the sign of t."""
    s = 2 / (2 + abs(t))
    return math.copysign(s * from_table(_TABLES[np.uint32(valley)], s), t)


@inline
def bent(curvature: float, low: float, high: float) -> float:
    """The curvature, kept far enough from zero for `shape_integral` to hold its digits."""
    least = 1e-4 / (high - low) ** 2
    return curvature if abs(curvature) > least else least


@inline
def shape_integral(slope: float, curvature: float, width: float, low: float, high: float) -> tuple[float, float]:
    """Returns (peak, area), where the integral is exp(peak) * width * area and width is |curvature|^-1/2."""
    fall_low, fall_high = (curvature * low - slope) * width, (curvature * high - slope) * width
    if min(-fall_low, fall_high) > _WHOLE:
        return 0.5 * (slope * width) ** 2, _ROOT_TWO_PI
    at_low, at_high = low * (slope - curvature * low / 2), high * (slope - curvature * high / 2)
    # Mirror the shape so that its higher side comes first; both falls are then measured away from that side.
    mirrored = at_high > at_low
    near, far = (at_high, at_low) if mirrored else (at_low, at_high)
    fall_near, fall_far = (-fall_high, -fall_low) if mirrored else (fall_low, fall_high)
    valley = curvature < 0
    if fall_near < 0 and not valley:
        peak, area = 0.5 * (slope * width) ** 2, _ROOT_TWO_PI
        if near - peak > _NEGLIGIBLE:
            area += falling_exp(near - peak) * _tail_ratio(valley, fall_near)
    else:
        peak, area = near, _tail_ratio(valley, abs(fall_near))
    if far - peak > _NEGLIGIBLE:
        area -= falling_exp(far - peak) * _tail_ratio(valley, fall_far)
    return peak, area
