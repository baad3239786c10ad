"""The mass of a mixture inside a box."""

import numpy as np
from scipy import special

from pavestream.mixture.parts import Parts
from pavestream.numerics.arrays import Floats
from pavestream.numerics.chance import generator

_DRAWS = 1 << 16


def mass_within(parts: Parts, lower: Floats, upper: Floats) -> float:
    """Exact where mass leaves the box on one axis at a time; otherwise to a standard error under 0.002.

    The mean number of axes on which a point is outside has a closed form. It is the control variate for a
    fixed set of random draws.
    """
    deviations = np.sqrt(np.diagonal(parts.covariances, axis1=1, axis2=2))
    leaks = parts.shares @ (
        special.ndtr((lower - parts.means) / deviations) + special.ndtr((parts.means - upper) / deviations)
    )
    axes = np.flatnonzero(leaks > 1e-7)
    if len(axes) < 2:
        return 1 - float(leaks.sum())
    random, escapes = generator(), []
    for count, mean, covariance in zip(np.ceil(parts.shares * _DRAWS), parts.means, parts.covariances, strict=True):
        variances, directions = np.linalg.eigh(covariance[np.ix_(axes, axes)])
        root = directions * np.sqrt(np.maximum(variances, 0))
        draws = random.standard_normal((int(count), len(axes))) @ root.T + mean[axes]
        escapes.append(((draws < lower[axes]) | (draws > upper[axes])).sum(axis=1))
    outside_on = np.concatenate(escapes)
    (_, together), (_, spread) = np.cov(outside_on > 0, outside_on)
    correction = (together / spread if spread else 1.0) * (leaks.sum() - outside_on.mean())
    return max(1 - float((outside_on > 0).mean() + correction), 1 / _DRAWS)
