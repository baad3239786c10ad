"""The one-dimensional shape of a cell: exp(slope z - curvature z^2 / 2) on an interval.

With a given mean and variance this is the density of greatest entropy. It covers the Gaussian, the
exponential, the uniform and, with negative curvature, a valley.
"""

import math

import numpy as np

from pavestream.numerics.jit import inline, kernel, vector_kernel

_NODES, _NODE_WEIGHTS = (np.ascontiguousarray(a) for a in np.polynomial.legendre.leggauss(24))
_GAUSSIAN_BEYOND = 5.5  # standard deviations, past which a side no longer shows in the moments
_DEEPEST_VALLEY = 4.0  # nats from the sides to the middle
GAUSSIAN_LOG_LIKELIHOOD = -0.5 * math.log(2 * math.pi * math.e)


@inline
def falling_exp(x: float) -> float:
    """exp for x <= 0, good to 1e-9 absolutely, in a form that vectorises."""
    y = max(x, -60.0) / 64
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720 + y / 5040))))))
    for _ in range(6):
        y *= y
    return y


@vector_kernel
def _integrate(a: float, b: float) -> tuple[float, float, float, float, float]:
    """The log integral and the first four moments of exp(a t + b t^2) on [-1, 1]."""
    peak = -a * a / (4 * b) if abs(a) < -2 * b else abs(a) + b
    m0 = m1 = m2 = m3 = m4 = 0.0
    for i in range(len(_NODES)):
        t = _NODES[i]
        f = _NODE_WEIGHTS[i] * falling_exp(t * (a + b * t) - peak)
        m0 += f
        m1 += f * t
        m2 += f * t * t
        m3 += f * t * t * t
        m4 += f * t * t * t * t
    return peak + math.log(m0), m1 / m0, m2 / m0, m3 / m0, m4 / m0


@inline
def window(low: float, high: float) -> tuple[float, float]:
    """The part of [low, high] that holds a shape's mass, for mean 0 and variance 1."""
    near = min(-low, high)
    reach = 18 * near if near < 1 else 6.5 + 11.5 / near**3  # an exponential tail needs more room
    return max(low, -reach), min(high, reach)


@kernel
def fit_shape(low: float, high: float) -> tuple[float, float, float]:
    """The likeliest shape on [low, high] for points of mean 0 and variance 1; low < 0 < high.

    Returns its slope, its curvature and the points' mean log-likelihood.
    """
    if min(-low, high) > _GAUSSIAN_BEYOND:
        return 0.0, 1.0, GAUSSIAN_LOG_LIKELIHOOD
    start, stop = window(low, high)
    half, middle = (stop - start) / 2, (stop + start) / 2
    # A valley would rise again beyond the window, so it is allowed only where the window is everything.
    b_most = _DEEPEST_VALLEY if start == low and stop == high else 0.0
    mean = -middle / half
    square = mean * mean + 1 / (half * half)

    b = min(-0.5 * (half * half - 3) * max(0.0, 1 - 1 / min(-low, high) ** 2), 0.0)
    a = -2 * b * mean + mean * (3 - mean * mean) / (1 - mean * mean) * (1 + 2 * b / (half * half))
    best, a_step, b_step = -math.inf, 0.0, 0.0
    for _ in range(30):  # Newton's method on the log-likelihood, which is concave in (a, b)
        log_integral, m1, m2, m3, m4 = _integrate(a + a_step, b + b_step)
        likelihood = (a + a_step) * mean + (b + b_step) * square - log_integral
        if not likelihood >= best:
            a_step, b_step = a_step / 2, b_step / 2
            continue
        a, b, best = a + a_step, b + b_step, likelihood
        aa, ab, bb = m2 - m1 * m1, m3 - m1 * m2, m4 - m2 * m2
        a_pull, b_pull = mean - m1, square - m2
        b_step = min((aa * b_pull - ab * a_pull) / (aa * bb - ab * ab), b_most - b)
        a_step = (a_pull - ab * b_step) / aa
        gain = a_step * a_pull + b_step * b_pull
        if gain < 1e-6:
            a, b, best = a + a_step, b + b_step, best + gain / 2
            break
    curvature = -2 * b / (half * half)
    return a / half + curvature * middle, curvature, best - math.log(half)


@kernel
def shape_moments(slope: float, curvature: float, low: float, high: float) -> tuple[float, float, float]:
    """The log integral, mean and variance of a shape on a part of its window."""
    half, middle = (high - low) / 2, (high + low) / 2
    log_integral, m1, m2, _, _ = _integrate((slope - curvature * middle) * half, -curvature * half * half / 2)
    log_integral += middle * (slope - curvature * middle / 2) + math.log(half)
    return log_integral, middle + half * m1, half * half * (m2 - m1 * m1)
