"""Fitting one cell: the truncated Gaussian that has its cached moments, and how well that should predict.

Each axis gets the shape with its mean and variance, and the axes are joined as
N(x; mean, covariance) * prod_j shape_j(x_j) / N(x_j; mean_j, variance_j), one axis at a time (see `terms`).
"""

import math

import numpy as np

from pavestream.estimate import terms
from pavestream.estimate.terms import coupling, dot, field
from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import inline, kernel
from pavestream.numerics.shape import GAUSSIAN_LOG_LIKELIHOOD, fit_shape, shape_moments, window
from pavestream.summary.cells import EPSILON, GRAIN, WEIGHT, covariance, hull, spread
from pavestream.summary.lattice import FINEST, GAP, STEP

# A box is an array of shape (3, d): its sides, and the deviation of the last cell that was fitted in it.
BOTTOM, TOP, DEVIATION = range(3)

_FEWEST = 2.5  # effective points for a cell to have a spread of its own
FEWEST_IN_ATOM = 8  # effective points that share a value which rounding does not explain
_EMPTY_MARGIN = 4.0  # points expected beyond the hull, where there are none, before a side is drawn in
_REACH = 100.0  # standard deviations at which an open side is closed
_CAUTION = 1.25  # nats charged for each fitted parameter


@kernel
def fit_cell(cell: Floats, frame: Floats, box: Floats, term: Floats, work: Floats) -> tuple[float, float]:
    """Fit `term` to a cell, with weight 1, but for the couplings: those are left to `couple`, as scores need none.

    Returns the log-likelihood expected of a fresh point, and by how much the cell's own points exceed that.

    `box` comes in as the space that the cell may fill, and leaves with its empty margins cut off.
    `work` is from `scratch`.
    """
    dim = len(frame)
    size = max(cell[WEIGHT] / cell[GRAIN], 1.0)
    score = optimism = 0.0
    for axis in range(dim):
        likelihood, cost = _fit_axis(cell, frame, axis, size, box, term)
        score += GAUSSIAN_LOG_LIKELIHOOD + math.log(term[field(axis, terms.SCALE)]) - cost / size
        optimism += cost / size
        term[field(axis, terms.WIDTH)] = likelihood - GAUSSIAN_LOG_LIKELIHOOD  # until the axes are joined
    gain, used = _join_axes(cell, frame, size, term, work)
    terms.finish_term(term, dim, 0.0)
    return score + gain, optimism + used


@kernel
def _fit_axis(cell: Floats, frame: Floats, axis: int, size: float, box: Floats, term: Floats) -> tuple[float, float]:
    lows, highs = hull(cell, len(frame))
    low, high, bottom, top = lows[axis], highs[axis], box[BOTTOM, axis], box[TOP, axis]
    step = frame[axis, STEP]
    mean, deviation = spread(cell, len(frame), axis, step)
    tied = high - low <= max(step / 2, FINEST)
    few = size < (FEWEST_IN_ATOM if tied and step == 0 else _FEWEST)
    if few:
        deviation = math.hypot(deviation, min(box[DEVIATION, axis], (top - bottom) / math.sqrt(12)))
        cost = _CAUTION
    elif tied:  # an atom fills the resolution of its column evenly
        reach = max(frame[axis, GAP] / 2, abs(low) * EPSILON)
        bottom, top = max(bottom, low - reach), min(top, high + reach)
        mean, deviation = ((bottom - low) + (top - low)) / 2, (top - bottom) / math.sqrt(12)
        cost = _CAUTION
    else:
        deviation *= math.sqrt(1 + 1 / size)
        cost = 2 * _CAUTION * size / (size - 2)
    scale = 1 / max(deviation, 1e-307)
    # A mean at the very side of its box would make the shape a spike, which few or rounded points cannot show.
    margin = max((1.0 if few else 1 / size + 1e-6) / scale, step / 4)
    margin = min(margin, (top - bottom) / 2)
    shift = min(max(mean, bottom - low + margin), top - low - margin) * scale
    start, stop = max((bottom - low) * scale - shift, -_REACH), min((top - low) * scale - shift, _REACH)
    slope, curvature, likelihood = fit_shape(start, stop)

    # Where the shape expects several points beyond the last one seen, the data have an edge there.
    first, last = -step / 2 * scale - shift, (high - low + step / 2) * scale - shift
    room = 0.0 if step > 0 else 3.5 / size  # about the distance between neighbouring points
    lower = upper = not (few or tied)
    for _ in range(2):
        inner_start, inner_stop = window(start, stop)
        below = size * _mass(slope, curvature, likelihood, inner_start, first - room, size) if lower else 0.0
        above = size * _mass(slope, curvature, likelihood, last + room, inner_stop, size) if upper else 0.0
        if max(below, above) < _EMPTY_MARGIN:
            break
        if below > above:
            bottom, lower = low - max(step / 2 + room / scale, abs(low) * EPSILON), False
            start = min((bottom - low) * scale - shift, -1e-6)
        else:
            top, upper = high + max(step / 2 + room / scale, abs(high) * EPSILON), False
            stop = max((top - low) * scale - shift, 1e-6)
        slope, curvature, likelihood = fit_shape(start, stop)
        cost += _CAUTION

    box[BOTTOM, axis], box[TOP, axis], box[DEVIATION, axis] = bottom, top, 1 / scale
    for name, value in enumerate((low, scale, shift, start, stop, slope, curvature)):
        term[field(axis, name)] = value
    return likelihood, cost


@inline
def _mass(slope: float, curvature: float, likelihood: float, start: float, stop: float, size: float) -> float:
    """Of a fitted shape between start and stop; 0 where that is plainly too little to tell an edge."""
    if (stop - start) * size < _EMPTY_MARGIN:
        return 0.0
    return math.exp(shape_moments(slope, curvature, start, stop)[0] + likelihood + curvature / 2)


@kernel
def _join_axes(cell: Floats, frame: Floats, size: float, term: Floats, work: Floats) -> tuple[float, float]:
    """Regress each axis on the earlier ones, and return the gain over independent Gaussians, and its optimism.

    Each regression is shrunk by the share of its fit that is noise (James and Stein), so axes that are
    independent in this cell cost next to nothing.
    """
    dim = len(frame)
    low, high = hull(cell, dim)
    factor, standard, trusts = work[:dim], work[2 * dim], work[2 * dim + 1]
    ridge = dim / (size + dim) * math.exp(-size / (4 * dim))  # matters only with few points for each axis
    for j in range(dim):
        standard[j] = (high[j] - low[j]) * term[field(j, terms.SCALE)] * math.sqrt((1 - ridge) * (1 + 1 / size))
    gain = optimism = 0.0
    for j in range(dim):
        # One more column of the correlations' Cholesky factor. Its entries do not wait for each other, as a row's do.
        row = factor[j, :j]
        residual = 1 - dot(row, row)
        if not residual > -1e-3:  # cuts have left moments that no points could have
            row.fill(0.0)
            residual = 1.0
        if residual < 1e-10 + 4 * ridge:  # a function of the earlier axes, up to its column's resolution
            residual = min(max((frame[j, GAP] * term[field(j, terms.SCALE)]) ** 2 / 12, residual, 1e-10), 1.0)
        factor[j, j] = math.sqrt(residual)
        for k in range(j + 1, dim):
            factor[k, j] = 0.0
            if size >= _FEWEST:
                correlation = covariance(cell, dim, k, j) * standard[j] * standard[k]
                factor[k, j] = (correlation - dot(row, factor[k])) / factor[j, j]

        used = min(_CAUTION * j * (1 - ridge) ** 2 / size, 0.9)  # share of the points that the fit uses up
        unexplained = min(residual / (1 - used), 1.0)
        noise = unexplained * used / (1 - used)
        trust = (1 - unexplained) / (1 - unexplained + noise) if unexplained < 1 else 0.0
        variance = unexplained + trust * noise
        # An axis that follows the earlier ones closely has most of its shape from them, and gains nothing by it.
        shaped = term[field(j, terms.WIDTH)] * (1 - (1 - variance) ** 2)
        gain, optimism = gain + shaped - math.log(variance) / 2, optimism + trust * used
        term[field(j, terms.CURVATURE)] += 1 / variance - 1
        term[terms.residual(dim, j)], trusts[j] = variance, trust
    return gain, optimism


@kernel
def couple(term: Floats, work: Floats) -> None:
    """Finish a term, from the Cholesky factor that `fit_cell` has left in `work`."""
    dim = work.shape[1]
    factor, inverse, trusts = work[:dim], work[dim : 2 * dim], work[2 * dim + 1]
    for j in range(dim):
        row = inverse[j]
        row.fill(0.0)
        for k in range(j):
            by, earlier = factor[j, k], inverse[k]
            for i in range(k + 1 if by else 0):
                row[i] += by * earlier[i]
        for k in range(j):
            term[coupling(dim, j, k)] = trusts[j] * row[k] / term[terms.residual(dim, j)]
            row[k] /= -factor[j, j]
        row[j] = 1 / factor[j, j]


def scratch(dim: int) -> Floats:
    return np.empty((2 * dim + 2, dim))
