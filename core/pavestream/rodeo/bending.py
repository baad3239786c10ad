"""Putting columns that span orders of magnitude on a logarithmic scale, where one kernel suits all their values."""

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.numerics.bend import Bends, bent, find_bends
from pavestream.numerics.chance import generator
from pavestream.rodeo.axes import Axes, draw_by_weight
from pavestream.rodeo.rule import FLOOR

_DRAWN = 2048
_UNRESOLVED = 0.05  # of the weight, within the narrowest kernel of the pole


def needed_bends(points: Floats, weights: Floats, axes: Axes, refined: bool) -> Bends:
    """A stream's cells cannot be bent. So if it is `refined` by them, only columns that they cannot help are."""
    drawn = points[draw_by_weight(weights, min(_DRAWN, len(points)))]
    return {
        j: bend
        for j, bend in find_bends(drawn).items()
        if not refined or np.mean(bend.length(drawn[:, j]) < 2 * FLOOR * axes["half_span"][j]) > _UNRESOLVED
    }


def bent_sample(bends: Bends, points: Floats, axes: Axes, bounds: Floats) -> Floats:
    """Rounded values are first spread over their cells, which would be uneven afterwards."""
    points = points.copy()
    for j in bends:
        half_step = axes["step"][j] * axes["half_span"][j]
        low, high = (np.clip(points[:, j] + side * half_step, *bounds[j]) for side in (-1, 1))
        points[:, j] = low + (high - low) * generator(12, j).random(len(points))
    return bent(bends, points)
