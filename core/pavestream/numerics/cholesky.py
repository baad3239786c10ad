"""Cholesky factors of matrices that may be singular."""

import math

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import vector_kernel


@vector_kernel
def factorise(matrix: Floats, inverse: Floats, least: float) -> float:
    """Replace the lower triangle of `matrix` by its factor L, and write L^-1 to that of `inverse`.

    No pivot is less than `least` times its diagonal entry. Returns log det L.
    """
    log_determinant = 0.0
    for j in range(len(matrix)):
        row, pivot = matrix[j], matrix[j, j]
        for k in range(j):
            value = row[k]
            for i in range(k):
                value -= row[i] * matrix[k, i]
            row[k] = value / matrix[k, k]
            pivot -= row[k] ** 2
            inverse[j, k] = 0.0
        row[j] = math.sqrt(max(pivot, least * row[j]))
        inverse[j, j] = 1 / row[j]
        for k in range(j):
            step = row[k] / row[j]
            for i in range(k + 1):
                inverse[j, i] -= step * inverse[k, i]
        log_determinant += math.log(row[j])
    return log_determinant
