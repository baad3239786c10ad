"""The rodeo's loop: shrink bandwidths while their derivatives are significant."""

import math
from typing import NamedTuple

from pavestream.numerics.arrays import Bools, Floats, Ints
from pavestream.numerics.jit import kernel
from pavestream.rodeo.derivatives import PROBES, derivative, probe_derivatives, squared_score
from pavestream.rodeo.neighbourhood import Neighbourhood, Rows, neighbourhood

_FEWEST_TO_TEST = 10  # effective points; the noise of fewer cannot be estimated
_PILOT_DIVISORS = (64, 8)
_SMALLEST_PILOT = 1000


class Rule(NamedTuple):
    """The loop's settings. Lengths are in the unit cube."""

    start: float  # h_0
    shrink: float  # beta
    floor: float
    threshold: float  # (lambda_j / s_j)^2 = 2 log(n c_n)


class Query(NamedTuple):
    """The search's state at one point; each array is (d,)."""

    position: Floats
    bandwidths: Floats
    relevant: Bools


def default_rule(dimension: int, effective_size: float) -> Rule:
    testable = effective_size >= _FEWEST_TO_TEST
    return Rule(
        start=max(1.0, math.sqrt(dimension) / 4),
        shrink=0.8,
        floor=1e-4,
        threshold=2 * math.log(effective_size * dimension) if testable else math.inf,
    )


def stage_sizes(size: int) -> list[int]:
    """How many rows each stage of the search reads.

    Most steps are so significant that a small part of the sample shows it. Pilot stages take those cheaply;
    only the whole sample may end the search.
    """
    return [size // divisor for divisor in _PILOT_DIVISORS if size // divisor >= _SMALLEST_PILOT] + [size]


@kernel
def search(sample: Rows, stages: Ints, rule: Rule, query: Query) -> None:
    """Fill in the query's bandwidths and verdicts. The sample's rows are in random order."""
    for j in range(len(query.position)):
        query.bandwidths[j] = rule.start
        query.relevant[j] = False
    # A faint axis shows best before the others have narrowed the kernel, so the first step reads every row.
    _step(neighbourhood(sample, query.position, query.bandwidths), sample.size, rule, query)
    for size in stages:
        rows = Rows(sample.columns, sample.costs, size)
        moved = True
        while moved:
            near = neighbourhood(rows, query.position, query.bandwidths)
            rows = near.rows
            moved = _step(near, size, rule, query) or _probe(near, size, rule, query)


@kernel
def _step(near: Neighbourhood, population: int, rule: Rule, query: Query) -> bool:
    """Shrink every axis whose derivative is significant. Returns whether any moved."""
    moved = False
    for j in range(len(query.position)):
        if query.bandwidths[j] > rule.floor:
            total, squares = derivative(near, j, query.position[j], query.bandwidths[j])
            if squared_score(total, squares, population) > rule.threshold:
                query.bandwidths[j] = max(rule.shrink * query.bandwidths[j], rule.floor)
                query.relevant[j] = moved = True
    return moved


@kernel
def _probe(near: Neighbourhood, population: int, rule: Rule, query: Query) -> bool:
    """Look past a zero crossing of the derivative. Returns whether an axis moved.

    Each axis offers its widest significant probe. Only the most significant of them is taken: each was tested
    with the others wide, and together they could leave no points under the kernel.
    """
    best_score, best_axis, best_bandwidth = rule.threshold, -1, 0.0
    for j in range(len(query.position)):
        sums = probe_derivatives(near, j, query.position[j], query.bandwidths[j])
        for level in range(PROBES):
            bandwidth = query.bandwidths[j] / (2 << level)
            score = squared_score(sums[level, 0], sums[level, 1], population)
            if bandwidth >= rule.floor and score > rule.threshold:
                query.relevant[j] = True
                if score > best_score:
                    best_score, best_axis, best_bandwidth = score, j, bandwidth
                break
    if best_axis >= 0:
        query.bandwidths[best_axis] = best_bandwidth
    return best_axis >= 0
