"""The rodeo's loop: shrink bandwidths while their derivatives are significant."""

import math
from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Bools, Floats, Ints
from pavestream.numerics.jit import allocating_kernel
from pavestream.rodeo.derivatives import PROBES, derivative, probe_derivatives, slope, squared_score
from pavestream.rodeo.neighbourhood import Neighbourhood, Rows, first_rows, neighbourhood

_FEWEST_TO_TEST = 10  # effective points; the noise of fewer cannot be estimated
_OPENING_LEVELS = 3
_OPENING_ROWS = 16384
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


@allocating_kernel
def search(sample: Rows, stages: Ints, rule: Rule, query: Query) -> Neighbourhood:
    """Fill in the query's bandwidths and verdicts, and return its neighbourhood at those bandwidths.

    The sample's rows are in random order.
    """
    _open(sample, rule, query)
    stage = 0
    rows = first_rows(sample, stages[stage])
    while True:
        near = neighbourhood(rows, query.position, query.bandwidths)
        size = stages[stage]
        pilot = size < sample.size
        if _step(near, query.bandwidths, size, rule, query) or _probe(near, size, pilot, rule, query):
            rows = near.rows
        elif pilot:
            stage += 1
            rows = first_rows(sample, stages[stage])
        else:
            return near


@allocating_kernel
def _open(sample: Rows, rule: Rule, query: Query) -> None:
    """Look for relevant axes while the kernel is wide: a faint one shows best before others have narrowed it.

    All axes are tested together at the start, at half and at a quarter of it. The narrower tests find axes
    that are each uniform but depend on one another. Slopes find those whose derivative cancels at the query.
    """
    # The published threshold covers the first of these tests; the others pay for their number.
    strict = Rule(rule.start, rule.shrink, rule.floor, rule.threshold + 2 * math.log(2 * _OPENING_LEVELS))
    tested = np.empty(len(query.position))
    for j in range(len(tested)):
        query.bandwidths[j] = rule.start
        query.relevant[j] = False
    for level in range(_OPENING_LEVELS):
        for j in range(len(tested)):
            tested[j] = rule.start / (1 << level)
        rows = first_rows(sample, _OPENING_ROWS)
        near = neighbourhood(rows, query.position, tested)
        _step(near, tested, rows.size, strict if level else rule, query)
        for j in range(len(tested)):
            if not query.relevant[j]:
                total, squares = slope(near, j, query.position[j], tested[j])
                query.relevant[j] = squared_score(total, squares, rows.size) > strict.threshold


@allocating_kernel
def _step(near: Neighbourhood, tested: Floats, population: int, rule: Rule, query: Query) -> bool:
    """Shrink every axis whose derivative is significant at the tested bandwidths. Returns whether any was."""
    moved = False
    for j in range(len(tested)):
        if tested[j] > rule.floor:
            total, squares = derivative(near, j, query.position[j], tested[j])
            if squared_score(total, squares, population) > rule.threshold:
                query.bandwidths[j] = max(rule.shrink * tested[j], rule.floor)
                query.relevant[j] = moved = True
    return moved


@allocating_kernel
def _probe(near: Neighbourhood, population: int, pilot: bool, rule: Rule, query: Query) -> bool:
    """Look past a zero crossing of the derivative. Returns whether an axis moved.

    Each axis offers its widest significant probe. Only the most significant of them is taken: each was tested
    with the others wide, and together they could leave no points under the kernel. A pilot stage probes only
    the axes known to be relevant.
    """
    best_score, best_axis, best_bandwidth = rule.threshold, -1, 0.0
    for j in range(len(query.position)):
        if pilot and not query.relevant[j]:
            continue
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
