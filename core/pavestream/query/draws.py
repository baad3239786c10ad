"""Weighted draws from terms within a box: the one primitive behind masses, conditionals and samples.

Axis by axis, a draw comes from the term's own factor cut to the box, and carries the share that the cut left (Genz's
method). Axes with a given value go first, which needs the term in another order; the weight then makes up for the
difference between the two.
"""

import math
from typing import NamedTuple

import numpy as np

from pavestream.estimate.terms import (
    ANCHOR,
    CURVATURE,
    HIGH,
    LOW,
    SCALE,
    SHIFT,
    SLOPE,
    WIDTH,
    coupling,
    field,
    log_mass,
    standardised,
    term_size,
)
from pavestream.numerics.arrays import Bools, Floats, Ints
from pavestream.numerics.jit import inline, kernel
from pavestream.numerics.quantile import log_area
from pavestream.numerics.shapes import Shape, log_areas, shape_quantiles
from pavestream.numerics.threads import in_chunks
from pavestream.numerics.uniforms import Uniforms, fill_along, fill_uniforms
from pavestream.query.reorder import is_gaussian, reorder

_SLACK = 1e-9  # standard deviations
_BLOCK = 96  # draws of one term that go through its axes together, so that the work vectorises
_PIECE_NUMBERS = 1 << 18  # that one thread draws at a time
_NO_CUT = 8.5  # standard deviations of a plain Gaussian
_SMOOTH = 0.03  # roughness of a reordered term that moves under about a thousandth of its mass


class Box(NamedTuple):
    """Each is (d,). On a given axis both sides are its value."""

    lower: Floats
    upper: Floats
    given: Bools


class _Work(NamedTuple):
    first: int  # row
    wanted: Bools  # (d,)
    orders: Ints  # (3, d): the axes in the new order, those in the old, and those that are cut or wanted
    proposal: Floats
    rows: Floats  # (3, d): the box's two sides in the term's coordinates, and each axis's urgency
    matrices: Floats
    draws: Floats  # (d, block) in the term's coordinates
    lanes: Floats  # (2, block): slopes, and scratch


def survey(terms: Floats, box: Box) -> tuple[Floats, Bools]:
    """Each term's whole log mass, or -inf if it misses the box; and whether the box cuts it."""
    log_masses, cut = np.empty(len(terms)), np.empty(len(terms), bool)
    _survey(terms, box, log_masses, cut, np.empty((2, len(box.lower))))
    return log_masses, cut


def draw(terms: Floats, counts: Ints, box: Box, uniforms: Uniforms, axes: Ints, points: Floats) -> Floats:
    """Write so many draws of each term in turn to `points` (n, k), on these k axes, and return their log weights.

    The mean weight of a term's draws estimates its mass in the box, times its density at the given values.
    """
    dim, log_weights, ends = len(box.lower), np.empty(len(points)), counts.cumsum()
    wanted, block = np.zeros(dim, bool), min(len(points), _BLOCK)
    wanted[axes] = True

    def job(rows: slice) -> None:
        orders = np.tile(np.arange(dim), (3, 1))
        scratch = map(np.empty, [(term_size(dim),), (3, dim), (2 * dim, dim), (dim, block), (2, block)])
        work = _Work(rows.start, wanted, orders, *scratch)
        _draw(terms, np.minimum(ends, rows.stop), box, uniforms, axes, points, log_weights, work)

    # Random draws are shared out by their caller, together with their shuffling.
    in_chunks(job, len(points), _PIECE_NUMBERS // dim if len(uniforms.table) else len(points))
    return log_weights


@kernel
def _overlap(term: Floats, box: Box, sides: Floats) -> tuple[bool, bool]:
    """Whether the box meets the term and whether it cuts it. Sides that cut nothing become the term's own."""
    dim, cut = len(box.lower), False
    reach = _NO_CUT if is_gaussian(term, dim) else math.inf
    for j in range(dim):
        low, high = term[field(j, LOW)], term[field(j, HIGH)]
        start, stop = standardised(term, j, box.lower[j]), standardised(term, j, box.upper[j])
        if box.given[j]:
            if not low <= start <= high:
                return False, False
        elif max(start, low) >= min(stop, high):
            return False, False
        elif start <= max(low + _SLACK, -reach) and stop >= min(high - _SLACK, reach):
            start, stop = low, high
        sides[0, j], sides[1, j] = max(start, low), min(stop, high)
        cut |= start > low or stop < high
    return True, cut


@kernel
def _survey(terms: Floats, box: Box, log_masses: Floats, cut: Bools, sides: Floats) -> None:
    for t in range(len(terms)):
        meets, cut[t] = _overlap(terms[t], box, sides)
        log_masses[t] = log_mass(terms[t], len(box.lower)) if meets else -math.inf


@inline
def _is_cut(term: Floats, sides: Floats, j: int) -> bool:
    return bool(sides[0, j] > term[field(j, LOW)] or sides[1, j] < term[field(j, HIGH)])


@inline
def _urgency(term: Floats, box: Box, work: _Work, j: int, gaussian: bool) -> float:
    """A Gaussian is the same in any order, so its tightest sides go first, where they add no noise."""
    if box.given[j]:
        return math.inf
    if gaussian and _is_cut(term, work.rows, j):
        return -log_area(0.0, 1.0, 1.0, work.rows[0, j], work.rows[1, j])
    return -1.0 if gaussian and work.wanted[j] else -math.inf


@kernel
def _plan(term: Floats, box: Box, work: _Work) -> tuple[bool, bool]:
    """Put the axes in order. Returns whether that moved any, and whether the reordered term is the same density."""
    dim, order, urgencies = len(box.lower), work.orders[0], work.rows[2]
    gaussian, moved = is_gaussian(term, dim), False
    for j in range(dim):
        urgencies[j], place = _urgency(term, box, work, j, gaussian), j
        while place and urgencies[order[place - 1]] < urgencies[j]:
            order[place], place, moved = order[place - 1], place - 1, True
        order[place] = j
    return moved, gaussian or not moved


@kernel
def _draw(
    terms: Floats, ends: Ints, box: Box, uniforms: Uniforms, axes: Ints, points: Floats, logs: Floats, work: _Work
) -> None:
    dim, row = len(box.lower), work.first
    for t, end in enumerate(ends):
        if end <= row:
            continue
        term = terms[t]
        _overlap(term, box, work.rows)
        moved, exact = _plan(term, box, work)
        steps, base = 1, log_mass(term, dim)
        for i, j in enumerate(work.orders[0]):
            steps = i + 1 if not exact or work.wanted[j] or _is_cut(term, work.rows, j) else steps
            base += math.log(term[field(j, SCALE)]) if box.given[j] else 0.0
        if moved:
            reorder(term, work.orders[0, :steps], work.proposal, work.matrices)
        aimed = 0
        if not (moved or box.given[0]) and len(axes) <= len(uniforms.table) < steps:
            aimed, enough = _aim(term, steps, len(uniforms.table), work)
            if enough:
                for i in range(aimed):
                    work.orders[0, i] = work.orders[2, i]
                moved, steps = True, aimed
            if enough or len(axes):  # aiming doubles the cost of a draw, which pays only for a mass
                aimed = 0
        proposal, size = (work.proposal, steps) if moved else (term, dim)
        while row < end:
            totals = logs[row : min(row + _BLOCK, end)]
            totals.fill(base)
            if aimed:
                fill_along(uniforms, work.matrices[:aimed], row, work.draws[:steps], work.lanes[1, : len(totals)])
            else:
                used = 0
                for j in work.orders[0, :steps]:
                    if not box.given[j]:
                        fill_uniforms(uniforms, used, row, work.draws[j, : len(totals)])
                        used += 1
            _walk(proposal, size, steps, box, exact, totals, work)
            for j in range(0 if exact else dim):
                _slopes(term, dim, j, work.orders[1], len(totals), work)
                _add_log_factors(_shape(term, j), work.draws[j], 1.0, totals, work)
            for k, j in enumerate(axes):
                anchor, shift, unit = term[field(j, ANCHOR)], term[field(j, SHIFT)], 1 / term[field(j, SCALE)]
                drawn, column, lower, upper = work.draws[j], points[row:, k], box.lower[j], box.upper[j]
                for i in range(len(totals)):
                    column[i] = min(max(anchor + (drawn[i] + shift) * unit, lower), upper)
            row += len(totals)


@kernel
def _aim(term: Floats, steps: int, even: int, work: _Work) -> tuple[int, bool]:
    """Where the axes outnumber the even uniforms, find the few directions that move the cut and the wanted ones.

    They are left in `work.matrices`, and counted. Also says whether the term on those axes alone, which is left in
    `work.proposal`, can stand for the whole.
    """
    count = 0
    for j in range(steps):
        if (work.wanted[j] or _is_cut(term, work.rows, j)) and count < even:
            work.orders[2, count], count = j, count + 1
    if not count:
        return 0, False
    roughness = reorder(term, work.orders[2, :count], work.proposal, work.matrices)
    return count, roughness < _SMOOTH and work.orders[2, count - 1] == steps - 1


@kernel
def _walk(term: Floats, dim: int, steps: int, box: Box, exact: bool, totals: Floats, work: _Work) -> None:
    """Turn a block of uniforms into draws. Add their log weights if `exact`, and else take off their log densities."""
    size = len(totals)
    slopes, spare = work.lanes[0, :size], work.lanes[1, :size]
    for i in range(steps):
        j, whole = work.orders[0, i], _shape(term, i)
        part, drawn = Shape(whole.curvature, whole.width, work.rows[0, j], work.rows[1, j]), work.draws[j, :size]
        _slopes(term, dim, i, work.orders[0], size, work)
        if box.given[j]:
            drawn.fill(part.low)
            if exact:
                _add_log_factors(whole, drawn, 1.0, totals, work)
            continue
        if i + 1 < steps or work.wanted[j] or not exact:
            for b in range(size):
                spare[b] = drawn[b]
            shape_quantiles(slopes, part, spare, drawn)
        if not exact:
            _add_log_factors(part, drawn, -1.0, totals, work)
        elif part.low > whole.low or part.high < whole.high:
            for shape, sign in ((part, 1.0), (whole, -1.0)):
                log_areas(slopes, shape, spare)
                for b in range(size):
                    totals[b] += sign * spare[b]


@inline
def _shape(term: Floats, j: int) -> Shape:
    return Shape(term[field(j, CURVATURE)], term[field(j, WIDTH)], term[field(j, LOW)], term[field(j, HIGH)])


@kernel
def _slopes(term: Floats, dim: int, j: int, order: Ints, size: int, work: _Work) -> None:
    """Of factor j in each draw of a block, four earlier axes at a pass, as loads and stores set the pace."""
    slopes, z, by = work.lanes[0, :size], work.draws, term[coupling(dim, j, 0) :]
    slopes.fill(term[field(j, SLOPE)])
    for k in range(0, j - 3, 4):
        a, b, c, d = by[k], by[k + 1], by[k + 2], by[k + 3]
        first, second, third, fourth = z[order[k]], z[order[k + 1]], z[order[k + 2]], z[order[k + 3]]
        for i in range(size):
            slopes[i] = slopes[i] + a * first[i] + b * second[i] + c * third[i] + d * fourth[i]
    for k in range(j - j % 4, j):
        a, first = by[k], z[order[k]]
        for i in range(size):
            slopes[i] += a * first[i]


@kernel
def _add_log_factors(shape: Shape, drawn: Floats, sign: float, totals: Floats, work: _Work) -> None:
    """The log densities of a shape with the block's slopes, in the term's coordinates."""
    slopes, areas = work.lanes[0, : len(totals)], work.lanes[1, : len(totals)]
    log_areas(slopes, shape, areas)
    for i in range(len(totals)):
        totals[i] += sign * (drawn[i] * (slopes[i] - shape.curvature * drawn[i] / 2) - areas[i])
