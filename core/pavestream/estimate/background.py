"""A heavy-tailed density that keeps the log density finite, and falling, away from the data.

It is a product of Cauchy densities, truncated to the declared bounds.
"""

import math

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import inline
from pavestream.summary.lattice import GAP, LOWER, ORIGIN, UPPER

# A background is an array of shape (d, 5) with these columns.
CENTRE, INVERSE_SCALE, LOG_PEAK, LOW, HIGH = range(5)


def fit_background(sample: Floats, frame: Floats) -> Floats:
    """From a sample (n, d) and its frame. The scale is the upper quartile of the distances that are not 0."""
    centre, lower, upper = frame[:, ORIGIN], frame[:, LOWER], frame[:, UPPER]
    distances = np.sort(np.abs(sample[:: len(sample) // 1024 | 1] - centre), axis=0)
    quartile = len(distances) - 1 - (distances > 0).sum(axis=0) // 4
    scale = np.maximum(distances[quartile, np.arange(len(frame))], frame[:, GAP])
    mass = np.arctan2(upper - centre, scale) - np.arctan2(lower - centre, scale)
    return np.column_stack([centre, 1 / scale, -np.log(scale) - np.log(mass), lower, upper])


@inline
def background_density(background: Floats, point: Floats) -> tuple[float, float]:
    """Returns (level, height), where the density is height * exp(level)."""
    total, falls = 0.0, 1.0
    for j in range(len(background)):
        if not background[j, LOW] <= point[j] <= background[j, HIGH]:
            return -math.inf, 1.0
        apart = abs(point[j] - background[j, CENTRE])
        z = apart * background[j, INVERSE_SCALE]
        total += background[j, LOG_PEAK]
        if z < 1e50 and falls < 1e100:
            falls *= 1 + z * z
        elif z < 1e50:
            total -= math.log1p(z * z)
        else:
            total -= 2 * (math.log(apart) + math.log(background[j, INVERSE_SCALE]))
    return total, 1 / falls
