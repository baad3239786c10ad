"""The baseline b: the density that an irrelevant axis is taken to follow."""

import math

from pavestream.numerics.jit import kernel

_ROOT_TWO = math.sqrt(2)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


@kernel
def uniform_moments(position: float, bandwidth: float) -> tuple[float, float]:
    """What a kernel at a position in [0, 1] sees of the uniform density on that interval.

    Returns the integral of exp(-u^2 / 2), and m_j, the mean of u^2 under it.
    """
    below, above = position / bandwidth, (1 - position) / bandwidth
    mass = _ROOT_TWO_PI / 2 * (math.erf(below / _ROOT_TWO) + math.erf(above / _ROOT_TWO))
    edges = below * math.exp(-below * below / 2) + above * math.exp(-above * above / 2)
    return bandwidth * mass, 1 - edges / mass
