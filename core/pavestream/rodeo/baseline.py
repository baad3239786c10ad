"""The baseline b: the density that an irrelevant axis is taken to follow."""

import math
from typing import NamedTuple

from pavestream.numerics.jit import allocating_kernel

_ROOT_TWO = math.sqrt(2)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


class Moments(NamedTuple):
    """What the kernel exp(-u^2 / 2), u = (X - x) / h, would see if an axis followed its baseline."""

    integral: float  # c_j / b_j
    mean: float  # of u
    mean_square: float  # of u: m_j


@allocating_kernel
def uniform_moments(position: float, bandwidth: float) -> Moments:
    """For the uniform baseline on [0, 1], at a position within it."""
    below, above = position / bandwidth, (1 - position) / bandwidth
    at_low, at_high = math.exp(-below * below / 2), math.exp(-above * above / 2)
    mass = _ROOT_TWO_PI / 2 * (math.erf(below / _ROOT_TWO) + math.erf(above / _ROOT_TWO))
    return Moments(bandwidth * mass, (at_low - at_high) / mass, 1 - (below * at_low + above * at_high) / mass)
