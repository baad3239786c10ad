"""The Mahalanobis distance from the bulk of the sample, which sees a point leave a correlation ridge."""

import math

import numpy as np

from pavestream.numerics.arrays import Floats, Singles
from pavestream.numerics.cholesky import factorise
from pavestream.numerics.jit import vector_kernel

_BULK = 0.9  # share of the rows that the covariance is taken from
_STEPS = 3
_MOST_COLUMNS = 256
_LEAST_SHRINKAGE = 1e-6
_LEAST_VARIANCE = 0.01  # in square units; a column with less varies only outside the bulk


def fit_ridge(positions: Singles, effective_size: float, memory: int) -> Singles:
    """A lower triangular whitening matrix, followed by a row with the centre; shape (d + 1, d).

    Each step fits to the rows that the step before found nearest, so that anomalies do not widen the ridge.
    If the matrix would be too slow or not fit in `memory` bytes it has no rows, and every distance is 0.
    """
    dim = positions.shape[1]
    if dim > _MOST_COLUMNS or 4 * dim * (dim + 1) > memory:
        return np.zeros((1, dim), np.float32)
    rows = positions.astype(np.float64)
    shrinkage = min(max((dim / effective_size) ** 2, _LEAST_SHRINKAGE), 1.0)
    centre, whitening = np.zeros(dim), np.eye(dim)
    for step in range(_STEPS):
        whitened = (rows - centre) @ whitening.T if step else rows
        squares = np.einsum("ij,ij->i", whitened, whitened)
        bulk = rows[squares <= np.quantile(squares, _BULK, method="lower") * (1 + 1e-4)]
        centre = bulk.mean(axis=0)
        factorise(_covariance(bulk - centre, shrinkage), whitening, _LEAST_SHRINKAGE / 2)
    return np.vstack([whitening, centre]).astype(np.float32)


def _covariance(deviations: Floats, shrinkage: float) -> Floats:
    covariance = deviations.T @ deviations / len(deviations)
    variances = np.where(covariance.diagonal() < _LEAST_VARIANCE, 1.0, covariance.diagonal())
    covariance *= 1 - shrinkage
    np.fill_diagonal(covariance, variances)
    return covariance


@vector_kernel
def ridge_distance(ridge: Singles, position: Singles, whitened: Singles) -> float:
    """Also leaves the point's whitened coordinates in `whitened`."""
    centre, total = ridge[len(ridge) - 1], np.float32(0)
    for i in range(len(ridge) - 1):
        row, value = ridge[i], np.float32(0)
        for j in range(i + 1):
            value += row[j] * (position[j] - centre[j])
        whitened[i] = value
        total += value * value
    return math.sqrt(total)
