"""The density at the bandwidths that the search chose."""

import math
from typing import NamedTuple

import numpy as np

from pavestream.numerics.jit import allocating_vector_kernel
from pavestream.rodeo.baseline import uniform_moments
from pavestream.rodeo.derivatives import derivative
from pavestream.rodeo.neighbourhood import Neighbourhood, Rows, neighbourhood
from pavestream.rodeo.search import Query, Rule


class Estimate(NamedTuple):
    log_density: float  # of weight in the unit cube, not yet of probability
    effective_size: float
    point_mass: bool


@allocating_vector_kernel
def estimate(sample: Rows, near: Neighbourhood, rule: Rule, query: Query) -> Estimate:
    """The kernel estimate at the query.

    `near` is the neighbourhood at which the search ended. Irrelevant axes are taken out of it and follow the
    baseline. Each relevant one has its leading bias, h_j Z_j / 2f, taken off.
    """
    bandwidths = np.empty(len(query.position))
    all_relevant = True
    for j in range(len(bandwidths)):
        bandwidths[j] = query.bandwidths[j] if query.relevant[j] else np.inf
        all_relevant &= query.relevant[j]
    if not all_relevant:
        near = neighbourhood(sample, query.position, bandwidths)
    total = squares = 0.0
    for i in range(near.rows.size):
        total += near.weights[i]
        squares += near.weights[i] * near.weights[i]
    log_density = near.log_scale + math.log(total)
    point_mass = False
    for j in range(len(bandwidths)):
        if query.relevant[j]:
            bias = derivative(near, j, query.position[j], bandwidths[j])[0] / (2 * total)
            log_density -= math.log(uniform_moments(query.position[j], bandwidths[j]).integral) + bias
            # The floor is also reached in the void beside a point mass, but there the estimate is falling.
            point_mass |= bandwidths[j] <= rule.floor and bias < 0
    return Estimate(log_density, total * total / squares, point_mass)
