"""The mass that terms of one or two axes put in each bin of a grid.

Masses, unlike values at the centres, show a track or a point mass that is thinner than a bin.
"""

import math

import numpy as np

from pavestream.estimate.terms import CURVATURE, HIGH, LOW, SLOPE, WIDTH, coupling, field, log_mass, standardised
from pavestream.numerics.arrays import Floats, int64
from pavestream.numerics.fastexp import fast_exp
from pavestream.numerics.jit import inline, kernel
from pavestream.numerics.quantile import log_area, shape_quantile

_FALL = 14.0  # nats below a factor's peak, past which bins get nothing
_MOST_STRIPS = 16  # of one bin
_WIDE = 4.0  # rise^2 + 9 |bend| of the log density across a bin, from which its middle no longer stands for it


def bin_masses(terms: Floats, edges: list[Floats]) -> Floats:
    sizes = [len(each) - 1 for each in edges]
    masses = np.zeros((sizes[0], sizes[1] if len(edges) > 1 else 1))
    _paint(terms, len(edges), edges[0], edges[-1], masses, np.empty((4, max(sizes) + 1)))
    return masses.reshape(sizes)


@kernel
def _paint(terms: Floats, dim: int, first_edges: Floats, second_edges: Floats, masses: Floats, work: Floats) -> None:
    outer, inner, across, along = work[0, : len(first_edges)], work[1, : len(second_edges)], work[2], work[3]
    for term in terms:
        mass = math.exp(log_mass(term, dim))
        _standardise(term, 0, first_edges, outer)
        first, last = _fill(term, 0, term[field(0, SLOPE)], outer, across)
        if dim == 1:
            for i in range(first, last):
                masses[i, 0] += mass * across[i]
            continue
        _standardise(term, 1, second_edges, inner)
        lean, width = term[coupling(2, 1, 0)], min(term[field(1, WIDTH)], inner[-1] - inner[0])
        start = stop = 0
        for i in range(first, last):
            # A steep ridge crosses several bins of the second axis within one of the first.
            strips = int(min(1 + 1.5 * abs(lean) * width * min(outer[i + 1] - outer[i], 4.0), _MOST_STRIPS))
            for strip in range(strips):
                if lean != 0 or i == first:
                    slope = term[field(1, SLOPE)] + lean * _within(term, outer[i], outer[i + 1], (strip + 0.5) / strips)
                    start, stop = _fill(term, 1, slope, inner, along)
                row, shares, weight = masses[i, start:stop], along[start:stop], mass * across[i] / strips
                for k in range(len(row)):
                    row[k] += weight * shares[k]


@inline
def _standardise(term: Floats, j: int, edges: Floats, out: Floats) -> None:
    """Edges in the term's coordinates, moved into its box."""
    low, high = term[field(j, LOW)], term[field(j, HIGH)]
    for k in range(len(edges)):
        out[k] = min(max(standardised(term, j, edges[k]), low), high)


@inline
def _within(term: Floats, low: float, high: float, share: float) -> float:
    """A quantile of the first axis between two values."""
    if high - low < 0.25:
        return low + share * (high - low)
    return shape_quantile(term[field(0, SLOPE)], term[field(0, CURVATURE)], term[field(0, WIDTH)], low, high, share)


@kernel
def _fill(term: Floats, j: int, slope: float, edges: Floats, shares: Floats) -> tuple[int, int]:
    """Write the share of factor j in each bin of a run, and return that run."""
    curvature, width = term[field(j, CURVATURE)], term[field(j, WIDTH)]
    low, high = term[field(j, LOW)], term[field(j, HIGH)]
    whole = log_area(slope, curvature, width, low, high)
    if curvature > 0:
        mode = slope / curvature
        reach = math.sqrt((min(max(mode, low), high) - mode) ** 2 + 2 * _FALL / curvature)
        low, high = max(low, mode - reach), min(high, mode + reach)
    first = max(int64(np.searchsorted(edges, low, "right")) - 1, 0)
    last = max(min(int64(np.searchsorted(edges, high)), len(edges) - 1), first)
    starts, stops, run, wide = edges[first:last], edges[first + 1 : last + 1], shares[first:last], False
    for k in range(len(run)):
        middle, pitch = (starts[k] + stops[k]) / 2, stops[k] - starts[k]
        rise, bend = (slope - curvature * middle) * pitch, curvature * pitch * pitch
        height = fast_exp(np.float32(middle * (slope - curvature * middle / 2) - whole))
        run[k] = height * pitch * (1 + (rise * rise - bend) * (1 / 24))
        wide |= rise * rise + 9 * abs(bend) > _WIDE
    for k in range(len(run) if wide else 0):
        pitch = stops[k] - starts[k]
        if ((slope - curvature * (starts[k] + stops[k]) / 2) ** 2 + 9 * abs(curvature)) * pitch * pitch > _WIDE:
            run[k] = math.exp(log_area(slope, curvature, width, starts[k], stops[k]) - whole)
    return first, last
