"""A heavy-tailed density that keeps the log density finite, and falling, away from the data.

It is a product of Cauchy densities, truncated to the declared bounds.
"""

import math

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import inline
from pavestream.summary.lattice import GAP, LOWER, ORIGIN, UPPER

# A background is an array of shape (d, 5) with these columns.
_CENTRE, _INVERSE_SCALE, _LOG_PEAK, _LOWER, _UPPER = range(5)


def fit_background(sample: Floats, frame: Floats) -> Floats:
    """From a sample (n, d) and its frame."""
    centre, lower, upper = frame[:, ORIGIN], frame[:, LOWER], frame[:, UPPER]
    distances = np.sort(np.abs(sample[:: -(-len(sample) // 1024)] - centre), axis=0)
    scale = np.maximum(np.maximum(distances[len(distances) * 3 // 4], frame[:, GAP]), 1e-307)
    mass = np.arctan2(upper - centre, scale) - np.arctan2(lower - centre, scale)
    return np.column_stack([centre, 1 / scale, -np.log(scale) - np.log(mass), lower, upper])


@inline
def background_log_density(background: Floats, point: Floats) -> float:
    total, falls = 0.0, 1.0
    for j in range(len(background)):
        if not background[j, _LOWER] <= point[j] <= background[j, _UPPER]:
            return -math.inf
        apart = abs(point[j] - background[j, _CENTRE])
        z = apart * background[j, _INVERSE_SCALE]
        total += background[j, _LOG_PEAK]
        if z < 1e50 and falls < 1e200:
            falls *= 1 + z * z
        elif z < 1e50:
            total -= math.log1p(z * z)
        else:
            total -= 2 * (math.log(apart) + math.log(background[j, _INVERSE_SCALE]))
    return total - math.log(falls)
