"""A term on some of its axes, in another order.

The new term keeps each axis's shape and the correlations. It is the exact marginal if the term is a plain Gaussian,
or if no kept axis leans on one that is dropped or moved behind it. Otherwise it is close.
"""

import math

import numpy as np

from pavestream.estimate.terms import (
    CURVATURE,
    FIELDS,
    HIGH,
    LOW,
    SLOPE,
    coupling,
    field,
    finish_term,
    log_mass,
    residual,
    term_size,
)
from pavestream.numerics.arrays import Floats, Ints
from pavestream.numerics.jit import inline, kernel

_UNCUT = 5.5  # standard deviations; a side beyond them takes nothing from a Gaussian


def reordered(terms: Floats, dim: int, order: Ints) -> tuple[Floats, Floats]:
    """The terms on the axes `order`, and how rough each is: from 0 if exact, to 1."""
    out, roughness = np.empty((len(terms), term_size(len(order)))), np.empty(len(terms))
    _reorder_each(terms, order, out, roughness, np.empty((2 * dim, dim)))
    return out, roughness


@kernel
def _reorder_each(terms: Floats, order: Ints, out: Floats, roughness: Floats, work: Floats) -> None:
    for t in range(len(terms)):
        roughness[t] = reorder(terms[t], order, out[t], work)


@inline
def is_gaussian(term: Floats, dim: int) -> bool:
    plain = True
    for j in range(dim):
        plain &= term[field(j, SLOPE)] == 0 and min(-term[field(j, LOW)], term[field(j, HIGH)]) > _UNCUT
    return plain


@kernel
def reorder(term: Floats, order: Ints, out: Floats, work: Floats) -> float:
    """Write the new term to `out`, and return its roughness. `work` is scratch of shape (2 d, d).

    Each axis is a sum of independent noises. Gram-Schmidt on those sums gives the regressions in the new order.
    """
    dim, kept, roughness = work.shape[1], len(order), 0.0
    noises, inverse = work[:dim], work[dim:]
    for i, axis in enumerate(order):
        noise = noises[i]
        for j in range(dim):
            noise[j], inverse[i, j] = j == axis, j == i
        for j in range(axis, -1, -1):
            by, pull = term[coupling(dim, j, 0) :], noise[j] * term[residual(dim, j)]
            for k in range(j):
                noise[k] += pull * by[k]
            noise[j] *= math.sqrt(term[residual(dim, j)])
        for earlier in range(i):
            shared = 0.0
            for j in range(dim):
                shared += noise[j] * noises[earlier, j]
            for j in range(dim):
                noise[j] -= shared * noises[earlier, j]
                inverse[i, j] -= shared * inverse[earlier, j]
        variance = 1e-300
        for j in range(dim):
            variance += noise[j] ** 2
        for name in range(FIELDS):
            out[field(i, name)] = term[field(axis, name)]
        old = term[residual(dim, axis)]
        own = term[field(axis, CURVATURE)] - 1 / old + 1  # of the axis's shape, which rounding must not turn over
        out[field(i, CURVATURE)] = own + (1 / variance - 1 if own > 0.5 else max(1 / variance - 1, 0.0))
        out[residual(kept, i)] = variance
        for earlier in range(i):
            out[coupling(kept, i, earlier)] = -inverse[i, earlier] / variance
        for j in range(dim):
            noise[j] /= math.sqrt(variance)
            inverse[i, j] /= math.sqrt(variance)
        roughness = max(roughness, 1 - min(old / variance, variance / old))
    finish_term(out, kept, log_mass(term, dim))
    largest = total = (
        0.0  # of the axes' departures from a plain Gaussian; in the total, as far as the kept ones see them
    )
    for j in range(dim):
        departure = abs(term[field(j, SLOPE)]) + abs(term[field(j, CURVATURE)] - 1 / term[residual(dim, j)])
        seen = 0.0
        for i in range(kept):
            seen = max(seen, 1.0 if order[i] == j else abs(noises[i, j]))
        largest, total = max(largest, departure), total + seen * departure
    return roughness * min(2 * min(largest, total), 1.0)
