"""A term: one cell's density, times its weight in the estimate.

The density is a product of one factor for each axis, given the earlier axes. In standard coordinates z, factor j
is the shape exp((slope_j + sum_k coupling_jk z_k) z_j - curvature_j z_j^2 / 2), normalised on its side of the
box. So a term integrates to its weight exactly, however the box truncates it.

A term is one row of float64: log scale, then FIELDS values for each axis, then the couplings k < j by rows,
then the variance that each axis's regression on the earlier ones leaves. Look-ups do not read those.
"""

import math

import numpy as np

from pavestream.numerics.arrays import Floats, index
from pavestream.numerics.jit import inline, vector_kernel
from pavestream.numerics.normaliser import bent, shape_integral

# z = (x - anchor) * scale - shift lies in [low, high]; width is |curvature|^-1/2.
FIELDS = 8
ANCHOR, SCALE, SHIFT, LOW, HIGH, SLOPE, CURVATURE, WIDTH = range(FIELDS)
_LONG = 16  # couplings, from which on their sum is worth vectorising


@inline
def term_size(dim: int) -> int:
    return 1 + FIELDS * dim + dim * (dim + 1) // 2


@inline
def field(axis: int, name: int) -> int:
    return index(1 + FIELDS * axis + name)


@inline
def coupling(dim: int, j: int, k: int) -> int:
    return index(1 + FIELDS * dim + j * (j - 1) // 2 + k)


@inline
def residual(dim: int, axis: int) -> int:
    return index(term_size(dim) - dim + axis)


@vector_kernel
def dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for k in range(len(one)):
        total += one[k] * other[k]
    return total


@inline
def slope_given(term: Floats, dim: int, j: int, z: Floats) -> float:
    """The slope of factor j, given the earlier axes."""
    slope = term[field(j, SLOPE)]
    if j >= _LONG:
        return float(slope + dot(z[:j], term[coupling(dim, j, 0) :]))
    for k in range(j):
        slope += term[coupling(dim, j, k)] * z[k]
    return float(slope)


@inline
def standardised(term: Floats, j: int, value: float) -> float:
    return float((value - term[field(j, ANCHOR)]) * term[field(j, SCALE)] - term[field(j, SHIFT)])


@inline
def log_mass(term: Floats, dim: int) -> float:
    total = term[0]
    for j in range(dim):
        total += math.log(term[field(j, WIDTH)]) - math.log(term[field(j, SCALE)])
    return float(total)


@inline
def finish_term(term: Floats, dim: int, log_mass: float) -> None:
    """Set the widths and the log scale, once the rest is in place."""
    term[0] = log_mass
    for j in range(dim):
        curvature = bent(term[field(j, CURVATURE)], term[field(j, LOW)], term[field(j, HIGH)])
        term[field(j, CURVATURE)], term[field(j, WIDTH)] = curvature, abs(curvature) ** -0.5
        term[0] += math.log(term[field(j, SCALE)]) - math.log(term[field(j, WIDTH)])


def fields_of(terms: Floats, dim: int) -> Floats:
    """A view of shape (FIELDS, terms, d)."""
    return terms[:, 1 : 1 + FIELDS * dim].reshape(len(terms), dim, FIELDS).transpose(2, 0, 1)


def sides_of(terms: Floats, dim: int) -> Floats:
    """The boxes in the data's units; shape (2, terms, d)."""
    fields = fields_of(terms, dim)
    with np.errstate(over="ignore"):
        return np.asarray(fields[ANCHOR] + (fields[LOW : HIGH + 1] + fields[SHIFT]) / fields[SCALE])


@inline
def term_density(term: Floats, point: Floats, z: Floats) -> tuple[float, float]:
    """Returns (level, height), where the density is height * exp(level). `z` is scratch of shape (d,)."""
    dim = len(z)
    total, areas = term[0], 1.0
    for j in range(dim):
        low, high, curvature = term[field(j, LOW)], term[field(j, HIGH)], term[field(j, CURVATURE)]
        at = z[j] = standardised(term, j, point[j])
        if not low <= at <= high:
            return -math.inf, 1.0
        slope = slope_given(term, dim, j, z)
        peak, area = shape_integral(slope, curvature, term[field(j, WIDTH)], low, high)
        total += at * (slope - curvature * at / 2) - peak
        areas *= area
        if not 1e-50 < areas < 1e50:
            total, areas = total - math.log(areas), 1.0
    return total, 1 / areas
